//go:build long

package projects

import (
	"fmt"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/registry"
)

// It prints the figures of docs/performance.md. Processor time is the limit, since all the machines are one.
func TestMeasureTheClusterNetworkBesideTheBridge(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const mayPing = `plugin "docker" { config { allow_caps = ["all"] } }`
	server, _ := cluster(t, "", mayPing, mayPing)
	server.Must("image", "push", saved(t, "box:1", registry.Busybox(t)))
	const sink, idle = "nc -ll -p 9 -e dd of=/dev/null bs=64k", "sleep 1000"
	job := `job "m" {` + member("bridge-sink", "n0", "bridge", sink) + member("bridge", "n0", "bridge", idle) +
		member("sink", "n0", "cluster", sink) + member("near", "n0", "cluster", idle) + member("far", "n1", "cluster", idle) + "}"
	server.Submit(strings.ReplaceAll(job, "config {", "config {\ncap_add = [\"net_raw\"]"))
	in := func(group, script string) string {
		return strings.TrimSpace(shell(server, running(t, server, "default", "m", group), script)())
	}
	onBridge := in("bridge-sink", `ip -4 -o addr show eth0 | awk -F'[ /]+' '{print $4}'`)
	await(t, func() string { return in("far", "echo | nc -w 2 sink 9 && echo up") }, "up")
	for range 3 {
		for _, way := range [][2]string{{"bridge", onBridge}, {"near", "sink"}, {"far", "sink"}} {
			t.Logf("%s:\n%s", way[0], in(way[0], fmt.Sprintf(`ping -q -c 200 -A %[1]s | tail -1
				echo 512 MiB in; time sh -c 'dd if=/dev/zero bs=64k count=8192 | nc %[1]s 9' 2>&1 | grep real`, way[1])))
		}
	}
}
