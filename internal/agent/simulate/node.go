package simulate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"caravan/internal/base/version"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
)

type node struct {
	link    *link.Client
	secret  string
	passive bool
	address string
	// ctx and running are of the work that a node does beside its reports.
	ctx     context.Context
	running *sync.WaitGroup

	follow, sample sync.Once
	mu             sync.Mutex
	scaled         map[string]bool // the running allocations of groups with autoscaling
}

func newNode(ctx context.Context, running *sync.WaitGroup, o Options, i int, client *link.Client) *node {
	name := fmt.Sprintf("%s-%d", o.Name, i)
	sum, address := sha256.Sum256([]byte(name)), fmt.Sprintf("198.%d.%d.%d", 18+i>>16&1, i>>8&255, i&255)
	attributes := map[string]string{
		"kernel.name": "linux", "cpu.arch": "amd64", "unique.hostname": name, "unique.network.ip-address": address,
		"nomad.version": version.Nomad, "nomad.service_discovery": "true", "caravan.simulated": "true",
		model.FormatAttribute: fmt.Sprint(version.Format),
	}
	drivers := map[string]*model.DriverInfo{}
	for _, driver := range builtin.Descriptors.Names() {
		attributes["driver."+driver], drivers[driver] = "1", &model.DriverInfo{Detected: true, Healthy: true, HealthDescription: "Simulated"}
	}
	client.SetNode(&model.Node{
		ID: model.FormatID([16]byte(sum[:16])), Name: name, Datacenter: o.Datacenter, NodePool: "default",
		Attributes: attributes, Drivers: drivers, Meta: map[string]string{"rack": fmt.Sprintf("r%d", i%o.Racks)},
		ReservedResources: &model.NodeReservedResources{},
		NodeResources: &model.NodeResources{
			Cpu: model.NodeCpuResources{CpuShares: o.CPU}, Memory: model.NodeMemoryResources{MemoryMB: o.Memory},
			Disk:     model.NodeDiskResources{DiskMB: o.Disk},
			Networks: []*model.NetworkResource{{Mode: "host", Device: "eth0", IP: address}, {Mode: "bridge"}},
			NodeNetworks: []*model.NodeNetworkResource{
				{Mode: "host", Device: "eth0", Addresses: []model.NodeNetworkAddress{{Family: "ipv4", Alias: "default", Address: address}}},
				{Mode: "bridge"},
			},
			MinDynamicPort: 20000, MaxDynamicPort: 32000,
		},
	})
	return &node{link: client, secret: model.FormatID([16]byte(sum[16:])), passive: o.Passive, address: address, ctx: ctx, running: running}
}

// apply reports whatever is wanted as done. It keeps no allocation: the servers' own record says what they know.
func (n *node) apply(delta link.Delta) {
	if n.passive {
		return
	}
	now := time.Now().UTC()
	for _, alloc := range delta.Allocs {
		group := alloc.Job.Group(alloc.TaskGroup)
		settled := alloc.ClientStatus == model.AllocRunning && !alloc.Stopped() && (alloc.Health() != nil || alloc.Job.IsBatch())
		if group != nil {
			n.doChores(alloc, group)
		}
		if alloc.Finished() || group == nil || settled {
			continue
		}
		status := &model.AllocStatus{ID: alloc.ID, ClientStatus: model.AllocRunning, TaskStates: map[string]*model.TaskState{}}
		state := &model.TaskState{State: "running", StartedAt: now}
		if alloc.Stopped() {
			status.ClientStatus, state.State, state.FinishedAt = model.AllocComplete, "dead", now
		} else if !alloc.Job.IsBatch() {
			status.Health = &model.AllocHealth{DeploymentID: alloc.DeploymentID, Healthy: true, Timestamp: now}
		}
		for _, task := range group.Tasks {
			status.TaskStates[task.Name] = state
		}
		if alloc.Stopped() {
			n.link.Report(status)
			continue
		}
		n.addServices(status, alloc, "", group.Services)
		for _, task := range group.Tasks {
			n.addServices(status, alloc, task.Name, task.Services)
		}
		n.reportWithIdentities(status, group)
	}
}
