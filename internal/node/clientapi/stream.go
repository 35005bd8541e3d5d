//go:build linux

package clientapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
)

const (
	frameSize = 64 << 10
	heartbeat = time.Second
	// A stream that has just had data looks again soon, and a silent one less often.
	shortestPause, longestPause = 5 * time.Millisecond, 200 * time.Millisecond
)

type frame struct {
	Offset    int64  `json:",omitempty"`
	Data      []byte `json:",omitempty"`
	File      string `json:",omitempty"`
	FileEvent string `json:",omitempty"`
}

// stream sends a file's bytes as frames, or as they are.
type stream struct {
	call
	follow, plain, fromEnd bool
	offset                 int64

	buffer []byte
	pause  time.Duration
	sentAt time.Time
}

func newStream(c call, followByDefault bool) (*stream, error) {
	s := &stream{call: c, fromEnd: c.query("origin") == "end", buffer: make([]byte, frameSize), sentAt: time.Now()}
	var errFollow, errPlain, errOffset error
	s.follow, errFollow = c.boolean("follow")
	s.follow = s.follow || followByDefault && c.query("follow") == ""
	s.plain, errPlain = c.boolean("plain")
	s.offset, errOffset = c.number("offset")
	if origin := c.query("origin"); origin != "" && origin != "start" && origin != "end" {
		return nil, fault.Invalid("origin must be start or end")
	}
	return s, errors.Join(errFollow, errPlain, errOffset)
}

func (s *stream) begin() {
	kind := "application/json"
	if s.plain {
		kind = "text/plain; charset=utf-8"
	}
	s.w.Header().Set("Content-Type", kind)
	s.w.WriteHeader(http.StatusOK)
}

func (s *stream) send(f frame) (err error) {
	s.sentAt = time.Now()
	if s.plain {
		_, err = s.w.Write(f.Data)
		return err
	}
	return json.NewEncoder(s.w).Encode(f)
}

// drain sends a file from s.offset to its end as it is now, so that a fast writer cannot hold it for ever.
func (s *stream) drain(f *os.File, name string) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() < s.offset {
		s.offset = 0
		if err := s.send(frame{File: name, FileEvent: "file truncated"}); err != nil {
			return err
		}
	}
	for s.offset < info.Size() {
		n, err := f.ReadAt(s.buffer, s.offset)
		if n == 0 {
			return nil
		}
		s.offset, s.pause = s.offset+int64(n), 0
		if err == nil || err == io.EOF {
			err = s.send(frame{Offset: s.offset, Data: s.buffer[:n], File: name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wait pauses before the next look, and reports whether the client is still there.
func (s *stream) wait() bool {
	if time.Since(s.sentAt) >= heartbeat && s.send(frame{}) != nil || http.NewResponseController(s.w).Flush() != nil {
		return false
	}
	s.pause = min(max(2*s.pause, shortestPause), longestPause)
	select {
	case <-time.After(s.pause):
		return true
	case <-s.Context().Done():
		return false
	}
}

func streamFile(c call) (any, error) {
	s, err := newStream(c, true)
	if err != nil {
		return nil, err
	}
	f, info, err := c.openFile()
	if err != nil {
		return nil, err
	}
	defer func() { f.Close() }()
	s.offset = min(s.offset, info.Size())
	if s.fromEnd {
		s.offset = info.Size() - s.offset
	}
	s.begin()
	name := c.query("path")
	for s.drain(f, name) == nil && s.follow && s.wait() {
		next, now, err := c.openFile()
		if err != nil {
			_ = errors.Join(s.drain(f, name), s.send(frame{File: name, FileEvent: "file deleted"}))
			break
		}
		f.Close()
		if !os.SameFile(info, now) { // replaced, as a template's file is
			s.offset = 0
			_ = s.send(frame{File: name, FileEvent: "file truncated"})
		}
		f, info = next, now
	}
	return written{}, nil
}

func streamLogs(c call) (any, error) {
	s, err := newStream(c, false)
	if err != nil {
		return nil, err
	}
	task, kind := c.query("task"), c.query("type")
	state, err := c.alloc.TaskState(task)
	switch {
	case err != nil:
		return nil, err
	case kind != "stdout" && kind != "stderr":
		return nil, fault.Invalid("must provide log type (stdout/stderr)")
	case state.StartedAt.IsZero() && (!s.follow || state.State == model.TaskDead):
		return nil, fault.NotFound("task %q not started yet. No logs available", task)
	}
	a := c.alloc.Wanted()
	if model.Val(model.Val(a.Job.Group(a.TaskGroup).Task(task)).LogConfig).Disabled {
		return nil, fault.NotFound("task %q has no logs: its logs block says disabled", task)
	}
	files, _ := c.alloc.Dir().LogFiles(task, kind)
	index := s.seek(files)
	s.begin()
	for {
		// In this order, so that all of an ended task's output is there to be read.
		state, _ := c.alloc.TaskState(task)
		files, _ = c.alloc.Dir().LogFiles(task, kind)
		index, err = s.drainLogs(files, index)
		if err != nil || !s.follow || state.State == model.TaskDead || !s.wait() {
			return written{}, nil
		}
	}
}

// seek finds the file in which the stream begins, and turns s.offset into a place in it.
func (s *stream) seek(files []allocdir.LogFile) (index int) {
	var total int64
	for _, f := range files {
		total += f.Size
	}
	s.offset = min(s.offset, total)
	if s.fromEnd {
		s.offset = total - s.offset
	}
	for i, f := range files {
		if s.offset < f.Size || i == len(files)-1 {
			return f.Index
		}
		s.offset -= f.Size
	}
	return 0
}

// drainLogs sends the files from that of the index on, and returns the index of the last.
func (s *stream) drainLogs(files []allocdir.LogFile, index int) (int, error) {
	for _, file := range slices.DeleteFunc(files, func(f allocdir.LogFile) bool { return f.Index < index }) {
		if file.Index > index {
			index, s.offset = file.Index, 0
		}
		if file.Size == s.offset {
			continue
		}
		f, _, err := s.alloc.Dir().OpenPublic(file.Place)
		if err != nil {
			continue // rotated away
		}
		err = s.drain(f, file.Place)
		f.Close()
		if err != nil {
			return index, err
		}
	}
	return index, nil
}
