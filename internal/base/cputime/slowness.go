package cputime

import (
	"math/rand/v2"
	"runtime"
	"sort"
	"sync"
	"time"
)

// Slowness is how many times longer this machine computes than an ordinary server, and at least 1.
// A limit on processor time is multiplied by it, so that a small board or an emulator is not held to a server's pace.
var Slowness = sync.OnceValue(func() int {
	// A server sorts so many numbers in well under this time.
	const numbers, ordinary = 20_000, 2 * time.Millisecond
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	clock, best := OfThisThread(), time.Hour
	for range 3 {
		shuffled := rand.Perm(numbers)
		before := clock.Used()
		sort.Ints(shuffled)
		best = min(best, clock.Used()-before)
	}
	return max(1, int(best/ordinary))
})
