package config

import (
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"caravan/internal/spec/syntax"
)

// Logs says what a node does with its tasks' output, besides writing their log files.
type Logs struct {
	// Retention is how long the logs of a collected allocation are kept. Zero keeps none.
	Retention      time.Duration `hcl:"retention"`
	MaxDiskPercent float64       `hcl:"max_disk_percent"`
	OTLP           OTLP          `hcl:"otlp"`
}

// LongestLogRetention is how long the servers remember which nodes a job has run on.
const LongestLogRetention = 30 * 24 * time.Hour

// OTLP names where all logs are sent. Nothing is sent without an Endpoint.
type OTLP struct {
	Endpoint string            `hcl:"endpoint" json:"-"`
	Headers  map[string]string `hcl:"headers" json:"-"`
	CAFile   string            `hcl:"ca_file"`
}

// Measurements says how a node keeps the history of what it and its tasks use.
type Measurements struct {
	Interval time.Duration `hcl:"interval"`
	MaxSize  Bytes         `hcl:"max_size"`
}

// Timeline bounds the events that the servers keep.
type Timeline struct {
	Retention time.Duration `hcl:"retention"`
	MaxEvents int           `hcl:"max_events"`
}

// The formats of an alert.
const (
	FormatJSON         = "json"
	FormatSlack        = "slack"
	FormatAlertmanager = "alertmanager"
)

// Notify is one receiver of alerts.
type Notify struct {
	Name        string            `hcl:",label"`
	URL         string            `hcl:"url" json:"-"`
	Format      string            `hcl:"format"`
	Headers     map[string]string `hcl:"headers" json:"-"`
	CAFile      string            `hcl:"ca_file"`
	Namespaces  []string          `hcl:"namespaces"` // empty is all, and the cluster itself
	IncludeLogs bool              `hcl:"include_logs"`
}

// AuditSecurely turns the audit log on, within bounds, unless the configuration has decided.
func (c *Agent) AuditSecurely() {
	a := &c.Audit
	if a.Enabled || a.declined {
		return
	}
	a.Enabled = true
	if a.RotateBytes == 0 && a.RotateMaxFiles == 0 {
		a.RotateBytes, a.RotateMaxFiles = 32<<20, 30
	}
}

// refuseSecondReceiver catches a pasted block, which would replace the first as one of a later file does.
func (l *loader) refuseSecondReceiver(item *syntax.Item) {
	blocks, _ := item.Labelled()
	for _, block := range blocks {
		name := strings.Join(block.Labels, " ")
		if first, seen := l.receivers[name]; seen {
			l.decoder.Problems.Add(block.Pos, "there is a notify %q at line %d already: give each receiver a name of its own", name, first.Line)
		}
		l.receivers[name] = block.Pos
	}
}

// address checks a URL without showing it, since it may hold a secret.
func (f *faults) address(key, text string) {
	parsed, err := url.Parse(text)
	f.unless(err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "",
		"%s must be a URL that begins with http:// or https://", key)
}

func (f *faults) headers(key string, headers map[string]string) {
	for name, value := range headers {
		f.unless(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value),
			"%s: %q has a line break or another character that HTTP does not allow", key, name)
	}
}

func (c *Agent) validateHistory(f *faults) {
	logs, measurements, timeline := c.Client.Logs, c.Client.Measurements, c.Server.Timeline
	f.unless(logs.Retention >= 0 && logs.Retention <= LongestLogRetention, `client.logs.retention must be from "0s" to "720h"`)
	f.unless(logs.MaxDiskPercent > 0 && logs.MaxDiskPercent <= 90, "client.logs.max_disk_percent must be above 0, and at most 90")
	if otlp := logs.OTLP; otlp.Endpoint != "" || len(otlp.Headers) > 0 || otlp.CAFile != "" {
		f.address("client.logs.otlp.endpoint", otlp.Endpoint)
		f.headers("client.logs.otlp.headers", otlp.Headers)
	}
	f.unless(measurements.Interval >= time.Second && measurements.Interval <= time.Minute,
		`client.measurements.interval must be from "1s" to "1m"`)
	f.unless(measurements.MaxSize >= 1e6, `client.measurements.max_size must be at least "1MB"`)
	f.unless(timeline.Retention > 0, "server.timeline.retention must be greater than zero")
	f.unless(timeline.MaxEvents >= 100 && timeline.MaxEvents <= 1_000_000, "server.timeline.max_events must be from 100 to 1000000")
	f.unless(c.Server.AlertAfter >= 0 && c.Server.RecoveryAfter >= 0, "server.alert_after and recovery_after must not be negative")
	for _, n := range c.Server.Notify {
		key := `server.notify "` + n.Name + `": `
		if n.Format == "" {
			n.Format = FormatJSON
		}
		f.address(key+"url", n.URL)
		f.headers(key+"headers", n.Headers)
		c.noteIf(n.Format == FormatAlertmanager && !strings.Contains(n.URL, "/api/v2/alerts"), key+"Alertmanager's url ends in /api/v2/alerts")
		f.oneOf(key+"format", n.Format, FormatJSON, FormatSlack, FormatAlertmanager)
	}
	t := c.Telemetry
	for key, address := range map[string]string{"statsd_address": t.StatsdAddress, "datadog_address": t.DatadogAddress} {
		_, port, err := net.SplitHostPort(address)
		isSocket := key == "datadog_address" && strings.HasPrefix(address, "unix://")
		f.unless(address == "" || isSocket || err == nil && port != "", `telemetry.%s must be a host and a port, such as "127.0.0.1:8125"`, key)
	}
	c.noteIf(t.StatsdAddress+t.DatadogAddress == "" && t.CollectionInterval != time.Second,
		"telemetry.collection_interval has no effect without statsd_address or datadog_address: /v1/metrics measures when it is asked")
	c.noteIf(t.DatadogAddress == "" && len(t.DatadogTags) > 0, "telemetry.datadog_tags has no effect without datadog_address")
}
