// Package region knows the servers of other regions, and carries requests to them.
//
// Regions share no log, so nothing here can hold up a region's own work. While no other region is known, nothing runs.
package region

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

const (
	pollEvery   = 2 * time.Second
	pollTimeout = 5 * time.Second
	forgetAfter = 24 * time.Hour
	// disownedAfter is how long a failed server stays listed once its own region no longer names it.
	disownedAfter = time.Minute
	// mostServers bounds what hearsay can make this server dial.
	mostServers = 1024
	memoryFile  = "regions.json"
)

// Options describe one server's part in a federation.
type Options struct {
	Config  *config.Agent
	Cluster *cluster.Cluster
	// Folder is empty to remember nothing.
	Folder string
	Dialer link.Dialer
	Logger *slog.Logger
	// Authority names the region that this one takes its policies from.
	Authority func() string
}

// Member is a server of another region.
type Member struct {
	cluster.Member
	Authority string
}

// contact is what this server knows of a member. Its Status is empty until it has been tried.
type contact struct {
	Member
	since   time.Time // of the status
	polling bool
}

// Federation is one server's view of the other regions.
type Federation struct {
	// Mux answers the servers of other regions.
	Mux *http.ServeMux

	options   Options
	transport *http.Transport
	pollNow   chan struct{}
	polling   sync.Once
	ctx       context.Context

	mu       sync.Mutex
	members  map[string]*contact
	sessions map[string]session
	// unsaved says that members has changed in what a restart needs.
	unsaved bool
	catchUp func(context.Context)
}

// Open takes up the regions that the server knew when it last ran. All ends with ctx.
func Open(ctx context.Context, options Options) *Federation {
	f := &Federation{
		Mux: http.NewServeMux(), options: options, ctx: ctx, pollNow: make(chan struct{}, 1),
		members: map[string]*contact{}, sessions: map[string]session{},
	}
	f.transport = link.NewTransport(f.open)
	cluster.Handle(f.Mux, "hello", f.greet)
	f.recall()
	return f
}

func (f *Federation) recall() {
	if f.options.Folder == "" {
		return
	}
	var known []Member
	path := filepath.Join(f.options.Folder, memoryFile)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &known)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		f.options.Logger.Warn("the other regions are unknown until one of their servers calls, or is joined", "file", path, "error", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range known {
		f.hearOf(m)
	}
}

// hearOf adds a server that has yet to speak for itself. f.mu is held.
func (f *Federation) hearOf(m Member) {
	if len(f.members) >= mostServers || m.Region == f.options.Config.Region {
		return
	}
	m.Status = ""
	f.members[m.ID], f.unsaved = &contact{Member: m, since: time.Now()}, true
	f.polling.Do(func() { go f.poll() })
	select {
	case f.pollNow <- struct{}{}:
	default:
	}
}

func (f *Federation) setStatus(known *contact, status string) {
	if known.Status != status {
		known.Status, known.since, f.unsaved = status, time.Now(), true
		f.options.Logger.Info("server of another region is "+status, "server", known.Name, "region", known.Region, "address", known.RPCAddr)
	}
}

// Members returns the servers of other regions, by region and name.
func (f *Federation) Members() (members []Member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, known := range f.members {
		members = append(members, known.Member)
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return members
}

// Names lists every region in order, this one too, and those that are out of reach.
func (f *Federation) Names() []string {
	names := []string{f.options.Config.Region}
	for _, m := range f.Members() {
		if m.Status != cluster.Left {
			names = append(names, m.Region)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Reaches reports whether a server of another region answers.
func (f *Federation) Reaches(region string) bool {
	return slices.ContainsFunc(f.Members(), func(m Member) bool { return m.Region == region && m.Status == cluster.Alive })
}

// ForceLeave gives up a failed server of another region, by name or ID.
func (f *Federation) ForceLeave(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, known := range f.members {
		if name != known.ID && name != known.Name+"."+known.Region {
			continue
		}
		if known.Status == cluster.Alive {
			return fmt.Errorf("server %s is alive and would join again: stop it first, and wait some seconds until it shows as failed", name)
		}
		f.setStatus(known, cluster.Left)
	}
	return nil
}

// OnCatchUp sets what CatchUp does.
func (f *Federation) OnCatchUp(catchUp func(context.Context)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.catchUp = catchUp
}

// CatchUp has a leader fetch what has changed in the authoritative region, as far as that is quickly done.
func (f *Federation) CatchUp(ctx context.Context) {
	f.mu.Lock()
	catchUp := f.catchUp
	f.mu.Unlock()
	if catchUp != nil {
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		catchUp(ctx)
	}
}
