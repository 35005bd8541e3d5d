package server

import (
	"context"
	"errors"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
)

const keyTimeout = 3 * time.Second

func (s *Server) keyRoutes() {
	cluster.Handle(s.peerMux, "key/give", func(_ context.Context, key []byte) (struct{}, error) { return struct{}{}, s.Keys.Import(key) })
	cluster.Handle(s.peerMux, "key/fetch", func(_ context.Context, id string) ([]byte, error) { return s.Keys.Export(id), nil })
	cluster.Handle(s.peerMux, "key/has", func(_ context.Context, id string) (bool, error) { return s.Keys.Has(id), nil })
	cluster.Handle(s.peerMux, "signers", s.makeSigners)
}

// spreadKey gives a cluster key to a majority, before anything in the log depends on it.
func (s *Server) spreadKey(ctx context.Context, id string) error {
	key := s.Keys.Export(id)
	if key == nil {
		return nil // the operator spreads a key file
	}
	return s.Cluster.Majority(ctx, keyTimeout, func(ctx context.Context, addr string) error {
		return s.Cluster.Ask(ctx, addr, "key/give", key, nil)
	})
}

// prepare gives the cluster key to a server that is about to be added.
func (s *Server) prepare(ctx context.Context, joining cluster.Member) error {
	current := store.Cluster.Get(s.Store.State())
	if joining.Level < current.Level {
		return errors.New("it is too old for the cluster's format: upgrade it")
	}
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	if key := s.Keys.Export(current.KeyID); key != nil {
		return s.Cluster.Ask(ctx, joining.RPCAddr, "key/give", key, nil)
	}
	if s.Keys.Has(current.KeyID) && !s.hasKey(ctx, joining.RPCAddr, current.KeyID) {
		return errors.New("it lacks the cluster key: give it the same server.key_file")
	}
	return nil
}

func (s *Server) hasKey(ctx context.Context, addr, id string) (has bool) {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	return s.Cluster.Ask(ctx, addr, "key/has", id, &has) == nil && has
}

func (s *Server) allHaveKey(ctx context.Context, id string) bool {
	for _, server := range s.Cluster.Servers() {
		if string(server.ID) != s.Cluster.ID() && !s.hasKey(ctx, string(server.Address), id) {
			return false
		}
	}
	return true
}

// fetchKey reports whether this server has a cluster key, after asking the others if need be.
func (s *Server) fetchKey(ctx context.Context, id string) bool {
	for _, server := range s.Cluster.Servers() {
		if s.Keys.Has(id) || string(server.ID) == s.Cluster.ID() {
			continue
		}
		var key []byte
		ctx, cancel := context.WithTimeout(ctx, keyTimeout)
		if s.Cluster.Ask(ctx, string(server.Address), "key/fetch", id, &key) == nil && key != nil {
			if err := s.Keys.Import(key); err != nil {
				s.logger.Error("cannot keep the cluster key", "error", err)
			}
		}
		cancel()
	}
	return s.Keys.Has(id)
}

// keepClusterKey fetches a key that this server missed, and removes one that a key file has replaced.
func (s *Server) keepClusterKey() {
	previous := ""
	for s.ctx.Err() == nil {
		watch := s.Store.Watch()
		wait, cancel := context.WithCancel(s.ctx)
		if current := store.Cluster.Get(watch); current != nil {
			unsettled := s.Keys.Settle() != nil
			if !s.fetchKey(s.ctx, current.KeyID) || unsettled {
				time.AfterFunc(time.Second, cancel)
			}
			if previous != "" && previous != current.KeyID && current.KeyID == s.Keys.FileKeyID() {
				if err := s.Keys.Forget(previous); err != nil {
					s.logger.Warn("cannot remove the old cluster key", "error", err)
				}
			}
			previous = current.KeyID
		}
		_ = s.Store.Wait(wait, watch) // either way, look again
		cancel()
	}
}

func lacksSigner(key *model.RootKey) bool {
	return key.State != model.KeyInactive && len(key.WrappedSigner) == 0
}

// EnsureSigners returns once the keys in use can sign. Signers are made on
// first use, so that a cluster which signs nothing starts sooner.
func (s *Server) EnsureSigners(ctx context.Context) error {
	for key := range store.RootKeys.All(s.Store.State()) {
		if lacksSigner(key) {
			index, err := askLeader(ctx, s, "signers", s.makeSigners, struct{}{})
			if err != nil {
				return err
			}
			return s.reach(ctx, index)
		}
	}
	return nil
}

func (s *Server) makeSigners(ctx context.Context, _ struct{}) (uint64, error) {
	s.signerMu.Lock()
	defer s.signerMu.Unlock()
	for key := range store.RootKeys.All(s.Store.State()) {
		if !lacksSigner(key) {
			continue
		}
		signer, err := keyring.GenerateSigner()
		if err == nil {
			_, err = s.Write(ctx, func(tx *store.Txn) error { return s.Keys.SetSigner(tx, key.KeyID, signer) })
		}
		if err != nil {
			return 0, err
		}
	}
	return s.Store.State().Index(), nil
}

// ResealCA moves the key of the agents' CA to the active data key, so that an older one can be removed.
func (s *Server) ResealCA(tx *store.Txn) (err error) {
	if cluster := *store.Cluster.Get(tx); cluster.AgentCA != nil {
		ca := *cluster.AgentCA
		ca.Key, err = s.Keys.Reseal(tx, agentCALabel, ca.Key)
		if err != nil {
			return err
		}
		cluster.AgentCA = &ca
		store.Cluster.Put(tx, &cluster)
	}
	return nil
}

// unwrapKeys goes on without a key that Vault withholds, since Vault may be one of the cluster's own jobs.
func (s *Server) unwrapKeys() error {
	if err := s.Keys.WrapWith(s.options.Wrappers); err != nil {
		return err
	}
	if err := s.Keys.Settle(); err != nil {
		s.logger.Error("the keyring does not work; still trying", "error", err)
	}
	return nil
}
