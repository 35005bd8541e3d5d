package volumes

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

const (
	volumesPath        = "/v1/client/volume/host"
	settleEvery        = 5 * time.Second
	volumeCallsTimeout = 3 * time.Minute
)

// provisioner has nodes make and remove volumes, with one operation on a volume at a time.
type provisioner struct {
	// held has a channel for each volume that is being worked on, which is closed afterwards.
	held sync.Map
	// moving has a channel for each volume whose move is being seen to, and begun tells of a new one.
	moving sync.Map
	begun  chan struct{}
}

// hold keeps others from working on a volume until the function that it returns is called.
func (p *provisioner) hold(ctx context.Context, id string) (release func(), err error) {
	mine := make(chan struct{})
	for {
		other, held := p.held.LoadOrStore(id, mine)
		if !held {
			return func() { p.held.Delete(id); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// makeOnNode has a volume's node provide it.
func makeOnNode(ctx context.Context, s *server.Server, volume *model.HostVolume) (made model.VolumeProgress, err error) {
	err = s.CallNode(ctx, volume.NodeID, http.MethodPost, volumesPath, volume, &made)
	return made, err
}

// removeFromNode has a volume's node drop it, with its files if it made them.
func removeFromNode(ctx context.Context, s *server.Server, volume *model.HostVolume) error {
	return s.CallNode(ctx, volume.NodeID, http.MethodDelete, volumesPath+"/"+volume.ID, nil, nil)
}

// changeRow changes a volume's row if it still has one. The row is deleted if change returns false.
func changeRow(ctx context.Context, s *server.Server, id string, change func(*model.HostVolume) (keep bool)) error {
	_, err := s.Write(ctx, func(tx *store.Txn) error {
		stored := store.HostVolumes.Get(tx, id)
		if stored == nil {
			return nil
		}
		if volume := *stored; change(&volume) {
			store.HostVolumes.Put(tx, &volume)
		} else {
			store.HostVolumes.Delete(tx, id)
		}
		return nil
	})
	return err
}

// unsettled reports whether a volume's node is in reach, and does not have it as its row says.
func unsettled(r store.Reader, volume *model.HostVolume) bool {
	node := store.Nodes.Get(r, model.Val(volume).NodeID)
	if node == nil || node.Status != model.NodeReady {
		return false
	}
	has := model.Val(node.HostVolumes[volume.Name])
	return volume.Deleting || has.ID != volume.ID || has.Path != volume.HostPath
}

// keepSettled finishes what a request left undone, and gives a node that lost its state its volumes again.
func (p *provisioner) keepSettled(ctx context.Context, s *server.Server) {
	told := map[string]string{}
	var movers sync.WaitGroup
	defer movers.Wait()
	for {
		select {
		case <-time.After(settleEvery):
		case <-p.begun:
		case <-ctx.Done():
			return
		}
		state, failures := s.Store.State(), map[string]string{}
		for volume := range store.HostVolumes.All(state) {
			if moveStep(volume) != nil {
				movers.Go(func() { p.pursueMove(ctx, s, volume.ID) })
			}
			if !unsettled(state, volume) {
				continue
			}
			err := p.settle(ctx, s, volume.ID)
			if err == nil || ctx.Err() != nil {
				continue
			}
			failures[volume.ID] = err.Error()
			if told[volume.ID] != err.Error() {
				s.Logger().Warn("a volume is not yet as it should be; still trying", "volume", volume.Name, "id", volume.ID, "error", err)
			}
		}
		told = failures
	}
}

func (p *provisioner) settle(ctx context.Context, s *server.Server, id string) error {
	ctx, cancel := context.WithTimeout(ctx, volumeCallsTimeout)
	defer cancel()
	release, err := p.hold(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	if err := s.Sync(ctx); err != nil { // a deposed leader must not make what its successor has deleted
		return err
	}
	state := s.Store.State()
	volume := store.HostVolumes.Get(state, id)
	if !unsettled(state, volume) {
		return nil
	}
	if volume.Deleting {
		if err := removeFromNode(ctx, s, volume); err != nil {
			return err
		}
		return changeRow(ctx, s, id, func(*model.HostVolume) bool { return false })
	}
	made, err := makeOnNode(ctx, s, volume)
	neverMade := fault.Status(err) == http.StatusBadRequest && volume.HostPath == ""
	if err != nil && !neverMade {
		return err
	}
	return changeRow(ctx, s, id, func(v *model.HostVolume) bool {
		v.HostPath, v.CapacityBytes = made.HostPath, cmp.Or(made.CapacityBytes, v.CapacityBytes)
		return !neverMade
	})
}

// watchOrders has a volume that the scheduler has ordered made at once.
func (p *provisioner) watchOrders(s *server.Server) {
	s.Store.Follow(func(commit *store.Commit) {
		for _, change := range commit.Changes {
			before, after, _ := store.HostVolumes.Changed(change)
			if before != nil || after == nil || after.ID != model.OwnVolumeID(after.Namespace, after.Name) {
				continue
			}
			p.wake()
		}
	})
}
