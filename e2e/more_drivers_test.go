package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/base/cloud"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func TestExec2ShowsOnlyWhatIsUnveiled(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	always, asked := harness.Dir(t), harness.Dir(t)
	harness.Must(t, "sh", "-ec", `echo always >"$0/f"; echo private >"$1/root-only"; chmod 600 "$1/root-only"; chmod 777 "$0" "$1"; cp /bin/busybox "$0/sh"`, always, asked)
	const plugin = `plugin "nomad-driver-exec2" { config { unveil_defaults = %t, unveil_by_task = %[1]t, unveil_paths = ["rx:%s"] } }`
	y := newYard(t, harness.Options{Config: fmt.Sprintf(plugin, true, always)})
	unveiling := func(name, path string, want ...string) trial {
		script := fmt.Sprintf("exec 2>&1; pwd; cat /proc/self/oom_score_adj %[1]s/f %[2]s/root-only; touch %[1]s/new; touch %[2]s/new && echo wrote", always, asked)
		return trial{name, shellTask("main", "exec2", script, fmt.Sprintf("work_dir = \"/local\"\noom_score_adj = 321\nunveil = [\"rwc:%s\", \"r:/dev/null\"]", path), ""), want}
	}
	y.try("first", unveiling("asked", asked, "/local\n321\nalways", "root-only: Permission denied", "Read-only", "wrote"),
		unveiling("agent", y.DataDir, "the agent's own files"), unveiling("root", "/", "the agent's own files"))
	y.Reconfigure(fmt.Sprintf(plugin, false, always))
	y.Restart()
	y.try("second", unveiling("closed", asked, "set unveil_by_task = true"),
		trial{"bare", shellTask("main", "exec2", "", fmt.Sprintf(`command = "%s/sh"`+"\n"+`args = ["-c", "echo /u* /local"]`, always), ""), []string{"/u* /local"}})
}

func TestAContainerHasAUserNamespaceAndLabels(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	image := y.registry.Push("owned:1", registry.Busybox(t, registry.Folder("home", 1000, 0o700)))
	y.submit(`job "mapped" { group "g" {` + "\n" + shellTask("main", "docker", "trap 'echo stopped; exit' TERM; echo own >/local/f; touch /bin/new /work/new && busybox httpd -p 80 && echo up; sleep 600 & wait",
		fmt.Sprintf("image = %q\nuserns_mode = \"auto\"\nwork_dir = \"/work\"\ncap_drop = [\"chown\"]\nlabels {\nteam = \"shop\"\n}", image), "") +
		shellTask("other", "podman", "sleep 600", "userns = \"auto\"\ninit = true", `user = "1000"`) + "} }")
	alloc := y.WaitRunning("mapped", 1)[0]
	awaitPrinted(t, y.Agent, "up", "alloc", "logs", alloc.ID, "main")
	y.Restart()
	y.awaitShell(alloc.ID, "other", "id -u", "1000")
	harness.Contains(t, y.shell(alloc.ID, "main", "stat -c %u:%n /home /local/f /bin/new; chown 1 /bin/new"), "1000:/home", "0:/local/f", "0:/bin/new", "not permitted")
	own, others := y.shell(alloc.ID, "main", "cat /proc/self/uid_map"), y.shell(alloc.ID, "other", "cat /proc/self/uid_map")
	if own == others || !strings.Contains(own, " 1073") || !strings.Contains(others, " 1073") {
		t.Errorf("the two have the IDs %q and %q", own, others)
	}
	if listed := y.Must("node", "containers", "-label", "team=shop"); !strings.Contains(listed, "main-"+alloc.ID) || strings.Contains(listed, "other-") {
		t.Errorf("the containers with the label are:\n%s", listed)
	}
	y.Must("alloc", "signal", "-s", "TERM", alloc.ID, "main")
	awaitPrinted(t, y.Agent, "stopped", "alloc", "logs", alloc.ID, "main")
}

func TestContainersOnANamedNetworkFindEachOtherAndNoOthers(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	start := func(job, config string) string {
		y.submit(fmt.Sprintf("job %q {\ngroup \"g\" {\n%s}\n}", job, shellTask("main", "docker", serveAllocID("80"), config, "")))
		return y.WaitRunning(job, 1)[0].ID
	}
	app, stranger := start("app", `network_mode = "shop"`), start("stranger", `network_mode = "blog"`)
	db := start("db", "network_mode = \"shop\"\nnetwork_aliases = [\"db\", \"sql.internal\"]")
	y.Restart()
	for _, name := range []string{"db", "SQL.internal", "main-" + db} {
		y.awaitShell(app, "main", "timeout 2 wget -qO- "+name, db)
	}
	address := strings.TrimSpace(y.shell(db, "main", "hostname -i"))
	y.awaitShell(app, "main", "timeout 2 wget -qO- "+address, db)
	if got := y.shell(stranger, "main", "timeout 1 wget -qO- db; timeout 1 wget -qO- "+address); strings.Contains(got, db) {
		t.Errorf("another network reaches it: %s", got)
	}
	y.Must("job", "stop", "db")
	y.awaitShell(app, "main", "timeout 1 nslookup -type=a db | grep -q "+address+" || echo gone", "gone")
}

func TestTheMeshReachesASocketAndAServiceOutsideIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: "ports { consul_http = 8500 }"})
	serve := func(name string) *httptest.Server {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(w, "from", name, "over TLS:", r.TLS != nil)
		}))
		listener, err := net.Listen("tcp", sealed.HostIP+":0")
		testkit.Must(t, err)
		server.Listener = listener
		y.Put("/v1/agent/service/register", object{"Name": name, "Address": sealed.HostIP, "Port": listener.Addr().(*net.TCPAddr).Port}, nil)
		t.Cleanup(server.Close)
		return server
	}
	serve("plain").Start()
	secure := serve("secure")
	secure.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	secure.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	pair := harness.File(t, "pair.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	y.submit(fmt.Sprintf(`job "gateway" {
  group "g" {
    network { mode = "bridge" }
    service {
      name = "way-out"
      connect {
        gateway {
          terminating {
            service { name = "plain" }
            service {
              name      = "secure"
              ca_file   = %[1]q
              cert_file = %[1]q
              key_file  = %[1]q
              sni       = "example.com"
            }
          }
        }
      }
    }
  }
}`, pair))
	y.submit(`job "app" {
  group "g" {
    network { mode = "bridge" }
    service {
      name = "app"
      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name       = "plain"
              local_bind_socket_path = "${NOMAD_ALLOC_DIR}/run/plain.sock"
              local_bind_socket_mode = "0606"
            }
            upstreams {
              destination_name = "secure"
              local_bind_port  = 8443
            }
          }
        }
      }
    }
` + shellTask("main", "exec", "sleep 600", "", "") + "} }")
	app := y.WaitRunning("app", 1)[0].ID
	const onSocket = "stat -c %a /alloc/run/plain.sock; curl -sS --unix-socket /alloc/run/plain.sock http://plain/"
	y.awaitShell(app, "main", onSocket, "606\nfrom plain over TLS: false")
	y.awaitShell(app, "main", "curl -sS 127.0.0.1:8443", "from secure over TLS: true")
	var status struct{ Upstreams []struct{ Healthy int } }
	y.Get("/v1/mesh/status", &status)
	if got := fmt.Sprint(status.Upstreams); got != "[{1} {1}]" {
		t.Errorf("the upstreams' healthy instances are %s", got)
	}
	harness.Contains(t, y.Must("mesh", "status"), "way-out")
	y.Must("intention", "create", "-deny", "app", "plain")
	y.awaitShell(app, "main", onSocket, "curl: (")
}

func TestArtifactsComeFromSeaweedFSAsS3AndAsGCS(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "weed")
	keys, endpoint := cloud.AWSKeys{AccessKeyID: "me", SecretAccessKey: "hunter22"}, "http://127.0.0.1:8333"
	users := harness.File(t, "s3.json", `{"identities": [{"name": "me", "credentials": [{"accessKey": "me", "secretKey": "hunter22"}], "actions": ["Admin"]}]}`)
	harness.Spawn(t, nil, "weed", "server", "-dir", harness.Dir(t), "-ip", "127.0.0.1", "-s3", "-s3.config", users, "-master.volumeSizeLimitMB", "16", "-volume.minFreeSpace", "0")
	bucket := cloud.S3{Bucket: "apps", Endpoint: endpoint, Keys: keys}
	archive := registry.Tar(t, registry.Text("inner", "unpacked\n"))
	for _, object := range [][2]string{{"", ""}, {"app.tar", string(archive)}, {"site/a b.txt", "first\n"}, {"site/deep/c", "second\n"}, {"sites", "apart\n"}} {
		content := io.NewSectionReader(strings.NewReader(object[1]), 0, int64(len(object[1])))
		testkit.Eventually(t, "SeaweedFS", func() error { return bucket.Put(t.Context(), object[0], content, nil) })
	}
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(keys) }))
	defer role.Close()
	y := newYard(t, harness.Options{Config: withACLs, Env: []string{"STORAGE_EMULATOR_HOST=" + endpoint, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + role.URL}})
	y.Bootstrap()
	fetch := func(name, source, options string, want ...string) trial {
		block := fmt.Sprintf("artifact {\nsource = %q\noptions {\n%s\n}\n}", source, options)
		return trial{name, shellTask("main", "exec", "cd /local; grep -r . .", "", block), want}
	}
	const login = "aws_access_key_id = \"me\"\naws_access_key_secret = \"hunter22\"\n"
	s3 := "s3::" + endpoint + "/apps/"
	y.try("first",
		fetch("keys", s3+"app.tar", login+fmt.Sprintf("checksum = \"sha256:%x\"", sha256.Sum256(archive)), "./inner:unpacked"),
		fetch("role", s3+"site", "", "./a b.txt:first", "./deep/c:second", "not: apart"),
		fetch("google", "gcs::https://www.googleapis.com/storage/v1/apps/sites", login, "./sites:apart"),
		fetch("missing", "gs://apps/nothing", login, `no object "nothing"`),
		fetch("wrong", s3+"sites", strings.Replace(login, "hunter22", "guessed", 1), "SignatureDoesNotMatch", "not: guessed"))
	var token struct{ SecretID string }
	y.Put("/v1/acl/policy/p", object{"Name": "p", "Rules": `namespace "default" { policy = "write" }`}, nil)
	y.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{"p"}}, &token)
	y.Token = token.SecretID
	y.try("second", fetch("confined", s3+"sites", "", "needs the capability host-access", "not: apart"))
}
