//go:build linux

package relay

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"caravan/internal/node/resource/network"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const echo, sink = 'e', 's'

// startRelays chains two relays, as on two nodes, and returns the first one's address.
func startRelays(b *testing.B, root *authority) string {
	near, far := newRig(b, root), newRig(b, root)
	near.route(inbound)
	far.route(inbound)
	far.add("db", Listener{Kind: Inbound, Listen: inbound, Service: named("db"), Target: service})
	near.add("app", Listener{Kind: Outbound, Listen: upstream, Service: named("app"), Destination: named("db")})
	return upstream
}

// startHAProxies chains two HAProxy processes with mutual TLS 1.3, the relay's cipher, and otherwise their defaults.
func startHAProxies(b *testing.B, root *authority) string {
	dir := b.TempDir()
	write := func(name string, content []byte) {
		testkit.Must(b, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	leaf := issue(b, root, "db", tomorrow())
	key, err := x509.MarshalPKCS8PrivateKey(leaf.key)
	testkit.Must(b, err)
	write("ca.pem", encode("CERTIFICATE", root.certificate.Raw))
	write("leaf.pem", append(encode("CERTIFICATE", leaf.certificate.Raw), encode("PRIVATE KEY", key)...))
	const secure = " ssl crt leaf.pem ca-file ca.pem verify required ssl-min-ver TLSv1.3 ciphersuites TLS_AES_128_GCM_SHA256"
	for name, ends := range map[string][2]string{
		"near": {"127.0.0.1:7100", "127.0.0.1:7101" + secure}, "far": {"127.0.0.1:7101" + secure, service},
	} {
		write(name, fmt.Appendf(nil,
			"global\n maxconn 1000\nlisten hop\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n bind %s\n"+
				" server next %s\n", ends[0], ends[1]))
		proxy := exec.CommandContext(b.Context(), "haproxy", "-db", "-f", name)
		proxy.Dir, proxy.Stderr = dir, os.Stderr
		testkit.Must(b, proxy.Start())
		b.Cleanup(func() { _ = proxy.Wait() })
	}
	return "127.0.0.1:7100"
}

func roundTrip(conn net.Conn, data []byte) error {
	if _, err := conn.Write(data); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, data)
	return err
}

// BenchmarkTwoHops compares the relay with HAProxy, on loopback. It uses fixed ports, so run it in a sealed host.
func BenchmarkTwoHops(b *testing.B) {
	sealed.Need(b, "haproxy")
	root := issue(b, nil, "root", tomorrow())
	listen(b, service, func(conn *net.TCPConn) {
		data := make([]byte, 1<<20)
		if _, err := conn.Read(data[:1]); err != nil {
			return
		}
		mode := data[0]
		for n, err := 1, error(nil); err == nil; n, err = conn.Read(data) {
			if mode == echo || data[n-1] == sink {
				_, _ = conn.Write(data[n-1 : n])
			}
		}
	})
	for _, path := range [][2]string{{"direct", service}, {"relay", startRelays(b, root)}, {"haproxy", startHAProxies(b, root)}} {
		open := func(mode byte) (conn net.Conn) {
			testkit.Eventually(b, path[0], func() (err error) {
				conn, err = net.Dial("tcp", path[1])
				if err != nil {
					return err
				}
				return roundTrip(conn, []byte{mode})
			})
			return conn
		}
		b.Run("round-trip/"+path[0], func(b *testing.B) {
			conn := open(echo)
			defer conn.Close()
			var times []time.Duration
			for data := []byte{0}; b.Loop(); {
				began := time.Now()
				testkit.Must(b, roundTrip(conn, data))
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "median-ns")
		})
		b.Run("throughput/"+path[0], func(b *testing.B) {
			conn, data := open(sink), make([]byte, 16<<20)
			defer conn.Close()
			data[len(data)-1] = sink // which is answered, so the time is until all has arrived
			for b.SetBytes(int64(len(data))); b.Loop(); {
				_, err := conn.Write(data)
				testkit.Must(b, err)
				_, err = conn.Read(data[len(data)-1:])
				testkit.Must(b, err)
			}
		})
		b.Run("connect/"+path[0], func(b *testing.B) {
			for b.Loop() {
				open(echo).Close()
			}
		})
	}
}

// BenchmarkIdleAllocation reports the relay's memory for each further allocation:
// a service of its own with one upstream, in a network namespace of its own.
func BenchmarkIdleAllocation(b *testing.B) {
	if os.Geteuid() != 0 {
		b.Skip("needs root, to make network namespaces")
	}
	r := newRig(b, issue(b, nil, "root", tomorrow()))
	networks, err := network.New(network.Options{Dir: b.TempDir()})
	testkit.Must(b, err)
	join := func(id string) {
		ns, err := networks.Ensure(b.Context(), network.Spec{ID: id, Mode: "none"})
		testkit.Must(b, err)
		b.Cleanup(func() { _ = networks.Remove(b.Context(), id) })
		r.certify(id)
		testkit.Must(b, r.Join(b.Context(), &Workload{AllocID: id, Namespace: ns.Path, Listeners: []Listener{
			{Kind: Inbound, Listen: inbound, Service: named(id), Target: service},
			{Kind: Outbound, Listen: upstream, Service: named(id), Destination: named("db")},
		}}))
	}
	memory := func() float64 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.keeper.Find(runID).PID()))
		kilobytes, _ := strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
		return float64(kilobytes)
	}
	join("first")
	before, count := memory(), 0
	for ; b.Loop(); count++ {
		join(fmt.Sprint("service", count))
	}
	b.ReportMetric((memory()-before)/float64(count), "KiB/allocation")
}
