package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func awaitFiles(t *testing.T, pattern string, count int) {
	t.Helper()
	testkit.Eventually(t, pattern, func() error {
		found, _ := filepath.Glob(pattern)
		return harness.Want(len(found) == count, "there are %v, and not %d", found, count)
	})
}

func TestSettingsOfAServerTakeEffect(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := harness.Dir(t)
	agent := harness.Start(t, harness.Options{ServerOnly: true, Config: fmt.Sprintf(`
region              = "eu"
datacenter          = "west"
bind_addr           = %[2]q
log_level           = "debug"
log_file            = "%[1]s/logs/agent.log"
log_rotate_duration = "1ms"
log_rotate_max_files = 1
http_api_response_headers { "X-Team" = "red" }
ports { consul_http = 8500, dns = 8600 }
addresses { consul_http = "127.0.0.2", dns = "127.0.0.3", serf = "0.0.0.0" }
acl { enabled = true, token_max_expiration_ttl = "2h", token_min_expiration_ttl = "1ms" }
audit { enabled = true, path = "%[1]s/audit/a.log", rotate_bytes = 1, rotate_max_files = 2 }
autopilot { cleanup_dead_servers = false, last_contact_threshold = "7s", max_trailing_logs = 77, min_quorum = 3, server_stabilization_time = "9s" }
ui {
  label { text = "lab", background_color = "teal", text_color = "ivory" }
  consul { ui_url = "http://consul.test" }
}
server {
  data_dir = "%[1]s/server"
  job_max_priority = 200, job_default_priority = 150, job_max_count = 5, job_max_source_size = 10, job_tracked_versions = 2
  default_scheduler_config {
    scheduler_algorithm = "spread", reject_job_registration = true, pause_eval_broker = true
    preemption_config { system_scheduler_enabled = false, sysbatch_scheduler_enabled = true, batch_scheduler_enabled = true, service_scheduler_enabled = true }
  }
}`, dir, sealed.HostIP)})
	agent.Bootstrap()
	harness.Contains(t, agent.Must("server", "members"), "west", "eu")
	harness.Contains(t, expectAnswer(t, agent, "GET", "/v1/agent/self", "", 200, "teal", "ivory", "http://consul.test").Header.Get("X-Team"), "red")
	harness.Contains(t, harness.Must(t, "ss", "-ltn"), sealed.HostIP+":4646", sealed.HostIP+":4647", "127.0.0.2:8500", "127.0.0.3:8600", "*:4648")
	expectAnswer(t, agent, "GET", "/v1/operator/autopilot/configuration", "", 200, `"CleanupDeadServers":false`, `"7s"`, `"9s"`, `"MaxTrailingLogs":77`, `"MinQuorum":3`)
	expectAnswer(t, agent, "GET", "/v1/operator/scheduler/configuration", "", 200, `"spread"`, `"RejectJobRegistration":true`, `"PauseEvalBroker":true`,
		`"SystemSchedulerEnabled":false`, `"SysBatchSchedulerEnabled":true`, `"BatchSchedulerEnabled":true`, `"ServiceSchedulerEnabled":true`)
	expectAnswer(t, agent, "PUT", "/v1/acl/token", `{"Type": "management", "ExpirationTTL": "3h"}`, 400, "2h")
	agent.Put("/v1/acl/token", object{"Name": "brief", "Type": "management", "ExpirationTTL": "100ms"}, nil)

	submit := func(blocks string) string {
		return agent.Run("job", "run", "-detach", harness.File(t, "job.hcl", groupJob("app", "service", blocks, scriptTask("t", "true")))).Output()
	}
	harness.Contains(t, submit("count = 6"), "job_max_count")
	for count := range 3 {
		harness.Contains(t, submit(fmt.Sprint("count = ", count)), "job_max_source_size")
	}
	expectAnswer(t, agent, "PUT", "/v1/jobs", `{"Job": {"ID": "high", "Priority": 201}}`, 500, "[1, 200]")
	versions := expectAnswer(t, agent, "GET", "/v1/job/app/versions", "", 200, `"Priority":150`).Body
	if kept := strings.Count(versions, `"Priority":150`); kept != 2 {
		t.Errorf("%d versions are kept", kept)
	}
	agent.WaitLog("[DEBUG]")
	awaitFiles(t, dir+"/logs/*", 2)
	awaitFiles(t, dir+"/audit/*", 3)
	awaitFiles(t, dir+"/server/raft", 1)
}

func TestSettingsOfANodeTakeEffect(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer stalled.Close()
	dir, outside := harness.Dir(t), harness.File(t, "outside", "outside\n")
	server, node := serverAndNode(t, harness.Options{Env: []string{"GIT_TRACE=" + dir + "/trace"}, Config: fmt.Sprintf(`
leave_on_interrupt = true
client {
  state_dir = "%[1]s/state", alloc_dir = "%[1]s/allocs", host_volumes_dir = "%[1]s/volumes"
  disk_total_mb = 7777, min_dynamic_port = 21000, max_dynamic_port = 21002
  max_kill_timeout = "200ms", disable_remote_exec = true, bridge_network_name = "own0", bridge_network_subnet = "10.98.0.0/24"
  network_interface = "eth0"
  meta { rack = "r9" }
  reserved { memory = 22, disk = 33, cores = "0", reserved_ports = "21000" }
  host_network "inner" { interface = "lo", reserved_ports = "21001" }
  host_volume "sealed" { path = %[1]q, read_only = true }
  artifact { http_read_timeout = "300ms", git_timeout = "400ms", set_environment_variables = "GIT_TRACE" }
  template { disable_file_sandbox = true, wait { min = "1h", max = "2h" }, wait_bounds { min = "1ms", max = "100ms" } }
  drain_on_shutdown { force = true, ignore_system_jobs = true }
}`, dir)})
	expectAnswer(t, server, "GET", "/v1/node/"+node.NodeID(), "", 200, `"DiskMB":7777`, `"MemoryMB":22`, `"DiskMB":33`, `"ReservedCpuCores":[0]`,
		`"rack":"r9"`, `"ReadOnly":true`, `"Device":"eth0"`)
	server.Must("volume", "create", harness.File(t, "v.hcl", "name = \"v\"\ntype = \"host\"\nplugin_id = \"mkdir\""))
	setItem(server, "a", "1")
	const quiet = `change_mode = "noop"`
	server.Submit(groupJob("app", "service", "network {\nmode = \"bridge\"\nport \"p\" { host_network = \"inner\" }\n}",
		scriptTask("t", "trap '' INT; echo $NOMAD_HOST_ADDR_p $(cat local/outside)"+thenIdle, `kill_timeout = "5m"`,
			templateBlock("local/outside", fmt.Sprintf("{{ file %q }}", outside)), templateBlock("local/held", itemOf("a"), quiet),
			templateBlock("local/bounded", itemOf("a"), quiet, `wait { min = "1h" }`))))
	server.Submit(groupJob("daemon", "system", scriptTask("t", "true"+thenIdle)))
	id := server.WaitRunning("app", 1)[0].ID
	file := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, "allocs", id, name))
		return string(text)
	}
	awaitText(t, func() string { return file("alloc/logs/t.stdout.0") }, "127.0.0.1:21002 outside")
	setItem(server, "a", "2")
	awaitText(t, func() string { return file("t/local/bounded") + file("t/local/held") }, "21")
	harness.Contains(t, server.Run("alloc", "exec", id, "true").Output(), "disable_remote_exec")
	harness.Contains(t, harness.Must(t, "ip", "-o", "addr", "show", "own0"), "10.98.0.1")
	awaitFiles(t, dir+"/volumes/*", 1)
	awaitFiles(t, dir+"/state/node.state", 1)
	// A git that is slow to start is ended before it writes its trace.
	const keepTrying = "restart {\nattempts = 100\ndelay = \"500ms\"\n}"
	for name, source := range map[string]string{"http_read_timeout": stalled.URL + "/a", "git_timeout": "git::" + stalled.URL + "/a.git"} {
		server.Submit(groupJob(name, "batch", keepTrying, scriptTask("t", "true", fmt.Sprintf("artifact { source = %q }", source))))
		awaitText(t, eventsOf(server, name), "artifact."+name)
	}
	awaitFiles(t, dir+"/trace", 1)
	server.Must("job", "stop", "-detach", "http_read_timeout", "git_timeout")
	for mode, want := range map[string]string{"file-system": "successfully allocated", "block-device": "Failed to place"} {
		volume := fmt.Sprintf("volume \"v\" {\ntype = \"host\"\nsource = \"v\"\nattachment_mode = %q\n}", mode)
		harness.Contains(t, server.Run("job", "plan", harness.File(t, "job.hcl", groupJob("stored", "batch", volume, scriptTask("t", "true")))).Output(), want)
	}

	// The task would take five minutes to stop, and has no other node to go to.
	server.WaitRunning("daemon", 1)
	node.Signal(os.Interrupt)
	node.Wait()
	server.WaitStatus("app", "complete", 1)
	server.WaitRunning("daemon", 1)
}

func TestAServerGivesUpJoiningAsItIsTold(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	for join, want := range map[string]string{
		`start_join = ["127.0.0.1:1"]`:                                         "no server in start_join",
		`retry_join = ["127.0.0.1:1"], retry_max = 2, retry_interval = "50ms"`: "retry_max (2)",
	} {
		agent := harness.New(t, harness.Options{ServerOnly: true, Expect: 3, Config: "server { server_join { " + join + " } }"})
		agent.Launch()
		agent.Wait()
		harness.Contains(t, agent.Log(), want)
	}
}

func TestTLSKeepsToItsVersionsSuitesAndTime(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	files := newCertificates(t)
	start := func(setting, timeout string) string {
		agent := harness.New(t, harness.Options{ServerOnly: true, Config: fmt.Sprintf(
			"tls { http = true, cert_file = %q, key_file = %q, %s }\nlimits { https_handshake_timeout = %q }", files.serverCert, files.serverKey, setting, timeout)})
		agent.Launch()
		agent.WaitLog("agent started")
		return strings.TrimPrefix(agent.URL, "http://")
	}
	connects := func(address string, suite uint16) bool {
		conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}})
		return err == nil && conn.Close() == nil
	}
	const listed, other = tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
	choosy, modern := start(`tls_cipher_suites = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"`, "1m"), start(`tls_min_version = "tls13"`, "1s")
	if got := fmt.Sprint(connects(choosy, listed), connects(choosy, other), connects(modern, listed)); got != "true false false" {
		t.Errorf("the listed suite, another, and TLS 1.2 where 1.3 is wanted connect: %s", got)
	}
	silent, err := net.Dial("tcp", modern)
	testkit.Must(t, err)
	defer silent.Close()
	testkit.Must(t, silent.SetDeadline(time.Now().Add(4500*time.Millisecond))) // the default is 5 s
	_, err = io.ReadAll(silent)
	testkit.Must(t, err)
}

func TestAnAgentLogsToSyslogAndAnswersToItsOtherNames(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The host's /dev/log is hidden, and /var/run is this test's own.
	if _, err := os.Stat("/dev/log"); err == nil {
		harness.Must(t, "mount", "--bind", "/dev/null", "/dev/log")
	}
	syslog, err := net.ListenPacket("unixgram", "/var/run/syslog")
	testkit.Must(t, err)
	var heard transcript
	go func() {
		for packet := make([]byte, 4096); ; {
			n, _, err := syslog.ReadFrom(packet)
			if err != nil {
				return
			}
			heard.add(string(packet[:n]))
		}
	}()
	dir := harness.Dir(t)
	agent := harness.New(t, harness.Options{ServerOnly: true, Config: fmt.Sprintf(`
enable_syslog      = true
syslog_facility    = "LOCAL3"
http_allowed_hosts = ["front.test"]
addresses { http = "127.0.0.1", rpc = %q }
audit { enabled = true, path = "%s/a.log", rotate_duration = "1ms", rotate_max_files = 1 }`, sealed.HostIP, dir)})
	agent.URL = "http://127.0.0.1:4646"
	agent.Launch()
	agent.WaitHealthy()
	awaitText(t, heard.String, "<157>", "agent started")
	harness.Contains(t, harness.Must(t, "ss", "-ltn"), "127.0.0.1:4646", sealed.HostIP+":4647")
	for host, want := range map[string]int{"front.test": http.StatusOK, "other.test": http.StatusForbidden} {
		if got := agent.Do("GET", "/v1/jobs", nil, "Host", host).Status; got != want {
			t.Errorf("%s is answered with %d", host, got)
		}
	}
	for range 3 {
		agent.Must("job", "status")
	}
	awaitFiles(t, dir+"/*", 2)
}

func TestAServerHidesAndCollectsAsItIsTold(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: `server {
		services_passing_only = true, min_heartbeat_ttl = "2s", heartbeat_grace = "2s", job_gc_interval = "200ms", job_gc_threshold = "1ms"
		eval_gc_threshold = "1ms", batch_eval_gc_threshold = "1ms", deployment_gc_threshold = "1ms", node_gc_threshold = "1ms"
	}`})
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}})
	server.Submit(groupJob("once", "batch", scriptTask("t", "true")))
	server.Submit(groupJob("site", "service", `update { min_healthy_time = "1ms" }`, scriptTask("t", "touch local/well"+thenIdle,
		"service {\nname = \"site\"\nprovider = \"nomad\"", checkBlock("c", `type = "script"`, `command = "ls"`, `args = ["local/well"]`), "}")))
	id := server.WaitRunning("site", 1)[0].ID
	awaitNone := func(paths ...string) {
		t.Helper()
		for _, path := range paths {
			awaitText(t, func() string { return path + strings.TrimSpace(bodyOf(server, "/v1/"+path)()) }, path+"[]")
		}
	}
	awaitText(t, bodyOf(server, "/v1/service/site"), id)
	server.Must("alloc", "exec", id, "rm", "local/well")
	awaitNone("service/site")
	server.Must("job", "stop", "-detach", "site")
	awaitNone("jobs", "evaluations", "deployments")
	node.Kill()
	awaitNone("nodes")
}
