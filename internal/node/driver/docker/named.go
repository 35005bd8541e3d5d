//go:build linux

package docker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"caravan/internal/base/disk"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/mounts"
)

// A named volume is volumes/NAME for the owners listed in volumes/.users/NAME/,
// and volumes/.of/OWNER/NAME for any other. No volume's name begins with a dot.
//
// Format 1 shared each volume and listed no users. They are learned from the containers
// that run when the node is upgraded, and from the jobs that were submitted before it.

func (r *storage) volumePath(parts ...string) string {
	return filepath.Join(r.Dir, "volumes", filepath.Join(parts...))
}

// learnVolumeUsers runs before any task starts, and does nothing after its first success.
func (r *storage) learnVolumeUsers() error {
	marker := r.volumePath(".upgraded")
	if exists(marker) {
		return nil
	}
	if !exists(r.volumePath()) {
		return errors.Join(os.Mkdir(r.volumePath(), 0o700), os.WriteFile(marker, nil, 0o600))
	}
	for _, rec := range r.Records() {
		process := r.Keeper.Find(rec.ID)
		if process == nil || rec.Image == nil {
			continue
		}
		for _, name := range mountedVolumes(process.PID()) {
			if err := r.addVolumeUser(name, rec.Namespace); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(r.volumePath())
	if err != nil {
		return err
	}
	var shared []string
	for _, entry := range entries {
		shared = append(shared, entry.Name())
	}
	data, _ := json.Marshal(formerVolumes{time.Now(), shared})
	return disk.WriteFile(marker, data)
}

// formerVolumes are those that the node had when it was upgraded.
type formerVolumes struct {
	Until time.Time
	Names []string
}

func mountedVolumes(pid int) (names []string) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return nil
	}
	defer file.Close()
	mounts, _ := mountinfo.GetMountsFromReader(file, nil)
	for _, m := range mounts {
		if strings.HasSuffix(filepath.Dir(m.Root), "/containers/volumes") {
			names = append(names, filepath.Base(m.Root))
		}
	}
	return names
}

func (r *storage) addVolumeUser(name, namespace string) error {
	if err := os.MkdirAll(r.volumePath(".users", name), 0o700); err != nil {
		return err
	}
	return disk.WriteFile(r.volumePath(".users", name, namespace), nil)
}

// usedBeforeUpgrade reports whether both a volume and a job's version are older than the node's upgrade.
func (r *storage) usedBeforeUpgrade(name string, l *launch.Launch) bool {
	var former formerVolumes
	data, _ := os.ReadFile(r.volumePath(".upgraded"))
	_ = json.Unmarshal(data, &former)
	return l.SubmittedAt.Before(former.Until) && slices.Contains(former.Names, name)
}

// volumeFolder returns where a namespace's volume of that name is, or is to be made.
func (r *storage) volumeFolder(name string, l *launch.Launch) (string, error) {
	first, own := r.volumePath(name), r.volumePath(".of", l.Owner, name)
	users, err := os.ReadDir(r.volumePath(".users", name))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case exists(own):
		return own, nil
	case exists(r.volumePath(".users", name, l.Owner)):
		return first, nil
	case l.Owner != l.Namespace && exists(first): // the deleted namespace may have made it under format 1
		return own, nil
	case len(users) == 0 || r.usedBeforeUpgrade(name, l):
		return first, r.addVolumeUser(name, l.Owner)
	}
	return own, nil
}

func (r *storage) namedVolume(m mounts.Mount, l *launch.Launch, img *image.Image, events driver.Events) (string, error) {
	r.volumes.Lock()
	defer r.volumes.Unlock()
	dir, err := r.volumeFolder(m.Source, l)
	if err != nil {
		return "", fmt.Errorf("find the volume %s: %w", m.Source, err)
	}
	isFirst := dir == r.volumePath(m.Source)
	switch theirs := filepath.Join(engineDataRoot(), "volumes", m.Source, "_data"); {
	case exists(dir):
	case !isFirst:
		events(fmt.Sprintf("Making a new volume %s for namespace %q, since the node's first of that name is another namespace's",
			m.Source, l.Namespace), nil)
	case exists(theirs):
		return "", driver.Permanent(fmt.Errorf("the volume %s belongs to this node's Docker engine, "+
			"and the task would start on an empty one; %s, or move %s to %s",
			m.Source, chooseEngine, theirs, dir))
	}
	return r.makeVolume(dir, m, img)
}

func engineDataRoot() string {
	var daemon struct {
		DataRoot string `json:"data-root"`
	}
	data, _ := os.ReadFile("/etc/docker/daemon.json")
	_ = json.Unmarshal(data, &daemon)
	return cmp.Or(daemon.DataRoot, "/var/lib/docker")
}
