//go:build linux

package driver

import (
	"syscall"
	"time"

	"caravan/internal/node/runtime/keeper"
)

const (
	killPause   = 10 * time.Millisecond
	killTimeout = 5 * time.Second
)

// Kill ends a process that leads a session, and all that it started.
func (l Lineage) Kill(leader int) {
	for began := time.Now(); ; time.Sleep(killPause) {
		tree := keeper.Tree(leader, nil)
		late := time.Since(began) > killTimeout
		parents, hasChild := map[int]int{}, map[int]bool{}
		for _, process := range tree {
			parents[process.PID], hasChild[process.Parent] = process.Parent, true
		}
		if l.LeavesFirst {
			for _, zombie := range keeper.Zombies() {
				hasChild[zombie.Parent] = true // which has yet to collect it
			}
		}
		for _, process := range tree {
			waits := l.LeavesFirst && hasChild[process.PID] || generation(parents, process.PID, l.Helpers) < l.Helpers
			if late || !waits {
				_ = syscall.Kill(process.PID, syscall.SIGKILL)
			}
		}
		if late || len(tree) == 0 {
			return
		}
	}
}

// generation counts a process's ancestors in the tree, up to most.
func generation(parents map[int]int, pid, most int) (count int) {
	for ; count < most; count++ {
		pid = parents[pid]
		if _, inTree := parents[pid]; !inTree {
			break
		}
	}
	return count
}

// endGroup ends what a command has left in its process group. A daemon is given the time to leave it.
func endGroup(leader int) {
	for began := time.Now(); syscall.Kill(-leader, 0) == nil; time.Sleep(killPause) {
		if time.Since(began) > lingerFor {
			_ = syscall.Kill(-leader, syscall.SIGKILL)
			return
		}
	}
}
