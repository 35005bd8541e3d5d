package server

import (
	"time"

	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// returnWithin is how long a restored cluster waits for a node that it has never heard from.
// The operator may have to give the nodes the new servers' addresses first.
const returnWithin = time.Hour

// carryOver adds to a restored state what the present cluster cannot do without. Restorer may be nil.
func (s *Server) carryOver(restored *store.Txn, restorer *model.ACLToken) error {
	present, cluster := s.Store.State(), *store.Cluster.Get(restored)
	cluster.RestoreIndex = restored.Index()
	if restorer != nil && store.TokensBySecret.First(restored, store.Digest(restorer.SecretID)) == nil {
		store.Tokens.Put(restored, new(*restorer))
		cluster.ACLBootstrapIndex = max(cluster.ACLBootstrapIndex, 1) // so that nobody else can make the first token
	}
	for _, node := range store.Nodes.List(restored) {
		if node.Status == model.NodeReady && store.Nodes.Get(present, node.ID) == nil {
			awaited := *node
			awaited.StatusDescription, awaited.StatusUpdatedAt = model.NodeAwaited, restored.Now().Unix()
			store.Nodes.Put(restored, &awaited)
		}
	}
	if err := s.carryOverCA(restored, &cluster); err != nil {
		return err
	}
	store.Cluster.Put(restored, &cluster)
	return nil
}

// carryOverCA has the snapshot's CA sign from now on, since the nodes that are to come back
// trust only that. The present one stays trusted, and vouches for it to those who know no other.
func (s *Server) carryOverCA(restored *store.Txn, cluster *model.Cluster) error {
	present := s.Store.State()
	if store.Cluster.Get(present).AgentCA == nil {
		return nil
	}
	own, err := s.unsealCA(present, store.Cluster.Get(present).AgentCA)
	if err != nil {
		return err
	}
	next := own
	if cluster.AgentCA != nil {
		next, err = s.unsealCA(restored, cluster.AgentCA)
		if err != nil {
			return err
		}
	}
	if cluster.AgentCA == nil || string(next.KeyPEM) != string(own.KeyPEM) {
		for token := range store.JoinTokens.All(present) {
			// One that the snapshot's format cannot hold is left out.
			_ = restored.Try(func() error {
				store.JoinTokens.Put(restored, new(*token))
				return nil
			})
		}
	}
	bundle, err := own.HandOverTo(next)
	if err != nil {
		return err
	}
	sealed, err := s.Keys.Seal(restored, agentCALabel, next.KeyPEM)
	cluster.AgentCA = &model.CertificateAuthority{Certificate: string(bundle), Key: sealed}
	return err
}

func (s *Server) unsealCA(r store.Reader, ca *model.CertificateAuthority) (*pki.Pair, error) {
	key, err := s.Keys.Unseal(r, agentCALabel, ca.Key)
	return &pki.Pair{CertificatePEM: []byte(ca.Certificate), KeyPEM: key}, err
}
