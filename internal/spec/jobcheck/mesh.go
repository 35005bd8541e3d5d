package jobcheck

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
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
	c.unread(noEnvoy, map[string]bool{"config": len(u.Config) > 0, "local_bind_socket_mode": u.LocalBindSocketMode != ""})
}

func (c *checker) gateway(group *model.TaskGroup, g *model.ConsulGateway) {
	if g.Mesh != nil || g.Terminating != nil {
		c.warn("gateway", "mesh and terminating gateways are stored but not acted on")
	} else if g.Ingress == nil {
		c.fail("gateway", "a gateway needs an ingress, terminating or mesh block")
	}
	if g.Ingress == nil {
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
	c.noTLS(g.Ingress.TLS)
	for _, l := range g.Ingress.Listeners {
		c.in(l, "listener", strconv.Itoa(l.Port), func() {
			c.listener(l)
			c.bindAddress(group, proxy, l.Port)
		})
	}
}

func (c *checker) noTLS(tls *model.ConsulGatewayTLSConfig) {
	t := model.Val(tls)
	if t.Enabled || !reflect.ValueOf(model.Val(t.SDS)).IsZero() {
		c.fail("tls", "a gateway cannot serve TLS, and would take plain text: "+
			"remove tls, and end TLS in the service or in a proxy before the gateway")
		return
	}
	c.unread("TLS is off", map[string]bool{
		"tls_min_version": t.TLSMinVersion != "", "tls_max_version": t.TLSMaxVersion != "", "cipher_suites": len(t.CipherSuites) > 0,
	})
}

func (c *checker) listener(l *model.ConsulIngressListener) {
	c.between("port", l.Port, 1, maxPort)
	c.oneOf("protocol", l.Protocol, "tcp", "http", "http2", "grpc")
	if len(l.Services) == 0 || (l.Protocol == "tcp" && len(l.Services) > 1) {
		c.fail("", "a listener needs a service, and a tcp listener exactly one")
	}
	if l.Protocol != "tcp" {
		c.warn("protocol", "Caravan's mesh does no HTTP routing: the listener passes TCP to its first service")
	}
	for _, s := range l.Services {
		c.in(s, "service", s.Name, func() { c.ingressService(s) })
	}
}

func (c *checker) ingressService(s *model.ConsulIngressService) {
	c.noTLS(s.TLS)
	request, response := model.Val(s.RequestHeaders), model.Val(s.ResponseHeaders)
	guards := inUse(map[string]bool{
		"request_headers.set": len(request.Set) > 0, "request_headers.remove": len(request.Remove) > 0,
		"response_headers.remove": len(response.Remove) > 0,
		"max_pending_requests":    model.Val(s.MaxPendingRequests) > 0, "max_concurrent_requests": model.Val(s.MaxConcurrentRequests) > 0,
	})
	if len(guards) > 0 {
		c.fail("", "%s: a gateway passes TCP, and would not give this protection; remove it, and use max_connections or an HTTP proxy",
			strings.Join(guards, ", "))
	}
	c.unread("a gateway passes TCP", map[string]bool{
		"hosts": len(s.Hosts) > 0, "request_headers.add": len(request.Add) > 0, "response_headers.add": len(response.Add) > 0,
		"response_headers.set": len(response.Set) > 0,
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
