//go:build long

package node

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// ownTime is the processor time of the threads of Caravan's processes, or of those with one program.
func ownTime(program string) (total time.Duration) {
	threads, _ := filepath.Glob("/proc/[0-9]*/task/*")
	for _, thread := range threads {
		if exe, _ := os.Readlink(thread + "/exe"); exe == program {
			var spent time.Duration
			text, _ := os.ReadFile(thread + "/schedstat")
			_, _ = fmt.Sscan(string(text), (*int64)(&spent))
			total += spent
		}
	}
	return total
}

// childrenTime is that of the commands that have ended.
func childrenTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func batch(id, script, more string) string {
	task := strings.Replace(shell(script, more), "memory = 32", "memory = 512", 1)
	return strings.Replace(service(id, 1, "ephemeral_disk { size = 4000 }\n"+task), "{", "{\ntype = \"batch\"", 1)
}

func TestHistoryCostsLittleWhileTasksIdle(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	const watched, budget = 30 * time.Second, 0.4
	agent := harness.Start(t, harness.Options{Config: oversizedNode})
	agent.Submit(service("idle", 100, "update { max_parallel = 0 }\n"+shell("echo up; exec sleep 86400", "")))
	awaitCount(t, agent, "idle", "Running", 100)
	time.Sleep(15 * time.Second) // the agent gives memory back once it is idle
	before := ownTime(harness.Binary())
	time.Sleep(watched)
	percent := 100 * float64(ownTime(harness.Binary())-before) / float64(watched)
	t.Logf("100 idle tasks cost %.2f%% of a core", percent)
	if percent >= budget {
		t.Errorf("that is over %.1f%%", budget)
	}
}

// The other side is the last release, which has no times, or the binary in BENCH_BEFORE.
func TestHistoryCostsLittleOfTheLogsThroughput(t *testing.T) {
	older := os.Getenv("BENCH_BEFORE")
	if older == "" {
		older = harness.Release(t)
	}
	if !sealed.Enter(t) {
		return
	}
	megabytes, programs := scaled(1000), []string{older, harness.Binary()}
	var agents []*harness.Agent
	for _, program := range programs {
		agent := harness.New(t, harness.Options{Config: oversizedNode})
		agent.UseBinary(program)
		agent.Launch()
		agent.WaitHealthy()
		agent.Submit(service("stay", 1, shell("exec sleep 86400", ""))) // so that the keeper does
		agents = append(agents, agent)
	}
	var took, spent [2][]time.Duration
	for round := range 7 {
		for side, agent := range agents {
			id, before := fmt.Sprint("flood", round), ownTime(programs[side])
			agent.Submit(batch(id, fmt.Sprintf("yes %s | head -c %d000000", strings.Repeat("x", 99), megabytes), ""))
			state := agent.WaitStatus(id, "complete", 1)[0].TaskStates["t"]
			took[side] = append(took[side], state.FinishedAt.Sub(state.StartedAt))
			spent[side] = append(spent[side], ownTime(programs[side])-before)
		}
	}
	rate := func(side int) float64 { return float64(megabytes) / slices.Min(took[side]).Seconds() }
	t.Logf("at best %.0f MB/s with times, and %.0f without; Caravan's processor time is %s and %s", rate(1), rate(0), median(spent[1]), median(spent[0]))
	if rate(1) < 0.9*rate(0) {
		t.Error("that is over a tenth less")
	}
}

// accessLog writes a file of lines that compress as real ones do. About one in 100,000 tells of a timeout.
func accessLog(t *testing.T, size int) string {
	path, random := filepath.Join(harness.Dir(t), "access.log"), rand.New(rand.NewPCG(1, 1))
	file, err := os.Create(path)
	testkit.Must(t, err)
	out := bufio.NewWriter(file)
	for written := 0; written < size; {
		outcome := "ok"
		if random.IntN(100_000) == 0 {
			outcome = "upstream timeout"
		}
		n, _ := fmt.Fprintf(out, "level=info from=10.0.%d.%d method=GET path=/api/items/%d bytes=%d took=%dms trace=%08x msg=%q\n",
			random.IntN(8), random.IntN(256), random.IntN(1e5), random.IntN(1e4), random.IntN(300), random.Uint32(), outcome)
		written += n
	}
	testkit.Must(t, out.Flush())
	testkit.Must(t, file.Close())
	return path
}

func TestHistoryIsSearchedNearlyAsFastAsByGrep(t *testing.T) {
	sealed.Need(t, "zstd")
	if !sealed.Enter(t) {
		return
	}
	const parts = 20
	agent := harness.Start(t, harness.Options{Config: oversizedNode})
	script := fmt.Sprintf("for i in $(seq %d); do cat %s; done", parts, accessLog(t, scaled(1e9)/parts))
	agent.Submit(batch("web", script, "logs {\nmax_files = 20\nmax_file_size = 100\n}"))
	agent.WaitStatus("web", "complete", 1)
	var archives []string
	for began := time.Now(); ; time.Sleep(time.Second) {
		agent.Run("system", "gc")
		archives, _ = filepath.Glob(filepath.Join(agent.DataDir, "client/logs/*/*.zst"))
		left, _ := filepath.Glob(filepath.Join(agent.DataDir, "alloc/*/t"))
		if len(archives) == 1 && len(left) == 0 {
			break
		} else if time.Since(began) > 10*time.Minute {
			t.Fatalf("there are %v and %v", archives, left)
		}
	}
	measure := func(search func() string) (lines int, took, spent time.Duration) {
		began, before := time.Now(), ownTime(harness.Binary())+childrenTime()
		lines = strings.Count(search(), "\n")
		return lines, time.Since(began).Round(time.Millisecond), (ownTime(harness.Binary()) + childrenTime() - before).Round(time.Millisecond)
	}
	for _, pattern := range [][2]string{{"timeout", "timeout"}, {"(?i)TIMEOUT|refused", "-i 'TIMEOUT|refused'"}, {`took=2\d+ms.*timeout`, "'took=2[0-9]+ms.*timeout'"}} {
		ours, took, spent := measure(func() string { return agent.Must("job", "logs", "-grep", pattern[0], "web") })
		theirs, grepTook, grepSpent := measure(func() string {
			return harness.Must(t, "sh", "-c", "zstd -dc "+archives[0]+" | LC_ALL=C grep -E "+pattern[1])
		})
		t.Logf("%s: %d lines in %s (%s of processor time); zstd and grep take %s (%s)", pattern[0], ours, took, spent, grepTook, grepSpent)
		if ours != theirs || took > 2*grepTook {
			t.Errorf("that is over twice as long, or not their %d lines", theirs)
		}
	}
}
