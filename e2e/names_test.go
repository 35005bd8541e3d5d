//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// askAgent asks the agent's DNS port, and returns the answer's data or its failure.
func askAgent(name string, kind uint16) string {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), "127.0.0.1:8600")
	if err != nil {
		return err.Error()
	}
	var data []string
	for _, record := range reply.Answer {
		data = append(data, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	return strings.Join(data, ", ") + " " + dns.RcodeToString[reply.Rcode]
}

func awaitAnswer(t *testing.T, name string, kind uint16, want string) {
	t.Helper()
	testkit.Eventually(t, name, func() error {
		got := askAgent(name, kind)
		return harness.Want(got == want, "the answer is %q, and not %q", got, want)
	})
}

func TestAServiceNameBelongsToOneNamespace(t *testing.T) {
	sealed.Need(t, "/usr/lib/cni/bridge")
	if !harness.Enter(t) {
		return
	}
	networks := harness.Dir(t)
	testkit.Must(t, os.WriteFile(networks+"/lab.conflist", []byte(`{"cniVersion": "0.4.0", "name": "lab", "plugins": [
		{"type": "bridge", "bridge": "lab0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.77.0.0/24"}}]}`), 0o644))
	y := newYard(t, harness.Options{Config: fmt.Sprintf("ports { dns = 8600 }\nclient {\ncni_config_dir = %q\n}", networks)})
	database := func(namespace, address string) harness.Result {
		y.Must("namespace", "apply", namespace)
		job := bridgeJob(namespace, "db", fmt.Sprintf("service {\nname = \"db\"\naddress = %q\nport = 5432\nweights { passing = 7 }\n}", address))
		return y.Run("job", "run", "-detach", harness.File(t, "db.hcl", job))
	}
	const prod, staging = "192.0.2.1", "192.0.2.2"
	if first := database("prod", prod); first.Code != 0 || strings.Contains(first.Output(), "taken first") {
		t.Fatal(first.Output())
	}
	harness.Contains(t, database("dev", staging).Output(), `"db" was taken first by the namespace "prod"`, "db.service.dev.ns.consul")
	awaitAnswer(t, "db.service.dev.ns.consul", dns.TypeA, staging+" NOERROR")
	awaitAnswer(t, "db.service.consul", dns.TypeA, prod+" NOERROR")

	const template = "template {\ndata = \"{{ range service `db` }}{{ .Address }};{{ end }}\"\ndestination = \"local/db\"\nchange_mode = \"noop\"\n}"
	askers := map[string]string{}
	for _, namespace := range []string{"dev", "default"} {
		for name, mode := range map[string]string{"bridged": "bridge", "plain": "host", "lab": "cni/lab"} {
			y.submit(fmt.Sprintf("job %q {\nnamespace = %q\ngroup \"g\" {\nnetwork { mode = %q }\n%s}\n}", name, namespace, mode, shellTask("t", "exec", idle, "", template)))
			askers[runningIn(t, y.Agent, namespace, name).ID] = namespace
		}
	}
	expect := func(want map[string]string) {
		t.Helper()
		for id, namespace := range askers {
			testkit.Eventually(t, "the answer in "+namespace, func() error {
				const script = "echo $(getent ahostsv4 db.service.consul. | cut -d' ' -f1 | sort -u) $(cat local/db)"
				got := strings.TrimSpace(y.Run("alloc", "exec", "-namespace", namespace, id, "/bin/sh", "-c", script).Output())
				return harness.Want(got == want[namespace], "allocation %s got %q, and not %q", id, got, want[namespace])
			})
		}
	}
	expect(map[string]string{"dev": staging + " " + staging + ";", "default": prod + " " + prod + ";"})

	// Neither's callers go to the other while its instances are away.
	y.Must("job", "stop", "-detach", "-namespace", "dev", "db")
	expect(map[string]string{"default": prod + " " + prod + ";"})
	y.Must("job", "start", "-detach", "-namespace", "dev", "db")
	y.Must("job", "stop", "-detach", "-namespace", "prod", "db")
	expect(map[string]string{"dev": staging + " " + staging + ";"})
	y.Must("job", "stop", "-detach", "-purge", "-namespace", "prod", "db")
	awaitAnswer(t, "db.service.consul", dns.TypeA, staging+" NOERROR")

	reversed, _ := dns.ReverseAddr(sealed.HostIP)
	_, port, _ := net.SplitHostPort(y.RPC)
	awaitAnswer(t, "db.service.consul", dns.TypeSRV, "1 7 5432 c0000202.addr.dc1.consul. NOERROR")
	awaitAnswer(t, "nomad.service.consul", dns.TypeA, sealed.HostIP+" NOERROR")
	awaitAnswer(t, "_nomad._rpc.service.consul", dns.TypeSRV, "1 1 "+port+" c6120001.addr.dc1.consul. NOERROR")
	awaitAnswer(t, "nomad-client.service.consul", dns.TypeA, sealed.HostIP+" NOERROR")
	awaitAnswer(t, reversed, dns.TypePTR, y.Name+".node.dc1.consul. NOERROR")
}
