//go:build linux

package network

import (
	"encoding/binary"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Of linux/netfilter/nfnetlink_conntrack.h, and the filter's flag from nf_conntrack_netlink.c.
const (
	ctaFilter          = 25
	ctaFilterOrigFlags = 1
	filterByProtocol   = 1 << 3
)

// flow is a tracked one: where its packets were sent, and who answers them.
type flow struct{ destination, replier netip.AddrPort }

// deleteUDPFlows has the kernel list only those of UDP. The netlink library would fetch and decode the whole table.
func deleteUDPFlows(family uint8, doomed func(flow) bool) error {
	request := func(operation, flags int) *nl.NetlinkRequest {
		r := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|operation, flags)
		r.AddData(&nl.Nfgenmsg{NfgenFamily: family, Version: nl.NFNETLINK_V0})
		return r
	}
	tuple, filter := nl.NewRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_ORIG, nil), nl.NewRtAttr(unix.NLA_F_NESTED|ctaFilter, nil)
	tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_PROTO, nil).AddRtAttr(nl.CTA_PROTO_NUM, []byte{unix.IPPROTO_UDP})
	filter.AddRtAttr(ctaFilterOrigFlags, nl.Uint32Attr(filterByProtocol))
	list := request(nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP)
	list.AddData(tuple)
	list.AddData(filter)
	entries, err := list.Execute(unix.NETLINK_NETFILTER, 0)
	for _, entry := range entries {
		entry = entry[nl.SizeofNfgenmsg:]
		sent, reply := attribute(entry, nl.CTA_TUPLE_ORIG), attribute(entry, nl.CTA_TUPLE_REPLY)
		f := flow{
			endpoint(sent, nl.CTA_IP_V4_DST, nl.CTA_IP_V6_DST, nl.CTA_PROTO_DST_PORT),
			endpoint(reply, nl.CTA_IP_V4_SRC, nl.CTA_IP_V6_SRC, nl.CTA_PROTO_SRC_PORT),
		}
		if doomed(f) {
			removal := request(nl.IPCTNL_MSG_CT_DELETE, unix.NLM_F_ACK)
			removal.AddRawData(entry)
			_, _ = removal.Execute(unix.NETLINK_NETFILTER, 0) // it may have ended by itself
		}
	}
	return err
}

// attribute returns the value of one kind, or nil.
func attribute(data []byte, kind uint16) []byte {
	all, _ := nl.ParseRouteAttr(data)
	for _, a := range all {
		if a.Attr.Type&nl.NLA_TYPE_MASK == kind {
			return a.Value
		}
	}
	return nil
}

func endpoint(tuple []byte, v4, v6, port uint16) netip.AddrPort {
	addresses, number := attribute(tuple, nl.CTA_TUPLE_IP), attribute(attribute(tuple, nl.CTA_TUPLE_PROTO), port)
	address := attribute(addresses, v4)
	if address == nil {
		address = attribute(addresses, v6)
	}
	if len(number) != 2 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(fromSlice(address), binary.BigEndian.Uint16(number))
}
