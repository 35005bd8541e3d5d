package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"caravan/internal/testkit"
)

func TestFlagsAndVariablesWinOverAContext(t *testing.T) {
	// Each answers with its name, the token and the namespace.
	agent := func(name string) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Nomad-Index", "1")
			w.Header().Set("X-Nomad-LastContact", "0")
			fmt.Fprintf(w, `"%s/%s/%s"`, name, r.Header.Get("X-Nomad-Token"), r.URL.Query().Get("namespace"))
		}))
		t.Cleanup(server.Close)
		return server
	}
	gone, prod, other := agent("gone"), agent("prod"), agent("other")
	gone.Close()
	home := "HOME=" + t.TempDir()
	run := func(variable, line string) string {
		stdout, stderr, _ := execute("kept\n", []string{home, variable}, strings.Fields(line)...)
		return stdout + stderr
	}
	run("A=", "context add -address "+gone.URL+","+prod.URL+" -token - -namespace shop prod")
	run("A=", "context add -address "+other.URL+" -token second staging")
	const ask = "operator api /v1/jobs"
	for _, c := range [][3]string{
		{"A=", ask, `"prod/kept/shop"`},
		{"NOMAD_TOKEN=given", ask, `"prod/given/shop"`},
		{"A=", ask + " -namespace team", `"prod/kept/team"`},
		{"NOMAD_ADDR=" + other.URL, ask, `"other//"`},
		{"CARAVAN_CONTEXT=staging", ask, `"other/second/"`},
		{"A=", ask + " -context prd", `there is no context "prd"`},
		{"A=", "context use staging", "staging"},
		{"A=", ask, `"other/second/"`},
	} {
		if got := run(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s %s gives %s, and not %s", c[0], c[1], got, c[2])
		}
	}
	if list := run("A=", "context list") + run("A=", "context list -json"); strings.Contains(list, "kept") || !strings.Contains(list, prod.URL) {
		t.Errorf("the list is %s", list)
	}
}

func TestTokensAndCertificatesAreReadAsPeopleSaveThem(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s/%d", r.Header.Get("X-Nomad-Token"), len(r.TLS.PeerCertificates))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	for name, as := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	} {
		save := func(text string) string {
			saved, err := as.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			testkit.Must(t, err)
			return saved
		}
		write := func(kind string, content []byte) string {
			path := filepath.Join(t.TempDir(), "file.pem")
			testkit.Must(t, os.WriteFile(path, []byte(save(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))), 0o600))
			return path
		}
		cert, home := write("CERTIFICATE", server.Certificate().Raw), "HOME="+t.TempDir()
		connection := " -address " + server.URL + " -client-cert " + cert + " -client-key " + write("PRIVATE KEY", key)
		run := func(variable, line string) string {
			stdout, stderr, _ := execute(save("secret\n"), []string{home, variable}, strings.Fields(line)...)
			return stdout + stderr
		}
		const ask = "operator api -X GET"
		answers := []string{
			run("NOMAD_TOKEN=\ufeffsecret\r", ask+connection+" -ca-cert "+cert+" /v1/jobs"),
			run("NOMAD_TOKEN=secret", ask+connection+" -ca-path "+filepath.Dir(cert)+" /v1/jobs"),
			run("A=", "context add -token - -ca-cert "+cert+connection+" prod") + run("A=", ask+" /v1/jobs"),
		}
		for _, answer := range answers {
			if !strings.HasSuffix(strings.TrimSpace(answer), "secret/1") {
				t.Errorf("in %s: %s", name, answer)
			}
		}
	}
}
