package agent

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	trimLookEvery = 500 * time.Millisecond
	// quietBytes is the most that an agent allocates between two looks while it counts as idle.
	quietBytes = 128 << 10
	// worthTrimming is the least garbage for which a collection is run.
	worthTrimming = 1 << 20
	// burstBytes is the least that it allocates between two looks in a burst.
	burstBytes = 8 << 20
	// worthHugePages is the least live heap that is put on them.
	worthHugePages = 256 << 20
)

// heap is what the Go runtime says of its memory.
type heap struct{ allocated, live uint64 }

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return heap{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
}

// needsTrim reports whether a burst of work is over, and has left garbage in
// proportion to the cost of a collection.
func needsTrim(trimmed, before, now heap) bool {
	return now.allocated-before.allocated < quietBytes && now.allocated-trimmed.allocated > max(worthTrimming, now.live/2)
}

// gcPercent gives more room to a burst on a heap whose collections take seconds. A very large heap gets less.
func gcPercent(before, now heap) int {
	const largeHeap, largeRoom = 512 << 20, 2 << 30
	burst := now.allocated-before.allocated > burstBytes
	if now.live > largeRoom || burst && now.live > largeHeap {
		return int(min(200, max(70, 100*largeRoom/now.live)))
	}
	return 100
}

// tendHeap paces the collector, and gives memory back to the machine after each burst of
// work. Left to itself, Go keeps twice its live heap for a next burst, which tasks could use.
func tendHeap(ctx context.Context) {
	var trimmed, before heap
	var huge hugePages
	percent, paced := 100, os.Getenv("GOGC") == ""
	pace := func(next int) {
		if paced && next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
	looks := time.NewTicker(trimLookEvery)
	defer looks.Stop()
	for before = readHeap(); ; {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		now := readHeap()
		pace(gcPercent(before, now))
		if now.live > worthHugePages && now.allocated-before.allocated > burstBytes {
			huge.request()
		}
		if needsTrim(trimmed, before, now) {
			huge.withdraw()
			debug.FreeOSMemory()
			trimmed = now
		}
		before = now
	}
}
