package harness

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/internal/testkit"
)

// releasedCommit is the release of format 1.
const releasedCommit = "7950cb09ffee9f97520d98cdb02eaf3ffb6ea277"

// Release returns the binary of the last release, which it builds from git
// history once for each machine. Call it before Enter: the build may need modules.
func Release(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	testkit.Must(t, err)
	folder := filepath.Join(cache, "caravan-releases", releasedCommit)
	testkit.Must(t, os.MkdirAll(folder, 0o755))
	lock, err := os.Open(folder)
	testkit.Must(t, err)
	defer lock.Close()
	testkit.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	cached := filepath.Join(folder, "caravan")
	if _, err := os.Stat(cached); err != nil {
		buildRelease(t, cached)
	}
	// The cache may be closed to the users that tasks run as.
	binary := filepath.Join(Dir(t), "caravan")
	Must(t, "cp", cached, binary)
	return binary
}

func buildRelease(t testing.TB, binary string) {
	t.Helper()
	if Exec(t, nil, "", "sh", "-c", "git cat-file -e "+releasedCommit).Code != 0 && os.Getenv("CI") == "" {
		t.Skip("needs the project's git history, to build the last release")
	}
	const script = `git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2" &&
		CGO_ENABLED=0 go build -C "$2" -trimpath -o "$3.new" ./cmd/caravan && mv "$3.new" "$3"`
	build := Spawn(t, nil, "sh", "-c", script, "sh", releasedCommit, Dir(t), binary)
	select {
	case <-build.ended:
	case <-time.After(30 * time.Minute):
	}
	if !build.Ended() || build.Wait() != 0 {
		t.Fatal("cannot build the last release")
	}
}

// killStuckRelease kills a stopping server of the release if it does not end, as systemd would.
// A leader of that version can hang when it is stopped under load.
func (a *Agent) killStuckRelease() bool {
	if !strings.Contains(a.Log(), "Caravan 0.1.0 agent started as server") {
		return false
	}
	select {
	case <-a.ended:
		return false
	case <-time.After(15 * time.Second):
		a.t.Logf("%s, of the release, did not stop, and is killed", a.Name)
		a.Kill()
		return true
	}
}

// UseBinary names the binary of the agent's next launch.
func (a *Agent) UseBinary(binary string) {
	for i, word := range a.command {
		if word == "agent" {
			a.command[i-1] = binary
			return
		}
	}
}
