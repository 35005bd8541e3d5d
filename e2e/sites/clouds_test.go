package sites

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/base/cloud"
	"caravan/internal/link/pki"
	"caravan/internal/testkit"
	"caravan/internal/testkit/cloudtest"
	"caravan/internal/testkit/sealed"
)

func TestAgentsFindTheirServersByTagOrByCommand(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.Start(t, harness.Options{ServerOnly: true})
	var asked atomic.Int32
	ocean := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == 1 || r.Header.Get("Authorization") != "Bearer hush" {
			http.Error(w, `{"id": "unauthorized", "message": "Unable to authenticate you."}`, http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"droplets": [{"region": {"slug": "ams3"}, "networks": {"v4": [{"type": "private", "ip_address": %q}]}}]}`, first.IP)
	}))
	t.Cleanup(ocean.Close)
	byTag := "provider=digitalocean tag_name=servers api_token=hush endpoint=" + ocean.URL
	node := harness.Start(t, harness.Options{ClientOnly: true, Config: fmt.Sprintf(`client { server_join { retry_join = [%q] } }`, byTag)})
	node.WaitLog("Unable to authenticate you")
	second := harness.Start(t, harness.Options{ServerOnly: true, Args: []string{"-bootstrap-expect=0", "-retry-join", byTag}})
	third := harness.Start(t, harness.Options{ServerOnly: true, Args: []string{"-bootstrap-expect=0", "-retry-join", "exec=echo " + second.Serf}})
	waitText(t, output(node, "server", "members"), second.Name, third.Name)
	for _, a := range []*harness.Agent{node, second} {
		if shown := a.Log() + a.Do("GET", "/v1/agent/self", nil).Body; strings.Contains(shown, "hush") {
			t.Errorf("%s shows the provider's token:\n%s", a.Name, shown)
		}
	}
	marker := filepath.Join(harness.Dir(t), "ran")
	harness.Contains(t, first.Run("server", "join", "exec=touch "+marker).Output(), "only in an agent's configuration")
	if _, err := os.Stat(marker); err == nil {
		t.Error("a command that came by the API was run")
	}
}

func TestScheduledSnapshotsGoToS3(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	keys := cloud.AWSKeys{AccessKeyID: "AKIAOWN", SecretAccessKey: "own/secret"}
	bucket := cloudtest.NewBucket(t, "backups", keys)
	var encryption atomic.Value
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			encryption.Store(r.Header.Get("X-Amz-Server-Side-Encryption") + " " + r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
		}
		bucket.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	config := func(more string) string {
		return fmt.Sprintf(`server { snapshot { interval = "200ms", retain = 3
			s3 { bucket = "backups", key_prefix = "prod/", endpoint = %q, region = %q, access_key_id = %q, %s } } }`,
			front.URL, cloudtest.Region, keys.AccessKeyID, more)
	}
	lastEncryption := func() string { return fmt.Sprint(encryption.Load()) }
	a := harness.Start(t, harness.Options{ServerOnly: true, Config: config(`secret_access_key = "wrong", server_side_encryption = true`)})
	a.PutVariable("kept", map[string]string{"a": "b"})
	a.WaitLog("SignatureDoesNotMatch")
	waitText(t, lastEncryption, "AES256")
	waitText(t, func() string { return a.Do("GET", "/v1/metrics", nil).Body }, `caravan.snapshot.failing","Value":1`)
	a.Reconfigure(config(`secret_access_key = "own/secret", kms_key = "alias/backups"`))
	a.Restart()
	seen := map[string][]byte{}
	testkit.Eventually(t, "the oldest snapshots to go", func() error {
		held := bucket.Objects()
		maps.Copy(seen, held)
		return harness.Want(len(seen) > 4 && len(held) == 3, "the bucket has %d of %d", len(held), len(seen))
	})
	waitText(t, lastEncryption, "aws:kms alias/backups")
	newest := slices.Max(slices.Collect(maps.Keys(seen)))
	harness.Contains(t, newest, "prod/global/caravan-")
	other := harness.Start(t, harness.Options{ServerOnly: true})
	other.Must("operator", "snapshot", "restore", harness.File(t, "from-s3.snap", string(seen[newest])))
	waitText(t, output(other, "var", "get", "-item=a", "kept"), "b")
}

func startVault(t *testing.T, port int) (vault func(args ...string) string, process *harness.Process) {
	sealed.Need(t, "vault")
	address := fmt.Sprint("127.0.0.1:", port)
	process = harness.Spawn(t, nil, "vault", "server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-dev-listen-address", address)
	return func(args ...string) (printed string) {
		t.Helper()
		testkit.Eventually(t, "vault "+args[0], func() error {
			result := harness.Exec(t, []string{"VAULT_ADDR=http://" + address, "VAULT_TOKEN=root"}, "", "vault", args...)
			printed = strings.TrimSpace(result.Stdout)
			return harness.Want(result.Code == 0, "%s", result.Output())
		})
		return printed
	}, process
}

func TestVaultWrapsTheClusterKey(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	vault, process := startVault(t, 8200)
	vault("secrets", "enable", "-path=wrap", "transit")
	vault("write", "-f", "wrap/keys/caravan")
	vault("policy", "write", "wrap", harness.File(t, "wrap.hcl", `path "wrap/*" { capabilities = ["update"] }`))
	token := vault("token", "create", "-policy=wrap", "-period=1h", "-field=token")
	block := func(more string) string {
		return fmt.Sprintf(`keyring "transit" {
			name = "main", address = "http://127.0.0.1:8200", token = %q, mount_path = "wrap/", key_name = "caravan", %s }`, token, more)
	}
	a := harness.Start(t, harness.Options{ServerOnly: true})
	a.PutVariable("kept", map[string]string{"a": "secret"})
	onDisk := func(want string) {
		t.Helper()
		waitText(t, output(a, "var", "get", "-item=a", "kept"), "secret")
		if files, _ := filepath.Glob(filepath.Join(a.DataDir, "server/keys/*")); len(files) != 1 || filepath.Ext(files[0]) != want {
			t.Fatalf("the keys are %q, and one %s was expected", files, want)
		}
	}
	a.Reconfigure(block(`disable_renewal = "true"`))
	a.Restart()
	onDisk(".wrapped")
	if found := vault("token", "lookup", token); strings.Contains(found, "last_renewal") {
		t.Errorf("the token was renewed:\n%s", found)
	}
	snapshot := filepath.Join(harness.Dir(t), "wrapped.snap")
	a.Must("operator", "snapshot", "save", snapshot)
	harness.Contains(t, harness.Start(t, harness.Options{ServerOnly: true}).Run("operator", "snapshot", "restore", snapshot).Output(), "cannot be unwrapped")
	other := harness.Start(t, harness.Options{ServerOnly: true, Config: block("active = true")})
	other.Must("operator", "snapshot", "restore", snapshot)
	waitText(t, output(other, "var", "get", "-item=a", "kept"), "secret")
	waitText(t, func() string { return vault("token", "lookup", token) }, "last_renewal")

	process.Signal(syscall.SIGSTOP)
	a.Restart()
	waitText(t, output(a, "var", "get", "kept"), "cannot be unwrapped")
	process.Signal(syscall.SIGCONT)
	onDisk(".wrapped")

	a.Stop()
	a.Reconfigure("")
	a.Launch()
	a.WaitLog("put it back")
	a.Reconfigure(block("active = false") + "\nkeyring \"aead\" { active = true }")
	a.Restart()
	onDisk(".key")
}

func TestAKeyringReachesVaultAsItsBlockSays(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	pair, err := ca.Issue(pki.Leaf{Names: []string{"vault.test"}, Lifetime: time.Hour})
	testkit.Must(t, err)
	certificate, err := tls.X509KeyPair(pair.CertificatePEM, pair.KeyPEM)
	testkit.Must(t, err)
	var asked atomic.Value
	vault := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Plaintext, Ciphertext string }
		_ = json.NewDecoder(r.Body).Decode(&in) // the requests about the token have none
		asked.Store(r.Header.Get("X-Vault-Namespace") + " " + r.TLS.PeerCertificates[0].Subject.CommonName)
		_, _ = fmt.Fprintf(w, `{"data": {"ciphertext": %q, "plaintext": %q}}`, in.Plaintext, in.Ciphertext)
	}))
	vault.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
	vault.StartTLS()
	t.Cleanup(vault.Close)
	both := harness.File(t, "both.pem", string(pair.CertificatePEM)+string(pair.KeyPEM))
	for namespace, trust := range map[string]string{
		"checked":   fmt.Sprintf(`tls_ca_cert = %q, tls_server_name = "vault.test"`, harness.File(t, "ca.pem", string(ca.CertificatePEM))),
		"unchecked": `tls_skip_verify = "true"`,
	} {
		harness.Start(t, harness.Options{ServerOnly: true, Env: []string{"VAULT_TOKEN=t", "VAULT_ADDR=" + vault.URL}, Config: fmt.Sprintf(
			`keyring "transit" { mount_path = "t", key_name = "k", namespace = %q, tls_client_cert = %q, tls_client_key = %[2]q, %s }`,
			namespace, both, trust)}).Stop()
		harness.Contains(t, fmt.Sprint(asked.Load()), namespace+" vault.test")
	}
}
