//go:build linux

package fingerprint

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestTheConfigurationOverridesWhatIsMeasured(t *testing.T) {
	c := config.DefaultDev()
	c.Client.CPUTotalCompute, c.Client.MemoryTotalMB, c.Client.Reserved = 9000, 512, config.Reserved{CPU: 1000}
	c.Client.HostNetworks = []*config.HostNetwork{{Name: "inner", CIDR: "127.0.0.0/8"}}
	n, err := Machine(c, t.TempDir())
	testkit.Must(t, err)
	for name, want := range map[string]string{
		"cpu.totalcompute": "9000", "cpu.usablecompute": "8000", "memory.totalbytes": "536870912",
		"unique.network.ip-address": "127.0.0.1", "kernel.name": "linux",
	} {
		if n.Attributes[name] != want {
			t.Errorf("%s is %q, want %q", name, n.Attributes[name], want)
		}
	}
	if got := n.NodeResources.NodeNetworks[0].Addresses; got[0].Alias != "default" || got[1].Alias != "inner" || got[1].Address != "127.0.0.1" {
		t.Errorf("loopback offers %+v", got)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*config.Client){
		`network_interface "nope0"`: func(c *config.Client) { c.NetworkInterface = "nope0" },
		`host_volume "data"`: func(c *config.Client) {
			c.HostVolumes = []*config.HostVolume{{Name: "data", Path: "/no/such/folder"}}
		},
		`reserved.cores "3-1"`: func(c *config.Client) { c.Reserved.Cores = "3-1" },
	} {
		c := config.DefaultDev()
		change(&c.Client)
		if _, err := Machine(c, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if cores, _ := parseCores("4,0-1,1"); !slices.Equal(cores, []uint16{0, 1, 4}) {
		t.Errorf("got the cores %v", cores)
	}
}

func TestOnlyANamedCloudIsAsked(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		values := map[string]string{"/api/token": "pass"}
		if r.Header.Get("X-Aws-Ec2-Metadata-Token") == "pass" {
			values = map[string]string{"/meta-data/placement/availability-zone": "eu-west-1a", "/meta-data/instance-id": "i-1"}
		}
		if values[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, values[r.URL.Path])
	}))
	defer server.Close()
	for _, provider := range clouds() {
		t.Setenv(provider.variable, server.URL)
	}
	if got, err := Cloud(t.Context(), &config.Client{}); len(got) > 0 || err != nil || requests.Load() > 0 {
		t.Fatalf("with no provider named: %v, %v, after %d requests", got, err, requests.Load())
	}
	got, err := Cloud(t.Context(), &config.Client{FingerprintAllowlist: []string{"env_aws"}})
	if want := map[string]string{"platform.aws.placement.availability-zone": "eu-west-1a", "unique.platform.aws.instance-id": "i-1"}; !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
