//go:build linux

package ingress

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/link"
	"caravan/internal/node/proxy"
)

func init() {
	if len(os.Args) == 3 && os.Args[0] == roleName {
		_ = os.WriteFile("/proc/self/comm", []byte(roleName), 0)
		generation, _ := strconv.Atoi(os.Args[2])
		fmt.Fprintln(os.Stderr, roleName+":", run(os.Args[1], generation))
		os.Exit(1)
	}
}

// process is one generation of the ingress.
type process struct {
	dir        *os.File
	generation int
	router     *router
	server     *proxy.Server

	mu     sync.Mutex
	status status
}

func run(folder string, generation int) error {
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	var s settings
	if err := readJSON(folder, named(settingsFile, generation), &s); err != nil {
		return err
	}
	// Its heap is small, so the usual pace would have it collect all the time.
	debug.SetGCPercent(400)
	p := &process{dir: dir, generation: generation, router: newRouter(s)}
	p.server = proxy.NewServer(s.Ingress, p.router.serve)
	entries := link.Entries{}
	_ = readJSON(folder, entriesFile, &entries) // with none, it waits for the agent's
	p.router.apply(link.Update{Full: true, Put: entries})

	control, err := listenUnix(dir, named(controlFile, generation))
	if err != nil {
		return err
	}
	go func() { _ = (&http.Server{Handler: p.controls(), ReadHeaderTimeout: time.Minute}).Serve(control) }()
	if slices.Max(generations(folder, settingsFile)) == generation {
		if err := p.serve(s); err != nil {
			return err
		}
	}
	p.server.Retire()
	p.note(func(s *status) { s.Retired = true })
	select {} // the agent ends it
}

func (p *process) note(change func(*status)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.status)
}

// serve returns when a successor has the sockets.
func (p *process) serve(s settings) error {
	listeners, predecessors := p.acquire(s)
	defer listeners.close()
	offers, err := listenUnix(p.dir, named(offerFile, p.generation))
	if err != nil {
		return err
	}
	defer offers.Close()
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("give up root: %w", err)
	}
	if secure := listeners[s.HTTPS]; secure != nil {
		_, p.router.securePort, _ = net.SplitHostPort(secure.Addr().String())
		go p.server.Serve(secure, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: p.router.certificate})
	}
	if plain := listeners[s.HTTP]; plain != nil {
		go p.server.Serve(plain, nil)
	}
	for _, predecessor := range predecessors {
		_, _ = predecessor.Write([]byte{1})
		predecessor.Close()
	}
	p.note(func(s *status) { s.Failure, s.Addresses = "", listeners.addresses() })
	listeners.offer(offers)
	return nil
}

// acquire returns once it has its sockets. While an address is taken, any predecessor goes on serving.
func (p *process) acquire(s settings) (sockets, []net.Conn) {
	for ; ; time.Sleep(time.Second) {
		listeners, predecessors := sockets{}, []net.Conn{}
		for _, earlier := range generations(p.dir.Name(), offerFile) {
			if earlier >= p.generation {
				break
			}
			if conn, err := listeners.take(socketPath(p.dir, named(offerFile, earlier))); err == nil {
				predecessors = append(predecessors, conn)
			}
		}
		for address, listener := range listeners {
			if address != s.HTTP && address != s.HTTPS {
				listener.Close()
				delete(listeners, address)
			}
		}
		err := listeners.bind(s.HTTP, s.HTTPS)
		if err == nil {
			return listeners, predecessors
		}
		p.note(func(s *status) { s.Failure = err.Error() })
		listeners.close()
		for _, predecessor := range predecessors {
			if errors.Is(err, unix.EADDRINUSE) && p.overlaps(s) {
				_, _ = predecessor.Write([]byte{1})
			}
			predecessor.Close()
		}
	}
}

// overlaps reports whether an earlier generation has one of these ports under another address, and so must let go first.
func (p *process) overlaps(s settings) bool {
	for _, generation := range generations(p.dir.Name(), settingsFile) {
		var earlier settings
		_ = readJSON(p.dir.Name(), named(settingsFile, generation), &earlier)
		for _, theirs := range []string{earlier.HTTP, earlier.HTTPS} {
			for _, ours := range []string{s.HTTP, s.HTTPS} {
				if ours != theirs && portOf(ours) == portOf(theirs) {
					return true
				}
			}
		}
	}
	return false
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// ownID is the user and group that it runs as. It is not "nobody", since tasks are, and could then signal it.
const ownID = 65531

func dropPrivileges() error {
	if os.Geteuid() != 0 {
		return nil
	}
	_ = syscall.Setgroups(nil) // a user namespace may forbid it
	err := syscall.Setgid(ownID)
	if errors.Is(err, unix.EINVAL) {
		return nil // the user namespace has no other user, so this root is not the machine's
	} else if err != nil {
		return err
	}
	return syscall.Setuid(ownID)
}
