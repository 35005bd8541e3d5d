//go:build linux

package simulation

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"caravan/internal/base/disk"
)

const (
	sector   = 512
	syncTime = 500 * time.Microsecond
)

// platter is what a power cut would leave of a file. The real file stands for the page cache.
type platter struct {
	durable []byte
	pending []*write
}

// write with no data is a truncation.
type write struct {
	at   int
	data []byte
}

func (w *write) applyTo(content []byte) []byte {
	end := w.at + len(w.data)
	content = append(content, make([]byte, max(0, end-len(content)))...)
	if w.data == nil {
		return content[:end]
	}
	copy(content[w.at:], w.data)
	return content
}

// tear returns the file after a power cut, which keeps none, some or all of the sectors that were not synced.
func (w *world) tear(p *platter) []byte {
	content, kept := p.durable, []float64{0, 0, 0.5, 1}[w.chance.IntN(4)]
	for _, pending := range p.pending {
		for at, rest := pending.at, pending.data; ; {
			size := min(len(rest), sector-at%sector)
			if w.chance.Float64() < kept {
				content = (&write{at, rest[:size]}).applyTo(content)
			}
			at, rest = at+size, rest[size:]
			if len(rest) == 0 {
				break
			}
		}
	}
	return content
}

// file is Raft's journal, or a node's state.
type file struct {
	*os.File
	owner   *process
	platter *platter
}

func (p *process) use(real *os.File) disk.File {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A file that was rewritten is synced, and has been renamed.
	path, rewritten := strings.CutSuffix(real.Name(), ".new")
	name, _ := filepath.Rel(p.folder, path)
	if p.dead() {
		return &file{real, p, &platter{}}
	}
	if p.platters[name] == nil || rewritten {
		content, _ := os.ReadFile(path)
		p.platters[name] = &platter{durable: content}
	}
	return &file{real, p, p.platters[name]}
}

func (f *file) WriteAt(data []byte, at int64) (int, error) {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	if err := f.owner.step(diskStep); err != nil {
		return 0, err
	}
	// The first sector holds the receipts, and has its room.
	if f.owner.full > 0 && at >= sector {
		return 0, syscall.ENOSPC
	}
	f.platter.pending = append(f.platter.pending, &write{int(at), slices.Clone(data)})
	return f.File.WriteAt(data, at)
}

func (f *file) Truncate(size int64) error {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	if err := f.owner.step(diskStep); err != nil {
		return err
	}
	f.platter.pending = append(f.platter.pending, &write{at: int(size)})
	return f.File.Truncate(size)
}

// Sync of a dead process returns only once its folder has been copied, or its answer to the failure would be in the copy.
func (f *file) Sync() error {
	err := f.sync()
	if f.owner.dead() {
		<-f.owner.buried
	}
	return err
}

func (f *file) sync() error {
	p := f.owner
	p.mu.Lock()
	count, takes := len(f.platter.pending), syncTime+p.slowness
	p.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-p.died:
	}
	_ = p.until(context.Background(), func() bool { return p.dead() || !p.frozen && p.stalled == 0 })
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.step(diskStep); err != nil {
		return err
	}
	if p.failing > 0 {
		return syscall.EIO
	}
	for _, pending := range f.platter.pending[:count] {
		f.platter.durable = pending.applyTo(f.platter.durable)
	}
	f.platter.pending = f.platter.pending[count:]
	return p.step(diskStep)
}
