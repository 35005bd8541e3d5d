//go:build linux

package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

type fixture struct {
	testing.TB
	dir string
	*Client
}

func setUp(t testing.TB) *fixture {
	f := &fixture{TB: t, dir: t.TempDir()}
	f.open()
	t.Cleanup(func() { f.Shutdown() })
	return f
}

func (f *fixture) open() {
	c, err := Open(Options{Dir: filepath.Join(f.dir, "keeper")})
	testkit.Must(f, err)
	f.Client = c
}

func (f *fixture) spec(id, script string) Spec {
	mark := "MARK=" + f.dir + id
	return Spec{
		ID: id, Path: "/bin/sh", Args: []string{"sh", "-c", script}, Dir: f.dir,
		Env: []string{"PATH=" + os.Getenv("PATH"), mark, "SECRET=hunter2"}, Marks: []string{mark},
		Logs: Logs{Root: f.dir, Name: id, MaxFiles: 1000, MaxBytes: 1 << 20},
	}
}

func (f *fixture) run(spec Spec) *Process {
	p, err := f.Start(spec)
	testkit.Must(f, err)
	return p
}

func (f *fixture) await(p *Process) Exit {
	f.Helper()
	select {
	case <-p.Done():
	case <-time.After(testkit.Patience):
		f.Fatalf("%s did not end", p.id)
	}
	return p.Exit()
}

func (f *fixture) output(name string) string {
	var all []byte
	for i := 0; ; i++ {
		part, err := os.ReadFile(filepath.Join(f.dir, name+"."+strconv.Itoa(i)))
		if err != nil {
			return string(all)
		}
		all = append(all, part...)
	}
}

func (f *fixture) touch(name string) {
	testkit.Must(f, os.WriteFile(filepath.Join(f.dir, name), nil, 0o644))
}

func (f *fixture) killKeeper() {
	old := f.PID()
	testkit.Must(f, syscall.Kill(old, syscall.SIGKILL))
	testkit.Eventually(f, "a new keeper", func() error {
		if f.PID() == old {
			return errors.New("none yet")
		}
		return nil
	})
}

func awaitDeath(t testing.TB, pid int) {
	t.Helper()
	testkit.Eventually(t, "the end of process "+strconv.Itoa(pid), func() error {
		if st, ok := ReadStat(pid); ok && !st.Zombie {
			return errors.New("it runs")
		}
		return nil
	})
}

const untilGo = "until [ -e go ]; do sleep 0.01; done; "

func TestOutputIsStoredBeforeTheExitIsTold(t *testing.T) {
	f := setUp(t)
	p := f.run(f.spec("a", "echo out; echo err >/dev/stderr; exit 7"))
	if exit := f.await(p); exit.Code != 7 || f.output("a.stdout") != "out\n" || f.output("a.stderr") != "err\n" {
		t.Fatalf("got %+v, %q, %q", exit, f.output("a.stdout"), f.output("a.stderr"))
	}
	if again := f.run(f.spec("a", "echo twice")); again != p || f.output("a.stdout") != "out\n" {
		t.Fatal("a known ID was started again")
	}
	journal, err := os.ReadFile(filepath.Join(f.dir, "keeper", journalName))
	if err != nil || bytes.Contains(journal, []byte("hunter2")) || bytes.Contains(journal, []byte("echo")) {
		t.Fatalf("the journal holds the environment or the arguments (%v): %s", err, journal)
	}
}

func TestAFailedStartGivesItsCauseAndLeavesNothing(t *testing.T) {
	f := setUp(t)
	spec := f.spec("a", "")
	spec.Path = "/no/such/program"
	if _, err := f.Start(spec); !errors.Is(err, syscall.ENOENT) {
		t.Fatalf("got %v", err)
	}
	if fifos, _ := os.ReadDir(filepath.Join(f.dir, "keeper", fifoDir)); len(fifos)+len(f.IDs())+len(f.held) > 0 {
		t.Fatalf("left behind: %v %v %v", fifos, f.IDs(), f.held)
	}
}

func TestAnExitWhileNoAgentIsThereIsKept(t *testing.T) {
	f := setUp(t)
	f.run(f.spec("a", untilGo+"echo late; exit 3"))
	keeper := f.PID()
	f.Close()
	f.touch("go")
	awaitDeath(t, keeper) // with nothing left to keep, it leaves
	f.open()
	if exit := f.await(f.Find("a")); exit.Code != 3 || f.output("a.stdout") != "late\n" {
		t.Fatalf("got %+v and %q", exit, f.output("a.stdout"))
	}
}

func TestKillingTheKeeperLosesNoLineAndNoTask(t *testing.T) {
	f := setUp(t)
	spec := f.spec("a", "i=0; until [ -e go ]; do echo $i; i=$((i+1)); done; echo end; exit 5")
	spec.Logs.MaxBytes = 100 << 10
	p := f.run(spec)
	pid := p.PID()
	random := rand.New(rand.NewPCG(1, 2))
	for range 15 {
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		f.killKeeper()
	}
	if p.PID() != pid || closed(p.Done()) {
		t.Fatalf("the task changed: PID %d, was %d", p.PID(), pid)
	}
	f.touch("go")
	if exit := f.await(p); !exit.Unknown && exit.Code != 5 {
		t.Fatalf("got %+v", exit)
	}
	lines := strings.Fields(f.output("a.stdout"))
	for i, line := range lines[:len(lines)-1] {
		if line != strconv.Itoa(i) {
			t.Fatalf("line %d is %q", i, line)
		}
	}
	if lines[len(lines)-1] != "end" {
		t.Fatal("the last line is missing")
	}
}

func TestKillingTheKeeperAmongStartsRunsEachOnce(t *testing.T) {
	f := setUp(t)
	const count = 60
	started := make(chan error)
	for i := range count {
		go func() {
			_, err := f.Start(f.spec(fmt.Sprint("t", i), "echo $$; exec sleep 600"))
			started <- err
		}()
	}
	for i := range count {
		testkit.Must(t, <-started)
		if i%10 == 0 {
			f.killKeeper()
		}
	}
	for _, id := range f.IDs() {
		testkit.Eventually(t, "one start of "+id, func() error {
			got, want := f.output(id+".stdout"), fmt.Sprintln(f.Find(id).PID())
			// One that was about to be forked cannot be told from one that has come and gone.
			inDoubt := got == "" && closed(f.Find(id).Done()) && f.await(f.Find(id)).Unknown
			if got != want && !inDoubt {
				return fmt.Errorf("it wrote %q, not %q", got, want)
			}
			return nil
		})
	}
}

func TestTheWholeTreeEndsWithoutACgroup(t *testing.T) {
	f := setUp(t)
	p := f.run(f.spec("a", `sleep 600 & echo $!; (setsid sleep 600 & echo $!); env -i setsid sleep 600 & echo $!; wait`))
	var pids []string
	testkit.Eventually(t, "three children", func() error {
		pids = strings.Fields(f.output("a.stdout"))
		if len(pids) < 3 {
			return fmt.Errorf("got %v", pids)
		}
		return nil
	})
	testkit.Must(t, p.Kill())
	if exit := f.await(p); exit.Signal != 9 || exit.Code != 137 {
		t.Fatalf("got %+v", exit)
	}
	if left := readStats(pids); len(left) > 0 {
		t.Fatalf("still running: %+v", left)
	}
}

func TestRotationKeepsWholeLinesAndFewFiles(t *testing.T) {
	f := setUp(t)
	spec := f.spec("a", "seq 100000 199999")
	spec.Logs.MaxFiles, spec.Logs.MaxBytes = 3, 100_000
	f.await(f.run(spec))
	files, _ := filepath.Glob(filepath.Join(f.dir, "a.stdout.*"))
	if len(files) != 3 {
		t.Fatalf("kept %v", files)
	}
	for _, file := range files {
		if data, _ := os.ReadFile(file); len(data) > 100_000 || len(data)%7 != 0 {
			t.Errorf("%s has %d bytes", file, len(data))
		}
	}
}

func TestOutputThatCannotBeStoredIsDroppedAloud(t *testing.T) {
	f := &fixture{TB: t, dir: t.TempDir()}
	reasons := make(chan string, 2)
	var err error
	f.Client, err = Open(Options{Dir: filepath.Join(f.dir, "keeper"), Tether: true, Dropped: func(_, reason string) { reasons <- reason }})
	testkit.Must(t, err)
	defer f.Shutdown()
	f.touch("victim")
	testkit.Must(t, os.Symlink("victim", filepath.Join(f.dir, "a.stdout.0")))
	if exit := f.await(f.run(f.spec("a", "head -c 5000000 /dev/zero"))); exit.Code != 0 {
		t.Fatalf("got %+v", exit)
	}
	if reason := <-reasons; !strings.Contains(reason, "a.stdout.0") || f.output("a.stdout") != "" {
		t.Fatalf("told %q, and wrote %d bytes through the link", reason, len(f.output("a.stdout")))
	}
}

func TestAHelperIsRestartedUntilForgotten(t *testing.T) {
	f := setUp(t)
	p := f.run(Spec{ID: "helper", Path: "/bin/sleep", Args: []string{"sleep", "600"}, Restart: true})
	for _, first := range []func(){func() {}, f.killKeeper} {
		first()
		old := p.PID()
		testkit.Must(t, p.Kill())
		testkit.Eventually(t, "a restart", func() error {
			if p.PID() == old || p.PID() == 0 {
				return errors.New("not yet")
			}
			return nil
		})
	}
	pid := p.PID()
	testkit.Must(t, f.Forget("helper"))
	awaitDeath(t, pid)
}

func TestAnUpgradeKeepsTheChildren(t *testing.T) {
	f := setUp(t)
	f.run(f.spec("a", untilGo+"echo after; exit 9"))
	keeper := f.PID()
	f.Close()
	w, _, err := f.dial()
	testkit.Must(t, err)
	testkit.Must(t, upgrade(w))
	f.open()
	f.touch("go")
	if exit := f.await(f.Find("a")); exit.Code != 9 || f.PID() != keeper || f.output("a.stdout") != "after\n" {
		t.Fatalf("got %+v and %q from keeper %d, was %d", exit, f.output("a.stdout"), f.PID(), keeper)
	}
}

func TestATerminalIsLogged(t *testing.T) {
	f := setUp(t)
	spec := f.spec("a", "test -t 0 && test -t 1 && echo yes")
	spec.Terminal = true
	f.await(f.run(spec))
	if f.output("a.stdout") != "yes\r\n" {
		t.Fatalf("got %q", f.output("a.stdout"))
	}
}

func TestANewerJournalIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, journalName), []byte(`{"Version":99}`+"\n"), 0o600))
	_, err := Open(Options{Dir: dir})
	if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "format 99") || len(entries) != 1 {
		t.Fatalf("got %v, and left %v", err, entries)
	}
}

func BenchmarkLogWriting(b *testing.B) {
	f := setUp(b)
	spec := f.spec("a", fmt.Sprintf("yes a-line-of-an-ordinary-log-file | head -c %d", b.N<<20))
	spec.Logs.MaxFiles, spec.Logs.MaxBytes = 10, 10<<20
	b.SetBytes(1 << 20)
	b.ResetTimer()
	f.await(f.run(spec))
}

func TestATaskInheritsNothingThatTheAgentWasHanded(t *testing.T) {
	handed, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	testkit.Must(t, err)
	defer syscall.Close(handed)
	high, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(handed), syscall.F_DUPFD, 200)
	if errno != 0 {
		t.Fatal(errno)
	}
	defer syscall.Close(int(high))
	f := setUp(t)
	f.await(f.run(f.spec("a", "ls /proc/$$/fd; true")))
	if got := strings.Fields(f.output("a.stdout")); !slices.Equal(got, []string{"0", "1", "2"}) {
		t.Errorf("the task has the descriptors %v", got)
	}
}

// Go runs the init of every ready package with an earlier name first. Each of
// these would make the keeper start after, and hold the memory of, a hundred more.
func TestTheKeeperImportsNothingThatInitialisesLate(t *testing.T) {
	sealed.Need(t, "go")
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	testkit.Must(t, err)
	for _, late := range []string{"net", "regexp", "runtime/debug", "log/slog", "text/template"} {
		if slices.Contains(strings.Fields(string(out)), late) {
			t.Errorf("the keeper imports %s", late)
		}
	}
}
