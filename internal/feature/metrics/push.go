package metrics

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gometrics "github.com/hashicorp/go-metrics/compat"

	"caravan/internal/httpapi"
)

// The library's own sinks drop all but the first few thousand of a burst, which is how an agent's gauges come.

const (
	// packetSize fits an Ethernet frame.
	packetSize = 1400
	// mostWaiting bounds what is held between two sends.
	mostWaiting = 16 << 20
	redialEvery = time.Minute
)

// statsd gathers lines for one receiver.
type statsd struct {
	address string
	// tagged is for DogStatsD, where labels are tags. Elsewhere their values are parts of the name.
	tagged bool
	tags   []string

	mu      sync.Mutex
	waiting []byte

	conn     net.Conn
	dialedAt time.Time
	failing  bool
}

func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(":|,#@", r) {
			return '_'
		}
		return r
	}, text)
}

func (s *statsd) add(name string, value float64, kind string, labels []string) {
	tags := slices.Clone(s.tags)
	for pair := range slices.Chunk(labels, 2) {
		if s.tagged {
			tags = append(tags, pair[0]+":"+plain(pair[1]))
		} else {
			name += "." + pair[1]
		}
	}
	line := plain(name) + ":" + strconv.FormatFloat(value, 'f', -1, 64) + "|" + kind
	if len(tags) > 0 {
		line += "|#" + strings.Join(tags, ",")
	}
	if value < 0 && kind == "g" && !s.tagged {
		line = plain(name) + ":0|g\n" + line // a sign alone would change the gauge, and not set it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) < mostWaiting {
		s.waiting = append(append(s.waiting, line...), '\n')
	}
}

func (s *statsd) flush(ctx context.Context, logger *slog.Logger) {
	s.mu.Lock()
	lines := string(s.waiting)
	s.waiting = nil
	s.mu.Unlock()
	err := s.dial(ctx)
	for err == nil && lines != "" {
		end := strings.LastIndexByte(lines[:min(len(lines), packetSize)], '\n')
		if end < 0 {
			end = strings.IndexByte(lines, '\n')
		}
		_ = s.conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = s.conn.Write([]byte(lines[:end+1]))
		lines = lines[end+1:]
	}
	if err != nil && !s.failing && ctx.Err() == nil {
		logger.Warn("metrics are not reaching their receiver", "address", s.address, "error", err)
	}
	if err != nil {
		s.failing, s.dialedAt = true, time.Time{}
	}
}

// dial does so anew now and then, since the name may lead elsewhere by then.
func (s *statsd) dial(ctx context.Context) (err error) {
	if time.Since(s.dialedAt) < redialEvery {
		return nil
	}
	s.close()
	network, address := "udp", s.address
	if path, isSocket := strings.CutPrefix(s.address, "unix://"); isSocket {
		network, address = "unixgram", path
	}
	s.conn, err = (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
	s.dialedAt = time.Now()
	return err
}

func (s *statsd) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
}

// pushedSink passes on what the Raft library measures, once Push runs.
type pushedSink struct {
	gometrics.BlackholeSink
	to atomic.Pointer[func(name string, value float64, kind string, labels []string)]
}

func (p *pushedSink) pass(key []string, value float32, kind string, labels []gometrics.Label) {
	if to := p.to.Load(); to != nil {
		var pairs []string
		for _, label := range labels {
			pairs = append(pairs, label.Name, label.Value)
		}
		(*to)(strings.Join(key, "."), float64(value), kind, pairs)
	}
}

func (p *pushedSink) SetGaugeWithLabels(key []string, value float32, labels []gometrics.Label) {
	p.pass(key, value, "g", labels)
}

func (p *pushedSink) IncrCounterWithLabels(key []string, value float32, labels []gometrics.Label) {
	p.pass(key, value, "c", labels)
}

func (p *pushedSink) AddSampleWithLabels(key []string, value float32, labels []gometrics.Label) {
	p.pass(key, value, "ms", labels)
}

// Push sends an agent's metrics to its statsd_address and its datadog_address, until ctx ends.
func Push(ctx context.Context, a *httpapi.API) {
	t := a.Config.Telemetry
	all := slices.DeleteFunc([]*statsd{{address: t.StatsdAddress}, {address: t.DatadogAddress, tagged: true, tags: t.DatadogTags}},
		func(s *statsd) bool { return s.address == "" })
	add := func(name string, value float64, kind string, labels []string) {
		if len(labels) >= 2 && labels[0] == "host" {
			labels = labels[2:]
		}
		if !t.DisableHostname {
			labels = append(slices.Clip(labels), "host", a.Config.Name) // last, as in Nomad's names
		}
		for _, s := range all {
			s.add(name, value, kind, labels)
		}
	}
	raftMetrics().pushed.to.Store(&add)
	defer raftMetrics().pushed.to.Store(nil)
	for _, s := range all {
		defer s.close()
	}
	for {
		select {
		case <-time.After(max(t.CollectionInterval, 100*time.Millisecond)):
		case <-ctx.Done():
			return
		}
		measure(a, metricsScope{Everything: true}, func(name string, value float64, labels ...string) { add(name, value, "g", labels) })
		for _, s := range all {
			s.flush(ctx, a.Logger)
		}
	}
}
