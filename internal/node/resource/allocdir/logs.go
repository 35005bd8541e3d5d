//go:build linux

package allocdir

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/node/launch"
)

// LogFile is one of the rotated files of a stream.
type LogFile struct {
	Place string
	Index int
	Size  int64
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
			files = append(files, LogFile{launch.LogDir + "/" + entry.Name(), int(index), info.Size()})
		}
	}
	slices.SortFunc(files, func(a, b LogFile) int { return cmp.Compare(a.Index, b.Index) })
	return files, err
}

// LastLines returns the end of a stream: a few lines, and at most a kilobyte.
func (d Dir) LastLines(task, stream string) string {
	const maxBytes, maxLines = 1024, 8
	files, _ := d.LogFiles(task, stream)
	if len(files) == 0 {
		return ""
	}
	f, info, err := d.OpenPublic(files[len(files)-1].Place)
	if err != nil {
		return ""
	}
	defer f.Close()
	start := max(0, info.Size()-maxBytes)
	data, _ := io.ReadAll(io.NewSectionReader(f, start, maxBytes))
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(string(data), "?")), "\n")
	if start > 0 && len(lines) > 1 {
		lines = lines[1:] // it began earlier
	}
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}
