//go:build linux

package node

import (
	"context"
	"net/http"
	"slices"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/alloc"
)

const (
	sampleEvery = 2 * time.Second
	// warmUp is how long a task's CPU does not count: else what it takes to start would start more.
	warmUp = 10 * time.Second
)

// sample sends the leader the figures that autoscaling goes by. A node that has none sends nothing.
func (n *Node) sample(ctx context.Context) {
	tick := time.NewTicker(sampleEvery)
	defer tick.Stop()
	connections := map[model.MeshName]float64{}
	var undelivered []model.MeshName
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		var s model.ScalingSample
		for _, r := range n.allRunners() {
			if a := r.Wanted(); a.Job.Group(a.TaskGroup).Auto() != nil && r.Status() == model.AllocRunning {
				s.Allocs = append(s.Allocs, n.loadOf(r))
			}
		}
		if n.ingress != nil {
			s.Services, s.Ingress = n.ingress.Loads(ctx)
		}
		if len(s.Allocs) > 0 {
			s.Services = append(s.Services, n.meshLoads(ctx, connections)...)
		} else if !s.Ingress {
			continue
		}
		undelivered = n.sendSample(ctx, s, undelivered)
	}
}

// sendSample returns the services whose use the leader may not have heard of.
func (n *Node) sendSample(ctx context.Context, s model.ScalingSample, undelivered []model.MeshName) (used []model.MeshName) {
	for i := range s.Services {
		load := &s.Services[i]
		load.Used = load.Used || slices.Contains(undelivered, load.MeshName)
		if load.Used {
			used = append(used, load.MeshName)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := n.link.AsNode().Do(ctx, http.MethodPut, link.SamplePath, s, nil); err == nil {
		return nil
	}
	return used
}

func (n *Node) loadOf(r *alloc.Runner) model.AllocLoad {
	usage, _ := r.Usage("") // a task that has just ended uses nothing
	cpu := n.Self().NodeResources.Cpu
	var mhz, bytes, reservedMHz, reservedBytes float64
	for task, u := range usage {
		given := model.Val(model.Val(r.Wanted().AllocatedResources).Tasks[task])
		reservedMHz, reservedBytes = reservedMHz+float64(given.Cpu.CpuShares), reservedBytes+float64(given.Memory.MemoryMB<<20)
		// The kernel fills what is free with cache, which is no load.
		bytes += float64(max(u.RSS, u.Memory-min(u.Memory, u.Cache)))
		if u.At.Sub(u.Started) > warmUp {
			mhz += (u.UserPercent + u.SystemPercent) / 100 * float64(cpu.CpuShares) / float64(max(1, cpu.TotalCpuCores))
		}
	}
	return model.AllocLoad{ID: r.ID(), CPU: 100 * mhz / max(1, reservedMHz), Memory: 100 * bytes / max(1, reservedBytes)}
}

// meshLoads counts the connections that arrive here, but for those of the ingress, which counts its own requests.
func (n *Node) meshLoads(ctx context.Context, connections map[model.MeshName]float64) (loads []model.ServiceLoad) {
	open, total := map[model.MeshName]float64{}, map[model.MeshName]float64{}
	n.machine.Host.MeshMetrics(ctx, func(name string, value float64, labels ...string) {
		label := map[string]string{}
		for pair := range slices.Chunk(labels, 2) {
			label[pair[0]] = pair[1]
		}
		from := model.MeshName{Namespace: label["source_namespace"], Name: label["source"]}
		to := model.MeshName{Namespace: label["destination_namespace"], Name: label["destination"]}
		switch {
		case label["side"] != "destination" || from == mesh.Ingress():
		case name == "caravan.mesh.open_connections":
			open[to] += value
		case name == "caravan.mesh.connections_total":
			total[to] += value
		}
	})
	for name, count := range total {
		loads = append(loads, model.ServiceLoad{MeshName: name, Mesh: true, InFlight: open[name], Used: open[name] > 0 || count != connections[name]})
		connections[name] = count
	}
	return loads
}
