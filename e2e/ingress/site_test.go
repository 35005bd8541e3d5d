//go:build linux

package ingress

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"caravan/e2e/harness"
	"caravan/internal/model"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// startPebble runs an ACME authority on loopback, to which every name is this host. It returns an acme block and its root.
func startPebble(t *testing.T) (_ *harness.Process, acme, root string) {
	sealed.Need(t, "pebble")
	socket, err := net.ListenPacket("udp", "127.0.0.1:8053")
	testkit.Must(t, err)
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, q *dns.Msg) {
			reply, asked := new(dns.Msg).SetReply(q), q.Question[0]
			if asked.Qtype == dns.TypeA && !strings.HasPrefix(asked.Name, "lost.") {
				reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: asked.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	certificate, key := testPair(t)
	ca := harness.File(t, "pebble.pem", certificate)
	settings := fmt.Sprintf(`{"pebble": {"listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000",
		"certificate": %q, "privateKey": %q, "httpPort": 80, "tlsPort": 443}}`, ca, harness.File(t, "key.pem", key))
	pebble := harness.Spawn(t, []string{"PEBBLE_VA_NOSLEEP=1"}, "pebble",
		"-config", harness.File(t, "pebble.json", settings), "-dnsserver", "127.0.0.1:8053")
	testkit.Eventually(t, "pebble", func() error {
		response, err := browser(certificate).Get("https://127.0.0.1:15000/roots/0")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		root = string(text)
		return err
	})
	return pebble, block("acme", `email = "ops@example.com"`, `directory = "https://127.0.0.1:14000/dir"`, fmt.Sprintf("ca_file = %q", ca)), root
}

// testPair returns Go's certificate for 127.0.0.1 and example.com, and its key.
func testPair(t *testing.T) (certificate, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	testkit.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// crowd keeps requests open, and fails the test for each that is lost.
type crowd struct {
	visitors sync.WaitGroup
	leaving  atomic.Bool
	answered atomic.Int64
}

func gather(t *testing.T, client *http.Client, url string, size int) *crowd {
	c := &crowd{}
	for range size {
		c.visitors.Go(func() {
			for i := 0; i < 2000 && !c.leaving.Load(); i++ {
				if got := visit(client, url+"?pause=500ms"); !strings.Contains(got, "200 OK") {
					t.Errorf("a request is lost: %s", got)
					return
				}
				c.answered.Add(1)
			}
		})
	}
	t.Cleanup(c.leave)
	return c
}

func (c *crowd) leave() {
	c.leaving.Store(true)
	c.visitors.Wait()
}

func (c *crowd) awaitMore(t *testing.T) {
	before := c.answered.Load()
	testkit.Eventually(t, "more answers", func() error { return harness.Want(c.answered.Load() > before+20, "none come") })
}

func counts(a *harness.Agent, job string) (all []int64) {
	var scale struct {
		TaskGroups map[string]struct{ Events []model.ScalingEvent }
	}
	a.Get("/v1/job/"+job+"/scale", &scale)
	for _, event := range scale.TaskGroups["g"].Events {
		all = append([]int64{*event.Count}, all...)
	}
	return all
}

func TestASiteLosesNoRequest(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	pebble, acme, root := startPebble(t)
	front := harness.Start(t, ingress(acme))
	back := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{front}, Config: "client {\nmin_dynamic_port = 10000\nmax_dynamic_port = 15000\n}"})
	shop := site{
		name: "shop", version: "one", service: block("route", `host = "shop.example.com"`),
		group: block("scaling", "min = 0", "max = 5", block("auto", "requests = 2", `idle = "5s"`)) +
			block("affinity", `attribute = "${node.unique.name}"`, fmt.Sprintf("value = %q", back.Name), "weight = 100"),
	}
	front.Submit(shop.String())
	awaitCommand(t, front, "route list", "asleep", "acme, until", "https://shop.example.com")
	harness.Contains(t, front.Must("why", "shop"), "is asleep")
	client := browser(root)
	awaitPage(t, client, "http://shop.example.com/a?b", "308", "https://shop.example.com/a?b")
	client.CloseIdleConnections()

	visitors := gather(t, client, "https://shop.example.com/", 14)
	front.WaitRunning("shop", 5)
	shop.version = "two"
	front.Must("job", "run", harness.File(t, "shop.hcl", shop.String()))
	front.WaitRunning("shop", 5)
	harness.Contains(t, visit(client, "https://shop.example.com/"), "HTTP/2.0 200", `"Version":"two"`, `"X-Forwarded-Proto":["https"]`)

	front.Must("node", "drain", "-enable", "-yes", back.NodeID())
	front.WaitRunning("shop", 5)

	process := ingresses()
	harness.Contains(t, process, "65531 ")
	front.Kill()
	visitors.awaitMore(t)
	front.Restart()
	visitors.awaitMore(t)
	harness.Contains(t, ingresses(), process)

	// New settings make a new process, as a new binary does.
	front.Reconfigure(ingress(acme, "access_log = true").Config)
	front.Restart()
	await(t, func() string { return fmt.Sprint(ingresses() != "" && !strings.Contains(ingresses(), process)) }, "true")
	visitors.awaitMore(t)

	visitors.leave()
	awaitCommand(t, front, "why shop", "is asleep")
	front.WaitRunning("shop", 0)
	history := counts(front, "shop")
	if last := len(history) - 1; history[0] != 1 || history[last-1] != 5 || history[last] != 0 || !slices.IsSorted(history[:last]) {
		t.Errorf("the count went %v", history)
	}
	var burst sync.WaitGroup
	for range 1000 {
		burst.Go(func() {
			if got := visit(client, "https://shop.example.com/"); !strings.Contains(got, "200 OK") {
				t.Errorf("a request is lost: %s", got)
			}
		})
	}
	burst.Wait()
	if after := counts(front, "shop")[len(history):]; after[0] != 1 || slices.Contains(after[1:], 1) {
		t.Errorf("a thousand requests made the count go %v", after)
	}
	if issued := strings.Count(pebble.Log(), "Issued certificate"); issued != 1 {
		t.Errorf("%d certificates were ordered", issued)
	}
}

func TestCertificatesFromEachSource(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	_, acme, _ := startPebble(t)
	a := harness.Start(t, ingress(acme))
	a.Submit(site{name: "shop", service: block("route", `host = "own.test"`, `certificate = "cluster"`) +
		block("route", `host = "example.com"`, `certificate_variable = "tls/shop"`) +
		block("route", `host = "plain.test"`, `certificate = "none"`) + block("route", `host = "lost.test"`),
	}.String())
	awaitCommand(t, a, "why shop", "is failing", "no certificate for lost.test could be had", "the variable tls/shop does not exist")
	awaitPage(t, browser(), "http://example.com/", "503", "has no certificate yet")
	awaitPage(t, browser(), "http://plain.test/", "200 OK")

	certificate, key := testPair(t)
	a.PutVariable("tls/shop", map[string]string{"certificate": certificate, "key": key})
	awaitPage(t, browser(certificate), "https://example.com/", "200 OK")
	a.Must("operator", "root", "keyring", "rotate", "-full", "-now")
	a.Restart()
	awaitPage(t, browser(a.Must("route", "ca")), "https://own.test/", "200 OK")
	harness.Contains(t, a.Must("route", "list"), "cluster, until", "variable, until", "acme, failed")

	old := browser(certificate)
	old.Transport.(*http.Transport).TLSClientConfig.MinVersion = tls.VersionTLS10
	old.Transport.(*http.Transport).TLSClientConfig.MaxVersion = tls.VersionTLS11
	harness.Contains(t, visit(old, "https://example.com/"), "protocol version")
}

func TestH2Spec(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "h2spec")
	a := harness.Start(t, ingress())
	a.Submit(site{name: "shop", service: block("route", `host = "127.0.0.1"`, `certificate = "cluster"`)}.String())
	awaitCommand(t, a, "route list", "cluster, until")
	awaitPage(t, browser(a.Must("route", "ca")), "https://127.0.0.1/", "200 OK")
	_, failures, _ := strings.Cut(harness.Exec(t, nil, "", "h2spec", "-t", "-k", "-p", "443", "-o", "5").Output(), "Failures:")
	// Go's server fails these three on purpose, as docs/ingress.md says.
	harness.Contains(t, failures, "142 passed, 0 skipped, 3 failed", "multiple values of SETTINGS_INITIAL_WINDOW_SIZE",
		"contains the connection-specific header field", "contains the TE header field")
}

func TestIdleConnectionsEnd(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, ingress(`http = "127.0.0.1:8080"`, `https = ""`, "max_header_bytes = 1024",
		`header_timeout = "2s"`, `idle_timeout = "1s"`, `stall_timeout = "1s"`, `hold_timeout = "100ms"`, `wake_timeout = "200ms"`))
	nowhere := block("constraint", `attribute = "${meta.absent}"`, `value = "x"`)
	a.Submit(site{name: "held", service: block("route", `host = "held"`), group: nowhere}.String())
	a.Submit(site{name: "asleep", service: block("route", `host = "asleep"`), group: nowhere + block("scaling", "min = 0", "max = 1", block("auto", `idle = "1h"`))}.String())
	awaitCommand(t, a, "why held", "the route held/ has no instance")
	awaitPage(t, browser(), "http://asleep:8080/", "503")
	for text, want := range map[string]string{
		"GET / HTTP/1.1\r\nHost: held\r\n\r\n":                                     "503",
		"GET / HTTP/1.1\r\nHost: held\r\nX: " + strings.Repeat("x", 6000) + "\r\n": "431",
		"POST / HTTP/1.1\r\nHost: held\r\nContent-Length: 9\r\n\r\n":               "400",
		"GET / HTTP/1.1\r\n": "",
	} {
		conn, err := net.Dial("tcp", "127.0.0.1:8080")
		testkit.Must(t, err)
		_ = conn.SetDeadline(time.Now().Add(9 * time.Second)) // sooner than any default
		_, _ = io.WriteString(conn, text)
		answer, err := io.ReadAll(conn)
		conn.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) || !strings.Contains(string(answer), want) {
			t.Errorf("%.40q: got %q, %v", text, answer, err)
		}
	}
}
