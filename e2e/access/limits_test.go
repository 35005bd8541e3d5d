package access

import (
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestAForeignPageGetsNothingFromADevAgent(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.New(t, harness.Options{Bare: true, Args: []string{"-dev"}})
	a.URL = "http://127.0.0.1:4646"
	a.Launch()
	a.WaitHealthy()
	if strings.Contains(a.Log(), "INSECURE") {
		t.Errorf("an agent on loopback warns:\n%s", a.Log())
	}
	a.Submit(shellJob("default", "web", "echo '<script>alert(1)</script>' | tee local/page.html", ""))
	allocID, _ := firstLine(t, a, "web")
	exec := "GET /v1/client/allocation/" + allocID + "/exec?task=t&command=" + url.QueryEscape(`["id"]`)
	socket := []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="}
	for _, page := range [][]string{
		{"Origin", "http://page.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:8080"}, {"Sec-Fetch-Site", "cross-site"},
		{"Host", "rebound.example:4646", "Origin", "http://rebound.example:4646", "Sec-Fetch-Site", "same-origin"},
	} {
		wantStatus(t, a, denied, "POST /v1/jobs", "{}", append(page, "Content-Type", "text/plain")...)
		wantStatus(t, a, denied, "GET /v1/client/gc", nil, page...)
		wantStatus(t, a, denied, exec, nil, append(page, socket...)...)
		wantStatus(t, a, denied, exec+"&ws_handshake=true", nil, append(page, socket...)...)
		consul := *a
		consul.URL = "http://127.0.0.1:8500"
		wantStatus(t, &consul, denied, "PUT /v1/kv/a", "b", page...)
	}
	wantStatus(t, a, ok, "PUT /v1/system/gc", nil, "Origin", a.URL, "Sec-Fetch-Site", "same-origin")
	for _, route := range []string{"cat", "readat"} {
		file := wantStatus(t, a, ok, "GET /v1/client/fs/"+route+"/"+allocID+"?path=t/local/page.html&offset=0&limit=99", nil).Header
		if strings.Contains(file.Get("Content-Type"), "html") || file.Get("X-Content-Type-Options") != "nosniff" || !strings.Contains(file.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("a task's file is served with %v", file)
		}
	}
}

func TestRequestsAndConnectionsAreBounded(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	host := harness.NewHost(t)
	a := harness.Start(t, harness.Options{Host: host, ServerOnly: true, Config: "limits { http_max_conns_per_client = 5 }"})
	harness.Contains(t, a.Log(), "INSECURE: ACLs are off", "INSECURE: TLS is off")
	wantStatus(t, a, http.StatusRequestEntityTooLarge, "PUT /v1/jobs", strings.Repeat(" ", 17<<20))
	// The connection is closed with the rest unread, which may reset it before the answer is.
	if answer, err := a.Send(http.MethodGet, "/v1/jobs", nil, "X-Long", strings.Repeat("x", 80<<10)); err == nil && answer.Status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a request with long headers got %d", answer.Status)
	}
	for _, filter := range []string{strings.Repeat("a", 17<<10), strings.Repeat("(", 200) + "ID == a" + strings.Repeat(")", 200)} {
		harness.Contains(t, wantStatus(t, a, http.StatusBadRequest, "GET /v1/jobs?filter="+url.QueryEscape(filter), nil).Body, "failed to read filter expression")
	}

	var held []net.Conn
	for range 10 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(a.URL, "http://"))
		testkit.Must(t, err)
		held = append(held, conn)
	}
	a.WaitLog("too many connections")
	sealed.Need(t, "curl")
	host.Must("curl", "--fail", "--silent", "--parallel", "--parallel-immediate", "http://127.0.0.1:4646/v1/jobs?index=99999&wait=500ms&n=[1-20]")
	for _, conn := range held {
		conn.Close()
	}
	a.WaitHealthy()
}
