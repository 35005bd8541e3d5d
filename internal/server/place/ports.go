package place

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
)

const (
	defaultHostNetwork = "default"
	minDynamicPort     = 20000
	maxDynamicPort     = 32000

	lacksDynamicPorts = "network: dynamic port selection failed"
	portCollision     = "network: reserved port collision "
)

type port struct {
	ip     string
	number int
}

// portRange is ports that a node keeps for itself, on one address or (with none) on all.
type portRange struct {
	ip       string
	from, to int
}

// ports is the resource of networks, and of the ports on a node's addresses.
type ports struct{}

type portStock struct {
	reserved []portRange
	held     map[port]int
}

var (
	refusedNetwork = &reason{
		message: "network mode %q is not offered by %s",
		cure:    "The bridge and the cluster network need a client that runs as root; a cni/ mode needs its file in cni_config_dir.",
	}
	refusedHostNetwork = &reason{message: "%s on %s", cure: "Add a host_network block of that name to a client's configuration."}
)

func (ports) describe(h *host) { h.ports.reserved = reservedPorts(h.node) }

func (ports) count(h *host, a *model.Allocation, n int) {
	for _, p := range a.AllocatedResources.Shared.Ports {
		bump(&h.ports.held, port{p.HostIP, p.Value}, n)
	}
	for _, task := range a.AllocatedResources.Tasks {
		for _, network := range task.Networks {
			for _, p := range network.Ports() {
				bump(&h.ports.held, port{network.IP, p.Value}, n)
			}
		}
	}
}

type portDemand struct {
	group *model.TaskGroup
	// ports lists those of the group's networks, then those of each task's.
	ports []model.Port
}

func (ports) demand(ask *Ask) demand {
	d := &portDemand{group: ask.group}
	networks := len(d.group.Networks)
	for _, network := range d.group.Networks {
		d.ports = append(d.ports, network.Ports()...)
	}
	for _, task := range d.group.Tasks {
		networks += len(task.Resources.Networks)
		for _, network := range task.Resources.Networks {
			for _, p := range network.Ports() {
				p.HostNetwork = "" // the old form has one address for all its ports
				d.ports = append(d.ports, p)
			}
		}
	}
	if networks == 0 {
		return nil
	}
	return d
}

func (d *portDemand) refusal(h *host) *refusal {
	if mode := d.group.NetworkMode(); mode != model.NetworkModeHost && mode != model.NetworkModeNone {
		offered := model.Val(h.node.NodeResources).Networks
		if !slices.ContainsFunc(offered, func(n *model.NetworkResource) bool { return n.Mode == mode }) {
			return &refusal{refusedNetwork, "missing network", mode}
		}
	}
	for _, p := range d.ports {
		if _, ok := addressOn(h.node, p.HostNetwork); !ok {
			missing := fmt.Sprintf("missing host network %q for port %q", p.HostNetwork, p.Label)
			return &refusal{refusedHostNetwork, missing, missing}
		}
	}
	return nil
}

func (d *portDemand) conflict(*host, int) *refusal { return nil }

func (d *portDemand) grant(h *host, to *grant) {
	picked := d.pick(h, to.chance)
	for _, network := range d.group.Networks {
		offer, rest := granted(network, h.node, picked)
		for i, p := range offer.Ports() {
			mapping := model.PortMapping{Label: p.Label, Value: p.Value, To: p.To, HostIP: picked[i].ip, IgnoreCollision: p.IgnoreCollision}
			to.Shared.Ports = append(to.Shared.Ports, mapping)
		}
		to.Shared.Networks, picked = append(to.Shared.Networks, offer), rest
	}
	for _, task := range d.group.Tasks {
		share := to.Tasks[task.Name]
		for _, network := range task.Resources.Networks {
			var offer *model.NetworkResource
			offer, picked = granted(network, h.node, picked)
			share.Networks = append(share.Networks, offer)
		}
	}
}

func (d *portDemand) explain(dimension string, hosts []*host) model.Problem {
	if dimension == lacksDynamicPorts {
		return model.Problem{
			Message: "no dynamic port is left on " + names(hosts), Cure: "Widen min_dynamic_port to max_dynamic_port, or add a node.",
		}
	}
	return model.Problem{
		Message: fmt.Sprintf("static port %s is in use or reserved on %s", strings.TrimPrefix(dimension, portCollision), names(hosts)),
		Cure:    "A node has each static port once: use a dynamic port, stop what holds it or add a node.",
	}
}

func reservedPorts(node *model.Node) []portRange {
	ranges := parseRanges("", model.Val(node.ReservedResources).Networks.ReservedHostPorts)
	for _, network := range model.Val(node.NodeResources).NodeNetworks {
		for _, address := range network.Addresses {
			ranges = append(ranges, parseRanges(address.Address, address.ReservedPorts)...)
		}
	}
	return ranges
}

// parseRanges reads "22,8000-8100". The node has checked the text.
func parseRanges(ip, text string) (ranges []portRange) {
	for part := range strings.SplitSeq(text, ",") {
		first, last, _ := strings.Cut(part, "-")
		from, _ := strconv.Atoi(strings.TrimSpace(first))
		to, _ := strconv.Atoi(strings.TrimSpace(last))
		if from > 0 {
			ranges = append(ranges, portRange{ip, from, max(from, to)})
		}
	}
	return ranges
}

// addressOn returns a node's address on a host network, whose name may be a ${...} target.
func addressOn(node *model.Node, hostNetwork string) (string, bool) {
	name, _ := Resolve(cmp.Or(hostNetwork, defaultHostNetwork), node)
	if node.NodeResources == nil {
		return "", false
	}
	for _, network := range node.NodeResources.NodeNetworks {
		for _, address := range network.Addresses {
			if address.Alias == name {
				return address.Address, true
			}
		}
	}
	if networks := node.NodeResources.Networks; name == defaultHostNetwork && len(networks) > 0 {
		return networks[0].IP, true
	}
	if name == model.LoopbackNetwork {
		return "127.0.0.1", true
	}
	return "", false
}

func (h *host) taken(p port) bool {
	return h.ports.held[p] > 0 || slices.ContainsFunc(h.ports.reserved, func(r portRange) bool {
		return r.from <= p.number && p.number <= r.to && (r.ip == "" || r.ip == p.ip)
	})
}

func (h *host) dynamicRange() (from, count int) {
	resources := h.node.NodeResources
	if resources == nil {
		return 0, 0
	}
	from = cmp.Or(resources.MinDynamicPort, minDynamicPort)
	return from, max(0, cmp.Or(resources.MaxDynamicPort, maxDynamicPort)-from+1)
}

func (d *portDemand) lacks(h *host) string {
	for _, p := range d.ports {
		if p.Value > 0 && !p.IgnoreCollision {
			if ip, _ := addressOn(h.node, p.HostNetwork); h.taken(port{ip, p.Value}) {
				return fmt.Sprintf("%s%s=%d", portCollision, p.Label, p.Value)
			}
		}
	}
	from, free := h.dynamicRange()
	last := from + free - 1
	for _, r := range h.ports.reserved {
		free -= max(0, min(r.to, last)-max(r.from, from)+1)
	}
	// Only a range that is nearly used up is worth a search.
	if free-len(h.ports.held) < len(d.ports) && d.pick(h, nil) == nil {
		return lacksDynamicPorts
	}
	return ""
}

// pick returns a port for each that is asked for, or nil if the range has
// run out. With no source of chance it takes them in order.
func (d *portDemand) pick(h *host, chance *rand.Rand) []port {
	picked, mine := make([]port, len(d.ports)), make(map[port]bool, len(d.ports))
	for i, p := range d.ports {
		ip, _ := addressOn(h.node, p.HostNetwork)
		picked[i] = port{ip, p.Value}
		mine[picked[i]] = true
	}
	from, count := h.dynamicRange()
	start := 0
	for i := range picked {
		if chance != nil && count > 0 {
			start = chance.IntN(count)
		}
		for step := 0; picked[i].number == 0; step++ {
			if step == count {
				return nil
			}
			if next := (port{picked[i].ip, from + (start+step)%count}); !h.taken(next) && !mine[next] {
				picked[i], mine[next] = next, true
				start += step
			}
		}
	}
	return picked
}

// granted returns a network with its ports filled in from the front of picked, and the rest of picked.
func granted(network *model.NetworkResource, node *model.Node, picked []port) (*model.NetworkResource, []port) {
	offer := *network
	offer.IP, _ = addressOn(node, defaultHostNetwork)
	offer.ReservedPorts, offer.DynamicPorts = slices.Clone(network.ReservedPorts), slices.Clone(network.DynamicPorts)
	for _, ports := range [][]model.Port{offer.ReservedPorts, offer.DynamicPorts} {
		for i := range ports {
			ports[i].Value, picked = picked[0].number, picked[1:]
			if ports[i].To == -1 {
				ports[i].To = ports[i].Value
			}
		}
	}
	return &offer, picked
}
