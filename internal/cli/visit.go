package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/coder/websocket"
	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/filetree"
	"caravan/internal/base/tunnel"
)

func visitCommands() []*command {
	return []*command{{
		name: "port-forward", aliases: []string{"alloc port-forward"}, args: "JOB|ALLOC PORT...", setup: portForward,
		summary: "Pass connections from this machine to ports of an allocation, until Ctrl-C",
		details: "A PORT is a number or a label, after LOCAL: if this machine is to listen on another number; 0 takes a free one.\n" +
			"It reaches any TCP port of an allocation's own network, and on the host's network only the declared ones.",
		example: "port-forward db 5432\nport-forward web 8080:http",
	}, {
		name: "alloc cp", args: "SOURCE TARGET", setup: allocCopy,
		summary: "Copy a file or a folder from a task's own root to this machine, or the other way",
		details: "One of the two is ALLOC:PATH, where ALLOC may be a job. It needs no program in the image.\n" +
			"A target that is a folder gets the source under its name. A source that ends in /. stands for its contents.",
		example: "alloc cp 5a417c22:/etc/nginx .\nalloc cp dump.sql db:/tmp/",
	}, {
		name: "alloc debug", args: "ALLOC [COMMAND...]", setup: allocDebug, passThrough: true,
		summary: "Open a shell of another image beside a task",
		details: "It shares the task's processes and network, has its user and limits, and finds its files under /target. " +
			"Nothing of it stays.",
		example: "alloc debug -image busybox 5a417c22",
	}}
}

func (c *call) userFlag() *string {
	return c.textFlag("user", "<user> Act as this user or USER:GROUP, if the task could have named it")
}

func allocDebug(c *call) func() error {
	image := c.textFlag("image", "<image> The image with the tools, such as busybox")
	return c.execIn(func(words []string) ([]string, string, error) {
		if *image == "" {
			return nil, "", errors.New("name the image with the tools before the allocation, as in: -image busybox")
		}
		if len(words) == 0 {
			words = []string{"sh"}
		}
		return words, *image, nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// openTunnel reaches one of an allocation's routes, through the agent.
func (c *call) openTunnel(allocID, name string, pairs ...any) (*tunnel.Conn, error) {
	r, err := c.request(http.MethodGet, withQuery(route("client/allocation/%s/%s", allocID, name), pairs...), nil, nil)
	if err != nil {
		return nil, err
	}
	socket, reply, err := websocket.Dial(c.ctx, r.URL.String(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: roundTripper(c.client.Raw().Do)}, HTTPHeader: r.Header,
	})
	if err != nil && reply != nil && reply.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusalOf(reply)
	} else if err != nil {
		return nil, err
	}
	return tunnel.New(c.ctx, socket), nil
}

// allocNamed returns the allocation with an ID, or one of the job with that name.
func (c *call) allocNamed(name string, choice allocChoice, task string) (*api.Allocation, error) {
	other := c.fork(c.config.Namespace)
	other.args = []string{name}
	return other.visitedAlloc(choice, task)
}

// forwarder passes the connections of one port on.
type forwarder struct {
	*call
	listener   net.Listener
	port, task string
	// find returns the allocation anew, since a job's may have been replaced.
	find func() (*api.Allocation, error)
}

func portForward(c *call) func() error {
	choice, task := c.allocChoiceFlags(), c.textFlag("task", "<task> The task, where each has a network of its own")
	bind := c.flags.String("bind", "127.0.0.1", "<address> Listen on this address (default 127.0.0.1)")
	return func() error {
		ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		c.ctx = ctx
		find := func() (*api.Allocation, error) { return c.allocNamed(c.args[0], choice, *task) }
		alloc, err := find()
		if err != nil {
			return err
		}
		for _, pair := range c.args[1:] {
			f := &forwarder{call: c, task: *task, find: find}
			if err := f.listen(alloc, *bind, pair); err != nil {
				return err
			}
			defer f.listener.Close()
			c.printf("Forwarding %s to port %s of allocation %s", f.listener.Addr(), f.port, c.id(alloc.ID))
			go f.serve(alloc.ID)
		}
		<-ctx.Done()
		return nil
	}
}

func (f *forwarder) listen(alloc *api.Allocation, bind, pair string) error {
	local, port, hasLocal := strings.Cut(pair, ":")
	if !hasLocal {
		port = local
	}
	isNumber := func(text string) bool { _, err := strconv.ParseUint(text, 10, 16); return err == nil }
	switch {
	case port == "" || port == "0" || strings.Contains(port, ":") || hasLocal && local != "" && !isNumber(local):
		return fmt.Errorf("%q is no port: write one such as 5432, 8080:80 or 8080:http", pair)
	case !isNumber(local):
		local = "0"
	}
	f.port = port
	// So that what can never work is said now. A port that nothing listens on yet may come to.
	trial, err := f.openTunnel(alloc.ID, "forward", "port", port, "task", f.task)
	if err == nil {
		trial.Close()
	} else if statusOf(err) == http.StatusBadGateway {
		f.warn(err.Error())
	} else {
		return err
	}
	f.listener, err = net.Listen("tcp", net.JoinHostPort(bind, local))
	if err != nil {
		return fmt.Errorf("%w; choose another port of this machine, as in 0:%s", err, port)
	}
	return nil
}

func (f *forwarder) serve(allocID string) {
	var current atomic.Pointer[string]
	current.Store(&allocID)
	for {
		conn, err := f.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			ends, err := f.connect(&current)
			if err == nil {
				_ = ends.Join(conn) // either end may hang up as it likes
			} else if !errors.Is(err, context.Canceled) {
				f.notef("A connection to port %s failed: %v", f.port, err)
			}
		}()
	}
}

func (f *forwarder) connect(current *atomic.Pointer[string]) (*tunnel.Conn, error) {
	tried := *current.Load()
	ends, err := f.openTunnel(tried, "forward", "port", f.port, "task", f.task)
	if err == nil || statusOf(err) == http.StatusForbidden {
		return ends, err
	}
	alloc, gone := f.find()
	if errors.As(gone, new(asleep)) {
		return nil, gone
	}
	if gone != nil || alloc.ID == tried {
		return nil, err
	}
	if *current.Swap(&alloc.ID) != alloc.ID {
		f.notef("Forwarding to allocation %s from now on", f.id(alloc.ID))
	}
	return f.openTunnel(alloc.ID, "forward", "port", f.port, "task", f.task)
}

// remotePath splits ALLOC:PATH. A local path with a colon begins with a dot, a slash or a drive.
func remotePath(text string) (name, path string, isRemote bool) {
	name, path, isRemote = strings.Cut(text, ":")
	return name, cmp.Or(path, "."), isRemote && name != "" && !strings.HasPrefix(name, ".") && !filepath.IsAbs(text) && filepath.VolumeName(text) == ""
}

func allocCopy(c *call) func() error {
	choice, named, user := c.allocChoiceFlags(), c.textFlag("task", "<task> The task, if there are several"), c.userFlag()
	return func() error {
		name, path, fromTask := remotePath(c.args[0])
		target, targetPath, toTask := remotePath(c.args[1])
		if c.args[0] == "" || c.args[1] == "" || fromTask == toTask {
			return errors.New("exactly one of the two must be ALLOC:PATH; begin a local path that has a colon with ./")
		}
		if c.args[0] == "-" || c.args[1] == "-" {
			return errors.New("it copies only files and folders; write ./- for a file of that name")
		}
		alloc, err := c.allocNamed(map[bool]string{true: name, false: target}[fromTask], choice, *named)
		if err != nil {
			return err
		}
		task, err := chosenTask(alloc, *named, runsNow)
		if err != nil {
			return err
		}
		open := func(pairs ...any) (*tunnel.Conn, error) {
			return c.openTunnel(alloc.ID, "copy", append(pairs, "task", task, "user", *user)...)
		}
		if fromTask {
			return c.copyOut(open, path, c.args[1])
		}
		return c.copyIn(open, c.args[0], targetPath)
	}
}

func (c *call) noteSkipped(name string) { c.notef("Left out %s: %v", name, filetree.ErrSpecial) }

func (c *call) copyOut(open func(...any) (*tunnel.Conn, error), path, target string) error {
	folder, name := target, filetree.NameOf(path)
	if info, err := os.Stat(target); (err != nil || !info.IsDir()) && !os.IsPathSeparator(target[len(target)-1]) {
		folder, name = filepath.Dir(target), filepath.Base(target)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	ends, err := open("path", path, "direction", "out")
	if err != nil {
		return err
	}
	defer ends.Close()
	return filetree.Unpack(ends, root, name, c.noteSkipped)
}

func (c *call) copyIn(open func(...any) (*tunnel.Conn, error), source, path string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	var root *os.Root
	if info.IsDir() {
		root, err = os.OpenRoot(source)
		if err != nil {
			return err
		}
		defer root.Close()
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: %w", source, filetree.ErrSpecial)
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	name := filetree.NameOf(filepath.ToSlash(source))
	ends, err := open("path", path, "direction", "in", "name", name)
	if err != nil {
		return err
	}
	defer ends.Close()
	packed := make(chan error, 1)
	go func() {
		err := (&filetree.Packer{Open: (*os.Root).Open, Skipped: c.noteSkipped}).Pack(ends, file, root, name)
		packed <- err
		_ = ends.End(err) // a cut shows in the reading
	}()
	_, err = io.Copy(io.Discard, ends)
	if err == nil {
		err = <-packed
	}
	return err
}
