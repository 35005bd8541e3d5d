package plan

import (
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/place"
)

// planOnEveryNode plans a group of a system or sysbatch job.
func (g *group) planOnEveryNode(members []*member) {
	g.state = model.Val(g.out.Deployment).TaskGroups[g.spec.Name]
	ask := g.Ask(g.Job, g.spec)
	all, open := g.nodeSlots(ask, members)
	g.slots = all
	g.tendHeirs(all)
	if len(open) == 0 && model.Val(g.spec.Count) > 0 && !slices.ContainsFunc(all, func(s *slot) bool { return s.holder != nil }) {
		g.out.Nowhere = append(g.out.Nowhere, g.spec)
	}

	// A node that takes no new work keeps what it has, in the version that it has.
	kept, outdated := g.compare(all)
	outdated = slices.DeleteFunc(outdated, func(s *slot) bool { return s.node == "" || s.heir != nil && s.heir.IsCanary() })
	total, canaries, work := 0, 0, len(kept)+len(outdated) > 0
	for _, s := range open {
		if s.holder != nil || g.HasRoom(ask, s.node) {
			total++
		}
		if s.live() && s.holder.IsCanary() && g.current(s.holder) {
			s.canary = g.state.AwaitsPromotion()
			canaries++
		} else if s.heir != nil && s.heir.IsCanary() {
			canaries++
		}
		work = work || !s.live()
	}
	if work {
		// In a system job, canary is a percentage of the nodes.
		wanted := min(len(outdated), (total*model.Val(model.Val(g.spec.Update).Canary)+99)/100)
		if g.Proven {
			wanted = 0
		}
		g.join(total, wanted)
	}
	limit := len(outdated)
	if g.is(model.DeploymentRunning) && g.state != nil && !g.waits {
		wanted := g.state.DesiredCanaries
		if g.state.AwaitsPromotion() {
			wanted = min(wanted, max(1, canaries+len(outdated)))
			// Where nothing runs, the new version is tried first.
			for _, s := range open {
				if s.holder == nil || s.holder.Finished() {
					s.canary = true
					if s.holder != nil || g.HasRoom(ask, s.node) {
						canaries++
					}
				}
			}
			limit = wanted - canaries
		}
		if total != g.state.DesiredTotal || wanted != g.state.DesiredCanaries {
			g.state = g.editDeployment().TaskGroups[g.spec.Name]
			g.state.DesiredTotal, g.state.DesiredCanaries = total, wanted
		}
	}
	g.updateInPlace(kept)
	g.drain(all)
	g.fill(open)
	g.roll(open, outdated, limit)
}

// nodeSlots returns a slot for each node that has or should have an allocation,
// and those of them whose node takes new work. Only the latter name their node.
func (g *group) nodeSlots(ask *place.Ask, members []*member) (all, open []*slot) {
	byNode := map[string]*slot{}
	slotOn := func(id string) *slot {
		if byNode[id] == nil {
			byNode[id] = &slot{}
			all = append(all, byNode[id])
		}
		return byNode[id]
	}
	for _, m := range members {
		g.seat(slotOn(m.NodeID), m)
	}
	keeps, wanted := ask.Keeper(), model.Val(g.spec.Count) > 0
	for _, s := range all {
		if s.holder == nil || g.waits {
			continue
		}
		if node := g.Node(s.holder.NodeID); !wanted {
			g.vacate(s, NotNeeded)
		} else if node == nil || !keeps(node) {
			g.vacate(s, Unsuited)
		}
	}
	if !wanted {
		return all, nil
	}
	for _, node := range g.Feasible(ask) {
		if s := slotOn(node.ID); s.holder != nil || keeps(node) {
			s.node = node.ID
			open = append(open, s)
		}
	}
	return all, open
}
