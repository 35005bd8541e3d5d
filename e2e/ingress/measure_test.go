//go:build linux && long

package ingress

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func processorTime(t *testing.T, pid int) time.Duration {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	testkit.Must(t, err)
	_, rest, _ := strings.Cut(string(text), ") ")
	user, _ := strconv.Atoi(strings.Fields(rest)[11])
	system, _ := strconv.Atoi(strings.Fields(rest)[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// load sends requests over 16 connections, and returns how long each took.
func load(t *testing.T, client *http.Client, url string, each int) (took []time.Duration) {
	var callers sync.WaitGroup
	took = make([]time.Duration, 16*each)
	for own := range slices.Chunk(took, each) {
		callers.Go(func() {
			for i := range own {
				began := time.Now()
				response, err := client.Get(url)
				if err != nil || response.StatusCode != http.StatusOK {
					t.Errorf("%s: %v %v", url, response, err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				own[i] = time.Since(began)
			}
		})
	}
	callers.Wait()
	return took
}

func TestMeasureBesideOtherProxies(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "traefik", "caddy", "haproxy")
	certificate, key := testPair(t)
	chain, private := harness.File(t, "chain.pem", certificate), harness.File(t, "key.pem", key)
	haproxy := func(text string) *harness.Process {
		const defaults = "defaults\n mode http\n timeout client 1m\n timeout server 1m\n timeout connect 1m\n"
		return harness.Spawn(t, nil, "haproxy", "-db", "-f", harness.File(t, "haproxy.cfg", "global\n maxconn 1000\n"+defaults+text+"\n"))
	}
	haproxy("listen site\n bind :9000\n http-request return status 200 content-type text/plain string " + strings.Repeat("x", 1000))
	routes := fmt.Sprintf(`{"tls": {"certificates": [{"certFile": %q, "keyFile": %q}]}, "http": {
		"routers": {"r": {"rule": "Host(%[3]sexample.com%[3]s)", "service": "s", "tls": {}}},
		"services": {"s": {"loadBalancer": {"servers": [{"url": "http://127.0.0.1:9000"}]}}}}}`, chain, private, "`")
	caddyfile := fmt.Sprintf("{\nadmin off\nauto_https off\n}\nhttps://example.com:8002 {\ntls %s %s\nreverse_proxy 127.0.0.1:9000\n}\n", chain, private)
	type proxy struct {
		name      string
		port, pid int
		spent     time.Duration
		took      []time.Duration
	}
	proxies := []*proxy{
		{name: "Caravan", port: 443},
		{name: "Traefik", port: 8001, pid: harness.Spawn(t, nil, "traefik", "--entrypoints.web.address=:8001", "--global.checknewversion=false",
			"--providers.file.filename="+harness.File(t, "routes.yml", strings.ReplaceAll(routes, "\t", " "))).PID()},
		{name: "Caddy", port: 8002, pid: harness.Spawn(t, []string{"HOME=" + harness.Dir(t)}, "caddy", "run", "--config",
			harness.File(t, "Caddyfile", caddyfile)).PID()},
		{name: "HAProxy", port: 8003, pid: haproxy(fmt.Sprintf("listen front\n bind :8003 ssl crt %s\n option forwardfor\n server s 127.0.0.1:9000",
			harness.File(t, "both.pem", certificate+key))).PID()},
	}
	a := harness.Start(t, ingress())
	a.PutVariable("tls", map[string]string{"certificate": certificate, "key": key})
	job := func(name, routes string) string {
		return strings.Replace(site{name: name, service: routes}.String(), "port = \"http\"\n", "port = 9000\naddress = \"127.0.0.1\"\n", 1)
	}
	a.Submit(job("shop", block("route", `host = "example.com"`, `certificate_variable = "tls"`)))
	url := func(p *proxy) string { return fmt.Sprintf("https://example.com:%d/", p.port) }
	for _, p := range proxies {
		awaitPage(t, browser(certificate), url(p), "200 OK")
	}
	proxies[0].pid, _ = strconv.Atoi(strings.Fields(ingresses())[1])
	client := browser(certificate)
	client.Transport.(*http.Transport).ForceAttemptHTTP2 = false
	measure := func(proxies ...*proxy) {
		for range 40 { // in short turns, so that each meets the same machine
			for _, p := range proxies {
				before := processorTime(t, p.pid)
				p.took = append(p.took, load(t, client, url(p), 25)...)
				p.spent += processorTime(t, p.pid) - before
			}
		}
		for _, p := range proxies {
			slices.Sort(p.took)
			t.Logf("%-24s %6.0f requests for each CPU second; median %v, 99th percentile %v",
				p.name, float64(len(p.took))/p.spent.Seconds(), p.took[len(p.took)/2], p.took[len(p.took)*99/100])
		}
	}
	measure(proxies...)

	for i := range 10 {
		var tags []string
		for j := range 1000 {
			tags = append(tags, fmt.Sprintf(`"urlprefix-%d.%d.example.com/"`, i, j))
		}
		a.Submit(job(fmt.Sprint("many", i), "tags = ["+strings.Join(tags, ",")+"]"))
		awaitPage(t, browser(), fmt.Sprintf("http://%d.999.example.com/", i), "200 OK")
	}
	measure(&proxy{name: "Caravan, 10,000 routes", port: 443, pid: proxies[0].pid},
		&proxy{name: "Traefik, beside that", port: 8001, pid: proxies[1].pid})
}

func TestMeasureWaking(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	images := registry.Start(t)
	a := harness.Start(t, ingress())
	a.Submit(block(`job "shop"`, block("update", `min_healthy_time = "1ms"`), block(`group "g"`,
		block("network", `mode = "bridge"`, `port "http" { to = 8080 }`),
		block("scaling", "min = 0", "max = 1", block("auto", `idle = "1h"`)),
		block("service", `name = "shop"`, `port = "http"`, block("route", `host = "shop.test"`)),
		block(`task "t"`, `driver = "docker"`, `kill_signal = "SIGKILL"`, block("config",
			fmt.Sprintf("image = %q", images.Push("busybox:1", registry.Busybox(t))), `command = "busybox"`, `args = ["httpd", "-f", "-p", "8080"]`)))))
	awaitCommand(t, a, "route list", "asleep")
	var took []time.Duration
	for range 10 {
		began := time.Now()
		response, err := browser().Get("http://shop.test/")
		testkit.Must(t, err)
		took = append(took, time.Since(began))
		response.Body.Close()
		if response.StatusCode != http.StatusNotFound || response.Header.Get("X-Content-Type-Options") != "" {
			t.Fatalf("busybox has not answered: %v", response)
		}
		awaitCommand(t, a, "job scale -detach shop 0", "Evaluation")
		a.WaitStatus("shop", "complete", len(took))
	}
	took = took[1:] // the first pulled the image
	slices.Sort(took)
	t.Logf("from zero to the first byte: least %v, median %v, most %v", took[0], took[len(took)/2], took[len(took)-1])
}
