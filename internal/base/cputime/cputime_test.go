package cputime

import (
	"os"
	"runtime"
	"testing"
	"time"

	"caravan/internal/testkit"
)

func TestAThreadsWorkCountsForItAndItsProcess(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread, process := OfThisThread(), OfProcess(os.Getpid())
	const work = 2 * time.Millisecond
	threadStart, processStart := thread.Used(), process.Used()
	for began := time.Now(); thread.Used()-threadStart < work; {
		if time.Since(began) > testkit.Patience {
			t.Fatal("the thread's clock stands still")
		}
	}
	if used := process.Used() - processStart; used < work/2 {
		t.Errorf("the process used only %s", used)
	}
}
