// Package disk writes files so that a crash leaves the old or the new one, and locks folders.
package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Folder is where Replace works: an *os.Root, or Anywhere.
type Folder interface {
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	Rename(from, to string) error
	Remove(name string) error
}

// Anywhere is a Folder that takes any path.
type Anywhere struct{}

// OpenFile is os.OpenFile.
func (Anywhere) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, mode)
}

// Rename is os.Rename.
func (Anywhere) Rename(from, to string) error { return os.Rename(from, to) }

// Remove is os.Remove.
func (Anywhere) Remove(name string) error { return os.Remove(name) }

// Replace gives a file new contents, whole or not at all. Fill gets a draft that only its owner may read.
func Replace(in Folder, name string, fill func(draft *os.File) error) error {
	draftName := filepath.Join(filepath.Dir(name), ".new-"+rand.Text()[:10])
	draft, err := in.OpenFile(draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(fill(draft), draft.Close())
	if err == nil {
		err = in.Rename(draftName, name)
	}
	if err != nil {
		_ = in.Remove(draftName)
	}
	return err
}

// WriteFile replaces a file with data that only its owner may read, and that survives a power cut.
func WriteFile(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write is WriteFile for contents that fill produces.
func Write(path string, fill func(io.Writer) error) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	err := Replace(Anywhere{}, path, func(draft *os.File) error {
		if err := fill(draft); err != nil {
			return err
		}
		return draft.Sync()
	})
	if err != nil || runtime.GOOS == "windows" {
		return err
	}
	return SyncFolder(folder)
}

// WriteUnsynced replaces a file that has one writer, and that has to outlive the process but not the machine.
// Its draft is always PATH.new, so that kills do not pile drafts up.
func WriteUnsynced(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
