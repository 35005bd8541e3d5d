//go:build linux

// Package csi is a node's part in CSI: it watches the plugins that run here, and has them mount allocations' volumes.
//
// A record is written before each step, so the next agent can undo whatever this one began.
// Releasing a volume needs no server, and in the end no plugin.
package csi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"caravan/internal/base/disk"
)

// Options are what a Manager is built from.
type Options struct {
	// Dir is a private folder, whose path holds no link. It is made when first needed.
	Dir     string
	Boot    string
	Machine Machine
	Servers interface {
		Do(ctx context.Context, method, path string, in, out any) (uint64, error)
	}
	Logger *slog.Logger
	// Changed has the node describe itself again.
	Changed func()
}

// Manager is a resource.Kind and a resource.Companion.
type Manager struct {
	Options
	ctx  context.Context
	stop context.CancelFunc
	// layout is held while the plugins' folders are made or removed.
	layout disk.Turn

	mu      sync.Mutex
	plugins []*plugin // the oldest first
	// described is closed and replaced whenever a plugin's health changes.
	described chan struct{}
	efforts   map[string]*effort // by allocation
	busy      map[string]chan struct{}
	// failingSince says when the release of each allocation first failed.
	failingSince map[string]time.Time
	steps        map[string]step
}

// New touches nothing.
func New(o Options) *Manager {
	m := &Manager{
		Options: o, layout: disk.NewTurn(), described: make(chan struct{}), efforts: map[string]*effort{},
		busy: map[string]chan struct{}{}, failingSince: map[string]time.Time{}, steps: map[string]step{},
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// Close gives up the calls that are under way. Volumes stay mounted.
func (m *Manager) Close() { m.stop() }

// Name implements resource.Kind.
func (m *Manager) Name() string { return "CSI volume" }

// fileName stands for texts that may not be safe in a path.
func fileName(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:8])
}

// The folders below Dir.
const (
	socketsDir = "sockets" // ALLOC/TASK/csi.sock
	mountsDir  = "mounts"  // PLUGIN/staging/VOLUME and PLUGIN/per-alloc/ALLOC/CLAIM
	claimsDir  = "claims"  // ALLOC/CLAIM
)

func (m *Manager) path(parts ...string) string {
	return filepath.Join(append([]string{m.Dir}, parts...)...)
}

// lock keeps others from the named thing until unlock is called.
func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		m.mu.Lock()
		other, mine := m.busy[name], make(chan struct{})
		if other == nil {
			m.busy[name] = mine
		}
		m.mu.Unlock()
		if other == nil {
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.busy, name)
				close(mine)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// effort is the mounting or unmounting of one allocation's volumes. It is not cut short when its
// caller leaves, since a plugin would go on, and might mount what had just been cleaned up.
type effort struct {
	releases bool
	done     chan struct{}
	err      error
	doing    string // guarded by Manager.mu
}

// reportAfter is how long a caller waits before it is told what an effort is at.
const reportAfter = 15 * time.Second

// pursue joins the allocation's effort of that kind, or begins one once that of the other kind is over.
func (m *Manager) pursue(ctx context.Context, allocID string, releases bool, work func(say func(string)) error) error {
	for patience := time.After(reportAfter); ; {
		e := m.effortOf(allocID, releases, work)
		select {
		case <-e.done:
		case <-ctx.Done():
			return ctx.Err()
		case <-patience:
			m.mu.Lock()
			defer m.mu.Unlock()
			return fmt.Errorf("still waiting for %s", e.doing)
		}
		m.mu.Lock()
		if m.efforts[allocID] == e {
			delete(m.efforts, allocID)
		}
		m.mu.Unlock()
		if e.releases == releases {
			return e.err
		}
	}
}

func (m *Manager) effortOf(allocID string, releases bool, work func(say func(string)) error) *effort {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.efforts[allocID]; e != nil {
		return e
	}
	e := &effort{releases: releases, done: make(chan struct{}), doing: "another allocation's use of the volume"}
	m.efforts[allocID] = e
	go func() {
		defer close(e.done)
		e.err = work(func(doing string) {
			m.mu.Lock()
			defer m.mu.Unlock()
			e.doing = doing
		})
	}()
	return e
}
