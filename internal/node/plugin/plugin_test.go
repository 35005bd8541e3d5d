//go:build linux

package plugin

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func TestAPluginThatCannotRunSaysWhy(t *testing.T) {
	f := &Folder{Dir: t.TempDir(), OperationVariable: "OPERATION"}
	for name, c := range map[string]struct {
		text, want string
		mode       os.FileMode
	}{
		"plain":   {"#!/bin/sh\n", "chmod +x", 0o644},
		"windows": {"#!/bin/sh\r\n", "Windows line end", 0o755},
		"marked":  {"\ufeff#!/bin/sh\n", "byte order mark", 0o755},
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(f.Dir, name), []byte(c.text), c.mode))
		var log strings.Builder
		f.Look(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
		err := f.Call(t.Context(), name, nil, nil, "create")
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(log.String(), c.want) {
			t.Errorf("%s: want %q in the error %v and in the log %q", name, c.want, err, log.String())
		}
	}
}
