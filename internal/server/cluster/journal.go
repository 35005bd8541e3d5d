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

	"caravan/internal/base/appendlog"
	"caravan/internal/base/codec"
	"caravan/internal/base/disk"
)

// A journal is a file of one size that is written over and over, so that a sync
// has no block to allocate. It opens with journalMark, a salt and their checksum. Each record
// is that salt, a length, a checksum and its entries. A new salt voids all records.
//
// After the head comes a receipt: the log's last index as of the last sync, and a checksum of it and the
// salt. It tells a record that a crash tore, which nobody was told of, from one that was damaged later.
const (
	journalMark  = "caravan journal 1\n"
	journalSize  = 1 << 20
	firstRecord  = 4096
	saltSize     = 8
	receiptAt    = len(journalMark) + saltSize + crc32.Size
	receiptSize  = 8 + crc32.Size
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
	file disk.File
	salt []byte
	// acknowledged is the index in the receipt that was read. hasReceipt is false if that was blank.
	acknowledged uint64
	hasReceipt   bool
	// end is where the next record goes. After a failed write it is journalSize, as what the file holds is unknown.
	end int
}

func newJournalHead() (head, salt []byte) {
	salt = make([]byte, saltSize)
	_, _ = rand.Read(salt) // documented never to fail
	head = append([]byte(journalMark), salt...)
	return binary.BigEndian.AppendUint32(head, appendlog.Sum(head)), salt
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
	if len(data) != journalSize || !bytes.HasPrefix(data, []byte(journalMark)) || !appendlog.HasSum(data[summed:], data[:summed]) {
		return j, nil, errors.New("its size or its first bytes are wrong")
	}
	j = journal{salt: bytes.Clone(data[len(journalMark):summed]), end: firstRecord}
	receipt := data[receiptAt:][:receiptSize]
	j.hasReceipt = binary.BigEndian.Uint32(receipt[8:]) != 0
	if index := binary.BigEndian.Uint64(receipt); bytes.Equal(receipt, j.receipt(index)) {
		j.acknowledged = index
	}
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
	size, body := int(binary.BigEndian.Uint32(data[saltSize:])), data[recordHeader:]
	if size == 0 || size > len(body) || !appendlog.HasSum(data[saltSize+4:], body[:size]) {
		return nil
	}
	return body[:size]
}

// open syncs first, since a killed server may have left its last record in the machine's memory.
func (j *journal) open(path string, device disk.Device) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	j.file = device.Use(file)
	if err := j.file.Sync(); err != nil {
		return errors.Join(err, j.file.Close())
	}
	return nil
}

func (j *journal) receipt(index uint64) []byte {
	receipt := binary.BigEndian.AppendUint64(nil, index)
	return binary.BigEndian.AppendUint32(receipt, crc32.Update(appendlog.Sum(j.salt), crc32.IEEETable, receipt)|1)
}

// acknowledge notes that the log is durable up to an index. The note itself waits for the next sync.
func (j *journal) acknowledge(index uint64) error {
	_, err := j.file.WriteAt(j.receipt(index), int64(receiptAt))
	return err
}

// acknowledgeNow is acknowledge for a note that must be durable, as before the log is shortened.
func (j *journal) acknowledgeNow(index uint64) error {
	if err := j.acknowledge(index); err != nil {
		return err
	}
	return j.file.Sync()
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
	appendlog.PutSum(out.Bytes[saltSize+4:], body)
	return out.Bytes, err
}

func (j *journal) hasRoom(record []byte) bool { return j.end+len(record) < journalSize }

func (j *journal) append(record []byte) error {
	copy(record, j.salt)
	return j.write(record, j.end, j.end+len(record))
}

// clear voids all records. The log ends at last without them.
func (j *journal) clear(last uint64) error {
	if j.end == firstRecord {
		return nil
	}
	var head []byte
	head, j.salt = newJournalHead()
	return j.write(append(head, j.receipt(last)...), 0, firstRecord)
}

func (j *journal) write(data []byte, at, end int) error {
	j.end = journalSize
	_, err := j.file.WriteAt(data, int64(at))
	if err == nil {
		err = j.file.Sync()
	}
	if err == nil {
		j.end = end
	}
	return err
}
