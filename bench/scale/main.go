// Scale fills one server with simulated nodes and allocations, and measures how
// it copes: with placing them, with losing a tenth of its nodes, and with a restart.
//
//	go run ./bench/scale [-nodes 10000] [-allocs 1000000] CARAVAN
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
	flag.Parse()
	if flag.NArg() != 1 || *nodes < 10 || *perJob < 1 || *allocs < *perJob {
		log.Fatal("usage: scale [-nodes N] [-allocs N] [-per-job N] CARAVAN")
	}
	b := &bench{cluster: newCluster(flag.Arg(0)), nodes: *nodes, jobs: *allocs / *perJob, perJob: *perJob}
	if err := b.run(); err != nil {
		b.stop()
		log.Fatalf("FAILED: %v (the logs are in %s)", err, b.dir)
	}
	b.stop()
	_ = os.RemoveAll(b.dir)
}

func report(what string, value float64, unit string) {
	fmt.Printf("%-52s %10.4g %s\n", what, value, unit)
}

func (b *bench) run() (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	b.startServer()
	// The nodes that will be lost come first, so that packing fills them.
	doomed := b.simulate(b.nodes / 10)
	b.await("the first nodes", func() bool { return b.nodesWith("ready") == b.nodes/10 })
	b.simulate(b.nodes - b.nodes/10)
	b.await("all nodes", func() bool { return b.nodesWith("ready") == b.nodes })
	b.fill()
	b.loseNodes(doomed)
	b.restart()
	return nil
}

func (b *bench) total() int { return b.jobs * b.perJob }

func (b *bench) fill() {
	began, cpu, memory := time.Now(), b.server.cpu(), b.server.memory("VmRSS")
	stopProbe := b.probe()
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
	report("server CPU for each allocation", float64((b.server.cpu()-cpu).Microseconds())/float64(b.total()), "µs")
	report("server memory for each allocation", (b.server.memory("VmHWM")-memory)/float64(b.total()), "bytes")
	report("small job placed meanwhile, 99th percentile", stopProbe(), "ms")

	stopProbe, began = b.probe(), time.Now()
	answer := b.request("GET", "/v1/operator/snapshot", nil)
	size := must(io.Copy(io.Discard, answer))
	_ = answer.Close()
	report(fmt.Sprintf("snapshot of %d MiB", size>>20), time.Since(began).Seconds(), "s")
	report("small job placed meanwhile, 99th percentile", stopProbe(), "ms")
	report("server memory, peak", b.server.memory("VmHWM")/(1<<30), "GiB")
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
	report("server memory, peak", b.server.memory("VmHWM")/(1<<30), "GiB")
}

func (b *bench) restart() {
	lost := b.counts().Lost
	b.server.kill()
	began := time.Now()
	b.startServer()
	b.register("after", "service", 1)
	report("server killed, to the next write", time.Since(began).Seconds(), "s")
	if c := b.counts(); c.Running != b.total() || c.Lost != lost {
		panic(fmt.Sprintf("after the restart the jobs have %+v", c))
	}
}
