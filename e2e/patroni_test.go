package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const patroniConfig = `
scope: shop
name: pg%[1]d
consul: {host: "127.0.0.1:8500", token: %[4]q, register_service: true, service_check_interval: 1s}
restapi: {listen: "0.0.0.0:800%[1]d", connect_address: "%[5]s:800%[1]d"}
bootstrap:
  dcs: {ttl: 20, loop_wait: 1, retry_timeout: 8, postgresql: {parameters: {fsync: "off", shared_buffers: 8MB}}}
  initdb: [no-sync, {auth: trust}]
  pg_hba: [host replication all all trust, host all all all trust]
postgresql:
  listen: "0.0.0.0:543%[1]d"
  connect_address: "%[5]s:543%[1]d"
  data_dir: %[2]s/data
  pgpass: %[2]s/pgpass
  bin_dir: %[3]s
  basebackup: [no-sync, {checkpoint: fast}]
  parameters: {unix_socket_directories: %[2]s}
  authentication: {superuser: {username: postgres}, replication: {username: replicator, password: secret}}
`

// patroniRules are those that docs/data.md gives.
const patroniRules = `
key "service/shop/*" { policy = "write" }
session "*"          { policy = "write" }
service "shop"       { policy = "write" }
namespace "default"  { capabilities = ["host-access"] }`

func TestPatroniRunsAPairAndFailsOver(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "patroni", "psql", "setpriv")
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		t.Fatal("PostgreSQL's server is not installed")
	}
	agent := harness.Start(t, harness.Options{Config: withACLs + "\nports { consul_http = 8500 }"})
	agent.Bootstrap()
	var token struct{ SecretID string }
	agent.Put("/v1/acl/policy/patroni", object{"Name": "patroni", "Rules": patroniRules}, nil)
	agent.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{"patroni"}}, &token)
	start := func(n int) (*harness.Process, string) {
		folder := harness.Dir(t)
		harness.Must(t, "chown", "postgres", folder)
		text := fmt.Sprintf(patroniConfig, n, folder, programs[0], token.SecretID, sealed.HostIP)
		config := harness.File(t, "patroni.yml", text)
		return harness.Spawn(t, []string{"HOME=" + folder}, "setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "patroni", config), folder
	}
	query := func(n int, sql string) func() string {
		return func() string {
			return harness.Exec(t, nil, "", "psql", "-XAt", "-h", "127.0.0.1", "-p", fmt.Sprint("543", n), "-U", "postgres", "-c", sql).Output()
		}
	}
	primary := bodyOf(agent, "/v1/health/service/shop?passing&tag=master")

	first, folder := start(1)
	awaitText(t, primary, `"Port":5431`)
	harness.Contains(t, query(1, "create table orders as select 'first order'")(), "SELECT 1")
	start(2)
	awaitText(t, query(2, "select * from orders"), "first order")
	awaitText(t, bodyOf(agent, "/v1/health/service/shop?passing&tag=replica"), `"Port":5432`)

	// The primary's machine dies, so nothing gives up the lock: its session has to run out.
	first.Kill()
	pids, err := os.ReadFile(filepath.Join(folder, "data", "postmaster.pid"))
	testkit.Must(t, err)
	var postmaster int
	_, err = fmt.Sscan(string(pids), &postmaster)
	testkit.Must(t, err)
	testkit.Must(t, syscall.Kill(postmaster, syscall.SIGQUIT))
	held := agent.Do("GET", "/v1/kv/service/shop/leader", nil)
	agent.Do("GET", fmt.Sprintf("/v1/kv/service/shop/leader?index=%s&wait=%s", held.Header.Get("X-Consul-Index"), 25*time.Second), nil)

	if listed := awaitText(t, primary, `"Port":5432`); strings.Contains(listed, `"Port":5431`) {
		t.Errorf("both are listed as the primary: %s", listed)
	}
	awaitText(t, query(2, "insert into orders values ('second order')"), "INSERT 0 1")
	harness.Contains(t, agent.Must("kv", "get", "service/shop/leader"), "pg2")
}
