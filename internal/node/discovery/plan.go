//go:build linux

package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/relay"
	"caravan/internal/node/resource/network"
)

// planner turns a group's connect blocks into listeners.
type planner struct {
	in        launch.Input
	scope     *launch.Scope
	listeners []relay.Listener
	capture   *network.Capture
}

// plan returns an allocation's listeners, and the firewall rules that go with them.
func plan(in launch.Input) (listeners []relay.Listener, rules network.MeshRules, err error) {
	services := in.Group().Services
	if !slices.ContainsFunc(services, mesh.Joins) {
		return nil, rules, nil
	}
	p := &planner{in: in, scope: in.Scope()}
	for _, s := range services {
		if mesh.Joins(s) {
			if err := p.addService(s); err != nil {
				return nil, rules, driver.Permanent(fmt.Errorf("service %q: %w", s.Name, err))
			}
		}
	}
	if p.capture != nil {
		for _, l := range p.listeners {
			if number, ok := strings.CutPrefix(l.Listen, ":"); ok {
				p.capture.OpenPorts = append(p.capture.OpenPorts, uint16(p.port(number).Inner()))
			}
		}
	}
	return p.listeners, network.MeshRules{ClosedPorts: p.closedPorts(), Capture: p.capture}, nil
}

// closedPorts returns the ports of the services and the upstreams, but for those that the job maps.
func (p *planner) closedPorts() (closed []uint16) {
	mapped, in := p.in.Ports(), p.in
	for _, in.Task = range in.Group().Tasks {
		mapped = append(mapped, in.Ports()...)
	}
	for _, l := range p.listeners {
		addresses := []string{l.Target}
		if l.Kind == relay.Outbound {
			addresses = append(addresses, l.Listen)
		}
		for _, path := range l.Paths {
			addresses = append(addresses, path.Target)
		}
		for _, text := range addresses {
			_, port, _ := net.SplitHostPort(text)
			number, err := strconv.Atoi(port)
			if err == nil && !slices.ContainsFunc(mapped, func(m launch.Port) bool { return m.Inner() == number }) {
				closed = append(closed, uint16(number))
			}
		}
	}
	return closed
}

// port finds a port by its label. A number stands for itself, and anything else for port 0.
func (p *planner) port(label string) launch.Port {
	ports, expanded := p.in.Ports(), p.scope.Expand(label)
	if i := slices.IndexFunc(ports, func(port launch.Port) bool { return port.Label == label || port.Label == expanded }); i >= 0 {
		return ports[i]
	}
	number, _ := strconv.Atoi(expanded)
	return launch.Port{To: number}
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// inbound returns the port at which the mesh reaches a service, and the service's own. Either may be missing.
func (p *planner) inbound(s *model.Service) (public launch.Port, local int) {
	sidecar := s.Sidecar()
	return p.port(cmp.Or(sidecar.Port,
		model.ConnectProxyPort(s.Name))), cmp.Or(model.Val(sidecar.Proxy).LocalServicePort, p.port(s.PortLabel).Inner())
}

// MeshAddress returns the host and port at which the mesh reaches a service of the group, if it does.
func MeshAddress(in launch.Input, s *model.Service) string {
	if s.Sidecar() == nil {
		return ""
	}
	public, local := (&planner{in: in, scope: in.Scope()}).inbound(s)
	if public.Host == 0 || local == 0 {
		return ""
	}
	return hostPort(public.HostIP, public.Host)
}

func (p *planner) address(key, text string) (string, error) {
	text = p.scope.Expand(text)
	if text == "localhost" {
		text = "127.0.0.1"
	}
	if _, err := netip.ParseAddr(text); err != nil && text != "" {
		return "", fmt.Errorf("%s %q is not an IP address", key, text)
	}
	return text, nil
}

func (p *planner) addService(s *model.Service) error {
	self := model.MeshName{Namespace: p.in.Alloc.Namespace, Name: p.scope.Expand(s.Name)}
	for _, u := range mesh.Upstreams(s, self.Namespace) {
		address, err := p.address("local_bind_address", u.Address)
		if err != nil {
			return err
		}
		listener := relay.Listener{
			Kind: relay.Outbound, Listen: hostPort(address, u.Port), Service: self, Datacenter: p.scope.Expand(u.Datacenter),
			MaxConnections: u.MaxConnections,
			Destination:    model.MeshName{Namespace: p.scope.Expand(u.Destination.Namespace), Name: p.scope.Expand(u.Destination.Name)},
		}
		if u.Socket == "" || p.onSocket(&listener, u) {
			p.listeners = append(p.listeners, listener)
		}
	}
	if s.Sidecar() == nil {
		p.addGateway(self, s)
		return p.addTerminating(s)
	}
	proxy := model.Val(s.Sidecar().Proxy)
	host, err := p.address("local_service_address", cmp.Or(proxy.LocalServiceAddress, "127.0.0.1"))
	if err != nil {
		return err
	}
	public, local := p.inbound(s)
	if public.Host == 0 && s.Sidecar().Port != "" {
		return fmt.Errorf("the port %q of its sidecar_service is not a label in the group's network block", s.Sidecar().Port)
	}
	if public.Host != 0 && local != 0 {
		p.listeners = append(p.listeners, relay.Listener{
			Kind: relay.Inbound, Listen: hostPort("", public.Inner()), Service: self, Target: hostPort(host, local),
		})
	}
	for _, path := range model.Val(proxy.Expose).Paths {
		p.addExposed(self, path, hostPort("127.0.0.1", cmp.Or(path.LocalPathPort, local)))
	}
	if proxy.TransparentProxy == nil {
		return nil
	}
	return p.addTransparent(self, proxy)
}

// addGateway gives the listeners of an ingress gateway what they do beyond passing TCP.
func (p *planner) addGateway(self model.MeshName, s *model.Service) {
	ingress := model.Copy(cmp.Or(s.Connect.Gateway.Ingress, &model.ConsulIngressConfigEntry{}))
	for _, written := range ingress.Listeners {
		gateway := &relay.Gateway{
			Protocol: cmp.Or(written.Protocol, "tcp"), Services: written.Services, Guards: ingress.Guards(), Names: mesh.GatewayNames(s),
		}
		if model.Val(ingress.TLS).Enabled {
			gateway.TLS = ingress.TLS
		}
		for _, service := range gateway.Services {
			service.Name = p.scope.Expand(service.Name)
		}
		for i, l := range p.listeners {
			if l.Service == self && strings.HasSuffix(l.Listen, hostPort("", written.Port)) && (gateway.TLS != nil || gateway.Protocol != "tcp") {
				p.listeners[i].Gateway = gateway
			}
		}
	}
}

func (p *planner) addExposed(self model.MeshName, exposed *model.ConsulExposePath, target string) {
	path, _, _ := strings.Cut(p.scope.Expand(exposed.Path), "?")
	entry := relay.ExposedPath{
		Path: "/" + strings.TrimPrefix(path, "/"), Target: target,
		HTTP2: exposed.Protocol == "http2" || exposed.Protocol == "grpc",
	}
	if path == "" { // only a gRPC check has none
		entry.Path, entry.HTTP2 = "/grpc.health.v1.Health/Check", true
	}
	listen := hostPort("", p.port(exposed.ListenerPort).Inner())
	if i := slices.IndexFunc(p.listeners, func(l relay.Listener) bool { return l.Listen == listen && l.Kind == relay.Exposed }); i >= 0 {
		p.listeners[i].Paths = append(p.listeners[i].Paths, entry)
	} else if listen != hostPort("", 0) && target != "127.0.0.1"+listen { // else the service answers there by itself
		p.listeners = append(p.listeners, relay.Listener{
			Kind: relay.Exposed, Listen: listen, Service: self, Paths: []relay.ExposedPath{entry},
		})
	}
}

func (p *planner) addTransparent(self model.MeshName, proxy model.ConsulProxy) error {
	if p.capture != nil {
		return errors.New("only one service of a group can have a transparent_proxy")
	}
	t := proxy.TransparentProxy
	c := &network.Capture{
		Virtual: mesh.VirtualRange(), Proxy: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), cmp.Or(t.OutboundPort, 15001)),
		ExcludedPorts: t.ExcludeOutboundPorts,
	}
	for _, text := range t.ExcludeOutboundCIDRs {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("exclude_outbound_cidrs: %w", err)
		}
		c.ExcludedCIDRs = append(c.ExcludedCIDRs, prefix)
	}
	for _, text := range t.ExcludeUIDs {
		uid, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("exclude_uids: %q is not a number", text)
		}
		c.ExcludedUIDs = append(c.ExcludedUIDs, uint32(uid))
	}
	open := slices.Clone(t.ExcludeInboundPorts)
	for _, port := range p.in.Group().Networks[0].ReservedPorts {
		open = append(open, port.Label)
	}
	for _, exposed := range model.Val(proxy.Expose).Paths {
		open = append(open, exposed.ListenerPort)
	}
	for _, label := range open {
		port := p.port(label).Inner()
		if port == 0 {
			return fmt.Errorf("exclude_inbound_ports: %q is neither a number nor a port's label", label)
		}
		c.OpenPorts = append(c.OpenPorts, uint16(port))
	}
	p.capture, p.listeners = c, append(p.listeners, relay.Listener{Kind: relay.Transparent, Listen: c.Proxy.String(), Service: self})
	return nil
}

// WantsNoDNS reports whether a group's transparent proxy asks for the host's resolvers.
func WantsNoDNS(group *model.TaskGroup) bool {
	return slices.ContainsFunc(group.Services, func(s *model.Service) bool {
		return model.Val(model.Val(model.Val(s.Sidecar()).Proxy).TransparentProxy).NoDNS
	})
}
