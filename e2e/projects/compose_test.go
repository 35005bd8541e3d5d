package projects

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

const stack = `
x-usual: &usual {image: "${IMAGE}", init: true}
services:
  db:
    <<: *usual
    command: nc -ll -p 7 -e echo db
    container_name: the-store
    networks: {back: {aliases: [database]}}
    healthcheck: {test: [CMD, nc, 127.0.0.1, "7"], interval: 1s}
  cache:
    <<: *usual
    command: nc -ll -p 7 -e echo cache
    networks: [hidden]
  sidecar:
    <<: *usual
    command: nc -ll -p 8 -e echo sidecar
    network_mode: service:db
  debug:
    <<: *usual
    command: nc -ll -p 7 -e echo debug
    profiles: [debug]
  setup:
    <<: *usual
    command: sh -c 'sleep 1; echo prepared >/shared/state; ip route | grep -c default >/shared/ways; true'
    volumes: [shared:/shared]
    networks: [hidden]
  probe:
    extends: {file: base.yaml, service: base}
    entrypoint: [sh, /probe.sh]
    command: [one, "two words", "$$HOME", "$${NOMAD_JOB_ID}"]
    hostname: prober
    working_dir: /tmp
    read_only: true
    tmpfs: /scratch
    cpus: 0.5
    ulimits: {nofile: {soft: 1000, hard: 2000}}
    sysctls: {net.core.somaxconn: 999}
    extra_hosts: ["legacy=192.0.2.1"]
    env_file: app.env
    environment:
      T_WINS: environment
      T_DEFAULT: ${UNSET:-fallback}
      T_DOT_ENV: ${GREETING}
      T_LITERAL: "$${NOMAD_JOB_ID} {{ x }} 'q' \\ #"
      T_EMPTY: ""
      T_NUMBER: 010.50
      T_ABSENT:
    networks: [default, back]
    configs: [{source: settings, target: /etc/app.conf}]
    secrets: [password]
    volumes: [./probe.sh:/probe.sh:ro, ./out:/out, "shared:/shared:ro", seeded:/seed, {type: volume, source: bare, target: /other, volume: {nocopy: true}}]
    depends_on:
      db: {condition: service_healthy}
      cache: {condition: service_started}
      setup: {condition: service_completed_successfully}
networks: {back: {}, hidden: {internal: true}}
volumes: {shared: {}, seeded: {}, bare: {}}
configs: {settings: {file: app.env}}
secrets: {password: {file: ./password.txt}}
`

const probe = `{
for word in "$@"; do echo "argument $word"; done
env | grep ^T_ | sort
hostname; pwd; ulimit -Sn; ulimit -Hn
cat /proc/sys/net/core/somaxconn /etc/app.conf /run/secrets/password /shared/state
cp /shared/ways /out/
cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null
awk '/legacy/ {print $1}' /etc/hosts
for path in /x /shared/x /scratch/x /seed/x /probe.sh; do touch $path 2>/dev/null && echo "writes $path"; done
echo seed $(ls /seed), other $(ls /other)
for name in db database the-store; do echo "$name says $(timeout 30 nc $name 7)"; done 2>/dev/null
for name in cache debug; do echo "$name says $(timeout 2 nc $name 7)"; done 2>/dev/null
until nc db 8 2>/dev/null; do usleep 100000; done
dd if=/dev/zero of=/dev/null bs=400M count=1 2>/dev/null && echo has memory
} >/out/partial 2>&1 </dev/null
mv /out/partial /out/report
`

// One project, in which a service reports all that it sees, runs under Docker Compose and under "up".
func TestAProjectMeansWhatItMeansUnderCompose(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "docker-compose")
	image := registry.Start(t).Push("box:1", registry.Busybox(t, registry.Text("seed/file", ""), registry.Text("other/file", "")))
	reportOf := func(program string, args ...string) string {
		dir := folder(t, "stack", files{
			"compose.yaml": stack, "probe.sh": probe, "password.txt": "hunter2\n",
			"compose.override.yaml": "services: {probe: {environment: {T_OVERRIDE: laid over}}}",
			"base.yaml":             `services: {base: {image: "${IMAGE}", environment: [T_BASE=extended]}}`,
			".env":                  "IMAGE=" + image + "\nGREETING='hello there'\n",
			"app.env":               "# A comment\nT_WINS=file\nT_QUOTED=\"a b\" # more\nT_EXPANDED=${GREETING}!\n",
		})
		testkit.Must(t, os.Chdir(dir)) // the test has a process of its own
		up := harness.Spawn(t, []string{"XDG_STATE_HOME=" + harness.Dir(t)}, program, args...)
		testkit.Eventually(t, "the report of "+program, func() error {
			found, _ := filepath.Glob(filepath.Join(dir, "out/report"))
			return harness.Want(found != nil, "there is none:\n%s", up.Log())
		})
		up.Signal(syscall.SIGINT)
		up.Wait()
		return read(t, dir, "out/report")
	}
	ours := reportOf(harness.Binary(), "up")
	write(t, ".", files{"compose.override.yaml": "services: {probe: {volumes: !reset []}}"})
	harness.Contains(t, harness.Must(t, harness.Binary(), "job", "convert"), `segments = ["stack_back", "stack_default"]`, "internal = true")
	harness.Contains(t, ours, "database says db", "cache says \n", "sidecar", "has memory", "seed file x, other\n", "prepared")
	if ways := read(t, "out/ways"); ways != "0" { // Docker leaves the route, and drops what takes it
		t.Errorf("a service on an internal network has %s ways out", ways)
	}
	startDockerd(t)
	if theirs := reportOf("docker-compose", "up"); ours != theirs {
		t.Errorf("under Docker Compose:\n%s\n\nunder Caravan:\n%s", theirs, ours)
	}
}

func TestAContainerCheckWorksAsDockers(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	a.Must("image", "push", saved(t, "box:1", registry.Busybox(t), "CMD", "test", "-e", "/tmp/well"))
	a.Must("job", "run", "-detach", folder(t, "checked", files{"compose.yaml": `
services:
  inherits: {image: "box:1", command: sleep 1000, healthcheck: {retries: 2}}
  starting:
    image: box:1
    command: sleep 1000
    healthcheck: {test: "echo try >>/tmp/tries; test -e /tmp/well", interval: 1h, retries: 1, start_period: 1h, start_interval: 100ms}
`}))
	inherits, starting := running(t, a, "default", "checked", "inherits"), running(t, a, "default", "checked", "starting")
	checks := func(id string) func() string { return func() string { return a.Run("alloc", "checks", id).Output() } }
	await(t, checks(inherits.ID), "failure")
	await(t, shell(a, starting, "cat /tmp/tries"), strings.Repeat("try\n", 3))
	lacks(t, checks(starting.ID)(), "failure")
	shell(a, inherits, "touch /tmp/well")()
	shell(a, starting, "touch /tmp/well")()
	await(t, checks(inherits.ID), "success")
	await(t, checks(starting.ID), "success")
}

func TestFilesTravelWithAJobAndAServerReadsNone(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{Env: []string{"OF_THE_SERVER=leaked"}})
	a.Must("image", "push", saved(t, "box:1", registry.Busybox(t)))
	const project = "services:\n  web:\n    image: box:1\n    init: true\n    command: sleep 1000\n    volumes: [./site:/www:ro]\n" +
		"    configs: [note]\nconfigs: {note: {content: 'a ${UNSET:-b}'}}"
	dir := folder(t, "site", files{"compose.yaml": project, "site/index.html": "{{ one }} ${x}\r\n", "site/img/logo": "\x00\xff", "site/empty": ""})
	const show = "cat /note /www/index.html /www/empty; od -An -tx1 /www/img/logo"
	a.Must("job", "run", dir)
	harness.Contains(t, shell(a, running(t, a, "default", "site", "web"), show)(), "a b{{ one }} ${x}\r\n 00 ff")
	write(t, dir, files{"site/index.html": "two"})
	a.Must("job", "run", harness.File(t, "site.nomad.hcl", a.Must("job", "convert", dir)))
	harness.Contains(t, shell(a, running(t, a, "default", "site", "web"), show)(), "two 00 ff")

	parse := func(text string) string {
		return string(a.Do("PUT", "/v1/jobs/parse", map[string]string{"JobHCL": text, "Variables": "TAG=7"}).Body)
	}
	harness.Contains(t, parse("name: x\nservices: {web: {image: 'box${OF_THE_SERVER}:${TAG}'}}"), `"image":"box:7"`)
	harness.Contains(t, parse(project), "a server reads no file")
}
