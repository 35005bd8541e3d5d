// Package enrol decides which node a certificate of a secure cluster may be, and when it has ended.
//
// A certificate is good until a row says otherwise. So a node that joined
// after a snapshot was taken still gets in once that is restored.
package enrol

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// level is the format that has enrolments. Below it, certificates name nothing and never end.
const level = 2

// enabled reports whether the cluster keeps enrolments.
func enabled(r store.Reader) bool {
	return store.Level(r) >= level && store.Cluster.Get(r).AgentCA != nil
}

func refuse(format string, args ...any) error {
	const cure = "to let this machine in, start it with a new token from `caravan join-token create`"
	return fault.New(http.StatusForbidden, "%s, as %s: %s", pki.NodeRefused, fmt.Sprintf(format, args...), cure)
}

func allows(pools []string, pool string) bool {
	return slices.Contains(pools, pool) || slices.Contains(pools, "all")
}

// Join returns the claims of the certificate that a token gives a node. A new node has no ID yet, and an agent of format 1 names no pool.
func Join(r store.Reader, token *model.JoinToken, nodeID, pool string) (*pki.NodeClaims, error) {
	if !enabled(r) {
		return nil, nil
	}
	if nodeID != "" && !model.IsID(nodeID) || len(pool) > 128 {
		return nil, fault.Invalid("the node's ID or pool is not valid")
	}
	if pool != "" && len(token.NodePools) > 0 && !allows(token.NodePools, pool) {
		return nil, fmt.Errorf("the join token is for the node pool %s, and this node is in %q: "+
			"set client.node_pool, or make a token with -node-pool %[2]s",
			strings.Join(token.NodePools, " or "), pool)
	}
	for e := range store.EnrolmentsByNode.All(r, nodeID) {
		if e.Ended == model.EnrolmentPurged && e.EndIndex > token.CreateIndex {
			return nil, fmt.Errorf("node %s was purged after this join token was made: make a new one with `caravan join-token create`",
				model.ShortID(nodeID))
		}
	}
	claims := &pki.NodeClaims{EnrolmentID: model.NewID(), NodeID: nodeID, TokenID: token.ID, NodePools: token.NodePools}
	if len(claims.NodePools) == 0 && pool != "" && pool != "all" {
		claims.NodePools = []string{pool}
	}
	return claims, nil
}

// Renewal returns the claims of a node's next certificate.
func Renewal(r store.Reader, nodeID string) (*pki.NodeClaims, error) {
	if !enabled(r) {
		return nil, nil
	}
	e := current(r, nodeID)
	if e == nil {
		return nil, refuse("the node is not enrolled")
	}
	return &pki.NodeClaims{EnrolmentID: e.ID, NodeID: e.NodeID, TokenID: e.TokenID, NodePools: e.NodePools}, nil
}

func current(r store.Reader, nodeID string) *model.Enrolment {
	for e := range store.EnrolmentsByNode.All(r, nodeID) {
		if e.Ended == "" {
			return e
		}
	}
	return nil
}

// Check refuses a certificate that cannot be that node's. If the certificate is new
// to the cluster, it returns the enrolment to Record. Nil claims are not judged.
func Check(r store.Reader, claims *pki.NodeClaims, node *model.Node) (fresh *model.Enrolment, err error) {
	if claims == nil || !enabled(r) {
		return nil, nil
	}
	e := store.Enrolments.Get(r, claims.EnrolmentID)
	if e == nil && claims.IsFormat1() {
		// It may have been renewed while its link went on with the one before.
		if known := current(r, node.ID); known != nil && known.TokenID == "" {
			e = known
		}
	}
	if e == nil {
		fresh, err = first(r, claims, node)
		if err != nil {
			return nil, err
		}
		e = fresh
	}
	switch pool := cmp.Or(node.NodePool, "default"); {
	case e.Ended != "":
		return nil, refuse("%s", e.Ended)
	case e.NodeID != node.ID:
		return nil, refuse("it is for the node %s, and this one is %s", model.ShortID(e.NodeID), model.ShortID(node.ID))
	case !allows(e.NodePools, pool):
		return nil, refuse("it is for the node pool %s, and client.node_pool is %.128q", strings.Join(e.NodePools, " or "), pool)
	}
	return fresh, nil
}

// first makes the enrolment of a certificate that is seen for the first time. What it leaves open is settled now.
func first(r store.Reader, claims *pki.NodeClaims, node *model.Node) (*model.Enrolment, error) {
	if model.Val(store.JoinTokens.Get(r, claims.TokenID)).Revoked {
		return nil, refuse(model.EnrolmentRevoked)
	}
	known := store.Nodes.Get(r, node.ID)
	if claims.IsFormat1() && (store.EnrolmentsByNode.First(r, node.ID) != nil || known == nil && purgedFormat1(r)) {
		return nil, refuse("it names no node, and may be that of one that was purged")
	}
	e := &model.Enrolment{
		ID: claims.EnrolmentID, NodeID: cmp.Or(claims.NodeID, node.ID), TokenID: claims.TokenID, NodePools: claims.NodePools,
	}
	if claims.IsFormat1() && known != nil {
		e.NodePools = []string{known.NodePool}
	} else if len(e.NodePools) == 0 {
		e.NodePools = []string{cmp.Or(node.NodePool, "default")}
	}
	return e, nil
}

// purgedFormat1 reports whether a node was purged that may hold certificates which were never seen.
func purgedFormat1(r store.Reader) bool {
	for e := range store.Enrolments.All(r) {
		if e.TokenID == "" && e.Ended == model.EnrolmentPurged {
			return true
		}
	}
	return false
}

// Record stores what Check returned, in place of the node's earlier enrolment.
func Record(tx *store.Txn, fresh *model.Enrolment) {
	if fresh == nil {
		return
	}
	if old := current(tx, fresh.NodeID); old != nil {
		end(tx, old, model.EnrolmentReplaced)
	}
	store.Enrolments.Put(tx, fresh)
}

func end(tx *store.Txn, old *model.Enrolment, reason string) {
	e := *old
	e.Ended, e.EndIndex, e.ForgetAt = reason, tx.Index(), tx.Now().Add(pki.AgentLifetime)
	store.Enrolments.Put(tx, &e)
}

// Holds reports whether a node is in the cluster by a certificate that can be ended.
func Holds(r store.Reader, nodeID string) bool { return current(r, nodeID) != nil }

// Purge ends a node's certificates.
func Purge(tx *store.Txn, nodeID string) {
	if !enabled(tx) {
		return
	}
	if e := current(tx, nodeID); e != nil {
		end(tx, e, model.EnrolmentPurged)
	} else if store.EnrolmentsByNode.First(tx, nodeID) == nil {
		// It has been away since format 1.
		end(tx, &model.Enrolment{ID: nodeID, NodeID: nodeID}, model.EnrolmentPurged)
	}
}

// Revoke ends a join token. Unless keepNodes is set, it ends the certificates that it gave too, and returns their nodes' IDs.
func Revoke(tx *store.Txn, old *model.JoinToken, keepNodes bool) (nodeIDs []string) {
	if !enabled(tx) {
		store.JoinTokens.Delete(tx, old.ID)
		return nil
	}
	token := *old
	token.ExpiresAt, token.Revoked = tx.Now(), !keepNodes
	store.JoinTokens.Put(tx, &token)
	if keepNodes {
		return nil
	}
	for _, e := range store.EnrolmentsByToken.List(tx, token.ID) {
		end(tx, e, model.EnrolmentRevoked)
		nodeIDs = append(nodeIDs, e.NodeID)
	}
	return nodeIDs
}

// Sweep removes the join tokens that expired longer ago than grace, and the enrolments
// that no certificate can name any more. A token stays for as long as revoking it matters.
func Sweep(tx *store.Txn, grace time.Duration) {
	now := tx.Now()
	for _, token := range store.JoinTokens.List(tx) {
		keep := grace
		if token.Revoked {
			keep = pki.AgentLifetime
		}
		if !token.ExpiresAt.IsZero() && now.After(token.ExpiresAt.Add(keep)) && store.EnrolmentsByToken.First(tx, token.ID) == nil {
			store.JoinTokens.Delete(tx, token.ID)
		}
	}
	for _, old := range store.Enrolments.List(tx) {
		e, inUse := *old, old.Ended == "" && store.Nodes.Get(tx, old.NodeID) != nil
		switch {
		case inUse && !e.ForgetAt.IsZero():
			e.ForgetAt = time.Time{}
			store.Enrolments.Put(tx, &e)
		case inUse:
		case e.ForgetAt.IsZero():
			e.ForgetAt = now.Add(pki.AgentLifetime)
			store.Enrolments.Put(tx, &e)
		case now.After(e.ForgetAt):
			store.Enrolments.Delete(tx, e.ID)
		}
	}
}
