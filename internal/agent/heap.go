package agent

import (
	"context"
	"os"
	"runtime"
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
	// startPercent spares an agent the collections of its first moments.
	startPercent = 300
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

// gcPercent gives a burst more room, as it would else go largely into collections: a little
// to a small heap, and more to one whose collections take seconds. A very large heap gets less.
func gcPercent(before, now heap) int {
	const smallRoom, largeHeap, largeRoom = 128 << 20, 512 << 20, 2 << 30
	burst, live := now.allocated-before.allocated > burstBytes, max(1, now.live)
	switch {
	case live > largeRoom || burst && live > largeHeap:
		return int(min(200, max(70, 100*largeRoom/live)))
	case burst:
		return int(min(500, max(100, 100*smallRoom/live)))
	}
	return 100
}

// afterCollection returns a channel that the next collection closes.
func afterCollection() <-chan struct{} {
	done := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, done)
	return done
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
	pace(startPercent)
	looks, collected := time.NewTicker(trimLookEvery), afterCollection()
	defer looks.Stop()
	for before = readHeap(); ; {
		select {
		case <-ctx.Done():
			return
		case <-collected: // a burst may be over before the next look
			collected = afterCollection()
			if now := readHeap(); now.allocated-before.allocated > burstBytes {
				pace(gcPercent(before, now))
			}
			continue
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
