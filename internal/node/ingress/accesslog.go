//go:build linux

package ingress

import (
	"bufio"
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
)

// accessLog writes a line of JSON for each request. It drops lines before it holds a request up.
type accessLog struct {
	lines   chan *logLine
	dropped atomic.Int64
}

// logLine has no query, since those hold secrets.
type logLine struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Service   string    `json:"service"`
	Route     string    `json:"route"`
	Client    string    `json:"client"`
	Method    string    `json:"method"`
	Host      string    `json:"host"`
	Path      string    `json:"path"`
	Protocol  string    `json:"protocol"`
	Status    int       `json:"status"`
	Bytes     int64     `json:"bytes"`
	Seconds   float64   `json:"seconds"`
	Instance  string    `json:"instance,omitempty"`
	Error     string    `json:"error,omitempty"`
	Dropped   int64     `json:"dropped_lines,omitempty"`
}

func newAccessLog(to io.Writer) *accessLog {
	l := &accessLog{lines: make(chan *logLine, 4096)}
	go func() {
		buffered := bufio.NewWriter(to)
		encoder := json.NewEncoder(buffered)
		for line := range l.lines {
			line.Dropped = l.dropped.Swap(0)
			_ = encoder.Encode(line)
			if len(l.lines) == 0 && buffered.Flush() != nil {
				buffered.Reset(to)
			}
		}
	}()
	return l
}

func (l *accessLog) add(began time.Time, r *route.Route, q *route.Request, path string, o proxy.Outcome) {
	cut := func(text string) string { return text[:min(len(text), 1024)] }
	line := &logLine{
		Time: began, Namespace: r.Namespace, Service: r.Service, Route: r.String(), Client: q.Client.String(), Method: cut(q.Method),
		Host: cut(q.Host), Path: cut(path), Protocol: q.Proto, Status: o.Status, Bytes: o.Bytes, Seconds: time.Since(began).Seconds(),
		Instance: o.Instance,
	}
	if o.Err != nil {
		line.Error = o.Err.Error()
	}
	select {
	case l.lines <- line:
	default:
		l.dropped.Add(1)
	}
}
