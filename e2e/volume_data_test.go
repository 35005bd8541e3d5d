package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

const dataVolume = `
type = "host"
name = "data"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
`

func TestAHostVolumeIsExportedImportedAndMoved(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{Name: "first"})
	other := harness.Start(t, harness.Options{Name: "second", ClientOnly: true, Join: []*harness.Agent{server}})
	other.Must("volume", "create", harness.File(t, "v.hcl", dataVolume+fmt.Sprintf("node_id = %q", other.NodeID())))
	volume := func() (v nomad.HostVolume) {
		testkit.Must(t, json.Unmarshal([]byte(server.Must("volume", "status", "-json", "data")), &v))
		return v
	}
	refused := func(want string, args ...string) {
		t.Helper()
		if result := server.Run(args...); result.Code == 0 || !strings.Contains(result.Output(), want) {
			t.Fatalf("%v: want a failure with %q, got: %s", args, want, result.Output())
		}
	}
	work, source := harness.Dir(t), volume().HostPath
	harness.Must(t, "sh", "-ec", `cd "$0"; mkdir -p in/deep out; echo row >in/deep/row; ln in/deep/row in/twin; ln -s /etc in/link
		head -c 3000000 /dev/urandom >in/big; truncate -s 9M in/holes; chown 12:34 in/deep; chmod 2750 in/deep
		tar -C in -czSf whole.tgz .; tar -C in -cf one.tar deep/row; head -c 1024 one.tar >cut.tar
		tar -C in -cf through.tar link link/hostname`, work)
	list := func(dir string) string {
		return harness.Must(t, "sh", "-ec", `cd "$0"; find . -printf '%p %m %U %G %l %n\n' | sort; find . -type f | sort | xargs md5sum`, dir)
	}
	other.Must("volume", "import", "data", work+"/whole.tgz")
	refused("-replace", "volume", "import", "data", work+"/one.tar")
	refused("cut short", "volume", "import", "-replace", "data", work+"/cut.tar")
	refused("link is no folder", "volume", "import", "-replace", "data", work+"/through.tar")
	server.Must("volume", "export", "data", work+"/out.tar")
	if complaints := harness.Exec(t, nil, "", "tar", "-C", work+"/out", "-xf", work+"/out.tar").Output(); complaints != "" {
		t.Errorf("tar says: %s", complaints)
	}
	if want := list(work + "/in"); list(source) != want || list(work+"/out") != want {
		t.Fatalf("want:\n%s\nimported:\n%s\nexported:\n%s", want, list(source), list(work+"/out"))
	}

	server.Submit(`job "user" { group "g" {
volume "v" {
  type   = "host"
  source = "data"
  sticky = true
}
` + shellTask("main", "exec", "cat /data/deep/row; sleep 600", "", mountData) + "} }")
	server.WaitRunning("user", 1)
	refused("-live", "volume", "export", "data", work+"/live.tar")
	server.Must("volume", "export", "-live", "data", work+"/live.tar")
	refused("-stop-allocs", "volume", "move", "-node", "first", "data")
	harness.Contains(t, server.Must("volume", "move", "-node", "first", "-stop-allocs", "data"), "verified")
	if moved := server.WaitRunning("user", 1)[0]; moved.NodeName != "first" || list(volume().HostPath) != list(source) {
		t.Fatalf("it runs on %s, with:\n%s", moved.NodeName, list(volume().HostPath))
	}
	refused("-drop-source", "volume", "move", "-node", "second", "data")
	server.Must("volume", "move", "-drop-source", "data")
	if _, err := os.Stat(source); err == nil {
		t.Error("the source is still there")
	}

	// A move outlasts both its agents, and one that is cancelled leaves nothing.
	server.Must("job", "stop", "user")
	other.Signal(syscall.SIGSTOP)
	server.Must("volume", "move", "-detach", "-node", "second", "data")
	server.Must("volume", "move", "-cancel", "-detach", "data")
	other.Restart()
	testkit.Eventually(t, "the next move", func() error {
		return server.Try("PUT", "/v1/volume/host/"+volume().ID+"/move", object{"NodeID": other.NodeID()}, nil)
	})
	other.Kill()
	server.Restart()
	other.Restart()
	testkit.Eventually(t, "the move", func() error {
		return harness.Want(volume().HostPath == source && volume().State == "ready", "it is %+v", volume())
	})
	if list(source) != list(work+"/in") {
		t.Errorf("after the move it has:\n%s", list(source))
	}
}

const volumePlugin = `echo "$1 $DHV_OPERATION $DHV_NAMESPACE $DHV_VOLUME_NAME $DHV_NODE_POOL $DHV_CAPACITY_MIN_BYTES $DHV_PARAMETERS" >>"$DHV_PLUGIN_DIR/../calls"
case $1 in
fingerprint) echo '{"version": "0.1.0"}' ;;
create) case $DHV_PARAMETERS in *fail*) echo '{"error": "out of disks"}'; exit 1; esac
  mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"; echo "{\"path\": \"$DHV_VOLUMES_DIR/$DHV_VOLUME_ID\", \"bytes\": 2048}" ;;
delete) [ -z "$DHV_CREATED_PATH" ] || rmdir "$DHV_CREATED_PATH" ;;
esac`

const secretPlugin = `case $1/$2 in
fingerprint/) echo '{"type": "secrets", "version": "0.2.0"}' ;;
fetch/db) echo "{\"result\": {\"password\": \"$CPI_OPERATION-$REALM-$NOMAD_JOB_ID\"}}" ;;
*) echo '{"result": {}, "error": "no such secret"}' ;;
esac`

// The same two programs serve Nomad, which so vouches for the protocols.
func TestHostVolumeAndSecretPluginsRunAsUnderNomad(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, harness.Options) *harness.Agent{"caravan": harness.Start, "nomad": harness.StartNomad} {
		t.Run(name, func(t *testing.T) {
			if !harness.Enter(t) {
				return
			}
			dir := harness.Dir(t)
			program(t, dir+"/volumes", "disks", `: "${DHV_PLUGIN_DIR:=$(dirname "$0")}"`+"\n"+volumePlugin)
			program(t, dir+"/common/secrets", "safe", secretPlugin)
			agent := start(t, harness.Options{Config: fmt.Sprintf("client {\nhost_volume_plugin_dir = \"%[1]s/volumes\"\ncommon_plugin_dir = \"%[1]s/common\"\n}", dir)})
			spec := dataVolume + "plugin_id = \"disks\"\ncapacity_min = \"1KiB\"\ncapacity_max = \"4KiB\"\nparameters {\nhow = %q\n}"
			harness.Contains(t, agent.Run("volume", "create", harness.File(t, "v.hcl", fmt.Sprintf(spec, "fail"))).Output(), "out of disks")
			harness.Contains(t, agent.Must("volume", "create", harness.File(t, "v.hcl", fmt.Sprintf(spec, "well"))), "2.0 KiB")
			job := `job %q {
  task "main" {
    driver = "raw_exec"
    secret "s" {
      provider = "safe"
      path     = %[1]q
      env { REALM = "shop" }
    }
    config {
      command = "/bin/sh"
      args    = ["-c", "echo ${secret.s.password}; sleep 600"]
    }
  }
}`
			agent.Submit(fmt.Sprintf(job, "db"))
			awaitPrinted(t, agent, "fetch-shop-db", "alloc", "logs", agent.WaitRunning("db", 1)[0].ID)
			if name == "caravan" {
				agent.Submit(fmt.Sprintf(job, "other"))
				awaitPrinted(t, agent, "no such secret", "why", "other")
			}
			agent.Restart()
			testkit.Eventually(t, "the delete", func() error {
				result := agent.Run("volume", "delete", "-type", "host", "data")
				return harness.Want(result.Code == 0, "%s", result.Output())
			})
			calls := harness.Must(t, "grep", "-v", "fingerprint", dir+"/calls")
			const created = `create create default data default 1024 {"how":"well"}` + "\n"
			harness.Contains(t, calls, `{"how":"fail"}`+"\n"+created+created+"delete delete default data")
		})
	}
}
