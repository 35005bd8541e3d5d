//go:build linux

// Package measure keeps the history of what a node and its tasks use, and of its mesh's and ingress's traffic.
//
// Every sample is kept for an hour, and their means over five minutes for a week. Files are only ever appended to,
// by one run of the agent each, so a crash can tear only the end of one.
package measure

import (
	"encoding/binary"
	"encoding/json"
	"iter"
	"math"
	"time"

	"caravan/internal/base/appendlog"
	"caravan/internal/model/history"
)

// sample is what was measured of one subject.
type sample struct {
	history.Subject
	// has holds a bit for each metric that was measured.
	has    uint32
	values [history.Metrics]float32
}

func (s *sample) set(m history.Metric, value float64) {
	s.has |= 1 << m
	s.values[m] = float32(value)
}

func (s *sample) knows(m history.Metric) bool { return s.has&(1<<m) != 0 }

// share is the part of its frame's time that it stands for. It is above 1 for several runs at once.
func (s *sample) share() float64 {
	if s.knows(history.Instances) {
		return float64(s.values[history.Instances])
	}
	return 1
}

// frame has the samples of one stretch of time, in Unix nanoseconds.
type frame struct {
	from, to int64
	samples  []sample
}

func (f *frame) length() time.Duration { return time.Duration(f.to - f.from) }

// frameHead holds the size of what follows, and its checksum.
const frameHead = 8

// appendFrame writes a subject out the first time, and then names it by its number in known.
func appendFrame(to []byte, f *frame, known map[history.Subject]int) []byte {
	start := len(to)
	to = append(to, make([]byte, frameHead)...)
	to = binary.AppendVarint(binary.AppendVarint(to, f.from), f.to-f.from)
	for i := range f.samples {
		s := &f.samples[i]
		number, seen := known[s.Subject]
		if !seen {
			number = len(known)
			known[s.Subject] = number
		}
		to = binary.AppendUvarint(to, uint64(number))
		if !seen {
			text, _ := json.Marshal(s.Subject) // it holds only plain values
			to = append(binary.AppendUvarint(to, uint64(len(text))), text...)
		}
		var nonzero uint32
		for m, value := range s.values {
			if value != 0 {
				nonzero |= 1 << m
			}
		}
		to = binary.AppendUvarint(binary.AppendUvarint(to, uint64(s.has)), uint64(nonzero))
		for _, value := range s.values {
			if value != 0 {
				to = binary.LittleEndian.AppendUint32(to, math.Float32bits(value))
			}
		}
	}
	binary.BigEndian.PutUint32(to[start:], uint32(len(to)-start-frameHead))
	appendlog.PutSum(to[start+4:], to[start+frameHead:])
	return to
}

// framesIn yields a file's frames, up to the first that is torn. Each is valid until the next.
func framesIn(data []byte) iter.Seq[*frame] {
	return func(yield func(*frame) bool) {
		var subjects []history.Subject
		var f frame
		for len(data) >= frameHead {
			size := int(binary.BigEndian.Uint32(data))
			if size == 0 || size > len(data)-frameHead || !appendlog.HasSum(data[4:], data[frameHead:frameHead+size]) {
				return
			}
			in := decoder{rest: data[frameHead : frameHead+size]}
			data = data[frameHead+size:]
			f.from, f.samples = in.signed(), f.samples[:0]
			f.to = f.from + in.signed()
			for len(in.rest) > 0 {
				f.samples = append(f.samples, in.sample(&subjects))
			}
			if in.broken || f.to <= f.from || !yield(&f) {
				return
			}
		}
	}
}

type decoder struct {
	rest   []byte
	broken bool
}

func (d *decoder) take(size int) []byte {
	if size <= 0 || size > len(d.rest) {
		d.rest, d.broken = nil, true
		return make([]byte, 4)
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) signed() int64 {
	value, size := binary.Varint(d.rest)
	d.take(size)
	return value
}

func (d *decoder) unsigned() uint64 {
	value, size := binary.Uvarint(d.rest)
	d.take(size)
	return value
}

func (d *decoder) sample(subjects *[]history.Subject) (s sample) {
	if number := d.unsigned(); number < uint64(len(*subjects)) {
		s.Subject = (*subjects)[number]
	} else if json.Unmarshal(d.take(int(d.unsigned())), &s.Subject) == nil {
		*subjects = append(*subjects, s.Subject)
	} else {
		d.take(0)
	}
	s.has = uint32(d.unsigned())
	for m, nonzero := 0, d.unsigned(); nonzero != 0; m, nonzero = m+1, nonzero>>1 {
		if nonzero&1 == 0 {
			continue
		}
		if bits := binary.LittleEndian.Uint32(d.take(4)); m < len(s.values) { // a newer release may have more
			s.values[m] = math.Float32frombits(bits)
		}
	}
	return s
}
