package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"caravan/internal/agent/simulate"
	"caravan/internal/base/logging"
	"caravan/internal/base/version"
	"caravan/internal/spec/config"
)

// Main is "caravan agent". It returns the exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	if err := run(args, stdout); err != nil {
		fmt.Fprintf(stderr, "==> Error: %s\n", err)
		return 1
	}
	return 0
}

func run(args []string, stdout io.Writer) error {
	conf, err := config.FromFlags(args)
	if err != nil {
		return err
	}
	var level slog.LevelVar
	logs, err := openLogs(conf, &level, stdout)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	running, end := context.WithCancel(context.Background())
	defer end()
	go tendHeap(running) // from the start, since loading a large state is a burst too
	starting, stopWatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	a, err := Start(starting, conf, logs)
	stopWatching()
	if err != nil {
		return err
	}
	var reloading sync.Mutex
	a.reload.Store(new(func() error {
		reloading.Lock()
		defer reloading.Unlock()
		return a.reread(args, &level)
	}))
	a.announce(stdout)
	notifySystemd("READY=1")
	for {
		select {
		case <-a.Halted():
			return a.Close()
		case received := <-signals:
			if received == syscall.SIGHUP {
				_ = a.Reload() // it logs a failure
			} else if received != syscall.SIGPIPE {
				notifySystemd("STOPPING=1")
				return a.stopOn(received)
			}
		}
	}
}

func (a *Agent) stopOn(received os.Signal) error {
	a.logger.Info("stopping", "signal", received)
	if received == os.Interrupt && a.config.LeaveOnInterrupt || received == syscall.SIGTERM && a.config.LeaveOnTerminate {
		impatient, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := a.Leave(impatient); err != nil {
			a.logger.Warn("did not leave gracefully", "error", err)
		}
	}
	return a.Close()
}

func openLogs(conf *config.Agent, level *slog.LevelVar, stdout io.Writer) (*logging.Hub, error) {
	parsed, err := logging.ParseLevel(conf.LogLevel)
	if err != nil {
		return nil, err
	}
	level.Set(parsed)
	logs := logging.NewHub()
	logs.Add(logging.Sink{Level: level, JSON: conf.LogJSON, Write: logging.To(stdout)})
	if path := conf.LogFile; path != "" {
		if info, err := os.Stat(path); strings.HasSuffix(path, "/") || err == nil && info.IsDir() {
			path = filepath.Join(path, "nomad.log") // where log shippers already look
		}
		file := &logging.File{Path: path, MaxBytes: conf.LogRotateBytes, MaxAge: conf.LogRotateDuration, Keep: conf.LogRotateMaxFiles}
		if err := file.Open(); err != nil {
			return nil, fmt.Errorf("open the log_file: %w", err)
		}
		logs.Add(logging.Sink{Level: level, JSON: conf.LogJSON, Write: logging.To(file)})
	}
	if conf.EnableSyslog {
		write, err := openSyslog(conf.SyslogFacility)
		if err != nil {
			return nil, err
		}
		logs.Add(logging.Sink{Level: level, JSON: conf.LogJSON, Write: write})
	}
	return logs, nil
}

// announce says what the agent is, and what about it an operator should know.
func (a *Agent) announce(stdout io.Writer) {
	conf := a.config
	roles := map[[2]bool]string{
		{true, true}: "server and client", {true, false}: "server", {false, true}: "client",
	}[[2]bool{conf.Server.Enabled, conf.Client.Enabled}]
	if !conf.LogJSON {
		fmt.Fprintf(stdout, "==> Caravan %s agent started as %s: API at %s, console at %s/ui/\n", version.Number, roles, a.URL(), a.URL())
	}
	a.logger.Info("agent started", "name", conf.Name, "region", conf.Region, "datacenter", conf.Datacenter,
		"data_dir", conf.DataDir, "advertise", conf.Advertise.HTTP)
	for _, note := range conf.Notes {
		a.logger.Warn(note)
	}
	exposed := func(listeners []net.Listener) string {
		for _, listener := range listeners {
			if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
				return listener.Addr().String()
			}
		}
		return ""
	}
	const cure = "Start a new cluster with -secure, or see docs/security.md"
	if at := exposed(a.ports.http); at != "" && !conf.ACL.Enabled && (!conf.TLS.HTTP || !conf.TLS.VerifyHTTPSClient) {
		a.logger.Warn("INSECURE: ACLs are off, so anyone who can reach " + at + " can run any command as root on every node. " + cure)
	}
	if at := exposed(a.ports.http); at != "" && !conf.TLS.HTTP {
		a.logger.Warn("INSECURE: TLS is off on " + at + ", so tokens and secrets cross the network in the clear. " + cure)
	}
	if at := exposed(a.ports.rpc); at != "" && !conf.TLS.RPC && conf.Server.Encrypt == "" {
		a.logger.Warn("INSECURE: TLS is off and there is no encrypt key, " +
			"so anyone who can reach " + at + " can join as a server and read every secret. " + cure)
	} else if at != "" && !conf.TLS.RPC {
		a.logger.Warn("INSECURE: TLS is off, so anyone who can reach " + at + " can join as a node and be given work and its secrets. " + cure)
	}
}

// Reload applies the log level and the TLS files. A faulty configuration changes nothing.
func (a *Agent) Reload() error {
	reload := a.reload.Load()
	if reload == nil {
		a.logger.Error("the configuration was not reloaded, since this agent is still starting, or has none")
		return errors.New("there is nothing to reload")
	}
	return (*reload)()
}

func (a *Agent) reread(args []string, level *slog.LevelVar) error {
	notifySystemd("RELOADING=1")
	defer notifySystemd("READY=1")
	conf, err := config.FromFlags(args)
	if err == nil && a.managesTLS() {
		err = a.tls.Reload(a.config.TLS)
	} else if err == nil {
		if old := a.config.TLS; conf.TLS.HTTP != old.HTTP || conf.TLS.RPC != old.RPC || conf.TLS.VerifyHTTPSClient != old.VerifyHTTPSClient ||
			conf.TLS.MinVersion != old.MinVersion || conf.TLS.CipherSuites != old.CipherSuites {
			a.logger.Warn("tls.http, tls.rpc, verify_https_client, tls_min_version and tls_cipher_suites change only when the agent restarts, " +
				"which leaves tasks running")
		}
		if a.tls != nil && (conf.TLS.HTTP || conf.TLS.RPC) {
			err = a.tls.Reload(conf.TLS)
		}
	}
	if err != nil {
		a.logger.Error("the configuration was not reloaded", "error", err)
		return err
	}
	if parsed, err := logging.ParseLevel(conf.LogLevel); err == nil {
		level.Set(parsed)
	}
	a.logger.Info("reloaded the log level and the TLS files; other settings need a restart")
	return nil
}

func notifySystemd(state string) {
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		if conn, err := net.DialTimeout("unixgram", socket, time.Second); err == nil {
			_, _ = conn.Write([]byte(state))
			_ = conn.Close()
		}
	}
}

// StartThrowaway runs an agent as -dev does, but on a free port and for nobody
// to join. Stop ends its tasks and removes all of it. adjust may change its configuration.
func StartThrowaway(ctx context.Context, logs io.Writer, adjust func(*config.Agent)) (addr string, stop func(), err error) {
	conf := config.DefaultDev()
	adjust(conf)
	if err := conf.Finish(); err != nil {
		return "", nil, err
	}
	conf.Listen.HTTP, conf.Listen.RPC, conf.Listen.Serf = []string{"127.0.0.1:0"}, "", ""
	hub := logging.NewHub()
	hub.Add(logging.Sink{Level: slog.LevelWarn, Write: logging.To(logs)})
	a, err := Start(ctx, conf, hub)
	if err != nil {
		return "", nil, err
	}
	if err := a.link.WaitConnected(ctx); err != nil {
		_ = a.Close()
		return "", nil, fmt.Errorf("start the agent: %w", err)
	}
	return a.URL(), func() {
		if err := a.Close(); err != nil {
			a.logger.Error("the agent did not stop cleanly", "error", err)
		}
	}, nil
}

// Simulate is "caravan simulate". It returns the exit status.
func Simulate(args []string, stdout, stderr io.Writer) int {
	running, end := context.WithCancel(context.Background())
	defer end()
	go tendHeap(running)
	return simulate.Main(args, stdout, stderr)
}
