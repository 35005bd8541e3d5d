package directory

import (
	"cmp"
	"strings"

	"caravan/internal/feature/clusternet"
	"caravan/internal/feature/mesh"
	"caravan/internal/feature/services"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/feed"
	"caravan/internal/server/store"
)

// The kinds of entry. A key is a kind and the key of a row.
const (
	kindInstance  = "instance"
	kindNode      = "node"
	kindIntention = "intention"
	kindName      = "name"
	kindJob       = "job"
	kindPeer      = "peer"
	kindMember    = "member"
	// separator is in no name.
	separator = "\x00"
)

func key(parts ...string) string { return strings.Join(parts, separator) }

func newFeed(s *server.Server) *feed.Feed {
	return feed.New(s.Store, feed.Source{
		Keys: allKeys, Touched: touched, Timed: []string{link.DirectoryHead}, // servers come and go
		Value: func(state *store.State, key string) any {
			if key == link.DirectoryHead {
				return head(state, s.Config(), s.Cluster.Members())
			}
			if found := part(state, strings.Split(key, separator)); found != nil {
				return found
			}
			return nil
		},
	})
}

func allKeys(state *store.State, touch func(string)) {
	touch(link.DirectoryHead)
	for s := range store.Services.All(state) {
		touch(key(kindInstance, s.Namespace, s.ServiceName, s.ID))
	}
	for n := range store.Nodes.All(state) {
		touch(key(kindNode, n.ID))
	}
	for i := range mesh.Intentions.All(state) {
		touch(key(kindIntention, i.Destination.Namespace, i.Destination.Name))
	}
	for p := range clusternet.Peers.All(state) {
		touch(key(kindPeer, p.NodeID))
	}
	for m := range clusternet.Members.All(state) {
		touch(key(kindMember, m.AllocID))
	}
	for name := range services.SharedNames(state) {
		touch(key(kindName, name))
	}
	for job := range store.Jobs.All(state) {
		if len(sleepersOf(job)) > 0 {
			touch(key(kindJob, job.Namespace, job.ID))
		}
	}
}

func touched(state *store.State, change store.Change, touch func(string)) {
	switch row := cmp.Or(change.New, change.Old).(type) {
	case *model.ServiceRegistration:
		touch(key(kindInstance, row.Namespace, row.ServiceName, row.ID))
		if change.New == nil || change.Old == nil {
			touch(key(kindName, strings.ToLower(row.ServiceName)))
		}
	case *model.ServiceClaim:
		touch(key(kindName, row.Name))
	case *model.Node:
		touch(key(kindNode, row.ID))
	case *model.Intention:
		touch(key(kindIntention, row.Destination.Namespace, row.Destination.Name))
	case *clusternet.Peer:
		touch(key(kindPeer, row.NodeID))
		touch(link.DirectoryHead)
	case *clusternet.Member:
		touch(key(kindMember, row.AllocID))
	case *model.Allocation:
		if clusternet.Members.Get(state, row.ID) != nil {
			touch(key(kindMember, row.ID))
		}
	case *model.MeshAuthority:
		touch(link.DirectoryHead)
	case *model.Job:
		touch(key(kindJob, row.Namespace, row.ID))
	}
}

// part returns what one key adds to the directory, or nil.
func part(r store.Reader, key []string) *model.Directory {
	switch key[0] {
	case kindInstance:
		if s := store.Services.Get(r, key[1], key[2], strings.Join(key[3:], separator)); s != nil {
			return &model.Directory{Instances: []model.DirectoryInstance{instanceOf(s)}, Gateways: gatewaysOf(s)}
		}
	case kindNode:
		if n := store.Nodes.Get(r, key[1]); n != nil && n.Status != model.NodeDown {
			return &model.Directory{Nodes: []model.DirectoryNode{nodeOf(n)}}
		}
	case kindIntention:
		if found := mesh.IntentionsTo(r, model.MeshName{Namespace: key[1], Name: key[2]}); len(found) > 0 {
			return &model.Directory{Intentions: found}
		}
	case kindPeer:
		if p := clusternet.Peers.Get(r, key[1]); p != nil {
			return &model.Directory{Peers: []*model.ClusterPeer{&p.ClusterPeer}}
		}
	case kindMember:
		if m := clusternet.Members.Get(r, key[1]); m != nil {
			return &model.Directory{Members: []*model.ClusterMember{clusternet.Listed(r, m)}}
		}
	case kindName:
		if holders := services.Holders(r, key[1]); len(holders) > 1 {
			return &model.Directory{SharedNames: map[string][]string{key[1]: holders}}
		}
	case kindJob:
		if found := sleepersOf(store.Jobs.Get(r, key[1], key[2])); len(found) > 0 {
			return &model.Directory{Sleepers: found}
		}
	}
	return nil
}

// sleepersOf returns the mesh's services that a job, which may be nil, starts when they are called.
func sleepersOf(job *model.Job) (names []model.MeshName) {
	if job == nil || job.Stop {
		return nil
	}
	for _, group := range job.TaskGroups {
		if !group.MaySleep() {
			continue
		}
		for _, s := range services.DeclaredIn(job, group) {
			if s.Sidecar() != nil {
				names = append(names, model.MeshName{Namespace: job.Namespace, Name: s.Name})
			}
		}
	}
	return names
}
