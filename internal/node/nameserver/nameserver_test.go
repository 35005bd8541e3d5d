package nameserver

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func serve(t *testing.T, s *Server, address string) {
	udp, err := net.ListenPacket("udp", address)
	testkit.Must(t, err)
	tcp, err := net.Listen("tcp", address)
	testkit.Must(t, err)
	go s.Serve(t.Context(), udp, tcp)
}

// ask returns the data of the answer's records and the extra ones, or the name of its failure.
func ask(t *testing.T, network, address, name string, kind uint16) string {
	reply, _, err := (&dns.Client{Net: network, Timeout: testkit.Patience}).Exchange(new(dns.Msg).SetQuestion(name+".", kind), address)
	testkit.Must(t, err)
	if reply.Truncated {
		return "truncated"
	} else if reply.Rcode != dns.RcodeSuccess {
		return dns.RcodeToString[reply.Rcode]
	}
	var data []string
	for _, record := range append(reply.Answer, reply.Extra...) {
		data = append(data, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	return strings.Join(slices.Sorted(slices.Values(data)), ", ")
}

func TestNames(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	upstream, err := net.ListenPacket("udp", "127.0.0.53:53")
	testkit.Must(t, err)
	go func() {
		_ = dns.ActivateAndServe(nil, upstream, dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
			reply := new(dns.Msg).SetReply(r)
			reply.Answer = appendAddress(nil, r.Question[0].Name, dns.TypeA, "192.0.2.1")
			_ = w.WriteMsg(reply)
		}))
	}()
	resolvConf := filepath.Join(t.TempDir(), "resolv.conf")
	testkit.Must(t, os.WriteFile(resolvConf, []byte("nameserver 127.0.0.54\nnameserver 127.0.0.53\n"), 0o644))

	instance := func(name, datacenter, address string, tags ...string) model.DirectoryInstance {
		parsed, _ := mesh.ParseName(name, "")
		return model.DirectoryInstance{
			MeshName: parsed, Datacenter: datacenter, Address: address, Port: 80, Tags: tags,
			Unhealthy: slices.Contains(tags, "sick"),
		}
	}
	d := &model.Directory{
		Nodes: []model.DirectoryNode{
			{Name: "One.lan", Datacenter: "east", Address: "10.0.0.1"}, {Name: "two", Datacenter: "west", Address: "10.0.0.2"},
		},
		Instances: []model.DirectoryInstance{
			instance("web", "east", "10.0.0.1", "v1.2"), instance("web", "west", "10.0.0.2"), instance("web", "west", "10.0.0.3", "sick"),
			instance("web", "west", "2001:db8::1"),
			instance("db", "east", "10.0.1.1"), instance("team/db", "east", "10.0.1.2"), instance("team/only", "east", "10.0.1.3"),
			instance("down", "east", "10.0.0.9", "sick"), instance("alias", "east", "db.example.com"),
		},
	}
	d.Instances[4].MeshAddress = "10.0.1.1:20000"
	d.Instances = append(d.Instances, instance("heavy", "east", "10.0.2.1"))
	d.Instances[len(d.Instances)-1].Weight = new(7)
	// None of these may take a name from its holder.
	d.Instances = append(d.Instances, instance("team/queue", "east", "10.0.9.1"), instance("team/nomad", "east", "10.0.9.2"),
		instance("team/v1.2.web", "east", "10.0.9.3"))
	d.SharedNames = map[string][]string{"db": {"default", "team"}, "queue": {"default", "team"}}
	d.Agents = []model.DirectoryInstance{{MeshName: model.MeshName{Name: "nomad"}, Address: "10.0.3.1", Port: 4646}}
	d.NodeService, d.Nodes[1].HTTPAddr = "nomad-client", "10.0.0.2:4646"
	for i := range 60 {
		d.Instances = append(d.Instances, instance("big", "east", fmt.Sprint("10.1.0.", i)))
	}
	s, closed := New(Options{ResolvConf: resolvConf}), New(Options{})
	s.SetDirectory(d)
	serve(t, s, "127.0.0.1:8600")
	serve(t, closed, "127.0.0.1:8601")
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"WEB.service.consul", dns.TypeA, "10.0.0.1, 10.0.0.2"},
		{"web.service.consul", dns.TypeAAAA, "2001:db8::1"},
		{"web.service.consul", dns.TypeMX, ""},
		{"v1.2.web.service.consul", dns.TypeA, "10.0.0.1"},
		{"web.service.west.consul", dns.TypeA, "10.0.0.2"},
		{"web.service.dc1.consul", dns.TypeA, "10.0.0.1, 10.0.0.2"},
		{"_web._tcp.service.east.consul", dns.TypeSRV, "1 1 80 0a000001.addr.east.consul., 10.0.0.1"},
		{"0a000001.addr.east.consul", dns.TypeA, "10.0.0.1"},
		{"db.service.consul", dns.TypeA, "10.0.1.1"},
		{"db.service.team.ns.consul", dns.TypeA, "10.0.1.2"},
		{"db.service.team.ns.east.dc.consul", dns.TypeA, "10.0.1.2"},
		{"db.service.team.ns.west.dc.consul", dns.TypeA, "NXDOMAIN"},
		{"queue.service.consul", dns.TypeA, "NXDOMAIN"},
		{"heavy.service.consul", dns.TypeSRV, "1 7 80 0a000201.addr.east.consul., 10.0.2.1"},
		{"nomad.service.consul", dns.TypeA, "10.0.3.1"},
		{"_nomad-client._http.service.consul", dns.TypeSRV, "1 1 4646 0a000002.addr.west.consul., 10.0.0.2"},
		{"2.0.0.10.in-addr.arpa", dns.TypePTR, "two.node.west.consul."},
		{"3.1.0.10.in-addr.arpa", dns.TypePTR, "only.service.consul."},
		{"9.9.9.10.in-addr.arpa", dns.TypePTR, "192.0.2.1"},
		{"consul", dns.TypeSOA, "ns.consul. hostmaster.consul. 1 3600 600 86400 0"},
		{"db.service.nomad", dns.TypeA, "10.0.1.1"},
		{"db.team.service.nomad", dns.TypeA, "10.0.1.2"},
		{"only.service.nomad", dns.TypeA, "10.0.1.3"},
		{"one.lan.node.consul", dns.TypeA, "10.0.0.1"},
		{"two.node.east.consul", dns.TypeA, "NXDOMAIN"},
		{"down.service.consul", dns.TypeA, "NXDOMAIN"},
		{"nope.consul", dns.TypeA, "NXDOMAIN"},
		{"db.virtual.consul", dns.TypeA, mesh.VirtualAddress(model.MeshName{Name: "db"}).String()},
		{"web.virtual.consul", dns.TypeA, "NXDOMAIN"},
		{"alias.service.consul", dns.TypeA, "192.0.2.1, db.example.com."},
		{"example.com", dns.TypeA, "192.0.2.1"},
		{"big.service.consul", dns.TypeA, "truncated"},
	} {
		if got := ask(t, "udp", "127.0.0.1:8600", c.name, c.kind); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.name, dns.TypeToString[c.kind], got, c.want)
		}
	}
	if got := strings.Count(ask(t, "tcp", "127.0.0.1:8600", "big.service.consul", dns.TypeA), "10.1."); got != 60 {
		t.Errorf("over TCP: got %d addresses, want 60", got)
	}
	if got := ask(t, "udp", "127.0.0.1:8601", "example.com", dns.TypeA); got != "REFUSED" {
		t.Errorf("a server with no resolvers answers another name with %q", got)
	}
	s.SetConsul("127.0.0.53:53")
	if got := ask(t, "udp", "127.0.0.1:8600", "web.service.consul", dns.TypeA); got != "192.0.2.1" {
		t.Errorf("with a real Consul: got %q", got)
	}
}
