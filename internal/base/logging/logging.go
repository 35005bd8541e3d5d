// Package logging writes an agent's log: to its output, a file, syslog, and whoever monitors it.
package logging

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// The levels beyond slog's own.
const (
	LevelTrace = slog.LevelDebug - 4
	levelOff   = slog.LevelError + 4
)

// ParseLevel reads a level's name in any case.
func ParseLevel(name string) (slog.Level, error) {
	level, ok := map[string]slog.Level{
		"trace": LevelTrace, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
		"off": levelOff,
	}[strings.ToLower(name)]
	if !ok {
		return 0, fmt.Errorf("%q is not a log level: use trace, debug, info, warn, error or off", name)
	}
	return level, nil
}

// Sink is somewhere that lines go.
type Sink struct {
	Level slog.Leveler
	JSON  bool
	// Write is given each line whole, by one goroutine at a time.
	Write func(level slog.Level, line []byte)
}

// To returns a Write that passes lines to w.
func To(w io.Writer) func(slog.Level, []byte) {
	return func(_ slog.Level, line []byte) { _, _ = w.Write(line) }
}

// Hub hands each record to the sinks that want it.
type Hub struct {
	mu    sync.Mutex
	sinks atomic.Pointer[[]*Sink]
}

// NewHub returns a hub with no sinks.
func NewHub() *Hub {
	h := &Hub{}
	h.sinks.Store(new([]*Sink))
	return h
}

// Add starts sending lines to a sink.
func (h *Hub) Add(sink Sink) (remove func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sinks.Store(new(append(slices.Clone(*h.sinks.Load()), &sink)))
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.sinks.Store(new(slices.DeleteFunc(slices.Clone(*h.sinks.Load()), func(s *Sink) bool { return s == &sink })))
	}
}

// Logger returns a logger whose lines name the module.
func (h *Hub) Logger(module string) *slog.Logger { return slog.New(&handler{hub: h, module: module}) }

type handler struct {
	hub    *Hub
	module string
	attrs  []slog.Attr
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return slices.ContainsFunc(*h.hub.sinks.Load(), func(s *Sink) bool { return level >= s.Level.Level() })
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &handler{h.hub, h.module, slices.Concat(h.attrs, attrs)}
}

// WithGroup names a part of the module.
func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{h.hub, h.module + "." + name, h.attrs}
}

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.AppendSeq(slices.Clone(h.attrs), record.Attrs)
	level := record.Level.String()
	if record.Level < slog.LevelDebug {
		level = "TRACE"
	}
	h.hub.mu.Lock()
	defer h.hub.mu.Unlock()
	for _, sink := range *h.hub.sinks.Load() {
		if record.Level < sink.Level.Level() {
			continue
		}
		if sink.JSON {
			sink.Write(record.Level, jsonLine(record, level, h.module, attrs))
		} else {
			sink.Write(record.Level, textLine(record, level, h.module, attrs))
		}
	}
	return nil
}

// Both forms are those of Nomad's log, so that existing parsers hold.
func textLine(record slog.Record, level, module string, attrs []slog.Attr) []byte {
	line := fmt.Appendf(nil, "%s %-7s %s: %s", record.Time.Format("2006-01-02T15:04:05.000Z0700"), "["+level+"]", module, record.Message)
	for i, attr := range attrs {
		if i == 0 {
			line = append(line, ':')
		}
		value := attr.Value.Resolve().String()
		if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }) {
			value = strconv.Quote(value)
		}
		line = fmt.Appendf(line, " %s=%s", attr.Key, value)
	}
	return append(line, '\n')
}

func jsonLine(record slog.Record, level, module string, attrs []slog.Attr) []byte {
	fields := map[string]any{
		"@timestamp": record.Time.Format(time.RFC3339Nano), "@level": strings.ToLower(level), "@module": module, "@message": record.Message,
	}
	for _, attr := range attrs {
		switch value := attr.Value.Resolve(); value.Kind() {
		case slog.KindBool, slog.KindInt64, slog.KindUint64:
			fields[attr.Key] = value.Any()
		default:
			fields[attr.Key] = value.String()
		}
	}
	line, _ := json.Marshal(fields) // holds only strings, integers and booleans
	return append(line, '\n')
}
