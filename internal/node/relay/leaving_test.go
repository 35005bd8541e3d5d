//go:build linux

package relay

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const secondInbound, secondService = "127.0.0.1:7003", "127.0.0.1:7004"

// newTrio has "app" reach two instances of "db", the allocations "one" and "two".
func newTrio(t *testing.T) *rig {
	t.Parallel()
	if !sealed.Enter(t) {
		return nil
	}
	r := newRig(t, issue(t, nil, "root", tomorrow()))
	listen(t, secondService, func(conn *net.TCPConn) { _, _ = conn.Write([]byte("two")) })
	r.route(inbound, secondInbound)
	r.add("one", Listener{Kind: Inbound, Listen: inbound, Service: named("db"), Target: service})
	r.add("two", Listener{Kind: Inbound, Listen: secondInbound, Service: named("db"), Target: secondService})
	r.add("app", Listener{Kind: Outbound, Listen: upstream, Service: named("app"), Destination: named("db")})
	return r
}

func TestCallersInStepEachSpreadTheirConnections(t *testing.T) {
	r := newTrio(t)
	if r == nil {
		return
	}
	const otherUpstream = "127.0.0.1:7005"
	listen(t, service, func(conn *net.TCPConn) { _, _ = conn.Write([]byte("one")) })
	r.add("other", Listener{Kind: Outbound, Listen: otherUpstream, Service: named("app"), Destination: named("db")})
	reached := map[string]int{}
	for range 4 {
		for _, address := range []string{upstream, otherUpstream} {
			reached[address+" "+exchange(dial(t, address), "")]++
		}
	}
	if len(reached) != 4 {
		t.Errorf("want each caller at each instance, got %v", reached)
	}
}

func TestALeavingInstanceFinishesItsRequestsAndGetsNoMore(t *testing.T) {
	r := newTrio(t)
	if r == nil {
		return
	}
	asked, answer := make(chan bool), make(chan struct{})
	listen(t, service, func(conn *net.TCPConn) {
		for requests := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(requests)
			if err != nil {
				return
			}
			asked <- request.Close
			<-answer
			_, _ = conn.Write([]byte("one"))
			if request.Close {
				return
			}
		}
	})
	r.route(inbound)
	conn, door := dial(t, upstream), Door{AllocID: "one", Services: []string{"db"}}
	ask := func() (last bool) {
		_, err := conn.Write([]byte("GET / HTTP/1.1\r\nHost: db\r\nConnection: keep-alive\r\n\r\n"))
		testkit.Must(t, err)
		return <-asked
	}
	finish := func() {
		answer <- struct{}{}
		_, err := io.ReadFull(conn, make([]byte, len("one")))
		testkit.Must(t, err)
	}
	if ask() {
		t.Error("a request was changed before the instance was leaving")
	}
	closed := door
	closed.Closed = true
	if said, err := r.askOnce(t.Context(), request{Door: &closed}); err != nil || said.Busy != 1 {
		t.Errorf("want one open request, got %d and %v", said.Busy, err)
	}
	r.route(inbound, secondInbound)
	for range 2 {
		if got := exchange(dial(t, upstream), ""); got != "two" {
			t.Errorf("a new connection got %q", got)
		}
	}
	finish()
	if !ask() {
		t.Error("the kept-alive connection was not told to close")
	}
	finish()
	r.AwaitRequests(t.Context(), door)

	testkit.Must(t, r.AdmitRequests(t.Context(), door))
	r.route(inbound)
	conn = dial(t, upstream)
	if ask() {
		t.Error("a request was changed after the instance was back")
	}
	finish()
}

func TestOnlyAPlainRequestIsMadeTheLast(t *testing.T) {
	for given, want := range map[string]string{
		"POST /a HTTP/1.1\r\nHost: x\r\n\r\nbody":       "POST /a HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\nbody",
		"GET / HTTP/1.1\r\nConnection: Upgrade\r\n\r\n": "",
		"GET / HTTP/1.1\r\nHost: x\r\n":                 "",
		"CONNECT db:1 HTTP/1.1\r\n\r\n":                 "",
		"PRI * HTTP/2.0\r\n\r\n":                        "",
	} {
		if got := string(asLastRequest([]byte(given))); got != want && (want != "" || got != given) {
			t.Errorf("%q became %q", given, got)
		}
	}
}
