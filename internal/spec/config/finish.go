package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/base/cloud/discover"
)

// Finish fills in what follows from the settings, and returns all that is wrong with them.
// FromFlags calls it; it is for configurations that are built from Default.
func (c *Agent) Finish() error {
	if c.Name == "" {
		c.Name, _ = os.Hostname()
	}
	c.LogLevel = strings.Replace(strings.ToLower(c.LogLevel), "warning", "warn", 1)
	if c.LogLevel == "err" {
		c.LogLevel = "error"
	}
	if c.DataDir == "" && !c.Dev && (c.Secure || c.JoinToken != "") {
		c.DataDir = "/var/lib/caravan" // as the package has it, so that securing a machine takes one flag
	}
	for _, dir := range []*string{&c.DataDir, &c.Server.DataDir, &c.Client.StateDir, &c.Client.AllocDir, &c.Client.HostVolumesDir} {
		if absolute, err := filepath.Abs(*dir); err == nil && *dir != "" {
			*dir = absolute
		}
	}
	c.ACL.Enabled = c.ACL.Enabled || c.Secure
	c.Server.Region = c.Region
	if c.Secure || c.JoinToken != "" {
		c.AuditSecurely()
	}
	c.noteUnusedPeers()
	c.finishKeyrings()
	c.finishIngress()
	c.Vault.Enabled = c.Vault.Address != ""
	if c.Vault.Enabled {
		c.Vault.Token = cmp.Or(c.Vault.Token, os.Getenv("VAULT_TOKEN"))
	}
	docker := &c.Plugins.Docker
	if docker.Endpoint != "" {
		docker.Engine = cmp.Or(docker.Engine, EngineDocker)
	}
	docker.Engine = cmp.Or(docker.Engine, EngineBuiltin)
	c.noteEngineKeys()
	c.noteIf(!c.Client.BridgeNetworkHairpinMode,
		"client.bridge_network_hairpin_mode = false has no effect: a task can always reach its own mapped ports")
	for _, caps := range [][]string{docker.AllowCaps, c.Plugins.Exec.AllowCaps, c.Plugins.Java.AllowCaps} {
		for i, name := range caps {
			caps[i] = strings.TrimPrefix(strings.ToLower(name), "cap_")
		}
	}
	if join := &c.Server.ServerJoin; c.Server.Enabled && c.Client.Enabled && len(join.RetryJoin)+len(join.StartJoin) == 0 && c.JoinToken == "" &&
		len(c.Client.Servers) == 0 && c.Consul.Address == "" && !c.Server.NonVotingServer {
		c.Server.BootstrapExpect = cmp.Or(c.Server.BootstrapExpect, 1)
	}
	return errors.Join(c.finishJoins(), c.finishAddresses(), c.validate())
}

// finishJoins resolves the templates in lists of servers.
func (c *Agent) finishJoins() error {
	var errs []error
	resolve := func(key string, lists ...[]string) (all []string) {
		for _, entry := range slices.Concat(lists...) {
			if discover.Asks(entry) {
				if _, err := discover.Parse(entry); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", key, err))
				}
				all = append(all, entry)
				continue
			}
			text, err := expand(key, entry)
			errs = append(errs, err)
			for address := range strings.FieldsSeq(text) {
				if !slices.Contains(all, address) {
					all = append(all, address)
				}
			}
		}
		return all
	}
	server, client := &c.Server.ServerJoin, &c.Client.ServerJoin
	if c.Server.Enabled {
		server.StartJoin = resolve("server.server_join.start_join", server.StartJoin)
		server.RetryJoin = resolve("server.server_join.retry_join", server.RetryJoin)
		if c.JoinToken != "" {
			server.RetryJoin = resolve("servers", server.RetryJoin, c.Client.Servers)
		}
	} else {
		// On a node alone, -join and -retry-join can only mean its servers.
		c.Client.Servers = slices.Concat(c.Client.Servers, server.StartJoin, server.RetryJoin)
	}
	if c.Client.Enabled || c.JoinToken != "" {
		c.Client.Servers = resolve("client.servers", c.Client.Servers, client.StartJoin, client.RetryJoin)
	}
	return errors.Join(errs...)
}
