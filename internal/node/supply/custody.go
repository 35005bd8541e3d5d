//go:build linux

package supply

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/external"
)

// revocation is the tokens that a task no longer needs. Revoking Vault's ends its leases too.
type revocation struct {
	Vault, VaultNamespace, Consul string
	// The clusters are empty in what an agent of the first release has noted.
	VaultCluster, ConsulCluster string
}

const debtSuffix = ".debt"

func vaultTokenOf(a *answer) string {
	var v vaultAnswer
	if a == nil || json.Unmarshal(a.Body, &v) != nil || v.Auth == nil {
		return ""
	}
	return v.Auth.ClientToken
}

func consulTokenOf(a *answer) (token string) {
	if a != nil {
		_ = json.Unmarshal(a.Body, &token) // it stays empty
	}
	return token
}

// giveBack ends tokens in the background. They are noted first, for the next agent.
func (n *Node) giveBack(d revocation) {
	if d.Vault == "" && d.Consul == "" {
		return
	}
	name := digestOf([]byte(d.Vault+d.Consul)) + debtSuffix
	_ = n.Keep(name, &d) // only a restart of the agent would miss it
	go n.revokePending(name, d)
}

func (n *Node) resumeGivingBack() {
	entries, _ := os.ReadDir(n.memory) // a new node has none
	for _, entry := range entries {
		var d revocation
		if filepath.Ext(entry.Name()) == debtSuffix && n.Recall(entry.Name(), &d) {
			go n.revokePending(entry.Name(), d)
		}
	}
}

// revokePending passes over a refusal, which says that the token is gone already or may not end itself.
func (n *Node) revokePending(name string, d revocation) {
	vault, consul := n.vaults[cmp.Or(d.VaultCluster, model.DefaultCluster)], n.consuls[cmp.Or(d.ConsulCluster, model.DefaultCluster)]
	if d.Vault != "" && vault != nil {
		_ = insist(n.ctx, vault.With("X-Vault-Namespace", d.VaultNamespace).WithToken(d.Vault), "/v1/auth/token/revoke-self", nil)
	}
	if d.Consul != "" && consul != nil {
		_ = insist(n.ctx, consul.WithToken(d.Consul), "/v1/acl/logout", nil)
	}
	if n.ctx.Err() == nil {
		_ = os.Remove(filepath.Join(n.memory, name))
	}
}

// insist posts to a path until it is answered or ctx ends, and returns the refusal, if it was one.
func insist(ctx context.Context, client *external.Client, path string, out any) (refusal error) {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		once, cancel := context.WithTimeout(ctx, vaultPatience)
		_, err := client.Do(once, http.MethodPost, path, nil, nil, out)
		cancel()
		if err == nil || external.Refused(err) {
			return err
		}
		select {
		case <-time.After(time.Until(after(pause, 1))):
		case <-ctx.Done():
			return nil
		}
	}
}

// keepAlive renews the agent's own Vault token, with which the tokens that it has made would end.
func keepAlive(ctx context.Context, client *external.Client, log *slog.Logger) {
	const cure = "Tasks whose vault block names policies end their access with it. Give the agent a periodic token that may renew itself"
	var longest time.Duration
	for warned := false; ; {
		var v vaultAnswer
		err := insist(ctx, client, "/v1/auth/token/renew-self", &v)
		length, _ := v.lease()
		longest = max(longest, length)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil || length == 0:
			if !isEndless(ctx, client) {
				log.Warn("vault.token cannot be renewed. "+cure, "error", err)
			}
			return
		case length < longest/2 && !warned:
			log.Warn("vault.token is near its greatest TTL. "+cure, "left", length)
			warned = true
		}
		select {
		case <-time.After(time.Until(after(length, 0.4))):
		case <-ctx.Done():
			return
		}
	}
}

func isEndless(ctx context.Context, client *external.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, vaultPatience)
	defer cancel()
	var found struct{ Data struct{ TTL int } }
	_, err := client.Do(ctx, http.MethodGet, "/v1/auth/token/lookup-self", nil, nil, &found)
	return err == nil && found.Data.TTL == 0
}
