//go:build linux

package isolated

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
)

// OwnFiles are the folders in which an artifact or a template may have put a task's program.
type OwnFiles struct {
	Dirs launch.Dirs
	// WholeFolder says that the task's folder is its root. An image has only local/, secrets/ and alloc/ of it.
	WholeFolder bool
	// programsOnly passes over a file of data that has a command's name, as local/env may.
	programsOnly bool
}

// ownCommand returns the arguments of a command that is to run beside a task, with its program found if it is the task's own.
func ownCommand(rec *Record, l *launch.Launch, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	files := OwnFiles{Dirs: l.Dirs, WholeFolder: rec.Image == nil && !rec.OnEngine, programsOnly: true}
	return append([]string{files.Program(args[0])}, args[1:]...)
}

// Program looks for a command in local/ and in the task's folder, and makes it executable. Any other is returned as it is.
func (f OwnFiles) Program(command string) string {
	candidates := []string{filepath.Join("/local", command), filepath.Join("/", command)}
	if filepath.IsAbs(command) {
		candidates = candidates[1:]
	}
	if i := slices.IndexFunc(candidates, f.prepare); i >= 0 {
		return candidates[i]
	}
	return command
}

// prepare makes the file that the task sees at a path executable, and reports whether it is one of its own.
func (f OwnFiles) prepare(path string) bool {
	base, place := f.Dirs.Task, path[1:]
	switch top, rest, _ := strings.Cut(place, "/"); {
	case top == "alloc":
		base, place = f.Dirs.Shared(), rest
	case !f.WholeFolder && top != "local" && top != "secrets":
		return false
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return false
	}
	defer root.Close()
	info, err := root.Stat(place)
	if err != nil || !info.Mode().IsRegular() || f.programsOnly && !driver.IsProgram(base, place) {
		return false
	}
	if info.Mode()&0o111 == 0 {
		_ = root.Chmod(place, info.Mode().Perm()|0o555) // a failure shows when it is run
	}
	return true
}
