package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// span is how long a steady load is measured.
const span = 20 * time.Second

// paced calls work ten times a second for a span, and returns how long each call took, in order of length.
func (b *bench) paced(work func(i int)) (times []float64) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for end := time.Now().Add(span); time.Now().Before(end); <-tick.C {
		began := time.Now()
		work(len(times))
		times = append(times, time.Since(began).Seconds()*1000)
	}
	b.check()
	slices.Sort(times)
	return times
}

// loopbackBytes counts all that has crossed the loopback device.
func loopbackBytes() float64 {
	return must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile("/sys/class/net/lo/statistics/rx_bytes")))), 64))
}

// discovery replaces ten instances a second, while every node runs containers and so follows the service directory.
func (b *bench) discovery() {
	b.containers = true
	b.put("/v1/operator/scheduler/configuration", map[string]any{"SchedulerAlgorithm": "spread"})
	b.addNodes(b.nodes)
	b.place()
	allocs := get[[]struct{ ID, NodeID string }](b.cluster, "/v1/allocations?task_states=false")
	used := map[string]bool{}
	for _, alloc := range allocs {
		used[alloc.NodeID] = true
	}
	report("nodes that follow the directory", float64(len(used)), "")
	for before := 0.0; loopbackBytes()-before > 1e6; time.Sleep(time.Second) { // until all have the directory
		before = loopbackBytes()
	}

	began, cpu, bytes := time.Now(), b.cpu(), loopbackBytes()
	times := b.paced(func(i int) { b.put("/v1/allocation/"+allocs[i*len(allocs)/250].ID+"/stop", nil) })
	seconds := time.Since(began).Seconds()
	report("instances replaced", float64(len(times))/seconds, "a second")
	report("server CPU", (b.cpu()-cpu).Seconds()/seconds, "cores")
	report("traffic, headers included", (loopbackBytes()-bytes)/seconds/1e6, "MB/s")
	b.await("the replacements", func() bool { return b.counts().Running == b.total() })
}

// reads measures lists and diagnoses on a full server.
func (b *bench) reads() {
	b.addNodes(b.nodes)
	b.place()
	b.lists()
	b.whyWatchers()
}

// download returns the size of an answer, and its time in milliseconds.
func (b *bench) download(path string) (size int64, ms float64) {
	began := time.Now()
	answer := b.request("GET", path, nil)
	defer answer.Close()
	return must(io.Copy(io.Discard, answer)), time.Since(began).Seconds() * 1000
}

func (b *bench) lists() {
	writes := 0
	median := func(what, path string) {
		var times []float64
		for range 9 {
			writes++
			b.register(fmt.Sprint("between", writes), "service", 1) // no answer can be one from before
			_, ms := b.download(path)
			times = append(times, ms)
		}
		first := times[0]
		slices.Sort(times)
		report(fmt.Sprintf("%s (the first: %.3g ms)", what, first), times[len(times)/2], "ms")
	}
	median("a page of 100", "/v1/allocations?per_page=100")
	median("a status that none has", "/v1/allocations?filter="+url.QueryEscape(`ClientStatus == "lost"`))
	median("a name that none has", "/v1/allocations?filter="+url.QueryEscape(`Name contains "nothing"`))

	must(0, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", b.leader().Process.Pid), []byte("5"), 0o200)) // resets the peak
	before, allocated := b.leader().memory("VmRSS"), b.allocated()
	size, ms := b.download("/v1/allocations")
	report("the whole list", ms, "ms")
	report(fmt.Sprintf("memory that its %d MiB take, at the peak", size>>20), (b.leader().memory("VmHWM")-before)/(1<<20), "MiB")
	report("the same, counting all that is allocated", (b.allocated()-allocated)/(1<<20), "MiB")
}

// allocated returns the bytes that the server has ever allocated.
func (b *bench) allocated() float64 {
	profile := b.request("GET", "/v1/agent/pprof/heap?debug=1", nil)
	defer profile.Close()
	_, rest, _ := strings.Cut(string(must(io.ReadAll(profile))), "# TotalAlloc = ")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

func (b *bench) whyWatchers() {
	measure := func(what string) {
		began, cpu := time.Now(), b.cpu()
		times := b.paced(func(i int) { b.register(fmt.Sprint("write", began.UnixNano(), "-", i), "service", 1) })
		report("ten writes a second, "+what+": server CPU", (b.cpu()-cpu).Seconds()/time.Since(began).Seconds(), "cores")
		report("a write, median", times[len(times)/2], "ms")
		report("a write, 99th percentile", times[len(times)*99/100], "ms")
	}
	measure("no watcher")
	ctx, stop := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	for range 10 {
		watchers.Go(func() { b.background(func() { b.watch(ctx, "/v1/why") }) })
	}
	measure("ten watchers of why")
	stop()
	watchers.Wait()
	b.check()
}
