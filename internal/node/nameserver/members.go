package nameserver

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"caravan/internal/model"
)

// clusterDomain ends the full name of a group on the cluster network: GROUP.JOB[.NAMESPACE].
const clusterDomain = ".cluster.nomad"

// members are the allocations on the cluster network.
type members struct {
	byID map[string]*model.ClusterMember
	// short is by namespace and name, and full by GROUP.JOB.NAMESPACE. Names are in lower case.
	short map[[2]string][]*model.ClusterMember
	full  map[string][]*model.ClusterMember
}

func newMembers(all []*model.ClusterMember) *members {
	index := &members{map[string]*model.ClusterMember{}, map[[2]string][]*model.ClusterMember{}, map[string][]*model.ClusterMember{}}
	for _, m := range all {
		index.byID[m.AllocID] = m
		if m.Standing < 0 {
			continue
		}
		full := strings.ToLower(m.Group + "." + m.JobID + "." + m.Namespace)
		index.full[full] = append(index.full[full], m)
		for _, name := range append([]string{m.Group}, m.Aliases...) {
			key := [2]string{m.Namespace, strings.ToLower(name)}
			index.short[key] = append(index.short[key], m)
		}
	}
	return index
}

// named returns the members that an asker means by a name. Those of its own job come before those of a segment that it shares.
func (index *members) named(asker *model.ClusterMember, name string) []*model.ClusterMember {
	if full, ok := strings.CutSuffix(name, clusterDomain); ok {
		if own := index.full[full+"."+strings.ToLower(asker.Namespace)]; own != nil {
			return slices.Clone(own)
		}
		return slices.Clone(index.full[full])
	}
	var own, shared []*model.ClusterMember
	for _, m := range index.short[[2]string{asker.Namespace, name}] {
		if m.JobID == asker.JobID && asker.Neighbours(m) {
			own = append(own, m)
		} else if asker.SharesSegment(m) {
			shared = append(shared, m)
		}
	}
	if own != nil {
		return own
	}
	return shared
}

// answerMember returns nil unless the allocation that asks is a member, and knows others by that name.
func (s *Server) answerMember(request *dns.Msg, allocID string) *dns.Msg {
	if allocID == "" || !s.awaitDirectory() {
		return nil
	}
	index, q := s.zone.Load().members(), request.Question[0]
	asker := index.byID[allocID]
	if asker == nil {
		return nil
	}
	found := index.named(asker, strings.ToLower(strings.TrimSuffix(q.Name, ".")))
	if len(found) == 0 {
		return nil
	}
	best := slices.MaxFunc(found, func(a, b *model.ClusterMember) int { return a.Standing - b.Standing }).Standing
	found = slices.DeleteFunc(found, func(m *model.ClusterMember) bool { return m.Standing < best })
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	for _, m := range found[:min(len(found), maxAnswers)] {
		reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, m.Address)
	}
	reply.Answer = dns.Dedup(reply.Answer, nil)
	return reply
}
