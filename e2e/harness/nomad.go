package harness

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// StartNomad starts the real Nomad as a server, on ports of its own, and looks for nothing outside.
// Of the options it takes ServerOnly and Config. With a node and ACLs, it is bootstrapped.
func StartNomad(t testing.TB, options Options) *Agent {
	t.Helper()
	sealed.Need(t, "nomad")
	const port = 14646
	a := &Agent{t: t, Name: "nomad", IP: sealed.HostIP, DataDir: filepath.Join(Dir(t), "data")}
	a.URL = fmt.Sprintf("http://%s:%d", a.IP, port)
	base := File(t, "base.hcl", fmt.Sprintf(`
name                 = %q
data_dir             = %q
bind_addr            = %q
disable_update_check = true
ports { http = %d, rpc = %d, serf = %d }
server { enabled = true, bootstrap_expect = 1 }
consul { auto_advertise = false, server_auto_join = false, client_auto_join = false }
client {
  enabled           = %t
  cpu_total_compute = 16000
  options = {
    "driver.raw_exec.enable" = "1"
    "driver.allowlist"       = "raw_exec"
    "fingerprint.denylist"   = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}`, a.Name, a.DataDir, a.IP, port, port+1, port+2, !options.ServerOnly))
	a.command = []string{"nomad", "agent", "-config", base, "-config", File(t, "agent.hcl", options.Config)}
	a.Launch()
	a.WaitHealthy()
	testkit.Eventually(t, "Nomad's keyring", func() error {
		var set struct{ Keys []any }
		if err := a.Try(http.MethodGet, "/.well-known/jwks.json", nil, &set); err != nil {
			return err
		}
		return Want(len(set.Keys) > 0, "it has no key")
	})
	if !options.ServerOnly {
		if a.Do(http.MethodGet, "/v1/nodes", nil).Status == http.StatusForbidden {
			a.Bootstrap()
		}
		testkit.Eventually(t, "Nomad's node", func() error {
			var nodes []struct{ Status string }
			a.Get("/v1/nodes", &nodes)
			return Want(len(nodes) == 1 && nodes[0].Status == "ready", "it is %v", nodes)
		})
	}
	return a
}
