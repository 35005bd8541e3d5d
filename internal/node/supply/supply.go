//go:build linux

// Package supply keeps current all that tasks get from outside their jobs:
// identities, Vault and Consul tokens, secret blocks and templates.
//
// Each task's supplies are worked out afresh, and whole, whenever anything that
// they read changes. What was last supplied is kept in memory that outlives the
// agent, so that a task can restart while its sources are away.
package supply

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"caravan/internal/link"
	"caravan/internal/node/external"
	"caravan/internal/node/launch"
	"caravan/internal/node/plugin"
	"caravan/internal/node/render"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/spec/config"
)

// Node holds what the supplies of all tasks share.
type Node struct {
	// Plugins are the secret providers that are programs.
	Plugins *plugin.Folder

	ctx    context.Context
	config *config.Agent
	link   *link.Client
	// consuls and vaults hold the real clusters by name. Without the default one, the built-in parts serve.
	consuls, vaults map[string]*external.Client
	watches         watches
	// renderer runs templates in processes of their own.
	renderer *render.Renderer

	memory      string
	mountMemory func() error
}

// New returns the supplies of a node whose allocations are in root. They end with ctx.
func New(ctx context.Context, c *config.Agent, l *link.Client, log *slog.Logger, root string) (*Node, error) {
	consuls, errConsul := clientsOf(c.AllConsuls(), external.Consul)
	vaults, errVault := clientsOf(c.AllVaults(), external.Vault)
	n := &Node{
		ctx: ctx, config: c, link: l, consuls: consuls, vaults: vaults, watches: watches{byKey: map[string]*watch{}},
		renderer: render.New(), memory: filepath.Join(root, ".supplies"),
	}
	plugins, _ := filepath.Abs(cmp.Or(c.Client.CommonPluginDir, filepath.Join(c.DataDir, "common_plugins")))
	n.Plugins = &plugin.Folder{Dir: filepath.Join(plugins, "secrets"), Kind: "secrets", OperationVariable: "CPI_OPERATION"}
	context.AfterFunc(ctx, n.renderer.Close)
	var mounting sync.Mutex
	n.mountMemory = func() error {
		mounting.Lock()
		defer mounting.Unlock()
		if err := os.MkdirAll(n.memory, 0o700); err != nil {
			return err
		}
		return allocdir.MountMemory(n.memory, "mode=700")
	}
	if err := errors.Join(errConsul, errVault); err != nil {
		return n, err
	}
	for name, vault := range vaults {
		if token := c.AllVaults()[name].Token; token != "" {
			go keepAlive(ctx, vault.WithToken(token), log)
		}
	}
	n.resumeGivingBack()
	return n, nil
}

func clientsOf[T any](settings map[string]*T, open func(T) (*external.Client, error)) (map[string]*external.Client, error) {
	clients := map[string]*external.Client{}
	for name, one := range settings {
		client, err := open(*one)
		if err != nil {
			return nil, err
		}
		if client != nil {
			clients[name] = client
		}
	}
	return clients, nil
}

// Peers returns the clients of the real Consul and Vault clusters, by name.
func (n *Node) Peers() (consuls, vaults map[string]*external.Client) { return n.consuls, n.vaults }

// Remove drops the node's memory, once no task needs it.
func (n *Node) Remove() error {
	allocdir.Unmount(n.memory)
	return os.RemoveAll(n.memory)
}

// Needed reports whether a task gets anything from outside its job.
func Needed(in launch.Input) bool {
	t := in.Task
	exposed := t.Identity != nil && (t.Identity.Env || t.Identity.File)
	return len(t.Templates) > 0 || len(t.Secrets) > 0 || t.Vault != nil || t.Consul != nil || exposed || len(t.Identities) > 0
}

// Watches counts the distinct queries that the node keeps current.
func (n *Node) Watches() int {
	n.watches.mu.Lock()
	defer n.watches.mu.Unlock()
	return len(n.watches.byKey)
}
