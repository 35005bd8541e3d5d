package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/disk"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// folderFormat is the newest layout of a server's folder that this build reads.
const folderFormat = 1

const wayBack = "In a cluster that still has its quorum, move this server's folder away and start it again: it is sent everything. " +
	"Otherwise do the same, and then run `caravan operator snapshot restore`"

// identity is the file that says whose a folder is.
type identity struct {
	Format   int
	ServerID string
	// ClusterID is set once the log holds anything, so that a lost log is noticed.
	ClusterID string
}

func identityPath(folder string) string { return filepath.Join(folder, "caravan.json") }

func damaged(path string, cause error) error {
	if _, newer := errors.AsType[*store.NewerError](cause); newer {
		return fmt.Errorf("cannot open %s: %w", path, cause)
	}
	return fmt.Errorf("%s is damaged: %w. Nothing was changed. %s", path, cause, wayBack)
}

// CheckFolder refuses a server's folder that is Nomad's, newer or damaged. It writes nothing.
func CheckFolder(folder string) error {
	_, err := readIdentity(folder)
	return err
}

func readIdentity(folder string) (id identity, err error) {
	exists := func(name string) bool {
		info, err := os.Stat(filepath.Join(folder, name))
		return err == nil && info.Size() > 0
	}
	data, err := os.ReadFile(identityPath(folder))
	switch {
	case errors.Is(err, os.ErrNotExist) && (exists("node-id") || exists("serf") || exists("keystore") || exists("raft/peers.info")):
		return id, fmt.Errorf("%s belongs to Nomad, and was left untouched: give Caravan a data_dir of its own, and copy the cluster's contents with `caravan import`", folder)
	case errors.Is(err, os.ErrNotExist) && exists("raft/raft.db"):
		return id, damaged(folder, errors.New("it has a log but no caravan.json (is it Nomad's?)"))
	case errors.Is(err, os.ErrNotExist):
		return id, nil
	case err != nil:
		return id, err
	}
	if err := json.Unmarshal(data, &id); err != nil {
		return id, damaged(identityPath(folder), err)
	}
	switch {
	case id.Format > folderFormat:
		return id, fmt.Errorf("%s has format %d, and this version of Caravan reads up to %d: run a newer version. Nothing was changed", identityPath(folder), id.Format, folderFormat)
	case id.Format < 1 || !model.IsID(id.ServerID):
		return id, damaged(identityPath(folder), errors.New("it has no format or no server ID"))
	case id.ClusterID != "" && !exists("raft/raft.db"):
		return id, damaged(filepath.Join(folder, "raft", "raft.db"), errors.New("it is missing or empty"))
	}
	return id, nil
}

func (id identity) save(folder string) error {
	if folder == "" {
		return nil
	}
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(identityPath(folder), append(data, '\n'))
}

// storage is where Raft keeps its log.
type storage struct {
	logs      raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	io.Closer
}

func (c *Cluster) openStorage() (s storage, err error) {
	folder := c.options.Folder
	if folder == "" {
		memory := raft.NewInmemStore()
		return storage{memory, memory, raft.NewInmemSnapshotStore(), io.NopCloser(nil)}, nil
	}
	files, err := raft.NewFileSnapshotStoreWithLogger(filepath.Join(folder, "raft"), 2, c.raftLogger)
	if err != nil {
		return s, err
	}
	s.snapshots = &snapshotFolder{FileSnapshotStore: files, path: filepath.Join(folder, "raft", "snapshots"), writing: map[string]bool{}}
	log, err := openLog(c.logPath())
	if err != nil {
		return s, err
	}
	s.stable, s.Closer = patientStore{log.bolt, c}, log
	s.logs, err = raft.NewLogCache(128, watchedLog{log, c})
	return s, err
}

func (c *Cluster) logPath() string { return filepath.Join(c.options.Folder, "raft", "raft.db") }

// watchedLog notes a failed append, so that requests can say why there is no leader.
type watchedLog struct {
	raft.LogStore
	cluster *Cluster
}

func (l watchedLog) StoreLogs(entries []*raft.Log) error {
	err := l.LogStore.StoreLogs(entries)
	if err != nil {
		l.cluster.noteDiskError(err)
	}
	return err
}

// patientStore waits out a full disk, as Raft panics when it cannot record a term or a vote.
type patientStore struct {
	raft.StableStore
	cluster *Cluster
}

func (s patientStore) Set(key, value []byte) error {
	return s.retry(func() error { return s.StableStore.Set(key, value) })
}

func (s patientStore) SetUint64(key []byte, value uint64) error {
	return s.retry(func() error { return s.StableStore.SetUint64(key, value) })
}

func (s patientStore) retry(write func() error) error {
	for {
		err := write()
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		s.cluster.noteDiskError(err)
		time.Sleep(250 * time.Millisecond)
	}
}
