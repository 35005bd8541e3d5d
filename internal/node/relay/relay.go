//go:build linux

package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/model"
	"caravan/internal/node/nameserver"
	"caravan/internal/node/resource/network"
)

const roleName = "caravan-relay"

func init() {
	if len(os.Args) == 2 && os.Args[0] == roleName {
		_ = os.WriteFile("/proc/self/comm", []byte(roleName), 0)
		fmt.Fprintln(os.Stderr, roleName+":", newRelay(os.Args[1]).serve())
		os.Exit(1)
	}
}

type relay struct {
	dir         string
	names       *nameserver.Server
	table       atomic.Pointer[table]
	credentials sync.Map // *credential, by model.MeshName
	counters    sync.Map // *counters, by Edge
	calls       Calls
	// connectionLimit is for each allocation, so that one cannot use up the descriptors of all.
	connectionLimit int

	loading    sync.Mutex // held while a file is read and obeyed; it guards what follows
	resolvers  map[string]*resolver
	files      map[string]model.MeshName // of credentials
	workloads  map[string]*workload
	forwarders map[string]*forwarder
}

func newRelay(dir string) *relay {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files)
	r := &relay{
		dir: dir, names: nameserver.New(nameserver.Options{ResolvConf: "/etc/resolv.conf", CallsFrom: network.OfTeam}),
		connectionLimit: int(min(max(files.Cur/8, 64), 65536)),
		resolvers:       map[string]*resolver{}, files: map[string]model.MeshName{}, workloads: map[string]*workload{},
		forwarders: map[string]*forwarder{},
	}
	r.table.Store(newTable(&Routes{}))
	return r
}

func (r *relay) serve() error {
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 16))
	dir, err := os.Open(r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = os.Remove(socketPath(dir))
	control, err := net.Listen("unix", socketPath(dir))
	if err != nil {
		return err
	}
	for _, kind := range []string{kindDirectory, kindCredential, kindResolver, kindWorkload, kindForwards, kindNeighbour} {
		for _, file := range list(r.dir, kind) {
			if err := r.load(file); err != nil { // as when its namespace ended with a reboot
				fmt.Fprintf(os.Stderr, "%s: %v\n", file, err)
			}
		}
	}
	accept(control, r.answer)
	return net.ErrClosed
}

// accept hands each connection to a goroutine, until the listener is closed.
func accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			go handle(conn)
		} else if errors.Is(err, net.ErrClosed) {
			return
		} else {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		}
	}
}

func (r *relay) answer(conn net.Conn) {
	defer conn.Close()
	var asked request
	if json.NewDecoder(conn).Decode(&asked) != nil {
		return
	}
	answer := response{Abilities: abilities}
	if asked.Troubles {
		answer.Troubles = r.troubles()
	} else if asked.Door != nil {
		answer.Busy = r.setDoor(asked.Door)
	} else if asked.Called {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		answer.Called = r.calls.Await(ctx)
		cancel()
	} else if asked.File == "" {
		answer.Status = r.status()
	} else if err := r.load(asked.File); err != nil {
		answer.Failure, answer.InUse = err.Error(), errors.Is(err, unix.EADDRINUSE)
	}
	_ = json.NewEncoder(conn).Encode(answer) // the agent asks again
}

// load makes things as a file says, or undoes them if it is gone.
func (r *relay) load(file string) error {
	r.loading.Lock()
	defer r.loading.Unlock()
	switch kind, _, _ := strings.Cut(file, "."); kind {
	case kindDirectory:
		return r.loadRoutes(file)
	case kindResolver:
		return r.loadResolver(file)
	case kindCredential:
		return r.loadCredential(file)
	case kindWorkload:
		return r.loadWorkload(file)
	case kindForwards:
		return r.loadForwards(file)
	case kindNeighbour:
		member, err := read[nameserver.Neighbour](r.dir, file)
		r.names.SetNeighbour(file, member)
		return err
	}
	return fmt.Errorf("the running relay is too old to know %s; it is replaced once no mesh connection is open", file)
}

func (r *relay) loadRoutes(file string) error {
	routes, err := read[Routes](r.dir, file)
	if routes == nil {
		return err
	}
	r.names.SetConsul(routes.ConsulDNS)
	r.names.SetDirectory(&routes.Directory)
	next := newTable(routes)
	if old := r.table.Load().trust; old.sameAs(next.trust) {
		next.trust = old
	}
	close(r.table.Swap(next).replaced)
	for _, w := range r.workloads {
		w.enforce(next.policy)
		for _, l := range w.listeners {
			if l.gateway != nil {
				l.gateway.follow(next)
			}
		}
	}
	return nil
}

type resolver struct {
	Resolver
	inode uint64
	stop  func()
}

func (r *relay) loadResolver(file string) error {
	wanted, err := read[Resolver](r.dir, file)
	old := r.resolvers[file]
	if old != nil && wanted != nil && old.Resolver == *wanted && old.inode == inodeOf(wanted.Namespace) {
		return nil
	} else if old != nil {
		old.stop()
		delete(r.resolvers, file)
	}
	if wanted == nil {
		return err
	}
	ns, err := openNamespace(wanted.Namespace)
	if err != nil {
		return err
	}
	defer ns.close()
	if _, err := netip.ParseAddrPort(wanted.Listen); err != nil {
		return err
	}
	// After a reboot the relay may be back before the bridge has its address.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
	}}
	var udp net.PacketConn
	var tcp net.Listener
	err = ns.inside(func() (err error) {
		udp, err = config.ListenPacket(context.Background(), "udp4", wanted.Listen)
		if err != nil {
			return err
		}
		tcp, err = config.Listen(context.Background(), "tcp4", wanted.Listen)
		if err != nil {
			udp.Close()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("answer DNS for tasks: %w", err)
	}
	go r.names.ServeFor(context.Background(), udp, tcp, nameserver.Asker{Namespace: wanted.Team, Member: wanted.Member, Internal: wanted.Internal})
	r.resolvers[file] = &resolver{*wanted, ns.inode, func() {
		udp.Close()
		tcp.Close()
	}}
	return nil
}

// counters are those of one edge.
type counters struct {
	connections, open, refusals, dialErrors, sent, received atomic.Int64
}

func (r *relay) countersOf(edge Edge) *counters {
	found, ok := r.counters.Load(edge)
	if !ok {
		found, _ = r.counters.LoadOrStore(edge, new(counters))
	}
	return found.(*counters)
}

func (r *relay) status() Status {
	status := Status{Build: BuildID()}
	for edge, value := range r.counters.Range {
		c := value.(*counters)
		status.Traffic = append(status.Traffic, Traffic{
			edge.(Edge), c.connections.Load(), c.open.Load(), c.refusals.Load(), c.dialErrors.Load(), c.sent.Load(), c.received.Load(),
		})
	}
	r.loading.Lock()
	defer r.loading.Unlock()
	for _, f := range r.forwarders {
		status.Forwarded += f.open.Load()
	}
	return status
}

func (r *relay) troubles() (all []Trouble) {
	r.loading.Lock()
	defer r.loading.Unlock()
	for _, w := range r.workloads {
		all = append(all, w.recentTroubles()...)
	}
	return all
}
