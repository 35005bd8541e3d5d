// Package simulate is many nodes in one process, over the real link. They start no process.
package simulate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

// Options describe the simulated nodes.
type Options struct {
	Servers []string
	Dialer  link.Dialer
	// Name begins each node's name. The same name gives the same nodes again.
	Name, Datacenter string
	Nodes, Racks     int
	CPU, Memory      int64
	Disk             int64
	// Passive nodes only register and heartbeat.
	Passive bool
}

// registering nodes at a time keep a server's listen queue from overflowing.
const registering = 256

// Main is "caravan simulate". It returns the exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options, err := parse(ctx, args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		fmt.Fprintf(stderr, "Error: %s\n", err)
		return 1
	}
	Run(ctx, options, stdout)
	return 0
}

func parse(ctx context.Context, args []string, stderr io.Writer) (o Options, err error) {
	flags := flag.NewFlagSet("caravan simulate", flag.ContinueOnError)
	flags.SetOutput(stderr)
	servers := flags.String("servers", "127.0.0.1:4647", "RPC addresses of servers, separated by commas")
	flags.IntVar(&o.Nodes, "nodes", 100, "number of nodes")
	flags.Int64Var(&o.CPU, "cpu", 32000, "CPU of each node, in MHz")
	flags.Int64Var(&o.Memory, "memory", 65536, "memory of each node, in MB")
	flags.Int64Var(&o.Disk, "disk", 1<<20, "disk of each node, in MB")
	flags.IntVar(&o.Racks, "racks", 1, "number of values of meta.rack, r0 and up")
	flags.BoolVar(&o.Passive, "passive", false, "only register and heartbeat")
	flags.StringVar(&o.Name, "name", "", "start of the nodes' names; the same one brings the same nodes back (default: a new one)")
	flags.StringVar(&o.Datacenter, "dc", "dc1", "datacenter of the nodes")
	flags.StringVar(&o.Dialer.Region, "region", "global", "region of the servers")
	secure := config.TLS{RPC: true}
	flags.StringVar(&secure.CAFile, "ca-cert", "", "the cluster's CA, if RPC uses TLS")
	flags.StringVar(&secure.CertFile, "client-cert", "", "a client's certificate")
	flags.StringVar(&secure.KeyFile, "client-key", "", "its key")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 || min(o.Nodes, o.Racks) < 1 || min(o.CPU, o.Memory, o.Disk) < 1 {
		return o, errors.New("simulate takes no arguments, and -nodes, -racks, -cpu, -memory and -disk must be at least 1")
	}
	if secure.CAFile != "" {
		material, err := pki.Load(secure, o.Dialer.Region)
		if err != nil {
			return o, err
		}
		o.Dialer.TLS = material.DialRPC()
	}
	o.Servers, err = cluster.Resolve(ctx, strings.Split(*servers, ","), config.Default().Ports.RPC)
	return o, err
}

func refuse(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "this node is simulated, and has no logs, files or statistics", http.StatusNotImplemented)
}

// Run keeps the nodes linked until ctx ends.
func Run(ctx context.Context, o Options, out io.Writer) {
	if o.Name == "" {
		o.Name = fmt.Sprintf("sim%d", os.Getpid())
	}
	var running, connecting sync.WaitGroup
	began, jobs, slots := time.Now(), &link.JobCache{}, make(chan struct{}, registering)
	for i := 0; i < o.Nodes && ctx.Err() == nil; i++ {
		logger := slog.New(slog.DiscardHandler)
		if i == 0 { // one node speaks for all
			logger = slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelWarn}))
		}
		n := newNode(ctx, &running, o, i, link.NewClient(link.ClientOptions{
			Dialer: o.Dialer, Servers: func(context.Context) []string { return o.Servers }, Jobs: jobs, Logger: logger,
		}))
		slots <- struct{}{}
		running.Go(func() {
			n.link.Run(ctx, link.Attachment{Secret: n.secret, Apply: n.apply, Handler: http.HandlerFunc(refuse)})
		})
		connecting.Go(func() {
			_ = n.link.WaitConnected(ctx) // fails only when ctx ends
			<-slots
		})
	}
	connecting.Wait()
	if ctx.Err() == nil {
		fmt.Fprintf(out, "%d nodes registered in %s\n", o.Nodes, time.Since(began).Round(time.Millisecond))
	}
	running.Wait()
}
