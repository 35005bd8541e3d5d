//go:build linux

package ingress

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestRoutesAndTagsPublishOnlyWhatIsMeant(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The helper adds enabled = true.
	a := harness.Start(t, ingress(`entry_points = ["web"]`, `default_domain = "example.com"`, `trusted_proxies = ["127.0.0.1"]`,
		`middlewares = ["office.ipallowlist.sourcerange=10.0.0.0/8"]`))
	tags := `tags = ["urlprefix-fabio.test/f strip=/f", "traefik.enable=true", "traefik.http.routers.open.entrypoints=web"`
	for _, router := range [][3]string{
		{"private", "Host(`private.test`)", "entrypoints=internal"}, {"office", "Host(`office.test`)", "middlewares=office@file"},
		{"metrics", "Host(`shop.example.com`) && PathPrefix(`/metrics`)", "entrypoints=internal"},
		{"twin", "Host(`shop.example.com`) || Host(`shop.lan`)", "entrypoints=internal"},
		{"admin", "Host(`shop.example.com`) && PathPrefix(`/admin`)", "middlewares=login@file"},
	} {
		tags += fmt.Sprintf(`, "traefik.http.routers.%[1]s.rule=%[2]s", "traefik.http.routers.%[1]s.%[3]s"`, router[0], router[1], router[2])
	}
	api := block("route", `host = "api.test"`, `path = "/v1"`, "strip_prefix = true", `protocol = "http2"`, "access_log = true")
	submitted := a.Run("job", "run", harness.File(t, "shop.hcl", site{name: "shop", service: tags + "]\n" + api}.String()))
	harness.Contains(t, submitted.Output(), "its entry point (internal)", "login@file is defined neither", "is at http://api.test/v1")
	client := browser()
	awaitPage(t, client, "http://api.test/v1/x", `"Path":"/x"`, `"Protocol":"HTTP/2.0"`)
	for url, want := range map[string]string{
		"api.test/v1x": "404", "fabio.test/f/x": `"Path":"/x"`, "shop.example.com/": "200 OK", "private.test/": "404", "office.test/": "403",
		"shop.example.com/metrics": "404", "shop.example.com/admin": "404",
		"shop.example.com/x/../admin": "404", "shop.example.com//admin": "404",
	} {
		harness.Contains(t, visit(client, "http://"+url), want)
	}
	harness.Contains(t, visit(client, "http://office.test/", "X-Forwarded-For", "10.1.1.1"), "200 OK")
	harness.Contains(t, a.Must("why", "shop"), "is healthy", "login@file")
	harness.Contains(t, a.Do("GET", "/v1/metrics", nil).Body, "caravan.ingress.requests_total", "api.test/v1")
	await(t, func() string {
		text, _ := os.ReadFile(filepath.Join(a.DataDir, "client/ingress/log-a.stdout.0"))
		return string(text)
	}, `"path":"/v1/x"`, `"status":200`)
	await(t, func() string { return a.Do("GET", "/v1/measurements?kind=ingress&points=1&job=shop", nil).Body },
		`"Route":"api.test/v1"`, `"Service":"shop"`, `"Requests":[0.`, `"Latency":[`)

	a.Must("namespace", "apply", "team")
	thief := site{name: "thief", namespace: "team", version: "thief", service: block("route", `host = "api.test"`, `path = "/v1/login"`)}
	harness.Contains(t, a.Run("job", "run", harness.File(t, "thief.hcl", thief.String())).Output(), "400", "belongs to another namespace")
	thief.service = `tags = ["urlprefix-api.test/v1/login", "urlprefix-/v1/login"]`
	a.Submit(thief.String())
	awaitPage(t, client, "http://other.test/v1/login", "thief")
	harness.Contains(t, visit(client, "http://api.test/v1/login"), `"Version":""`)
	a.Must("namespace", "apply", "-route-hosts", "*.team.test", "team")
	awaitPage(t, client, "http://other.test/v1/login", "404")

	canary := site{name: "shop", version: "new", service: block("route", `host = "api.test"`, "canary_share = 100"), group: block("update", "canary = 1")}
	a.Submit(canary.String())
	awaitPage(t, client, "http://api.test/", `"Version":"new"`)
	harness.Contains(t, visit(client, "http://fabio.test/f"), `"Version":""`)
}

func TestWithACLsANodeIsAdmittedAndTheMeshDecides(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: "acl { enabled = true }"})
	server.Bootstrap()
	options := ingress()
	options.ClientOnly, options.Join = true, []*harness.Agent{server}
	node := harness.Start(t, options).As(server.Token)
	server.Submit(site{name: "shop", mode: "bridge", service: block("route", `host = "shop.test"`) + block("connect", "sidecar_service {}")}.String())
	awaitCommand(t, server, "why shop", "caravan ingress admit")
	if ingresses() != "" {
		t.Error("the ingress runs before it is admitted")
	}
	server.Must("ingress", "admit", node.NodeID())
	awaitCommand(t, server, "why shop", "caravan intention create -allow caravan-ingress shop")
	awaitPage(t, browser(), "http://shop.test/", "403")
	server.Must("intention", "create", "-allow", "caravan-ingress", "shop")
	awaitPage(t, browser(), "http://shop.test/", "200 OK")

	server.Kill()
	harness.Contains(t, visit(browser(), "http://shop.test/"), "200 OK")
	node.Reconfigure("")
	node.Kill()
	node.Launch()
	await(t, func() string { return fmt.Sprintf("%q", ingresses()) }, `""`)
}

func TestUpPrintsAnAddressThatWorks(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	job := site{name: "shop", service: block("route", `host = "shop.example.com"`, `certificate = "cluster"`)}
	two := site{name: "two", service: block("route", `host = "a.test"`, `path = "/api"`, "strip_prefix = true") + block("route", `host = "b.test"`)}
	up := harness.Spawn(t, nil, harness.Binary(), "up", harness.File(t, "shop.hcl", job.String()), harness.File(t, "two.hcl", two.String()))
	up.WaitLog("is at http://a.test.localhost:")
	awaitPage(t, browser(), regexp.MustCompile(`http://a.test.localhost:\d+/api`).FindString(up.Log())+"/x", `"Path":"/x"`)
	up.WaitLog("is at http://shop.localhost:")
	harness.Contains(t, up.Log(), "is served in plain HTTP")
	awaitPage(t, browser(), regexp.MustCompile(`http://shop.localhost:\d+`).FindString(up.Log()), "200 OK")
}

func TestAGatewayServesTLSAndHTTPAndWakes(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	for _, name := range []string{"shop", "blog"} {
		a.Submit(site{
			name: name, version: name, mode: "bridge", service: block("connect", "sidecar_service {}"),
			group: block("scaling", "min = 0", "max = 1", block("auto", `idle = "5s"`)),
		}.String())
	}
	secure := block("tls", "enabled = true", `tls_min_version = "TLSv1_2"`, `tls_max_version = "TLSv1_2"`,
		`cipher_suites = ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]`)
	shop := block("service", `name = "shop"`, `hosts = ["shop.test"]`, "max_concurrent_requests = 2", "max_pending_requests = 2",
		block("request_headers", `remove = ["X-User"]`, `set = { X-Door = "front" }`), block("response_headers", `add = { X-Via = "door" }`))
	listeners := block("listener", "port = 8443", `protocol = "http"`, shop) + block("listener", "port = 9443", block("service", `name = "blog"`))
	a.Submit(block(`job "door"`, block(`group "g"`,
		block("service", `name = "door"`, block("connect", block("gateway", block("ingress", secure, listeners)))))))
	a.WaitRunning("door", 1)
	var mesh struct {
		Authorities []struct{ Certificate string }
	}
	a.Get("/v1/mesh/status", &mesh)
	client := browser(mesh.Authorities[0].Certificate)

	awaitPage(t, client, "https://shop.test:8443/", `"Version":"shop"`, `"X-Door":["front"]`, "X-Via:[door]")
	if got := visit(client, "https://shop.test:8443/", "X-User", "root"); strings.Contains(got, "root") {
		t.Errorf("the header got through: %s", got)
	}
	harness.Contains(t, visit(client, "https://other.ingress.consul:8443/"), "404")
	answers := make(chan string)
	for range 3 {
		go func() { answers <- visit(client, "https://shop.test:8443/?pause=3s") }()
	}
	harness.Contains(t, <-answers, "503")
	harness.Contains(t, <-answers+<-answers, "200 OK")

	harness.Contains(t, visit(client, "https://blog.ingress.consul:9443/"), `"Version":"blog"`)
	conn, err := tls.Dial("tcp", "127.0.0.1:8443", &tls.Config{InsecureSkipVerify: true})
	testkit.Must(t, err)
	conn.Close()
	if conn.ConnectionState().CipherSuite != tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 {
		t.Errorf("the handshake gave %+v", conn.ConnectionState().CipherSuite)
	}
	client.CloseIdleConnections()
	awaitCommand(t, a, "why blog", "is asleep")
}

func TestMemoryAndCPUMoveTheCount(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	scaling := func(targets ...string) string {
		return site{name: "shop", group: block("scaling", "min = 1", "max = 2", block("auto", targets...))}.String()
	}
	small := func(job string) string {
		return strings.Replace(job, `driver = "raw_exec"`, "driver = \"raw_exec\"\nresources { memory = 40 }", 1)
	}
	a.Submit(small(scaling("memory = 1")))
	a.WaitRunning("shop", 2)
	a.Submit(small(scaling("cpu = 1000", `down_after = "5s"`)))
	awaitCommand(t, a, "job scaling-events -verbose shop", "memory is at", "1 would have been enough for 5s")
	a.WaitRunning("shop", 1)
}
