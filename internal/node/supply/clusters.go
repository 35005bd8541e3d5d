//go:build linux

package supply

import (
	"fmt"

	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
)

func consulCluster(in launch.Input) string { return in.Group().ConsulCluster(in.Task, nil) }

// realVault returns the client of the task's Vault, or nil if the variables stand in.
func (p *pass) realVault() *external.Client { return p.node.vaults[p.in.Task.VaultCluster()] }

func (p *pass) vaultSettings() config.Vault {
	return model.Val(p.node.config.AllVaults()[p.in.Task.VaultCluster()])
}

// checkClusters refuses a cluster that the node has no block for, so that no other answers in its place.
func (p *pass) checkClusters() error {
	const text = "this node has no %s cluster %q: give its agent a %[1]s block with that name, or take cluster out of the job"
	if name := p.in.Task.VaultCluster(); name != model.DefaultCluster && p.node.vaults[name] == nil {
		return fmt.Errorf(text, "vault", name)
	}
	if name := consulCluster(p.in); name != model.DefaultCluster && p.node.consuls[name] == nil {
		return fmt.Errorf(text, "consul", name)
	}
	return nil
}
