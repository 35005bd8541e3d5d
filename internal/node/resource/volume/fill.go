//go:build linux

package volume

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"caravan/internal/base/disk"
	"caravan/internal/node/resource/allocdir"
)

// A volume is filled by way of a folder within it, whose name says how far that has come. While there is one,
// no task starts on the volume. So a crash leaves either the old files, or new ones that the next agent puts in place.
const (
	fillPrefix = ".caravan-"
	unpacking  = fillPrefix + "unpacking"
	clearing   = fillPrefix + "clearing"
	placing    = fillPrefix + "placing"
)

func exists(parts ...string) bool {
	_, err := os.Lstat(filepath.Join(parts...))
	return err == nil
}

func isBeingFilled(dir string) bool {
	return exists(dir, unpacking) || exists(dir, clearing) || exists(dir, placing)
}

// IsEmpty does not count what a new file system has.
func IsEmpty(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(3)
	return !slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" && name != unpacking })
}

// Fill replaces a volume's files with an archive's. Once tasks are kept out, it asks may whether to go on.
func Fill(dir string, archive io.Reader, portable bool, may func() error) error {
	aside := filepath.Join(dir, unpacking)
	if err := os.Mkdir(aside, 0o700); errors.Is(err, fs.ErrExist) {
		return errors.New("another import into the volume is under way")
	} else if err != nil {
		return err
	}
	err := may()
	if err == nil && portable { // whose archive may say nothing of the top folder
		err = allocdir.CopyAttributes(dir, aside)
	}
	if err == nil {
		err = allocdir.UnpackTree(archive, aside, portable)
	}
	if err == nil && isBeingFilled(aside) {
		err = fmt.Errorf("the archive has a folder named %s..., which an import needs for itself", fillPrefix)
	}
	if err == nil {
		err = errors.Join(os.Rename(aside, filepath.Join(dir, clearing)), disk.SyncFolder(dir))
	}
	return errors.Join(err, Settle(dir))
}

// Settle finishes a filling whose archive was whole, and undoes any other. Nothing else uses the volume meanwhile.
func Settle(dir string) error {
	if !isBeingFilled(dir) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if exists(dir, clearing) {
		if err := clearOld(root); err != nil {
			return err
		}
	}
	if exists(dir, placing) {
		return placeNew(root)
	}
	return allocdir.RemoveTree(filepath.Join(dir, unpacking))
}

func namesIn(root *os.Root, name string) ([]string, error) {
	folder, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(-1)
}

func clearOld(root *os.Root) error {
	names, err := namesIn(root, ".")
	for _, name := range names {
		if err == nil && name != clearing {
			err = allocdir.RemoveTree(filepath.Join(root.Name(), name))
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(root.Rename(clearing, placing), disk.SyncFolder(root.Name()))
}

func placeNew(root *os.Root) error {
	names, err := namesIn(root, placing)
	if err == nil {
		err = allocdir.CopyAttributes(filepath.Join(root.Name(), placing), root.Name())
	}
	for _, name := range names {
		if err == nil {
			err = root.Rename(filepath.Join(placing, name), name)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(root.Remove(placing), disk.SyncFolder(root.Name()))
}
