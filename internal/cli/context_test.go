package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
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
