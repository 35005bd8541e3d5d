package registrar

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"caravan/internal/spec/config"
)

// Clusters is a Registrar for each real Consul, by its name. It is nil if there is none.
type Clusters map[string]*Registrar

// Open returns the registrars of the configured clusters. See New.
func Open(
	all map[string]*config.Consul, signer Signer, memory Memory, log *slog.Logger, nodeID string, changed func(allocID string),
) (clusters Clusters, err error) {
	for name, settings := range all {
		own, owner := memory, nodeID
		if name != config.DefaultCluster { // two names may lead to one Consul
			own, owner = suffixed{memory, "-" + name}, nodeID+"/"+name
		}
		r, err := New(*settings, signer, own, log, owner, changed)
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		if clusters == nil {
			clusters = Clusters{}
		}
		clusters[name] = r
	}
	return clusters, nil
}

// suffixed keeps one cluster's secrets apart from another's.
type suffixed struct {
	Memory
	suffix string
}

func (m suffixed) Keep(name string, value any) error { return m.Memory.Keep(name+m.suffix, value) }
func (m suffixed) Recall(name string, into any) bool { return m.Memory.Recall(name+m.suffix, into) }

// Spare is Registrar.Spare in each.
func (all Clusters) Spare(allocID string) {
	for _, r := range all {
		r.Spare(allocID)
	}
}

// Set replaces an allocation's services, which are given by cluster.
func (all Clusters) Set(allocID string, services map[string][]Service) {
	for name, r := range all {
		r.Set(allocID, services[name])
	}
}

// Flush is Registrar.Flush in all at once.
func (all Clusters) Flush(ctx context.Context) { all.each(func(r *Registrar) { r.Flush(ctx) }) }

// Run is Registrar.Run in all at once.
func (all Clusters) Run(ctx context.Context) { all.each(func(r *Registrar) { r.Run(ctx) }) }

func (all Clusters) each(do func(*Registrar)) {
	var doing sync.WaitGroup
	for _, r := range all {
		doing.Go(func() { do(r) })
	}
	doing.Wait()
}

// Problem says why some of an allocation's services are not in their Consul, if they are not.
func (all Clusters) Problem(allocID string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		err = cmp.Or(err, all[name].Problem(allocID))
	}
	return err
}
