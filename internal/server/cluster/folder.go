package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/base/disk"
	"caravan/internal/model"
)

// folderFormat is the newest layout of a server's folder that this build reads.
const folderFormat = 1

// identity is the file that says whose a folder is.
type identity struct {
	Format   int
	ServerID string
	// ClusterID is set once the log holds anything, so that a lost log is noticed.
	ClusterID string
	// Rejoins says that the folder was mended: the server waits for its cluster, and founds none.
	Rejoins bool `json:",omitempty"`
	// Sum is a checksum of the IDs. Format 1 has none.
	Sum uint32 `json:",omitempty"`
}

func (id identity) sum() uint32 { return crc32.ChecksumIEEE([]byte(id.ServerID + id.ClusterID)) }

func identityPath(folder string) string { return filepath.Join(folder, "caravan.json") }

func hasFile(folder, name string) bool {
	info, err := os.Stat(filepath.Join(folder, name))
	return err == nil && info.Size() > 0
}

func belongsToNomad(folder string) bool {
	has := func(name string) bool { return hasFile(folder, name) }
	return !has("caravan.json") && (has("node-id") || has("serf") || has("keystore") || has("raft/peers.info"))
}

func errNomads(folder string) error {
	return fmt.Errorf("%s belongs to Nomad, and was left untouched: "+
		"give Caravan a data_dir of its own, and copy the cluster's contents with `caravan import`", folder)
}

// CheckFolder refuses a server's folder that is Nomad's, newer or damaged. It writes nothing.
func CheckFolder(folder string) error {
	_, err := readIdentity(folder)
	return withCure(folder, err)
}

func readIdentity(folder string) (id identity, err error) {
	data, err := os.ReadFile(identityPath(folder))
	switch {
	case belongsToNomad(folder):
		return id, errNomads(folder)
	case errors.Is(err, os.ErrNotExist) && hasFile(folder, "raft/raft.db"):
		return id, &damage{folder, errors.New("it has a log but no caravan.json (is it Nomad's?)")}
	case errors.Is(err, os.ErrNotExist):
		return id, nil
	case err != nil:
		return id, err
	}
	if err := json.Unmarshal(data, &id); err != nil {
		return id, &damage{identityPath(folder), err}
	}
	switch {
	case id.Format > folderFormat:
		return id, fmt.Errorf("%s has format %d, and this version of Caravan reads up to %d: run a newer version. Nothing was changed",
			identityPath(folder), id.Format, folderFormat)
	case id.Format < 1 || !model.IsID(id.ServerID):
		return id, &damage{identityPath(folder), errors.New("it has no format or no server ID")}
	case id.Sum != 0 && id.Sum != id.sum():
		return id, &damage{identityPath(folder), errors.New("its checksum is wrong")}
	case id.ClusterID != "" && !hasFile(folder, "raft/raft.db"):
		return id, &damage{filepath.Join(folder, "raft", "raft.db"), errors.New("it is missing or empty")}
	}
	return id, nil
}

func (id identity) save(folder string) error {
	if folder == "" {
		return nil
	}
	id.Sum = id.sum()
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
	snapshots := &snapshotFolder{path: filepath.Join(folder, "raft", "snapshots")}
	if err := os.MkdirAll(snapshots.path, 0o700); err != nil {
		return s, err
	}
	newest, err := snapshots.newest()
	if err != nil {
		return s, err
	}
	log, err := openLog(c.logPath(), c.options.Device)
	if err != nil {
		return s, err
	}
	if err := log.checkTerm(); err != nil {
		return s, errors.Join(&damage{c.logPath(), err}, log.Close())
	}
	s.snapshots, s.stable, s.Closer = snapshots, patientStore{log.bolt, c}, log
	s.logs, _ = raft.NewLogCache(128, watchedLog{log, c}) // fails only on a size of zero
	snapshots.stored = func(index, term uint64) error {
		if err := dropSuperseded(s.logs, position{index, term}); err != nil {
			return err
		}
		c.newestSnapshot.Store(&position{index, term})
		return nil
	}
	snapshots.sweep()
	if newest != nil {
		if err := snapshots.stored(newest.Index, newest.Term); err != nil {
			return s, errors.Join(err, log.Close())
		}
	}
	return s, nil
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
		if !isFull(err) {
			return err
		}
		s.cluster.noteDiskError(err)
		time.Sleep(250 * time.Millisecond)
	}
}
