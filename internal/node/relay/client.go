//go:build linux

package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/nameserver"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
)

// runID is the relay's name at the keeper.
const runID = "relay"

// Client is the agent's side of the relay, which it starts when first needed.
// Its methods may be called concurrently.
type Client struct {
	dir    string
	keeper *keeper.Client
	mu     sync.Mutex // held while a file is written
	old    atomic.Bool
}

// Open makes the relay's folder, and refuses one that a newer version wrote.
func Open(dir string, k *keeper.Client) (*Client, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, err := read[struct{}](dir, kindDirectory)
	return &Client{dir: dir, keeper: k}, err
}

// Running reports whether the keeper has a relay.
func (c *Client) Running() bool { return c.keeper.Find(runID) != nil }

// Stop ends the relay, and drops what it knew of the cluster.
func (c *Client) Stop() error {
	err := c.keeper.Forget(runID)
	for _, file := range append(list(c.dir, kindResolver), kindDirectory) {
		_ = os.Remove(filepath.Join(c.dir, file))
	}
	return err
}

func (c *Client) start() error {
	if process := c.keeper.Find(runID); process != nil {
		select {
		case <-process.Done(): // as after a reboot
			if err := c.keeper.Forget(runID); err != nil {
				return err
			}
		default:
			return nil
		}
	}
	_, err := c.keeper.Start(keeper.Spec{
		ID: runID, Path: "/proc/self/exe", Args: []string{roleName, c.dir}, Dir: "/", Restart: true,
		Logs: keeper.Logs{Root: c.dir, Dir: ".", Name: "log", MaxFiles: 2, MaxBytes: 1 << 20},
	})
	return err
}

const timeLimit = 30 * time.Second

// ask waits for a relay that is starting.
func (c *Client) ask(ctx context.Context, r request) (answer response, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(pause+pause/2, 50*time.Millisecond) {
		answer, err = c.askOnce(ctx, r)
		if err == nil && answer.Failure != "" {
			return answer, refusal(answer)
		} else if err == nil || !c.Running() {
			return answer, nil // the next relay reads every file
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return answer, fmt.Errorf("the node's relay does not answer (see %s): %w", filepath.Join(c.dir, "log.stderr.0"), err)
		}
	}
}

// refusal is the relay's error.
type refusal response

func (r refusal) Error() string { return r.Failure }

func (r refusal) Is(target error) bool { return r.InUse && target == syscall.EADDRINUSE }

func (c *Client) askOnce(ctx context.Context, r request) (answer response, err error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return answer, err
	}
	defer dir.Close()
	conn, err := net.Dial("unix", socketPath(dir))
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(r); err != nil {
		return answer, err
	}
	if err := json.NewDecoder(conn).Decode(&answer); err != nil {
		return answer, err
	}
	c.old.Store(answer.Abilities < abilities)
	return answer, nil
}

// put writes a file, and returns once a running relay obeys it.
func put[T any](ctx context.Context, c *Client, file string, value *T, start bool) error {
	data, err := json.Marshal(stored[T]{formatVersion, value})
	if err != nil {
		return err
	}
	path := filepath.Join(c.dir, file)
	c.mu.Lock()
	if old, _ := os.ReadFile(path); !bytes.Equal(old, data) {
		err = os.WriteFile(filepath.Join(c.dir, "new"), data, 0o600)
		if err == nil {
			err = os.Rename(filepath.Join(c.dir, "new"), path)
		}
	}
	c.mu.Unlock()
	if err == nil && start {
		err = c.start()
	}
	if err == nil {
		_, err = c.ask(ctx, request{File: file})
	}
	return err
}

func (c *Client) remove(ctx context.Context, file string) error {
	err := os.Remove(filepath.Join(c.dir, file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = c.ask(ctx, request{File: file})
	}
	return err
}

func list(dir, kind string) (files []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), kind) {
			files = append(files, entry.Name())
		}
	}
	return files
}

func readAll[T any](dir, kind string) (all []*T) {
	for _, file := range list(dir, kind) {
		if value, _ := read[T](dir, file); value != nil {
			all = append(all, value)
		}
	}
	return all
}

// SetRoutes replaces what the relay knows of the cluster.
func (c *Client) SetRoutes(ctx context.Context, routes *Routes) error {
	return put(ctx, c, kindDirectory, routes, false)
}

// Routes returns what was last set, or nil.
func (c *Client) Routes() *Routes {
	routes, _ := read[Routes](c.dir, kindDirectory)
	return routes
}

// Resolve has the relay answer DNS at an address: that of an allocation or of its network.TaskID, or with no ID, the node's.
func (c *Client) Resolve(ctx context.Context, id string, r Resolver) error {
	return put(ctx, c, kindResolver+"."+id, &r, true)
}

// SetCredential stores a service's certificate, which new connections then use.
func (c *Client) SetCredential(ctx context.Context, credential *Credential) error {
	return put(ctx, c, credentialFile(credential.Service), credential, false)
}

// Credential returns a service's stored certificate, or nil.
func (c *Client) Credential(service model.MeshName) *Credential {
	credential, _ := read[Credential](c.dir, credentialFile(service))
	return credential
}

// DropCredentials removes the certificates and keys of the services that keep refuses.
func (c *Client) DropCredentials(ctx context.Context, keep func(model.MeshName) bool) (err error) {
	for _, credential := range readAll[Credential](c.dir, kindCredential) {
		if !keep(credential.Service) {
			err = errors.Join(err, c.remove(ctx, credentialFile(credential.Service)))
		}
	}
	return err
}

// Join returns once the relay listens for an allocation. Connections on listeners that stay are kept.
func (c *Client) Join(ctx context.Context, w *Workload) error {
	return put(ctx, c, kindWorkload+"."+w.AllocID, w, true)
}

// HasJoined reports whether an allocation has joined and not left.
func (c *Client) HasJoined(allocID string) bool {
	_, err := os.Stat(filepath.Join(c.dir, kindWorkload+"."+allocID))
	return err == nil
}

// Forward returns once the relay carries these ports of the namespace with that ID, and no others.
func (c *Client) Forward(ctx context.Context, id string, f Forwards) error {
	if len(f.Ports) == 0 {
		return c.remove(ctx, kindForwards+"."+id)
	}
	if err := c.RequireCurrent(ctx); err != nil {
		return fmt.Errorf("map the IPv6 port %s: %w", f.Ports[0].Listen, err)
	}
	return put(ctx, c, kindForwards+"."+id, &f, true)
}

// Announce returns once the relay answers the names of the container with that network.TaskID.
func (c *Client) Announce(ctx context.Context, id string, member nameserver.Neighbour) error {
	if err := c.RequireCurrent(ctx); err != nil {
		return fmt.Errorf("join a named network: %w", err)
	}
	return put(ctx, c, kindNeighbour+"."+id, &member, true)
}

// Workloads returns those that have joined and not left.
func (c *Client) Workloads() []*Workload { return readAll[Workload](c.dir, kindWorkload) }

// Allocations returns the IDs of those that have mesh listeners, DNS sockets, names or forwarded ports.
func (c *Client) Allocations() (ids []string) {
	for _, file := range slices.Concat(list(c.dir, kindWorkload), list(c.dir, kindResolver), list(c.dir, kindForwards), list(c.dir, kindNeighbour)) {
		if _, id, _ := strings.Cut(file, "."); id != "" {
			ids = append(ids, network.Owner(id))
		}
	}
	return ids
}

// Leave closes an allocation's mesh listeners and connections.
func (c *Client) Leave(ctx context.Context, allocID string) error {
	return c.remove(ctx, kindWorkload+"."+allocID)
}

// CloseSockets closes an allocation's own DNS sockets and forwarded ports, and takes its names back.
func (c *Client) CloseSockets(ctx context.Context, allocID string) (err error) {
	for _, kind := range []string{kindResolver, kindForwards, kindNeighbour} {
		for _, file := range list(c.dir, kind+"."+allocID) {
			err = errors.Join(err, c.remove(ctx, file))
		}
	}
	return err
}

// Troubles returns why recent connections failed.
func (c *Client) Troubles(ctx context.Context) ([]Trouble, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	answer, err := c.askOnce(ctx, request{Troubles: true})
	return answer.Troubles, err
}

// Status returns the relay's counters. It does not wait for one that is starting.
func (c *Client) Status(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	answer, err := c.askOnce(ctx, request{})
	return answer.Status, err
}
