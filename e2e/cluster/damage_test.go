package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/e2e/trial"
	"caravan/internal/testkit"
)

// damages each strike at a byte that is in use.
var damages = map[string]func(data []byte, at int) []byte{
	"a flipped bit": func(data []byte, at int) []byte { data[at] ^= 1; return data },
	"a cut":         func(data []byte, at int) []byte { return data[:at] },
	"a zeroed end":  func(data []byte, at int) []byte { clear(data[at:]); return data },
}

// startsOrStops launches an agent, and reports whether it became healthy.
func startsOrStops(t *testing.T, a *harness.Agent) (healthy bool) {
	t.Helper()
	a.Launch()
	testkit.Eventually(t, a.Name+" to start or stop", func() error {
		healthy = a.Try(http.MethodGet, "/v1/agent/health", nil, nil) == nil
		return harness.Want(healthy || a.Ended(), "it does neither")
	})
	return healthy
}

func TestDamageToAnyStoredFileLosesNothingInSilence(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "server {\nraft_snapshot_interval = \"100ms\"\nraft_snapshot_threshold = 1\nraft_trailing_logs = 2\n}"})
	ran := filepath.Join(harness.Dir(t), "ran")
	agent.Submit(scriptJob("once", "batch", "", "echo ran >>"+ran))
	agent.WaitStatus("once", "complete", 1)
	agent.Must("node", "meta", "apply", "rack=r1")
	testkit.Eventually(t, "a snapshot", func() error { return harness.Want(len(snapshotsOf(agent)) > 0, "there is none") })
	agent.Reconfigure("")
	agent.Restart()
	for i := range 30 {
		putVariable(agent, "a", fmt.Sprint(i))
	}
	self := agent.NodeID()
	agent.Kill()

	stored := contents(t, filepath.Join(agent.DataDir, "server"))
	maps.Copy(stored, contents(t, filepath.Join(agent.DataDir, "client")))
	random := rand.New(rand.NewPCG(uint64(trial.Number("CARAVAN_SEED", 1)), 0))
	for _, path := range slices.Sorted(maps.Keys(stored)) {
		used := len(strings.TrimRight(stored[path], "\x00"))
		for _, kind := range slices.Sorted(maps.Keys(damages)) {
			if used == 0 {
				continue
			}
			testkit.Must(t, os.RemoveAll(filepath.Join(agent.DataDir, "server")))
			for path, text := range stored {
				testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
			}
			at := random.IntN(used)
			testkit.Must(t, os.WriteFile(path, damages[kind]([]byte(stored[path]), at), 0o600))
			t.Logf("%s at byte %d of %s", kind, at, path)
			if !startsOrStops(t, agent) {
				harness.Contains(t, agent.Log(), path, "damaged")
				continue
			}
			wantVariable(t, agent, "a", "29")
			agent.WaitStatus("once", "complete", 1)
			harness.Contains(t, agent.Must("node", "meta", "read")+agent.NodeID(), "r1", self)
			agent.Kill()
		}
	}
	if got := textOf(ran)(); got != "ran\n" {
		t.Errorf("the batch task wrote %q", got)
	}
}

func TestADamagedFollowerMendsItselfWithOneCommand(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The founder is the hard case: with an empty folder, its configuration would have it found another cluster.
	founder := harness.Start(t, harness.Options{ServerOnly: true, Host: harness.NewHost(t)})
	all := servers{founder}
	founder.Must("operator", "autopilot", "set-config", "-server-stabilization-time", "100ms")
	for range 2 {
		all = append(all, harness.Start(t, harness.Options{ServerOnly: true, Host: harness.NewHost(t), Join: all[:1]}))
	}
	all.waitVoters(t)
	for i := range 30 {
		putVariable(founder, "a", fmt.Sprint(i))
	}
	founder.Kill()
	journal := filepath.Join(founder.DataDir, "server/raft/journal")
	data := []byte(textOf(journal)())
	testkit.Must(t, os.WriteFile(journal, damages["a zeroed end"](data, len(bytes.TrimRight(data, "\x00"))-100), 0o600))
	wantRefusal(t, founder, journal, "were acknowledged")

	command := regexp.MustCompile("`caravan (operator raft mend [^`]*)`").FindStringSubmatch(founder.Log())
	founder.Must(strings.Fields(command[1])...)
	founder.Restart()
	wantVariable(t, founder, "a", "29")
	all.waitVoters(t)
	all.waitSameRows(t)
	harness.Contains(t, founder.Run(strings.Fields(command[1])...).Output(), "another agent is using")
}

func TestAnAgentStartsOnADiskWithNoRoomAndNoInode(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := smallDisk(t, "32m,nr_inodes=200")
	agent, pids := harness.Start(t, harness.Options{DataDir: dir, Config: "client { disk_total_mb = 1000 }"}), filepath.Join(harness.Dir(t), "pids")
	agent.Submit(sleepers("web", 1, pids))
	putVariable(agent, "a", "1")
	agent.WaitRunning("web", 1)
	agent.Stop()
	fill(t, dir)
	for i := 0; !errors.Is(os.WriteFile(filepath.Join(dir, fmt.Sprint("empty", i)), nil, 0o600), syscall.ENOSPC); i++ {
		if i == 200 {
			t.Fatal("the inodes do not run out")
		}
	}
	agent.Restart()
	wantVariable(t, agent, "a", "1")
	putVariable(agent, "a", "2")
	waitPIDs(t, pids, 1, 1)
}
