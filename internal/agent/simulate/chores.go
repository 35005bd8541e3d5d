package simulate

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/driverspec"
)

const (
	retryAfter  = 250 * time.Millisecond
	sampleEvery = 2 * time.Second
	// load is the share of its CPU and memory, in percent, that each allocation is said to use.
	load = 50
)

// addServices reports the services of a task, or of the group, with every check passing.
func (n *node) addServices(status *model.AllocStatus, alloc *model.Allocation, task string, services []*model.Service) {
	for _, s := range services {
		instance := &model.ServiceRegistration{
			ID:          strings.Join([]string{"_nomad-task", alloc.ID, cmp.Or(task, "group-"+alloc.TaskGroup), s.Name, s.PortLabel}, "-"),
			ServiceName: s.Name, Tags: s.Tags, Meta: s.Meta, Provider: s.Provider, Address: n.address, Health: model.HealthPassing,
		}
		for _, port := range model.Val(alloc.AllocatedResources).Shared.Ports {
			if port.Label == s.PortLabel {
				instance.Port = port.Value
			}
		}
		for i, c := range s.Checks {
			id := fmt.Sprint(alloc.ID, "-", len(status.Services), "-", i)
			instance.Checks = append(instance.Checks, model.RegistrationCheck{ID: id, Name: c.Name, Type: c.Type, Status: model.HealthPassing})
			status.Checks = append(status.Checks, &model.CheckStatus{
				ID: id, Check: c.Name, Group: alloc.Name, Task: task, Service: s.Name, Mode: "healthiness",
				Status: model.CheckSuccess, Timestamp: time.Now().Unix(),
			})
		}
		status.Services = append(status.Services, instance)
	}
}

// reportWithIdentities first has each identity signed that a task is given.
func (n *node) reportWithIdentities(status *model.AllocStatus, group *model.TaskGroup) {
	var requests []link.IdentityRequest
	for _, task := range group.Tasks {
		for _, id := range append([]*model.WorkloadIdentity{task.Identity}, task.Identities...) {
			if id != nil && (id.Env || id.File) {
				requests = append(requests, link.IdentityRequest{AllocID: status.ID, Task: task.Name, Name: id.Name, Audience: id.Audience, TTL: id.TTL})
			}
		}
	}
	if len(requests) == 0 {
		n.link.Report(status)
		return
	}
	n.running.Go(func() {
		for _, request := range requests {
			// The allocation may be gone by now, and then the servers never sign.
			for range 20 {
				_, err := n.link.SignIdentity(n.ctx, request)
				if err == nil || !n.pause(retryAfter) {
					break
				}
			}
		}
		n.link.Report(status)
	})
}

// doChores starts what a real node would start for an allocation's sake.
func (n *node) doChores(alloc *model.Allocation, group *model.TaskGroup) {
	if !alloc.Terminal() && usesDiscovery(group) {
		n.follow.Do(func() { n.running.Go(n.followDirectory) })
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if alloc.Terminal() || group.Auto() == nil {
		delete(n.scaled, alloc.ID)
		return
	}
	n.sample.Do(func() {
		n.scaled = map[string]bool{}
		n.running.Go(n.sendSamples)
	})
	n.scaled[alloc.ID] = true
}

// usesDiscovery reports whether a group's tasks would have the node answer their DNS.
func usesDiscovery(group *model.TaskGroup) bool {
	isBridged := func(network *model.NetworkResource) bool { return network.Mode == "bridge" }
	isContainer := func(task *model.Task) bool {
		return builtin.Descriptors.Named(task.Driver).Isolation == driverspec.Image
	}
	return slices.ContainsFunc(group.Networks, isBridged) || slices.ContainsFunc(group.Tasks, isContainer)
}

// followDirectory takes the feed, and keeps none of it.
func (n *node) followDirectory() {
	request, _ := http.NewRequestWithContext(n.ctx, http.MethodGet, link.BaseURL+link.DirectoryFeedPath, nil) // the URL is fixed
	for more := true; more; more = n.pause(retryAfter) {
		response, err := n.link.AsNode().RoundTrip(request)
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	}
}

func (n *node) sendSamples() {
	for n.pause(sampleEvery) {
		var sample model.ScalingSample
		n.mu.Lock()
		for id := range n.scaled {
			sample.Allocs = append(sample.Allocs, model.AllocLoad{ID: id, CPU: load, Memory: load})
		}
		n.mu.Unlock()
		if len(sample.Allocs) > 0 {
			_, _ = n.link.AsNode().Do(n.ctx, http.MethodPut, link.SamplePath, sample, nil) // the next one replaces it
		}
	}
}

// pause reports false if the simulation ended meanwhile.
func (n *node) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.ctx.Done():
		return false
	}
}
