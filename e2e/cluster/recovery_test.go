package cluster

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestASnapshotRestoresOntoAFreshCluster(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	old, dir := harness.Start(t, harness.Options{ServerOnly: true}), harness.Dir(t)
	pids, file := filepath.Join(dir, "pids"), filepath.Join(dir, "backup.snap")
	old.Submit(sleepers("web", 1, pids))
	putVariable(old, "secret", "saved")
	old.Nomad("operator", "snapshot", "save", file)
	old.Stop()
	harness.Contains(t, old.Must("operator", "snapshot", "inspect", file), "variables", "jobs")

	all, _ := startServers(t, 3, "")
	harness.Start(t, harness.Options{ClientOnly: true, Join: all})
	putVariable(all[0], "secret", "newer")
	whole, err := os.ReadFile(file)
	testkit.Must(t, err)
	flipped := []byte(string(whole))
	flipped[len(flipped)/2] ^= 1
	follower := all.without(all.leader(t))[0]
	for _, bad := range []string{string(whole[:len(whole)-9]), string(whole[:len(whole)/2]), string(flipped), "not a snapshot"} {
		if answer := follower.Do(http.MethodPut, "/v1/operator/snapshot", bad); answer.Status != http.StatusBadRequest || !strings.Contains(answer.Body, "nothing was changed") {
			t.Fatalf("a damaged snapshot got %d: %s", answer.Status, answer.Body)
		}
	}
	wantVariable(t, follower, "secret", "newer")

	follower.Must("operator", "snapshot", "restore", file)
	for _, server := range all {
		wantVariable(t, server, "secret", "saved")
	}
	waitPIDs(t, pids, 1, 1)
	all.waitSameRows(t)
	for _, server := range all {
		server.Kill()
	}
	all.launch()
	wantVariable(t, all[2], "secret", "saved")
}

func TestScheduledSnapshotsAreKeptToTheirNumber(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := harness.Dir(t)
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: fmt.Sprintf(`server {
  snapshot {
    interval = "200ms"
    retain   = 2
    dir      = %q
  }
}`, dir)})
	seen, kept := map[string]bool{}, []string{}
	testkit.Eventually(t, "four snapshots", func() error {
		kept, _ = filepath.Glob(filepath.Join(dir, "*.snap"))
		for _, name := range kept {
			seen[name] = true
		}
		return harness.Want(len(seen) >= 4, "there were %d", len(seen))
	})
	server.Stop()
	kept, _ = filepath.Glob(filepath.Join(dir, "*"))
	if len(kept) != 2 {
		t.Fatalf("these were kept: %v", kept)
	}
	harness.Contains(t, server.Must("operator", "snapshot", "inspect", kept[1]), "namespaces")
}

func TestASnapshotNeedsTheKeyFileThatItWasMadeWith(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	putVariable(server, "secret", "saved")
	config := fmt.Sprintf("server { key_file = %q }", harness.File(t, "key", server.Must("operator", "gossip", "keyring", "generate")))
	server.Reconfigure(config)
	server.Restart()
	file := filepath.Join(harness.Dir(t), "backup.snap")
	server.Must("operator", "snapshot", "save", file)

	harness.Contains(t, harness.Start(t, harness.Options{ServerOnly: true}).Run("operator", "snapshot", "restore", file).Output(), "server.key_file")
	keyed := harness.Start(t, harness.Options{ServerOnly: true, Config: config})
	keyed.Must("operator", "snapshot", "restore", file)
	wantVariable(t, keyed, "secret", "saved")
}

func TestALostQuorumIsRecoveredByPeersJSON(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	putVariable(all[0], "a", "1")
	all.waitSameRows(t)
	survivor := all.without(all.leader(t))[0]
	var self nomad.AgentSelf
	survivor.Get("/v1/agent/self", &self)
	for _, server := range all.without(survivor) {
		server.Kill()
	}
	harness.Contains(t, survivor.Do(http.MethodGet, "/v1/jobs", nil).Body, "No cluster leader")
	survivor.Get("/v1/jobs?stale", nil)
	survivor.Kill()

	peers := filepath.Join(survivor.DataDir, "server/raft/peers.json")
	testkit.Must(t, os.WriteFile(peers, []byte(`["oops"]`), 0o600))
	wantRefusal(t, survivor, peers, self.Member.Tags["id"])
	testkit.Must(t, os.WriteFile(peers, fmt.Appendf(nil, `[{"id": %q, "address": %q}]`, self.Member.Tags["id"], survivor.RPC), 0o600))
	survivor.Restart()
	wantVariable(t, survivor, "a", "1")
	putVariable(survivor, "a", "2")
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}

func TestADamagedFolderStopsTheAgentUntouched(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	server.Put("/v1/kv/marker", "a value to be found in the log", nil)
	wantRefusal(t, harness.New(t, harness.Options{DataDir: server.DataDir}), server.DataDir, "another")
	server.Stop()

	const way = "snapshot restore"
	for _, c := range []struct {
		file   string
		damage func(string) string
		want   string
	}{
		{"raft/raft.db", func(s string) string { return s[:len(s)/8] }, way},
		{"raft/raft.db", func(string) string { return "" }, way},
		{"raft/raft.db", func(s string) string { return noise(len(s)) }, way},
		{"raft/raft.db", func(s string) string { return strings.ReplaceAll(s, "to be found", "to be l0st!") }, way},
		{"raft/journal", func(s string) string { return s[:len(s)/8] }, way},
		{"raft/journal", func(s string) string { return noise(len(s)) }, way},
		{"caravan.json", func(s string) string { return s[:10] }, way},
		{"caravan.json", func(s string) string { return strings.Replace(s, `"Format": 1`, `"Format": 99`, 1) }, "newer version"},
	} {
		path := filepath.Join(server.DataDir, "server", c.file)
		sound, err := os.ReadFile(path)
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(path, []byte(c.damage(string(sound))), 0o600))
		before := contents(t, server.DataDir)
		wantRefusal(t, server, path, c.want)
		if !maps.Equal(before, contents(t, server.DataDir)) {
			t.Fatalf("the folder with a damaged %s was changed", c.file)
		}
		testkit.Must(t, os.WriteFile(path, sound, 0o600))
	}
	server.Restart()
	harness.Contains(t, server.Must("kv", "get", "marker"), "to be found")

	nomads := harness.Dir(t)
	testkit.Must(t, os.CopyFS(filepath.Join(nomads, "server"), os.DirFS(filepath.Dir(harness.File(t, "node-id", "5e1f2c0a")))))
	wantRefusal(t, harness.New(t, harness.Options{DataDir: nomads}), "belongs to Nomad", "caravan import")
}

func TestGarbageOnTheRPCPortCostsAConnection(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{Config: `limits { rpc_handshake_timeout = "1s" }`})
	for _, garbage := range []string{"", "GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01" + noise(500), noise(1 << 16), "CARAVAN\n\xff\xff\xff\xff", "CARAVAN\n\x00\x00\x00\x10" + noise(16)} {
		conn, err := net.Dial("tcp", server.RPC)
		testkit.Must(t, err)
		_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
		_, _ = io.WriteString(conn, garbage)
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Fatalf("the connection stayed open after %.20q", garbage)
		}
		conn.Close()
	}
	harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}})
}

func TestAFullDiskGivesErrorsAndThenWorkResumes(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{DataDir: smallDisk(t, "32m")})
	putVariable(server, "a", "1")
	free := fill(t, server.DataDir)
	answer := server.Do(http.MethodPut, "/v1/kv/large", noise(400<<10))
	harness.Contains(t, answer.Body, "no space left", "raft.db")
	free()
	testkit.Eventually(t, "a write", func() error { return server.Try(http.MethodPut, "/v1/kv/large", noise(400<<10), nil) })
	wantVariable(t, server, "a", "1")
	server.Restart()
	wantVariable(t, server, "a", "1")
}

func TestAnUnfinishedSnapshotGivesItsRoomBack(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, DataDir: smallDisk(t, "32m"), Config: `server {
  raft_snapshot_interval  = "100ms"
  raft_snapshot_threshold = 1
}`})
	putVariable(server, "a", "1")
	server.Kill()
	testkit.Must(t, os.MkdirAll(filepath.Join(server.DataDir, "server/raft/snapshots/1-2-3.tmp"), 0o700))
	server.Launch()
	server.WaitHealthy()
	waitNoUnfinishedSnapshot(t, server)

	testkit.Must(t, server.Try(http.MethodPut, "/v1/kv/large", noise(400<<10), nil))
	testkit.Eventually(t, "a snapshot that does not fit", func() error {
		_ = server.Try(http.MethodPut, "/v1/kv/small", time.Now().String(), nil) // the same value again would make no entry
		fill(t, server.DataDir)
		return harness.Want(strings.Contains(server.Log(), "failed to take snapshot"), "all have fitted")
	})
	waitNoUnfinishedSnapshot(t, server)
}
