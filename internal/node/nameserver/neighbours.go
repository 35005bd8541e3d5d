package nameserver

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// Neighbour is a container on a named network, whose names the others there can ask for.
type Neighbour struct {
	Network          string
	Addresses, Names []string
}

type neighbours struct {
	mu   sync.RWMutex
	byID map[string]*Neighbour
}

// SetNeighbour adds one, or with nil removes it.
func (s *Server) SetNeighbour(id string, n *Neighbour) {
	s.neighbours.mu.Lock()
	defer s.neighbours.mu.Unlock()
	delete(s.neighbours.byID, id)
	if n != nil {
		s.neighbours.byID[id] = n
	}
}

// answer returns nil unless the client is on a named network that has the name.
func (all *neighbours) answer(request *dns.Msg, client netip.Addr) (reply *dns.Msg) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	network, q := "", request.Question[0]
	for _, n := range all.byID {
		if n.Addresses[0] == client.String() {
			network = n.Network
		}
	}
	asked := func(name string) bool { return strings.EqualFold(dns.Fqdn(name), q.Name) }
	for _, n := range all.byID {
		if n.Network != network || !slices.ContainsFunc(n.Names, asked) {
			continue
		}
		if reply == nil {
			reply = new(dns.Msg).SetReply(request)
			reply.Authoritative, reply.RecursionAvailable = true, true
		}
		for _, address := range n.Addresses {
			if address != "" {
				reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, address)
			}
		}
	}
	return reply
}
