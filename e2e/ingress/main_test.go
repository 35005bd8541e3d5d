//go:build linux

// Package ingress tests routes, certificates and autoscaling on the built binary, each test on a sealed host of its own.
package ingress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "site" {
		serveSite()
	}
	harness.Main(m)
}

// echo is what the site answers.
type echo struct {
	Version, Path, Protocol string
	Header                  http.Header
}

// serveSite is the tests' task. It dies at once when it is told to stop, so it loses any request that is still open.
func serveSite() {
	server := &http.Server{Addr: ":" + os.Getenv("NOMAD_PORT_http"), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		pause, _ := time.ParseDuration(r.URL.Query().Get("pause"))
		time.Sleep(pause)
		w.Header().Set("Server", "site")
		_ = json.NewEncoder(w).Encode(echo{os.Getenv("VERSION"), r.URL.Path, r.Proto, r.Header})
	})
	panic(server.ListenAndServe())
}

// site is a job with one service, of the same name.
type site struct{ name, namespace, version, service, group, mode string }

func (s site) String() string {
	self, _ := os.Executable()
	return fmt.Sprintf(`job %[1]q {
		namespace = %[2]q
		update { min_healthy_time = "100ms" }
		group "g" {
			network {
				mode = %[7]q
				port "http" {}
			}
			%[5]s
			service {
				name = %[1]q
				port = "http"
				%[4]s
			}
			task "t" {
				driver = "raw_exec"
				env { VERSION = %[3]q }
				config {
					command = %[6]q
					args    = ["site"]
				}
			}
		}
	}`, s.name, cmp.Or(s.namespace, "default"), s.version, s.service, s.group, self, cmp.Or(s.mode, "host"))
}

func block(name string, lines ...string) string {
	return name + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func ingress(lines ...string) harness.Options {
	return harness.Options{Config: block("ingress", append(lines, "enabled = true")...)}
}

// browser finds every name on this host, trusts these authorities, and follows no redirect.
func browser(roots ...string) *http.Client {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(strings.Join(roots, "")))
	return &http.Client{
		Timeout: testkit.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: pool}, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 20, MaxConnsPerHost: 20,
			DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
				_, port, _ := net.SplitHostPort(address)
				return net.Dial("tcp", "127.0.0.1:"+port)
			},
		},
	}
}

// visit returns a whole answer as text, or the error. It posts, since the ingress would mend a lost GET by repeating it.
func visit(client *http.Client, url string, headers ...string) string {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader("x"))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(response.Proto, " ", response.Status, " ", response.Header, " ", string(body))
}

func await(t *testing.T, look func() string, parts ...string) {
	t.Helper()
	testkit.Eventually(t, strings.Join(parts, ", "), func() error {
		got := look()
		for _, part := range parts {
			if !strings.Contains(got, part) {
				return fmt.Errorf("got: %s", got)
			}
		}
		return nil
	})
}

func awaitPage(t *testing.T, client *http.Client, url string, parts ...string) {
	t.Helper()
	await(t, func() string { return visit(client, url) }, parts...)
}

func awaitCommand(t *testing.T, a *harness.Agent, command string, parts ...string) {
	t.Helper()
	await(t, func() string {
		time.Sleep(200 * time.Millisecond)
		return a.Run(strings.Fields(command)...).Output()
	}, parts...)
}

// ingresses returns the user and the ID of each process of the ingress.
func ingresses() string {
	out, _ := exec.Command("ps", "-C", "caravan-ingress", "-o", "uid=,pid=").Output()
	return strings.Join(strings.Fields(string(out)), " ")
}
