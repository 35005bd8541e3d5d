//go:build linux

package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/launch"
	"caravan/internal/node/relay"
	"caravan/internal/node/resource/network"
)

// member is an allocation in the mesh. Discovery.mu guards it.
type member struct {
	listeners   []relay.Listener
	waiting     string // for its first certificate, and why
	uncertified map[model.MeshName]string
	problems    []model.Problem
}

// Join returns once an allocation's listeners are open, in the namespace at that path.
// With a certificate and a directory from before, it needs no server.
func (d *Discovery) Join(ctx context.Context, in launch.Input, namespace string) error {
	id := in.Alloc.ID
	listeners, rules, err := plan(in)
	if err != nil {
		return err
	}
	d.mu.Lock()
	m := d.members[id]
	if m == nil && len(listeners) > 0 {
		m = &member{}
		d.members[id] = m
	}
	if m != nil {
		m.listeners = listeners
	}
	d.mu.Unlock()
	if m != nil && namespace != "" {
		if err := network.SetMeshRules(namespace, rules); err != nil {
			return err
		}
	}
	if len(listeners) == 0 {
		if m == nil {
			return nil
		}
		return d.Leave(ctx, id)
	}
	d.using.RLock()
	defer d.using.RUnlock()
	d.need()
	defer d.judge()
	for _, listener := range listeners {
		if err := d.awaitCertificate(ctx, id, m, listener); err != nil {
			return err
		}
	}
	// A gateway that runs already is not stopped for an old relay. It has a problem that says so.
	leavesTCP := slices.ContainsFunc(listeners, func(l relay.Listener) bool { return l.Socket != nil || l.Outside != nil })
	if (hasLimit(listeners) || leavesTCP) && !d.relay.HasJoined(id) {
		if err := d.relay.RequireCurrent(ctx); err != nil {
			return fmt.Errorf("the gateway's TLS, routing or max_connections, or the upstream's socket, cannot be obeyed: %w", err)
		}
	}
	return d.relay.Join(ctx, &relay.Workload{AllocID: id, Namespace: namespace, Listeners: listeners})
}

func hasLimit(listeners []relay.Listener) bool {
	return slices.ContainsFunc(listeners, func(l relay.Listener) bool { return l.MaxConnections > 0 || model.Val(l.Gateway).Guards })
}

// awaitCertificate outwaits servers that are away, since no restart of the task would help.
func (d *Discovery) awaitCertificate(ctx context.Context, allocID string, m *member, l relay.Listener) error {
	wait := func(reason string) {
		d.mu.Lock()
		m.waiting = reason
		d.mu.Unlock()
	}
	defer wait("")
	for {
		credential, err := d.certify(ctx, allocID, l.Service, func(c *relay.Credential) bool { return c == nil || lacksNames(c, l) })
		if err == nil {
			// The first certificate makes the authority, which the relay must then hear of.
			return d.awaitView(ctx, func(v *view) bool {
				return v.roots[credential.Authority] != nil || time.Since(credential.Issued) > 5*time.Second
			})
		}
		if fault.Status(err)/100 == 4 {
			return err
		}
		wait(err.Error())
		d.judge()
		if !sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// Leave closes all that the relay has in an allocation's namespace.
func (d *Discovery) Leave(ctx context.Context, allocID string) error {
	d.mu.Lock()
	delete(d.members, allocID)
	d.mu.Unlock()
	return d.relay.Leave(ctx, allocID)
}

// Release is Leave for an allocation that has ended, whose DNS and forwarded ports go too.
func (d *Discovery) Release(ctx context.Context, allocID string) error {
	return errors.Join(d.Leave(ctx, allocID), d.relay.CloseSockets(ctx, allocID))
}

// Problems says what keeps an allocation's connections from being made.
func (d *Discovery) Problems(allocID string) []model.Problem {
	d.mu.Lock()
	defer d.mu.Unlock()
	return model.Val(d.members[allocID]).problems
}

// watchTroubles asks the relay which connections have failed, while there is a mesh.
func (d *Discovery) watchTroubles(ctx context.Context) {
	wasOld := true
	for sleep(ctx, time.Second) {
		d.mu.Lock()
		idle := len(d.members) == 0
		d.mu.Unlock()
		if idle {
			continue
		}
		if troubles, err := d.relay.Troubles(ctx); err == nil {
			d.mu.Lock()
			same := len(troubles) == 0 && len(d.troubles) == 0 && wasOld == d.relay.IsOld()
			d.troubles, wasOld = troubles, d.relay.IsOld()
			d.mu.Unlock()
			if !same {
				d.judge()
			}
		}
	}
}

// judge works out every member's problems anew.
func (d *Discovery) judge() {
	var changed []string
	d.mu.Lock()
	for id, m := range d.members {
		if problems := d.problemsOf(id, m); !slices.Equal(problems, m.problems) {
			m.problems, changed = problems, append(changed, id)
		}
	}
	d.mu.Unlock()
	for _, id := range changed {
		d.Changed(id)
	}
}

func (d *Discovery) problemsOf(allocID string, m *member) []model.Problem {
	if m.waiting != "" {
		return []model.Problem{{Kind: mesh.ProblemKind, Message: m.waiting, Cure: "The tasks start once the node reaches a server."}}
	}
	if d.view == nil {
		return nil
	}
	found := map[relay.Edge]model.Problem{}
	for _, t := range d.troubles {
		check := d.view.policy.Check(t.Source, t.Destination)
		switch {
		case t.AllocID != allocID || t.Refused && check.Allowed:
		case t.Refused && t.Inbound && check.Intention != nil: // the destination is only doing as it was told
		case t.Refused:
			found[t.Edge] = mesh.Refusal(check)
		case t.Reason == relay.AtLimit:
			found[t.Edge] = model.Problem{
				Kind: mesh.ProblemKind, Message: fmt.Sprintf("connections to %s are turned away: %s", mesh.Format(t.Destination), t.Reason),
				Cure: "Raise max_connections, or the gateway's count.",
			}
		default:
			found[t.Edge] = model.Problem{
				Kind: mesh.ProblemKind,
				Message: fmt.Sprintf("mesh connections from %s to %s fail: %s",
					mesh.Format(t.Source), mesh.Format(t.Destination), t.Reason),
				Cure: "Check that " + mesh.Format(t.Destination) +
					" listens on its service's port, and that the nodes reach each other's dynamic ports. " +
					"If it is behind a terminating gateway, check that gateway's TLS settings too.",
			}
		}
	}
	if hasLimit(m.listeners) && d.relay.IsOld() {
		found[relay.Edge{}] = model.Problem{Kind: mesh.ProblemKind, Message: "max_connections is not obeyed yet: " + relay.ErrOld.Error()}
	}
	for _, l := range m.listeners {
		if reason := m.uncertified[l.Service]; reason != "" {
			found[relay.Edge{Source: l.Service}] = model.Problem{Kind: mesh.ProblemKind, Message: reason, Cure: "Bring the servers back."}
		}
		if l.Kind != relay.Outbound || l.Destination.Name == mesh.Any {
			continue
		}
		edge := relay.Edge{Source: l.Service, Destination: l.Destination}
		if check := d.view.policy.Check(l.Service, l.Destination); !check.Allowed {
			found[edge] = mesh.Refusal(check)
		} else if problem, missing := d.view.missing(l); missing {
			found[edge] = problem
		} else if strings.HasSuffix(found[edge].Message, relay.NoInstance) {
			delete(found, edge) // it has one by now
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b model.Problem) int { return cmp.Compare(a.Message, b.Message) })
}

// missing explains an upstream that has no instance to take its connections.
func (v *view) missing(l relay.Listener) (model.Problem, bool) {
	name, all := mesh.Format(l.Destination), v.instances[l.Destination]
	near := slices.DeleteFunc(slices.Clone(all), func(i model.DirectoryInstance) bool {
		return l.Datacenter != "" && !strings.EqualFold(l.Datacenter, i.Datacenter)
	})
	problem := model.Problem{Kind: mesh.ProblemKind}
	switch {
	case slices.ContainsFunc(near, func(i model.DirectoryInstance) bool { return !i.Unhealthy }), slices.Contains(v.sleepers, l.Destination):
		return problem, false
	case len(near) > 0:
		problem.Message = fmt.Sprintf("no instance of the upstream %s passes its checks", name)
		problem.Cure = "To see them, run: " + model.Command(l.Destination.Namespace, "service info", l.Destination.Name)
	case len(all) > 0:
		problem.Message = fmt.Sprintf("the upstream %s has no instance in the datacenter %s", name, l.Datacenter)
		problem.Cure = "Run one there, or remove the upstream's datacenter."
	default:
		problem.Message = fmt.Sprintf("nothing provides the upstream %s, so its connections are closed at once", name)
		problem.Cure = fmt.Sprintf("Run a job whose service %q has a port and connect { sidecar_service {} }, or name it in a terminating gateway. "+
			"If it is in another namespace, set the upstream's destination_namespace.", l.Destination.Name)
	}
	return problem, true
}
