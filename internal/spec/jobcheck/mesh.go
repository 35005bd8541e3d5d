package jobcheck

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/model/route"
)

// inUse returns the keys that are set, in order.
func inUse(keys map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool { return !keys[key] })
}

// unread warns of the keys that are set.
func (c *checker) unread(because string, keys map[string]bool) {
	if used := inUse(keys); len(used) > 0 {
		c.warn("", "%s: no effect, since %s", strings.Join(used, ", "), because)
	}
}

const noEnvoy = "no Envoy runs in Caravan's mesh"

func (c *checker) upstreamSettings(u *model.ConsulUpstream) {
	c.unread("the upstream leads straight to the service of that name", map[string]bool{
		"destination_type": u.DestinationType != "" && u.DestinationType != "service",
		"mesh_gateway":     u.MeshGateway.Mode != "" && u.MeshGateway.Mode != "none",
	})
	c.unread(noEnvoy, map[string]bool{"config": len(u.Config) > 0})
	c.unread("the upstream has no local_bind_socket_path", map[string]bool{
		"local_bind_socket_mode": u.LocalBindSocketMode != "" && u.LocalBindSocketPath == "",
	})
}

// maxSocketPath leaves room for the folder within the kernel's 108 bytes.
const maxSocketPath = 80

// upstreamSocket checks an upstream on a Unix socket. Taken has those of the others.
func (c *checker) upstreamSocket(u *model.ConsulUpstream, taken map[string]string) {
	place, inside := mesh.SharedPlace(u.LocalBindSocketPath)
	if !inside {
		c.mistake("local_bind_socket_path", `the socket must be in the folder that the tasks share, such as "${NOMAD_ALLOC_DIR}/db.sock"`)
	} else if len(place) > maxSocketPath {
		c.mistake("local_bind_socket_path", "a socket's path may have %d bytes after ${NOMAD_ALLOC_DIR}/, not %d", maxSocketPath, len(place))
	} else if other := taken[place]; other != "" {
		c.fail("local_bind_socket_path", "the socket is already used by the upstream %q", other)
	}
	taken[place] = u.DestinationName
	if _, err := mesh.SocketMode(u.LocalBindSocketMode); err != nil {
		c.fail("local_bind_socket_mode", "%v", err)
	}
	if u.LocalBindPort != 0 || u.LocalBindAddress != "" {
		c.fail("local_bind_socket_path", "an upstream has a socket, or an address and a port: remove one of them")
	}
}

func (c *checker) terminating(group *model.TaskGroup, s *model.Service) {
	if model.Val(s.Connect.Gateway).Terminating != nil && (len(s.Linked()) == 0 || len(group.Networks) == 0) {
		c.fail("gateway", "a terminating gateway needs a service block, and its group a network block")
	}
	seen := map[string]bool{}
	for _, linked := range s.Linked() {
		c.in(linked, "service", linked.Name, func() {
			c.required("name", linked.Name)
			c.unique(seen, "service", linked.Name)
			if linked.Name == mesh.Any {
				c.mistake("name", "a terminating gateway has a port for each service: give each a service block")
			}
			if (linked.CertFile == "") != (linked.KeyFile == "") || linked.CAFile == "" && linked.CertFile+linked.SNI != "" {
				c.fail("", "TLS to a service needs ca_file, and a certificate needs both cert_file and key_file")
			}
		})
	}
}

func (c *checker) gateway(group *model.TaskGroup, g *model.ConsulGateway) {
	if g.Mesh != nil {
		c.warn("gateway", "a mesh gateway is stored but not acted on: the mesh joins no other")
	} else if g.Ingress == nil && g.Terminating == nil {
		c.fail("gateway", "a gateway needs an ingress, terminating or mesh block")
	}
	if g.Ingress == nil && g.Terminating == nil {
		return
	}
	const nomadsConnectTimeout = 5 * time.Second // which its command line fills in
	proxy := model.Val(g.Proxy)
	c.unread(noEnvoy, map[string]bool{
		"connect_timeout":                     proxy.ConnectTimeout != nil && *proxy.ConnectTimeout != nomadsConnectTimeout,
		"envoy_gateway_bind_tagged_addresses": proxy.EnvoyGatewayBindTaggedAddresses,
		"envoy_dns_discovery_type":            proxy.EnvoyDNSDiscoveryType != "",
		"proxy.config":                        len(proxy.Config) > 0,
	})
	if g.Ingress == nil {
		c.unread("a terminating gateway takes only the mesh's connections, on ports of its own", map[string]bool{
			"envoy_gateway_bind_addresses": len(proxy.EnvoyGatewayBindAddresses) > 0,
		})
		return
	}
	c.gatewayTLS(model.Val(g.Ingress.TLS))
	for _, l := range g.Ingress.Listeners {
		c.in(l, "listener", strconv.Itoa(l.Port), func() {
			c.listener(l)
			c.bindAddress(group, proxy, l.Port)
		})
	}
}

func (c *checker) gatewayTLS(t model.ConsulGatewayTLSConfig) {
	if !reflect.ValueOf(model.Val(t.SDS)).IsZero() {
		c.fail("tls", "no Envoy runs, so a gateway has no sds: remove it for a certificate from the mesh's authority, or use a route block")
	}
	if !t.Enabled {
		c.unread("TLS is off", map[string]bool{
			"tls_min_version": t.TLSMinVersion != "", "tls_max_version": t.TLSMaxVersion != "", "cipher_suites": len(t.CipherSuites) > 0,
		})
	} else if _, err := mesh.GatewayTLS(&t); err != nil {
		c.fail("tls", "%v", err)
	}
}

func (c *checker) listener(l *model.ConsulIngressListener) {
	c.between("port", l.Port, 1, maxPort)
	c.oneOf("protocol", l.Protocol, "tcp", "http", "http2", "grpc")
	if len(l.Services) == 0 || (l.Protocol == "tcp" && len(l.Services) > 1) {
		c.fail("", "a listener needs a service, and a tcp listener exactly one")
	}
	for _, s := range l.Services {
		c.in(s, "service", s.Name, func() {
			if t := model.Val(s.TLS); t.Enabled || !reflect.ValueOf(model.Val(t.SDS)).IsZero() || t.TLSMinVersion+t.TLSMaxVersion != "" ||
				len(t.CipherSuites) > 0 {
				c.fail("tls", "a gateway has one certificate and one setting of TLS: move tls into the ingress block, and leave out sds")
			}
			if l.Protocol == "tcp" {
				c.tcpService(s)
			} else {
				c.httpService(s)
			}
		})
	}
}

func (c *checker) httpService(s *model.ConsulIngressService) {
	if s.Name == mesh.Any && len(s.Hosts) > 0 {
		c.fail("hosts", `the service "*" stands for each service at NAME.ingress.DOMAIN, so it can have no hosts`)
	}
	for _, host := range s.Hosts {
		if err := route.CheckHost(mesh.GatewayHost(host)); err != nil && host != mesh.Any {
			c.fail("hosts", "%v", err)
		}
	}
	for _, changes := range []model.ConsulHTTPHeaderModifiers{model.Val(s.RequestHeaders), model.Val(s.ResponseHeaders)} {
		for _, headers := range []map[string]string{changes.Add, changes.Set} {
			for _, name := range slices.Sorted(maps.Keys(headers)) {
				if err := route.CheckHeader(name, headers[name]); err != nil {
					c.fail("", "%v", err)
				}
			}
		}
	}
}

func (c *checker) tcpService(s *model.ConsulIngressService) {
	request, response := model.Val(s.RequestHeaders), model.Val(s.ResponseHeaders)
	guards := inUse(map[string]bool{
		"request_headers.set": len(request.Set) > 0, "request_headers.remove": len(request.Remove) > 0,
		"response_headers.remove": len(response.Remove) > 0,
		"max_pending_requests":    model.Val(s.MaxPendingRequests) > 0, "max_concurrent_requests": model.Val(s.MaxConcurrentRequests) > 0,
	})
	if len(guards) > 0 {
		c.fail("", `%s: the listener passes TCP, and would not give this protection; give it protocol = "http"`, strings.Join(guards, ", "))
	}
	c.unread("the listener passes TCP", map[string]bool{
		"hosts": len(s.Hosts) > 0, "request_headers.add": len(request.Add) > 0,
		"response_headers.add": len(response.Add) > 0, "response_headers.set": len(response.Set) > 0,
	})
}

// bindAddress tells of a listener that was meant to keep to some addresses, and would take all.
func (c *checker) bindAddress(group *model.TaskGroup, proxy model.ConsulGatewayProxy, port int) {
	matches := 0
	for _, bind := range proxy.EnvoyGatewayBindAddresses {
		if model.Val(bind).Port == port {
			matches++
		}
	}
	const everywhere = "no envoy_gateway_bind_addresses block has this port, so the listener would take every address: add one"
	switch {
	case matches > 1:
		c.fail("", "a listener has one address, and %d envoy_gateway_bind_addresses blocks have its port: keep one", matches)
	case matches == 1:
	case proxy.EnvoyGatewayNoDefaultBind && group.NetworkMode() == model.NetworkModeHost:
		c.fail("", everywhere)
	case proxy.EnvoyGatewayNoDefaultBind || len(proxy.EnvoyGatewayBindAddresses) > 0:
		c.warn("", everywhere)
	}
}
