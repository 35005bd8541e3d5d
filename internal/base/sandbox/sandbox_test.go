package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"caravan/internal/testkit"
)

var testRole = Role{Name: "caravan-trial", Memory: 128 << 20, CPU: 500 * time.Millisecond}

func recurse(n int) int {
	if n < 0 {
		return 0
	}
	return recurse(n+1) + 1
}

var hoard [][]byte

func init() {
	testRole.Serve(func(conn *Conn) error {
		var deed string
		if err := conn.Receive(&deed); err != nil {
			return err
		}
		switch deed {
		case "spin":
			for n := 0; n >= 0; n |= 1 {
			}
		case "hoard":
			for {
				hoard = append(hoard, make([]byte, 1<<20))
			}
		case "gulp":
			hoard = append(hoard, make([]byte, 1<<34))
		case "grow":
			hoard = append(hoard, make([]byte, 48<<20))
		case "recurse":
			return conn.Send(recurse(0))
		case "panic":
			panic("hunter2")
		case "wait":
			_ = conn.Send(os.Getpid())
			time.Sleep(time.Hour)
		}
		fmt.Println("not an answer")
		return conn.Send(os.Getpid())
	})
}

func TestALimitEndsOneRequestAndNoOther(t *testing.T) {
	pool := &Pool{Role: testRole}
	defer pool.Close()
	for deed, want := range map[string]string{
		"spin": "limit of 500ms", "hoard": "limit of 128 MiB", "gulp": "limit of 128 MiB", "recurse": "nested deeper", "panic": "panic",
	} {
		var pid int
		err := pool.Ask(t.Context(), Owner{}, deed, &pid)
		if !errors.As(err, new(*LimitError)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", deed, err, want)
		}
		testkit.Must(t, pool.Ask(t.Context(), Owner{}, "", &pid))
	}
}

func TestAChildServesAgainUnlessItHasGrownOrDied(t *testing.T) {
	pool := &Pool{Role: testRole}
	defer pool.Close()
	ask := func(deed string) (pid int) {
		testkit.Must(t, pool.Ask(t.Context(), Owner{}, deed, &pid))
		return pid
	}
	first := ask("")
	if again := ask("grow"); again != first {
		t.Errorf("the second request went to %d, not %d", again, first)
	}
	fresh := ask("")
	if fresh == first {
		t.Error("a child that had grown served again")
	}
	testkit.Must(t, syscall.Kill(fresh, syscall.SIGKILL))
	<-pool.idle[0].ended
	ask("")
}

func TestAChildEndsWhenItsCallerOrItsParentLeaves(t *testing.T) {
	pool := &Pool{Role: testRole}
	ctx, leave := context.WithCancel(t.Context())
	var pid int
	err := pool.Run(ctx, Owner{}, func(conn *Conn) error {
		testkit.Must(t, errors.Join(conn.Send("wait"), conn.Receive(&pid)))
		leave()
		return conn.Receive(new(int))
	})
	if !errors.Is(err, context.Canceled) || syscall.Kill(pid, 0) == nil {
		t.Errorf("got %v, and the child is alive: %v", err, syscall.Kill(pid, 0) == nil)
	}

	orphan, err := startChild(testRole)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(orphan.conn.Send("spin"), orphan.pipes[0].Close()))
	<-orphan.ended
}

func TestNoOwnerTakesEveryTurn(t *testing.T) {
	var all turns
	gone, leave := context.WithCancel(t.Context())
	leave()
	admitted := func(team, item string) bool {
		if !all.admits(Owner{team, item}) {
			_, err := all.take(gone, Owner{team, item})
			return err == nil
		}
		_, err := all.take(t.Context(), Owner{team, item})
		return err == nil
	}
	for _, c := range []struct {
		team, item string
		want       bool
	}{{"a", "1", true}, {"a", "1", false}, {"a", "2", true}, {"a", "3", true}, {"a", "4", false}, {"b", "1", true}, {"c", "1", false}} {
		if got := admitted(c.team, c.item); got != c.want {
			t.Errorf("%s %s: admitted is %v", c.team, c.item, got)
		}
	}
	if len(all.waiting) > 0 {
		t.Errorf("%d who left still wait", len(all.waiting))
	}
}

func TestRequestsThatLoopDoNotHoldUpTheirTeam(t *testing.T) {
	pool := &Pool{Role: testRole}
	pool.Role.CPU = time.Hour
	defer pool.Close()
	ctx, leave := context.WithCancel(t.Context())
	var loops sync.WaitGroup
	var begun atomic.Int32
	for i := range mostRunning {
		loops.Go(func() {
			_ = pool.Run(ctx, Owner{"team", fmt.Sprint(i)}, func(conn *Conn) error {
				begun.Add(1)
				return errors.Join(conn.Send("spin"), conn.Receive(new(int)))
			})
		})
	}
	testkit.Eventually(t, "the loops to begin", func() error {
		if begun.Load() < mostOfTeam {
			return errors.New("too few have")
		}
		return nil
	})
	testkit.Must(t, pool.Ask(ctx, Owner{"team", "plain"}, "", new(int)))
	leave()
	loops.Wait()
}
