package console

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/e2e/harness"
	"caravan/internal/link/pki"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func TestStorageImagesCertificatesAndMovesAreShown(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "busybox", "loopcsi", "mkfs.ext4")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	agent := harness.Start(t, harness.Options{Name: "alder", Config: nodeSize + fmt.Sprintf(`
		acl { enabled = true }
		ingress { enabled = true }
		server {
		  alert_after    = "1s"
		  recovery_after = "1s"
		  notify "ops" { url = %q }
		}`, receiver.URL)})
	agent.Bootstrap()
	// These are under way while the first pages are looked at.
	agent.Submit(fmt.Sprintf(csiPlugin, harness.Dir(t)))
	agent.Submit(sleepingShop)
	agent.Submit(inGroup(scripted("mover", quick+"\n"+prefersBirch, forever, 32), "count = 2\nmigrate { min_healthy_time = \"1ms\" }"))

	b := newBrowser(t, agent)
	signInWithJWT(t, b, agent)
	showImages(t, b, agent)
	showCertificatesAndDecisions(t, b, agent)
	showCSI(t, b, agent)
	rebalance(t, b, agent)
}

func signInWithJWT(t *testing.T, b *browser, agent *harness.Agent) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	testkit.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	testkit.Must(t, err)
	validFor := func(span time.Duration) string {
		token, err := jwt.Signed(signer).Claims(object{"aud": "caravan", "sub": "ada", "exp": time.Now().Add(span).Unix()}).Serialize()
		testkit.Must(t, err)
		return token
	}
	for method, audience := range map[string]string{"builds": "others", "ci": "caravan"} {
		agent.Put("/v1/acl/auth-method", object{"Name": method, "Type": "JWT", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": object{
			"JWTValidationPubKeys": []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))},
			"BoundAudiences":       []string{audience},
		}}, nil)
	}
	agent.Must("acl", "binding-rule", "create", "-auth-method=ci", "-bind-type=management")

	b.expectError(`/acl/login.*status of 4`)
	b.open("settings/tokens")
	b.choose("[name=method]", "ci")
	b.see("or a JWT for ci")
	b.signIn(validFor(-time.Hour))
	b.see("expired")
	b.photograph("jwt-refused")
	b.signIn(validFor(time.Hour))
	b.see("Signed in", "JWT-ci", "it may do everything")
	b.photograph("jwt")
}

func showImages(t *testing.T, b *browser, agent *harness.Agent) {
	for _, name := range []string{"app:1", "app:2"} {
		image := registry.Image{Layers: [][]byte{registry.Tar(t, registry.Text("name", name))}}
		config, err := json.Marshal(image.ConfigFile())
		testkit.Must(t, err)
		manifest := fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["0.tar"]}]`, name)
		archive := registry.Tar(t, registry.Text("config.json", string(config)), registry.Text("0.tar", string(image.Layers[0])),
			registry.Text("manifest.json", manifest))
		agent.Must("image", "push", harness.File(t, "image.tar", string(archive)))
	}
	agent.Put("/v1/jobs", strings.NewReplacer(`"Count": 3`, `"Count": 0`, `"image": "web"`, `"image": "app:2"`).Replace(smallJob("portal", 32)), nil)
	b.click("Images")
	b.row("app:2", "portal")
	b.inspectAtBothWidths("images-pushed")
	b.fill("input[type=search]", "app:2")
	b.disabled("Delete", "A kept version of a job names it")
	b.fill("input[type=search]", "app:1")
	b.confirm("Delete")
	b.see("Nothing matches")
	if left := agent.Must("image", "list"); strings.Contains(left, "app:1") || !strings.Contains(left, "app:2") {
		t.Errorf("these are left:\n%s", left)
	}
}

func showCertificatesAndDecisions(t *testing.T, b *browser, agent *harness.Agent) {
	b.visit("routes", "the variable tls/shop does not exist")
	b.row("own.test/", "cluster, ends in")
	b.row("shop.test/", "variable, failed")
	b.inspectAtBothWidths("routes-certificates")
	b.visit("jobs/shop@default/events", "Alert:", "certificate for shop.test", "ops was told")

	ca, err := pki.NewCA(pki.CAOptions{Lifetime: 1000 * time.Hour})
	testkit.Must(t, err)
	pair, err := ca.Issue(pki.Leaf{Names: []string{"shop.test"}, Lifetime: 900 * time.Hour})
	testkit.Must(t, err)
	agent.PutVariable("tls/shop", map[string]string{"certificate": string(pair.CertificatePEM), "key": string(pair.KeyPEM)})
	b.visit("routes")
	b.row("shop.test/", "variable, ends in 37 days")

	b.visit("jobs/shop@default", "Asleep", "sleeps after 1 h", "It has not changed a count yet")
	testkit.Eventually(t, "a request to wake the shop", func() error {
		answer, err := harness.At(t, "http://127.0.0.1").Send(http.MethodGet, "/", nil, "Host", "plain.test")
		return harness.Want(answer.Status == http.StatusOK, "%+v, %v", answer, err)
	})
	b.see("From 0 to 1", "1 of 1 allocation running")
	b.inspectAtBothWidths("job-autoscaled")
	b.click("History")
	b.see("Alert ended", "autoscaler")
	b.inspect("job-alerts")
}

func showCSI(t *testing.T, b *browser, agent *harness.Agent) {
	b.visit("storage")
	b.row("disks", "loop.caravan.test", "Healthy", "1/1")
	agent.Must("volume", "create", harness.File(t, "volume.hcl", csiVolume))
	b.row("ledger", "Ready", "32 MiB", "0 writers")
	agent.Submit(csiUser)
	b.row("ledger", "1 writer")
	b.inspectAtBothWidths("volumes-csi")
	b.click("ledger")
	b.see("Attached", "single-node-writer")
	b.row("books", "Running")
	b.inspectAtBothWidths("volume-csi")

	agent.Must("job", "stop", "-detach", "books")
	b.see("No allocation uses it")
	b.seeNo("alder")
	agent.Must("job", "stop", "-detach", "plugin")
	b.see("Unavailable", "Its plugin disks")
}

func rebalance(t *testing.T, b *browser, agent *harness.Agent) {
	agent.WaitRunning("mover", 2)
	birch := harness.Start(t, harness.Options{Name: "birch", ClientOnly: true, Join: []*harness.Agent{agent}, Config: nodeSize + "acl { enabled = true }"})
	birch.Token = agent.Token
	testkit.Eventually(t, "a better place", func() error {
		preview := agent.Must("rebalance", "-dry-run")
		return harness.Want(strings.Contains(preview, "moves to birch"), "%s", preview)
	})
	b.expectError(`/rebalance.*status of 412`)
	b.visit("clients")
	b.click("Rebalance")
	b.see("mover.main[1] moves from alder to birch")
	b.inspect("rebalance-moves")
	agent.Must("node", "eligibility", "-disable", birch.NodeID())
	b.refused("Rebalance")
	agent.Must("node", "eligibility", "-enable", birch.NodeID())
	b.click("Rebalance")
	b.see("mover.main[1] moves from alder to birch")
	b.answer("Rebalance")
	b.told("Moving ")
	b.visit("jobs/mover@default")
	b.row("main[1]", "Running", "birch")
}

const prefersBirch = `affinity {
  attribute = "${node.unique.name}"
  value     = "birch"
  weight    = 100
}`

const csiPlugin = `job "plugin" {
  task "plugin" {
    driver = "raw_exec"
    config {
      command = "loopcsi"
      args    = ["-dir", %q, "-node", "${node.unique.name}"]
    }
    csi_plugin {
      id             = "disks"
      type           = "monolith"
      health_timeout = "5m"
    }
  }
}`

const csiVolume = `
type         = "csi"
id           = "ledger"
name         = "ledger"
plugin_id    = "disks"
capacity_min = "32MiB"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}`

const csiUser = `job "books" {
  group "main" {
    volume "data" {
      type            = "csi"
      source          = "ledger"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }
    task "main" {
      driver       = "exec"
      kill_timeout = "1s"
      config {
        command = "/bin/sleep"
        args    = ["3600"]
      }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
    }
  }
}`

const sleepingShop = `job "shop" {
  group "web" {
    count = 0
    scaling {
      min = 0
      max = 3
      auto {
        requests = 50
        idle     = "1h"
      }
    }
    update { min_healthy_time = "1ms" }
    network {
      port "http" {}
    }
    service {
      name = "shop"
      port = "http"
      route {
        host        = "own.test"
        certificate = "cluster"
      }
      route {
        host                 = "shop.test"
        certificate_variable = "tls/shop"
      }
      route {
        host        = "plain.test"
        certificate = "none"
      }
    }
    task "server" {
      driver       = "raw_exec"
      kill_timeout = "1s"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo open >local/index.html; exec busybox httpd -f -h local -p $NOMAD_PORT_http"]
      }
    }
  }
}`
