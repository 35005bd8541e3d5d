//go:build linux

package tasklogs

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
)

// pieceSize is how much of a stream is read, or compressed, at a time.
const pieceSize = 128 << 10

// mostPieces bounds what is read of one stream, at 16 GiB: a task may put any files in its log folder.
const mostPieces = 128 << 10

// position is a place in a stream.
type position struct {
	File   int
	Offset int64
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset))
}

func (p position) plus(bytes int) position { return position{p.File, p.Offset + int64(bytes)} }

// piece is a part of one log file. It need not begin or end with a line.
type piece struct {
	position
	Size int
	// No byte of it arrived before First, or after Last.
	First, Last int64
	// In an archive, its marks are at At, and its compressed text follows them.
	At                  int64 `json:",omitempty"`
	MarksSize, TextSize int   `json:",omitempty"`
}

func (p piece) end() position { return p.plus(p.Size) }

// mark says when the bytes from an offset in a file on arrived.
type mark struct{ offset, time int64 }

// medium is where a stream's pieces are: in log files, or in an archive.
type medium interface {
	text(p piece, into []byte) ([]byte, error)
	// marks returns those that bear on a piece, in order. There is at least one.
	marks(p piece) []mark
}

// stream is the stdout or the stderr of one task, as it was when it was listed.
type stream struct {
	Task, Name string
	Pieces     []piece
	// Cut says that its beginning was rotated away.
	Cut bool `json:",omitempty"`

	owner  Owner
	medium medium
	// ended says that nothing will be added.
	ended bool
}

func (s *stream) key() string { return s.owner.AllocID + "/" + s.Task + "." + s.Name }

var streamNames = [...]string{"stdout", "stderr"}

// liveStreams lists those of an allocation's folder that have any output.
func (s *Store) liveStreams(a Alloc) (streams []*stream) {
	for _, task := range a.Tasks {
		for _, name := range streamNames {
			if found := s.liveStream(a, task, name); len(found.Pieces) > 0 {
				streams = append(streams, found)
			}
		}
	}
	return streams
}

func (s *Store) liveStream(a Alloc, task, name string) *stream {
	m := logFiles{alloc: a, prefix: task + "." + name + ".", times: s.timesOf(a.Dir)}
	found := &stream{Task: task, Name: name, owner: a.Owner, medium: m, ended: a.Ended}
	files, _ := a.Dir.LogFiles(task, name) // it has no folder before its start
	for _, file := range slices.Backward(files) {
		size := min(file.Size, file.Stored)
		if size == 0 || len(found.Pieces) == mostPieces {
			continue
		}
		first, last := m.span(file.Index, file.Modified.UnixNano())
		for offset := (size - 1) / pieceSize * pieceSize; offset >= 0 && len(found.Pieces) < mostPieces; offset -= pieceSize {
			found.Pieces = append(found.Pieces, piece{
				position: position{file.Index, offset}, Size: int(min(pieceSize, size-offset)), First: first, Last: last,
			})
			found.Cut = file.Index > 0 || offset > 0
		}
	}
	slices.Reverse(found.Pieces)
	return found
}

// logFiles is the medium of a stream in an allocation's folder.
type logFiles struct {
	alloc         Alloc
	prefix, times string
}

func (l logFiles) place(file int) string { return launch.LogDir + "/" + l.prefix + strconv.Itoa(file) }

func (l logFiles) text(p piece, into []byte) ([]byte, error) {
	file, _, err := l.alloc.Dir.OpenPublic(l.place(p.File))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	n, err := file.ReadAt(into[:p.Size], p.Offset)
	return into[:n], err
}

// endsAt reports, cheaply, whether nothing has been written past a position.
func (l logFiles) endsAt(at position) bool {
	info, err := os.Lstat(l.alloc.Dir.Path(l.place(at.File)))
	return err == nil && info.Size() == at.Offset && !l.alloc.Dir.Exists(l.place(at.File+1))
}

// markFile is the keeper's file of marks.
type markFile struct {
	*os.File
	count int
}

func (l logFiles) openMarks(file int) (markFile, bool) {
	opened, err := os.Open(filepath.Join(l.times, l.prefix+strconv.Itoa(file)))
	if err != nil {
		return markFile{}, false
	}
	size, _ := opened.Seek(0, io.SeekEnd)
	if size < keeper.MarkSize {
		_ = opened.Close()
		return markFile{}, false
	}
	return markFile{opened, int(size / keeper.MarkSize)}, true
}

func (f markFile) read(from, count int) []mark {
	data := make([]byte, count*keeper.MarkSize)
	_, _ = f.ReadAt(data, int64(from)*keeper.MarkSize) // what is missing has no time
	marks := make([]mark, 0, count)
	for record := range slices.Chunk(data, keeper.MarkSize) {
		marks = append(marks, mark{int64(binary.LittleEndian.Uint64(record)), int64(binary.LittleEndian.Uint64(record[8:]))})
	}
	return marks
}

// span returns the times of a file's first and last bytes. One with no marks has only the time of its last write.
func (l logFiles) span(file int, modified int64) (first, last int64) {
	marks, found := l.openMarks(file)
	if !found {
		return modified, modified
	}
	defer marks.Close()
	first, last = marks.read(0, 1)[0].time, marks.read(marks.count-1, 1)[0].time
	if first == 0 || last == 0 { // as a power cut leaves them
		return cmp.Or(first, modified), modified
	}
	return min(first, last), max(first, last)
}

func (l logFiles) marks(p piece) []mark {
	untimed := []mark{{p.Offset, p.Last}}
	file, found := l.openMarks(p.File)
	if !found {
		return untimed
	}
	defer file.Close()
	before := func(offset int64) int {
		return sort.Search(file.count, func(i int) bool {
			m := file.read(i, 1)[0]
			return m.offset >= offset || m.time == 0
		})
	}
	from := max(0, before(p.Offset+1)-1)
	marks := file.read(from, max(1, before(p.end().Offset)-from))
	if marks[0].time == 0 {
		return untimed
	}
	return marks
}

// block is a piece that has been read.
type block struct {
	piece
	medium medium
	data   []byte
	loaded []mark // on first use, since most blocks of a search have no match
}

// timeAt returns the time of the byte at an index in data, and the index at which that time ends.
func (b *block) timeAt(index int) (at int64, until int) {
	if b.loaded == nil {
		b.loaded = b.medium.marks(b.piece)
	}
	offset := b.Offset + int64(index)
	next := max(1, sort.Search(len(b.loaded), func(i int) bool { return b.loaded[i].offset > offset }))
	until = len(b.data)
	if next < len(b.loaded) {
		until = int(min(int64(until), b.loaded[next].offset-b.Offset))
	}
	return b.loaded[next-1].time, max(until, index+1)
}
