package volumes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/units"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/place"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// A move is a wish in the volume's row. While it is there, no allocation is given the volume. The other node
// fetches and verifies a copy, and one entry then makes that the volume, and the old one its source.

type moveRequest struct {
	NodeID string
	// StopAllocs stops the allocations that use the volume. Their successors wait for it.
	StopAllocs bool
}

// hasOneCopy refuses a volume that is on two nodes.
func hasOneCopy(r store.Reader, v *model.HostVolume) error {
	switch {
	case v.Moving():
		return fault.Invalid("volume %s is being moved: wait for that, or run: %s",
			v.Name, model.Command(v.Namespace, "volume move", "-cancel", v.Name))
	case v.Move != nil && !v.Move.Undone:
		cure := "bring it back, or purge it"
		if node := store.Nodes.Get(r, v.Move.NodeID); node == nil || node.Status == model.NodeReady {
			cure = "wait a moment, and try again"
		}
		return fault.Invalid("node %s has yet to drop what the last move had copied of volume %s: %s", model.ShortID(v.Move.NodeID), v.Name, cure)
	case v.Source != nil:
		return fault.Invalid("node %s keeps the source of volume %s since its last move: first run: %s",
			model.ShortID(v.Source.NodeID), v.Name, model.Command(v.Namespace, "volume move", "-drop-source", v.Name))
	}
	return nil
}

func beginMove(c *httpapi.Call, tx *store.Txn, v *model.HostVolume) error {
	var request moveRequest
	if err := cmp.Or(c.Decode(&request), store.Require(tx, 2, "moving a volume"), hasOneCopy(tx, v)); err != nil {
		return err
	}
	if err := checkMove(tx, v, request.NodeID); err != nil {
		return err
	}
	for _, user := range showVolume(tx, v).Allocations {
		if user.DesiredStatus == model.AllocDesiredRun && !request.StopAllocs {
			return fault.Invalid("volume %s is in use by allocation %s of job %q: stop that job, or add -stop-allocs",
				v.Name, model.ShortID(user.ID), user.JobID)
		}
		if request.StopAllocs && !c.Who.ForJob(user.JobID).Namespace(v.Namespace, acl.AllocLifecycle) {
			return httpapi.Needs("alloc-lifecycle in the volume's namespace, to stop its allocations")
		}
		if _, err := schedule.StopAlloc(tx, user.ID, schedule.Stop{}); err != nil {
			return err
		}
	}
	v.Move = &model.VolumeMove{ID: derivedID(fmt.Sprint(v.ID, tx.Index(), tx.Now())), NodeID: request.NodeID}
	return nil
}

func checkMove(r store.Reader, v *model.HostVolume, nodeID string) error {
	from, to := store.Nodes.Get(r, v.NodeID), store.Nodes.Get(r, nodeID)
	rules := place.NewAsk(&model.Job{NodePool: place.AllPools, Datacenters: []string{"*"}, Constraints: v.Constraints},
		&model.TaskGroup{EphemeralDisk: &model.EphemeralDisk{}}, nil)
	switch {
	case to == nil:
		return fault.Invalid("no such node %q", nodeID)
	case nodeID == v.NodeID:
		return fault.Invalid("volume %s is on node %s already", v.Name, to.Name)
	case from == nil || from.Status != model.NodeReady || to.Status != model.NodeReady:
		return fault.Invalid("both nodes must be ready; a volume whose node is gone comes back from an export, with volume import")
	case from.Format() < 2 || to.Format() < 2:
		return fault.Invalid("one of the two nodes runs an older version of Caravan: upgrade it")
	case to.HostVolumes[v.Name] != nil:
		return fault.Invalid("node %s already has a host volume named %q", to.Name, v.Name)
	case isAwaited(r, v.Name):
		return fault.Invalid("another volume named %q is being moved: wait for that", v.Name)
	case !hasPlugin(to, v.PluginID):
		return fault.Invalid("node %s lacks the host volume plugin %q", to.Name, v.PluginID)
	case !rules.Allows(to):
		return fault.Invalid("node %s does not meet the volume's constraints: change them with volume create -id", to.Name)
	}
	return nil
}

// isAwaited reports whether a volume of that name is being moved. Its next node does not offer it yet,
// and the jobs that wait for it would take any other of that name.
func isAwaited(r store.Reader, name string) bool {
	for v := range store.HostVolumes.All(r) {
		if v.Name == name && v.Moving() {
			return true
		}
	}
	return false
}

func cancelMove(_ *httpapi.Call, _ *store.Txn, v *model.HostVolume) error {
	if !v.Moving() {
		return fault.Invalid("volume %s is not being moved", v.Name)
	}
	v.Move = &model.VolumeMove{ID: v.Move.ID, NodeID: v.Move.NodeID, Failure: "it was cancelled"}
	return nil
}

func dropSource(_ *httpapi.Call, _ *store.Txn, v *model.HostVolume) error {
	if v.Source == nil {
		return fault.Invalid("volume %s has no source that a move has left", v.Name)
	}
	source := *v.Source
	source.Dropping, v.Source = true, &source
	return nil
}

// moveStep returns what brings a volume's move further, or nil. The volume may be nil.
func moveStep(v *model.HostVolume) func(context.Context, *server.Server, *model.HostVolume) error {
	switch {
	case v == nil:
		return nil
	case v.Moving():
		return copyOver
	case v.Move != nil && !v.Move.Undone:
		return undoMove
	case model.Val(v.Source).Dropping:
		return removeSource
	}
	return nil
}

// pursueMove takes steps until none is left. If another call is at it, that one is told to cut its pause short.
func (p *provisioner) pursueMove(ctx context.Context, s *server.Server, id string) {
	nudged := make(chan struct{}, 1)
	if other, taken := p.moving.LoadOrStore(id, nudged); taken {
		nudge(other.(chan struct{}))
		return
	}
	defer p.moving.Delete(id)
	for pause := time.Duration(0); s.Sync(ctx) == nil; {
		volume := store.HostVolumes.Get(s.Store.State(), id)
		step := moveStep(volume)
		if step == nil {
			p.wake() // the new node is to offer it
			return
		}
		stepping, cancel := context.WithTimeout(ctx, volumeCallsTimeout)
		err := step(stepping, s, volume)
		cancel()
		if err == nil {
			pause = 0
			continue
		}
		_ = changeMove(ctx, s, volume, func(m *model.VolumeMove) { m.Trouble = err.Error() }) // the next try tells it
		pause = min(2*pause+100*time.Millisecond, settleEvery)
		select {
		case <-time.After(pause):
		case <-nudged:
		case <-ctx.Done():
			return
		}
	}
}

// changeMove edits a volume's move, if that is still as it was read.
func changeMove(ctx context.Context, s *server.Server, read *model.HostVolume, edit func(*model.VolumeMove)) error {
	next := model.Val(read.Move)
	edit(&next)
	if read.Move == nil || next == *read.Move {
		return nil
	}
	return changeRow(ctx, s, read.ID, func(v *model.HostVolume) bool {
		if model.Val(v.Move) == *read.Move {
			v.Move = &next
		}
		return true
	})
}

func copyOver(ctx context.Context, s *server.Server, v *model.HostVolume) error {
	state := s.Store.State()
	fail := func(why string) error {
		return changeMove(ctx, s, v, func(m *model.VolumeMove) { m.Trouble, m.Failure = "", why })
	}
	if store.Nodes.Get(state, v.NodeID) == nil || store.Nodes.Get(state, v.Move.NodeID) == nil {
		return fail("one of its two nodes was purged")
	}
	if users := showVolume(state, v).Allocations; len(users) > 0 {
		return fmt.Errorf("waiting for allocation %s to stop", model.ShortID(users[0].ID))
	}
	var copied model.VolumeProgress
	err := s.CallNode(ctx, v.Move.NodeID, http.MethodPut, volumesPath+"/"+v.ID+"/receive", v, &copied)
	switch {
	case fault.Status(err) == http.StatusBadRequest:
		return fail(err.Error())
	case err != nil:
		return err
	case copied.Digest == "":
		return changeMove(ctx, s, v, func(m *model.VolumeMove) { m.Trouble = units.FormatBytes(uint64(copied.Received)) + " copied" })
	}
	_, err = s.Write(ctx, func(tx *store.Txn) error { return switchOver(tx, v, copied) })
	return err
}

// switchOver makes the copy the volume, unless the move was given up meanwhile.
func switchOver(tx *store.Txn, read *model.HostVolume, copied model.VolumeProgress) error {
	v, to := model.Val(store.HostVolumes.Get(tx, read.ID)), store.Nodes.Get(tx, read.Move.NodeID)
	if !v.Moving() || v.Move.ID != read.Move.ID || to == nil {
		return nil
	}
	for _, claim := range stickyClaims(tx) {
		if claim.VolumeID == v.ID {
			schedule.Unbind(tx, store.Allocs.Get(tx, claim.AllocID))
		}
	}
	v.Source = &model.VolumeSource{NodeID: v.NodeID, HostPath: v.HostPath, Digest: copied.Digest}
	v.NodeID, v.NodePool, v.HostPath, v.CapacityBytes = to.ID, to.NodePool, copied.HostPath, copied.CapacityBytes
	v.PluginID, v.Move, v.ModifyTime = cmp.Or(v.PluginID, builtInPlugin), nil, tx.Now().UnixNano()
	store.HostVolumes.Put(tx, &v)
	return nil
}

// removeCopy passes over a node that was purged.
func removeCopy(ctx context.Context, s *server.Server, nodeID, target string) error {
	if store.Nodes.Get(s.Store.State(), nodeID) == nil {
		return nil
	}
	return s.CallNode(ctx, nodeID, http.MethodDelete, volumesPath+"/"+target, nil, nil)
}

func undoMove(ctx context.Context, s *server.Server, v *model.HostVolume) error {
	if err := removeCopy(ctx, s, v.Move.NodeID, v.ID+"?move="+v.Move.ID); err != nil {
		return err
	}
	return changeMove(ctx, s, v, func(m *model.VolumeMove) { m.Trouble, m.Undone = "", true })
}

func removeSource(ctx context.Context, s *server.Server, read *model.HostVolume) error {
	if err := removeCopy(ctx, s, read.Source.NodeID, read.ID); err != nil {
		return err
	}
	return changeRow(ctx, s, read.ID, func(v *model.HostVolume) bool {
		if model.Val(v.Source) == *read.Source {
			v.Source = nil
		}
		return true
	})
}
