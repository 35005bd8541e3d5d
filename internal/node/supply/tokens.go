//go:build linux

package supply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// unlock gets the task's tokens and then its secret blocks. It reports whether templates can now be rendered.
func (p *pass) unlock() bool {
	r, tokens := p.newReading(), map[string]string{}
	if err := p.checkClusters(); err != nil {
		p.fail("Finding its cluster", err, p.memory.Unlocked)
		return false
	}
	r.identities(tokens)
	r.vaultToken(tokens)
	r.consulToken(tokens)
	if len(r.lacks) == 0 && p.out.failure == nil {
		p.in.Supplied = launch.Supplied{Tokens: tokens}
		p.scope = p.in.Scope()
		p.in.Secrets = r.secretBlocks()
	}
	p.missing = append(p.missing, r.lacks...)
	if len(r.lacks) > 0 || p.out.failure != nil {
		p.out.complete = len(p.memory.Renderings) == len(p.in.Task.Templates)
		return false
	}
	p.memory.Unlocked, p.memory.Tokens, p.memory.Secrets = true, tokens, p.in.Secrets
	if len(p.in.Secrets) > 0 {
		p.scope = p.in.Scope()
	}
	return true
}

// identityNamed returns the task's identity of that name, or else the node's default for it, or nil.
func (p *pass) identityNamed(name string, fallback *config.Identity) *model.WorkloadIdentity {
	declared := p.in.Task.Identities
	if i := slices.IndexFunc(declared, func(id *model.WorkloadIdentity) bool { return id.Name == name }); i >= 0 {
		return declared[i]
	}
	if fallback == nil {
		return nil
	}
	return &model.WorkloadIdentity{Name: name, Audience: fallback.Audience, Env: fallback.Env, File: fallback.File, TTL: fallback.TTL}
}

func (p *pass) vaultIdentity() *model.WorkloadIdentity {
	return p.identityNamed("vault_"+p.in.Task.VaultCluster(), p.vaultSettings().DefaultIdentity)
}

// signer returns a function that has the servers sign one of the task's identities.
func (p *pass) signer(id *model.WorkloadIdentity) func(context.Context) (link.Identity, error) {
	request := link.IdentityRequest{AllocID: p.in.Alloc.ID, Task: p.in.Task.Name, Name: id.Name, Audience: id.Audience, TTL: id.TTL}
	client := p.node.link
	return func(ctx context.Context) (link.Identity, error) {
		ctx, cancel := context.WithTimeout(ctx, vaultPatience)
		defer cancel()
		return client.SignIdentity(ctx, request)
	}
}

// own returns the query for something that is issued to this task alone.
func (p *pass) own(label string, fetch func(context.Context, *answer) (*answer, error)) query {
	return query{key: ownKey(p.in, label), label: label, fetch: fetch, kept: true}
}

func ownKey(in launch.Input, label string) string {
	return in.Alloc.ID + "/" + in.Task.Name + " " + label
}

func (r *reading) identities(tokens map[string]string) {
	all := append([]*model.WorkloadIdentity{r.in.Task.Identity}, r.in.Task.Identities...)
	if r.in.Task.Vault != nil && r.realVault() != nil && !slices.Contains(all, r.vaultIdentity()) {
		all = append(all, r.vaultIdentity())
	}
	for _, id := range all {
		if id == nil || !id.Env && !id.File {
			continue
		}
		sign := r.signer(id)
		var jwt string
		if !r.require(r.own(labelOf("identity", id.Name), func(ctx context.Context, _ *answer) (*answer, error) {
			signed, err := sign(ctx)
			a := &answer{Expiry: signed.Expires, Next: after(time.Until(signed.Expires), 0.5)}
			a.Body, _ = json.Marshal(signed.JWT)
			if signed.Expires.IsZero() {
				a.Next = never()
			}
			return a, err
		}), &jwt) {
			continue
		}
		variable, file := "NOMAD_TOKEN_"+id.Name, "secrets/nomad_"+id.Name+".jwt"
		if id.Name == model.DefaultIdentityName {
			variable, file = "NOMAD_TOKEN", "secrets/nomad_token"
		}
		if id.Env {
			tokens[variable] = jwt
		}
		file = cmp.Or(id.Filepath, file)
		if !id.File {
			file = ""
		}
		r.deliver("identity "+id.Name, jwt, file, Change{
			Mode: id.ChangeMode, Signal: id.ChangeSignal, Reason: fmt.Sprintf("Identity[%s]: new token acquired", id.Name),
		})
	}
}

// deliver writes a token's file, if it has one and it is new or missing, and notes its change mode.
func (p *pass) deliver(part, token, file string, reaction Change) {
	digest := digestOf([]byte(token))
	if file != "" {
		place, err := p.in.Place(file)
		if err == nil && (p.memory.Parts[part] != digest || !p.dir.Exists(place)) {
			err = p.dir.WriteFile(place, []byte(token), p.tokenFile(place))
		}
		if err != nil {
			p.fail("Writing "+filepath.Base(file), err, p.memory.Unlocked)
			return
		}
	}
	p.memory.Parts[part] = digest
	if reaction.Mode != "" && reaction.Mode != model.ChangeModeNoop {
		reaction.Urgent = true
		p.out.reactions[part] = reaction
	}
}

// tokenFile keeps a token to the task's user, where the host knows who that is.
func (p *pass) tokenFile(place string) allocdir.File {
	how := allocdir.File{Mode: 0o644, InPlace: p.scope != nil && p.mountedAlone(place)}
	task := p.in.Task
	if p.in.Isolation() == driverspec.Unisolated && task.User == "" {
		how.Mode = 0o600
	} else if p.in.Isolation() != driverspec.Image {
		if account, err := user.Lookup(cmp.Or(task.User, "nobody")); err == nil {
			uid, _ := strconv.Atoi(account.Uid)
			how.Mode, how.UID = 0o600, &uid
		}
	}
	return how
}

const vaultTokenLabel, consulTokenLabel = "a Vault token", "a Consul token"

func vaultNamespace(in launch.Input) string {
	return cmp.Or(model.Val(in.Task.Vault).Namespace, in.Alloc.Job.VaultNamespace)
}

// sourceOf names the token that the reading has just required.
func (r *reading) sourceOf(label string) source {
	key := ownKey(r.in, label)
	return source{key, sha256.Sum256(r.memory.Answers[key].Body)}
}

func (r *reading) vaultToken(tokens map[string]string) {
	block := r.in.Task.Vault
	if block == nil || r.realVault() == nil {
		return
	}
	client, login := r.realVault().With("X-Vault-Namespace", vaultNamespace(r.in)), r.vaultLogin()
	var v vaultAnswer
	if !r.require(r.own(vaultTokenLabel, func(ctx context.Context, last *answer) (*answer, error) {
		ctx, cancel := context.WithTimeout(ctx, vaultPatience)
		defer cancel()
		if next, err := renewed(ctx, client, last); next != nil || err != nil {
			return next, err
		}
		var v vaultAnswer
		if err := login(ctx, client, &v); err != nil {
			return nil, err
		}
		a, err := issued(&v)
		if block.AllowTokenExpiration {
			a.Next, a.Expiry = never(), time.Time{}
		}
		return a, err
	}), &v) || v.Auth == nil {
		return
	}
	token := v.Auth.ClientToken
	r.vaultClient, r.vaultKey = client.WithToken(token), digestOf([]byte(token))
	if !block.AllowTokenExpiration {
		r.vaultSource = r.sourceOf(vaultTokenLabel)
	}
	if model.Val(block.Env) {
		tokens["VAULT_TOKEN"] = token
		if namespace := cmp.Or(block.Namespace, r.in.Alloc.Job.VaultNamespace, r.vaultSettings().Namespace); namespace != "" {
			tokens["VAULT_NAMESPACE"] = namespace
		}
	}
	file := "secrets/vault_token"
	if block.DisableFile {
		file = ""
	}
	r.deliver("vault", token, file, Change{Mode: block.ChangeMode, Signal: block.ChangeSignal, Reason: "Vault: new Vault token acquired"})
}

// vaultLogin chooses how the task gets its token: from the agent's own, the old way, or by its identity.
func (p *pass) vaultLogin() func(context.Context, *external.Client, *vaultAnswer) error {
	c, block, id, a := p.vaultSettings(), p.in.Task.Vault, p.vaultIdentity(), p.in.Alloc
	if c.Token != "" && len(block.Policies) > 0 {
		request := map[string]any{
			"policies": block.Policies, "display_name": a.ID + "-" + p.in.Task.Name,
			"meta": map[string]string{
				"AllocationID": a.ID, "JobID": a.JobID, "Namespace": a.Namespace, "Task": p.in.Task.Name, "NodeID": a.NodeID,
			},
		}
		return func(ctx context.Context, client *external.Client, into *vaultAnswer) error {
			if slices.ContainsFunc(block.Policies, func(policy string) bool {
				return strings.EqualFold(strings.TrimSpace(policy), "root")
			}) {
				return fmt.Errorf("a task cannot have the root policy")
			}
			return createToken(ctx, client.WithToken(c.Token), c.CreateFromRole, request, into)
		}
	}
	if id == nil {
		id = &model.WorkloadIdentity{Name: "vault_" + p.in.Task.VaultCluster(), Audience: []string{"vault.io"}, TTL: time.Hour}
	}
	sign := p.signer(id)
	return func(ctx context.Context, client *external.Client, into *vaultAnswer) error {
		signed, err := sign(ctx)
		if err == nil {
			request := map[string]string{"jwt": signed.JWT, "role": cmp.Or(block.Role, c.CreateFromRole)}
			_, err = client.Do(ctx, http.MethodPost, "/v1/auth/"+c.JWTAuthBackendPath+"/login", nil, request, into)
		}
		if external.Refused(err) && len(block.Policies) > 0 {
			return fmt.Errorf("%w; a job that names policies needs vault.token in the agent's configuration", err)
		}
		return err
	}
}

// createToken makes a child of the client's token. Only sudo may ask for a periodic one; others get one by the role's or Vault's limits.
func createToken(ctx context.Context, client *external.Client, role string, request map[string]any, into *vaultAnswer) (err error) {
	for _, lifetime := range []string{"period", "ttl"} {
		asked := maps.Clone(request)
		asked[lifetime] = "72h"
		_, err = client.Do(ctx, http.MethodPost, strings.TrimSuffix("/v1/auth/token/create/"+role, "/"), nil, asked, into)
		if external.Status(err) != http.StatusBadRequest {
			break
		}
	}
	return err
}

// consulToken logs the task in to a real Consul if it has an identity for that. Otherwise templates use the agent's token.
func (r *reading) consulToken(tokens map[string]string) {
	cluster := consulCluster(r.in)
	consul := r.node.consuls[cluster]
	if consul == nil {
		return
	}
	c, block := r.node.config.AllConsuls()[cluster], cmp.Or(r.in.Task.Consul, r.in.Group().Consul)
	r.consulKey = model.Val(block).Namespace
	r.consulClient = consul.With("X-Consul-Namespace", r.consulKey)
	if cluster != model.DefaultCluster {
		r.consulKey = fmt.Sprintf("%q of %s", r.consulKey, cluster) // so that two clusters share no answer
	}
	if !r.node.config.Client.Template.UseClientConsulToken {
		r.consulClient = r.consulClient.WithoutToken()
	}
	id := r.identityNamed("consul_"+cluster, c.TaskIdentity)
	if id == nil || block == nil && len(r.in.Task.Templates) == 0 {
		return
	}
	node, client, sign := r.node, r.consulClient, r.signer(id)
	var token string
	if !r.require(r.own(consulTokenLabel, func(ctx context.Context, last *answer) (*answer, error) {
		signed, err := sign(ctx)
		if err != nil {
			return nil, err
		}
		token, expires, err := external.ConsulLogin(ctx, client, c.TaskAuthMethod, signed.JWT)
		if err == nil && last != nil && last.Expiry.IsZero() { // one that has an end serves the running task until then
			node.giveBack(revocation{Consul: consulTokenOf(last), ConsulCluster: cluster})
		}
		a := &answer{Expiry: expires, Next: after(time.Until(expires), 0.85)}
		a.Body, _ = json.Marshal(token)
		if expires.IsZero() {
			a.Next = never()
		}
		return a, err
	}), &token) {
		return
	}
	r.consulClient, r.consulKey = client.WithToken(token), digestOf([]byte(token))
	r.consulSource = r.sourceOf(consulTokenLabel)
	tokens["CONSUL_TOKEN"], tokens["CONSUL_HTTP_TOKEN"] = token, token
	r.deliver("consul", token, "secrets/consul_token", Change{})
}
