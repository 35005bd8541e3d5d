//go:build linux

package rawexec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestTheCommandAndItsEnvironment(t *testing.T) {
	root := t.TempDir()
	l := &launch.Launch{
		Run:    launch.Run{Dirs: launch.Dirs{Alloc: root, Task: filepath.Join(root, "t")}},
		Config: map[string]any{"denied_envvars": []any{"AWS_*"}},
		Env:    map[string]string{"AWS_KEY": "k", "SECRET": "s", "PATH": "/bin"},
	}
	own := filepath.Join(l.Dirs.Local(), "env")
	testkit.Must(t, errors.Join(os.MkdirAll(l.Dirs.Local(), 0o755), os.WriteFile(own, []byte("A=1\n"), 0o644)))
	p, err := (&Driver{config: config.RawExec{DeniedEnvvars: []string{"SECRET"}}}).describe(l)
	testkit.Must(t, err)
	if !slices.Equal(p.env, []string{"PATH=/bin"}) || p.WorkDir != l.Dirs.Task {
		t.Errorf("got %v in %s", p.env, p.WorkDir)
	}
	for _, c := range []struct {
		command string
		beside  bool
		want    string
	}{
		{"env", true, "/bin/env"}, {"env", false, own}, {"echo hi", false, "put its arguments in args"},
		{"/no/such", false, "does not exist"},
	} {
		p.beside = c.beside
		if got, err := p.find(c.command); !strings.Contains(fmt.Sprint(got, err), c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
