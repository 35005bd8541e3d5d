package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// setDefaults finishes a service of group g; t is nil for a group's own service.
func (s *Service) setDefaults(j *Job, g *TaskGroup, t *Task) {
	base := j.Name + "-" + g.Name
	if t != nil {
		base += "-" + t.Name
		orDefault(&s.TaskName, t.Name)
	}
	orDefault(&s.Name, base)
	if strings.Contains(s.Name, "${") {
		s.Name = strings.NewReplacer("${JOB}", j.Name, "${TASKGROUP}", g.Name, "${TASK}", Val(t).Name, "${BASE}", base).Replace(s.Name)
	}
	orDefault(&s.AddressMode, AddressModeAuto)
	orDefault(&s.OnUpdate, OnUpdateRequireHealthy)
	orDefault(&s.Provider, ProviderConsul)
	orDefault(&s.Cluster, "default")
	if s.Provider == ProviderNomad {
		s.Namespace = j.Namespace
	}
	orDefault(&s.Namespace, "default")
	if w := s.Weights; w != nil {
		w.Passing, w.Warning = max(w.Passing, 1), max(w.Warning, 1)
	}
	for _, c := range s.Checks {
		orDefault(&c.Name, "service: "+strconv.Quote(s.Name)+" check")
		orDefault(&c.OnUpdate, s.OnUpdate)
		orDefault(&c.TaskName, s.TaskName)
		c.CheckRestart = inherit(c.CheckRestart, s.CheckRestart)
		if c.CheckRestart != nil {
			orPointer(&c.CheckRestart.Grace, time.Second)
		}
	}
	s.CheckRestart = nil
}

// setMeshDefaults adds the ports that a service in the mesh needs to its group's network.
func (s *Service) setMeshDefaults(g *TaskGroup) {
	if s.Connect != nil && s.Connect.Gateway != nil && s.Connect.Gateway.Ingress != nil {
		for _, l := range s.Connect.Gateway.Ingress.Listeners {
			orDefault(&l.Protocol, "tcp")
		}
	}
	for n := range s.Linked() {
		if len(g.Networks) > 0 {
			g.Networks[0].ensurePort(ConnectTerminatingPort(s.Name, n))
		}
	}
	sidecar := s.Sidecar()
	if sidecar == nil || len(g.Networks) == 0 {
		return
	}
	network := g.Networks[0]
	if p := sidecar.Proxy; p != nil {
		orDefault(&p.Expose, p.ExposeConfig)
		p.ExposeConfig = nil
		if p.Expose != nil {
			p.Expose.Paths, p.Expose.Path = append(p.Expose.Paths, p.Expose.Path...), nil
		}
	}
	for i, c := range s.Checks {
		if !c.Expose || (c.Type != CheckTypeHTTP && c.Type != CheckTypeGRPC) {
			continue
		}
		if c.PortLabel == "" {
			c.PortLabel = fmt.Sprintf("svc_%s_ck_%d", s.Name, i)
			network.ensurePort(c.PortLabel)
		}
		orPointer(&sidecar.Proxy, ConsulProxy{})
		orPointer(&sidecar.Proxy.Expose, ConsulExposeConfig{})
		expose := sidecar.Proxy.Expose
		if !slices.ContainsFunc(expose.Paths, func(p *ConsulExposePath) bool { return p.Path == c.Path && p.ListenerPort == c.PortLabel }) {
			expose.Paths = append(expose.Paths, &ConsulExposePath{
				Path: c.Path, Protocol: c.Protocol, LocalPathPort: network.innerPort(s.PortLabel), ListenerPort: c.PortLabel,
			})
		}
	}
	if sidecar.Port == "" {
		network.ensurePort(ConnectProxyPort(s.Name))
	}
}

func (n *NetworkResource) ensurePort(label string) {
	if !slices.ContainsFunc(n.Ports(), func(p Port) bool { return p.Label == label }) {
		n.DynamicPorts = append(n.DynamicPorts, Port{Label: label, To: -1})
	}
}

// innerPort returns the port that a label or number stands for inside the
// network namespace, or zero if only placement will tell.
func (n *NetworkResource) innerPort(label string) int {
	for _, p := range n.Ports() {
		if p.Label == label {
			if p.To > 0 {
				return p.To
			}
			return p.Value
		}
	}
	number, _ := strconv.Atoi(label)
	return number
}
