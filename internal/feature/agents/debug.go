package agents

import (
	"cmp"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	runtimeprofile "runtime/pprof"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
)

func profile(c *httpapi.Call) (any, error) {
	if !c.Config.ACL.Enabled && !c.Config.EnableDebug {
		return nil, httpapi.Needs("enable_debug, which profiles need while ACLs are off")
	}
	name, r := c.Param("name"), c.Request.Clone(c.Context())
	c.Query.Set("seconds", cmp.Or(strings.TrimLeft(c.Query.Get("seconds"), "0"), "1"))
	handler := map[string]http.HandlerFunc{"profile": pprof.Profile, "trace": pprof.Trace, "cmdline": commandLine}[name]
	if handler == nil {
		if runtimeprofile.Lookup(name) == nil {
			return nil, fault.NotFound("RPC Error:: 404,Pprof profile not found profile: %s", name)
		}
		c.Query.Del("seconds")
		handler = pprof.Handler(name).ServeHTTP
	}
	r.URL.RawQuery = c.Query.Encode()
	handler(c.Writer, r)
	return nil, nil
}

// commandLine gives the program and its command only, since flags may hold a key or a token.
func commandLine(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("caravan\x00agent")) }

type hostAnswer struct {
	AgentID  string
	HostData map[string]any
}

// describeHost leaves out the environment, which Nomad gives, since it may hold any secret.
func describeHost(c *httpapi.Call) (any, error) {
	if !c.Config.ACL.Enabled && !c.Config.EnableDebug {
		return nil, httpapi.Needs("enable_debug, which the host's details need while ACLs are off")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var network []map[string]string
	for _, link := range interfaces {
		addresses, _ := link.Addrs() // a link may have gone meanwhile
		for _, address := range addresses {
			network = append(network, map[string]string{"name": link.Name, "address": address.String(), "flags": link.Flags.String()})
		}
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf") // not every system has these
	hosts, _ := os.ReadFile("/etc/hosts")
	id := c.Config.Name + "." + c.Config.Region
	if c.Query.Get("node_id") != "" {
		id = c.Query.Get("node_id")
	}
	return hostAnswer{AgentID: id, HostData: map[string]any{
		"OS": runtime.GOOS + " " + runtime.GOARCH, "Network": network, "ResolvConf": string(resolver), "Hosts": string(hosts),
	}}, nil
}
