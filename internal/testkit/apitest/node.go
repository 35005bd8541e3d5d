package apitest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"caravan/internal/base/version"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

// Node runs nothing, and reports whatever is wanted of it as done.
// It answers each request that is passed on to it with that request's path.
type Node struct {
	// Caller speaks over the node's link, with the node's rights.
	Caller
	ID   string
	link *link.Client
}

// AddNode registers a node with the driver raw_exec.
func (r *Rig) AddNode(name, datacenter string) *Node {
	r.t.Helper()
	client := link.NewClient(link.ClientOptions{
		Dialer: link.Dialer{Region: "global", Connect: r.Server.Connect}, Fixed: true, Logger: slog.New(slog.DiscardHandler),
		Servers: func(context.Context) []string { return []string{"rig"} },
	})
	n := &Node{Caller: Caller{t: r.t, transport: client.AsNode()}, ID: model.NewID(), link: client}
	client.SetNode(&model.Node{
		ID: n.ID, Name: name, Datacenter: datacenter, NodePool: "default",
		Attributes: map[string]string{
			"kernel.name": "linux", "driver.raw_exec": "1", "nomad.version": version.Nomad, "nomad.service_discovery": "true",
		},
		Drivers:           map[string]*model.DriverInfo{"raw_exec": {Detected: true, Healthy: true}},
		ReservedResources: &model.NodeReservedResources{},
		NodeResources: &model.NodeResources{
			Cpu:    model.NodeCpuResources{CpuShares: 10_000},
			Memory: model.NodeMemoryResources{MemoryMB: 10_000},
			Disk:   model.NodeDiskResources{DiskMB: 100_000},
		},
	})
	go client.Run(r.t.Context(), link.Attachment{Secret: model.NewID(), Apply: n.apply, Handler: http.HandlerFunc(echo)})
	testkit.Eventually(r.t, "the node to register", func() error {
		if store.Nodes.Get(r.Server.Store.State(), n.ID) == nil || !r.Server.Nodes.Holds(n.ID) {
			return fmt.Errorf("its link says %v", client.Status().Err)
		}
		return nil
	})
	return n
}

// AsTask speaks with the rights of the task of an allocation on the node.
func (n *Node) AsTask(allocID string) Caller {
	return Caller{t: n.t, transport: n.link.AsTask(allocID, "task")}
}

func echo(w http.ResponseWriter, r *http.Request) {
	// HostPath is what a node says of a volume that it has made.
	_ = json.NewEncoder(w).Encode(map[string]string{"Asked": r.URL.Path, "HostPath": "/volume"})
}

func (n *Node) apply(delta link.Delta) {
	for _, a := range delta.Allocs {
		switch {
		case a.Finished():
		case a.Stopped():
			n.link.Report(&model.AllocStatus{ID: a.ID, ClientStatus: model.AllocComplete})
		case a.ClientStatus != model.AllocRunning:
			n.link.Report(&model.AllocStatus{ID: a.ID, ClientStatus: model.AllocRunning})
		}
	}
}

// Job returns a service job for dc1 with one group, "group", and one task, "task". Its rollouts never end.
func Job(id string) *model.Job {
	task := &model.Task{Name: "task", Driver: "raw_exec", Config: map[string]any{"command": "/bin/true"}}
	group := &model.TaskGroup{Name: "group", Tasks: []*model.Task{task}}
	return &model.Job{ID: id, Datacenters: []string{"dc1"}, TaskGroups: []*model.TaskGroup{group}}
}

// Submit registers a job.
func (c Caller) Submit(job *model.Job) {
	c.t.Helper()
	c.Put("/v1/jobs", map[string]any{"Job": job}, nil)
}

// Run registers a job, and returns one of its allocations once that runs.
func (r *Rig) Run(job *model.Job) (running *model.Allocation) {
	r.t.Helper()
	r.Submit(job)
	testkit.Eventually(r.t, "an allocation of "+job.ID, func() error {
		for a := range store.AllocsByJob.All(r.Server.Store.State(), cmp.Or(job.Namespace, "default"), job.ID) {
			if a.ClientStatus == model.AllocRunning && !a.Stopped() {
				running = a
				return nil
			}
		}
		return errors.New("none runs")
	})
	return running
}
