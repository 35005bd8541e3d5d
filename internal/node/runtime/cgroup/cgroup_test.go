//go:build linux

package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func start(t *testing.T, g Group, script string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	cmd, out := exec.Command("sh", "-c", script), &strings.Builder{}
	cmd.Stdout = out
	if g.Unified() != "" {
		dir, err := os.Open(g.Unified())
		testkit.Must(t, err)
		defer dir.Close()
		cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	}
	testkit.Must(t, StartIn(g.Legacy(), cmd.Start))
	return cmd, out
}

func TestGroups(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	tree, err := Open("")
	testkit.Must(t, err)

	t.Run("a task over its memory is killed and counted", func(t *testing.T) {
		g := tree.Group("hog")
		testkit.Must(t, g.Create(Limits{MemoryBytes: 8 << 20, CPUShares: 100}))
		testkit.Must(t, g.Create(Limits{MemoryBytes: 16 << 20, CPUShares: 100}))
		cmd, _ := start(t, g, `x=x; while :; do x=$x$x; done`)
		if err := cmd.Wait(); err == nil || g.OOMKills() == 0 {
			t.Fatalf("exit %v, %d OOM kills", err, g.OOMKills())
		}
		if stats, err := g.Stats(); err != nil || stats.CPUTotal == 0 || stats.MaxUsage < 8<<20 {
			t.Fatalf("stats %+v, %v", stats, err)
		}
	})

	t.Run("removal ends processes that left their parent", func(t *testing.T) {
		g := tree.Group("tree")
		testkit.Must(t, g.Create(Limits{Pids: 10, Cores: "0"}))
		cmd, out := start(t, g, `setsid sleep 600 >/dev/null & grep Cpus_allowed_list /proc/self/status`)
		testkit.Must(t, cmd.Wait())
		if pids, _ := g.Pids(); len(pids) != 1 || !strings.HasSuffix(out.String(), "\t0\n") {
			t.Fatalf("processes %v, output %q", pids, out)
		}
		testkit.Must(t, g.Remove())
		testkit.Must(t, g.Remove())
		if left := g.Legacy(); len(left) > 0 {
			t.Fatalf("left %v", left)
		}
	})

	unifiedOnly := &Tree{parent: tree.parent, mounts: mounts{unified: tree.mounts.unified}}
	for name, tree := range map[string]*Tree{"this host": tree, "the v2 filter": unifiedOnly} {
		t.Run("only listed devices open under "+name, func(t *testing.T) {
			g := tree.Group("devices " + name)
			testkit.Must(t, g.Create(Limits{Devices: []Device{{'c', 1, 3, "rwm"}, {'c', 1, 5, "r"}, {'b', Any, Any, "m"}}}))
			cmd, out := start(t, g, `for use in '>/dev/null' '</dev/zero' '>/dev/zero' '</dev/urandom'; do (eval ": $use"); echo $?; done`)
			testkit.Must(t, cmd.Wait())
			var opened []bool
			for code := range strings.FieldsSeq(out.String()) {
				opened = append(opened, code == "0")
			}
			if got := fmt.Sprint(opened); got != "[true true false false]" {
				t.Fatalf("opened %s", got)
			}
		})
	}
}
