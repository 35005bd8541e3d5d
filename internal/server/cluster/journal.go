package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/codec"
	"caravan/internal/disk"
)

// A journal is a file of one size that is written over and over, so that a sync
// has no block to allocate. It opens with journalMark, a salt and their checksum. Each record
// is that salt, a length, a checksum and its entries. A new salt voids all records.
const (
	journalMark  = "caravan journal 1\n"
	journalSize  = 1 << 20
	firstRecord  = 4096
	saltSize     = 8
	recordHeader = saltSize + 4 + crc32.Size
)

// journalEntry fixes the stored names of a raft.Log's fields.
type journalEntry struct {
	Index, Term      uint64
	Type             raft.LogType
	Data, Extensions []byte
	AppendedAt       time.Time
}

type journal struct {
	file *os.File
	salt []byte
	// end is where the next record goes. After a failed write it is journalSize, as what the file holds is unknown.
	end int
}

func newJournalHead() (head, salt []byte) {
	salt = make([]byte, saltSize)
	_, _ = rand.Read(salt) // documented never to fail
	head = append([]byte(journalMark), salt...)
	return binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(head)), salt
}

func createJournal(path string) error {
	head, _ := newJournalHead()
	return disk.WriteFile(path, append(head, make([]byte, journalSize-len(head))...))
}

// readJournal returns a journal that is not yet open, and its entries. Only its last record may be
// unreadable: a crash can tear that one, and nothing in it was acknowledged then.
func readJournal(path string) (j journal, entries []*raft.Log, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return j, nil, err
	}
	const summed = len(journalMark) + saltSize
	if len(data) != journalSize || !bytes.HasPrefix(data, []byte(journalMark)) || crc32.ChecksumIEEE(data[:summed]) != binary.BigEndian.Uint32(data[summed:]) {
		return j, nil, errors.New("its size or its first bytes are wrong")
	}
	j = journal{salt: bytes.Clone(data[len(journalMark):summed]), end: firstRecord}
	for body := j.bodyOf(data[j.end:]); body != nil; body = j.bodyOf(data[j.end:]) {
		var stored []journalEntry
		if err := codec.UnmarshalStrict(body, &stored); err != nil {
			return j, nil, fmt.Errorf("the record at byte %d: %w", j.end, err)
		}
		for _, entry := range stored {
			entries = append(entries, new(raft.Log(entry)))
		}
		j.end += recordHeader + len(body)
	}
	if rest := data[j.end:]; len(rest) > 0 && bytes.Contains(rest[1:], j.salt) {
		return j, nil, fmt.Errorf("the record at byte %d has a wrong checksum", j.end)
	}
	return j, entries, nil
}

// bodyOf returns the entries of the record that data begins with, or nil if that is no sound record.
func (j *journal) bodyOf(data []byte) []byte {
	if len(data) < recordHeader || !bytes.HasPrefix(data, j.salt) {
		return nil
	}
	size, sum, body := int(binary.BigEndian.Uint32(data[saltSize:])), binary.BigEndian.Uint32(data[saltSize+4:]), data[recordHeader:]
	if size == 0 || size > len(body) || crc32.ChecksumIEEE(body[:size]) != sum {
		return nil
	}
	return body[:size]
}

// open syncs first, since a killed server may have left its last record in the machine's memory.
func (j *journal) open(path string) (err error) {
	if j.file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return err
	}
	if err := disk.SyncData(j.file); err != nil {
		return errors.Join(err, j.file.Close())
	}
	return nil
}

// recordOf leaves the salt to append.
func recordOf(entries []*raft.Log, size int) ([]byte, error) {
	stored := make([]journalEntry, len(entries))
	for i, entry := range entries {
		stored[i] = journalEntry(*entry)
	}
	out := codec.Encoder{Bytes: make([]byte, recordHeader, recordHeader+size+128*len(entries))}
	err := out.Encode(stored)
	body := out.Bytes[recordHeader:]
	binary.BigEndian.PutUint32(out.Bytes[saltSize:], uint32(len(body)))
	binary.BigEndian.PutUint32(out.Bytes[saltSize+4:], crc32.ChecksumIEEE(body))
	return out.Bytes, err
}

func (j *journal) hasRoom(record []byte) bool { return j.end+len(record) < journalSize }

func (j *journal) append(record []byte) error {
	copy(record, j.salt)
	return j.write(record, j.end, j.end+len(record))
}

// clear voids all records.
func (j *journal) clear() error {
	if j.end == firstRecord {
		return nil
	}
	var head []byte
	head, j.salt = newJournalHead()
	return j.write(head, 0, firstRecord)
}

func (j *journal) write(data []byte, at, end int) error {
	j.end = journalSize
	_, err := j.file.WriteAt(data, int64(at))
	if err == nil {
		err = disk.SyncData(j.file)
	}
	if err == nil {
		j.end = end
	}
	return err
}
