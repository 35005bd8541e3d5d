package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// provider is the folder of the test plugin, which all its nodes share.
type provider struct {
	t   *testing.T
	dir string
	// rights are the plugin's over the machine.
	rights string
}

func newProvider(t *testing.T) provider {
	sealed.Need(t, "loopcsi", "mkfs.ext4")
	return provider{t, harness.Dir(t), "privileged = true"}
}

func (p provider) calls() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "calls"))
	return string(text)
}

// tell has a method fail or hang, until mend is called.
func (p provider) tell(fault string) (mend func()) {
	testkit.Must(p.t, os.WriteFile(filepath.Join(p.dir, fault), nil, 0o644))
	return func() { testkit.Must(p.t, os.Remove(filepath.Join(p.dir, fault))) }
}

// container is the task of a plugin in a privileged container. It finds mkfs among the host's programs.
func (p provider) container(image, kind string) string {
	program, _ := exec.LookPath("loopcsi")
	return fmt.Sprintf(`task "plugin" {
  driver = "docker"
  config {
    image      = %q
    %s
    command    = "/loopcsi"
    args       = ["-dir", "/provider", "-node", "${node.unique.name}", "-max-volumes", "3"]
    volumes    = ["%s:/provider", "%s:/loopcsi:ro", "/usr:/usr:ro", "/usr/lib:/lib:ro", "/usr/lib64:/lib64:ro"]
  }
  csi_plugin {
    id                     = "disks"
    type                   = %q
    mount_dir              = "/sockets"
    stage_publish_base_dir = "/mounts"
  }
}`, image, p.rights, p.dir, program, kind)
}

func awaitPlugin(t *testing.T, agent *harness.Agent, controllers, nodes int) {
	t.Helper()
	testkit.Eventually(t, "the plugin", func() error {
		var plugin nomad.CSIPlugin
		err := agent.Try("GET", "/v1/plugin/csi/disks", nil, &plugin)
		return cmp.Or(err, harness.Want(plugin.ControllersHealthy == controllers && plugin.NodesHealthy == nodes, "it is %+v", plugin))
	})
}

func csiVolume(t *testing.T, id, more string) string {
	return harness.File(t, "volume.hcl", fmt.Sprintf(`
type      = "csi"
id        = %[1]q
name      = %[1]q
plugin_id = "disks"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
%s`, id, more))
}

func csiBlock(source, more string) string {
	return fmt.Sprintf("volume \"v\" {\ntype = \"csi\"\nsource = %q\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n%s\n}\n", source, more)
}

const mountData = "volume_mount {\nvolume = \"v\"\ndestination = \"/data\"\n}"

func awaitPrinted(t *testing.T, agent *harness.Agent, want string, args ...string) {
	t.Helper()
	testkit.Eventually(t, want, func() error {
		got := agent.Run(args...).Output()
		return harness.Want(strings.Contains(got, want), "%v prints:\n%s", args, got)
	})
}

func TestTheTestPluginPassesCSISanity(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	p, dir := newProvider(t), harness.Dir(t)
	sealed.Need(t, "csi-sanity")
	harness.Spawn(t, []string{"CSI_ENDPOINT=unix://" + dir + "/csi.sock"}, "loopcsi", "-dir", p.dir, "-node", "n1")
	report := harness.Must(t, "csi-sanity", "--ginkgo.no-color", "--csi.endpoint", "unix://"+dir+"/csi.sock", "--csi.mountdir", dir+"/mount",
		"--csi.stagingdir", dir+"/staging", "--csi.testvolumesize", "16777216", "--csi.testvolumeexpandsize", "33554432")
	harness.Contains(t, report, "SUCCESS!", " 0 Failed")
	t.Log(report[strings.LastIndex(report, "SUCCESS!"):])
}

const forPlugins = `plugin "docker" {
  config {
    allow_privileged = true
    allow_caps       = ["all"]
    volumes { enabled = true }
  }
}`

// liveVolumes takes volumes through their life by Nomad's command line, and returns what that printed and the API answered.
func liveVolumes(y *yard, p provider) (printed []string, answers map[string]any) {
	t := y.t
	y.Nomad("job", "run", "-detach", harness.File(t, "plugin.hcl", fmt.Sprintf("job \"plugin\" {\ngroup \"node\" {\n%s\n}\ngroup \"controller\" {\n%s\n}\n}",
		p.container(y.image, "node"), p.container(y.image, "controller"))))
	awaitPlugin(t, y.Agent, 1, 1)
	run := func(args ...string) string {
		printed = append(printed, y.Nomad(args...))
		return printed[len(printed)-1]
	}
	const settings = `
mount_options { fs_type = "ext4" }
secrets { key = "hunter22" }
parameters { tier = "fast" }
topology_request {
  required {
    topology {
      segments { zone = "a" }
    }
  }
}`
	run("volume", "create", csiVolume(t, "db", `capacity_min = "32MiB"`+settings))
	user := func(source, script string) *nomad.AllocationListStub {
		y.submit(fmt.Sprintf("job %q {\ngroup \"g\" {\n%s%s}\n}", source, csiBlock(source, `mount_options { mount_flags = ["noatime"] }`),
			shellTask("main", "docker", script+"; sync; echo ready; sleep 600", "", mountData)))
		alloc := y.WaitRunning(source, 1)[0]
		testkit.Eventually(t, "its script", func() error {
			return harness.Want(strings.Contains(y.Logs(alloc.ID, "main", "stdout"), "ready"), "not yet")
		})
		return alloc
	}
	harness.Contains(t, y.Logs(user("db", "echo kept >/data/row; grep /data /proc/mounts").ID, "main", "stdout"), "/dev/loop", "ext4", "noatime")
	answers = map[string]any{}
	for _, path := range []string{"volume/csi/db", "volumes?type=csi", "plugin/csi/disks", "plugins?type=csi", "volumes/external?plugin_id=disks"} {
		var answer any
		y.Get("/v1/"+path, &answer)
		answers[path] = answer
	}
	harness.Contains(t, run("volume", "status", "-type", "csi", "db"), "loop.caravan.test", "32 MiB", "running", "zone=a")
	harness.Contains(t, run("plugin", "status", "disks"), "loop.caravan.test")
	run("volume", "create", csiVolume(t, "db", `capacity_min = "48MiB"`+settings))
	harness.Contains(t, p.calls(), "NodeExpandVolume OK")
	snapshot := regexp.MustCompile(`snap-\w+`).FindString(run("volume", "snapshot", "create", "-verbose", "db", "first"))
	harness.Contains(t, run("volume", "snapshot", "list", "-plugin", "disks", "-verbose"), snapshot)
	run("volume", "create", csiVolume(t, "copy", fmt.Sprintf("capacity_min = \"48MiB\"\nsnapshot_id = %q", snapshot)))
	harness.Contains(t, y.Logs(user("copy", "cat /data/row").ID, "main", "stdout"), "kept")
	run("volume", "snapshot", "delete", "disks", snapshot)
	for _, id := range []string{"db", "copy"} {
		y.Nomad("job", "stop", "-detach", id)
		testkit.Eventually(t, id+" to be deleted", func() error { return y.Try("DELETE", "/v1/volume/csi/"+id+"/delete", nil, nil) })
	}
	return printed, answers
}

func TestCSIVolumesLiveAndDieByNomadsCommands(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	p, y := newProvider(t), newYard(t, harness.Options{Config: forPlugins})
	_, answers := liveVolumes(y, p)
	if text := fmt.Sprint(answers); strings.Contains(text, "hunter22") {
		t.Errorf("a secret is shown: %s", text)
	}
	harness.Contains(t, p.calls(), `"secrets":{"key":"hunter22"}`, `"parameters":{"tier":"fast"}`, `"staging_target_path":"/mounts/staging/`, "DeleteVolume OK")

	refused := func(want string, args ...string) {
		t.Helper()
		if result := y.Run(args...); result.Code == 0 || !strings.Contains(result.Output(), want) {
			t.Errorf("%v: want a failure with %q, got: %s", args, want, result.Output())
		}
	}
	mend := p.tell("fail-CreateVolume")
	refused("told to fail: 100% on purpose", "volume", "create", csiVolume(t, "a", ""))
	mend()
	y.Must("volume", "create", csiVolume(t, "far", "topology_request {\nrequired {\ntopology {\nsegments {\nzone = \"b\"\n}\n}\n}\n}"))
	for i := range 4 {
		y.Must("volume", "create", csiVolume(t, fmt.Sprintf("each[%d]", i), `capacity_min = "16MiB"`))
	}
	sleeper := shellTask("main", "exec", "sleep 600", "", mountData)
	y.submit(`job "far" { group "g" {` + "\n" + csiBlock("far", "") + sleeper + "} }")
	awaitPrinted(t, y.Agent, "by its topology", "why", "far")
	y.submit(`job "each" { group "g" {` + "\ncount = 4\n" + csiBlock("each", "per_alloc = true") + sleeper + "} }")
	y.WaitRunning("each", 3)
	awaitPrinted(t, y.Agent, "as many volumes as it can attach", "why", "each")
	refused("volume in use", "volume", "delete", "each[0]")
	refused("volume in use", "volume", "detach", "each[0]", y.NodeID())
	harness.Contains(t, y.Must("volume", "status"), "each[0]")
	harness.Contains(t, y.Must("volume", "status", "each[0]"), "attached")
	harness.Contains(t, y.Must("node", "status", "-self"), "each[0]", "disks")
	refused("is a CSI volume", "volume", "move", "-node", y.NodeID(), "each[0]")
	refused("host_volume block", "volume", "export", "static", harness.Dir(t)+"/a.tar")
	refused("the archive's folder", "volume", "export", "static", harness.Dir(t)+"/none/a.tar")
	refused("as external_id", "volume", "register", csiVolume(t, "unknown", ""))
	refused(`type = "csi"`, "volume", "create", harness.File(t, "v.hcl", `secrets { a = "b" }`))
	harness.Contains(t, y.Must("volume", "create", csiVolume(t, "each[3]", `capacity_min = "32MiB"`)), "Updated external volume", "32 MiB")
	y.Must("job", "stop", "each")
	y.Must("volume", "deregister", "each[0]")

	// It is registered again, as a block device, which has the file system that was made on it.
	external := regexp.MustCompile(`"volume_id":"(vol-\w+)"`).FindAllStringSubmatch(p.calls(), -1)
	y.Must("volume", "deregister", "each[1]")
	y.Must("volume", "deregister", "each[2]")
	y.Must("volume", "register", csiVolume(t, "raw", fmt.Sprintf(
		"external_id = %q\ncapability {\naccess_mode = \"single-node-writer\"\nattachment_mode = \"block-device\"\n}", external[len(external)-1][1])))
	y.try("raw", trial{"block", strings.Replace(csiBlock("raw", ""), "file-system", "block-device", 1) +
		shellTask("main", "exec", "od -An -j1080 -N2 -tx1 /data", "", mountData), []string{"53 ef"}})

	y.submit(`job "mute" { group "g" {` + "\n" + shellTask("main", "exec", "sleep 600", "", "csi_plugin {\nid = \"mute\"\ntype = \"node\"\nhealth_timeout = \"1s\"\n}") + "} }")
	testkit.Eventually(t, "the plugin that never answers", func() error {
		return harness.Want(strings.Contains(taskEvents(y.Allocs("mute")[0], "main"), "not healthy after its health_timeout of 1s"), "not yet")
	})
	awaitPrinted(t, y.Agent, "must listen at $CSI_ENDPOINT", "why", "mute")

	y.submit(`job "stuck" { group "g" {` + "\n" + csiBlock("each[3]", "") + sleeper + "} }")
	y.WaitRunning("stuck", 1)
	mend = p.tell("fail-ControllerUnpublishVolume")
	y.Must("job", "stop", "stuck")
	refused("on purpose", "volume", "delete", "each[3]")
	mend()
	testkit.Eventually(t, "the delete", func() error { return y.Try("DELETE", "/v1/volume/csi/each[3]/delete", nil, nil) })
}

func TestADatabaseOnACSIVolumeKeepsItsRowsThroughADrainAndANodesDeath(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	p := newProvider(t)
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		sealed.Skip(t, "needs PostgreSQL's server")
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, Host: harness.NewHost(t), Config: `server {
  min_heartbeat_ttl = "2s"
  heartbeat_grace   = "8s"
}`})
	nodes := map[string]*harness.Agent{}
	for range 3 {
		// Its tasks and its mounts end with it, as a machine's do.
		node := harness.Start(t, harness.Options{
			ClientOnly: true, Join: []*harness.Agent{server}, Host: harness.NewHost(t), Wrap: []string{"unshare", "--pid", "--mount-proc", "--kill-child"},
		})
		nodes[node.NodeID()] = node
	}
	server.Submit(fmt.Sprintf(`job "plugin" {
  type = "system"
  task "plugin" {
    driver = "raw_exec"
    config {
      command = "loopcsi"
      args    = ["-dir", %q, "-node", "${node.unique.name}"]
    }
    csi_plugin {
      id   = "disks"
      type = "monolith"
    }
  }
}`, p.dir))
	awaitPlugin(t, server, 3, 3)
	server.Must("volume", "create", csiVolume(t, "db", `capacity_min = "256MiB"`))
	server.Submit(fmt.Sprintf(`job "db" {
  group "g" {
    %s
    migrate { min_healthy_time = "1s" }
    task "main" {
      driver = "exec"
      user   = "postgres"
      config {
        command = "/bin/sh"
        args    = ["-c", "[ -d /data/pg ] || %[2]s/initdb -N --locale=C /data/pg; sync -f /data; rm -f /data/pg/postmaster.pid; exec %[2]s/postgres -D /data/pg -k /tmp"]
      }
      %s
    }
  }
}`, csiBlock("db", ""), programs[0], mountData))
	rows := 0
	// addRows returns the node that the database runs on, once it has all its rows and a hundred more.
	addRows := func(notOn string) (nodeID string) {
		var alloc *nomad.AllocationListStub
		testkit.Eventually(t, "the database to move", func() error {
			alloc = server.Allocs("db")[0]
			return harness.Want(alloc.NodeID != notOn && alloc.ClientStatus == "running", "%s", server.Run("why", "db").Output())
		})
		query := []string{"alloc", "exec", alloc.ID, programs[0] + "/psql", "-h", "/tmp", "-At", "-c"}
		awaitPrinted(t, server, fmt.Sprintf("has %d rows", rows), append(query, "create table if not exists t (n int); select 'has ' || count(*) || ' rows' from t")...)
		server.Must(append(query, "insert into t select generate_series(1, 100)")...)
		rows += 100
		return alloc.NodeID
	}
	first := addRows("")

	mend := p.tell("fail-ControllerUnpublishVolume")
	server.Must("node", "drain", "-enable", "-yes", "-detach", first)
	awaitPrinted(t, server, "told to fail", "why", "db")
	server.WaitRunning("plugin", 3) // since the volume is not detached yet
	server.Restart()
	mend()
	second := addRows(first)
	server.WaitRunning("plugin", 2)

	nodes[second].Kill()
	addRows(second)
	if strings.Contains(p.calls(), "TWICE") {
		t.Errorf("it was attached twice:\n%s", p.calls())
	}
}
