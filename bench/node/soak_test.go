//go:build long

package node

import (
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestASoakEndsLevel(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: oversizedNode + `server {
		job_gc_interval = "2s"
		job_gc_threshold = "2s"
		eval_gc_threshold = "2s"
		batch_eval_gc_threshold = "2s"
	}`})
	marks := filepath.Join(harness.Dir(t), "marks")
	agent.Submit("job \"work\" {\ntype = \"batch\"\nparameterized {}\ngroup \"g\" {\n" + shell("echo out; printf . >>"+marks, "") + "\n}\n}")
	agent.Submit(service("steady", 1, shell("exec sleep 86400", ""))) // so that every measure has something to count
	agent.WaitRunning("steady", 1)
	const rounds, writers = 10, 8
	each, began := scaled(100_000)/rounds/writers, time.Now()
	var halfway, last map[string]float64
	for round := 1; round <= rounds; round++ {
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for i := range each {
					testkit.Must(t, agent.Try(http.MethodPut, "/v1/job/work/dispatch", "{}", nil))
					// A steady stream: never far ahead of what has run.
					for sent := int64(((round-1)*each + i) * writers); sent-size(marks) > 200 && time.Since(began) < 2*time.Hour; {
						time.Sleep(10 * time.Millisecond)
					}
				}
			})
		}
		all.Wait()
		testkit.Eventually(t, "all to have run once and been collected", func() error {
			folders, _ := filepath.Glob(agent.DataDir + "/alloc/*-*")
			return harness.Want(size(marks) == int64(round*each*writers) && len(folders) == 1, "%d have run, and %d are left", size(marks), len(folders)-1)
		})
		last = holdings(agent)
		if round == rounds/2 {
			halfway = last
		}
		t.Logf("%d jobs after %s: %v", round*each*writers, time.Since(began).Round(time.Second), last)
	}
	for name, slack := range map[string]float64{"memory MiB": 32, "descriptors": 16, "goroutines": 32, "mounts": 0, "cgroups": 0, "node disk MiB": 4, "server disk MiB": 64} {
		if _, measured := last[name]; !measured || last[name] > halfway[name]+slack || name == "cgroups" && last[name] == 0 {
			t.Errorf("%s: %.0f halfway, and %.0f at the end", name, halfway[name], last[name])
		}
	}
}

func size(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

func holdings(agent *harness.Agent) map[string]float64 {
	held := map[string]float64{"memory MiB": overheadMiB(), "mapped files MiB": sum("smaps_rollup", "\nPss_File:") / 1024}
	for _, folder := range ownProcesses() {
		descriptors, _ := os.ReadDir(folder + "/fd")
		held["descriptors"] += float64(len(descriptors))
	}
	var metrics struct {
		Gauges []struct {
			Name  string
			Value float64
		}
	}
	agent.Get("/v1/metrics", &metrics)
	for _, gauge := range metrics.Gauges {
		if strings.HasSuffix(gauge.Name, "num_goroutines") {
			held["goroutines"] = gauge.Value
		}
		if strings.HasSuffix(gauge.Name, "runtime.alloc_bytes") {
			held["heap MiB"] = gauge.Value / (1 << 20)
		}
	}
	mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", agent.PID()))
	held["mounts"] = float64(strings.Count(string(mounts), "\n"))
	for _, pattern := range []string{"/sys/fs/cgroup/caravan.slice/*-*", "/sys/fs/cgroup/*/caravan.slice/*-*"} {
		groups, _ := filepath.Glob(pattern)
		held["cgroups"] += float64(len(groups))
	}
	for folder, name := range map[string]string{"client": "node disk MiB", "alloc": "node disk MiB", "server": "server disk MiB"} {
		_ = filepath.WalkDir(filepath.Join(agent.DataDir, folder), func(path string, _ fs.DirEntry, _ error) error {
			held[name] += float64(size(path)) / (1 << 20)
			return nil
		})
	}
	for name, value := range held {
		held[name] = math.Round(value)
	}
	return held
}
