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
	return "", false
}

func (h *host) taken(p port) bool {
	return h.portsHeld[p] > 0 || slices.ContainsFunc(h.reserved, func(r portRange) bool {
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

func (h *host) lacksPorts(ask *Ask) string {
	for _, p := range ask.ports {
		if p.Value > 0 && !p.IgnoreCollision {
			if ip, _ := addressOn(h.node, p.HostNetwork); h.taken(port{ip, p.Value}) {
				return fmt.Sprintf("%s%s=%d", portCollision, p.Label, p.Value)
			}
		}
	}
	from, free := h.dynamicRange()
	last := from + free - 1
	for _, r := range h.reserved {
		free -= max(0, min(r.to, last)-max(r.from, from)+1)
	}
	// Only a range that is nearly used up is worth a search.
	if free-len(h.portsHeld) < len(ask.ports) && h.pickPorts(ask, nil) == nil {
		return lacksDynamicPorts
	}
	return ""
}

// pickPorts returns a port for each that is asked for, or nil if the range has
// run out. With no source of chance it takes the lowest.
func (h *host) pickPorts(ask *Ask, chance *rand.Rand) []port {
	picked := make([]port, len(ask.ports))
	for i, p := range ask.ports {
		ip, _ := addressOn(h.node, p.HostNetwork)
		picked[i] = port{ip, p.Value}
	}
	from, count := h.dynamicRange()
	for i := range picked {
		start := 0
		if chance != nil && count > 0 {
			start = chance.IntN(count)
		}
		for step := 0; picked[i].number == 0; step++ {
			if step == count {
				return nil
			}
			if next := (port{picked[i].ip, from + (start+step)%count}); !h.taken(next) && !slices.Contains(picked, next) {
				picked[i] = next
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
