package nameserver

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"caravan/internal/model"
)

// reverseNames returns what each address's PTR record names: as in Consul, a node, or else a service.
func reverseNames(d *model.Directory) map[string]string {
	names := map[string]string{}
	add := func(address, target string) {
		ip, err := netip.ParseAddr(address)
		if err != nil || ip.IsLoopback() {
			return
		}
		reversed, _ := dns.ReverseAddr(ip.String())
		if _, valid := dns.IsDomainName(target); valid && names[reversed] == "" {
			names[reversed] = target
		}
	}
	for _, node := range d.Nodes {
		add(node.Address, node.Name+".node."+cmp.Or(node.Datacenter, "dc1")+".consul.")
	}
	for _, instance := range d.Instances {
		if d.SharedNames[strings.ToLower(instance.Name)] == nil {
			add(instance.Address, instance.Name+".service.consul.")
		} else {
			add(instance.Address, instance.Name+".service."+instance.Namespace+".ns.consul.")
		}
	}
	return names
}

// pointer answers a reverse lookup, or returns nil if the address is not the cluster's.
func (z *zone) pointer(request *dns.Msg) *dns.Msg {
	name := request.Question[0].Name
	target := z.reverse()[strings.ToLower(name)]
	if target == "" {
		return nil
	}
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	reply.Answer = []dns.RR{&dns.PTR{Hdr: header(name, dns.TypePTR), Ptr: target}}
	return reply
}
