package nameserver

import (
	"cmp"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

// zone is a directory, by lower-case name.
type zone struct {
	services map[string][]*model.DirectoryInstance
	// holders are the namespaces that have each name, the first to take it first. The agents' is empty.
	holders     map[string][]string
	nodes       map[string][]*model.DirectoryNode
	datacenters map[string]bool
	// sleepers have a virtual address with no instance.
	sleepers map[string]bool
	reverse  func() map[string]string
	members  func() *members
}

func newZone(d *model.Directory) *zone {
	z := &zone{
		services: map[string][]*model.DirectoryInstance{}, holders: map[string][]string{},
		nodes: map[string][]*model.DirectoryNode{}, datacenters: map[string]bool{},
		reverse: sync.OnceValue(func() map[string]string { return reverseNames(d) }),
		members: sync.OnceValue(func() *members { return newMembers(d.Members) }),
	}
	z.sleepers = map[string]bool{}
	for _, sleeper := range d.Sleepers {
		z.sleepers[strings.ToLower(sleeper.Name)] = true
	}
	for i := range d.Agents {
		z.add(&d.Agents[i])
	}
	for i, node := range d.Nodes {
		name := strings.ToLower(node.Name)
		z.nodes[name] = append(z.nodes[name], &d.Nodes[i])
		z.datacenters[strings.ToLower(node.Datacenter)] = true
		if http, err := netip.ParseAddrPort(node.HTTPAddr); err == nil && d.NodeService != "" {
			z.add(&model.DirectoryInstance{
				MeshName: model.MeshName{Name: d.NodeService}, Datacenter: node.Datacenter, Tags: []string{"http"},
				Address: http.Addr().String(), Port: int(http.Port()),
			})
		}
	}
	for name, namespaces := range d.SharedNames {
		z.holders[name] = append(z.holders[name], namespaces...)
	}
	for _, gateway := range d.Gateways { // which has a virtual address as one that sleeps does
		z.sleepers[strings.ToLower(gateway.Name)] = true
	}
	for i := range d.Instances {
		z.add(&d.Instances[i])
	}
	return z
}

func (z *zone) add(instance *model.DirectoryInstance) {
	name := strings.ToLower(instance.Name)
	z.services[name] = append(z.services[name], instance)
	if !slices.Contains(z.holders[name], instance.Namespace) {
		z.holders[name] = append(z.holders[name], instance.Namespace)
	}
}

// question is SUBJECT.KIND[.NAMESPACE.ns][.DATACENTER[.dc]].DOMAIN, taken apart.
type question struct {
	dns.Question
	subject                             []string
	kind, namespace, datacenter, domain string
	// callsFrom reports whether the asker is a task of a namespace.
	callsFrom func(namespace string) bool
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
		isNamespace := i+1 < len(labels) && labels[i+1] == "ns"
		if !isNamespace && (label == "service" || label == "node" || label == "addr" || label == "virtual") {
			q.subject, q.kind = labels[:i], label
			q.readScope(labels[i+1:])
			break
		}
	}
	return q, q.domain == "consul" || q.domain == "nomad"
}

// readScope takes pairs such as "prod.ns" and "east.dc", or a datacenter alone.
func (q *question) readScope(labels []string) {
	for pair := range slices.Chunk(labels, 2) {
		if len(pair) == 2 && pair[1] == "ns" {
			q.namespace = pair[0]
		} else if q.datacenter == "" {
			q.datacenter = pair[0]
		}
	}
}

// maxAnswers bounds a reply. A larger service gives a different sample each time.
const maxAnswers = 256

// answer fills in a reply, and reports whether the name exists.
func (z *zone) answer(q question, reply *dns.Msg) bool {
	if strings.EqualFold(q.Name, q.domain+".") {
		if q.Qtype == dns.TypeSOA {
			reply.Answer = []dns.RR{authority(q.domain)}
		}
		return true
	}
	if len(q.subject) == 0 {
		return q.kind != "" // a name above others exists, and has no records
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
		found := slices.DeleteFunc(slices.Clone(z.nodes[strings.Join(q.subject, ".")]), func(n *model.DirectoryNode) bool {
			return !z.within(q, n.Datacenter)
		})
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
	name := model.MeshName{Namespace: q.namespace, Name: strings.Join(q.subject, ".")}
	inMesh := func(i *model.DirectoryInstance) bool { return i.MeshAddress != "" }
	if !z.sleepers[name.Name] && !slices.ContainsFunc(z.services[name.Name], inMesh) {
		return false
	}
	reply.Answer = appendAddress(reply.Answer, q.Name, q.Qtype, mesh.VirtualAddress(name).String())
	return true
}

// within reports whether a datacenter is the one asked for. A name that no node
// has is taken for the Consul datacenter that the whole cluster used to be in.
func (z *zone) within(q question, datacenter string) bool {
	return q.datacenter == "" || !z.datacenters[q.datacenter] || strings.EqualFold(q.datacenter, datacenter)
}

func (z *zone) instances(q question) []*model.DirectoryInstance {
	last := len(q.subject) - 1
	name, tag, namespace := q.subject[last], strings.Join(q.subject[:last], "."), q.namespace
	whole := strings.Join(q.subject, ".")
	switch {
	case last == 1 && strings.HasPrefix(name, "_") && strings.HasPrefix(tag, "_"): // RFC 2782
		name, tag = tag[1:], name[1:]
		if tag == "tcp" || tag == "udp" {
			tag = ""
		}
	case q.domain == "nomad" && slices.ContainsFunc(z.holders[tag], func(holder string) bool { return strings.EqualFold(holder, name) }):
		name, tag, namespace = tag, "", name
	case z.holders[name] == nil: // else a name with a dot could take another's tagged name
		name, tag = whole, ""
	}
	matches := strings.EqualFold
	if namespace == "" {
		// Namespaces may differ by case alone.
		namespace, matches = z.namespaceFor(q, name), func(a, b string) bool { return a == b }
	}
	return slices.DeleteFunc(slices.Clone(z.services[name]), func(i *model.DirectoryInstance) bool {
		tagged := tag == "" || slices.ContainsFunc(i.Tags, func(t string) bool { return strings.EqualFold(t, tag) })
		return i.Unhealthy || !tagged || !z.within(q, i.Datacenter) || !matches(namespace, i.Namespace)
	})
}

// namespaceFor returns the asker's own namespace if that has the name, and else the first that took it.
func (z *zone) namespaceFor(q question, name string) string {
	holders := z.holders[name]
	if len(holders) == 0 {
		return ""
	}
	if own := slices.IndexFunc(holders[1:], q.callsFrom); own >= 0 {
		return holders[1+own]
	}
	return holders[0]
}

func authority(domain string) dns.RR {
	domain += "."
	return &dns.SOA{
		Hdr: header(domain, dns.TypeSOA), Ns: "ns." + domain, Mbox: "hostmaster." + domain, Serial: 1, Refresh: 3600, Retry: 600,
		Expire: 86400,
	}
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
	weight := uint16(1)
	if instance.Weight != nil {
		weight = uint16(min(max(*instance.Weight, 0), math.MaxUint16))
	}
	if _, valid := dns.IsDomainName(target); valid {
		reply.Answer = append(reply.Answer,
			&dns.SRV{Hdr: header(q.Name, dns.TypeSRV), Priority: 1, Weight: weight, Port: uint16(instance.Port), Target: target})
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
