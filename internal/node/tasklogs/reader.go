//go:build linux

package tasklogs

import (
	"bytes"
	"context"
	"slices"

	"caravan/internal/model/history"
)

// longestLine is where a line is broken.
const longestLine = 1 << 20

// burst is some whole lines that have one time, or a gap.
type burst struct {
	time  int64
	lines []byte
	gap   string
}

// filter says which lines are wanted.
type filter struct {
	history.Span
	grep *matcher
}

// reader turns a stream into bursts. It can go on with a later listing of the same stream.
type reader struct {
	*stream
	store  *Store
	filter filter
	// at is the first byte that is yet to be read.
	at position
	// partial is the line that is under way, and head the block in which it began, at the index headAt.
	partial []byte
	head    *block
	headAt  int
	// ready holds what was read, and is yet to be taken.
	ready []burst
	// begun says that a missing piece is a gap, and not a stream's lost beginning.
	begun bool
}

const rotatedAway = "they were rotated away; the task's logs block sets how much is kept"

// lineStart returns where to go on, so that no line is missed or cut.
func (r *reader) lineStart() position {
	if r.head != nil {
		return r.head.plus(r.headAt)
	}
	return r.at
}

// unread returns the pieces that end after r.at.
func (r *reader) unread() []piece {
	i, _ := slices.BinarySearchFunc(r.Pieces, r.at, func(p piece, at position) int {
		if p.end().compare(at) <= 0 {
			return -1
		}
		return 1
	})
	return r.Pieces[i:]
}

// skipTo passes over the pieces that end before a time, but for the last: a line may reach from it into the next.
func (r *reader) skipTo(since int64) {
	pieces := r.unread()
	first := slices.IndexFunc(pieces, func(p piece) bool { return p.Last >= since })
	if first < 0 {
		first = len(pieces)
	}
	if first == len(pieces) && first > 0 && r.ended {
		r.at, r.begun = pieces[first-1].end(), true
	} else if first > 0 {
		r.at, r.begun = pieces[first-1].position, true
	}
}

// skipToLast passes over all but the last so many bytes.
func (r *reader) skipToLast(size int64) {
	for _, p := range slices.Backward(r.Pieces) {
		if size <= int64(p.Size) {
			r.at, r.begun = p.plus(p.Size-int(size)), true
			return
		}
		size -= int64(p.Size)
	}
}

// update takes a later listing.
func (r *reader) update(listed *stream) {
	r.stream = listed
	if last := listed.Pieces[len(listed.Pieces)-1]; last.File == r.at.File && last.end().Offset < r.at.Offset {
		r.at, r.partial, r.head = position{File: last.File}, nil, nil // the task has cut its log file short
	}
}

// fill reads until something is ready, and reports whether it is. With flush, a last line needs no line break.
func (r *reader) fill(ctx context.Context, flush bool) bool {
	for len(r.ready) == 0 && ctx.Err() == nil {
		pieces := r.unread()
		if len(pieces) == 0 {
			if flush || r.ended {
				r.endLine()
			}
			break
		}
		if r.filter.Until != 0 && pieces[0].First > r.filter.Until && r.head == nil {
			break
		}
		r.store.turns <- struct{}{}
		r.read(pieces[0])
		<-r.store.turns
	}
	return len(r.ready) > 0
}

func (r *reader) read(p piece) {
	buffer := r.store.buffers.Get().(*[pieceSize]byte)
	defer r.store.buffers.Put(buffer)
	text, err := r.medium.text(p, buffer[:])
	if err != nil && r.moveToArchive() {
		return
	}
	if !r.begun && r.Cut && r.filter.Since < p.First || r.begun && p.File > r.at.File+1 {
		r.noteGap(p.First, rotatedAway)
	}
	skipped := 0
	if p.File == r.at.File {
		skipped = int(max(0, r.at.Offset-p.Offset))
	}
	r.at, r.begun = p.end(), true
	if err == nil {
		r.take(&block{piece: p, medium: r.medium, data: text}, skipped)
	} else if _, live := r.medium.(logFiles); live {
		r.at = position{p.File, 1 << 62} // the rest of the file is gone too
		r.noteGap(p.First, rotatedAway)
	} else {
		r.noteGap(p.First, "their archive cannot be read: "+err.Error())
	}
}

// moveToArchive goes on there if the allocation was collected while its files were read.
func (r *reader) moveToArchive() bool {
	if _, live := r.medium.(logFiles); !live {
		return false
	}
	for _, path := range []string{r.store.archiveOf(r.owner), r.store.unsentOf(r.owner.AllocID)} {
		streams, _ := archive(path).streams() // mostly there is none
		if i := slices.IndexFunc(streams, func(s *stream) bool { return s.key() == r.key() }); i >= 0 {
			r.stream = streams[i]
			return true
		}
	}
	return false
}

func (r *reader) noteGap(at int64, why string) {
	r.endLine()
	r.ready = append(r.ready, burst{time: at, gap: why})
}

// take splits a block, from an index on, into lines.
func (r *reader) take(b *block, from int) {
	if r.head != nil {
		end := bytes.IndexByte(b.data[from:], '\n') + 1
		if end == 0 {
			r.partial = append(r.partial, b.data[from:]...)
			if len(r.partial) >= longestLine {
				r.endLine()
			}
			return
		}
		r.partial, from = append(r.partial, b.data[from:from+end-1]...), from+end
		r.endLine()
	}
	whole := from + bytes.LastIndexByte(b.data[from:], '\n') + 1
	r.ready = r.filter.appendBursts(r.ready, b, from, whole)
	if whole < len(b.data) {
		r.partial, r.head, r.headAt = append(r.partial, b.data[whole:]...), b, whole
		b.data = nil // its buffer is used again
	}
}

// endLine ends the line that is under way, if there is one.
func (r *reader) endLine() {
	if r.head == nil {
		return
	}
	if r.filter.grep == nil || r.filter.grep.matches(r.partial) {
		at, _ := r.head.timeAt(r.headAt)
		r.ready = r.filter.appendLines(r.ready, at, append(r.partial, '\n'))
	}
	r.partial, r.head = nil, nil
}

// appendBursts adds the wanted ones among some whole lines of a block. A line has the time of its first byte.
func (f filter) appendBursts(bursts []burst, b *block, from, to int) []burst {
	for start, end := range f.grep.lines(b.data[from:to]) {
		for start, end = from+start, from+end; start < end; {
			at, until := b.timeAt(start)
			last := min(until, end) - 1
			next := last + bytes.IndexByte(b.data[last:], '\n') + 1
			bursts, start = f.appendLines(bursts, at, b.data[start:next]), next
		}
	}
	return bursts
}

func (f filter) appendLines(bursts []burst, at int64, lines []byte) []burst {
	if !f.Meets(at, at) {
		return bursts
	}
	if last := len(bursts) - 1; last >= 0 && bursts[last].time == at && bursts[last].gap == "" {
		bursts[last].lines = append(bursts[last].lines, lines...)
		return bursts
	}
	return append(bursts, burst{time: at, lines: bytes.Clone(lines)})
}

// next takes the first burst that is ready.
func (r *reader) next() burst {
	first := r.ready[0]
	r.ready = r.ready[1:]
	if len(r.ready) == 0 {
		r.ready = nil
	}
	return first
}
