//go:build linux

package simulation

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/e2e/trial"
	"caravan/internal/agent/features"
	"caravan/internal/base/logging"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/node"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

const httpPort, rpcPort = ":4646", ":4647"

// world is the machines and the network between them. One lock guards all of it, and is never held in a wait.
type world struct {
	t              *testing.T
	servers, nodes []*machine

	mu sync.Mutex
	// chance decides what is too small to plan from the seed.
	chance    *rand.Rand
	stirred   chan struct{}
	listeners map[string]*listener
	cuts      map[route]int
	ledger    []trial.Record
	log       []string
	provider  provider
}

type machine struct {
	*world
	name, ip, dir string
	isServer      bool
	// life is held by a fault that ends or freezes the agent.
	life chan struct{}

	agent *process
	// folder is where the agent stores its files. Each agent gets a copy of the last one's.
	folder       string
	boots, lives int
	platters     map[string]*platter
	runs         map[string]*run
	networks     map[string]bool
	mounts       map[string]bool

	off                                      bool
	full, failing, stalled, busy, keeperDead int
	slowness, skew                           time.Duration
}

// process is one life of an agent. Goroutines cannot be killed, so a dead one is cut off from all that others can see.
type process struct {
	*machine
	folder       string
	server       *server.Server
	frozen       bool
	fuse         fuse
	died, buried chan struct{}
	stop         func()
	// packets counts what it has sent, and counted is when that was last looked at.
	packets int
	counted time.Time
}

type stepKind int

const (
	diskStep stepKind = iota
	driverStep
	networkStep
)

// fuse blows after so many more steps of a kind.
type fuse struct {
	kind  stepKind
	steps int
	blow  func()
}

var errDead = errors.New("the process is dead")

func (p *process) dead() bool {
	select {
	case <-p.died:
		return true
	default:
		return false
	}
}

// step is a moment at which a process may die. The lock is held.
func (p *process) step(kind stepKind) error {
	if p.fuse.blow != nil && p.fuse.kind == kind && !p.dead() {
		p.fuse.steps--
		if p.fuse.steps < 0 {
			p.fuse.blow()
		}
	}
	if p.dead() {
		return errDead
	}
	return nil
}

// die ends the agent at this instant. The lock is held, here and in cutPower.
func (m *machine) die() {
	if !m.agent.dead() {
		close(m.agent.died)
	}
	m.stir()
}

func (m *machine) cutPower() {
	if !m.off {
		m.off = true
		m.loseRuns()
		m.die()
	}
}

// bury copies what a dead agent left, for the next, and only then lets it unwind.
func (m *machine) bury() {
	p := m.agent
	time.Sleep(time.Nanosecond) // the clock moves only once every goroutine waits
	m.alter(func() {
		m.lives++
		m.folder = filepath.Join(m.dir, fmt.Sprint("life", m.lives))
		err := os.CopyFS(m.folder, os.DirFS(p.folder))
		for name, platter := range m.platters {
			if m.off {
				err = errors.Join(err, os.WriteFile(filepath.Join(m.folder, name), m.tear(platter), 0o600))
				delete(m.platters, name)
			}
		}
		if err != nil {
			m.t.Error(err)
		}
	})
	close(p.buried)
	hung := time.AfterFunc(time.Minute, func() { panic(m.name + " does not stop") })
	p.stop()
	hung.Stop()
	time.Sleep(5 * time.Millisecond)
	_ = os.RemoveAll(p.folder)
}

// start runs an agent, as a supervisor would: again after a second, if a disk's fault keeps it from starting.
func (m *machine) start() {
	for {
		p := m.newProcess()
		err := p.open()
		if err == nil {
			return
		}
		if strings.Contains(err.Error(), "damaged") || !strings.Contains(err.Error(), "input/output") && !strings.Contains(err.Error(), "no space") {
			panic(fmt.Sprintf("%s does not start: %v\n%s", m.name, err, m.logText()))
		}
		m.alter(m.die)
		m.bury()
		time.Sleep(time.Second)
	}
}

func (m *machine) newProcess() *process {
	p := &process{machine: m, folder: m.folder, died: make(chan struct{}), buried: make(chan struct{}), stop: func() {}}
	m.alter(func() {
		if m.off {
			m.boots++
		}
		m.agent, m.off = p, false
	})
	return p
}

func (w *world) addresses() (all []string) {
	for _, m := range w.servers {
		all = append(all, m.ip+rpcPort)
	}
	return all
}

// configure leaves every timeout at its default. Snapshots come often, so that servers restart from them and are sent them.
func (p *process) configure() (*config.Agent, error) {
	c := config.Default()
	c.Name, c.DataDir, c.BindAddr = p.name, p.dir, p.ip
	c.Server.Enabled, c.Client.Enabled = p.isServer, !p.isServer
	if p.isServer {
		c.Server.BootstrapExpect = len(p.servers)
		c.Server.RaftSnapshotInterval, c.Server.RaftSnapshotThreshold, c.Server.RaftTrailingLogs = 10*time.Second, 100, 30
	} else {
		c.Client.StateDir, c.Client.Servers, c.Client.NetworkInterface = p.folder, p.addresses(), "lo"
	}
	return c, c.Finish()
}

// open wires a server or a node to its API, as package agent does.
func (p *process) open() error {
	conf, err := p.configure()
	if err != nil {
		return err
	}
	logs := logging.NewHub()
	logs.Add(logging.Sink{Level: slog.LevelInfo, Write: func(_ slog.Level, line []byte) { p.say(string(line)) }})
	options := httpapi.Options{Config: conf, Logs: logs, Logger: logs.Logger("http")}
	open := p.openNode
	if p.isServer {
		open = p.openServer
	}
	handler, err := open(options)
	if err != nil {
		return err
	}
	web := &http.Server{Handler: handler, ErrorLog: log.New(p.t.Output(), p.name+": ", 0)}
	listener := p.listen(httpPort)
	go func() { _ = web.Serve(listener) }()
	return nil
}

func (p *process) openServer(options httpapi.Options) (http.Handler, error) {
	all := features.All()
	options.Routes = all.Routes()
	s, err := server.Open(server.Options{
		Extensions: all.Extensions(),
		Drivers:    builtin.Descriptors,
		Config:     options.Config, Folder: p.folder, Logger: options.Logs.Logger("server"), Device: p.use, Connect: p.dial, Clock: p.clock,
		Halt: func(err error) {
			if !p.dead() {
				p.t.Errorf("%s halted: %v", p.name, err)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	s.Store.Follow(p.checkCommit)
	options.Server = s
	handler := httpapi.New(options)
	s.Start(handler)
	go s.Serve(p.listen(rpcPort))
	p.alter(func() { p.server, p.stop = s, func() { _ = s.Close() } })
	return handler, nil
}

func (m *machine) clock() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Add(m.skew)
}

func (p *process) openNode(options httpapi.Options) (http.Handler, error) {
	var handler *httpapi.API
	logger := options.Logs.Logger("client")
	options.Link = link.NewClient(link.ClientOptions{
		Dialer: link.Dialer{Region: options.Config.Region, Connect: p.dial}, Logger: logger,
		Servers: func(context.Context) []string { return p.addresses() },
		Wrap:    func(node http.Handler) http.Handler { return handler.ForServers(node) },
	})
	var n *node.Node
	own := host{agent: p, volumes: p.openStorage(options.Link, logger, func() { n.Redescribe() })}
	n, err := node.New(node.Options{
		Drivers: builtin.Kinds,
		Config:  options.Config, Link: options.Link, Logger: logger,
		Machine: node.Machine{Boot: fmt.Sprint("boot", p.boots), Device: p.use, Keeper: own, Host: own},
	})
	if err != nil {
		return nil, err
	}
	options.Node = n
	options.Routes = features.All().Routes()
	handler = httpapi.New(options)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = n.Run(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	return handler, nil
}

func (p *process) say(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.dead() {
		p.log = append(p.log, p.name+" "+line)
	}
}

func (w *world) logText() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.log, "")
}

// newWorld starts three servers and three nodes in a folder, and returns the way to their APIs.
func newWorld(t *testing.T, seed int, dir string) (*world, trial.Client) {
	w := &world{
		t: t, chance: rand.New(rand.NewPCG(uint64(seed), 1)),
		stirred: make(chan struct{}), listeners: map[string]*listener{}, cuts: map[route]int{},
	}
	user := (&machine{world: w, ip: "192.0.2.100"}).newProcess()
	client := trial.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return user.dial(ctx, address) }, DisableCompression: true,
	}}
	for i := range 6 {
		m := &machine{
			world: w, name: fmt.Sprint([]string{"server", "node"}[i/3], i%3), ip: fmt.Sprint("192.0.2.", i+1), isServer: i < 3,
			life: make(chan struct{}, 1), platters: map[string]*platter{}, runs: map[string]*run{}, networks: map[string]bool{},
			mounts: map[string]bool{},
		}
		m.dir = filepath.Join(dir, m.name)
		m.folder = filepath.Join(m.dir, "life0")
		testkit.Must(t, os.MkdirAll(m.folder, 0o700))
		if m.isServer {
			w.servers = append(w.servers, m)
		} else {
			w.nodes = append(w.nodes, m)
		}
		client.Agents = append(client.Agents, "http://"+m.ip+httpPort)
	}
	for _, m := range w.machines() {
		m.start()
	}
	_, err := w.servers[0].agent.server.Cluster.JoinAll(t.Context(), w.addresses())
	testkit.Must(t, err)
	return w, client
}

func (w *world) machines() []*machine {
	return append(w.servers[:len(w.servers):len(w.servers)], w.nodes...)
}
