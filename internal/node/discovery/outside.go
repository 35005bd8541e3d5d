//go:build linux

package discovery

import (
	"fmt"
	"path/filepath"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/launch"
	"caravan/internal/node/relay"
)

// onSocket moves an upstream's listener to its Unix socket. It fails for a path that the job was warned of.
func (p *planner) onSocket(l *relay.Listener, u mesh.Upstream) bool {
	place, inside := mesh.SharedPlace(p.scope.Expand(u.Socket))
	mode, err := mesh.SocketMode(u.SocketMode)
	l.Listen, l.Socket = place, &relay.Socket{Folder: p.in.Dirs().Shared(), Mode: mode}
	return inside && err == nil
}

// addTerminating has a gateway take the mesh's connections in the name of each service behind it.
func (p *planner) addTerminating(s *model.Service) error {
	for n, linked := range s.Linked() {
		port, name := p.port(model.ConnectTerminatingPort(s.Name, n)), p.scope.Expand(linked.Name)
		if port.Host == 0 || name == mesh.Any { // version 1 stored the job, or it was warned of
			continue
		}
		outside := &relay.Outside{Folder: p.in.Dirs().Shared(), SNI: p.scope.Expand(linked.SNI)}
		for into, written := range map[*string]string{&outside.CA: linked.CAFile, &outside.Cert: linked.CertFile, &outside.Key: linked.KeyFile} {
			*into = p.scope.Expand(written)
			if place, inside := mesh.SharedPlace(*into); inside {
				*into = place
			} else if written != "" && (!filepath.IsAbs(*into) || into != &outside.CA && !p.in.Alloc.Job.MayReachHost()) {
				return fmt.Errorf("%q must be below ${NOMAD_ALLOC_DIR}, or be the absolute path of a file on the node; "+
					"a certificate or key there needs the capability host-access", written)
			}
		}
		listen := hostPort("", port.Inner())
		if p.in.Group().NetworkMode() == model.NetworkModeHost {
			listen = hostPort(port.HostIP, port.Host)
		}
		p.listeners = append(p.listeners, relay.Listener{
			Kind: relay.Inbound, Listen: listen, Service: model.MeshName{Namespace: p.in.Alloc.Namespace, Name: name}, Outside: outside,
		})
	}
	return nil
}

// Terminates returns the host and port at which the mesh reaches each service behind a gateway. It is nil for any other.
func Terminates(in launch.Input, s *model.Service) (addresses map[string]string) {
	p := &planner{in: in, scope: in.Scope()}
	for n, linked := range s.Linked() {
		if port := p.port(model.ConnectTerminatingPort(s.Name, n)); port.Host != 0 && linked.Name != mesh.Any {
			if addresses == nil {
				addresses = map[string]string{}
			}
			addresses[p.scope.Expand(linked.Name)] = hostPort(port.HostIP, port.Host)
		}
	}
	return addresses
}
