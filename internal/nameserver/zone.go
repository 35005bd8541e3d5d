package nameserver

import (
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"caravan/internal/mesh"
	"caravan/internal/model"
)

// zone is a directory, by lower-case name.
type zone struct {
	services    map[string][]*model.DirectoryInstance
	nodes       map[string][]*model.DirectoryNode
	datacenters map[string]bool
}

func newZone(d *model.Directory) *zone {
	z := &zone{map[string][]*model.DirectoryInstance{}, map[string][]*model.DirectoryNode{}, map[string]bool{}}
	for i := range d.Instances {
		name := strings.ToLower(d.Instances[i].Name)
		z.services[name] = append(z.services[name], &d.Instances[i])
	}
	for i := range d.Nodes {
		name := strings.ToLower(d.Nodes[i].Name)
		z.nodes[name] = append(z.nodes[name], &d.Nodes[i])
		z.datacenters[strings.ToLower(d.Nodes[i].Datacenter)] = true
	}
	return z
}

// question is SUBJECT.KIND[.SCOPE].DOMAIN, taken apart.
type question struct {
	dns.Question
	subject, scope []string
	kind, domain   string
}

// parse reports false for a name outside "consul" and "nomad".
func parse(asked dns.Question) (q question, ours bool) {
	q.Question = asked
	labels := dns.SplitDomainName(strings.ToLower(asked.Name))
	if len(labels) == 0 {
		return q, false
	}
	labels, q.domain = labels[:len(labels)-1], labels[len(labels)-1]
	for i, label := range slices.Backward(labels) {
		if label == "service" || label == "node" || label == "addr" || label == "virtual" {
			q.subject, q.kind, q.scope = labels[:i], label, labels[i+1:]
			break
		}
	}
	return q, q.domain == "consul" || q.domain == "nomad"
}

// maxAnswers bounds a reply. A larger service gives a different sample each time.
const maxAnswers = 256

// answer fills in a reply, and reports whether the name exists.
func (z *zone) answer(q question, reply *dns.Msg) bool {
	if len(q.subject) == 0 {
		return q.kind != "" || q.Name == q.domain+"." // a name above others exists, and has no records
	}
	switch q.kind {
	case "service":
		found := z.instances(q)
		rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
		for _, instance := range found[:min(len(found), maxAnswers)] {
			answerInstance(q, instance, reply)
		}
		reply.Answer, reply.Extra = dns.Dedup(reply.Answer, nil), dns.Dedup(reply.Extra, nil)
		return len(found) > 0
	case "node":
		found := slices.DeleteFunc(slices.Clone(z.nodes[strings.Join(q.subject, ".")]), func(n *model.DirectoryNode) bool { return !z.within(q, n.Datacenter) })
		for _, node := range found {
			reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, node.Address)
		}
		return len(found) > 0
	case "addr":
		bytes, _ := hex.DecodeString(q.subject[0])
		address, ok := netip.AddrFromSlice(bytes)
		if ok {
			reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, address.String())
		}
		return ok
	}
	name := model.MeshName{Name: strings.Join(q.subject, ".")}
	if len(q.scope) >= 2 && q.scope[1] == "ns" {
		name.Namespace = q.scope[0]
	}
	if !slices.ContainsFunc(z.services[name.Name], func(i *model.DirectoryInstance) bool { return i.MeshAddress != "" }) {
		return false
	}
	reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, mesh.VirtualAddress(name).String())
	return true
}

// within reports whether a datacenter is the one asked for. A name that no node
// has is taken for the Consul datacenter that the whole cluster used to be in.
func (z *zone) within(q question, datacenter string) bool {
	return len(q.scope) == 0 || !z.datacenters[q.scope[0]] || strings.EqualFold(q.scope[0], datacenter)
}

func (z *zone) instances(q question) []*model.DirectoryInstance {
	last := len(q.subject) - 1
	name, tag, namespace := q.subject[last], strings.Join(q.subject[:last], "."), ""
	whole := strings.Join(q.subject, ".")
	switch {
	case last == 1 && strings.HasPrefix(name, "_") && strings.HasPrefix(tag, "_"): // RFC 2782
		if name, tag = tag[1:], name[1:]; tag == "tcp" || tag == "udp" {
			tag = ""
		}
	case z.services[whole] != nil:
		name, tag = whole, ""
	case q.domain == "nomad" && slices.ContainsFunc(z.services[tag], func(i *model.DirectoryInstance) bool { return strings.EqualFold(i.Namespace, name) }):
		name, tag, namespace = tag, "", name
	}
	all := z.services[name]
	// Consul's names span namespaces. Nomad's do not, so namesakes are never mixed.
	if q.domain == "nomad" && namespace == "" && slices.ContainsFunc(all, func(i *model.DirectoryInstance) bool { return i.Namespace != all[0].Namespace }) {
		namespace = "default"
	}
	return slices.DeleteFunc(slices.Clone(all), func(i *model.DirectoryInstance) bool {
		tagged := tag == "" || slices.ContainsFunc(i.Tags, func(t string) bool { return strings.EqualFold(t, tag) })
		return i.Unhealthy || !tagged || !z.within(q, i.Datacenter) || namespace != "" && !strings.EqualFold(namespace, i.Namespace)
	})
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET} // a TTL of 0, since instances come and go
}

func answerInstance(q question, instance *model.DirectoryInstance, reply *dns.Msg) {
	if q.Qtype != dns.TypeSRV {
		reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, instance.Address)
		return
	}
	target := dns.Fqdn(instance.Address)
	if address, err := netip.ParseAddr(instance.Address); err == nil {
		target = hex.EncodeToString(address.Unmap().AsSlice()) + ".addr." + cmp.Or(instance.Datacenter, "dc1") + "." + q.domain + "."
		reply.Extra = appendAddress(reply.Extra, target, dns.TypeANY, instance.Address)
	}
	if _, valid := dns.IsDomainName(target); valid {
		reply.Answer = append(reply.Answer, &dns.SRV{Hdr: header(q.Name, dns.TypeSRV), Priority: 1, Weight: 1, Port: uint16(instance.Port), Target: target})
	}
}

// appendAddress adds the record of an address, if it is of the kind asked for. A host name becomes an alias.
func appendAddress(records []dns.RR, name string, kind uint16, text string) []dns.RR {
	address, err := netip.ParseAddr(text)
	_, isName := dns.IsDomainName(text)
	switch address = address.Unmap(); {
	case len(records) > 0 && records[0].Header().Rrtype == dns.TypeCNAME: // an alias stands alone
	case err != nil && isName && len(records) == 0:
		return []dns.RR{&dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.Fqdn(text)}}
	case address.Is4() && (kind == dns.TypeA || kind == dns.TypeANY):
		return append(records, &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()})
	case address.Is6() && (kind == dns.TypeAAAA || kind == dns.TypeANY):
		return append(records, &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()})
	}
	return records
}
