//go:build linux

package allocdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"caravan/internal/base/disk"
)

// lasting returns the folders that a sticky disk carries to the next allocation.
func lasting(tasks []string) []string {
	places := []string{shared + "/data"}
	for _, task := range tasks {
		places = append(places, task+"/local")
	}
	return places
}

func (d Dir) isFolder(place string) bool {
	info, err := os.Lstat(d.Path(place))
	return err == nil && info.IsDir()
}

// HasLasting reports whether a lasting folder holds anything.
func (d Dir) HasLasting(tasks []string) bool {
	return slices.ContainsFunc(lasting(tasks), func(place string) bool {
		folder, err := os.OpenFile(d.Path(place), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return d.isFolder(place) // what cannot be looked into is not taken for empty
		}
		defer folder.Close()
		names, _ := folder.Readdirnames(1)
		return len(names) > 0
	})
}

// TakeFrom moves the lasting folders of a finished allocation on this node here, durably.
// It may be repeated after a crash.
func (d Dir) TakeFrom(previous Dir, tasks []string) error {
	for _, place := range lasting(tasks) {
		if !previous.isFolder(place) {
			continue
		}
		if err := d.clear(place); err != nil {
			return err
		}
		if err := unix.Rename(previous.Path(place), d.Path(place)); err != nil {
			return fmt.Errorf("move %s: %w", place, err)
		}
		if err := disk.SyncFolder(d.Path(path.Dir(place))); err != nil {
			return err
		}
	}
	return nil
}

// ClearLasting empties the lasting folders, of an archive that came only in part.
func (d Dir) ClearLasting(tasks []string) error {
	for _, place := range lasting(tasks) {
		if err := d.clear(place); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) clear(place string) error {
	return errors.Join(RemoveTree(d.Path(place)), makeTree(d.Path(path.Dir(place)), path.Base(place)))
}

// Size returns the room that the folder takes on its disk. It enters no mount, and counts each inode once.
func (d Dir) Size() (bytes int64) {
	var top unix.Stat_t
	if unix.Stat(string(d), &top) != nil {
		return 0
	}
	seen := map[uint64]bool{}
	// What a task removes meanwhile, or hides, is passed over.
	_ = filepath.WalkDir(string(d), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		stat := info.Sys().(*syscall.Stat_t)
		if stat.Dev != top.Dev && entry.IsDir() {
			return fs.SkipDir
		}
		if stat.Nlink > 1 && !entry.IsDir() {
			if seen[stat.Ino] {
				return nil
			}
			seen[stat.Ino] = true
		}
		bytes += stat.Blocks * 512
		return nil
	})
	return bytes
}

// FreeSpace removes what a finished allocation's tasks wrote, but for their logs and, if asked, the lasting folders.
func (d Dir) FreeSpace(tasks []string, keepLasting bool) (err error) {
	kept := []string{shared + "/logs"}
	if keepLasting {
		kept = append(kept, lasting(tasks)...)
	}
	for _, top := range append([]string{shared}, tasks...) {
		if !d.isFolder(top) {
			continue
		}
		entries, _ := os.ReadDir(d.Path(top))
		for _, entry := range entries {
			if place := top + "/" + entry.Name(); !slices.Contains(kept, place) {
				err = errors.Join(err, RemoveTree(d.Path(place)))
			}
		}
	}
	return err
}
