//go:build linux

package docker

import (
	"slices"
	"strconv"
	"strings"
)

// nameTraefiksPort adds the labels that give Traefik the task's port. It would take the lowest
// that the engine lists, and an engine lists none for a container that shares another's network.
func (t *imageTask) nameTraefiksPort(container string, labels map[string]string) {
	var ports []int
	for _, p := range t.mappedPorts() {
		ports = append(ports, p.Inner())
	}
	if len(ports) == 0 {
		return
	}
	services := map[string]map[string]bool{} // by protocol and name, whether it has its address
	for label := range labels {
		parts := strings.SplitN(label, ".", 5) // traefik.PROTOCOL.services.NAME.SETTING
		if len(parts) < 5 || parts[0] != "traefik" || parts[2] != "services" && parts[2] != "routers" {
			continue
		}
		protocol, name, setting := parts[1], parts[3], strings.ToLower(parts[4])
		if services[protocol] == nil {
			services[protocol] = map[string]bool{}
		}
		if parts[2] == "services" {
			needsPort := strings.HasPrefix(setting, "loadbalancer.") && setting != "loadbalancer.server.port" &&
				setting != "loadbalancer.server.url"
			services[protocol][name] = services[protocol][name] || !needsPort
		}
	}
	if len(services) == 0 {
		services["http"] = nil
	}
	for protocol, named := range services {
		if len(named) == 0 {
			named = map[string]bool{strings.NewReplacer(".", "-", "_", "-").Replace(container): false} // Traefik's own choice
		}
		for name, complete := range named {
			if !complete {
				labels["traefik."+protocol+".services."+name+".loadbalancer.server.port"] = strconv.Itoa(slices.Min(ports))
			}
		}
	}
}
