package scaling

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"caravan/internal/feature/routes"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// staleAfter is the age at which a sample counts as missing. Nodes send one every two seconds.
const staleAfter = 10 * time.Second

// sample is the latest of one node.
type sample struct {
	at      time.Time
	ingress bool
	allocs  map[string]model.AllocLoad
	// services are what its ingress has seen, and what has come over the mesh.
	services map[source]model.ServiceLoad
	usedAt   map[source]time.Time
}

type source struct {
	model.MeshName
	mesh bool
}

func (a *autoscaler) takeSample(c *httpapi.Call) (any, error) {
	var told model.ScalingSample
	if err := c.Decode(&told); err != nil {
		return nil, err
	}
	next := &sample{
		at: time.Now(), ingress: told.Ingress,
		allocs: map[string]model.AllocLoad{}, services: map[source]model.ServiceLoad{}, usedAt: map[source]time.Time{},
	}
	for _, load := range told.Allocs {
		next.allocs[load.ID] = load
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier := model.Val(a.samples[c.Who.NodeID])
	for _, load := range told.Services {
		key := source{load.MeshName, load.Mesh}
		load.InFlight += next.services[key].InFlight
		next.services[key] = load
		if load.Used {
			next.usedAt[key] = next.at
		} else if next.usedAt[key].IsZero() {
			next.usedAt[key] = earlier.usedAt[key]
		}
	}
	a.samples[c.Who.NodeID] = next
	return nil, nil
}

// fresh returns the samples that count, by node ID.
func (a *autoscaler) fresh(now time.Time) map[string]*sample {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.samples, func(_ string, s *sample) bool { return now.Sub(s.at) > staleAfter })
	return maps.Clone(a.samples)
}

// figuresOf sums a group's figures. A node is believed only about its own allocations, or if it has an admitted ingress.
func figuresOf(r store.Reader, samples map[string]*sample, job *model.Job, group *model.TaskGroup, now time.Time) (f figures) {
	hosts := map[string]bool{}
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		if a.TaskGroup != group.Name || a.Terminal() || a.Predeploy || a.ClientStatus != model.AllocRunning {
			continue
		}
		load, known := model.Val(samples[a.NodeID]).allocs[a.ID]
		if !known && now.Sub(time.Unix(0, a.ModifyTime)) > staleAfter {
			f.missing = "the allocation " + model.ShortID(a.ID)
		}
		f.cpu, f.memory, hosts[a.NodeID] = f.cpu+load.CPU, f.memory+load.Memory, true
	}
	if auto := group.Auto(); auto.Requests > 0 || auto.Idle > 0 {
		f.addTraffic(r, samples, hosts, job, group)
	}
	return f
}

func (f *figures) addTraffic(r store.Reader, samples map[string]*sample, hosts map[string]bool, job *model.Job, group *model.TaskGroup) {
	measured, seen := false, map[source]bool{}
	add := func(key source, nodeIDs []string) {
		if seen[key] {
			return
		}
		seen[key] = true
		for _, id := range nodeIDs {
			s := model.Val(samples[id])
			if !key.mesh && !s.ingress {
				f.missing = fmt.Sprintf("the ingress of node %s", model.ShortID(id))
			}
			f.requests += s.services[key].InFlight
			if s.usedAt[key].After(f.usedAt) {
				f.usedAt = s.usedAt[key]
			}
		}
	}
	for _, block := range services.DeclaredIn(job, group) {
		name := model.MeshName{Namespace: job.Namespace, Name: block.Name}
		if block.Sidecar() != nil {
			measured = true
			add(source{name, true}, slices.Collect(maps.Keys(hosts)))
		}
		if ingresses := routes.ServingService(r, name); len(ingresses) > 0 {
			measured = true
			add(source{name, false}, ingresses)
		}
	}
	if !measured {
		f.missing = "an ingress, as none serves its routes"
	}
}
