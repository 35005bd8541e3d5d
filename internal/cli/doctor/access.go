package doctor

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access reports an API that anyone who reaches it may use.
func (e *exam) access() {
	_, err := os.Stat(filepath.Join(e.DataDir, "tls/agent.pem"))
	secure := e.Secure || e.JoinToken != "" || err == nil && e.DataDir != ""
	addresses := strings.Join(e.Listen.HTTP, ", ")
	who := "every local user, and every task on the host's network,"
	if slices.ContainsFunc(e.Listen.HTTP, isRemote) {
		who = "whoever can connect to it"
	}
	switch {
	case secure || e.ACL.Enabled:
		e.add("api", OK, "", "%s asks for a token", addresses)
	case e.TLS.HTTP && e.TLS.VerifyHTTPSClient:
		e.add("api", OK, "", "%s asks for a client certificate", addresses)
	case e.Server.Enabled:
		e.add("api", Warning, "set secure = true on a new cluster or a single server, or else acl { enabled = true } on every agent",
			"the API on %s is open: %s can run anything as root", addresses, who)
	default:
		e.add("api", Warning, "join a secure cluster with a join token, or set acl { enabled = true } on every agent",
			"the API on %s is open unless the servers have ACLs on: %s can then run anything as root", addresses, who)
	}
}

func isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return !net.ParseIP(host).IsLoopback()
}
