package doctor

import (
	"os"
	"strings"
	"testing"

	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestAnOpenAPIIsReported(t *testing.T) {
	joined := t.TempDir()
	testkit.Must(t, os.Mkdir(joined+"/tls", 0o700))
	testkit.Must(t, os.WriteFile(joined+"/tls/agent.pem", nil, 0o600))
	for _, c := range []struct {
		want   string
		change func(*config.Agent)
	}{
		{"warn with this configuration the API on 127.0.0.1:4646 is open: every local user", func(*config.Agent) {}},
		{"warn with this configuration the API on 0.0.0.0:4646 is open: whoever can connect", func(a *config.Agent) { a.Listen.HTTP[0] = "0.0.0.0:4646" }},
		{"warn with this configuration the API on 127.0.0.1:4646 is open:", func(a *config.Agent) { a.TLS.HTTP = true }},
		{"warn the API on 127.0.0.1:4646 is open unless the servers", func(a *config.Agent) { a.Server.Enabled = false }},
		{"ok", func(a *config.Agent) { a.Secure = true }},
		{"ok", func(a *config.Agent) { a.ACL.Enabled = true }},
		{"ok", func(a *config.Agent) { a.DataDir = joined }},
		{"ok", func(a *config.Agent) { a.TLS.HTTP, a.TLS.VerifyHTTPSClient = true, true }},
	} {
		e := &inspection{Agent: &config.Agent{}}
		e.Server.Enabled, e.Listen.HTTP = true, []string{"127.0.0.1:4646"}
		c.change(e.Agent)
		e.access()
		if got := string(e.findings[0].Verdict) + " " + e.findings[0].Message; !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
