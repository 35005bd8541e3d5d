//go:build linux

package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/node/runtime/keeper"
)

// Options configure a Store. Only Dir is required.
type Options struct {
	Dir             string
	Insecure        []string            // hosts and CIDRs that may be reached over plain HTTP
	Mirrors         map[string][]string // by registry host
	CAFile          string
	ActivityTimeout time.Duration
	// Servers have the images that were pushed, and know which nodes have a registry's layers.
	Servers Servers
}

// Store is a node's images. Its methods may be called concurrently.
type Store struct {
	options   Options
	transport *transport
	boot      string
	slots     sync.Map // a channel for each supplier, which bounds the layers being fetched

	progressEvery time.Duration

	mu    sync.Mutex
	names map[string]*entry
	held  map[string]*Image
	busy  map[string]chan struct{}
	// shown lists, by layer, the audiences that could fetch it.
	shown map[string][]string
}

// entry is what a name stood for when the registry was last asked.
type entry struct {
	Image *Image
	// Namespaces may use the image without asking the registry. Nil is all.
	Namespaces []string `json:",omitempty"`
	Used       time.Time
	checked    time.Time
}

const indexVersion = 1

type index struct {
	Version int
	Names   map[string]*entry
}

// Open opens the store, and drops what a cut pull left.
func Open(o Options) (*Store, error) {
	s := &Store{
		options: o, transport: &transport{insecure: o.Insecure, caFile: o.CAFile}, boot: keeper.BootID(), shown: map[string][]string{},
		names: map[string]*entry{}, held: map[string]*Image{}, busy: map[string]chan struct{}{}, progressEvery: 10 * time.Second,
	}
	var stored index
	data, _ := os.ReadFile(s.indexPath())
	err := json.Unmarshal(data, &stored)
	if stored.Version > indexVersion {
		return nil, fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version",
			s.indexPath(), stored.Version, indexVersion)
	}
	if err == nil { // a torn index costs only a question to the registry
		maps.Copy(s.names, stored.Names)
	}
	for _, e := range s.names {
		audiences := e.Namespaces
		if audiences == nil {
			audiences = []string{everyone}
		}
		for _, id := range e.Image.Layers {
			for _, audience := range audiences {
				s.noteShown(id, audience)
			}
		}
	}
	if err := os.RemoveAll(s.scratch()); err != nil {
		return nil, err
	}
	for _, name := range []string{"layers", "scratch", "empty", "view", "shared"} {
		if err := os.MkdirAll(filepath.Join(o.Dir, name), 0o700); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Store) indexPath() string { return filepath.Join(s.options.Dir, "index.json") }
func (s *Store) scratch() string   { return filepath.Join(s.options.Dir, "scratch") }

// save writes the index. s.mu is held.
func (s *Store) save() error {
	data, err := json.Marshal(index{indexVersion, s.names})
	if err == nil {
		err = disk.WriteUnsynced(s.indexPath(), data)
	}
	return err
}

// lock lets one caller at a time work on a name or a layer.
func (s *Store) lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		s.mu.Lock()
		done, taken := s.busy[key]
		if !taken {
			done = make(chan struct{})
			s.busy[key] = done
		}
		s.mu.Unlock()
		if !taken {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.busy, key)
				close(done)
			}, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// cached holds and returns what a name stands for, if it is whole and the request may have it.
func (s *Store) cached(name string, r Request) *entry {
	s.mu.Lock()
	e := s.names[name]
	if e == nil || e.Namespaces != nil && !slices.Contains(e.Namespaces, r.Namespace) {
		s.mu.Unlock()
		return nil
	}
	found := *e
	s.held[r.Holder] = e.Image
	s.mu.Unlock()
	for _, id := range found.Image.Layers {
		if !s.hasLayer(id) {
			return nil
		}
	}
	return &found
}

func (s *Store) remember(name string, img *Image, private bool, namespace string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	e := &entry{Image: img, Used: now, checked: now}
	if private {
		e.Namespaces = []string{namespace}
		if old := s.names[name]; old != nil && old.Image.ID == img.ID {
			e.Namespaces = slices.Compact(slices.Sorted(slices.Values(append(e.Namespaces, old.Namespaces...))))
		}
	}
	s.names[name] = e
	return s.save()
}

// touch spares those who wait behind a failed question to the registry from asking it again.
func (s *Store) touch(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.names[name]; e != nil {
		e.checked = time.Now()
	}
}

// Hold keeps an image from being collected. Holds are not stored: renew them after Open.
func (s *Store) Hold(holder string, img *Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[holder] = img
}

// Release ends a hold. The image's age counts from now.
func (s *Store) Release(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.names {
		if img := s.held[holder]; img != nil && e.Image.ID == img.ID {
			e.Used = time.Now()
		}
	}
	delete(s.held, holder)
}

// Collect removes the images that nobody has held since a time. Then, for as
// long as pressed says so, it removes other unheld ones, the longest unused first.
func (s *Store) Collect(unusedSince time.Time, pressed func() bool) (removed []string, err error) {
	for {
		name, doomed, err := s.evict(unusedSince, pressed())
		for _, dir := range doomed {
			err = errors.Join(err, os.RemoveAll(dir))
		}
		if name == "" || err != nil {
			return removed, err
		}
		removed = append(removed, name)
	}
}

// evict forgets at most one name, and moves the layers that nothing needs out of the way.
func (s *Store) evict(unusedSince time.Time, pressed bool) (name string, doomed []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	needed := map[string]bool{}
	need := func(img *Image) {
		for _, id := range img.Layers {
			needed[id] = true
		}
	}
	for _, img := range s.held {
		needed[img.ID] = true
		need(img)
	}
	for candidate, e := range s.names {
		if needed[e.Image.ID] {
			e.Used = time.Now()
		} else if (pressed || e.Used.Before(unusedSince)) && (name == "" || e.Used.Before(s.names[name].Used)) {
			name = candidate
		}
	}
	if len(s.names) > 0 {
		delete(s.names, name)
		// On a full disk this fails, and the layers must go all the same.
		err = s.save()
	}
	for _, e := range s.names {
		need(e.Image)
	}
	layers, _ := os.ReadDir(s.layerDir(""))
	for _, layer := range layers {
		aside := filepath.Join(s.scratch(), "removed-"+layer.Name())
		if !needed[layer.Name()] && os.Rename(s.layerDir(layer.Name()), aside) == nil {
			doomed = append(doomed, aside)
			delete(s.shown, layer.Name())
		}
	}
	return name, doomed, err
}
