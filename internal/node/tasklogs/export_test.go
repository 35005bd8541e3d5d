//go:build linux

package tasklogs

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

// collector takes OTLP, unless it is down.
type collector struct {
	down    atomic.Bool
	refused atomic.Int64
	mu      sync.Mutex
	records []string
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var data logs.LogsData
	if c.down.Load() || r.URL.Path != "/v1/logs" || r.Header.Get("Authorization") != "Bearer key" || proto.Unmarshal(body, &data) != nil {
		c.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range data.ResourceLogs {
		labels := map[string]string{}
		for _, pair := range resource.Resource.Attributes {
			labels[pair.Key] = pair.Value.GetStringValue()
		}
		for _, record := range resource.ScopeLogs[0].LogRecords {
			c.records = append(c.records, fmt.Sprintf("%d %s %s %s %s%s", record.TimeUnixNano, labels["host.name"], labels["service.name"],
				labels["log.iostream"], record.Body.GetStringValue(), record.Body.GetBytesValue()))
		}
	}
}

func (c *collector) await(t *testing.T, want ...string) {
	t.Helper()
	testkit.Eventually(t, "the records", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if got := slices.Sorted(slices.Values(c.records)); !slices.Equal(got, want) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

func TestEveryLineIsSentOnceThroughAnOutageACollectionAndARestart(t *testing.T) {
	c := &collector{}
	endpoint := httptest.NewTLSServer(c)
	defer endpoint.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}), 0o600))
	n := newNode(t, config.Logs{OTLP: config.OTLP{Endpoint: endpoint.URL, Headers: map[string]string{"Authorization": "Bearer key"}, CAFile: authority}})
	run := func() (stop func()) {
		exporter, err := n.NewExporter(func() *model.Node { return &model.Node{Name: "n"} })
		testkit.Must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { exporter.Run(ctx) })
		return func() { cancel(); running.Wait() }
	}
	web, nightly := n.start("web", "one"), n.start("nightly/periodic-1", "two")
	n.write(web, "stdout.0", 1, "first\nsec")
	n.write(nightly, "stderr.0", 2, "\xff\n")
	stop := run()
	c.await(t, "1 n web stdout first", "2 n nightly stderr \xff")

	c.down.Store(true)
	n.write(web, "stdout.1", 3, "ond\n")
	n.write(nightly, "stderr.0", 4, "last")
	testkit.Eventually(t, "a refusal", func() error {
		if c.refused.Load() == 0 {
			return io.EOF
		}
		return nil
	})
	n.collect(nightly)
	stop()
	c.down.Store(false)
	defer run()()
	c.await(t, "1 n web stdout first", "1 n web stdout second", "2 n nightly stderr \xff", "4 n nightly stderr last")
	testkit.Eventually(t, "the sent archive to go", func() error {
		if left := archivesIn(filepath.Join(n.Dir, unsentFolder)); len(left) > 0 {
			return fmt.Errorf("there is %v", left)
		}
		return nil
	})
}
