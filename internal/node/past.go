//go:build linux

package node

import (
	"context"
	"net/http"
	"path/filepath"
	"sync"

	"caravan/internal/model/history"
	"caravan/internal/node/alloc"
	"caravan/internal/node/measure"
	"caravan/internal/node/tasklogs"
)

// past is what a node keeps of what has happened on it.
type past struct {
	logs     *tasklogs.Store
	exporter *tasklogs.Exporter // nil without an endpoint
	series   *measure.Store
	sampler  *measure.Sampler // nil on a simulated machine
}

func (n *Node) openPast(dir string) (err error) {
	p := &n.past
	p.logs = tasklogs.New(tasklogs.Options{
		Config: n.config.Client.Logs, Dir: filepath.Join(dir, "logs"), KeeperDir: filepath.Join(dir, keeperFolder),
		Logger: n.log, Allocs: n.allocsWithLogs,
	})
	p.series = measure.NewStore(filepath.Join(dir, "measurements"), int64(n.config.Client.Measurements.MaxSize))
	if n.machine.Device == nil {
		p.sampler = measure.NewSampler(measure.Sources{
			Interval: n.config.Client.Measurements.Interval, AllocRoot: n.shared.Root, Logger: n.log,
			Self: n.self.Load, Runners: n.allRunners, Traffic: n.trafficMetrics,
		}, p.series)
		n.shared.RunEnded = p.sampler.RunEnded
	}
	p.exporter, err = p.logs.NewExporter(n.self.Load)
	return err
}

func (n *Node) keepPast(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	n.past.logs.ForgetOrphans(n.shared.Root)
	if n.past.exporter != nil {
		loops.Go(func() { n.past.exporter.Run(ctx) })
	}
	if n.past.sampler != nil {
		n.past.sampler.Run(ctx)
	}
}

func (p *past) handle(mux *http.ServeMux) {
	mux.Handle("POST "+history.LogsPath, p.logs)
	mux.Handle("POST "+history.SeriesPath, p.series)
}

func (n *Node) trafficMetrics(ctx context.Context, emit Emit) {
	n.machine.Host.MeshMetrics(ctx, emit)
	if n.ingress != nil {
		n.ingress.Metrics(ctx, emit)
	}
}

func logsOf(r *alloc.Runner) tasklogs.Alloc {
	a := r.Wanted()
	found := tasklogs.Alloc{Dir: r.Dir(), Ended: isDone(r), Owner: tasklogs.Owner{
		Namespace: a.Namespace, Generation: a.Job.NamespaceGeneration, JobID: a.JobID, Group: a.TaskGroup, AllocID: a.ID,
	}}
	for _, task := range a.Job.Group(a.TaskGroup).Tasks {
		found.Tasks = append(found.Tasks, task.Name)
	}
	return found
}

func (n *Node) allocsWithLogs() (all []tasklogs.Alloc) {
	for _, r := range n.allRunners() {
		all = append(all, logsOf(r))
	}
	return all
}

// keepLogs lets the collection go on if it fails, since that may be what makes room.
func (n *Node) keepLogs(r *alloc.Runner) {
	n.mu.Lock()
	throwaway := n.leaving && n.config.Dev
	n.mu.Unlock()
	if throwaway {
		return
	}
	if err := n.past.logs.Keep(logsOf(r)); err != nil {
		n.log.Warn("a collected allocation's logs are not kept", "alloc_id", r.ID(), "error", err)
	}
}
