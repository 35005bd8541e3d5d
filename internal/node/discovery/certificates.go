//go:build linux

package discovery

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/relay"
)

// due reports whether a certificate has had a third of its life, or is of an authority that has been replaced.
func due(c *relay.Credential, v *view, now time.Time) bool {
	return c == nil || now.Sub(c.Issued) > c.Expires.Sub(c.Issued)/3 ||
		v != nil && v.authority != c.Authority && now.Sub(c.Issued) > time.Second
}

// certify gives a service a new key and certificate, if wanted says so of the one that it has.
func (d *Discovery) certify(
	ctx context.Context, allocID string, service model.MeshName, wanted func(*relay.Credential) bool,
) (*relay.Credential, error) {
	if current := d.relay.Credential(service); !wanted(current) {
		return current, nil
	}
	lock, _ := d.signing.LoadOrStore(service, make(chan struct{}, 1))
	select {
	case lock.(chan struct{}) <- struct{}{}:
		defer func() { <-lock.(chan struct{}) }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if current := d.relay.Credential(service); !wanted(current) {
		return current, nil
	}
	credential, err := relay.NewCredential(service, func(publicKey []byte, signed *model.MeshCertificate) error {
		asking, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		request := model.MeshCertificateRequest{AllocID: allocID, Service: service.Name, PublicKey: publicKey}
		if _, err := d.Servers.Do(asking, http.MethodPut, "/v1/internal/mesh/certificate", request, signed); err != nil {
			return fmt.Errorf("the servers gave no mesh certificate for %s: %w", mesh.Format(service), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return credential, d.relay.SetCredential(ctx, credential)
}

// lacksNames reports whether a gateway has been given host names since its certificate was signed.
func lacksNames(c *relay.Credential, l relay.Listener) bool {
	names := model.Val(l.Gateway).Names
	if len(names) == 0 {
		return false
	}
	leaf, err := x509.ParseCertificate(c.Chain[0])
	return err != nil || !slices.Equal(leaf.DNSNames, names)
}

// keepCertificates renews those that are due, and removes the keys of services that have left the node.
func (d *Discovery) keepCertificates(ctx context.Context) {
	for ctx.Err() == nil {
		v, _ := d.currentView()
		failures, outdated := map[model.MeshName]string{}, false
		for service, allocID := range d.services() {
			c, err := d.certify(ctx, allocID, service, func(c *relay.Credential) bool { return due(c, v, time.Now()) })
			outdated = outdated || err != nil || v != nil && c.Authority != v.authority
			if old := d.relay.Credential(service); err != nil && old != nil && time.Until(old.Expires) < 12*time.Hour {
				failures[service] = fmt.Sprintf("%v; the one it has expires at %s", err, old.Expires.Format(time.RFC3339))
			}
		}
		d.mu.Lock()
		for _, m := range d.members {
			m.uncertified = failures
		}
		d.mu.Unlock()
		d.judge()
		d.dropUnusedKeys(ctx)
		pause := time.Minute
		if outdated || d.holdsOldCertificate(v) {
			pause = 2 * time.Second
		}
		d.awaitAuthority(ctx, v, pause)
	}
}

// holdsOldCertificate also sees the allocations that a restarted agent has yet to adopt.
func (d *Discovery) holdsOldCertificate(v *view) bool {
	for _, w := range d.relay.Workloads() {
		for _, listener := range w.Listeners {
			if c := d.relay.Credential(listener.Service); v != nil && c != nil && c.Authority != v.authority {
				return true
			}
		}
	}
	return false
}

// awaitAuthority returns when the authority is no longer that of v, or after a pause.
func (d *Discovery) awaitAuthority(ctx context.Context, v *view, pause time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	_ = d.awaitView(ctx, func(now *view) bool { return v == nil || now.authority != v.authority })
}

func (d *Discovery) awaitView(ctx context.Context, suits func(*view) bool) error {
	for {
		v, changed := d.currentView()
		if v != nil && suits(v) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// services returns the node's services in the mesh, each with one of its allocations.
func (d *Discovery) services() map[model.MeshName]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	services := map[model.MeshName]string{}
	for id, m := range d.members {
		for _, listener := range m.listeners {
			services[listener.Service] = id
		}
	}
	return services
}

func (d *Discovery) dropUnusedKeys(ctx context.Context) {
	stored := map[model.MeshName]bool{} // of allocations that this agent may have yet to adopt
	for _, w := range d.relay.Workloads() {
		for _, listener := range w.Listeners {
			stored[listener.Service] = true
		}
	}
	err := d.relay.DropCredentials(ctx, func(service model.MeshName) bool { return stored[service] || d.services()[service] != "" })
	if ctx.Err() == nil {
		d.warn("an unused mesh key is left over", err)
	}
}
