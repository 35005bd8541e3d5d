package disk

import (
	"errors"
	"io"
	"os"
)

// File is a file whose owner decides when it is synced.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Sync makes the file's contents and size durable.
	Sync() error
}

// Device stands between a store and its files, so that a simulation can delay
// writes, refuse them, or lose what was not synced. Nil is the real disk.
type Device func(*os.File) File

// Use takes an open file over.
func (d Device) Use(file *os.File) File {
	if d == nil {
		return realFile{file}
	}
	return d(file)
}

type realFile struct{ *os.File }

func (f realFile) Sync() error { return SyncData(f.File) }

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Turn is a lock that is held while a disk works. Unlike a mutex, a wait for
// it lets the fake clock of testing/synctest go on.
type Turn chan struct{}

// NewTurn returns a lock that nobody holds.
func NewTurn() Turn { return make(Turn, 1) }

// Lock waits for the turn.
func (t Turn) Lock() { t <- struct{}{} }

// Unlock gives the turn back.
func (t Turn) Unlock() { <-t }
