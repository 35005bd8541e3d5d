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

// ownFiles are the folders in which an artifact or a template may have put a task's program.
type ownFiles struct {
	dirs launch.Dirs
	// wholeFolder says that the task's folder is its root. An image has only local/, secrets/ and alloc/ of it.
	wholeFolder bool
	// programsOnly passes over a file of data that has a command's name, as local/env may.
	programsOnly bool
}

// ownCommand returns the arguments of a command that is to run beside a task, with its program found if it is the task's own.
func ownCommand(rec *record, l *launch.Launch, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	files := ownFiles{dirs: l.Dirs, wholeFolder: rec.Image == nil && !rec.OnEngine, programsOnly: true}
	return append([]string{files.program(args[0])}, args[1:]...)
}

// program looks for a command in local/ and in the task's folder, and makes it executable. Any other is returned as it is.
func (f ownFiles) program(command string) string {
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
func (f ownFiles) prepare(path string) bool {
	base, place := f.dirs.Task, path[1:]
	switch top, rest, _ := strings.Cut(place, "/"); {
	case top == "alloc":
		base, place = f.dirs.Shared(), rest
	case !f.wholeFolder && top != "local" && top != "secrets":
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
