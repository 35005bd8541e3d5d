package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/archive"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// SaveSnapshot writes a state as an archive.
func (s *Server) SaveSnapshot(w io.Writer, state *store.State) error {
	plain, wrapped, err := s.Keys.ForSnapshot(store.Cluster.Get(state).KeyID)
	if err != nil {
		return err
	}
	return archive.Write(w, archive.Contents{State: state, ClusterKey: plain, WrappedKey: wrapped}, s.Cluster.Raft().CurrentTerm(), s.Scratch)
}

// Scratch returns a file that only this process can reach.
func (s *Server) Scratch() (*os.File, error) {
	file, err := os.CreateTemp(s.options.Folder, ".scratch-*")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

// RestoreSnapshot replaces the cluster's state, once all of the archive has proved sound.
// The token of whoever asks, if there is one, goes on working.
func (s *Server) RestoreSnapshot(ctx context.Context, r io.Reader, restorer *model.ACLToken) (index uint64, err error) {
	s.restoring.Lock()
	defer s.restoring.Unlock()
	contents, _, err := archive.Read(r)
	if err != nil {
		return 0, fault.Invalid("the snapshot was refused, and nothing was changed: %w", err)
	}
	if level := store.Level(contents.State); level > store.Level(s.Store.State()) {
		return 0, s.explainLevel(&store.LevelError{What: "this snapshot", Level: level})
	}
	keyID := store.Cluster.Get(contents.State).KeyID
	if contents.ClusterKey != nil {
		err = s.Keys.Import(contents.ClusterKey)
	} else if contents.WrappedKey != nil && !s.Keys.Has(keyID) {
		if failure := s.Keys.ImportWrapped(contents.WrappedKey); failure != nil {
			err = fault.Invalid("the snapshot was refused, and nothing was changed: %w", failure)
		}
	} else if !s.Keys.Has(keyID) {
		err = fault.Invalid("the snapshot was refused, and nothing was changed: "+
			"it holds no cluster key, so set server.key_file to the file with key %s", keyID)
	}
	if err == nil {
		err = s.spreadKey(ctx, keyID)
	}
	if err != nil {
		return 0, err
	}
	// Writes go on until the restore is in the log, and their indexes must stay below its own.
	const headroom = 1 << 20
	tx := contents.State.Succeeding(s.Store.State().Index() + headroom).Begin(time.Now())
	if err := s.carryOver(tx, restorer); err != nil {
		return 0, err
	}
	state := tx.Commit().State
	file, err := s.Scratch()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := state.Save(file); err != nil {
		return 0, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	t := s.term.Load()
	if t == nil {
		return 0, writer.ErrNotLeader
	}
	err = s.Cluster.Restore(io.NewSectionReader(file, 0, size), size)
	t.end(fmt.Errorf("a snapshot was restored: %w", writer.ErrNotLeader))
	return state.Index(), err
}

// scheduleSnapshots runs on every server, so that no one machine holds them all.
func (s *Server) scheduleSnapshots() {
	tick := time.NewTicker(s.options.Config.Server.Snapshot.Interval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			err := s.scheduledSnapshot()
			s.snapshotFailed.Store(err != nil)
			if err != nil && s.ctx.Err() == nil {
				s.logger.Error("cannot save the scheduled snapshot", "error", err)
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Server) scheduledSnapshot() error {
	if err := s.Sync(s.ctx); err != nil {
		return err
	}
	settings, state := s.options.Config.Server.Snapshot, s.Store.State()
	folder := settings.Dir
	if folder == "" {
		folder = filepath.Join(s.options.Config.DataDir, "snapshots")
	}
	name := fmt.Sprintf("caravan-%s.snap", time.Now().UTC().Format("20060102T150405.000Z"))
	err := disk.Write(filepath.Join(folder, name), func(w io.Writer) error { return s.SaveSnapshot(w, state) })
	if err != nil {
		return err
	}
	if settings.S3 != nil && s.Leads() {
		err = s.upload(filepath.Join(folder, name))
	}
	if settings.Retain <= 0 {
		return err
	}
	saved, _ := filepath.Glob(filepath.Join(folder, "caravan-*Z.snap"))
	slices.Sort(saved)
	for _, path := range saved[:max(0, len(saved)-settings.Retain)] {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
