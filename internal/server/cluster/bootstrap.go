package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/link"
	"caravan/internal/model"
)

// promiseLasts is how long a server keeps itself for a cluster that another is forming.
const promiseLasts = 10 * time.Second

type promise struct {
	// Founder is the ID of the server that forms the cluster.
	Founder string
	until   time.Time
}

// form starts a new cluster once bootstrap_expect servers know each other.
// The one with the lowest ID does so, after all have promised to be part of no
// other. So servers that see different sets of each other never make two.
func (c *Cluster) form() {
	self := c.Self()
	all := append(c.Others(), self)
	founders := slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return m.NonVoter })
	if self.Expect < 2 || len(founders) < self.Expect || slices.ContainsFunc(all, func(m Member) bool {
		return m.ClusterID != "" || m.Expect != 0 && m.ID < self.ID
	}) {
		return
	}
	if _, err := c.givePromise(c.ctx, promise{Founder: self.ID}); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, promiseLasts/2)
	defer cancel()
	var voters raft.Configuration
	for _, m := range founders {
		if m.Expect != 0 && m.Expect != self.Expect {
			c.logger.Error("no cluster can form: give every server the same bootstrap_expect", "here", self.Expect, m.Name, m.Expect)
			<-ctx.Done()
			return
		}
		if m.ID != self.ID && c.Ask(ctx, m.RPCAddr, "promise", promise{Founder: self.ID}, nil) != nil {
			return
		}
		voters.Servers = append(voters.Servers, m.voter())
	}
	err := c.adopt(model.NewID())
	if err == nil {
		err = c.raft.BootstrapCluster(voters).Error()
	}
	if err != nil {
		c.logger.Error("cannot form the cluster", "error", err)
		return
	}
	c.logger.Info("formed a new cluster", "servers", len(voters.Servers))
}

func (c *Cluster) givePromise(_ context.Context, p promise) (struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.self.ClusterID != "" || c.promise.Founder != p.Founder && time.Now().Before(c.promise.until) {
		return struct{}{}, errors.New("this server is already part of another cluster")
	}
	c.promise = promise{p.Founder, time.Now().Add(promiseLasts)}
	return struct{}{}, nil
}

// adopt makes this server part of a cluster, for good.
func (c *Cluster) adopt(clusterID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.self.ClusterID != "" {
		return otherCluster(c.self.ClusterID, clusterID)
	}
	if err := (identity{Format: folderFormat, ServerID: c.self.ID, ClusterID: clusterID}).save(c.options.Folder); err != nil {
		return err
	}
	c.self.ClusterID = clusterID
	return nil
}

// Check refuses a server of another cluster.
func (c *Cluster) Check(hello link.Hello) error {
	return otherCluster(c.Self().ClusterID, hello.ClusterID)
}

// Admit lets a server speak Raft to this one. A server that has no cluster takes that of the first to do so.
func (c *Cluster) Admit(hello link.Hello) error {
	if hello.ClusterID == "" {
		return errors.New("the server speaks Raft, but belongs to no cluster")
	}
	return c.adopt(hello.ClusterID)
}
