package e2e

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/model/history"
	"caravan/internal/testkit"
)

// datagrams listens on loopback, and returns its address and what has come.
func datagrams(t *testing.T) (address string, heard func() string) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	var mu sync.Mutex
	var all strings.Builder
	go func() {
		packet := make([]byte, 1<<16)
		for n, _, err := conn.ReadFrom(packet); err == nil; n, _, err = conn.ReadFrom(packet) {
			mu.Lock()
			all.Write(packet[:n])
			mu.Unlock()
		}
	}()
	return conn.LocalAddr().String(), func() string {
		mu.Lock()
		defer mu.Unlock()
		return all.String()
	}
}

func TestMetricsAreSentOnAndTheTimelineKeepsToItsBounds(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	statsd, plain := datagrams(t)
	datadog, tagged := datagrams(t)
	agent := harness.Start(t, harness.Options{Config: fmt.Sprintf(`telemetry {
  statsd_address      = %q
  datadog_address     = %q
  datadog_tags        = ["env:test"]
  collection_interval = "200ms"
  disable_hostname    = true
}
server {
  timeline { max_events = 100 }
}`, statsd, datadog)})
	agent.Submit(groupJob("quiet", "service", scriptTask("t", "exec sleep 600")))
	agent.WaitRunning("quiet", 1)
	awaitText(t, plain, "nomad.nomad.job_summary.running.quiet.g.default:1|g\n", "nomad.runtime.num_goroutines:")
	awaitText(t, tagged, "nomad.nomad.job_summary.running:1|g|#env:test,job:quiet,")

	for version := range 120 {
		agent.Submit(groupJob("noisy", "service", "count = 0", scriptTask("t", fmt.Sprint("echo ", version))))
	}
	events := func(job string) (all []history.Event) {
		agent.Get("/v1/timeline?job="+job, &all)
		return all
	}
	if all, noisy := events(""), events("noisy"); len(all) != 100 || len(events("quiet")) == 0 || *noisy[len(noisy)-1].Version != 119 {
		t.Errorf("the timeline has %d events, and these of the quiet job: %+v", len(all), events("quiet"))
	}
	agent.Reconfigure("server {\ntimeline { retention = \"1s\" }\n}")
	agent.Restart()
	testkit.Eventually(t, "the events to expire", func() error { return harness.Want(len(events("")) == 0, "%d are left", len(events(""))) })
}

func TestADiskAndACertificateThatRunOutAreOneAlertEach(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	ops, small, keys := newInbox(t), harness.Dir(t), harness.Dir(t)
	harness.Must(t, "sh", "-c", fmt.Sprintf("mount -t tmpfs -o size=40m tmpfs %s && fallocate -l 37M %[1]s/filler", small))
	t.Cleanup(func() { harness.Must(t, "umount", "-l", small) })
	const certify = "cd %s && %s tls ca create && %[2]s tls cert create -server && %[2]s tls cert create -client -days 5"
	harness.Must(t, "sh", "-c", fmt.Sprintf(certify, keys, harness.Binary()))
	tls := func(role string) string {
		return fmt.Sprintf("tls {\nrpc = true\nca_file = \"%s/nomad-agent-ca.pem\"\ncert_file = \"%[1]s/global-%[2]s-nomad.pem\"\n"+
			"key_file = \"%[1]s/global-%[2]s-nomad-key.pem\"\n}\n", keys, role)
	}
	server := harness.Start(t, harness.Options{
		ServerOnly: true, Config: tls("server") + fmt.Sprintf("server {\nalert_after = \"1s\"\nnotify \"ops\" { url = %q }\n}", ops.URL),
	})
	node := harness.Start(t, harness.Options{
		ClientOnly: true, Join: []*harness.Agent{server}, Config: tls("client") + fmt.Sprintf("client { alloc_dir = \"%s/alloc\" }", small),
	})
	awaitText(t, ops.all, "of 40 MiB free", "certificate of agent "+node.Name+" is valid only until")
	if disks, certificates := ops.with("of 40 MiB free"), ops.with(`"Kind":"certificate"`); len(disks) != 1 || len(certificates) != 1 {
		t.Errorf("the alerts are:\n%s", ops.all())
	}
}
