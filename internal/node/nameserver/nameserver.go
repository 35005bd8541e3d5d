// Package nameserver answers DNS for services and nodes, under "consul" and "nomad".
//
// It answers from the last directory that it was given, so it needs nothing
// else to be running. Other names go to the machine's own resolvers.
package nameserver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"

	"caravan/internal/model"
)

// Options configure a Server. All may be empty.
type Options struct {
	// ResolvConf names the resolvers that other names go to. With none, they are refused.
	ResolvConf string
	// MayForward says whose other names are passed on. Nil is everyone's.
	MayForward func(client netip.Addr) bool
	// CallsFrom reports whether a client is a task of a namespace. Nil is never.
	CallsFrom func(client netip.Addr, namespace string) bool
}

// Server may serve any number of sockets at once.
type Server struct {
	options    Options
	zone       atomic.Pointer[zone]
	consul     atomic.Pointer[string]
	neighbours neighbours
	ready      chan struct{}
	becomeOnce sync.Once
	asked      chan struct{}
	askOnce    sync.Once
	forwarding chan struct{} // bounds the questions that are on their way

	mu         sync.Mutex
	resolvers  []string
	resolvedAt time.Time
}

// New returns a server that knows no service yet.
func New(o Options) *Server {
	return &Server{
		options: o, neighbours: neighbours{byID: map[string]*Neighbour{}}, ready: make(chan struct{}), asked: make(chan struct{}),
		forwarding: make(chan struct{}, 1024),
	}
}

// SetDirectory replaces what the server knows. It keeps d, which must not change.
func (s *Server) SetDirectory(d *model.Directory) {
	s.zone.Store(newZone(d))
	s.becomeOnce.Do(func() { close(s.ready) })
}

// Asked is closed when a question first finds the server with no directory, and waits for one.
func (s *Server) Asked() <-chan struct{} { return s.asked }

// SetConsul has a real Consul's DNS server, at a host and port, asked first for names under "consul".
func (s *Server) SetConsul(address string) { s.consul.Store(&address) }

// Serve answers on both sockets until ctx ends, and closes them.
func (s *Server) Serve(ctx context.Context, udp net.PacketConn, tcp net.Listener) {
	s.ServeFor(ctx, udp, tcp, Asker{})
}

// Asker is who asks at a socket.
type Asker struct {
	Namespace string
	// Member is its allocation, if that is on the cluster network. An Internal one is told no name from outside.
	Member   string
	Internal bool
}

// ServeFor is Serve for sockets that only some tasks are told of.
func (s *Server) ServeFor(ctx context.Context, udp net.PacketConn, tcp net.Listener, asker Asker) {
	defer context.AfterFunc(ctx, func() {
		udp.Close()
		tcp.Close()
	})()
	var both sync.WaitGroup
	for _, server := range []*dns.Server{{PacketConn: udp, UDPSize: maxPacket}, {Listener: netutil.LimitListener(tcp, 512)}} {
		server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, request *dns.Msg) { s.serveOne(w, request, asker) })
		both.Go(func() { _ = server.ActivateAndServe() }) // it fails only once its socket is closed
	}
	both.Wait()
}

const (
	maxPacket      = 4096
	forwardTimeout = 2 * time.Second
)

func (s *Server) serveOne(w dns.ResponseWriter, request *dns.Msg, asker Asker) {
	if len(request.Question) != 1 {
		_ = w.WriteMsg(new(dns.Msg).SetRcode(request, dns.RcodeFormatError))
		return
	}
	remote, _ := netip.ParseAddrPort(w.RemoteAddr().String())
	client, network := remote.Addr().Unmap(), w.RemoteAddr().Network()
	mayForward := s.options.ResolvConf != "" && !asker.Internal && (s.options.MayForward == nil || s.options.MayForward(client))
	reply := cmp.Or(s.answerMember(request, asker.Member), s.neighbours.answer(request, client))
	if reply == nil {
		reply = s.reply(request, network, mayForward, func(candidate string) bool {
			if asker.Namespace != "" {
				return candidate == asker.Namespace
			}
			return s.options.CallsFrom != nil && s.options.CallsFrom(client, candidate)
		})
	}
	size := dns.MinMsgSize
	if extension := request.IsEdns0(); extension != nil {
		size = min(max(size, int(extension.UDPSize())), maxPacket)
		if reply.IsEdns0() == nil {
			reply.SetEdns0(maxPacket, false)
		}
	}
	if network == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply) // the client asks again
}

func (s *Server) reply(request *dns.Msg, network string, mayForward bool, callsFrom func(namespace string) bool) *dns.Msg {
	q, ours := parse(request.Question[0])
	q.callsFrom = callsFrom
	if q.Qtype == dns.TypePTR && q.domain == "arpa" && s.awaitDirectory() {
		if reply := s.zone.Load().pointer(request); reply != nil {
			return reply
		}
	}
	failure := func(code int) *dns.Msg { return new(dns.Msg).SetRcode(request, code) }
	if !ours && !mayForward {
		return failure(dns.RcodeRefused)
	} else if !ours {
		if reply, err := s.forward(request, network, s.upstreams()); err == nil {
			return reply
		}
		return failure(dns.RcodeServerFailure)
	}
	if consul := s.consul.Load(); consul != nil && *consul != "" && q.domain == "consul" && q.kind != "virtual" {
		if reply, err := s.forward(request, network, []string{*consul}); err == nil {
			return reply
		}
	}
	if !s.awaitDirectory() {
		return failure(dns.RcodeServerFailure)
	}
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	if !s.zone.Load().answer(q, reply) {
		reply.Rcode = dns.RcodeNameError
	}
	if len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{authority(q.domain)}
	} else if alias, ok := reply.Answer[0].(*dns.CNAME); ok && mayForward && q.Qtype != dns.TypeCNAME {
		// A task's resolver does not follow an alias by itself.
		if followed, err := s.forward(new(dns.Msg).SetQuestion(alias.Target, q.Qtype), network, s.upstreams()); err == nil {
			reply.Answer = append(reply.Answer, followed.Answer...)
		}
	}
	return reply
}

// awaitDirectory reports whether there is one. A node's first task may ask a moment before it arrives.
func (s *Server) awaitDirectory() bool {
	if s.zone.Load() != nil {
		return true
	}
	s.askOnce.Do(func() { close(s.asked) })
	select {
	case <-s.ready:
		return true
	case <-time.After(forwardTimeout):
		return false
	}
}

// forward returns the first answer that is not a failure, or else the last failure.
func (s *Server) forward(request *dns.Msg, network string, servers []string) (reply *dns.Msg, err error) {
	select {
	case s.forwarding <- struct{}{}:
		defer func() { <-s.forwarding }()
	default:
		return nil, errors.New("too many questions are on their way")
	}
	client := dns.Client{Net: network, Timeout: forwardTimeout, UDPSize: maxPacket}
	for _, server := range servers {
		if answer, _, err := client.Exchange(request, server); err == nil {
			reply = answer
			if reply.Rcode != dns.RcodeServerFailure && reply.Rcode != dns.RcodeRefused {
				break
			}
		}
	}
	if reply == nil {
		return nil, errors.New("no resolver answers")
	}
	return reply, nil
}

// upstreams reads the resolver file again now and then, since DHCP and VPNs change it.
func (s *Server) upstreams() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.resolvedAt) > 2*time.Second {
		s.resolvers, s.resolvedAt = []string{"127.0.0.1:53"}, time.Now() // as the C library does with none
		if config, err := dns.ClientConfigFromFile(s.options.ResolvConf); err == nil && len(config.Servers) > 0 {
			s.resolvers = nil
			for _, server := range config.Servers {
				s.resolvers = append(s.resolvers, net.JoinHostPort(server, config.Port))
			}
		}
	}
	return s.resolvers
}
