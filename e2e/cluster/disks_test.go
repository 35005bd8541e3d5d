package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// scriptJob is a job of one group with more settings, whose one task runs a script.
func scriptJob(id, kind, settings, script string) string {
	return fmt.Sprintf(`job %q {
  type = %q
  group "g" {
    %s
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 10
        memory = 128
      }
    }
  }
}`, id, kind, settings, script)
}

func waitText(t *testing.T, read func() string, parts ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("the text %q", parts), func() error {
		text := read()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return fmt.Errorf("it is %s", text)
			}
		}
		return nil
	})
}

func textOf(path string) func() string {
	return func() string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
}

func answerTo(a *harness.Agent, path string) func() string {
	return func() string {
		answer, _ := a.Send(http.MethodGet, path, nil)
		return answer.Body
	}
}

// move is a disk that is about to leave its node, over a link slow enough to strike in mid-move.
type move struct {
	server, source, target *harness.Agent
	sourceHost             *harness.Host
	// sums gets a line for each start: the checksum of what it found, or "empty".
	sums  string
	first *nomad.AllocationListStub
}

func beginMove(t *testing.T, serverConfig string) *move {
	m := &move{sums: filepath.Join(harness.Dir(t), "sums"), sourceHost: harness.NewHost(t)}
	m.server = harness.Start(t, harness.Options{ServerOnly: true, Host: harness.NewHost(t), Config: serverConfig})
	m.source = harness.Start(t, harness.Options{ClientOnly: true, Join: servers{m.server}, Host: m.sourceHost})
	m.server.Submit(scriptJob("db", "service", "ephemeral_disk { migrate = true }",
		`cd $NOMAD_ALLOC_DIR/data; [ -e f ] || { echo empty >>`+m.sums+`; head -c 8000000 /dev/urandom >f; }; echo sum $(cksum f) >>`+m.sums+`; exec sleep 600`))
	m.first = m.server.WaitRunning("db", 1)[0]
	waitText(t, textOf(m.sums), "sum")
	m.target = harness.Start(t, harness.Options{ClientOnly: true, Join: servers{m.server}})
	sealed.Need(t, "tc")
	m.sourceHost.Must(strings.Fields("tc qdisc add dev eth0 root tbf rate 2mbit burst 32kbit latency 100ms")...)
	m.server.Must("node", "drain", "-enable", "-yes", "-detach", m.first.NodeID)
	return m
}

// midway waits until a part of the file has arrived.
func (m *move) midway(t *testing.T) {
	t.Helper()
	testkit.Eventually(t, "a part of the disk", func() error {
		found, _ := filepath.Glob(filepath.Join(m.target.DataDir, "alloc/*/alloc/data/f"))
		return harness.Want(len(found) == 1, "none has come")
	})
}

func TestAMoveGoesOnWhateverStrikesIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The heartbeats are quick only from the server's restart, so that a node that is slow to start does not count as down.
	m := beginMove(t, "")
	m.server.Reconfigure(quickHeartbeats)
	for _, victim := range []*harness.Agent{m.source, m.target, m.server} {
		m.midway(t)
		victim.Kill()
		victim.Launch()
		waitNodes(t, m.server, "ready", 2)
	}
	m.source.WaitHealthy()
	m.midway(t)
	m.server.Must("system", "gc")
	m.source.Signal(syscall.SIGSTOP)
	waitNodes(t, m.server, "down", 1)
	m.sourceHost.Must(strings.Fields("tc qdisc del dev eth0 root")...)
	m.source.Signal(syscall.SIGCONT)
	testkit.Eventually(t, "the second start", func() error {
		return harness.Want(strings.Count(textOf(m.sums)(), "sum") == 2, "%s", m.server.Run("why", "db").Output())
	})
	if lines := strings.Split(textOf(m.sums)(), "\n"); lines[1] != lines[2] {
		t.Fatalf("the starts found %q", lines)
	}
	testkit.Eventually(t, "the old copy to go", func() error {
		m.server.Must("system", "gc")
		left, _ := filepath.Glob(filepath.Join(m.source.DataDir, "alloc/*-*"))
		return harness.Want(len(left) == 0, "there is %v", left)
	})
}

func TestADiskStartsEmptyOnlyWhenItsSourceIsGone(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	m := beginMove(t, quickHeartbeats)
	m.midway(t)
	m.source.Kill()
	waitText(t, func() string { return m.server.Run("why", "db").Output() }, "is down, and is waited for until", "purge that node")
	m.server.Put("/v1/node/"+m.first.NodeID+"/purge", nil, nil)
	next := m.server.WaitRunning("db", 1)[0]
	waitText(t, answerTo(m.server, "/v1/allocation/"+next.ID), "Starting without the data", "on node "+m.source.Name+", in alloc/"+m.first.ID)

	m.server.Must("system", "gc")
	m.source.Restart()
	m.source.Put("/v1/client/gc", nil, nil)
	if _, err := os.Stat(filepath.Join(m.source.DataDir, "alloc", m.first.ID, "alloc/data/f")); err != nil {
		t.Errorf("the old copy: %v", err)
	}
}

func TestWhenTheDiskRunsShortTheAllocationFurthestOverItsSizeFails(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{DataDir: smallDisk(t, "96m"), Config: "client { disk_total_mb = 1000 }"})
	submit := func(id string, size int, script string) {
		agent.Submit(strings.Replace(scriptJob(id, "service", fmt.Sprintf("ephemeral_disk { size = %d }\nreschedule {\nattempts = 0\nunlimited = false\n}", size),
			script+"; touch $NOMAD_ALLOC_DIR/done; exec sleep 600"), "resources", "logs {\nmax_files = 1\nmax_file_size = 1\n}\nresources", 1))
	}
	submit("large", 40, "head -c 30M /dev/zero >local/f")
	submit("over", 10, "head -c 13M /dev/zero >local/f")
	testkit.Eventually(t, "both to have written", func() error {
		done, _ := filepath.Glob(filepath.Join(agent.DataDir, "alloc/*/alloc/done"))
		return harness.Want(len(done) == 2, "%d have", len(done))
	})
	submit("culprit", 10, "head -c 96M /dev/zero >local/f")
	failed := agent.WaitStatus("culprit", "failed", 1)[0]
	waitText(t, answerTo(agent, "/v1/allocation/"+failed.ID), "furthest over its ephemeral_disk size", "its size is 10 MB")
	submit("next", 20, "head -c 10M /dev/zero >local/f")
	for _, id := range []string{"next", "large", "over"} {
		agent.WaitRunning(id, 1)
	}
}

func TestAVolumeIsARowBeforeItIsAFolder(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}})
	folders := func() string {
		found, _ := filepath.Glob(filepath.Join(node.DataDir, "host_volumes/*"))
		return fmt.Sprint(len(found), " folders")
	}
	// The request dies with its server, between the row and the node.
	interrupt := func(method, path string, body any) {
		before := server.Do(http.MethodGet, "/v1/volumes?type=host", nil).Header.Get("X-Nomad-Index")
		node.Signal(syscall.SIGSTOP)
		go func() { _, _ = server.Send(method, path, body) }()
		server.Get("/v1/volumes?type=host&index="+before, nil)
		node.Kill()
		server.Restart()
		node.Restart()
	}
	volumes := answerTo(server, "/v1/volumes?type=host")
	interrupt(http.MethodPut, "/v1/volume/host/create", map[string]any{"Volume": map[string]any{"Name": "data"}})
	waitText(t, volumes, `"State":"ready"`, "host_volumes")
	waitText(t, folders, "1 folders")

	var listed []nomad.HostVolumeStub
	server.Get("/v1/volumes?type=host", &listed)
	interrupt(http.MethodDelete, "/v1/volume/host/"+listed[0].ID, nil)
	waitText(t, volumes, "[]")
	waitText(t, folders, "0 folders")

	refused := server.Do(http.MethodPut, "/v1/volume/host/create", map[string]any{"Volume": map[string]any{"Name": "data", "PluginID": "none"}})
	harness.Contains(t, refused.Body+volumes(), `has the plugin "none"`, "[]")
}
