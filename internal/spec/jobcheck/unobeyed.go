package jobcheck

import (
	"time"

	"caravan/internal/model"
)

// usualStagger is what a job has when it does not say.
const usualStagger = 30 * time.Second

// noEffect warns once of a key that nothing reads, if it is set in the block.
func (c *checker) noEffect(block any, set bool, key, why string) {
	message := key + " has no effect: " + why
	if set && !c.hasSaid(message) {
		c.in(block, "", "", func() { c.add(Warning, key, 0, message) })
	}
}

func namesCluster(name string) bool { return name != "" && name != "default" }

func (c *checker) unobeyedInJob() {
	c.noEffect(c.job, c.job.AllAtOnce, "all_at_once", "what fits is placed, and the rest when there is room")
}

func (c *checker) unobeyedInGroup(g *model.TaskGroup) {
	if g.Update != nil {
		c.noEffect(g.Update, *g.Update.Stagger != usualStagger, "stagger", "min_healthy_time paces a rollout")
	}
	c.unobeyedInShared(g.Consul, g.Networks, g.Services)
	for _, t := range g.Tasks {
		c.in(t, "task", t.Name, func() { c.unobeyedInTask(t) })
	}
}

func (c *checker) unobeyedInTask(t *model.Task) {
	c.unobeyedInShared(t.Consul, t.Resources.Networks, t.Services)
	c.noEffect(t, t.Kind != "", "kind", "Caravan's mesh runs no task of its own")
	for _, template := range t.Templates {
		c.noEffect(template, template.VaultGrace != 0, "vault_grace", "a secret is replaced shortly before its lease ends")
	}
	for _, m := range t.VolumeMounts {
		c.noEffect(m, m.SELinuxLabel != "", "selinux_label", "label the volume's folder on the host")
	}
	for _, s := range t.Secrets {
		c.noEffect(s, len(s.Env) > 0 && isBuiltInProvider(s.Provider), "env", "it is for secret plugins")
		c.noEffect(s, len(s.Config) > 0 && !isBuiltInProvider(s.Provider), "config", "a secret plugin is given env")
	}
	for _, id := range append([]*model.WorkloadIdentity{t.Identity}, t.Identities...) {
		c.unobeyedInIdentity(id, "")
	}
}

// unobeyedInShared looks at the blocks that both a group and a task may have.
func (c *checker) unobeyedInShared(consul *model.Consul, networks []*model.NetworkResource, services []*model.Service) {
	c.noEffect(consul, namesCluster(model.Val(consul).Partition), "partition",
		"a node uses that of its Consul agent; choose nodes with a constraint")
	for _, n := range networks {
		c.noEffect(n, n.MBits != 0, "mbits", "bandwidth is neither counted nor limited")
		const chooseAddress = "a port's host_network chooses its address"
		c.noEffect(n, n.Device != "", "device", chooseAddress)
		c.noEffect(n, n.CIDR != "", "cidr", chooseAddress)
		c.noEffect(n, n.IP != "", "ip", chooseAddress)
	}
	for _, s := range services {
		c.in(s, "service", s.Name, func() { c.unobeyedInService(s) })
	}
}

func (c *checker) unobeyedInService(s *model.Service) {
	if s.Identity != nil {
		c.unobeyedInIdentity(s.Identity, s.Name)
	}
	for _, check := range s.Checks {
		c.noEffect(check, check.Advertise != "", "advertise", "address_mode chooses a check's address")
	}
	sidecar := s.Sidecar()
	if sidecar == nil {
		return
	}
	const notListed = "no sidecar is listed as a service of its own"
	c.noEffect(sidecar, len(sidecar.Tags) > 0, "tags", notListed)
	c.noEffect(sidecar, len(sidecar.Meta) > 0, "meta", notListed)
	c.noEffect(sidecar, sidecar.DisableDefaultTCPCheck, "disable_default_tcp_check", notListed)
	if transparent := model.Val(sidecar.Proxy).TransparentProxy; transparent != nil {
		c.noEffect(transparent, transparent.UID != "", "uid", "no Envoy runs in the group")
	}
}

// unobeyedInIdentity looks at an identity of a task, or of the service with that name.
func (c *checker) unobeyedInIdentity(id *model.WorkloadIdentity, service string) {
	c.noEffect(id, id.ServiceName != "" && id.ServiceName != service, "service_name", "an identity in a service block names that service")
}
