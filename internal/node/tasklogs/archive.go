//go:build linux

package tasklogs

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"caravan/internal/base/disk"
)

// An archive holds one allocation's logs, and "zstd -dc" prints them. Each piece is a frame of its own.
// Its marks, the index and the index's size are in frames that zstd skips.

const (
	archiveSuffix = ".zst"
	archiveFormat = 1
	skippedMagic  = 0x184D2A50
	skippedHead   = 8
	// trailerSize is that of the last frame.
	trailerSize = skippedHead + 4
)

type archiveIndex struct {
	Format int
	Owner
	Streams []*stream
}

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(4*pieceSize)) // the option is valid
	return d
})

// encoders hold a few megabytes each, which an idle agent gives back.
var encoders = sync.Pool{New: func() any {
	e, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pieceSize))
	return e
}}

func skipped(to, data []byte) []byte {
	to = binary.LittleEndian.AppendUint32(to, skippedMagic)
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(data))), data...)
}

// Keep archives the logs of an allocation that is about to be collected. It may be called again.
func (s *Store) Keep(a Alloc) error {
	var paths []string
	if s.Config.Retention > 0 {
		paths = append(paths, s.archiveOf(a.Owner))
	}
	if s.Config.OTLP.Endpoint != "" {
		paths = append(paths, s.unsentOf(a.AllocID))
	}
	if len(paths) == 0 {
		return nil
	}
	if _, err := os.Stat(paths[0]); err != nil { // else a part of the folder may be gone already
		streams := s.liveStreams(a)
		if len(streams) == 0 {
			return nil
		}
		if err := s.write(paths[0], a.Owner, streams); err != nil {
			return err
		}
	}
	defer s.kept.Add(1)
	if len(paths) == 1 {
		return nil
	}
	err := errors.Join(os.MkdirAll(filepath.Dir(paths[1]), 0o700), os.Link(paths[0], paths[1]))
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

func (s *Store) write(path string, owner Owner, streams []*stream) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	var size int64
	err := disk.Replace(disk.Anywhere{}, path, func(draft *os.File) (err error) {
		out := bufio.NewWriter(draft)
		size, err = s.pack(out, archiveIndex{archiveFormat, owner, streams})
		return errors.Join(err, out.Flush())
	})
	if err == nil {
		s.added(size)
	}
	return err
}

func (s *Store) pack(out io.Writer, index archiveIndex) (size int64, err error) {
	encoder, buffer := encoders.Get().(*zstd.Encoder), s.buffers.Get().(*[pieceSize]byte)
	defer encoders.Put(encoder)
	defer s.buffers.Put(buffer)
	var frames []byte
	for _, each := range index.Streams {
		for i := range each.Pieces {
			p := &each.Pieces[i]
			text, err := each.medium.text(*p, buffer[:])
			if err != nil {
				return 0, err
			}
			marks := each.medium.marks(*p)
			p.First, p.Last = marks[0].time, marks[0].time
			for _, m := range marks {
				p.First, p.Last = min(p.First, m.time), max(p.Last, m.time)
			}
			frames = skipped(frames[:0], packMarks(marks))
			p.At, p.MarksSize = size, len(frames)
			frames = encoder.EncodeAll(text, frames)
			p.TextSize, size = len(frames)-p.MarksSize, size+int64(len(frames))
			if _, err := out.Write(frames); err != nil {
				return 0, err
			}
		}
	}
	text, err := json.Marshal(index)
	if err != nil {
		return 0, err
	}
	n, err := out.Write(skipped(skipped(nil, text), binary.LittleEndian.AppendUint32(nil, uint32(len(text)))))
	return size + int64(n), err
}

func packMarks(marks []mark) (data []byte) {
	var last mark
	for _, m := range marks {
		data = binary.AppendVarint(binary.AppendVarint(data, m.offset-last.offset), m.time-last.time)
		last = m
	}
	return data
}

// archive is the medium of the streams in the file at its path.
type archive string

func (a archive) read(at int64, size int) ([]byte, error) {
	file, err := os.Open(string(a))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = file.ReadAt(data, at)
	return data, err
}

func (a archive) text(p piece, into []byte) ([]byte, error) {
	frame, err := a.read(p.At+int64(p.MarksSize), p.TextSize)
	if err != nil {
		return nil, err
	}
	text, err := decoder().DecodeAll(frame, into[:0])
	if err == nil && len(text) != p.Size {
		err = errDamaged
	}
	return text, err
}

func (a archive) marks(p piece) (marks []mark) {
	data, _ := a.read(p.At+skippedHead, p.MarksSize-skippedHead) // it may have been pruned
	var last mark
	for len(data) > 0 {
		offset, n := binary.Varint(data)
		at, m := binary.Varint(data[max(n, 0):])
		if n <= 0 || m <= 0 {
			break
		}
		last, data = mark{last.offset + offset, last.time + at}, data[n+m:]
		marks = append(marks, last)
	}
	if len(marks) == 0 || last.time == 0 {
		return []mark{{p.Offset, p.Last}}
	}
	return marks
}

var errDamaged = errors.New("the archive is damaged")

// streams reads the index.
func (a archive) streams() ([]*stream, error) {
	info, err := os.Stat(string(a))
	if err != nil {
		return nil, err
	}
	trailer, err := a.read(info.Size()-trailerSize, trailerSize)
	if err != nil || binary.LittleEndian.Uint32(trailer) != skippedMagic {
		return nil, errDamaged
	}
	size := min(int64(binary.LittleEndian.Uint32(trailer[skippedHead:])), info.Size()-trailerSize)
	text, err := a.read(info.Size()-trailerSize-size, int(size))
	var index archiveIndex
	if err != nil || json.Unmarshal(text, &index) != nil {
		return nil, errDamaged
	}
	if index.Format != archiveFormat {
		return nil, fmt.Errorf("the archive has format %d, which a newer Caravan wrote", index.Format)
	}
	unsound := func(p piece) bool {
		return p.Size <= 0 || p.MarksSize < skippedHead || p.TextSize < 0 || p.At+int64(p.MarksSize+p.TextSize) > info.Size()
	}
	for _, each := range index.Streams {
		if each == nil || len(each.Pieces) == 0 || slices.ContainsFunc(each.Pieces, unsound) {
			return nil, errDamaged
		}
		each.owner, each.medium, each.ended = index.Owner, a, true
	}
	return index.Streams, nil
}
