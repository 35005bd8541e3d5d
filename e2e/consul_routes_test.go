package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestTheRealConsulCLIGetsWhatConsulGivesIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	real, _ := startRealConsul(t)
	real("kv", "delete", "ready")
	agent := harness.Start(t, harness.Options{ServerOnly: true})
	export := harness.File(t, "keys.json", `[{"key": "in/a", "flags": 7, "value": "AP8="}, {"key": "in/", "flags": 0, "value": ""}]`)
	for _, command := range []string{
		"get app/none", "get -keys", "put app/name shop", "put -flags=42 app/db/host db1", "put app/é?#% odd", "put app/empty", "get app/name", "get app/é?#%",
		"get -recurse app/", "get -keys app/", "get -keys -separator= app", "get -base64 app/name", "put -cas -modify-index=1 app/name lost",
		"delete -cas -modify-index=1 app/name", "import @" + export, "export", "delete app/none", "delete -recurse app/db", "get -recurse -base64", "delete -recurse /", "export",
	} {
		args := append([]string{"kv"}, strings.Fields(command)...)
		want := harness.Exec(t, []string{"CONSUL_HTTP_ADDR=" + realConsulAddress, "CONSUL_HTTP_TOKEN=" + realConsulToken}, "", "consul", args...)
		if got := harness.Exec(t, []string{"CONSUL_HTTP_ADDR=" + agent.URL}, "", "consul", args...); got != want {
			t.Errorf("consul kv %s: got %+v, want %+v", command, got, want)
		}
	}

	agent.Must("kv", "import", export)
	agent.Must("kv", "put", "app/name", "shop")
	agent.Restart()
	harness.Contains(t, agent.Must("kv", "get", "-base64", "in/a")+agent.Must("kv", "list"), "AP8=\napp/name\nin/\nin/a\n")
	const index = "X-Consul-Index"
	harness.Contains(t, afterChange(t, agent, "/v1/kv/new?raw", index, func() { agent.Must("kv", "put", "new", "made") }), "made")
	if left := afterChange(t, agent, "/v1/kv/in/?keys", index, func() { agent.Must("kv", "delete", "in/a") }); strings.TrimSpace(left) != `["in/"]` {
		t.Errorf("the keys left are %s", left)
	}
	expectAnswer(t, agent, "PUT", "/v1/kv/big", strings.Repeat("x", 512<<10+1), 413, "limit")
	expectAnswer(t, agent, "PUT", "/v1/kv/a?acquire=x", "", 500, "invalid session")
}

// lookUp returns the sorted data of a question's answers.
func lookUp(network, name string, kind uint16) string {
	answer, _, err := (&dns.Client{Net: network}).Exchange(new(dns.Msg).SetQuestion(name+".", kind), "127.0.0.1:8600")
	if err != nil {
		return err.Error()
	}
	var found []string
	for _, record := range answer.Answer {
		if srv, ok := record.(*dns.SRV); ok {
			found = append(found, fmt.Sprint(srv.Port))
		} else {
			found = append(found, dns.Field(record, 1))
		}
	}
	slices.Sort(found)
	return fmt.Sprint(dns.RcodeToString[answer.Rcode], found)
}

func TestANodeOpensConsulsPortsForProgramsThatExpectThem(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, node := serverAndNode(t, harness.Options{Name: "worker", Config: "ports {\nconsul_http = 8500\ndns = 8600\n}"})
	consul, port := peerAt(t, "consul", "CONSUL_HTTP_ADDR="), harness.At(t, "http://127.0.0.1:8500")
	listener, err := net.Listen("tcp", ":7001")
	testkit.Must(t, err)
	defer listener.Close()
	service := func(label, more string) string {
		return fmt.Sprintf("service {\nname = \"db\"\nport = %[1]q\ntags = [%[1]q]\n%s\ncheck {\ntype = \"tcp\"\ninterval = \"1s\"\ntimeout = \"5s\"\n}\n}", label, more)
	}
	harness.Contains(t, afterChange(t, port, "/v1/catalog/services", "X-Consul-Index", func() {
		server.Submit(groupJob("db", "service", "network {\nport \"up\" { static = 7001 }\nport \"down\" { static = 7002 }\n}", service("up", ""), service("down", ""),
			"service {\nname = \"six\"\naddress = \"fd00::6\"\nport = \"up\"\n}", scriptTask("t", "exec sleep 600")))
	}), `"db"`)
	awaitText(t, bodyOf(port, "/v1/health/service/db?passing"), `"Port":7001`)
	for path, want := range map[string][2]string{
		"health/service/db?passing":                   {"7001", `"Port":7002`},
		"health/service/db?tag=down":                  {`"critical"`, `"Port":7001`},
		"health/service/db?filter=Service.Port==7002": {"7002", `"Port":7001`},
		"health/state/critical":                       {`"down"`, `"up"`},
		"health/node/worker":                          {"serfHealth", "warning"},
		"health/checks/db":                            {`"Type":"tcp"`, "serfHealth"},
		"catalog/service/db?tag=up":                   {`"ServicePort":7001`, `"ServicePort":7002`},
		"catalog/node/worker":                         {`"Service":"six"`, "null"},
		"agent/self":                                  {`"NodeName":"worker"`, "null"},
		"status/leader":                               {server.RPC, node.RPC},
	} {
		if got := expectAnswer(t, port, "GET", "/v1/"+path, "", 200, want[0]); strings.Contains(got.Body, want[1]) {
			t.Errorf("%s has %s: %s", path, want[1], got.Body)
		}
	}
	expectAnswer(t, port, "GET", "/v1/jobs", "", 501, "not implemented")
	harness.Contains(t, consul("catalog", "nodes", "-service=db")+consul("catalog", "services", "-tags")+consul("catalog", "datacenters"), "worker", "down,up", "dc1")

	here := "NOERROR[" + sealed.HostIP + "]"
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"db.service.consul", dns.TypeA, here}, {"up.db.service.dc1.consul", dns.TypeA, here}, {"DB.service.nomad", dns.TypeA, here}, {"worker.node.consul", dns.TypeA, here},
		{"db.service.consul", dns.TypeSRV, "NOERROR[7001]"}, {"six.service.consul", dns.TypeAAAA, "NOERROR[fd00::6]"},
		{"down.db.service.consul", dns.TypeA, "NXDOMAIN[]"}, {"none.service.consul", dns.TypeA, "NXDOMAIN[]"},
	} {
		for _, network := range []string{"udp", "tcp"} {
			awaitText(t, func() string { return c.name + " " + lookUp(network, c.name, c.kind) }, c.want)
		}
	}
	listener.Close()
	awaitText(t, func() string { return lookUp("udp", "db.service.consul", dns.TypeSRV) }, "[]")
}

func TestADevAgentOpensConsulsPortsOnlyWhenTheyAreFree(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.Spawn(t, nil, harness.Binary(), "agent", "-dev", "-node", "first")
	first.WaitLog("node registered")
	second := harness.Spawn(t, nil, harness.Binary(), "agent", "-dev", "-config", harness.File(t, "ports.hcl", "ports {\nhttp = 5646\nrpc = 5647\nserf = 5648\n}"))
	second.WaitLog("node registered")
	expectAnswer(t, harness.At(t, "http://127.0.0.1:8500"), "GET", "/v1/catalog/nodes", "", 200, `"Node":"first"`)
	awaitText(t, func() string { return lookUp("udp", "first.node.consul", dns.TypeA) }, "127.0.0.1")
}
