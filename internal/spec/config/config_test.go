package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"caravan/internal/testkit"
)

const sample = `
data_dir  = "/var/lib/caravan"
bind_addr = "{{ GetAllInterfaces | include \"flags\" \"loopback\" | include \"type\" \"IPv4\" | limit 1 | attr \"address\" }}"
log_level = "DEBUG"
ports = { "http" = 5656 }
server {
  enabled             = true
  bootstrap_expect    = "3"
  retry_join          = ["10.0.0.1"]
  job_max_source_size = "2MB"
  num_schedulers      = 2
}
client {
  enabled = true
  servers = ["10.0.0.1:4647"]
  meta {
    rack = "r1"
  }
  options = {
    "driver.raw_exec.enable"     = "1"
    "docker.cleanup.image.delay" = "1h"
    "driver.blacklist"           = "java, exec"
  }
  host_volume "data" {
    path = "/srv/old"
  }
}
plugin "docker" {
  config {
    allow_caps = ["CAP_NET_RAW"]
    endpoint   = "unix:///run/docker.sock"
  }
}
`

// load writes files, named and filled in turn, into one folder and reads it.
func load(t *testing.T, files []string, args ...string) (*Agent, error) {
	t.Helper()
	folder := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o600))
	}
	return FromFlags(append([]string{"-config", folder}, args...))
}

func TestLaterFilesAndThenFlagsWin(t *testing.T) {
	c, err := load(t, []string{
		"a.hcl", sample,
		"b.json", `{"datacenter": "file", "client": [{"meta": {"zone": "z"}, "servers": ["10.0.0.2"], "host_volume": {"data": {"path": "/srv/new"}}}],
			"plugin": {"docker": {"config": {"volumes": {"enabled": true}}}}}`,
		"c.hcl~", "not read",
	}, "-dc", "flag", "-meta", "rack=r2", "-retry-join", "10.0.0.9")
	testkit.Must(t, err)
	docker := c.Plugins.Docker
	for name, pair := range map[string][2]any{
		"listen":    {c.Listen.HTTP, []string{"127.0.0.1:5656"}},
		"advertise": {c.Advertise.RPC, "127.0.0.1:4647"},
		"top":       {[]string{c.Datacenter, c.LogLevel}, []string{"flag", "debug"}},
		"server":    {[]any{c.Server.BootstrapExpect, c.Server.JobMaxSourceSize, c.Server.ServerJoin.RetryJoin}, []any{3, Bytes(2e6), Entries{"10.0.0.1", "10.0.0.9"}}},
		"servers":   {c.Client.Servers, Entries{"10.0.0.1:4647", "10.0.0.2"}},
		"meta":      {c.Client.Meta, map[string]string{"rack": "r2", "zone": "z"}},
		"volumes":   {c.Client.HostVolumes, []*HostVolume{{Name: "data", Path: "/srv/new"}}},
		"options":   {[]any{c.Plugins.RawExec.Enabled, docker.GC.ImageDelay, c.Client.DriverDenylist}, []any{true, time.Hour, []string{"java", "exec"}}},
		"docker":    {[]any{docker.Engine, docker.AllowCaps, docker.Volumes.Enabled}, []any{EngineDocker, []string{"net_raw"}, true}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
	if len(c.Notes) != 1 || !strings.HasSuffix(c.Notes[0], "a.hcl:11: num_schedulers has no effect in Caravan") {
		t.Errorf("the notes are %q", c.Notes)
	}
}

func TestAFaultIsNamedWithItsPlaceAndCure(t *testing.T) {
	for text, want := range map[string][]string{
		"\ndatacentre = \"a\"\nserver { enabeld = true }":              {`a.hcl:2:1: unknown key "datacentre"; did you mean "datacenter"?`, `a.hcl:3:10:`, `"enabled"`},
		"plugin \"docker\" {\n config {}\n auth { helper = \"a\" }\n}": {"a.hcl:3:2", `it belongs inside config: plugin "docker" { config { auth`},
		`host_volume "a" { path = "/" }`:                               {"it belongs in client"},
		`client { data_dir = "/a" }`:                                   {"it belongs at the top level"},
		`plugin "dokcer" {}`:                                           {`did you mean "docker"?`},
		`client { gc_interval = 5 }`:                                   {"gc_interval must be a duration"},
		`client { options { "driver.raw_exec.enable" = "yes" } }`:      {"must be true or false"},
		`client { reserved { reserved_ports = "22-" } }`:               {"reserved_ports", `"22-"`},
		`server { retry_join = ["provider=aws secret_key=hush"] }`:     {`has no key "secret_key"`},
		`server { encrypt = "short" }`:                                 {"keyring generate"},
		`bind_addr = "127.0.0.1:80"`:                                   {"ports block"},
		"server {\n enabled = true\n":                                  {"a.hcl:2:12: the file ends before the { on line 1 is closed"},
		"server {\nnotify \"a\" {}\nnotify \"a\" {}\n}":                {"a.hcl:3", "at line 2 already"},
		"name =": {"a value must follow"},
	} {
		_, err := load(t, []string{"a.hcl", text}, "-dev")
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("for %s the error lacks %q: %v", text, part, err)
			}
		}
	}
	for args, want := range map[string]string{"": "-server, -client or -dev", "-server": "-data-dir", "-sever": `did you mean "-server"?`, "-dev -bootstrap-expect x": "whole number"} {
		if _, err := FromFlags(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %q the error lacks %q: %v", args, want, err)
		}
	}
}

// FuzzConfig wants a configuration that can listen, or an error, from any text.
func FuzzConfig(f *testing.F) {
	for _, text := range testkit.Mutants([]byte(sample), 1000) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c := Default()
		if newLoader(c).text("a.hcl", text) == nil && c.Finish() == nil && (len(c.Listen.HTTP) == 0 || c.Advertise.RPC == "") {
			t.Fatalf("the configuration is accepted, but has no addresses: %+v", c.Listen)
		}
	})
}

func TestEveryKeyOfNomadsIsObeyedOrNoted(t *testing.T) {
	c, err := FromFlags([]string{"-config", "testdata/nomad.hcl"})
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"plugin_dir", "num_schedulers", "statsite_address", "infra_image"} {
		if count := strings.Count(strings.Join(c.Notes, "\n"), ": "+key+" has no effect"); count != 1 {
			t.Errorf("%s is noted %d times", key, count)
		}
	}
}

func TestSecureIsAKeyAndAFlagThatWins(t *testing.T) {
	for text, flag := range map[string]string{"secure = true": "-client", "secure = false": "-secure"} {
		path := filepath.Join(t.TempDir(), "agent.hcl")
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o644))
		if c, err := FromFlags([]string{"-dev", flag, "-config", path}); err != nil || !c.Secure || !c.ACL.Enabled {
			t.Errorf("%s with %s is not secure: %v", text, flag, err)
		}
	}
}
