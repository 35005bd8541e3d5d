package jobcheck

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

func (c *checker) services(g *model.TaskGroup) {
	seen := map[string]bool{}
	check := func(t *model.Task, services []*model.Service) {
		for _, s := range services {
			c.in(s, "service", s.Name, func() {
				key := strings.Join([]string{model.Val(t).Name, s.TaskName, s.Name, s.PortLabel, s.Provider}, "\x00")
				if seen[key] {
					c.fail("", "there is already a service with this name and port")
				}
				seen[key] = true
				c.service(g, t, s)
			})
		}
	}
	check(nil, g.Services)
	for _, t := range g.Tasks {
		c.in(t, "task", t.Name, func() { check(t, t.Services) })
	}
	c.upstreams(g)
}

// service checks a service of group g; t is nil for a group's own.
func (c *checker) service(g *model.TaskGroup, t *model.Task, s *model.Service) {
	if !interpolated(s.Name) && !isServiceName(s.Name) {
		c.fail("name", "a service's name is used in DNS: up to 63 letters, digits and dashes, with no dash at either end")
	}
	c.oneOf("provider", s.Provider, model.ProviderConsul, model.ProviderNomad)
	c.oneOf("on_update", s.OnUpdate, model.OnUpdateRequireHealthy, model.OnUpdateIgnoreWarnings, model.OnUpdateIgnore)
	c.oneOf("address_mode", s.AddressMode, model.AddressModeAuto, model.AddressModeHost, model.AddressModeDriver,
		model.AddressModeAlloc, model.AddressModeAllocIPv6)
	if s.Address != "" && s.AddressMode != model.AddressModeAuto {
		c.fail("address_mode", `a service that gives its own address needs address_mode = "auto"`)
	}
	if t == nil && s.AddressMode == model.AddressModeDriver {
		c.fail("address_mode", `a group's service cannot use address_mode = "driver"; use "alloc", or move it into the task`)
	}
	c.portReference(g, t, s.PortLabel)
	c.taskReference(g, s.TaskName)
	c.routes(s)
	for _, check := range s.Checks {
		c.in(check, "check", "", func() { c.check(g, t, s, check) })
	}
	if s.Connect != nil {
		c.in(s.Connect, "connect", "", func() { c.connect(g, t, s) })
	}
}

func isServiceName(name string) bool {
	return len(name) <= 63 && name != "" && name[0] != '-' && name[len(name)-1] != '-' &&
		!strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && r != '-' })
}

func (c *checker) portReference(g *model.TaskGroup, t *model.Task, label string) {
	if label == "" || interpolated(label) {
		return
	}
	labels := portLabels(g, t)
	if slices.Contains(labels, label) {
		return
	}
	if number, err := strconv.Atoi(label); err == nil {
		c.between("port", number, 1, maxPort)
	} else {
		c.mistake("port", "%s", missingPort(label, labels))
	}
}

func (c *checker) taskReference(g *model.TaskGroup, name string) {
	if name == "" || g.Task(name) != nil || strings.HasPrefix(name, "connect-") {
		return
	}
	var names []string
	for _, t := range g.Tasks {
		names = append(names, t.Name)
	}
	c.fail("task", "the group has no task %q%s", name, suggest.Hint(name, names))
}

func (c *checker) check(g *model.TaskGroup, t *model.Task, s *model.Service, k *model.ServiceCheck) {
	c.oneOf("type", k.Type, model.CheckTypeHTTP, model.CheckTypeTCP, model.CheckTypeGRPC, model.CheckTypeScript, model.CheckTypeContainer)
	if k.Type != model.CheckTypeContainer {
		c.requiredDuration("interval", k.Interval, time.Second)
		c.requiredDuration("timeout", k.Timeout, time.Second)
		if k.StartPeriod != 0 || k.StartInterval != 0 {
			c.fail("type", `start_period and start_interval are for a check of type "container"`)
		}
	}
	c.oneOf("initial_status", k.InitialStatus, "", "passing", "warning", "critical")
	c.oneOf("on_update", k.OnUpdate, model.OnUpdateRequireHealthy, model.OnUpdateIgnoreWarnings, model.OnUpdateIgnore)
	c.oneOf("address_mode", k.AddressMode, "", model.AddressModeHost, model.AddressModeDriver, model.AddressModeAlloc,
		model.AddressModeAllocIPv6)
	c.atLeast("success_before_passing", k.SuccessBeforePassing, 0)
	c.atLeast("failures_before_critical", k.FailuresBeforeCritical, 0)
	c.atLeast("failures_before_warning", k.FailuresBeforeWarning, 0)
	if k.TaskName != s.TaskName {
		c.taskReference(g, k.TaskName)
	}
	switch k.Type {
	case model.CheckTypeContainer:
		c.containerCheck(k)
	case model.CheckTypeScript:
		c.required("command", k.Command)
		if k.TaskName == "" {
			c.fail("", "a script check of a group's service needs task, to say where it runs")
		}
	default:
		if k.PortLabel == "" && s.PortLabel == "" {
			c.fail("", "the check needs a port: give one here or in its service")
		}
		c.portReference(g, t, k.PortLabel)
	}
	if k.Type == model.CheckTypeHTTP {
		if !slices.Contains([]string{"", "http", "https"}, strings.ToLower(k.Protocol)) && !interpolated(k.Protocol) {
			c.mistake("protocol", "protocol must be http or https, not %q", k.Protocol)
		}
		if u, err := url.Parse(k.Path); k.Path == "" || !interpolated(k.Path) && (err != nil || u.IsAbs()) {
			c.fail("path", `an http check needs a path such as "/health", not %q`, k.Path)
		}
	}
	if k.Expose && (s.Sidecar() == nil || (k.Type != model.CheckTypeHTTP && k.Type != model.CheckTypeGRPC)) {
		c.fail("expose", "only an http or grpc check of a service with a sidecar_service can be exposed")
	}
	if r := k.CheckRestart; r != nil {
		c.in(r, "check_restart", "", func() {
			c.atLeast("limit", r.Limit, 0)
			c.lasts("grace", *r.Grace, 0)
			if k.OnUpdate == model.OnUpdateIgnore && r.Limit > 0 {
				c.fail("", `check_restart contradicts on_update = "ignore"`)
			}
		})
	}
}

func (c *checker) connect(g *model.TaskGroup, t *model.Task, s *model.Service) {
	connect := s.Connect
	kinds := 0
	for _, used := range []bool{connect.Native, connect.SidecarService != nil, connect.Gateway != nil} {
		if used {
			kinds++
		}
	}
	if kinds != 1 {
		c.fail("", "connect needs exactly one of sidecar_service, gateway and native = true")
	}
	if t != nil {
		c.fail("", "connect belongs in a service of the group, not of a task")
	}
	mode := g.NetworkMode()
	if connect.SidecarService != nil && mode != model.NetworkModeBridge && mode != model.NetworkModeCluster && !strings.HasPrefix(mode, "cni/") {
		c.fail("", `connect needs the group to have network { mode = "bridge" }, not %q`, mode)
	}
	if connect.Native {
		c.warn("native", "native mode is not supported: the task gets no certificates from Caravan")
	}
	proxy := model.Val(model.Val(connect.SidecarService).Proxy)
	if connect.SidecarTask != nil || len(proxy.Config) > 0 {
		c.warnOnce("no Envoy runs in Caravan's mesh, so sidecar_task and proxy.config have no effect and reserve nothing")
	}
	for _, exposed := range model.Val(proxy.Expose).Paths {
		if labels := portLabels(g, nil); !slices.Contains(labels, exposed.ListenerPort) {
			c.mistake("", "expose path %q: %s", exposed.Path, missingPort(exposed.ListenerPort, labels))
		}
	}
	c.terminating(g, s)
	if connect.Gateway != nil {
		c.gateway(g, connect.Gateway)
	}
}

func (c *checker) warnOnce(message string) {
	if !c.hasSaid(message) {
		c.add(Warning, "", 0, message)
	}
}

func (c *checker) hasSaid(message string) bool {
	return slices.ContainsFunc(c.problems, func(p Problem) bool { return p.Message == message })
}

func (c *checker) upstreams(g *model.TaskGroup) {
	listeners := map[string]string{}
	for _, s := range g.Services {
		for _, u := range model.Val(model.Val(s.Sidecar()).Proxy).Upstreams {
			c.in(u, "upstream", u.DestinationName, func() {
				c.required("destination_name", u.DestinationName)
				c.upstreamSettings(u)
				if u.DestinationPeer != "" || u.DestinationPartition != "" {
					c.warn("", "Caravan's mesh has no peers or partitions: the upstream leads to this cluster's service")
				}
				if u.LocalBindSocketPath != "" {
					c.upstreamSocket(u, listeners)
					return
				}
				c.between("local_bind_port", u.LocalBindPort, 1, maxPort)
				address := fmt.Sprint(strings.TrimPrefix(u.LocalBindAddress, "127.0.0.1"), ":", u.LocalBindPort)
				if other, taken := listeners[address]; taken {
					c.fail("local_bind_port", "port %d is already used by the upstream %q", u.LocalBindPort, other)
				}
				listeners[address] = u.DestinationName
			})
		}
	}
}
