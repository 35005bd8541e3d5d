//go:build linux

package proxy

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"caravan/internal/model/route"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

// rig is a proxy on loopback with one route.
type rig struct {
	*testing.T
	address string
	spec    *route.Route
	service *Service
	wakes   atomic.Int64
}

func newRig(t *testing.T, change func(*config.Ingress)) *rig {
	r, limits := &rig{T: t, spec: &route.Route{Source: route.FromBlock}}, config.DefaultIngress()
	if change != nil {
		change(&limits)
	}
	r.service = NewService(Options{
		Hold: limits.HoldTimeout, WakeWithin: limits.WakeTimeout, Stall: limits.StallTimeout, Wake: func() { r.wakes.Add(1) },
		Dial: func(_ context.Context, i route.Instance) (net.Conn, error) { return net.Dial("tcp", i.Address) },
	})
	ready, err := NewRoute(r.spec, r.service)
	testkit.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	server := NewServer(limits, func(w http.ResponseWriter, q *route.Request) { ready.Serve(w, q, nil) })
	go server.Serve(listener, nil)
	t.Cleanup(func() { _ = server.Close() })
	r.address = listener.Addr().String()
	return r
}

func (r *rig) instance(handle http.HandlerFunc) route.Instance {
	s := httptest.NewUnstartedServer(handle)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	r.Cleanup(s.Close)
	return route.Instance{ID: s.URL, Address: s.Listener.Addr().String()}
}

func (r *rig) saying(text string) route.Instance {
	return r.instance(func(w http.ResponseWriter, q *http.Request) {
		body, _ := io.ReadAll(q.Body)
		fmt.Fprint(w, text, len(body))
	})
}

func (r *rig) set(instances ...route.Instance) {
	r.service.Set([]route.Served{{Route: r.spec, Instances: instances}}, false)
}

func (r *rig) do(method, body string) string {
	request, _ := http.NewRequest(method, "http://"+r.address, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

// raw sends bytes, and returns all that comes until the proxy hangs up.
func (r *rig) raw(text string) string {
	conn, err := net.Dial("tcp", r.address)
	testkit.Must(r, err)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
	_, _ = io.WriteString(conn, text)
	answer, err := io.ReadAll(conn)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() {
		r.Fatalf("the proxy keeps the connection of %.40q", text)
	}
	return string(answer)
}

func (r *rig) want(got, want string) {
	r.Helper()
	if !strings.Contains(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	r := newRig(t, nil)
	var calls atomic.Int64
	r.set(r.instance(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	r.want(r.do("GET", ""), "200")
	r.want(r.do("PUT", "x"), "200")
	r.want(r.do("POST", "x"), "502")
	r.want(fmt.Sprint(calls.Load()), "5")

	r.set(route.Instance{Address: "127.0.0.1:1"}, r.saying("up"))
	for range 10 { // nothing was sent to an instance that refuses
		r.want(r.do("POST", "x"), "200 up1")
		r.want(r.do("POST", strings.Repeat("x", 100_000)), "200 up100000")
	}
}

func TestTheLeastBusyIsChosenAndALeaverFinishes(t *testing.T) {
	r := newRig(t, nil)
	arrived, release, answer := make(chan bool), make(chan bool), make(chan string)
	slow, quick := r.instance(func(http.ResponseWriter, *http.Request) { arrived <- true; <-release }), r.saying("quick")
	r.set(slow)
	go func() { answer <- r.do("GET", "") }()
	<-arrived
	r.set(slow, quick)
	for range 20 {
		r.want(r.do("GET", ""), "quick")
		testkit.Eventually(t, "the request to end", func() error {
			r.service.mu.Lock()
			defer r.service.mu.Unlock()
			return map[bool]error{false: errBusy}[r.service.active == 1]
		})
	}
	r.set(quick)
	r.want(fmt.Sprint(r.service.Uses([]string{slow.ID})), "true")
	close(release)
	r.want(<-answer, "200")
	testkit.Eventually(t, "the leaver to be let go", func() error { return map[bool]error{true: errBusy}[r.service.Uses([]string{slow.ID})] })
}

func TestARequestIsHeldAndWakes(t *testing.T) {
	r := newRig(t, func(c *config.Ingress) { c.HoldTimeout = 20 * time.Millisecond })
	r.want(r.do("GET", ""), "503")
	r.service.Set(nil, true)
	answer := make(chan string)
	go func() { answer <- r.do("POST", "x") }()
	testkit.Eventually(t, "a wake", func() error { return map[bool]error{true: ErrNoInstance}[r.wakes.Load() == 0] })
	r.service.Set([]route.Served{{Route: r.spec, Instances: []route.Instance{r.saying("up")}}}, true)
	r.want(<-answer, "200 up1")
}

func TestCanariesTakeTheirShare(t *testing.T) {
	s, spec := NewService(Options{}), &route.Route{Source: route.FromBlock}
	s.Set([]route.Served{{Route: spec, Instances: []route.Instance{{ID: "old"}, {ID: "new", Canary: true}}}}, false)
	for _, spec.CanaryShare = range []int{0, 25, 100} {
		taken := 0
		for range 10_000 {
			if s.take(spec, time.Now()).Canary {
				taken++
			}
		}
		if off := taken - 100*spec.CanaryShare; off < -400 || off > 400 || spec.CanaryShare == 0 && taken > 0 {
			t.Errorf("at %d%% they took %d of 10,000", spec.CanaryShare, taken)
		}
	}
}

func TestWhatTheServiceIsTold(t *testing.T) {
	tell := func(w http.ResponseWriter, q *http.Request) {
		fmt.Fprint(w, q.RequestURI, q.Header["X-Forwarded-For"], q.Header["X-Real-Ip"], q.Header["X-Forwarded-Proto"], q.Header["X_forwarded_for"])
	}
	const forged = " HTTP/1.1\r\nHost: a\r\nConnection: close, X-Real-Ip\r\nX-Forwarded-For: 9.9.9.9, 8.8.8.8\r\nX-Forwarded-Proto: https\r\n"
	r := newRig(t, nil)
	r.set(r.instance(tell))
	r.want(r.raw("GET /a//b/%2e%2e/c%2Fd?x=1;y"+forged+"X_Forwarded_For: 7.7.7.7\r\n\r\n"), "/a/c%2Fd?x=1;y[127.0.0.1] [127.0.0.1] [http] []")
	r.want(r.raw("GET /a%2F..%2Fb"+forged+"\r\n"), "400 Bad Request")
	r = newRig(t, func(c *config.Ingress) { c.TrustedProxies = []string{"127.0.0.0/8"} })
	r.set(r.instance(tell))
	r.want(r.raw("GET /"+forged+"\r\n"), "/[9.9.9.9, 8.8.8.8, 127.0.0.1] [8.8.8.8] [https]")
}

func TestCallersAreHeldToLimits(t *testing.T) {
	const brief = 300 * time.Millisecond
	r := newRig(t, func(c *config.Ingress) {
		c.MaxHeaderBytes, c.HeaderTimeout, c.IdleTimeout, c.StallTimeout = 1024, 4*brief, brief, brief
	})
	r.set(r.saying("up"))
	r.want(r.raw("GET / HTTP/1.1\r\nHost: a\r\nX: "+strings.Repeat("x", 6000)+"\r\n\r\n"), "431")
	r.raw("GET / HTTP/1.1\r\nHo")
	r.want(r.raw("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), "up0")
	r.want(r.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx"), "400")

	s := NewServer(config.Ingress{MaxConns: 3, MaxConnsPerClient: 2}, nil)
	admitted := ""
	for _, client := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3", "10.0.0.1", "10.0.0.2"} {
		_, ok := s.admit(netip.MustParseAddr(client))
		admitted += fmt.Sprint(ok, " ")
	}
	r.want(admitted, "true true false true false")
}

func TestACallerThatStopsReadingLosesItsConnection(t *testing.T) {
	r := newRig(t, func(c *config.Ingress) { c.StallTimeout = 100 * time.Millisecond })
	ended := make(chan error)
	r.set(r.instance(func(w http.ResponseWriter, _ *http.Request) {
		_, err := io.CopyN(w, rand.Reader, 1<<30)
		ended <- err
	}))
	conn, err := net.Dial("tcp", r.address)
	testkit.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	select {
	case err := <-ended:
		if err == nil {
			t.Error("the whole answer was taken")
		}
	case <-time.After(testkit.Patience):
		t.Error("the instance is still held")
	}
}

func TestAConnectionThatTheInstanceClosedIsNotUsed(t *testing.T) {
	r := newRig(t, nil)
	closed := make(chan bool, 1)
	r.set(r.instance(func(w http.ResponseWriter, q *http.Request) {
		_, _ = io.ReadAll(q.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nup")
		conn.Close()
		closed <- true
	}))
	for range 3 {
		if got := r.do("POST", "x"); got != "200 up" {
			t.Fatal(got)
		}
		<-closed
	}
}

func TestAnUpgradeIsCarried(t *testing.T) {
	r := newRig(t, nil)
	r.set(r.instance(func(w http.ResponseWriter, q *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: "+q.Header.Get("Upgrade")+"\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		fmt.Fprint(conn, "heard ", line)
	}))
	r.want(r.raw("GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\nhello\n"), "\r\n\r\nheard hello\n")
}

func TestGRPCStreamsBothWaysWithTrailers(t *testing.T) {
	r := newRig(t, nil)
	r.set(r.instance(func(w http.ResponseWriter, q *http.Request) {
		w.(http.Flusher).Flush()
		for lines := bufio.NewScanner(q.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, q.Proto, q.Header.Get("Te"), lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}))
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	body, send := io.Pipe()
	request, _ := http.NewRequest("POST", "http://"+r.address, body)
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	response, err := transport.RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	answers := bufio.NewReader(response.Body)
	for _, word := range []string{"one", "two"} {
		fmt.Fprintln(send, word)
		line, _ := answers.ReadString('\n')
		r.want(line, "HTTP/2.0 trailers "+word)
	}
	send.Close()
	_, _ = io.ReadAll(answers)
	r.want(response.Trailer.Get("Grpc-Status"), "0")
}

func TestAHostIsServedByItsNamespaceAlone(t *testing.T) {
	table := NewTable()
	for _, spec := range []*route.Route{
		{ID: "site", Namespace: "a", Host: "a.test", Priority: 1},
		{ID: "api", Namespace: "a", Host: "a.test", Path: "/api", Priority: 2},
		{ID: "login", Namespace: "a", Host: "a.test", Path: "/admin", Priority: 1, Barrier: true},
		{ID: "wild", Namespace: "b", Host: "*.test", Priority: 50},
		{ID: "thief", Namespace: "c", Path: "/api", Priority: 99},
	} {
		ready, _ := NewRoute(spec, nil)
		table.Add(ready)
	}
	for asked, want := range map[[2]string]string{
		{"a.test", "/api/x"}: "api", {"a.test", "/apiary"}: "site", {"a.test", "/admin"}: "login",
		{"x.y.test", "/api"}: "wild", {"other", "/api"}: "thief",
	} {
		if got := table.Find(&route.Request{Host: asked[0], Path: asked[1]}); got == nil || got.ID != want {
			t.Errorf("%v: got %v, want %s", asked, got, want)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		table := NewTable()
		for i := range count {
			for _, spec := range []*route.Route{{Host: fmt.Sprint(i, ".test")}, {Host: "a.test", Path: fmt.Sprintf("/%05d", i)}} {
				ready, _ := NewRoute(spec, nil)
				table.Add(ready)
			}
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for q := (&route.Request{Host: "a.test", Path: "/00007/x"}); b.Loop(); {
				table.Find(q)
			}
		})
	}
}
