//go:build linux

package allocdir

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"caravan/internal/node/launch"
)

// LogFile is one of the rotated files of a stream.
type LogFile struct {
	Place string
	Index int
	Size  int64
	// Stored is how much of it, at most, is no hole.
	Stored   int64
	Modified time.Time
}

// LogFiles lists the files of a task's "stdout" or "stderr", oldest first.
func (d Dir) LogFiles(task, stream string) ([]LogFile, error) {
	dir, _, err := d.OpenPublic(launch.LogDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	var files []LogFile
	for _, entry := range entries {
		number, ok := strings.CutPrefix(entry.Name(), task+"."+stream+".")
		index, notNumber := strconv.ParseUint(number, 10, 31)
		if !ok || notNumber != nil || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			const mostCompression = 1000 // of a file system that compresses
			stored := (info.Sys().(*syscall.Stat_t).Blocks + 8) * 512 * mostCompression
			files = append(files, LogFile{launch.LogDir + "/" + entry.Name(), int(index), info.Size(), stored, info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b LogFile) int { return cmp.Compare(a.Index, b.Index) })
	return files, err
}

// LastWords returns the last few lines that a task has written since a time. If both streams have some, each line names its own.
func (d Dir) LastWords(task string, since time.Time) string {
	const mostLines, leastOfStdout = 8, 3
	stdout, stderr := d.lastLines(task, "stdout", since), d.lastLines(task, "stderr", since)
	stderr = stderr[max(0, len(stderr)-mostLines+min(len(stdout), leastOfStdout)):]
	stdout = stdout[max(0, len(stdout)-mostLines+len(stderr)):]
	if len(stdout) == 0 || len(stderr) == 0 {
		return strings.Join(append(stdout, stderr...), "\n")
	}
	return "stdout: " + strings.Join(stdout, "\nstdout: ") + "\nstderr: " + strings.Join(stderr, "\nstderr: ")
}

// lastLines returns the lines of a stream's last kilobyte, or none if it was last written before a time.
func (d Dir) lastLines(task, stream string, since time.Time) []string {
	// A task may write before its start is noted, and a file's time is coarse.
	const maxBytes, slack = 1024, time.Second
	files, _ := d.LogFiles(task, stream)
	files = slices.DeleteFunc(files, func(f LogFile) bool { return f.Size == 0 })
	if len(files) == 0 {
		return nil
	}
	f, info, err := d.OpenPublic(files[len(files)-1].Place)
	if err != nil {
		return nil
	}
	defer f.Close()
	start := max(0, info.Size()-maxBytes)
	data, _ := io.ReadAll(io.NewSectionReader(f, start, maxBytes))
	text := strings.TrimSpace(strings.ToValidUTF8(string(data), "?"))
	if text == "" || info.ModTime().Before(since.Add(-slack)) {
		return nil
	}
	lines := strings.Split(text, "\n")
	if start > 0 && len(lines) > 1 {
		lines = lines[1:] // it began earlier
	}
	return lines
}
