package agent

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePagesOnRequest reports whether the machine gives huge pages to those who ask, and to no others.
func hugePagesOnRequest() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // a kernel may have none
	return bytes.Contains(mode, []byte("[madvise]"))
}

type addresses struct{ from, to uintptr }

// heapMappings picks from /proc/self/maps the unbroken run of private memory around an address.
func heapMappings(maps string, inside uintptr) (run addresses) {
	for line := range strings.Lines(maps) {
		var next addresses
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &next.from, &next.to, &access); err != nil || access != "rw-p" {
			continue
		}
		if next.from == run.to {
			run.to = next.to
		} else if run.to > inside {
			break
		} else {
			run = next
		}
	}
	if inside < run.from || inside >= run.to {
		return addresses{}
	}
	return run
}

// hugePages keeps a large, busy heap on huge pages, which Go leaves to the machine's
// setting. Its collector and the store's trees else spend a quarter of their time on finding pages.
// All of it is advice, so failures are of no account.
type hugePages struct {
	anchor *byte
	// advised is what has been asked for since the last withdrawal. All below collapsed was once moved.
	advised   addresses
	collapsed uintptr
}

// request covers what the heap has grown by since the last call.
func (h *hugePages) request() {
	if !hugePagesOnRequest() {
		return
	}
	if h.anchor == nil {
		h.anchor = new(byte)
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	if heap := heapMappings(string(maps), uintptr(unsafe.Pointer(h.anchor))); heap != h.advised {
		heap.advise(unix.MADV_HUGEPAGE)
		addresses{max(heap.from, h.collapsed), heap.to}.advise(unix.MADV_COLLAPSE)
		h.advised, h.collapsed = heap, max(h.collapsed, heap.to)
	}
}

// withdraw keeps the kernel from filling the gaps that a trim is about to make.
func (h *hugePages) withdraw() {
	h.advised.advise(unix.MADV_NOHUGEPAGE)
	h.advised = addresses{}
}

func (a addresses) advise(advice uintptr) {
	if a.from < a.to {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, a.from, a.to-a.from, advice)
	}
}
