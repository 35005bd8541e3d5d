package server

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/enrol"
	"caravan/internal/server/store"
)

const agentCALabel = "the agents' CA"

// ErrNoCA is the failure of what needs a cluster that was started with -secure.
var ErrNoCA = errors.New("this cluster has no CA of its own: join tokens need a first server that was started with -secure")

// KeepCA puts the CA of a new secure cluster into the log, where every server can use it.
func (s *Server) KeepCA(tx *store.Txn, ca *pki.Pair) error {
	cluster := *store.Cluster.Get(tx)
	if cluster.AgentCA != nil {
		return nil
	}
	certificate, err := pki.ParseCertificate(ca.CertificatePEM)
	if err != nil {
		return err
	}
	delegated, _ := pki.RegionOf(certificate)
	cluster.AuthoritativeRegion = delegated.Authority
	key, err := s.Keys.Seal(tx, agentCALabel, ca.KeyPEM)
	if err == nil {
		cluster.AgentCA = &model.CertificateAuthority{Certificate: string(ca.CertificatePEM), Key: key}
		store.Cluster.Put(tx, &cluster)
	}
	return err
}

// Certify signs an agent's public key for a role.
func (s *Server) Certify(role string, request pki.Request) (pki.Grant, error) {
	state := s.Store.State()
	cluster := store.Cluster.Get(state)
	if cluster == nil || cluster.AgentCA == nil {
		return pki.Grant{}, ErrNoCA
	}
	key, err := s.Keys.Unseal(state, agentCALabel, cluster.AgentCA.Key)
	if err != nil {
		return pki.Grant{}, err
	}
	if role != pki.RoleServer {
		request = request.Within(s.options.Config.Server.NodeDNSNames)
	}
	ca := pki.Pair{CertificatePEM: []byte(cluster.AgentCA.Certificate), KeyPEM: key}
	return ca.Certify(role, s.options.Config.Region, request, time.Now())
}

func (s *Server) serveJoin(conn net.Conn) error {
	ctx, cancel := context.WithTimeout(s.ctx, 15*time.Second)
	defer cancel()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	var join pki.Join
	if err := link.ReadFrame(conn, 64<<10, &join); err != nil {
		return err
	}
	var answer pki.JoinAnswer
	err := s.Sync(ctx)
	answer.TryAgain = err != nil
	if err == nil {
		answer.Grant, err = s.grantJoin(join)
	}
	if err != nil {
		answer.Error = err.Error()
		s.logger.Warn("refused a join", "from", conn.RemoteAddr(), "reason", err)
	} else {
		s.logger.Info("an agent joined by token", "from", conn.RemoteAddr(), "role", join.Role, "token_id", join.TokenID)
	}
	return link.WriteFrame(conn, answer)
}

func (s *Server) grantJoin(join pki.Join) (pki.Grant, error) {
	state := s.Store.State()
	token := store.JoinTokens.Get(state, join.TokenID)
	err := checkJoin(token, join)
	if err == nil && join.Role == pki.RoleRegion {
		return s.foundRegion(token, join)
	}
	var claims *pki.NodeClaims
	if err == nil && join.Role == pki.RoleClient {
		claims, err = enrol.Join(state, token, join.NodeID, join.NodePool)
	}
	if err != nil {
		return pki.Grant{}, err
	}
	return s.Certify(join.Role, join.For(claims))
}

// claimsOf returns what the certificate on a node's link says, if the cluster's own CA gave it to a node.
func (s *Server) claimsOf(conn net.Conn) *pki.NodeClaims {
	secured, ok := conn.(*tls.Conn)
	if !ok || !s.options.Config.Secure {
		return nil
	}
	certificate := secured.ConnectionState().PeerCertificates[0] // admit has seen it
	if pki.IsServer(certificate, s.options.Config.Region) {
		return nil
	}
	return new(pki.ClaimsOf(certificate))
}

func checkJoin(token *model.JoinToken, join pki.Join) error {
	hash := sha256.Sum256([]byte(join.Secret))
	const cure = "make a new one with `caravan join-token create`"
	switch {
	case token == nil || token.Revoked || subtle.ConstantTimeCompare(token.SecretHash, hash[:]) != 1:
		return errors.New("the join token is not known, or was revoked: " + cure)
	case !token.ExpiresAt.IsZero() && time.Now().After(token.ExpiresAt):
		return fmt.Errorf("the join token expired at %s: %s", token.ExpiresAt.Format(time.RFC3339), cure)
	case token.Role != join.Role:
		return fmt.Errorf("the join token is for a %s, and this agent is a %s: %s -role %s", token.Role, join.Role, cure, join.Role)
	}
	return nil
}

// NewJoinToken returns the row to store, and the token's text, which is shown only once. A ttl of zero is for ever.
func NewJoinToken(caPEM []byte, role, description string, ttl time.Duration) (*model.JoinToken, string, error) {
	ca, err := pki.ParseCertificate(caPEM)
	if err != nil {
		return nil, "", fmt.Errorf("read the cluster's CA: %w", err)
	}
	token := pki.JoinToken{Role: role, ID: model.NewID(), Secret: rand.Text(), Pin: pki.Pin(ca)}
	hash := sha256.Sum256([]byte(token.Secret))
	row := &model.JoinToken{ID: token.ID, Role: role, Description: description, SecretHash: hash[:], CreateTime: time.Now().UTC()}
	if ttl > 0 {
		row.ExpiresAt = row.CreateTime.Add(ttl)
	}
	return row, token.String(), nil
}

// BootstrapACL stores the first management token.
func BootstrapACL(tx *store.Txn, token *model.ACLToken) {
	cluster := *store.Cluster.Get(tx)
	cluster.ACLBootstrapIndex = tx.Index()
	store.Cluster.Put(tx, &cluster)
	store.Tokens.Put(tx, token)
}
