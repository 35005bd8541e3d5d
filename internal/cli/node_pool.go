package cli

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func poolCommands() []*command {
	return []*command{
		{name: "node pool list", setup: poolList, summary: "List node pools", example: "node pool list"},
		{name: "node pool info", args: "POOL", setup: poolInfo, summary: "Show a node pool", example: "node pool info default"},
		{
			name: "node pool apply", args: "FILE", setup: poolApply,
			summary: "Make or change a node pool",
			example: "node pool apply pool.nomad.hcl",
		},
		{
			name: "node pool delete", args: "POOL", setup: deleter("node/pool/%s", "Successfully deleted node pool %q!"),
			summary: "Delete a node pool that has no nodes or jobs",
			example: "node pool delete gpu",
		},
		{name: "node pool nodes", args: "POOL", setup: poolNodes, summary: "List a pool's nodes", example: "node pool nodes default"},
		{
			name: "node pool jobs", args: "POOL", setup: poolJobs,
			summary: "List a pool's jobs",
			example: "node pool jobs -namespace '*' default",
		},
		{
			name: "node pool init", args: "[FILE]", local: true,
			setup:   starterCommand("pool", "pool.nomad", "node pool specification"),
			summary: "Write an example node pool",
			example: "node pool init",
		},
	}
}

// deleter makes a command that deletes the object that its argument names.
func deleter(path, message string) func(*call) func() error {
	return func(c *call) func() error {
		return func() error { return c.done(c.delete(route(path, c.args[0])), message, c.args[0]) }
	}
}

func poolList(c *call) func() error {
	c.formatFlags()
	p := c.pageFlags()
	return func() error {
		pools, err := getPage[*api.NodePool](c, route("node/pools"), p)
		return showList(c, pools, err, "No node pools found", "Name|Description", func(p *api.NodePool) row {
			return row{p.Name, p.Description}
		})
	}
}

func poolInfo(c *call) func() error {
	c.formatFlags()
	return func() error {
		pool, err := get[*api.NodePool](c, route("node/pool/%s", c.args[0]))
		return c.show(pool, err, func() {
			c.pairs(row{"Name", pool.Name}, row{"Description", pool.Description}, row{"Node Identity TTL", pool.NodeIdentityTTL})
			c.heading("Metadata")
			c.pairs(mapRows(pool.Meta)...)
			if len(pool.Meta) == 0 {
				c.printf("No metadata")
			}
			c.heading("Scheduler Configuration")
			s := pool.SchedulerConfiguration
			if s == nil {
				c.printf("No scheduler configuration")
				return
			}
			rows := []row{{"Scheduler Algorithm", s.SchedulerAlgorithm}}
			if s.MemoryOversubscriptionEnabled != nil {
				rows = append(rows, row{"Memory Oversubscription Enabled", *s.MemoryOversubscriptionEnabled})
			}
			c.pairs(rows...)
		})
	}
}

func poolApply(c *call) func() error {
	c.boolFlag("json", "")
	return func() error {
		pool, err := c.readPool(c.args[0])
		if err != nil {
			return err
		}
		return c.done(c.send(route("node/pools"), pool), "Successfully applied node pool %q!", pool.Name)
	}
}

func (c *call) readPool(name string) (model.NodePool, error) {
	var pool struct {
		Name                   string            `hcl:"name"`
		Description            string            `hcl:"description"`
		Meta                   map[string]string `hcl:"meta"`
		NodeIdentityTTL        time.Duration     `hcl:"node_identity_ttl"`
		SchedulerConfiguration *struct {
			SchedulerAlgorithm            string `hcl:"scheduler_algorithm"`
			MemoryOversubscriptionEnabled *bool  `hcl:"memory_oversubscription_enabled"`
		} `hcl:"scheduler_config"`
		BatchQueue               map[string]any `hcl:"batch_queue"`
		CreateIndex, ModifyIndex uint64
	}
	label, err := c.readSpec(name, "node_pool", &pool)
	if err != nil {
		return model.NodePool{}, err
	}
	if pool.BatchQueue != nil {
		c.warn("batch_queue has no effect: batch jobs are placed by priority and age, and namespaces share the scheduler's time")
	}
	stored := model.NodePool{
		Name: cmp.Or(label, pool.Name), Description: pool.Description, Meta: pool.Meta,
		NodeIdentityTTL: model.DurationNumber(pool.NodeIdentityTTL),
	}
	if s := pool.SchedulerConfiguration; s != nil {
		stored.SchedulerConfiguration = &model.NodePoolSchedulerConfiguration{
			SchedulerAlgorithm: s.SchedulerAlgorithm, MemoryOversubscriptionEnabled: s.MemoryOversubscriptionEnabled,
		}
	}
	return stored, nil
}

func poolNodes(c *call) func() error {
	c.formatFlags()
	p := c.pageFlags()
	return func() error {
		nodes, err := getPage[*api.NodeListStub](c, route("node/pool/%s/nodes", c.args[0]), p)
		if c.verbose {
			return showList(c, nodes, err, "No nodes", "ID|DC|Name|Class|Address|Version|Drain|Eligibility|Status",
				func(n *api.NodeListStub) row {
					return row{n.ID, n.Datacenter, n.Name, n.NodeClass, n.Address, n.Version, n.Drain, n.SchedulingEligibility, n.Status}
				})
		}
		return showList(c, nodes, err, "No nodes", "ID|DC|Name|Class|Drain|Eligibility|Status", func(n *api.NodeListStub) row {
			return row{c.id(n.ID), n.Datacenter, n.Name, n.NodeClass, n.Drain, n.SchedulingEligibility, n.Status}
		})
	}
}

func poolJobs(c *call) func() error {
	c.formatFlags()
	p := c.pageFlags()
	return func() error { return c.listJobs(route("node/pool/%s/jobs", c.args[0]), p) }
}
