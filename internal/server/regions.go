package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
)

func (s *Server) openRegions() {
	agent := s.options.Config
	s.Regions = region.Open(s.ctx, region.Options{
		Config: agent, Cluster: s.Cluster, Folder: s.options.Folder, Logger: s.logger, Authority: s.Authority,
		Dialer: link.Dialer{Region: agent.Region, TLS: s.options.RegionTLS, Key: []byte(agent.Server.Encrypt), Connect: s.options.Connect},
	})
}

func (s *Server) regionRoutes() {
	cluster.Handle(s.peerMux, "region/leave", func(_ context.Context, name string) (struct{}, error) {
		return struct{}{}, s.Regions.ForceLeave(name)
	})
	for _, e := range s.options.Extensions {
		if e.RegionRoutes != nil {
			e.RegionRoutes(s, s.Regions.Mux)
		}
	}
	s.Regions.Mux.Handle("/", s.handlers.ForRegions())
}

// Authority names the region that holds the policies, global tokens, namespaces and the like. It may be this one.
func (s *Server) Authority() string {
	agent := s.options.Config
	return cmp.Or(agent.Server.AuthoritativeRegion, model.Val(store.Cluster.Get(s.Store.State())).AuthoritativeRegion, agent.Region)
}

// IsAuthority reports whether this region is its own Authority.
func (s *Server) IsAuthority() bool { return s.Authority() == s.options.Config.Region }

// JoinAll greets the servers that names lead to, of any region, and counts those that answered.
func (s *Server) JoinAll(ctx context.Context, names []string) (joined int, err error) {
	return cluster.JoinEach(ctx, names, s.join)
}

// join first asks as another region would, since only that handshake tells a server's region.
func (s *Server) join(ctx context.Context, addr string) error {
	isKnown := slices.ContainsFunc(s.Cluster.Members(), func(m cluster.Member) bool {
		return m.Status == cluster.Alive && (m.RPCAddr == addr || m.SerfAddr == addr)
	})
	if !isKnown {
		_, err := s.Regions.Join(ctx, addr)
		// A server of the first release knows no such connection, and says so.
		refusal, refused := errors.AsType[*link.Refusal](err)
		isOld := refused && strings.Contains(refusal.Reason, "takes no connections for")
		if !isOld && !errors.Is(err, region.ErrOwnRegion) {
			return err
		}
	}
	_, err := s.Cluster.Join(ctx, addr)
	return err
}

// ForceLeave gives up a failed server of any region.
func (s *Server) ForceLeave(ctx context.Context, name string, prune bool) error {
	if err := cmp.Or(s.Cluster.ForceLeave(name, prune), s.Regions.ForceLeave(name)); err != nil || len(s.Regions.Members()) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	for _, m := range s.Cluster.Others() {
		_ = s.Cluster.Ask(ctx, m.RPCAddr, "region/leave", name, nil) // one that misses it goes on listing a failed server
	}
	return nil
}

// foundRegion answers a join token of the role "region" with a CA for that region.
func (s *Server) foundRegion(token *model.JoinToken, join pki.Join) (pki.Grant, error) {
	if join.Region != token.Region {
		return pki.Grant{}, fmt.Errorf("the join token is for region %q, and this agent's is %.64q: pass -region %[1]s", token.Region, join.Region)
	}
	if s.Regions.Reaches(token.Region) {
		return pki.Grant{}, fmt.Errorf("region %q has its first server already: add others with a token from "+
			"`caravan join-token create -region %[1]s -role server`", token.Region)
	}
	state := s.Store.State()
	ca, err := s.unsealCA(state, store.Cluster.Get(state).AgentCA)
	if err != nil {
		return pki.Grant{}, err
	}
	return ca.Delegate(pki.RegionCA{Region: token.Region, Authority: s.Authority()}, join.Request, time.Now())
}
