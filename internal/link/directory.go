package link

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
)

// DirectoryPath gives the whole directory, and DirectoryFeedPath its changes.
// Each entry of that feed is a part of a model.Directory.
const (
	DirectoryPath     = "/v1/internal/directory"
	DirectoryFeedPath = "/v1/internal/directory/changes"
	// DirectoryHead is the key of the part that holds what is no list.
	DirectoryHead = "head"
)

// PeerPath takes the key and the endpoint of a model.ClusterPeer.
const PeerPath = "/v1/internal/network/peer"

// WakePath starts a service that is asleep. Its body is a model.MeshName.
const WakePath = "/v1/internal/scaling/wake"

// SamplePath takes a model.ScalingSample.
const SamplePath = "/v1/internal/scaling/sample"

// parts is a directory as the feed has given it.
type parts struct {
	mu      sync.Mutex
	byKey   map[string]*model.Directory
	changed chan struct{}
}

func (p *parts) apply(u Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if u.Full {
		clear(p.byKey)
	}
	for key, data := range u.Put {
		part := &model.Directory{}
		if json.Unmarshal(data, part) == nil {
			p.byKey[key] = part
		}
	}
	for _, key := range u.Removed {
		delete(p.byKey, key)
	}
	p.signal()
}

func (p *parts) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *parts) whole() *model.Directory {
	p.mu.Lock()
	defer p.mu.Unlock()
	head := model.Val(p.byKey[DirectoryHead])
	d := &model.Directory{
		NodeService: head.NodeService, DefaultAllow: head.DefaultAllow, Roots: head.Roots, Authority: head.Authority,
		SharedNames: map[string][]string{}, ClusterSubnet: head.ClusterSubnet,
	}
	for _, key := range slices.Sorted(maps.Keys(p.byKey)) {
		part := p.byKey[key]
		d.Instances = append(d.Instances, part.Instances...)
		d.Gateways = append(d.Gateways, part.Gateways...)
		d.Nodes = append(d.Nodes, part.Nodes...)
		d.Agents = append(d.Agents, part.Agents...)
		d.Intentions = append(d.Intentions, part.Intentions...)
		d.Sleepers = append(d.Sleepers, part.Sleepers...)
		d.Peers = append(d.Peers, part.Peers...)
		d.Members = append(d.Members, part.Members...)
		maps.Copy(d.SharedNames, part.SharedNames)
	}
	return d
}

// FollowDirectory gives the directory to see whenever it has changed, until ctx ends. If see fails, it is called again.
func (c Caller) FollowDirectory(ctx context.Context, see func(*model.Directory) error) {
	p := &parts{byKey: map[string]*model.Directory{}, changed: make(chan struct{}, 1)}
	var receiver sync.WaitGroup
	defer receiver.Wait()
	receiver.Go(func() {
		for ctx.Err() == nil {
			err := c.Follow(ctx, DirectoryFeedPath, p.apply)
			if fault.Status(err) == http.StatusNotFound {
				c.pollDirectory(ctx, p)
			}
			pause(ctx, 250*time.Millisecond)
		}
	})
	for {
		select {
		case <-p.changed:
		case <-ctx.Done():
			return
		}
		d := p.whole()
		if see(d) != nil {
			p.signal()
			pause(ctx, 250*time.Millisecond)
		}
		pause(ctx, gathering(d))
	}
}

// gathering is how long changes gather after one was handled: for longer in a large cluster, where each costs more.
func gathering(d *model.Directory) time.Duration {
	return min(5*time.Millisecond+time.Duration(len(d.Instances)+len(d.Nodes)+len(d.Members))*100*time.Microsecond, 5*time.Second)
}

// pollDirectory serves while the link's server is of the first release. It returns when a request fails, as at that server's upgrade.
func (c Caller) pollDirectory(ctx context.Context, p *parts) {
	for index := uint64(0); ; {
		d := &model.Directory{}
		next, err := c.Do(ctx, http.MethodGet, fmt.Sprint(DirectoryPath, "?index=", index), nil, d)
		if err != nil {
			return
		}
		index = next
		p.mu.Lock()
		p.byKey = map[string]*model.Directory{DirectoryHead: d}
		p.mu.Unlock()
		p.signal()
		pause(ctx, 50*time.Millisecond+gathering(d))
	}
}
