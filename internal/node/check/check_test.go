package check

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
)

func TestProbes(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/grpc.health.v1.Health/Check" {
			status := map[bool]byte{true: 1, false: 2}[strings.HasSuffix(string(body), "well")]
			w.Header().Set("Trailer", "Grpc-Status")
			_, _ = w.Write([]byte{0, 0, 0, 0, 2, 8, status})
			w.Header().Set("Grpc-Status", "0")
		} else if code, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.WriteHeader(code)
		} else {
			<-r.Context().Done()
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	exit := func(_ context.Context, args []string, _ io.Writer) (int, error) { return strconv.Atoi(args[0]) }
	for _, c := range []struct {
		check  model.ServiceCheck
		consul bool
		want   string
	}{
		{model.ServiceCheck{Type: "tcp"}, false, model.HealthPassing},
		{model.ServiceCheck{Type: "http", Path: "/204"}, false, model.HealthPassing},
		{model.ServiceCheck{Type: "http", Path: "/404"}, false, model.HealthCritical},
		{model.ServiceCheck{Type: "http", Path: "/429"}, false, model.HealthCritical},
		{model.ServiceCheck{Type: "http", Path: "/429"}, true, model.HealthWarning},
		{model.ServiceCheck{Type: "http", Path: "/hang", Timeout: 50 * time.Millisecond}, false, model.HealthCritical},
		{model.ServiceCheck{Type: "grpc", GRPCService: "well"}, true, model.HealthPassing},
		{model.ServiceCheck{Type: "grpc", GRPCService: "sick"}, true, model.HealthCritical},
		{model.ServiceCheck{Type: "script", Command: "0"}, true, model.HealthPassing},
		{model.ServiceCheck{Type: "script", Command: "1"}, true, model.HealthWarning},
		{model.ServiceCheck{Type: "script", Command: "2"}, true, model.HealthCritical},
	} {
		spec := &Spec{ServiceCheck: c.check, Address: server.Listener.Addr().String(), Consul: c.consul}
		if spec.Timeout == 0 {
			spec.Timeout = time.Minute
		}
		if got := spec.probe(t.Context(), Reach{Script: exit, Dial: DialFromHost}); got.health != c.want {
			t.Errorf("%s %s: got %+v, want %s", spec.Type, spec.Target(), got, c.want)
		}
	}
}

func TestThresholds(t *testing.T) {
	spec := &Spec{ServiceCheck: model.ServiceCheck{SuccessBeforePassing: 2, FailuresBeforeWarning: 2, FailuresBeforeCritical: 3}}
	names := map[rune]string{'p': model.HealthPassing, 'w': model.HealthWarning, 'c': model.HealthCritical, '-': ""}
	const answers, want = "ppcpcccpp", "-ppppwccp"
	var k streak
	health := ""
	for i, answer := range answers {
		health = k.judge(spec, health, names[answer])
		if health != names[rune(want[i])] {
			t.Fatalf("after %s the check is %q, want %q", answers[:i+1], health, names[rune(want[i])])
		}
	}
}
