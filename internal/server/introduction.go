package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/hub"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// introductionSubject begins the subject of an introduction token.
const introductionSubject = "node-introduction:"

// NodeClaims are those of a node's identity, or of its introduction, under Nomad's names.
type NodeClaims struct {
	jwt.Claims
	NodeID     string `json:"nomad_node_id,omitempty"`
	NodeName   string `json:"nomad_node_name,omitempty"`
	NodePool   string `json:"nomad_node_pool"`
	NodeClass  string `json:"nomad_node_class,omitempty"`
	Datacenter string `json:"nomad_node_datacenter,omitempty"`
}

func (s *Server) signForNode(ctx context.Context, claims NodeClaims, subject string, ttl time.Duration) (string, error) {
	if err := s.EnsureSigners(ctx); err != nil {
		return "", err
	}
	now := time.Now()
	claims.Claims = jwt.Claims{
		ID: model.NewID(), Audience: jwt.Audience{"nomadproject.io"}, Subject: subject,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(ttl)),
	}
	return s.Keys.SignWith(s.Store.State(), claims, nil)
}

// Introduce makes a token that lets new nodes of a pool register: those of one name, or of any.
func (s *Server) Introduce(ctx context.Context, name, pool string, ttl time.Duration) (string, error) {
	subject := introductionSubject + strings.Join([]string{s.options.Config.Region, pool, name, "default"}, ":")
	return s.signForNode(ctx, NodeClaims{NodeName: name, NodePool: pool}, subject, ttl)
}

// Identify signs what the cluster knows a registered node to be, for its pool's node_identity_ttl.
func (s *Server) Identify(ctx context.Context, node *model.Node) (string, error) {
	ttl := cmp.Or(model.Val(store.NodePools.Get(s.Store.State(), node.NodePool)).NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	claims := NodeClaims{NodeID: node.ID, NodePool: node.NodePool, NodeClass: node.NodeClass, Datacenter: node.Datacenter}
	subject := strings.Join([]string{"node", s.options.Config.Region, node.NodePool, node.ID, "default"}, ":")
	return s.signForNode(ctx, claims, subject, time.Duration(ttl))
}

// checkIntroduction judges a node that the cluster does not know. A certificate from a join token is an introduction too.
func (s *Server) checkIntroduction(r store.Reader, report hub.NodeReport) error {
	enforcement := s.options.Config.Server.ClientIntroduction.Enforcement
	if enforcement == config.IntroductionNone || report.Own || report.Claims != nil {
		return nil
	}
	err := s.introduces(r, report.Introduction, report.Node)
	if err == nil {
		return nil
	}
	s.unintroduced.Add(1)
	if enforcement == config.IntroductionWarn {
		s.logger.Warn("a node registers without an introduction", "node", report.Node.Name, "reason", err)
		return nil
	}
	return fault.New(http.StatusForbidden,
		"this node is new, and %w: start it with -client-intro-token, and a token from `caravan node intro create`", err)
}

func (s *Server) introduces(r store.Reader, token string, node *model.Node) error {
	if token == "" {
		return errors.New("it has no introduction token")
	}
	var claims NodeClaims
	err := s.Keys.VerifyInto(r, token, &claims)
	switch pool := cmp.Or(node.NodePool, "default"); {
	case strings.Count(token, ".") != 2:
		return errors.New("what it has for an introduction token is no token")
	case err != nil || !strings.HasPrefix(claims.Subject, introductionSubject) || claims.NodePool == "":
		return errors.New("its introduction token is not one of this region's")
	case time.Now().After(claims.Expiry.Time()):
		return fmt.Errorf("its introduction token expired at %s", claims.Expiry.Time().UTC().Format(time.RFC3339))
	case claims.NodePool != pool:
		return fmt.Errorf("its introduction token is for node pool %q, not %.128q", claims.NodePool, pool)
	case claims.NodeName != "" && claims.NodeName != node.Name:
		return fmt.Errorf("its introduction token is for the name %q, not %.128q", claims.NodeName, node.Name)
	}
	return nil
}
