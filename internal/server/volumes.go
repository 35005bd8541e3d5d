package server

import (
	"context"
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

const (
	volumesPath        = "/v1/client/volume/host"
	tendVolumesEvery   = 5 * time.Second
	volumeCallsTimeout = time.Minute
)

// HoldVolume keeps others from working on a volume until the function that it returns is called.
func (s *Server) HoldVolume(ctx context.Context, id string) (release func(), err error) {
	mine := make(chan struct{})
	for {
		other, held := s.heldVolumes.LoadOrStore(id, mine)
		if !held {
			return func() { s.heldVolumes.Delete(id); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Reaches reports whether any server has a link to a node.
func (s *Server) Reaches(ctx context.Context, nodeID string) bool {
	return s.Nodes.Holds(nodeID) || s.HolderOf(ctx, nodeID) != ""
}

// MakeVolume has a volume's node provide it, and returns its path there.
func (s *Server) MakeVolume(ctx context.Context, volume *model.HostVolume) (path string, err error) {
	var made struct{ HostPath string }
	err = s.CallNode(ctx, volume.NodeID, http.MethodPost, volumesPath, volume, &made)
	return made.HostPath, err
}

// UnmakeVolume has a volume's node drop it, with its files if it made them.
func (s *Server) UnmakeVolume(ctx context.Context, volume *model.HostVolume) error {
	return s.CallNode(ctx, volume.NodeID, http.MethodDelete, volumesPath+"/"+volume.ID, nil, nil)
}

// ChangeVolume changes a volume's row if it still has one. The row is deleted if change returns false.
func (s *Server) ChangeVolume(ctx context.Context, id string, change func(*model.HostVolume) (keep bool)) error {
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

// tendVolumes finishes what a request left undone, and gives a node that lost its state its volumes again.
func (s *Server) tendVolumes(ctx context.Context) {
	told := map[string]string{}
	for {
		select {
		case <-time.After(tendVolumesEvery):
		case <-ctx.Done():
			return
		}
		state, failures := s.Store.State(), map[string]string{}
		for volume := range store.HostVolumes.All(state) {
			if !unsettled(state, volume) {
				continue
			}
			err := s.settleVolume(ctx, volume.ID)
			if err == nil || ctx.Err() != nil {
				continue
			}
			if failures[volume.ID] = err.Error(); told[volume.ID] != err.Error() {
				s.logger.Warn("a volume is not yet as it should be; still trying", "volume", volume.Name, "id", volume.ID, "error", err)
			}
		}
		told = failures
	}
}

func (s *Server) settleVolume(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, volumeCallsTimeout)
	defer cancel()
	release, err := s.HoldVolume(ctx, id)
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
		if err := s.UnmakeVolume(ctx, volume); err != nil {
			return err
		}
		return s.ChangeVolume(ctx, id, func(*model.HostVolume) bool { return false })
	}
	path, err := s.MakeVolume(ctx, volume)
	neverMade := fault.Status(err) == http.StatusBadRequest && volume.HostPath == ""
	if err != nil && !neverMade {
		return err
	}
	return s.ChangeVolume(ctx, id, func(v *model.HostVolume) bool {
		v.HostPath = path
		return !neverMade
	})
}
