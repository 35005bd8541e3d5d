package agent

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"caravan/internal/testkit"
)

func TestAWriteWhoseCallerHasHungUpIsDropped(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer func() { _ = listener.Close() }()
	caller, err := net.Dial("tcp", listener.Addr().String())
	testkit.Must(t, err)
	accepted, err := listener.Accept()
	testkit.Must(t, err)
	defer func() { _ = accepted.Close() }()
	served := func(method string) (reached bool) {
		request := httptest.NewRequestWithContext(withConn(t.Context(), &countedConn{Conn: accepted}), method, "/v1/job/web", nil)
		droppingAbandoned(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(httptest.NewRecorder(), request)
		return reached
	}

	_, err = caller.Write([]byte("a body that is not read yet"))
	testkit.Must(t, err)
	if !served(http.MethodDelete) {
		t.Fatal("the write of a caller that waits was dropped")
	}
	testkit.Must(t, caller.Close())
	testkit.Eventually(t, "the write to be dropped", func() error {
		if served(http.MethodDelete) {
			return errors.New("it is served")
		}
		return nil
	})
	if !served(http.MethodGet) {
		t.Error("a read was dropped")
	}
}
