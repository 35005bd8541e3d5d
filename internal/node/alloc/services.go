//go:build linux

package alloc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/check"
	"caravan/internal/node/discovery"
	"caravan/internal/node/launch"
)

// withdrawalTimeout bounds the wait for a catalog to drop a service before its task is signalled.
const withdrawalTimeout = 3 * time.Second

// catalog is what an allocation offers now.
type catalog struct {
	instances []*instance
	watchers  map[string]*watcher
	problems  []model.Problem
	published []*model.ServiceRegistration
	// withdrawing counts the withdrawals that a catalog has yet to confirm.
	withdrawing int
}

// instance is one service with every name resolved.
type instance struct {
	model.ServiceRegistration
	task   *task // nil for the group's
	spec   *model.Service
	tagged map[string]string
	checks []*check.Spec
}

func (c *catalog) settled() bool                               { return c.withdrawing == 0 }
func (c *catalog) registrations() []*model.ServiceRegistration { return c.published }

// publish brings the allocation's services and their checks in line with its tasks.
func (r *Runner) publish() {
	c := &r.catalog
	c.instances, c.problems = nil, nil
	if r.phase.offersGroupServices() && !r.alloc.Predeploy {
		r.resolveServices(nil, r.group.Services)
	}
	for _, t := range r.tasks {
		if r.past.Ending == nil || t.spec.Hook() == model.HookPoststop {
			r.resolveServices(t, t.spec.Services)
		}
	}
	r.watchChecks()

	var now []*model.ServiceRegistration
	for _, s := range c.instances {
		r.addHealth(s)
		now = append(now, &s.ServiceRegistration)
	}
	r.tellConsul()
	if reflect.DeepEqual(now, c.published) {
		return
	}
	var withdrawn []string
	for _, was := range c.published {
		if !slices.ContainsFunc(now, func(s *model.ServiceRegistration) bool { return s.ID == was.ID }) {
			withdrawn = append(withdrawn, was.ID)
		}
	}
	c.published = now
	r.reportAgain()
	if len(withdrawn) > 0 {
		r.report()
		c.withdrawing++
		if r.skipsDelay() || !slices.ContainsFunc(r.group.AllServices(), isRouted) {
			withdrawn = nil
		}
		go r.awaitWithdrawal(withdrawn)
	}
}

func isRouted(s *model.Service) bool {
	return len(s.Routes) > 0 || slices.ContainsFunc(slices.Concat(s.Tags, s.CanaryTags), route.IsTag)
}

// awaitWithdrawal also lets the routed instances finish the requests that they have from an ingress.
func (r *Runner) awaitWithdrawal(routed []string) {
	ctx, cancel := context.WithTimeout(r.node.Context, withdrawalTimeout)
	defer cancel()
	if r.node.Link.Status().Connected {
		_ = r.node.Link.WaitReported(ctx, r.id)
	}
	if r.node.Consul != nil {
		r.node.Consul.Flush(ctx)
	}
	if len(routed) > 0 && r.node.FinishRequests != nil {
		r.node.FinishRequests(r.node.Context, routed)
	}
	r.change(func() { r.catalog.withdrawing-- })
}

// offers reports whether a service belongs in the catalog now. owner is nil for the group's.
func (r *Runner) offers(owner *task, s *model.Service, name string) bool {
	if owner != nil {
		return owner.up() || owner.staysListed(name)
	}
	// The group's are listed before its tasks start, so that peers can find each other.
	if r.holding == holdsNothing && !r.anyTask((*task).up) {
		return false
	}
	return !r.anyTask(func(t *task) bool {
		return (t.Stop != nil || t.Refreshing) && t.serves(s.TaskName) && !t.staysListed(name)
	})
}

// staysListed keeps a service in the catalog through a restart for a template that reads that
// very service. Withdrawing it would be the next change, and the restarts would never end.
func (t *task) staysListed(service string) bool {
	return t.Refreshing && t.supplies != nil && t.supplies.Reads(service)
}

// serves reports whether the task stands behind a group's service or check, which may name its task.
func (t *task) serves(named string) bool { return t.spec.Name == named || named == "" && t.isMain() }

func (r *Runner) resolveServices(owner *task, services []*model.Service) {
	if len(services) == 0 {
		return
	}
	in := r.input(owner)
	scope, prefix := in.Scope(), "_nomad-task-"+r.id+"-group-"+r.group.Name
	if owner != nil {
		prefix = "_nomad-task-" + r.id + "-" + owner.spec.Name
	}
	for i, s := range services {
		name, label := scope.Expand(s.Name), scope.Expand(s.PortLabel)
		if !r.offers(owner, s, name) {
			continue
		}
		address, port, err := r.locate(in, owner, s.AddressMode, label)
		// Not in tags, where a proxy's rules have a ${...} of their own.
		if names := scope.Unresolved(s.Name + " " + s.Address); len(names) > 0 {
			err = fmt.Errorf("${%s} has no value on node %s", names[0], in.Node.Name)
		}
		if err != nil {
			r.catalog.problems = append(r.catalog.problems, model.Problem{
				Kind: "service", Task: model.Val(in.Task).Name,
				Message: in.Redact(fmt.Sprintf("Service %q is not registered: %v", name, err)),
			})
			continue
		}
		tags, meta := s.Tags, s.Meta
		if r.alloc.IsCanary() && len(s.CanaryTags) > 0 {
			tags = s.CanaryTags
		}
		if r.alloc.IsCanary() && len(s.CanaryMeta) > 0 {
			meta = s.CanaryMeta
		}
		found := &instance{task: owner, spec: s, tagged: scope.ExpandMap(s.TaggedAddresses), ServiceRegistration: model.ServiceRegistration{
			ID: prefix + "-" + name + "-" + label, ServiceName: name, Tags: scope.ExpandAll(tags), Meta: scope.ExpandMap(meta),
			Address: cmp.Or(scope.Expand(s.Address), address), Port: port, Provider: s.Provider, Weights: s.Weights,
		}}
		if slices.ContainsFunc(r.catalog.instances, func(other *instance) bool { return other.ID == found.ID }) {
			found.ID += "-" + strconv.Itoa(i)
		}
		if s.Connect != nil {
			found.MeshAddress, found.Terminates = r.node.Host.Network().MeshAddress(in, s), discovery.Terminates(in, s)
		}
		for _, c := range s.Checks {
			spec := r.resolveCheck(in, scope, found, s, c)
			if c.Type == model.CheckTypeContainer {
				r.resolveContainerCheck(spec, c)
			}
			spec.Shown = in.Redact(spec.Target())
			found.checks = append(found.checks, spec)
		}
		r.catalog.instances = append(r.catalog.instances, found)
	}
}

func (r *Runner) resolveCheck(in launch.Input, scope *launch.Scope, of *instance, s *model.Service, c *model.ServiceCheck) *check.Spec {
	spec := &check.Spec{ServiceCheck: *c, Consul: s.Provider == model.ProviderConsul}
	for _, text := range []*string{
		&spec.Name, &spec.Path, &spec.Command, &spec.Protocol, &spec.PortLabel, &spec.Method, &spec.Body, &spec.GRPCService,
		&spec.TLSServerName,
	} {
		*text = scope.Expand(*text)
	}
	spec.Args, spec.Header = scope.ExpandAll(c.Args), map[string][]string{}
	for name, values := range c.Header {
		spec.Header[scope.Expand(name)] = scope.ExpandAll(values)
	}
	spec.Interval, spec.Timeout = cmp.Or(c.Interval, 10*time.Second), cmp.Or(c.Timeout, 2*time.Second)
	if !spec.RunsCommand() {
		label := cmp.Or(spec.PortLabel, scope.Expand(s.PortLabel))
		mode := c.AddressMode
		if _, err := strconv.Atoi(label); err == nil && mode == "" {
			// A bare number is a port inside the namespace, if there is one.
			mode = model.AddressModeDriver
		}
		address, port, err := r.locate(in, of.task, mode, label)
		if c.AddressMode == "" && s.Address != "" {
			address = of.Address
		}
		spec.Address = net.JoinHostPort(address, strconv.Itoa(port))
		if err != nil {
			spec.Unusable = err.Error()
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, of.ID, len(of.checks), spec.Name, spec.Type, spec.Path, spec.PortLabel, spec.Command, spec.Args))
	spec.ID = hex.EncodeToString(sum[:16])
	return spec
}

// locate turns an address mode and a port's label or number into an address and a port.
func (r *Runner) locate(in launch.Input, owner *task, mode, label string) (address string, port int, err error) {
	number, notNumber := strconv.Atoi(label)
	found := launch.Port{HostIP: in.Node.Attributes["unique.network.ip-address"], Host: number}
	if notNumber != nil && label != "" {
		ports := r.portsOf(in)
		i := slices.IndexFunc(ports, func(p launch.Port) bool { return p.Label == label })
		if i < 0 {
			return "", 0, fmt.Errorf("the group has no port labelled %q", label)
		}
		found = ports[i]
	}
	network := model.Val(r.past.Network)
	switch mode {
	case model.AddressModeAllocIPv6:
		address = network.AddressIPv6
		if address == "" {
			return "", 0, fmt.Errorf("address_mode is %q, but the allocation has no IPv6 address; "+
				"set bridge_network_subnet_ipv6 on the node", mode)
		}
	case model.AddressModeAlloc, model.AddressModeDriver:
		address = network.Address
		if owner != nil {
			address = cmp.Or(owner.IP, address)
		}
	}
	if address == "" { // on the host's network, every mode means the host
		return found.HostIP, found.Host, nil
	}
	return address, found.Inner(), nil
}

// portsOf lists the ports that a service may name. The group's may name those of any task.
func (r *Runner) portsOf(in launch.Input) []launch.Port {
	if in.Task != nil {
		return in.Ports()
	}
	ports := in.Ports()
	for _, in.Task = range r.group.Tasks {
		ports = append(ports, in.Ports()...)
	}
	return ports
}
