//go:build linux

package node

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"caravan/internal/node/alloc"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func collector(settings config.Client) *Node { return &Node{config: &config.Agent{Client: settings}} }

func TestTheCollectorRunsAtItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		sweeps := 0
		collector(config.Client{GCInterval: 7 * time.Second}).whenUntidy(ctx, func() { sweeps++ })
		if sweeps != 8 {
			t.Errorf("%d sweeps in a minute, want 8", sweeps)
		}
	})
}

func TestOnlyWhatIsBeyondMaxAllocsIsCollected(t *testing.T) {
	old, recent := leftover{finishedAt: time.Now().Add(-time.Hour), known: true}, leftover{finishedAt: time.Now(), known: true}
	for most, want := range map[int]int{10: 0, 8: 2, 1: 3} {
		doomed, _ := collector(config.Client{GCMaxAllocs: most}).choose([]leftover{old, old, old, recent}, 10, false)
		if len(doomed) != want {
			t.Errorf("with room for %d of 10, %d are collected, want %d", most, len(doomed), want)
		}
	}
}

func TestEitherThresholdMakesADiskFull(t *testing.T) {
	const always, never = -1, 100
	for _, c := range []struct {
		blocks, inodes float64
		full           bool
	}{{never, never, false}, {always, never, true}, {never, always, true}} {
		n := collector(config.Client{GCDiskUsageThreshold: c.blocks, GCInodeUsageThreshold: c.inodes})
		n.shared = &alloc.Node{Root: t.TempDir()}
		if got := n.diskIsFull(); got != c.full {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAllocationsAreDestroyedSoManyAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takeASecond := func(context.Context, *alloc.Runner) error {
			time.Sleep(time.Second)
			return nil
		}
		began := time.Now()
		testkit.Must(t, collector(config.Client{GCParallelDestroys: 3}).inTurns(t.Context(), make([]leftover, 12), takeASecond))
		if took := time.Since(began); took != 4*time.Second {
			t.Errorf("12 took %s, want 4 rounds", took)
		}
	})
}
