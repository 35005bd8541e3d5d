//go:build linux

package tasklogs

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/base/webhook"
	"caravan/internal/model"
)

const (
	// unsentFolder has the archives whose lines may not all have been sent.
	unsentFolder = "unsent"
	// positionsFile says how far each stream has been sent.
	positionsFile = "sent.json"
	exportEvery   = time.Second
	// batchSize is where a request ends, and streamShare is one stream's part of it before the others have their turn.
	batchSize, streamShare = 1 << 20, 256 << 10
	longestRetryPause      = 15 * time.Second
)

func (s *Store) unsentOf(allocID string) string {
	return filepath.Join(s.Dir, unsentFolder, allocID+archiveSuffix)
}

// Exporter sends every line to an OTLP endpoint: at least once, and twice only if the agent dies between a request and its note of that.
type Exporter struct {
	*Store
	receiver *webhook.Receiver
	self     func() *model.Node
	readers  map[string]*reader
	// over holds the IDs of the allocations that are sent whole.
	over      map[string]bool
	positions map[string]position
	batch     []byte
}

// NewExporter returns nil if no endpoint is configured.
func (s *Store) NewExporter(self func() *model.Node) (*Exporter, error) {
	otlp := s.Config.OTLP
	if otlp.Endpoint == "" {
		return nil, nil
	}
	target, err := url.Parse(otlp.Endpoint)
	if err != nil {
		return nil, errors.New("client.logs.otlp.endpoint is no URL")
	}
	if strings.Trim(target.Path, "/") == "" {
		target.Path = "/v1/logs"
	}
	receiver, err := webhook.New(target.String(), otlp.Headers, otlp.CAFile)
	if err != nil {
		return nil, errors.Join(errors.New("client.logs.otlp"), err)
	}
	return &Exporter{
		Store: s, receiver: receiver, self: self, readers: map[string]*reader{}, over: map[string]bool{}, positions: map[string]position{},
	}, nil
}

// Run sends until ctx ends.
func (e *Exporter) Run(ctx context.Context) {
	saved, _ := os.ReadFile(filepath.Join(e.Dir, positionsFile))
	_ = json.Unmarshal(saved, &e.positions) // at worst, lines are sent again
	for {
		if !e.round(ctx) && !sleep(ctx, exportEvery) || ctx.Err() != nil {
			return
		}
	}
}

// round gives each stream a turn, and reports whether any has more.
func (e *Exporter) round(ctx context.Context) (more bool) {
	present, unsent := e.list()
	sent := map[string]position{}
	for key, r := range e.readers {
		before := len(e.batch)
		var records []byte
		for len(records) < streamShare && r.fill(ctx, false) {
			for len(r.ready) > 0 {
				records = appendRecords(records, r.next())
			}
		}
		if len(records) > 0 {
			e.batch = appendResource(e.batch, e.self(), r.stream, records)
			sent[key] = r.lineStart()
		}
		more = more || len(e.batch)-before >= streamShare
		if len(e.batch) >= batchSize && !e.flush(ctx, sent) {
			return false
		}
	}
	if !e.flush(ctx, sent) {
		return false
	}
	e.forgetFinished(present, unsent)
	return more
}

// list brings the readers up to date. It returns the IDs of all allocations that have logs here, and the archives that it has taken up.
func (e *Exporter) list() (present map[string]bool, unsent []stored) {
	const mostArchivesAtOnce = 256
	present = map[string]bool{}
	live, archives := e.Allocs(), archivesIn(filepath.Join(e.Dir, unsentFolder))
	for i, found := range archives {
		present[found.allocID()] = true
		if found.allocID() != "" && i >= len(archives)-mostArchivesAtOnce {
			streams, _ := archive(found.path).streams() // a damaged one has nothing to send
			e.add(streams...)
			unsent = append(unsent, found)
		}
	}
	for _, a := range live {
		if !present[a.AllocID] && !e.over[a.AllocID] {
			e.addLive(a)
			e.over[a.AllocID] = a.Ended
		}
		present[a.AllocID] = true
	}
	return present, unsent
}

func (e *Exporter) addLive(a Alloc) {
	for _, task := range a.Tasks {
		for _, name := range streamNames {
			key := (&stream{Task: task, Name: name, owner: a.Owner}).key()
			at := e.positions[key]
			if known := e.readers[key]; known != nil {
				at = known.at
			}
			if !a.Ended && (logFiles{alloc: a, prefix: task + "." + name + "."}).endsAt(at) {
				continue
			}
			if found := e.liveStream(a, task, name); len(found.Pieces) > 0 {
				e.add(found)
			}
		}
	}
}

func (e *Exporter) add(streams ...*stream) {
	for _, s := range streams {
		if e.readers[s.key()] == nil {
			e.readers[s.key()] = &reader{store: e.Store, at: e.positions[s.key()], begun: true}
		}
		e.readers[s.key()].update(s)
	}
}

// flush sends the batch, however long that takes, and notes how far its streams have come. It reports false if ctx ends.
func (e *Exporter) flush(ctx context.Context, sent map[string]position) bool {
	if len(e.batch) == 0 {
		return ctx.Err() == nil
	}
	for pause := time.Second; ; pause = min(2*pause, longestRetryPause) {
		err := e.receiver.Post(ctx, "application/x-protobuf", e.batch, nil)
		if webhook.IsRefusedAlone(err) {
			e.Logger.Error("the OTLP endpoint refuses some lines for good, so they are passed over", "error", err)
			break
		}
		if err == nil && pause > time.Second {
			e.Logger.Info("logs reach the OTLP endpoint again")
		}
		if err == nil {
			break
		}
		if pause == time.Second && ctx.Err() == nil {
			e.Logger.Warn("logs are not reaching the OTLP endpoint; they stay on the node, and will follow", "error", err)
		}
		if !sleep(ctx, max(pause, webhook.RetryAfter(err))) {
			return false
		}
	}
	maps.Copy(e.positions, sent)
	clear(sent)
	e.batch = nil
	text, _ := json.Marshal(e.positions) // it holds only numbers
	_ = os.MkdirAll(e.Dir, 0o700)
	_ = disk.WriteUnsynced(filepath.Join(e.Dir, positionsFile), text) // at worst, lines are sent again
	return true
}

func (e *Exporter) forgetFinished(present map[string]bool, unsent []stored) {
	unfinished := map[string]bool{}
	for key, r := range e.readers {
		if r.ended && len(r.unread()) == 0 && r.head == nil || !present[r.owner.AllocID] {
			delete(e.readers, key)
		} else {
			unfinished[r.owner.AllocID] = true
		}
	}
	for _, found := range unsent {
		if !unfinished[found.allocID()] {
			_ = os.Remove(found.path) // else the next round finds nothing in it to send
		}
	}
	maps.DeleteFunc(e.over, func(id string, _ bool) bool { return !present[id] })
	maps.DeleteFunc(e.positions, func(key string, _ position) bool {
		id, _, _ := strings.Cut(key, "/")
		return !present[id]
	})
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
