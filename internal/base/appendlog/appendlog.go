// Package appendlog holds what Caravan's files of records share: a node's state, the keeper's journal and Raft's journal.
//
// Each frames its records in its own way, which releases have stored, and decides for itself when to sync.
package appendlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
)

// Sum is the checksum of a record, or of its head.
func Sum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

// PutSum writes the checksum of data into the first four bytes of at.
func PutSum(at, data []byte) { binary.BigEndian.PutUint32(at, Sum(data)) }

// HasSum reports whether at begins with the checksum of data.
func HasSum(at, data []byte) bool { return binary.BigEndian.Uint32(at) == Sum(data) }

// ErrNoHeader says that a file does not begin with the line that names its format.
var ErrNoHeader = errors.New("its first line names no format")

// CheckFormat refuses a file that a newer Caravan wrote. The header is a pattern for fmt.Sscanf, with one %d.
// A file that does not exist passes.
func CheckFormat(path, header string, newest int) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var format int
	if _, err := fmt.Fscanf(io.LimitReader(file, 64), header, &format); err != nil || format < 1 {
		return ErrNoHeader
	}
	if format > newest {
		return fmt.Errorf("%s has format %d, and this Caravan reads up to %d: run the newer version that wrote it", path, format, newest)
	}
	return nil
}

// Rewrite replaces a log with what fill writes, and returns the new file, open at its end.
// If durable, the contents are synced before they take the name; syncing the name is left to the caller.
// After an error the old file is as it was.
func Rewrite(path string, durable bool, fill func(io.Writer) error) (*os.File, error) {
	file, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(file, 64<<10)
	err = errors.Join(fill(out), out.Flush())
	if err == nil && durable {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
		return nil, fmt.Errorf("rewrite %s: %w", path, err)
	}
	return file, nil
}
