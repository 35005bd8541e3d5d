package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// asLocalUser runs a script on the host as a user with no rights, and returns all that it prints.
func asLocalUser(t *testing.T, uid, script string) string {
	sealed.Need(t, "setpriv")
	return harness.Exec(t, nil, "", "setpriv", "--reuid="+uid, "--regid="+uid, "--clear-groups", "sh", "-c", script).Output()
}

func TestOnlyRootAndItsTasksEnterAnAllocationsFolder(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	agent := harness.New(t, harness.Options{})
	agent.UseBinary(release)
	agent.Launch()
	agent.WaitHealthy()
	y := &yard{t: t, Agent: agent, image: registry.Start(t).Push("busybox:1", registry.Busybox(t))}
	start := func(id string) string {
		secret := templateBlock("secrets/key", "sesame")
		y.submit(groupJob(id, "service", shellTask("box", "docker", idle, "", secret), shellTask("raw", "raw_exec", idle, "", secret+"\nuser = \"1234\"")))
		return y.WaitRunning(id, 1)[0].ID
	}
	old := start("old")
	y.UseBinary(harness.Binary())
	y.Restart()
	for _, id := range []string{old, start("new")} {
		dir := filepath.Join(y.DataDir, "alloc", id)
		script := fmt.Sprintf("cd /; cat %[1]s/box/secrets/key %[1]s/raw/secrets/key; touch %[1]s/box/local/x; ls %[1]s/alloc/logs", dir)
		testkit.Eventually(t, "a stranger to be refused", func() error {
			got := asLocalUser(t, "4321", script)
			return harness.Want(strings.Count(got, "Permission denied") == 4, "it gets %s", got)
		})
		for _, task := range []string{"box", "raw"} {
			y.awaitShell(id, task, "cat $NOMAD_SECRETS_DIR/key; touch $NOMAD_ALLOC_DIR/$NOMAD_TASK_NAME && echo ' wrote'", "sesame wrote")
		}
	}
}

func TestExecTaskSeesNoMoreOfTheHostThanItsUser(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	harness.Must(t, "sh", "-ec", `mount -t tmpfs none "$0"; cp -a /etc "$0"; mount --bind "$0/etc" /etc
		mkdir -p /etc/agent /etc/mounted; echo '# agents-own' >/etc/agent/open.hcl; echo groups-own >/etc/for-group; chmod 640 /etc/for-group
		mount -t tmpfs none /etc/mounted; echo mounted-open >/etc/mounted/open; echo mounted-own >/etc/mounted/closed; chmod 600 /etc/mounted/closed`, harness.Dir(t))
	volume := harness.Dir(t)
	testkit.Must(t, os.Chmod(volume, 0o700))
	y := newYard(t, harness.Options{Args: []string{"-config", "/etc/agent"}, Env: []string{"DB_PASSWORD=agents-own", "HTTPS_PROXY=http://me:agents-own@127.0.0.1:1", "TZ=UTC"},
		Config: fmt.Sprintf("client {\nhost_volume \"data\" { path = %q }\n}", volume)})
	y.submit(groupJob("app", "service", "volume \"v\" {\ntype = \"host\"\nsource = \"data\"\n}",
		shellTask("main", "exec", idle, "", "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}"), shellTask("number", "exec", idle, "", `user = "4321"`)))
	id := y.WaitRunning("app", 1)[0].ID
	testkit.Must(t, os.WriteFile("/etc/later", []byte("roots-own\n"), 0o600))
	for _, task := range []string{"main", "number"} {
		y.awaitShell(id, task, "echo up", "up\n")
		got := y.shell(id, task, "cat /etc/later /etc/for-group /etc/agent/* /etc/mounted/*; env; echo groups $(id -G)")
		harness.Contains(t, got, "/etc/later: Permission denied", "mounted-open\n", "TZ=UTC\n", "groups 65534\n")
		if strings.Contains(got, "-own") {
			t.Errorf("%s sees:\n%s", task, got)
		}
	}
	harness.Contains(t, y.shell(id, "main", "touch /v/x /local/x /secrets/x /alloc/x /x && echo wrote"), "wrote")

	as := func(name, user string) trial {
		return trial{name, shellTask("main", "exec", "id", "", fmt.Sprintf("user = %q", user)), []string{"user.denylist", "not: uid="}}
	}
	y.try("root", as("plus", "+0"), as("minus", "-0"), as("zeros", "00"), as("empty", ":0"), as("group", "nobody:0"))
}

func TestTasksShareFilesAndKeepTheirLogs(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, _ bool) {
		first := shellTask("first", "docker", "echo old >/alloc/conf", "", `lifecycle { hook = "prestart" }`)
		const script = `exec 2>&1; sed -i s/old/new/ /alloc/conf; cat /alloc/conf; mv /alloc/logs /alloc/gone; rm -f /alloc/logs/first*; ls /alloc/logs`
		y.try("shared",
			trial{"file", first + shellTask("main", "docker", script, "", `user = "1500"`), []string{"new\n", "\nfirst.stdout.0\n"}},
			scriptTrial("dev", "true", `volumes = ["local/d:/dev"]`, "", "cannot be mounted on /dev", "not: Started"),
			scriptTrial("processes", "cd /sys/fs/cgroup; cat pids.max pids/pids.max", "", "", "2048\n"),
		)
	})
}

func TestForksEndAtTheDefaultProcessLimit(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	const script = "mkfifo /tmp/never; for i in $(seq 3000); do read x </tmp/never & done; echo all"
	y.try("forks", scriptTrial("forks", script, "", "resources { memory = 1024 }", "can't fork", "not: all\n"))
}

func TestNamedVolumesBelongToANamespace(t *testing.T) {
	onBothBackEnds(t, "volumes { enabled = true }", func(y *yard, _ bool) {
		y.Put("/v1/namespace/other", nomad.Namespace{Name: "other"}, nil)
		for i, turn := range [][2]string{{"default", "default"}, {"other", "other"}, {"default", "default default"}, {"other", "other other"}} {
			y.signVolume(fmt.Sprint("job", i), turn[0], turn[1])
		}
	})
}

// signVolume runs a job that adds its namespace to a file in a named volume, and checks what the file then holds.
func (y *yard) signVolume(id, namespace, want string) {
	y.t.Helper()
	const mount = "mount {\ntype = \"volume\"\nsource = \"kept\"\ntarget = \"/data\"\n}"
	task := shellTask("main", "docker", `echo $NOMAD_NAMESPACE >>/data/log; echo "<$(echo $(cat /data/log))>"; exec sleep 600`, mount, "")
	y.submit(fmt.Sprintf("job %q {\nnamespace = %q\n%s}", id, namespace, task))
	awaitText(y.t, func() string { return y.Run("alloc", "logs", "-namespace", namespace, "-job", id).Output() }, "<"+want+">")
}

func TestNamedVolumesKeepTheirDataAndUsersThroughAnUpgrade(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	agent := harness.New(t, harness.Options{Config: "plugin \"docker\" {\nconfig {\nvolumes { enabled = true }\n}\n}"})
	agent.UseBinary(release)
	agent.Launch()
	agent.WaitHealthy()
	y := &yard{t: t, Agent: agent, image: registry.Start(t).Push("busybox:1", registry.Busybox(t))}
	for _, name := range []string{"a", "b", "c"} {
		y.Put("/v1/namespace/"+name, nomad.Namespace{Name: name}, nil)
	}
	y.signVolume("before", "a", "a")
	y.signVolume("before", "b", "a b")
	y.UseBinary(harness.Binary())
	y.Restart()
	y.signVolume("after", "c", "c")
	y.signVolume("after", "b", "a b b")
	y.signVolume("after", "a", "a b b a")
}

func TestATemplatesSecretStaysOutOfEventsAndStateFiles(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const secret = "Open/Sesame-42"
	y := newYard(t, harness.Options{})
	y.PutVariable("nomad/jobs/leaky", map[string]string{"key": secret})
	blocks := templateBlock("secrets/env", `KEY={{ with nomadVar "nomad/jobs/leaky" }}{{ .key }}{{ end }}`, asEnv)
	hidden := []string{"[redacted]", "not: " + secret}
	y.try("leaky",
		trial{"command", shellTask("main", "docker", "", `command = "${KEY}"`, blocks), hidden},
		trial{"raw", shellTask("main", "raw_exec", "", `command = "${KEY}"`, blocks), hidden},
		trial{"exec", shellTask("main", "exec", "true", `work_dir = "${KEY}"`, blocks), hidden},
		scriptTrial("image", "true", `image = "${KEY}"`, blocks, hidden...),
		scriptTrial("volume", "true", `volumes = ["/${KEY}:/x"]`, blocks, hidden...),
		scriptTrial("server", "true", `dns_servers = ["${KEY}"]`, blocks, hidden...),
		scriptTrial("tag", "true", "logging {\ntype = \"syslog\"\nconfig = { tag = \"${T}\" }\n}", `env { T = "a\nb" }`, "line break", "not: Started"),
	)
	const check = "service {\nname = \"s\"\ncheck {\ntype = \"script\"\ncommand = \"${KEY}\"\ninterval = \"1s\"\ntimeout = \"5s\"\n}\n" +
		"check {\ntype = \"http\"\nport = \"p\"\npath = \"/?key=${KEY}\"\ninterval = \"1s\"\ntimeout = \"5s\"\n}\n}"
	y.submit(groupJob("leaky", "batch", "network {\nport \"p\" {}\n}", shellTask("main", "docker", ": ${KEY}"+thenIdle, "", blocks+"\n"+check)))
	awaitText(t, bodyOf(y.Agent, "/v1/allocation/"+y.WaitRunning("leaky", 1)[0].ID+"/checks"), "no such file", "refused")
	// The two folders that are left out are in memory.
	if found := harness.Exec(t, nil, "", "grep", "-rliF", "--exclude-dir=secrets", "--exclude-dir=.supplies", "-D", "skip", secret, y.DataDir).Stdout; found != "" {
		t.Errorf("the secret is in:\n%s", found)
	}
	if strings.Contains(y.Log(), secret) {
		t.Error("the secret is in the agent's log")
	}
}

func TestLogsAreForwardedWithTheTasksReach(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	loopback, err := net.ListenPacket("udp", "127.0.0.1:5514")
	testkit.Must(t, err)
	outward, err := net.ListenPacket("udp", sealed.HostIP+":5515")
	testkit.Must(t, err)
	admin := newYard(t, harness.Options{Config: withACLs})
	admin.Bootstrap()
	team := admin.member("team")
	sender := func(text, address string) string {
		logging := fmt.Sprintf("logging {\ntype = \"syslog\"\nconfig = { syslog-address = %q }\n}", address)
		return "network { mode = \"bridge\" }\n" + shellTask("main", "docker", "echo "+text, logging, "")
	}
	team.refusesJob(groupJob("socket", "batch", sender("x", "unixgram://"+harness.Dir(t)+"/socket")), "host-access")
	team.try("team", trial{"loopback", sender("refused", "udp://127.0.0.1:5514"), []string{"task's own network"}},
		trial{"outward", sender("outward", "udp://"+sealed.HostIP+":5515"), []string{"outward\n"}})
	admin.try("admin", trial{"loopback", sender("granted", "udp://127.0.0.1:5514"), []string{"granted\n"}})
	for conn, want := range map[net.PacketConn]string{loopback: ": granted\n", outward: ": outward\n"} {
		packet := make([]byte, 4096)
		testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
		n, _, err := conn.ReadFrom(packet)
		testkit.Must(t, err)
		harness.Contains(t, string(packet[:n]), want)
	}
}
