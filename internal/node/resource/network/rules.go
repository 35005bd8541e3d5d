//go:build linux

package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// clause is a part of an nftables rule.
type clause = []expr.Any

// register is the first 32-bit register. Concatenated values lie in those after it.
const register = unix.NFT_REG32_00

const (
	is    = expr.CmpOpEq
	isNot = expr.CmpOpNeq
)

func addRule(conn *nftables.Conn, chain *nftables.Chain, clauses ...clause) {
	conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(clauses...)})
}

func hook(
	table *nftables.Table, name string, kind nftables.ChainType, at *nftables.ChainHook, priority *nftables.ChainPriority,
) *nftables.Chain {
	return &nftables.Chain{Table: table, Name: name, Type: kind, Hooknum: at, Priority: priority}
}

func loadAddress(v6, destination bool, into uint32) *expr.Payload {
	offset, length := uint32(12), uint32(4)
	if v6 {
		offset, length = 8, 16
	}
	if destination {
		offset += length
	}
	return &expr.Payload{DestRegister: into, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: length}
}

func loadPort(into uint32) *expr.Payload {
	return &expr.Payload{DestRegister: into, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}
}

func address(destination bool, op expr.CmpOp, p netip.Prefix) clause {
	c := clause{loadAddress(p.Addr().Is6(), destination, 1)}
	if size := p.Addr().BitLen(); p.Bits() < size {
		c = append(c, &expr.Bitwise{
			SourceRegister: 1, DestRegister: 1, Len: uint32(size / 8), Mask: net.CIDRMask(p.Bits(), size),
			Xor: make([]byte, size/8),
		})
	}
	return append(c, &expr.Cmp{Op: op, Register: 1, Data: p.Masked().Addr().AsSlice()})
}

func from(op expr.CmpOp, p netip.Prefix) clause { return address(false, op, p) }
func to(op expr.CmpOp, p netip.Prefix) clause   { return address(true, op, p) }
func only(a netip.Addr) netip.Prefix            { return netip.PrefixFrom(a, a.BitLen()) }

func meta(key expr.MetaKey, op expr.CmpOp, value []byte) clause {
	return clause{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Op: op, Register: 1, Data: value}}
}

func arrivesOn(link string) clause { return meta(expr.MetaKeyIIFNAME, is, []byte(link+"\x00")) }
func leavesOn(op expr.CmpOp, link string) clause {
	return meta(expr.MetaKeyOIFNAME, op, []byte(link+"\x00"))
}
func protocol(number byte) clause { return meta(expr.MetaKeyL4PROTO, is, []byte{number}) }

func portBytes(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

func toPort(port uint16) clause {
	return clause{loadPort(1), &expr.Cmp{Op: is, Register: 1, Data: portBytes(port)}}
}

func toThisHost() clause {
	return clause{
		&expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true},
		&expr.Cmp{Op: is, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, unix.RTN_LOCAL)},
	}
}

func wasMapped() clause {
	const destinationNAT = 1 << 5
	return clause{
		&expr.Ct{Register: 1, Key: expr.CtKeySTATUS},
		&expr.Bitwise{
			SourceRegister: 1, DestRegister: 1, Len: 4, Mask: binary.NativeEndian.AppendUint32(nil, destinationNAT),
			Xor: make([]byte, 4),
		},
		&expr.Cmp{Op: isNot, Register: 1, Data: make([]byte, 4)},
	}
}

func verdict(kind expr.VerdictKind) clause { return clause{&expr.Verdict{Kind: kind}} }
func jump(chain *nftables.Chain) clause {
	return clause{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain.Name}}
}
func masquerade() clause { return clause{&expr.Masq{}} }

func sendTo(target netip.AddrPort) clause {
	return clause{
		&expr.Immediate{Register: 1, Data: target.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: portBytes(target.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2, Specified: true},
	}
}

func sendToPort(port uint16) clause {
	return clause{
		&expr.Immediate{Register: 1, Data: portBytes(port)},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegProtoMin: 1, Specified: true},
	}
}

// sendByMap looks up [address .] protocol . port, and sends the packet to the address . port found.
func sendByMap(set *nftables.Set, withAddress bool) clause {
	v6, words := set.Table.Family == nftables.TableFamilyIPv6, uint32(1)
	if v6 {
		words = 4
	}
	var c clause
	at := uint32(register)
	if withAddress {
		c, at = clause{loadAddress(v6, true, register)}, at+words
	}
	return append(c,
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: at},
		loadPort(at+1),
		&expr.Lookup{SourceRegister: register, DestRegister: register, IsDestRegSet: true, SetName: set.Name, SetID: set.ID},
		&expr.NAT{
			Type: expr.NATTypeDestNAT, Family: uint32(set.Table.Family), RegAddrMin: register, RegProtoMin: register + words,
			Specified: true,
		},
	)
}
