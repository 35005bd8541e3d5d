// Package mesh holds the rules that servers, nodes and the CLI share: how a
// service is named, and which intention decides a connection.
package mesh

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"caravan/internal/model"
)

// Any, in an intention, matches every service or namespace.
const Any = "*"

// ParseName reads "SERVICE" in a namespace, "NAMESPACE/SERVICE", "NAMESPACE/*", or "*" for every service everywhere.
func ParseName(text, namespace string) (model.MeshName, error) {
	name := model.MeshName{Namespace: cmp.Or(namespace, "default"), Name: text}
	if before, after, ok := strings.Cut(text, "/"); ok {
		name = model.MeshName{Namespace: before, Name: after}
	} else if text == Any {
		name.Namespace = Any
	}
	return name, CheckName(name)
}

// CheckName refuses what cannot be the source or destination of an intention.
func CheckName(n model.MeshName) error {
	for _, part := range []string{n.Namespace, n.Name} {
		odd := strings.ContainsFunc(part, func(c rune) bool { return c <= ' ' || c == '/' || c == '*' })
		if part == "" || len(part) > 256 || odd && part != Any {
			return fmt.Errorf("%.300q is not SERVICE, NAMESPACE/SERVICE, NAMESPACE/* or *; a wildcard stands for a whole name",
				n.Namespace+"/"+n.Name)
		}
	}
	if n.Namespace == Any && n.Name != Any {
		return fmt.Errorf("*/%s names one service in every namespace; name the namespace, or use *", n.Name)
	}
	return nil
}

// Format writes a name as ParseName reads it in the default namespace.
func Format(n model.MeshName) string {
	if n.Namespace == Any || n.Namespace == "default" && n.Name != Any {
		return n.Name
	}
	return n.Namespace + "/" + n.Name
}

// Precedence ranks as Consul does: by how exact the destination is, and then the source.
func Precedence(source, destination model.MeshName) int {
	exactness := func(n model.MeshName) int {
		switch {
		case n.Namespace == Any:
			return 0
		case n.Name == Any:
			return 1
		}
		return 2
	}
	return 3*exactness(destination) + exactness(source) + 1
}

// Policy is a set of intentions, ready to judge connections.
type Policy struct {
	intentions   map[[2]model.MeshName]*model.Intention
	defaultAllow bool
}

// NewPolicy indexes intentions.
func NewPolicy(intentions []*model.Intention, defaultAllow bool) Policy {
	p := Policy{map[[2]model.MeshName]*model.Intention{}, defaultAllow}
	for _, intention := range intentions {
		p.intentions[[2]model.MeshName{intention.Source, intention.Destination}] = intention
	}
	return p
}

// Check says whether source may connect to destination.
func (p Policy) Check(source, destination model.MeshName) model.IntentionCheck {
	widening := func(n model.MeshName) [3]model.MeshName {
		return [3]model.MeshName{n, {Namespace: n.Namespace, Name: Any}, {Namespace: Any, Name: Any}}
	}
	check := model.IntentionCheck{Source: source, Destination: destination, Allowed: p.defaultAllow}
	for _, to := range widening(destination) {
		for _, from := range widening(source) {
			check.Intention = p.intentions[[2]model.MeshName{from, to}]
			if check.Intention != nil {
				check.Allowed = check.Intention.Action == model.IntentionAllow
				return check
			}
		}
	}
	return check
}

// Refusal explains a check that does not allow, with the command that would.
func Refusal(check model.IntentionCheck) model.Problem {
	from, to := Format(check.Source), Format(check.Destination)
	reason, flag := "with ACLs on, it denies what no intention allows", ""
	if i := check.Intention; i != nil {
		reason = fmt.Sprintf("the intention %s => %s denies them", Format(i.Source), Format(i.Destination))
		if i.Source == check.Source && i.Destination == check.Destination {
			flag = "-replace "
		}
	}
	return model.Problem{
		Kind: ProblemKind, Message: fmt.Sprintf("the mesh refuses connections from %s to %s: %s", from, to, reason),
		Cure: fmt.Sprintf("To allow them, run: caravan intention create %s-allow %s %s", flag, from, to),
	}
}

// ProblemKind marks the mesh's problems.
const ProblemKind = "mesh"

// Identity returns a service's SPIFFE ID.
func Identity(trustDomain string, n model.MeshName) *url.URL {
	return &url.URL{Scheme: "spiffe", Host: trustDomain, Path: "/ns/" + n.Namespace + "/svc/" + n.Name}
}

// NameOf returns the service that a certificate names. It does not verify the certificate.
func NameOf(certificate *x509.Certificate) (model.MeshName, error) {
	if len(certificate.URIs) == 1 && certificate.URIs[0].Scheme == "spiffe" {
		if parts := strings.Split(certificate.URIs[0].Path, "/"); len(parts) == 5 && parts[1] == "ns" && parts[3] == "svc" {
			return model.MeshName{Namespace: parts[2], Name: parts[4]}, nil
		}
	}
	return model.MeshName{}, errors.New("the certificate names no service")
}

// VirtualRange holds the addresses of NAME.virtual.consul. They are reserved, and never routed.
func VirtualRange() netip.Prefix { return netip.MustParsePrefix("240.0.0.0/5") }

// VirtualAddress returns a service's address, which every node derives alike.
// An empty namespace stands for that of whoever connects.
func VirtualAddress(n model.MeshName) netip.Addr {
	sum := sha256.Sum256([]byte(strings.ToLower(n.Namespace + "/" + n.Name)))
	return netip.AddrFrom4([4]byte{240 | sum[0]&7, sum[1], sum[2], sum[3]})
}

// Upstream is a service that another reaches through a port of its own allocation.
type Upstream struct {
	Destination    model.MeshName
	Datacenter     string // empty is any
	Address        string // to listen on
	Port           int
	MaxConnections uint32 // zero is no limit
	// Socket, if set, takes the place of the address and the port.
	Socket, SocketMode string
}

// Upstreams returns those of a sidecar or of an ingress gateway, before interpolation.
func Upstreams(s *model.Service, namespace string) (all []Upstream) {
	for _, u := range model.Val(model.Val(s.Sidecar()).Proxy).Upstreams {
		if u.LocalBindPort > 0 || u.LocalBindSocketPath != "" {
			all = append(all, Upstream{
				Destination: model.MeshName{Namespace: cmp.Or(u.DestinationNamespace, namespace), Name: u.DestinationName},
				Datacenter:  u.Datacenter, Address: cmp.Or(u.LocalBindAddress, "127.0.0.1"), Port: u.LocalBindPort,
				Socket: u.LocalBindSocketPath, SocketMode: u.LocalBindSocketMode,
			})
		}
	}
	gateway := model.Val(model.Val(s.Connect).Gateway)
	for _, listener := range model.Val(gateway.Ingress).Listeners {
		if len(listener.Services) == 0 {
			continue
		}
		first := listener.Services[0]
		u := Upstream{
			Destination: model.MeshName{Namespace: namespace, Name: first.Name}, Port: listener.Port,
			MaxConnections: model.Val(first.MaxConnections),
		}
		for _, bind := range model.Val(gateway.Proxy).EnvoyGatewayBindAddresses {
			if bind.Port == listener.Port {
				u.Address = bind.Address
			}
		}
		all = append(all, u)
	}
	return all
}

// Joins reports whether a service takes part in the mesh, and so has a certificate.
func Joins(s *model.Service) bool {
	return s.Sidecar() != nil || model.Val(model.Val(s.Connect).Gateway).Ingress != nil || len(s.Linked()) > 0
}

// IsEnvoyMeta reports whether a meta key is one of those that configure Envoy under Nomad.
func IsEnvoyMeta(key string) bool {
	name, ok := strings.CutPrefix(key, "connect.")
	return ok && (strings.HasSuffix(name, "_image") || name == "log_level" || name == "proxy_concurrency" ||
		strings.HasPrefix(name, "transparent_proxy."))
}

// Ingress is the name under which the ingress connects to services of the mesh. No job can take it.
func Ingress() model.MeshName { return model.MeshName{Namespace: "default", Name: "caravan-ingress"} }

// SharedPlace returns where a path lies below the allocation's shared folder, if it does.
func SharedPlace(written string) (place string, inside bool) {
	for _, prefix := range []string{"${NOMAD_ALLOC_DIR}/", "/alloc/", "alloc/", "../alloc/"} {
		if place, found := strings.CutPrefix(written, prefix); found {
			return path.Clean(place), fs.ValidPath(path.Clean(place)) && path.Clean(place) != "."
		}
	}
	return "", false
}

// SocketMode reads an upstream's local_bind_socket_mode. By default every task of the group may connect.
func SocketMode(text string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(cmp.Or(text, "666"), 8, 9)
	if err != nil {
		return 0, fmt.Errorf(`local_bind_socket_mode %q is not a mode such as "0660"`, text)
	}
	return fs.FileMode(mode), nil
}
