//go:build linux

package e2e

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMeshSettingsThatCannotWorkAreRefusedOrWarnedOf(t *testing.T) {
	const upstream = "upstreams {\ndestination_name = %q\nlocal_bind_port = 80\n}\n"
	const listener = "gateway {\ningress {\nlistener {\nport = 80\nprotocol = \"http\"\nservice { name = \"a\" }\n}\n}\n}"
	ingress := func(settings, inService string) string {
		return fmt.Sprintf("gateway {\ningress {\n%s\nlistener {\nport = 80\nservice {\nname = \"a\"\n%s\n}\n}\n}\n}", settings, inService)
	}
	behind := func(proxy string) string {
		return strings.Replace(ingress("", ""), "gateway {", "gateway {\nproxy {\n"+proxy+"\n}", 1)
	}
	dialling := func(settings string) string {
		return "sidecar_service {\nproxy {\nupstreams {\ndestination_name = \"a\"\nlocal_bind_port = 80\n" + settings + "\n}\n}\n}"
	}
	for _, c := range []struct {
		mode, connect string
		valid         bool
		want          string
	}{
		{"host", "sidecar_service {}", false, `mode = "bridge"`},
		{"bridge", fmt.Sprintf("sidecar_service {\nproxy {\n"+upstream+upstream+"}\n}", "a", "b"), false, "port 80 is already used"},
		{"bridge", "sidecar_service {\nproxy {\nconfig { protocol = \"http\" }\n}\n}\nsidecar_task {\nconfig { image = \"${meta.connect.sidecar_image}\" }\n}", true, "no Envoy runs"},
		{"bridge", "native = true", true, "native mode"},
		{"bridge", "gateway {\nmesh {}\n}", true, "a mesh gateway is stored"},
		{"bridge", listener, true, "successful"},
		{"bridge", ingress("tls {\nenabled = true\ntls_min_version = \"1.2\"\n}", ""), false, "tls_min_version must be"},
		{"bridge", ingress("", "tls {\nsds { cert_resource = \"c\" }\n}"), false, "leave out sds"},
		{"bridge", ingress(`tls { tls_min_version = "TLSv1_3" }`, ""), true, "tls_min_version: no effect"},
		{"bridge", ingress("", `request_headers { remove = ["X-User"] }`), false, "request_headers.remove: the listener passes TCP"},
		{"bridge", ingress("", "max_concurrent_requests = 1"), false, "max_concurrent_requests: the listener passes TCP"},
		{"bridge", ingress("", `hosts = ["a.example"]`), true, "hosts: no effect"},
		{"bridge", behind(`connect_timeout = "1s"`), true, "connect_timeout: no effect"},
		{"host", behind("envoy_gateway_no_default_bind = true"), false, "would take every address"},
		{"bridge", dialling(`destination_type = "prepared_query"`), true, "destination_type: no effect"},
		{"bridge", dialling(`mesh_gateway { mode = "local" }`), true, "mesh_gateway: no effect"},
		{"bridge", dialling(`config { connect_timeout_ms = 1 }`), true, "config: no effect"},
	} {
		job := fmt.Sprintf("job \"j\" {\ngroup \"g\" {\nnetwork { mode = %q }\nservice {\nname = \"s\"\nport = 81\nconnect {\n%s\n}\n}\n%s}\n}", c.mode, c.connect, shellTask("t", "exec", "true", "", ""))
		got := harness.Exec(t, []string{"NOMAD_ADDR=unix:///nonexistent"}, "", harness.Binary(), "job", "validate", harness.File(t, "job.hcl", job))
		if (got.Code == 0) != c.valid || strings.Count(got.Output(), c.want) != 1 {
			t.Errorf("%s: want %q once, got %+v", c.connect, c.want, got)
		}
	}
}

func TestMeshFollowsHealthAndScalingAndLosesNoConnection(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: "client {\nmeta = { \"connect.sidecar_image\" = \"envoy:1\" }\n}"})
	harness.Contains(t, y.Log(), "no Envoy runs", "connect.sidecar_image")
	y.submit(`job "api" {
		update { min_healthy_time = "1ms" }
		group "api" {
			count          = 3
			shutdown_delay = "1s"
			network {
				mode = "bridge"
				port "health" {}
			}
			service {
				name = "api"
				port = 1
				connect {
					sidecar_service {
						proxy {
							local_service_address = "127.0.0.2"
							local_service_port    = 9001
							expose {
								path {
									path            = "/well"
									local_path_port = 9002
									listener_port   = "health"
								}
							}
						}
					}
				}
				check {
					type     = "http"
					port     = "health"
					path     = "/well"
					interval = "1s"
					timeout  = "10s"
				}
			}
			` + shellTask("api", "docker", "touch /tmp/well; httpd -h /tmp -p 127.0.0.1:9002; "+serveAllocID("127.0.0.2:9001"), "", "") + `
		}
	}`)
	var ids []string
	for _, alloc := range y.WaitRunning("api", 3) {
		ids = append(ids, alloc.ID)
	}
	const ask = "wget -qO- $NOMAD_UPSTREAM_ADDR_api"
	y.submit(`job "app" {
		group "app" {
			network { mode = "bridge" }
			service {
				name = "app"
				connect {
					sidecar_service {
						proxy {
							upstreams {
								destination_name   = "api"
								local_bind_address = "127.0.0.3"
								local_bind_port    = 7000
							}
						}
					}
				}
			}
			` + shellTask("first", "docker", "nc 127.0.0.3 7000 </dev/null", "", `lifecycle { hook = "prestart" }`) + shellTask("app", "docker", idle, "", "") +
		shellTask("last", "docker", ask, "", `lifecycle { hook = "poststop" }`) + `
		}
	}`)
	app := y.WaitRunning("app", 1)[0].ID
	reach := func() (id string, err error) {
		conn, err := dialFrom(y.Agent, app, "127.0.0.3:7000")
		if err != nil {
			return "", err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
		_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		answer, err := io.ReadAll(conn)
		_, id, _ = strings.Cut(strings.TrimSpace(string(answer)), "\r\n\r\n")
		return id, harness.Want(id != "", "the answer is %q, %v", answer, err)
	}
	testkit.Eventually(t, "a first answer", func() error { _, err := reach(); return err })
	// From here on, every connection has to be served.
	awaitTurns := func(want []string) {
		t.Helper()
		testkit.Eventually(t, "the instances in turn", func() error {
			seen := map[string]bool{}
			for range 6 {
				id, err := reach()
				testkit.Must(t, err)
				seen[id] = true
			}
			got := slices.Sorted(maps.Keys(seen))
			return harness.Want(slices.Equal(got, slices.Sorted(slices.Values(want))), "reached %v, and not %v", got, want)
		})
	}
	awaitTurns(ids)
	y.shell(ids[0], "api", "rm /tmp/well")
	awaitTurns(ids[1:])
	y.shell(ids[0], "api", "touch /tmp/well")
	awaitTurns(ids)

	y.Must("job", "scale", "-detach", "api", "1")
	left := y.WaitRunning("api", 1)[0].ID
	awaitTurns([]string{left})
	testkit.Eventually(t, "the others to stop", func() error {
		awaitTurns([]string{left})
		return harness.Want(len(processesNamed("httpd -h")) == 1, "they run")
	})
	y.Must("job", "stop", "-detach", "app")
	if ended := y.WaitStatus("app", "complete", 1)[0]; y.Logs(app, "last", "stdout") != left+"\n" || ended.TaskStates["first"].Restarts > 0 {
		t.Errorf("the mesh is not there for the first and last tasks:\n%s%s", taskEvents(ended, "first"), y.Logs(app, "last", "stderr"))
	}
}
