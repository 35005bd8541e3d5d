package region

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/server/cluster"
)

type greeting struct {
	From  Member
	Knows []Member
}

func (f *Federation) greeting() greeting {
	authority := f.options.Authority()
	g := greeting{From: Member{f.options.Cluster.Self(), authority}, Knows: f.Members()}
	for _, m := range f.options.Cluster.Members() {
		g.Knows = append(g.Knows, Member{m, authority})
	}
	return g
}

func (f *Federation) greet(ctx context.Context, from greeting) (greeting, error) {
	if err := f.learn(from, Caller(ctx)); err != nil {
		return greeting{}, err
	}
	return f.greeting(), nil
}

// ErrOwnRegion is the failure of Join on a server of this region.
var ErrOwnRegion = errors.New("the server is in this region")

// Join greets a server of another region, on its RPC or its serf port.
func (f *Federation) Join(ctx context.Context, addr string) (Member, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	s, err := f.sessionTo(ctx, addr)
	if err != nil {
		return Member{}, err
	}
	var answer greeting
	err = cluster.AskOver(ctx, f.transport, link.MaxReportFrame, addr, "hello", f.greeting(), &answer)
	if errors.Is(err, cluster.ErrUnreachable) {
		_ = s.Close() // which ends the requests that wait on it
	}
	if err != nil {
		return Member{}, err
	}
	return answer.From, f.learn(answer, s.region)
}

// learn takes in a greeting from a server whose handshake has shown its region. Only its own word makes it alive.
func (f *Federation) learn(g greeting, region string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g.From.Region != region || region == f.options.Config.Region {
		return fmt.Errorf("the server connected for region %q, and speaks for %q", region, g.From.Region)
	}
	for _, known := range f.members {
		isRival := known.ClusterID != "" && g.From.ClusterID != "" && known.ClusterID != g.From.ClusterID
		if isRival && known.Region == region && known.Status == cluster.Alive && known.RPCAddr != g.From.RPCAddr {
			return &link.Refusal{Reason: fmt.Sprintf("another cluster is region %q already (its server %s is at %s): give this one another region",
				region, known.Name, known.RPCAddr)}
		}
	}
	if f.members[g.From.ID] == nil {
		f.hearOf(g.From)
	}
	if known := f.members[g.From.ID]; known != nil && known.Region == region {
		before := known.Member
		known.Member, known.Status = g.From, before.Status
		f.unsaved = f.unsaved || before.RPCAddr != known.RPCAddr
		f.setStatus(known, g.From.Status)
	}
	maps.DeleteFunc(f.members, func(id string, known *contact) bool { // whose place it has taken
		return id != g.From.ID && known.Status == cluster.Left && known.Region == region && known.Name == g.From.Name
	})
	f.weighHearsay(g)
	return nil
}

func (f *Federation) weighHearsay(g greeting) {
	named := map[string]bool{}
	for _, heard := range g.Knows {
		named[heard.ID] = true
		switch known := f.members[heard.ID]; {
		case known == nil && heard.Status == cluster.Alive:
			f.hearOf(heard)
		case known == nil || known.Status == cluster.Alive:
		case heard.Status == cluster.Left && heard.Started >= known.Started:
			f.setStatus(known, cluster.Left)
		case heard.Status == cluster.Alive && heard.Started > known.Started:
			f.hearOf(heard) // it may have another address now
		}
	}
	for id, known := range f.members {
		if known.Region == g.From.Region && known.Status == cluster.Failed && !named[id] && time.Since(known.since) > disownedAfter {
			f.setStatus(known, cluster.Left)
		}
	}
}

func (f *Federation) poll() {
	defer f.closeSessions()
	for {
		f.greetAll()
		f.save()
		select {
		case <-time.After(pollEvery):
		case <-f.pollNow:
		case <-f.ctx.Done():
			return
		}
	}
}

func (f *Federation) greetAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, known := range f.members {
		if known.Status == cluster.Left && time.Since(known.since) > forgetAfter {
			delete(f.members, id)
		} else if known.Status != cluster.Left && !known.polling {
			known.polling = true
			go f.pollOne(known, id, known.RPCAddr)
		}
	}
}

func (f *Federation) pollOne(known *contact, id, addr string) {
	answered, err := f.Join(f.ctx, addr)
	f.mu.Lock()
	defer f.mu.Unlock()
	known.polling = false
	switch {
	case f.ctx.Err() != nil || known.Status == cluster.Left || known.RPCAddr != addr:
	case err == nil && answered.ID != id, errors.Is(err, ErrOwnRegion):
		f.setStatus(known, cluster.Left) // another server has its address
	case err != nil && known.Status != cluster.Failed:
		f.options.Logger.Warn("cannot reach a server of another region", "server", known.Name, "region", known.Region, "error", err)
		f.setStatus(known, cluster.Failed)
	}
}

// save notes the members for the next start, since a join by hand is in no configuration.
func (f *Federation) save() {
	f.mu.Lock()
	unsaved := f.unsaved
	f.unsaved = false
	f.mu.Unlock()
	if !unsaved || f.options.Folder == "" || f.ctx.Err() != nil {
		return
	}
	data, _ := json.Marshal(slices.DeleteFunc(f.Members(), func(m Member) bool { return m.Status == cluster.Left })) // plain values
	if err := disk.WriteFile(filepath.Join(f.options.Folder, memoryFile), data); err != nil {
		f.options.Logger.Warn("cannot note the other regions' servers", "error", err)
	}
}
