package cluster

import (
	"context"
	"slices"
	"sync"

	"caravan/internal/server/store"
)

// takingPart returns the other servers that the log reaches, or soon will:
// those that Raft lists, and those that are alive and so about to be added.
func (c *Cluster) takingPart() []Member {
	members := c.Others()
	for _, server := range c.Servers() {
		id := string(server.ID)
		if id == c.ID() || slices.ContainsFunc(members, func(m Member) bool { return m.ID == id }) {
			continue
		}
		member, known := c.Member(id)
		if !known {
			member = Member{ID: id, Name: id, RPCAddr: string(server.Address)}
		}
		members = append(members, member)
	}
	return members
}

// Behind returns the servers that are not known to read a format.
func (c *Cluster) Behind(level int) []Member {
	return slices.DeleteFunc(c.takingPart(), func(m Member) bool { return m.Status == Alive && m.Level >= level })
}

// CommonLevel asks every server for the newest format that it reads, and returns the lowest.
// One that does not answer counts as the oldest, since it may come back as any release.
func (c *Cluster) CommonLevel(ctx context.Context) int {
	others := c.takingPart()
	levels := make([]int, len(others))
	var asking sync.WaitGroup
	for i, member := range others {
		asking.Go(func() {
			answer, err := c.Join(ctx, member.RPCAddr)
			if err == nil && answer.ID == member.ID {
				levels[i] = answer.Level
			}
		})
	}
	asking.Wait()
	return max(1, slices.Min(append(levels, store.NewestLevel)))
}
