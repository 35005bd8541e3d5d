package logging

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func TestEachSinkGetsItsLevelsInItsFormat(t *testing.T) {
	var plain, structured strings.Builder
	hub := NewHub()
	remove := hub.Add(Sink{Level: slog.LevelDebug, Write: To(&plain)})
	hub.Add(Sink{Level: slog.LevelWarn, JSON: true, Write: To(&structured)})
	logger := hub.Logger("node").With("job", "web")
	logger.Debug("started", "note", "two\nlines")
	remove()
	logger.Warn("failed")

	if text := plain.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "started") || !strings.Contains(text, "job=web") {
		t.Errorf("the plain sink got %q", text)
	}
	var line map[string]any
	testkit.Must(t, json.Unmarshal([]byte(structured.String()), &line))
	if line["@message"] != "failed" || line["@module"] != "node" || line["@level"] != "warn" || line["job"] != "web" {
		t.Errorf("the JSON sink got %v", line)
	}
}

func TestALibrarysWarningIsNotRepeated(t *testing.T) {
	var out strings.Builder
	hub := NewHub()
	hub.Add(Sink{Level: slog.LevelInfo, Write: To(&out)})
	library := ForHashiCorp(hub.Logger("server"), "raft")
	library.Info("routine")
	library.Warn("peer is away")
	library.Warn("peer is away")
	if text := out.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "peer is away") {
		t.Errorf("the log has %q", text)
	}
}

func TestALineAfterTheCloseIsKept(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "audit.log")}
	testkit.Must(t, file.Open())
	testkit.Must(t, file.Close())
	_, err := fmt.Fprintln(file, "late")
	testkit.Must(t, err)
	if text, _ := os.ReadFile(file.Path); string(text) != "late\n" {
		t.Errorf("the file holds %q", text)
	}
}

func TestAFullFileRotatesAndOldOnesAreRemoved(t *testing.T) {
	folder := t.TempDir()
	file := &File{Path: filepath.Join(folder, "agent.log"), MaxBytes: 4, Keep: 2}
	testkit.Must(t, file.Open())
	for i := range 9 {
		_, err := fmt.Fprintln(file, i)
		testkit.Must(t, err)
	}
	testkit.Must(t, file.Close())
	names, _ := filepath.Glob(filepath.Join(folder, "*"))
	var kept []string
	for _, name := range names {
		text, _ := os.ReadFile(name)
		kept = append(kept, string(text))
	}
	if got := strings.Join(kept, "|"); got != "4\n5\n|6\n7\n|8\n" {
		t.Errorf("the files hold %q", got)
	}
}
