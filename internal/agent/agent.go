// Package agent wires a server, a node and the HTTP API into one process.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/agent/features"
	"caravan/internal/base/disk"
	"caravan/internal/base/logging"
	"caravan/internal/feature"
	"caravan/internal/feature/alerts"
	"caravan/internal/feature/metrics"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
	"caravan/web"
)

// runningNode is the node half, which exists on Linux only.
type runningNode interface {
	httpapi.Node
	Run(ctx context.Context) error
	Leave(ctx context.Context) error
	Close()
}

// Agent is a running server, node or both.
type Agent struct {
	config *config.Agent
	logs   *logging.Hub
	logger *slog.Logger
	// durable is false when the data folder is a temporary one.
	durable bool
	tls     *pki.Material
	// certifying is held while the agent's certificate is replaced.
	certifying sync.Mutex
	// reload is unset unless the agent was started from a command line.
	reload   atomic.Pointer[func() error]
	identity nodeIdentity
	finder   finder
	server   *server.Server
	link     *link.Client
	node     runningNode
	api      *httpapi.API
	features feature.Set
	// routes are put together while the node waits for its keeper.
	routes func() []httpapi.Route
	ports  listeners

	// ctx ends when the agent is to stop, with the reason if that is a fault.
	ctx   context.Context
	halt  context.CancelCauseFunc
	loops sync.WaitGroup
	// registered wakes runProbes.
	registered chan struct{}
	// closers undo what Start did, last first.
	closers []func() error
}

// Start runs an agent until Close. It takes the configuration over. Ctx only bounds the start.
func Start(ctx context.Context, conf *config.Agent, logs *logging.Hub) (_ *Agent, err error) {
	a := &Agent{config: conf, logs: logs, logger: logs.Logger("agent"), durable: conf.DataDir != ""}
	a.features = features.All()
	a.routes = sync.OnceValue(a.features.Routes)
	go a.routes()
	a.registered = make(chan struct{}, 1)
	a.ctx, a.halt = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			_ = a.Close()
		}
	}()
	for _, step := range []func() error{
		a.openFolder, func() error { return a.loadTLS(ctx) }, a.listen, a.openNode, a.openServer, a.openAPI, a.serveDNS,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if a.server != nil {
		a.server.Start(a.api)
		a.loops.Go(a.joinServers)
	}
	a.serve()
	if a.node != nil {
		a.runNode()
	}
	a.loops.Go(a.runProbes)
	if a.server == nil || len(conf.Server.Notify) > 0 {
		a.loops.Go(a.tellShortages)
	}
	if conf.Telemetry.StatsdAddress+conf.Telemetry.DatadogAddress != "" {
		a.loops.Go(func() { metrics.Push(a.ctx, a.api) })
	}
	if a.managesTLS() {
		a.loops.Go(a.keepSecure)
	}
	if a.managesTLS() && a.server == nil && conf.JoinToken != "" {
		a.loops.Go(a.rejoin)
	}
	if a.managesTLS() && a.server != nil {
		a.loops.Go(a.followCA)
	}
	if conf.Consul.Address != "" && conf.Consul.AutoAdvertise {
		a.loops.Go(a.advertiseInConsul)
	}
	return a, nil
}

func (a *Agent) onClose(undo func() error) { a.closers = append(a.closers, undo) }

func (a *Agent) serverFolder() string {
	return cmp.Or(a.config.Server.DataDir, filepath.Join(a.config.DataDir, "server"))
}

func (a *Agent) nodeFolder() string {
	return cmp.Or(a.config.Client.StateDir, filepath.Join(a.config.DataDir, "client"))
}

// openFolder takes the data folder, after making sure that all of it is ours to use.
func (a *Agent) openFolder() (err error) {
	if !a.durable {
		a.config.DataDir, err = os.MkdirTemp("", "caravan-")
		if err != nil {
			return err
		}
		a.onClose(func() error { return os.RemoveAll(a.config.DataDir) })
		return os.Chmod(a.config.DataDir, 0o711) // tasks of any user must reach their folders
	}
	if err := os.MkdirAll(a.config.DataDir, 0o711); err != nil {
		return fmt.Errorf("make the data_dir: %w", err)
	}
	if err := a.lock(a.config.DataDir); err != nil {
		return err
	}
	if err := errors.Join(cluster.CheckFolder(a.serverFolder()), checkNodeFolder(a.nodeFolder())); err != nil {
		return err
	}
	if own := a.config.Server.DataDir; a.config.Server.Enabled && own != "" && own != a.config.DataDir {
		if err := os.MkdirAll(own, 0o700); err != nil {
			return err
		}
		return a.lock(own)
	}
	return nil
}

func (a *Agent) lock(folder string) error {
	lock, err := disk.Lock(folder)
	if err == nil {
		a.onClose(lock.Close)
	}
	return err
}

func (a *Agent) openNode() (err error) {
	if !a.config.Client.Enabled {
		return nil
	}
	a.link = a.newLink()
	tasks := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.api.ForTasks().ServeHTTP(w, r) })
	a.node, err = newNode(a.config, a.link, a.logs.Logger("client"), a.noticingRegistrations(tasks))
	return err
}

func (a *Agent) openServer() (err error) {
	if !a.config.Server.Enabled {
		return nil
	}
	if err := alerts.CheckReceivers(a.config.Server.Notify); err != nil {
		return err
	}
	options := server.Options{
		Config: a.config, Logger: a.logs.Logger("server"), Halt: a.halt,
		Drivers: builtin.Descriptors, Extensions: a.features.Extensions(),
	}
	if a.durable {
		options.Folder = a.serverFolder()
	}
	if a.config.TLS.RPC {
		options.ListenTLS, options.DialTLS, options.RegionTLS = a.tls.ServeRPC(), a.tls.DialRPC(), a.tls.DialRegions()
	}
	options.Wrappers, err = a.openKeyrings()
	if err != nil {
		return err
	}
	a.server, err = server.Open(options)
	if err == nil {
		a.onClose(a.server.Close)
	}
	return err
}

func (a *Agent) openAPI() error {
	options := httpapi.Options{
		Config: a.config, Routes: a.routes(),
		Server: a.server, Link: a.link, Node: a.node, Logs: a.logs, Logger: a.logs.Logger("http"), Agent: a,
	}
	if a.config.UI.Enabled {
		options.Console = web.Handler()
	}
	if audit := a.config.Audit; audit.Enabled {
		file := &logging.File{
			Path:     cmp.Or(audit.Path, filepath.Join(a.config.DataDir, "audit", "audit.log")),
			MaxBytes: audit.RotateBytes, MaxAge: audit.RotateDuration, Keep: audit.RotateMaxFiles,
		}
		if err := file.Open(); err != nil {
			return fmt.Errorf("open the audit log: %w", err)
		}
		a.onClose(file.Close)
		options.Audit = file
	}
	a.api = httpapi.New(options)
	return nil
}

// runNode stops the node before the server, which it may need in order to stop.
func (a *Agent) runNode() {
	ctx, stop := context.WithCancel(context.Background())
	ended, node := make(chan error, 1), a.node
	go func() {
		err := node.Run(ctx)
		ended <- err
		a.halt(err)
	}()
	a.onClose(func() error {
		stop()
		return <-ended
	})
}

// Halted is closed when a fault has made the agent useless. Close then returns it.
func (a *Agent) Halted() <-chan struct{} { return a.ctx.Done() }

// Leave drains the node if it is configured to, and takes the server out of its cluster.
func (a *Agent) Leave(ctx context.Context) (err error) {
	if a.node != nil {
		err = a.node.Leave(ctx)
	}
	if a.server != nil {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		err = errors.Join(err, a.server.Cluster.Leave(ctx))
	}
	return err
}

// Close stops the agent. Tasks go on running, unless it is a -dev agent.
func (a *Agent) Close() error {
	a.halt(nil)
	a.loops.Wait()
	var failures []error
	if cause := context.Cause(a.ctx); !errors.Is(cause, context.Canceled) {
		failures = append(failures, cause)
	}
	if a.node != nil && a.api == nil { // it never ran
		a.node.Close()
	}
	for _, undo := range slices.Backward(a.closers) {
		failures = append(failures, undo())
	}
	return errors.Join(failures...)
}

// pause waits, and reports whether the agent goes on.
func (a *Agent) pause(d time.Duration) bool { return sleep(a.ctx, d) }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
