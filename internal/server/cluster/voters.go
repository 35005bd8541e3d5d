package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// The keys of a server's Meta in the autopilot's state.
const (
	metaZone     = "zone"
	metaNonVoter = "non-voter"
)

const nodeReader autopilot.NodeType = "read-replica"

// voting is what the autopilot's configuration says beyond the library's own settings.
type voting struct{ zones bool }

// promoter decides which servers vote.
type promoter struct{ autopilot.StablePromoter }

func neverVotes(s *autopilot.ServerState) bool { return s.Server.Meta[metaNonVoter] == "true" }

func (*promoter) GetNodeTypes(_ *autopilot.Config, state *autopilot.State) map[raft.ServerID]autopilot.NodeType {
	types := map[raft.ServerID]autopilot.NodeType{}
	for id, s := range state.Servers {
		types[id] = autopilot.NodeVoter
		if neverVotes(s) {
			types[id] = nodeReader
		}
	}
	return types
}

func (*promoter) CalculatePromotionsAndDemotions(conf *autopilot.Config, state *autopilot.State) autopilot.RaftChanges {
	rules, _ := conf.Ext.(voting)
	var all []candidate
	for id, s := range state.Servers {
		c := candidate{id: id, votes: s.HasVotingRights(), leads: id == state.Leader, never: neverVotes(s)}
		c.fit = c.leads || c.votes && s.Health.Healthy || s.Health.IsStable(time.Now(), state.ServerStabilizationTime(conf))
		if rules.zones {
			c.zone = s.Server.Meta[metaZone]
		}
		all = append(all, c)
	}
	return chooseVoters(all)
}

// candidate is a server, as far as its vote is concerned.
type candidate struct {
	id   raft.ServerID
	zone string
	// fit says that it is healthy, and has been for long enough unless it votes already.
	fit, votes, leads, never bool
}

// merit orders the servers of a zone. Those that vote come before their equals, so that little changes.
func (c candidate) merit() (merit int) {
	for _, holds := range []bool{c.leads, c.fit, c.votes} {
		merit *= 2
		if holds {
			merit++
		}
	}
	return merit
}

// chooseVoters gives a vote to each server with no zone, and to one in each zone. A zone with no fit
// server lends its vote to a spare of another, and spares also make up three voters if there are fewer zones.
func chooseVoters(all []candidate) (changes autopilot.RaftChanges) {
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(b.merit()-a.merit(), cmp.Compare(a.id, b.id)) })
	chosen, zones := map[raft.ServerID]bool{}, map[string]bool{}
	var spares []candidate
	seats := 0
	for _, c := range all {
		if c.never && !c.leads || !c.fit && !c.votes {
			continue
		}
		isFirst := c.zone == "" || !zones[c.zone]
		zones[c.zone] = true
		if isFirst {
			seats++
		}
		if isFirst && (c.fit || c.zone == "") {
			chosen[c.id] = true
		} else {
			spares = append(spares, c)
		}
	}
	for _, c := range spares {
		if len(chosen) < max(seats, fewestKept) {
			chosen[c.id] = true
		}
	}
	for _, c := range all {
		if chosen[c.id] && !c.votes {
			changes.Promotions = append(changes.Promotions, c.id)
		} else if !chosen[c.id] && c.votes {
			changes.Demotions = append(changes.Demotions, c.id)
		}
	}
	if len(changes.Promotions) > 0 {
		changes.Demotions = nil // in the next round, so that there are never too few
	}
	return changes
}
