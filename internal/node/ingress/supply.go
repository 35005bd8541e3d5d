//go:build linux

package ingress

import (
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/model/route"
	"caravan/internal/node/relay"
)

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

func (a *Agent) describe() route.Ingress {
	c := a.Config.Ingress
	self := route.Ingress{
		HTTP: a.address(c.HTTP), HTTPS: a.address(c.HTTPS), EntryPoints: c.EntryPoints, Local: a.Config.Dev,
		Context: route.Context{DefaultDomain: c.DefaultDomain, Middlewares: c.Middlewares},
	}
	if c.ACME != nil {
		self.ACME = &route.ACME{Directory: c.ACME.Directory, Email: c.ACME.Email, Roots: c.ACME.Roots}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	self.Failure = a.failure
	return self
}

// tell describes the ingress to the servers, and returns an error unless they let it have the routes.
func (a *Agent) tell(ctx context.Context, self route.Ingress) error {
	var stored route.Ingress
	_, err := a.Servers.Do(ctx, http.MethodPut, route.RegisterPath, self, &stored)
	if err == nil && !stored.Admitted {
		return fault.New(http.StatusForbidden, "with ACLs on, a node must be admitted. Run: caravan ingress admit %s", model.ShortID(stored.NodeID))
	}
	return err
}

// register tells the servers of each change after the first, which follow tells.
func (a *Agent) register(ctx context.Context) {
	for told := a.describe(); ctx.Err() == nil; sleep(ctx, time.Second) {
		if now := a.describe(); !reflect.DeepEqual(now, told) && a.tell(ctx, now) == nil {
			told = now
		}
	}
}

func (a *Agent) follow(ctx context.Context) {
	for warned := ""; ctx.Err() == nil; {
		err := a.tell(ctx, a.describe())
		if err == nil {
			_ = a.Servers.Follow(ctx, route.FeedPath, func(u link.Update) { a.update(ctx, u) }) // it ends with the link
			sleep(ctx, 100*time.Millisecond)
			continue
		}
		if fault.Status(err)/100 == 4 && err.Error() != warned {
			warned = err.Error()
			a.Logger.Warn("the servers give the ingress no routes yet", "error", err)
		}
		sleep(ctx, time.Second)
	}
}

// update passes a change on to every generation.
func (a *Agent) update(ctx context.Context, u link.Update) {
	a.sending.Lock()
	defer a.sending.Unlock()
	if own := a.entries[credentialKey]; u.Full && own != nil {
		if u.Put == nil {
			u.Put = link.Entries{}
		}
		u.Put[credentialKey] = own
	}
	a.absorb(u)
	running := a.generations()
	for _, generation := range running {
		if a.behind[generation] || a.askBriefly(ctx, generation, updatePath, u, nil) != nil {
			a.behind[generation] = true
			a.wake()
		}
	}
	a.mu.Lock()
	a.admitted = true
	a.mu.Unlock()
	if len(running) == 0 {
		a.wake()
	}
}

func (a *Agent) absorb(u link.Update) {
	a.entries.Apply(u)
	a.unsaved = true
	if u.Full {
		clear(a.services)
	}
	for _, key := range u.Removed {
		delete(a.services, key)
	}
	for key, data := range u.Put {
		var e entry
		_ = json.Unmarshal(data, &e) // the process reports it
		if e.Trust != nil {
			a.trust = *e.Trust
		}
		if e.Service != nil {
			a.services[key] = summary{e.Service.Scales, e.Service.Mesh}
		}
	}
}

func (a *Agent) anyService(holds func(summary) bool) bool {
	a.sending.Lock()
	defer a.sending.Unlock()
	for _, s := range a.services {
		if holds(s) {
			return true
		}
	}
	return false
}

// resend gives all entries to a generation that is new, or has missed some.
func (a *Agent) resend(ctx context.Context, generation int, synced bool) {
	a.sending.Lock()
	defer a.sending.Unlock()
	if !synced || a.behind[generation] {
		a.behind[generation] = a.askBriefly(ctx, generation, updatePath, link.Update{Full: true, Put: a.entries}, nil) != nil
	}
}

// save keeps the entries for a process that starts while the agent is away.
func (a *Agent) save() error {
	a.sending.Lock()
	if !a.unsaved {
		a.sending.Unlock()
		return nil
	}
	data, err := json.Marshal(a.entries)
	a.unsaved = false
	a.sending.Unlock()
	if err == nil {
		err = disk.WriteFile(filepath.Join(a.Dir, entriesFile), data)
	}
	if err != nil {
		a.sending.Lock()
		a.unsaved = true
		a.sending.Unlock()
	}
	return err
}

// keepCredential gives the ingress a certificate for the mesh, while a route leads into it.
func (a *Agent) keepCredential(ctx context.Context) {
	var have *relay.Credential
	for ; ctx.Err() == nil; sleep(ctx, 250*time.Millisecond) {
		a.sending.Lock()
		authority := a.trust.Authority
		a.sending.Unlock()
		fresh := have != nil && time.Since(have.Issued) < have.Expires.Sub(have.Issued)/3 && have.Authority == authority
		if fresh || !a.anyService(func(s summary) bool { return s.mesh }) {
			continue
		}
		next, err := relay.NewCredential(mesh.Ingress(), func(publicKey []byte, signed *model.MeshCertificate) error {
			_, err := a.Servers.Do(ctx, http.MethodPut, route.IdentityPath, model.MeshCertificateRequest{PublicKey: publicKey}, signed)
			return err
		})
		if err == nil {
			data, _ := json.Marshal(entry{Credential: next})
			a.update(ctx, link.Update{Put: link.Entries{credentialKey: data}})
			have = next
		}
		sleep(ctx, time.Second)
	}
}

// passOnWakes has the servers start each service that a generation holds a request for.
func (a *Agent) passOnWakes(ctx context.Context, generation int) {
	for ctx.Err() == nil && slices.Contains(a.generations(), generation) {
		var called []model.MeshName
		if a.ask(ctx, generation, wakesPath, nil, &called) != nil {
			sleep(ctx, 100*time.Millisecond)
		}
		relay.Wake(ctx, a.Servers, called)
	}
}
