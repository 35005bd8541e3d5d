package doctor

import (
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const closeAPI = "set secure = true on a new cluster or a single server, or else acl { enabled = true } on every agent"

// access reports an API that anyone who reaches it may use.
func (e *inspection) access() {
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
		e.add("api", Warning, closeAPI,
			"with this configuration the API on %s is open: %s can run anything as root", addresses, who)
	default:
		e.add("api", Warning, "join a secure cluster with a join token, or set acl { enabled = true } on every agent",
			"the API on %s is open unless the servers have ACLs on: %s can then run anything as root", addresses, who)
	}
}

// accessOfRunningAgent asks the agent on the usual port for its nodes, with no token. It reports whether that settled it.
func (e *inspection) accessOfRunningAgent() bool {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(e.Ports.HTTP))
	if listenerOf(address) != "caravan" {
		return false
	}
	// Nothing secret is sent, so its certificate does not matter.
	client := &http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	for _, scheme := range []string{"https", "http"} {
		response, err := client.Get(scheme + "://" + address + "/v1/nodes?per_page=1")
		if err != nil {
			continue
		}
		response.Body.Close()
		switch response.StatusCode {
		case http.StatusForbidden:
			e.add("api", OK, "", "the running agent asks for a token on %s", address)
			return true
		case http.StatusOK:
			e.add("api", Warning, closeAPI,
				"the running agent's API on %s is open: whoever can connect to it can run anything as root", address)
			return true
		}
	}
	e.add("api", Warning, "run doctor with the agent's -config",
		"the running agent does not say on %s whether it asks for a token", address)
	return true
}

func isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return !net.ParseIP(host).IsLoopback()
}
