//go:build linux

package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	fifoDir = "fifo"
	// lineWindow is how far before its limit a file may end, so as to end with a whole line.
	lineWindow   = 32 << 10
	smallPipe    = 64 << 10
	largePipe    = 1 << 20
	complainOnce = time.Minute
)

func (l Logs) withDefaults() Logs {
	l.MaxFiles = max(l.MaxFiles, 1)
	if l.MaxBytes <= 0 {
		l.MaxBytes = 10 << 20
	}
	return l
}

func fifoPaths(dir, id string) [2]string {
	base := filepath.Join(dir, fifoDir, id)
	return [2]string{base + ".stdout", base + ".stderr"}
}

// pump moves one stream from its FIFO to its log files. It splices, so that a
// byte is always in the FIFO or in a file, whenever the keeper is killed.
type pump struct {
	fifo    *os.File
	logs    atomic.Pointer[Logs]
	prefix  string // of the files' names
	dropped func(error)
	done    chan struct{}

	file       int // -1 while none is open
	index      int
	full       bool
	widened    bool
	complained time.Time
	times      marker
}

func startPump(path string, logs Logs, timesDir string, dropped func(error)) (*pump, error) {
	fifo, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	p := &pump{fifo: fifo, prefix: logs.Name + filepath.Ext(path) + ".", dropped: dropped, file: -1, done: make(chan struct{})}
	p.times.dir = timesDir
	p.logs.Store(&logs)
	go p.run()
	return p, nil
}

func (p *pump) run() {
	defer close(p.done)
	defer p.fifo.Close()
	defer p.closeFile()
	_ = p.openFile() // readers expect a file from the start; a failure shows once there is output
	raw, err := p.fifo.SyscallConn()
	if err != nil {
		return
	}
	for err == nil {
		err = raw.Read(func(fd uintptr) bool { return p.move(int(fd)) > 0 })
	}
	// Bounded, in case something outside the task still writes.
	_ = raw.Control(func(fd uintptr) {
		for left := pending(int(fd)); left > 0; {
			n := p.move(int(fd))
			if n == 0 {
				return
			}
			left -= n
		}
	})
}

// finish stores what the FIFO holds, and ends the pump.
func (p *pump) finish() {
	_ = p.fifo.SetReadDeadline(time.Unix(1, 0))
	<-p.done
}

func pending(fifo int) int {
	n, _ := unix.IoctlGetInt(fifo, unix.TIOCINQ)
	return n
}

// move stores some of what is waiting, or drops it, and returns how much.
func (p *pump) move(fifo int) int {
	waiting := pending(fifo)
	if waiting == 0 {
		return 0
	}
	if waiting >= smallPipe/2 && !p.widened {
		p.widened = true
		_, _ = unix.FcntlInt(uintptr(fifo), unix.F_SETPIPE_SZ, largePipe)
	}
	n, err := p.store(fifo, waiting)
	if err == nil {
		return n
	}
	if time.Since(p.complained) > complainOnce {
		p.complained = time.Now()
		p.dropped(fmt.Errorf("write %s: %w", filepath.Join(p.logs.Load().Dir, p.prefix+strconv.Itoa(p.index)), err))
	}
	n, _ = unix.Read(fifo, make([]byte, min(waiting, smallPipe)))
	return max(n, 0)
}

func (p *pump) store(fifo, waiting int) (int, error) {
	for {
		if p.file < 0 || p.full {
			if err := p.openFile(); err != nil {
				return 0, err
			}
		}
		size, err := unix.Seek(p.file, 0, unix.SEEK_END)
		if err != nil {
			return 0, err
		}
		limit := p.logs.Load().MaxBytes
		room, window := limit-size, min(lineWindow, limit/2)
		take, last := int64(waiting), false
		if room > window {
			take = min(take, room-window)
		} else if room <= 0 || take <= 0 {
			take = 0
		} else {
			take = min(take, room)
			if end := lineEnd(fifo, int(take)); end > 0 {
				take, last = int64(end), true
			}
		}
		if take <= 0 {
			p.full = true
			continue
		}
		if now := time.Now(); p.times.due(now, size, limit) {
			p.times.mark(p.prefix+strconv.Itoa(p.index), now, size)
		}
		n, err := unix.Splice(fifo, nil, p.file, nil, int(take), unix.SPLICE_F_NONBLOCK)
		switch err {
		case nil:
			p.full = last && int64(n) == take
			return int(n), nil
		case unix.EINTR:
		case unix.EAGAIN: // the task read its own output
			return 0, nil
		case unix.EINVAL, unix.ENOSYS: // a file system without splice
			return copyBytes(fifo, p.file, int(take))
		default:
			return 0, err
		}
	}
}

func copyBytes(from, to, size int) (int, error) {
	buf := make([]byte, min(size, smallPipe))
	n, err := unix.Read(from, buf)
	if err != nil {
		return 0, err
	}
	_, err = unix.Write(to, buf[:n])
	return n, err
}

// lineEnd returns the length of the whole lines in the FIFO's next size bytes, and leaves them there.
func lineEnd(fifo, size int) int {
	var scratch [2]int
	if unix.Pipe2(scratch[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return 0
	}
	defer unix.Close(scratch[0])
	defer unix.Close(scratch[1])
	if _, err := unix.Tee(fifo, scratch[1], size, unix.SPLICE_F_NONBLOCK); err != nil {
		return 0
	}
	buf := make([]byte, size)
	n, _ := unix.Read(scratch[0], buf)
	return bytes.LastIndexByte(buf[:max(n, 0)], '\n') + 1
}

// openFile opens the newest file, or the next if that is full, and removes those beyond the limit.
func (p *pump) openFile() error {
	p.closeFile()
	logs := p.logs.Load()
	dir, err := openBelow(logs.Root, logs.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var indexes []int
	if p.full {
		p.index, p.full = p.index+1, false
	}
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, p.prefix); ok {
			if index, err := strconv.ParseUint(rest, 10, 31); err == nil {
				indexes = append(indexes, int(index))
				p.index = max(p.index, int(index))
			}
		}
	}
	at := int(dir.Fd())
	for _, index := range indexes {
		if index <= p.index-logs.MaxFiles {
			_ = unix.Unlinkat(at, p.prefix+strconv.Itoa(index), 0)
			p.times.remove(p.prefix + strconv.Itoa(index))
		}
	}
	// A task can write to the folder, so the name may be a link or a device.
	name := p.prefix + strconv.Itoa(p.index)
	fd, err := unix.Openat(at, name, unix.O_WRONLY|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return errors.New("it is not a regular file")
	}
	p.file = fd
	return nil
}

func (p *pump) closeFile() {
	p.times.close()
	if p.file >= 0 {
		unix.Close(p.file)
		p.file = -1
	}
}

// openBelow opens a folder under root without following any link.
func openBelow(root, path string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(root, flags, 0)
	for part := range strings.SplitSeq(path, "/") {
		if err == nil && part != "" {
			parent := fd
			fd, err = unix.Openat(parent, part, flags|unix.O_NOFOLLOW, 0)
			unix.Close(parent)
		}
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
