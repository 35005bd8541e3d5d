package routes

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/feature/services"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
)

// deriver works out one service's routes.
type deriver struct {
	r    store.Reader
	name model.MeshName
	// readsTags is false while there is no ingress.
	readsTags bool
	context   route.Context
	// Instances are mostly alike, so each kind is read once.
	read   map[reading][]*route.Route
	blocks map[*model.TaskGroup][]services.Declaration
}

type reading struct {
	block *model.Service
	tags  string
}

func newDeriver(r store.Reader, f fleet, name model.MeshName) *deriver {
	return &deriver{
		r: r, name: name, readsTags: len(f) > 0, context: f.context(),
		read: map[reading][]*route.Route{}, blocks: map[*model.TaskGroup][]services.Declaration{},
	}
}

// of returns the routes of a service block, which may be empty, and of tags.
func (d *deriver) of(block services.Declaration, tags []string) []*route.Route {
	if !d.readsTags {
		tags = nil
	}
	key := reading{block.Service, strings.Join(tags, "\x00")}
	if _, known := d.read[key]; !known {
		var blocks []*model.ServiceRoute
		for _, written := range model.Val(block.Service).Routes {
			filled := *written
			filled.Host, filled.Path = block.Expand(filled.Host), block.Expand(filled.Path)
			filled.CertificateVariable = block.Expand(filled.CertificateVariable)
			blocks = append(blocks, &filled)
		}
		d.read[key] = route.Of(d.name, blocks, tags, d.context)
	}
	return d.read[key]
}

// declared returns the routes that a job's block gives with no instance.
func (d *deriver) declared(block services.Declaration) []*route.Route {
	var tags []string
	for _, tag := range block.Tags {
		tag = block.Expand(tag)
		if route.IsTag(tag) && needsNode(tag) {
			return d.of(block, nil) // a part of the tags may mean something else than all
		}
		tags = append(tags, tag)
	}
	return d.of(block, tags)
}

// needsNode tells a node's variables from the ${1} of a pattern's replacement.
func needsNode(tag string) bool {
	return slices.ContainsFunc(services.Variable.FindAllString(tag, -1), func(variable string) bool {
		return strings.Trim(variable, "${}0123456789") != ""
	})
}

// member is an instance, and what it was started from.
type member struct {
	*model.ServiceRegistration
	alloc *model.Allocation // nil for one that was registered by hand
	job   *model.Job
	block services.Declaration
}

func (d *deriver) members() (all []member) {
	for s := range store.Services.All(d.r, d.name.Namespace, d.name.Name) {
		m := member{ServiceRegistration: s, alloc: store.Allocs.Get(d.r, s.AllocID)}
		if m.alloc != nil {
			m.job = store.JobOf(d.r, m.alloc)
		}
		if m.job != nil && m.job.Group(m.alloc.TaskGroup) != nil {
			m.block = d.blockOf(m)
		}
		all = append(all, m)
	}
	return all
}

// blockOf finds an instance's service block by its ID, since several may have one name.
func (d *deriver) blockOf(m member) services.Declaration {
	group := m.job.Group(m.alloc.TaskGroup)
	if d.blocks[group] == nil {
		d.blocks[group] = services.DeclaredIn(m.job, group)
	}
	for _, block := range d.blocks[group] {
		prefix := "_nomad-task-" + m.AllocID + "-" + cmp.Or(block.Task, "group-"+group.Name) + "-" + m.ServiceName + "-"
		label, ours := strings.CutPrefix(m.ID, prefix)
		if ours && block.Name == m.ServiceName && (label == block.Expand(block.PortLabel) || needsNode(block.Expand(block.PortLabel))) {
			return block
		}
	}
	return services.Declaration{}
}

// routes returns those of the jobs' latest versions, and those that only instances have. The newest word on each counts.
func (d *deriver) routes() []*route.Route {
	found, ages := map[string]*route.Route{}, map[string]uint64{}
	add := func(routes []*route.Route, job *model.Job, age uint64) {
		for _, r := range routes {
			stopped := model.Val(job).Stop
			if old := found[r.ID]; old == nil || old.Stopped && !stopped || old.Stopped == stopped && age > ages[r.ID] {
				own := *r
				own.JobID, own.Stopped = model.Val(job).ID, stopped
				found[r.ID], ages[r.ID] = &own, age
			}
		}
	}
	for job, block := range services.Declaring(d.r, d.name) {
		add(d.declared(block), job, job.JobModifyIndex)
	}
	for _, m := range d.members() {
		add(d.of(m.block, m.Tags), m.job, model.Val(m.job).JobModifyIndex)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *route.Route) int { return cmp.Compare(a.ID, b.ID) })
}

// standing is a route's instances.
type standing struct {
	ready []route.Instance
	total int
	// obstacle says why one cannot be used, and mesh that one is in the mesh.
	obstacle string
	mesh     bool
}

// standings returns the instances of the service's routes, by their IDs. With ACLs on, instances that no job has get no requests.
func (d *deriver) standings(acls bool) map[string]*standing {
	all := map[string]*standing{}
	for r := range Routes.All(d.r, d.name.Namespace, d.name.Name) {
		all[r.ID] = &standing{}
	}
	for _, m := range d.members() {
		for _, own := range d.of(m.block, m.Tags) {
			s := all[own.ID]
			if s == nil {
				continue
			}
			s.total, s.mesh = s.total+1, s.mesh || m.MeshAddress != ""
			address, err := m.address(own.Port, acls)
			if err != nil {
				s.obstacle = err.Error()
			} else if m.Usable() {
				instance := route.Instance{ID: m.ID, Address: address, Mesh: m.MeshAddress != "", Canary: m.alloc != nil && m.alloc.IsCanary()}
				s.ready = append(s.ready, instance)
			}
		}
	}
	return all
}

// address returns where any node reaches the instance. Without host-access that must be the allocation's own:
// else a job could publish whatever the ingress can reach.
func (m member) address(port int, acls bool) (string, error) {
	if m.MeshAddress != "" {
		return m.MeshAddress, nil
	}
	host, port := m.Address, cmp.Or(port, m.Port)
	if port == 0 {
		return "", fmt.Errorf("the service %s has no port", m.ServiceName)
	}
	written := net.JoinHostPort(host, strconv.Itoa(port))
	if m.job == nil && acls {
		return "", fmt.Errorf("the instance at %s belongs to no job, and with ACLs on the ingress serves only those that do", written)
	} else if m.job == nil {
		return written, nil
	}
	named := model.Val(m.block.Service).Address != ""
	inside := !named && m.block.Service != nil && m.block.AddressMode != model.AddressModeAuto && m.block.AddressMode != model.AddressModeHost
	ports := portsOf(m.alloc)
	at := slices.IndexFunc(ports, func(p model.PortMapping) bool { return p.HostIP == host && p.Value == port })
	if at < 0 && !named {
		at = slices.IndexFunc(ports, func(p model.PortMapping) bool { return p.To == port || inside && p.To <= 0 && p.Value == port })
	}
	switch {
	case at >= 0:
		return net.JoinHostPort(ports[at].HostIP, strconv.Itoa(ports[at].Value)), nil
	case m.job.MayReachHost():
		return written, nil
	}
	return "", fmt.Errorf("%s is not a port of the group's network block, and any other needs host-access", written)
}

func portsOf(a *model.Allocation) []model.PortMapping {
	held := model.Val(a.AllocatedResources)
	ports := slices.Clone(held.Shared.Ports)
	for _, task := range slices.Sorted(maps.Keys(held.Tasks)) {
		for _, network := range held.Tasks[task].Networks {
			for _, p := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
				ports = append(ports, model.PortMapping{Value: p.Value, To: p.To, HostIP: network.IP})
			}
		}
	}
	return ports
}

// autoOf says whether any group that declares a service follows its requests, and whether any may sleep.
func autoOf(r store.Reader, name model.MeshName) (scales, sleeps, mesh bool) {
	for job, block := range services.Declaring(r, name) {
		if !job.Stop {
			scales, sleeps = scales || block.Group.Auto() != nil, sleeps || block.Group.MaySleep()
			mesh = mesh || block.Sidecar() != nil
		}
	}
	return scales, sleeps, mesh
}
