// Scale fills servers with simulated nodes and allocations, and measures how they cope.
//
//	go run ./bench/scale [-shape fill|discovery|reads] [-servers 3] [-nodes 10000] [-allocs 1000000] [-plain] CARAVAN
//
// It needs Linux, and uses ports 4646 to 4648 on loopback.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"time"
)

type bench struct {
	*cluster
	nodes, jobs, perJob int
}

func main() {
	nodes := flag.Int("nodes", 10000, "simulated nodes")
	allocs := flag.Int("allocs", 1000000, "allocations")
	perJob := flag.Int("per-job", 1000, "allocations in each job")
	servers := flag.Int("servers", 1, "servers")
	plain := flag.Bool("plain", false, "leave out each job's port, service and check")
	shape := flag.String("shape", "fill", "fill: placement, lost nodes and a restart; discovery: the service directory; reads: lists and why")
	flag.Parse()
	measure := map[string]func(*bench){"fill": (*bench).lifeCycle, "discovery": (*bench).discovery, "reads": (*bench).reads}[*shape]
	if flag.NArg() != 1 || *nodes < 10 || *perJob < 1 || *allocs < *perJob || *servers < 1 || measure == nil {
		log.Fatal("usage: scale [-shape fill|discovery|reads] [-servers N] [-nodes N] [-allocs N] [-per-job N] [-plain] CARAVAN")
	}
	b := &bench{cluster: newCluster(flag.Arg(0), *servers), nodes: *nodes, jobs: *allocs / *perJob, perJob: *perJob}
	b.plain = *plain
	if err := b.run(measure); err != nil {
		b.stop()
		log.Fatalf("FAILED: %v (the logs are in %s)", err, b.dir)
	}
	b.stop()
	_ = os.RemoveAll(b.dir)
}

func report(what string, value float64, unit string) {
	fmt.Printf("%-52s %10.4g %s\n", what, value, unit)
}

func (b *bench) run(measure func(*bench)) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	for i := range b.servers {
		b.startServer(i)
	}
	b.awaitServers()
	measure(b)
	return nil
}

func (b *bench) lifeCycle() {
	// The nodes that will be lost come first, so that packing fills them.
	doomed := b.addNodes(b.nodes / 10)
	b.addNodes(b.nodes - b.nodes/10)
	b.idle()
	b.fill()
	b.loseNodes(doomed)
	b.restart()
}

// idle measures what nodes cost that only send heartbeats.
func (b *bench) idle() {
	const heartbeat = 5 * time.Second
	cpu := b.cpu()
	time.Sleep(heartbeat)
	report("server CPU, with idle nodes", float64(b.cpu()-cpu)/float64(heartbeat), "cores")
	report("server memory, with idle nodes", b.leader().memory("VmRSS")/(1<<20), "MiB")
}

func (b *bench) addNodes(n int) *process {
	want := b.nodesWith("ready") + n
	simulator := b.simulate(n)
	b.await("the nodes", func() bool { return b.nodesWith("ready") == want })
	return simulator
}

func (b *bench) total() int { return b.jobs * b.perJob }

// place returns once all jobs run.
func (b *bench) place() {
	began := time.Now()
	var submitters sync.WaitGroup
	for first := range 4 {
		submitters.Go(func() {
			for i := first; i < b.jobs; i += 4 {
				b.background(func() { b.register(fmt.Sprint("job", i), "service", b.perJob) })
			}
		})
	}
	submitters.Wait()
	b.await("placements", func() bool { c := b.counts(); return c.Starting+c.Running == b.total() })
	report("all placed", time.Since(began).Seconds(), "s")
	b.await("reports", func() bool { return b.counts().Running == b.total() })
	report("all running", time.Since(began).Seconds(), "s")
}

func (b *bench) fill() {
	leader := b.leader()
	cpu, memory := b.cpu(), leader.memory("VmRSS")
	stopProbe := b.probe()
	b.place()
	report("server CPU for each allocation", float64((b.cpu()-cpu).Microseconds())/float64(b.total()), "µs")
	report("server memory for each allocation", (leader.memory("VmHWM")-memory)/float64(b.total()), "bytes")
	report("small job placed meanwhile, 99th percentile", stopProbe(), "ms")

	stopProbe, began := b.probe(), time.Now()
	answer := b.request("GET", "/v1/operator/snapshot", nil)
	size := must(io.Copy(io.Discard, answer))
	_ = answer.Close()
	report(fmt.Sprintf("snapshot of %d MiB", size>>20), time.Since(began).Seconds(), "s")
	report("small job placed meanwhile, 99th percentile", stopProbe(), "ms")
	report("server memory, peak", b.leader().memory("VmHWM")/(1<<30), "GiB")
	if c := b.counts(); c.Lost > 0 || b.nodesWith("ready") != b.nodes {
		panic("a node was marked down")
	}
}

// probe places small jobs until the function that it returns is called, which gives the 99th percentile of their times.
func (b *bench) probe() (stop func() float64) {
	var times []float64
	var done sync.WaitGroup
	stopped := make(chan struct{})
	done.Go(func() {
		b.background(func() {
			for {
				id, began := fmt.Sprint("probe", time.Now().UnixNano()), time.Now()
				b.register(id, "service", 1)
				for len(get[[]struct{}](b.cluster, "/v1/job/"+id+"/allocations")) == 0 && time.Since(began) < patience {
					time.Sleep(5 * time.Millisecond)
				}
				times = append(times, time.Since(began).Seconds()*1000)
				select {
				case <-stopped:
					return
				case <-time.After(100 * time.Millisecond):
				}
			}
		})
	})
	return func() float64 {
		close(stopped)
		done.Wait()
		b.check()
		slices.Sort(times)
		return times[len(times)*99/100]
	}
}

func (b *bench) loseNodes(simulator *process) {
	simulator.kill()
	began := time.Now()
	b.await("the first loss", func() bool { return b.counts().Lost > 0 })
	report("a tenth of the nodes killed, to the first marked down", time.Since(began).Seconds(), "s")
	b.await("the recovery", func() bool {
		return b.counts().Running == b.total() && b.nodesWith("down") == b.nodes/10 && b.counts().Running == b.total()
	})
	report(fmt.Sprintf("the same, to %d replacements running", b.counts().Lost), time.Since(began).Seconds(), "s")
	report("server memory, peak", b.leader().memory("VmHWM")/(1<<30), "GiB")
}

func (b *bench) restart() {
	lost := b.counts().Lost
	leader := b.leader()
	leader.kill()
	began := time.Now()
	b.startServer(slices.Index(b.servers, leader))
	b.awaitServers()
	b.register("after", "service", 1)
	report("server killed, to the next write", time.Since(began).Seconds(), "s")
	if c := b.counts(); c.Running != b.total() || c.Lost != lost {
		panic(fmt.Sprintf("after the restart the jobs have %+v", c))
	}
}
