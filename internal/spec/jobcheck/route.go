package jobcheck

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/route"
)

func (c *checker) routes(s *model.Service) {
	seen := map[[2]string]bool{}
	for _, r := range s.Routes {
		c.in(r, "route", "", func() {
			key := [2]string{route.NormalHost(r.Host), strings.TrimRight(r.Path, "/")}
			if seen[key] {
				c.fail("", "the service already has a route with this host and path")
			}
			seen[key] = true
			if s.PortLabel == "" {
				c.fail("", "a route needs its service to have a port")
			}
			c.route(r)
			c.routeCertificate(r)
		})
	}
}

func (c *checker) route(r *model.ServiceRoute) {
	if r.Host == "" && r.Path == "" {
		c.fail("", `a route needs a host, such as "shop.example.com", or a path`)
	}
	if err := route.CheckHost(route.NormalHost(r.Host)); err != nil && r.Host != "" && !interpolated(r.Host) {
		c.fail("host", "%v", err)
	}
	plain := strings.HasPrefix(r.Path, "/") && path.Clean(r.Path) == cmp.Or(strings.TrimSuffix(r.Path, "/"), "/")
	if r.Path != "" && (!plain || strings.ContainsAny(r.Path, "?#*%, ")) {
		c.fail("path", `path must be like "/api", which takes all that is below it too, not %q`, r.Path)
	}
	if r.StripPrefix && strings.Trim(r.Path, "/") == "" {
		c.fail("strip_prefix", "strip_prefix takes the route's path off each request, so it needs a path")
	}
	c.oneOf("protocol", r.Protocol, "", "http", route.HTTP2)
	c.between("canary_share", r.CanaryShare, 0, 100)
}

func (c *checker) routeCertificate(r *model.ServiceRoute) {
	c.oneOf("certificate", r.Certificate, "", route.CertificateACME, route.CertificateCluster, route.CertificateNone)
	switch {
	case r.Certificate != "" && r.CertificateVariable != "":
		c.fail("certificate", "give certificate or certificate_variable, not both")
	case r.Host == "" && (r.CertificateVariable != "" || r.Certificate != "" && r.Certificate != route.CertificateNone):
		c.fail("", "a certificate is for a host name, so the route needs a host")
	case r.Certificate == route.CertificateACME && route.IsWildcard(r.Host):
		c.fail("certificate", "ACME checks a name over HTTP, which proves nothing for a wildcard: use certificate_variable")
	}
}

// callable reports whether a request or a connection of the mesh can reach a service, and be counted.
func callable(s *model.Service) bool {
	return len(s.Routes) > 0 || s.Sidecar() != nil || slices.ContainsFunc(s.Tags, route.IsTag)
}

func (c *checker) autoScaling(g *model.TaskGroup) {
	auto, sleeps := g.Scaling.Auto, model.Val(g.Scaling.Min) == 0
	if len(g.Scaling.Policy) > 0 {
		c.fail("", "auto and policy would fight over the count: keep auto for Caravan's own autoscaler, or policy for nomad-autoscaler")
	}
	if c.job.Type != model.JobTypeService {
		c.fail("", "only a service job can scale by itself, not a %s job", c.job.Type)
	}
	c.between("cpu", auto.CPU, 0, 10_000)
	c.between("memory", auto.Memory, 0, 10_000)
	c.between("requests", auto.Requests, 0, 1_000_000)
	for i, span := range []time.Duration{auto.Idle, auto.DownAfter} {
		if span != 0 {
			c.lasts([]string{"idle", "down_after"}[i], span, 5*time.Second)
		}
	}
	called := slices.ContainsFunc(g.AllServices(), callable)
	switch targets := auto.CPU != 0 || auto.Memory != 0 || auto.Requests != 0; {
	case !targets && auto.Idle == 0:
		c.fail("", "auto needs a target: cpu, memory, requests or idle")
	case !targets && auto.DownAfter != 0:
		c.fail("down_after", "down_after needs cpu, memory or requests")
	case model.Val(g.Scaling.Max) < 1:
		c.fail("", "auto needs max to be at least 1")
	case auto.Idle != 0 && !sleeps:
		c.fail("idle", "idle takes the group to zero, so it needs min = 0")
	case auto.Requests != 0 && !called:
		c.fail("requests", "requests are counted by the ingress and the mesh: give a service of the group a route, or connect")
	case sleeps && !called:
		c.fail("", "nothing could wake the group from zero: give one of its services a route or connect, or set min = 1")
	}
}
