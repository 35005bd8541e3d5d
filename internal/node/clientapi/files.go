//go:build linux

package clientapi

import (
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
)

// maxEntries bounds the listing of one folder.
const maxEntries = 100_000

type fileInfo struct {
	Name        string
	IsDir       bool
	Size        int64
	FileMode    string
	ModTime     time.Time
	ContentType string
}

func describe(info fs.FileInfo) fileInfo {
	return fileInfo{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), FileMode: info.Mode().String(), ModTime: info.ModTime()}
}

func list(c call) (any, error) {
	dir, info, err := c.alloc.Dir().OpenPublic(c.query("path"))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if !info.IsDir() {
		return nil, fault.Invalid("%s is not a directory", c.query("path"))
	}
	if c.alloc.Dir().HoldsSecrets(dir) {
		return nil, fault.New(http.StatusForbidden, "Reading secret file prohibited: %s", c.query("path"))
	}
	entries, err := dir.Readdir(maxEntries + 1)
	if len(entries) > maxEntries {
		return nil, fault.Invalid("%s has more than %d entries, which is too many to list", c.query("path"), maxEntries)
	}
	if err != nil && err != io.EOF {
		return nil, err
	}
	files := make([]fileInfo, len(entries))
	for i, entry := range entries {
		files[i] = describe(entry)
	}
	slices.SortFunc(files, func(a, b fileInfo) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

func stat(c call) (any, error) {
	if c.query("path") == "" {
		return nil, errNoPath()
	}
	f, info, err := c.alloc.Dir().OpenPublic(c.query("path"))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	described := describe(info)
	described.ContentType = "application/octet-stream"
	if strings.HasSuffix(info.Name(), ".json") {
		described.ContentType = "application/json"
	} else if head := make([]byte, 512); !info.IsDir() {
		n, _ := f.Read(head)
		described.ContentType = http.DetectContentType(head[:n])
	}
	return described, nil
}

func errNoPath() error { return fault.Invalid("must provide a file name") }

func (c call) openFile() (*os.File, fs.FileInfo, error) {
	path := c.query("path")
	if path == "" {
		return nil, nil, errNoPath()
	}
	f, info, err := c.alloc.Dir().OpenPublic(path)
	if err == nil && info.IsDir() {
		f.Close()
		return nil, nil, fault.Invalid("file %q is a directory", path)
	}
	return f, info, err
}

func read(c call) (any, error) {
	offset, err := c.number("offset")
	if err != nil {
		return nil, err
	}
	limit, err := c.number("limit")
	if err != nil && c.query("limit") != "-1" { // Nomad's command line asks for all of a file in this way
		return nil, err
	}
	f, _, err := c.openFile()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if limit == 0 {
		limit = math.MaxInt64 - offset
	}
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8") // never what a browser would run
	_, _ = io.Copy(c.w, io.NewSectionReader(f, offset, limit))
	return written{}, nil
}

func (c call) number(name string) (int64, error) {
	if c.query(name) == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(c.query(name), 10, 62)
	if err != nil {
		return 0, fault.Invalid("error parsing %s: %q is not a number of bytes", name, c.query(name))
	}
	return int64(n), nil
}

func (c call) boolean(name string) (bool, error) {
	if c.query(name) == "" {
		return false, nil
	}
	value, err := strconv.ParseBool(c.query(name))
	if err != nil {
		return false, fault.Invalid("failed to parse %s field to boolean: %q", name, c.query(name))
	}
	return value, nil
}
