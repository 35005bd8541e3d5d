package enrol_test

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/enrol"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

func TestACertificateServesOneNodeInOnePoolUntilItEnds(t *testing.T) {
	for _, c := range []struct {
		rule   string
		change func(*store.Txn, *model.JoinToken, *model.Node)
		admits bool
	}{
		{"its own node", func(*store.Txn, *model.JoinToken, *model.Node) {}, true},
		{"another node", func(_ *store.Txn, _ *model.JoinToken, n *model.Node) { n.ID = model.NewID() }, false},
		{"another pool", func(_ *store.Txn, _ *model.JoinToken, n *model.Node) { n.NodePool = "gpu" }, false},
		{"purged", func(tx *store.Txn, _ *model.JoinToken, n *model.Node) { enrol.Purge(tx, n.ID) }, false},
		{"token revoked", func(tx *store.Txn, token *model.JoinToken, _ *model.Node) { enrol.Revoke(tx, token, false) }, false},
		{"nodes kept", func(tx *store.Txn, token *model.JoinToken, _ *model.Node) { enrol.Revoke(tx, token, true) }, true},
	} {
		tx := store.Empty().Begin(time.Now())
		store.Cluster.Put(tx, &model.Cluster{Level: 2, AgentCA: &model.CertificateAuthority{}})
		token, node := &model.JoinToken{ID: model.NewID()}, &model.Node{ID: model.NewID(), NodePool: "default"}
		store.JoinTokens.Put(tx, token)
		claims, err := enrol.Join(tx, token, node.ID, node.NodePool)
		testkit.Must(t, err)
		fresh, err := enrol.Check(tx, claims, node)
		testkit.Must(t, err)
		enrol.Record(tx, fresh)
		c.change(tx, token, node)
		if _, err := enrol.Check(tx, claims, node); (err == nil) != c.admits {
			t.Errorf("%s: got %v", c.rule, err)
		}
	}
}
