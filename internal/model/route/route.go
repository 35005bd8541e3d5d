// Package route holds what servers, nodes and the CLI share about HTTP routes: how route blocks and the tags of
// Traefik and Fabio are read, which requests a route takes, and what its middlewares do to them.
package route

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"caravan/internal/model"
)

// Where a route is declared.
const (
	FromBlock   = "route"
	FromTraefik = "traefik"
	FromFabio   = "fabio"
)

// How the ingress speaks to an instance. With none, it is HTTP/1.1, and HTTP/2 for gRPC.
const (
	HTTP2           = "http2"
	HTTPS           = "https"
	HTTPSUnverified = "https-unverified"
)

// Where a route's certificate comes from. With none of these it is ACME, if that is set up.
const (
	CertificateACME     = "acme"
	CertificateCluster  = "cluster"
	CertificateVariable = "variable"
	CertificateNone     = "none"
	// CertificateAny is ACME if that is set up, and else the cluster's authority.
	CertificateAny = "any"
)

// Route is one host name's way to one service.
type Route struct {
	Namespace, Service string
	// ID follows from the service, and from which requests the route takes.
	ID     string
	JobID  string
	Source string
	// Router is the name that Traefik's tags give it.
	Router string `json:",omitempty"`

	// Host may begin with "*.", and is empty for any. Path begins the path of every request that the route takes.
	Host, Path string
	// Rule is in Traefik's language. With none, Path stands for whole segments.
	Rule        string `json:",omitempty"`
	Priority    int
	EntryPoints []string `json:",omitempty"`

	Middlewares []Middleware `json:",omitempty"`
	Protocol    string       `json:",omitempty"`
	// Port stands in for that of the service.
	Port int `json:",omitempty"`
	// HideHost sends the instance's address as the Host header.
	HideHost    bool   `json:",omitempty"`
	Certificate string `json:",omitempty"`
	Variable    string `json:",omitempty"`
	CanaryShare int    `json:",omitempty"`
	AccessLog   bool   `json:",omitempty"`

	// Unsupported says why the route cannot be served as it is written.
	Unsupported string `json:",omitempty"`
	// Barrier marks such a route whose requests are known. They are refused, so that no wider route takes them past a login.
	Barrier bool `json:",omitempty"`

	// The servers set the rest. Refusal says why the namespace may not have the host name.
	Refusal string `json:",omitempty"`
	Stopped bool   `json:",omitempty"`
	// Since is the index at which the namespace took the host name.
	Since uint64
}

// ServiceName returns the service that the route leads to.
func (r *Route) ServiceName() model.MeshName {
	return model.MeshName{Namespace: r.Namespace, Name: r.Service}
}

// String names the route as a message would.
func (r *Route) String() string {
	if r.Host == "" && r.Path == "" && r.Router != "" {
		return cmp.Or(r.Rule, r.Router)
	}
	return cmp.Or(r.Host, "*") + cmp.Or(r.Path, "/")
}

// NeedsTLS reports whether the route has asked never to be served in plain text.
func (r *Route) NeedsTLS() bool { return r.Certificate != "" && r.Certificate != CertificateNone }

// Enters reports whether an ingress with these entry points may serve the route.
func (r *Route) Enters(entryPoints []string) bool {
	return len(r.EntryPoints) == 0 || slices.ContainsFunc(r.EntryPoints, func(name string) bool { return slices.Contains(entryPoints, name) })
}

// Context is what the reading of tags takes from the configuration of the ingress.
type Context struct {
	DefaultDomain string   `json:",omitempty"`
	Middlewares   []string `json:",omitempty"`
}

// Of returns the routes of a service's blocks and tags. A route that several declare is the first's.
func Of(service model.MeshName, blocks []*model.ServiceRoute, tags []string, in Context) (routes []*Route) {
	var all []*Route
	for _, block := range blocks {
		all = append(all, ofBlock(block))
	}
	seen := map[string]bool{}
	for _, r := range slices.Concat(all, ofTraefik(service.Name, tags, in), ofFabio(tags)) {
		r.Namespace, r.Service = service.Namespace, service.Name
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Service, r.Source, r.Router, r.Host, r.Path, r.Rule}))
		r.ID = hex.EncodeToString(sum[:12])
		if !seen[r.ID] {
			seen[r.ID], routes = true, append(routes, r)
		}
	}
	return routes
}

// IsTag reports whether a tag can make a route.
func IsTag(tag string) bool {
	tag = strings.TrimSpace(tag)
	return strings.HasPrefix(tag, fabioPrefix) || len(tag) > len(traefikPrefix) && strings.EqualFold(tag[:len(traefikPrefix)], traefikPrefix)
}

func ofBlock(block *model.ServiceRoute) *Route {
	r := &Route{
		Source: FromBlock, Host: NormalHost(block.Host), Path: strings.TrimRight(block.Path, "/"),
		Certificate: block.Certificate, Variable: block.CertificateVariable, CanaryShare: block.CanaryShare, AccessLog: block.AccessLog,
	}
	r.Priority = priorityOf(r.Host, r.Path)
	if block.Protocol == HTTP2 {
		r.Protocol = HTTP2
	}
	if r.Variable != "" {
		r.Certificate = CertificateVariable
	}
	if block.StripPrefix {
		r.Middlewares = []Middleware{{Kind: "stripprefix", Options: map[string]string{"prefixes": r.Path}}}
	}
	if err := CheckHost(r.Host); r.Host != "" && err != nil {
		r.Host, r.Unsupported = "", err.Error()
	}
	return r
}

// priorityOf ranks a route as Traefik would the same rule, by its length, but for putting exact names before wider ones.
func priorityOf(host, path string) int {
	const wider = 10_000
	length := len("Host(``)") + len(host)
	if path != "" {
		length += len(" && PathPrefix(``)") + len(path)
	}
	switch {
	case host == "":
		return length - 2*wider
	case IsWildcard(host):
		return length - wider
	}
	return length
}

// NormalHost returns a host name as routes are looked up by it.
func NormalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// IsWildcard reports whether a host name stands for all below a domain.
func IsWildcard(host string) bool { return strings.HasPrefix(host, "*.") }

// CheckHost refuses what no request could have as its host name.
func CheckHost(host string) error {
	if _, err := netip.ParseAddr(host); err == nil {
		return nil
	}
	for label := range strings.SplitSeq(strings.TrimPrefix(host, "*."), ".") {
		odd := strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
		if odd || label == "" || len(label) > 63 || len(host) > 253 {
			return fmt.Errorf(`%.260q is not a host name such as "shop.example.com" or "*.example.com": `+
				"write it in ASCII, with no scheme, port or path", host)
		}
	}
	return nil
}

// Covering returns the wildcards that stand for a host name, the nearest first.
func Covering(host string) (wildcards []string) {
	for rest := strings.TrimPrefix(host, "*."); ; {
		_, domain, found := strings.Cut(rest, ".")
		if !found {
			return wildcards
		}
		wildcards, rest = append(wildcards, "*."+domain), domain
	}
}

// HostsKey is the key of a namespace's meta that limits it to some host names, separated by commas.
const HostsKey = "route_hosts"

// Allows reports whether a namespace, which may be nil, may route a host name. One that is limited must name a host.
func Allows(namespace *model.Namespace, host string) bool {
	list, limited := model.Val(namespace).Meta[HostsKey]
	for entry := range strings.SplitSeq(list, ",") {
		entry = NormalHost(strings.TrimSpace(entry))
		if entry == "*" || host != "" && (entry == host || slices.Contains(Covering(host), entry)) {
			return true
		}
	}
	return !limited
}

// LocalName is the name under which a -dev agent also serves a service's routes.
func LocalName(service model.MeshName) string {
	if service.Namespace == "default" {
		return NormalHost(service.Name + ".localhost")
	}
	return NormalHost(service.Name + "." + service.Namespace + ".localhost")
}
