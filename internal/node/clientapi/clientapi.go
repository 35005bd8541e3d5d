//go:build linux

// Package clientapi answers the /v1/client routes of one node.
//
// Permissions are checked before a request gets here.
package clientapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/node/alloc"
	"caravan/internal/node/fingerprint"
	"caravan/internal/node/resource/device"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/spec/config"
)

// Node is what the routes act on.
type Node interface {
	Self() *model.Node
	Usage() fingerprint.Usage
	Runner(id string) *alloc.Runner
	Collect(context.Context, *alloc.Runner) error
	CollectAll(context.Context) error
	Meta() Meta
	SetMeta(context.Context, map[string]*string) error
	Volumes
	DeviceStats(context.Context) []device.GroupStats
	Storage() http.Handler
	Containers() []isolated.Listed
}

// Meta is a node's meta: as it applies, as set at run time, and as configured.
type Meta struct {
	Meta    map[string]string
	Dynamic map[string]*string
	Static  map[string]string
}

type routes struct {
	node   Node
	config *config.Agent
}

// call is one request. A handler that writes its own answer returns written.
type call struct {
	*http.Request
	w     http.ResponseWriter
	alloc *alloc.Runner // if the path names one
}

type written struct{}

// New returns the handler of a node's routes.
func New(node Node, c *config.Agent) http.Handler {
	s, mux := routes{node, c}, http.NewServeMux()
	const get, write, either = "GET", "PUT POST", "GET PUT POST"
	for _, route := range []struct {
		methods, path string
		answer        func(call) (any, error)
	}{
		{get, "stats", s.hostStats},
		{get, "containers", func(call) (any, error) { return node.Containers(), nil }},
		{either, "gc", func(c call) (any, error) { return nil, node.CollectAll(c.Context()) }},
		{get, "metadata", func(call) (any, error) { return node.Meta(), nil }},
		{write, "metadata", s.setMeta},
		{write, "volume/host", s.addVolume},
		{"DELETE", "volume/host/{volume}", s.removeVolume},
		{get, "volume/host/{volume}/export", s.exportVolume},
		{write, "volume/host/{volume}/import", s.importVolume},
		{get, "volume/host/{volume}/handover", s.handOverVolume},
		{write, "volume/host/{volume}/receive", s.receiveVolume},

		{get, "allocation/{alloc}/stats", s.stats},
		{get, "allocation/{alloc}/checks", checks},
		{either, "allocation/{alloc}/gc", func(c call) (any, error) { return nil, node.Collect(c.Context(), c.alloc) }},
		{write, "allocation/{alloc}/restart", restart},
		{write, "allocation/{alloc}/signal", signal},
		{get, "allocation/{alloc}/exec", s.exec},
		{get, "allocation/{alloc}/visit", s.exec}, // for what an older node would ignore in an exec
		{get, "allocation/{alloc}/forward", s.forward},
		{get, "allocation/{alloc}/copy", s.copyFiles},
		{get, "allocation/{alloc}/snapshot", snapshot},
		{"DELETE", "allocation/{alloc}/snapshot", handedOn},

		{get, "fs/ls/{alloc}", list},
		{get, "fs/stat/{alloc}", stat},
		{get, "fs/cat/{alloc}", read},
		{get, "fs/readat/{alloc}", read},
		{get, "fs/stream/{alloc}", streamFile},
		{get, "fs/logs/{alloc}", streamLogs},
	} {
		for method := range strings.FieldsSeq(route.methods) {
			mux.HandleFunc(method+" /v1/client/"+route.path, s.serve(route.answer))
		}
	}
	mux.HandleFunc("PUT "+wire.CallPath, func(w http.ResponseWriter, r *http.Request) { node.Storage().ServeHTTP(w, r) })
	return mux
}

func (s routes) serve(answer func(call) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		// Nomad's Go client fails a read without these.
		header.Set("X-Nomad-Index", "0")
		header.Set("X-Nomad-LastContact", "0")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
		c := call{Request: r, w: w}
		var result any
		var err error
		if id := r.PathValue("alloc"); id != "" {
			c.alloc = s.find(id)
			if c.alloc == nil {
				err = fault.NotFound("Unknown allocation %q: its node has collected it, or not yet received it", id)
			}
		}
		if err == nil {
			result, err = answer(c)
		}
		if err != nil {
			header.Set("Content-Type", "text/plain; charset=utf-8")
			w.WriteHeader(fault.Status(err))
			_, _ = io.WriteString(w, err.Error())
		} else if _, done := result.(written); !done && result != nil {
			header.Set("Content-Type", "application/json")
			encoder := json.NewEncoder(w)
			if r.URL.Query().Has("pretty") {
				encoder.SetIndent("", "    ")
			}
			_ = encoder.Encode(result) // the client has gone
		}
	}
}

// find waits a moment for an allocation, since a client may hear of one before its node does.
func (s routes) find(id string) *alloc.Runner {
	for pause := time.Millisecond; ; pause *= 2 {
		if r := s.node.Runner(id); r != nil || pause > 200*time.Millisecond {
			return r
		}
		time.Sleep(pause)
	}
}

func (c call) query(name string) string { return c.URL.Query().Get(name) }

// decode reads the body, which may be empty.
func (c call) decode(into any) error {
	if err := json.NewDecoder(http.MaxBytesReader(c.w, c.Body, 1<<20)).Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fault.Invalid("%w", err)
	}
	return nil
}

type metaRequest struct{ Meta map[string]*string }

func (s routes) setMeta(c call) (any, error) {
	var request metaRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if len(request.Meta) == 0 {
		return nil, fault.Invalid("missing required Meta object")
	}
	for key := range request.Meta {
		for part := range strings.SplitSeq(key, ".") {
			if part == "" || strings.ContainsAny(part, " \t\r\n*${}\"=") {
				return nil, fault.Invalid("%q is invalid; metadata keys must be valid dotted hcl identifiers", key)
			}
		}
	}
	if err := s.node.SetMeta(c.Context(), request.Meta); err != nil {
		return nil, err
	}
	return s.node.Meta(), nil
}
