package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"
)

func execCommands() []*command {
	return []*command{{
		name: "alloc exec", aliases: []string{"exec"}, args: "ALLOC COMMAND...", setup: allocExec, passThrough: true,
		summary: "Run a command inside a task, and exit with its code",
		example: "alloc exec -task nginx 5a417c22 sh",
	}, {
		name: "job action", aliases: []string{"action"}, args: "ACTION", setup: jobAction,
		summary: "Run a command that the job declares in an action block",
		example: "job action -job db vacuum",
	}}
}

// session is a command that runs in a task.
type session struct {
	*call
	task, escape     *string
	interactive, tty *bool
}

func (c *call) sessionFlags() *session {
	s := &session{
		call: c, task: c.textFlag("task", "<task> The task, if there are several"),
		interactive: c.flags.Bool("i", true, "Pass standard input on"),
		tty:         c.boolFlag("t", "Give the command a terminal (default: if this is one)"),
		escape:      c.flags.String("e", "~", "<character> Followed by a dot at the start of a line, it leaves; or none"),
	}
	return s
}

// remote runs the command, with the streams and terminal sizes that it is given.
type remote func(ctx context.Context, tty bool, stdin io.Reader, sizes <-chan api.TerminalSize) (int, error)

func (s *session) run(alloc *api.Allocation, start remote) error {
	fd, hasTerminal := terminal(s.Stdin)
	tty := *s.tty || !s.given("t") && *s.interactive && hasTerminal && isTerminal(s.Stdout)
	if tty && !hasTerminal {
		return errors.New("-t needs a terminal as standard input")
	}
	if len(*s.escape) != 1 && *s.escape != "none" {
		return errors.New(`-e must be one character, or "none"`)
	}
	ctx, cancel := signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	stdin, sizes := s.Stdin, make(chan api.TerminalSize, 1)
	if !*s.interactive {
		stdin = strings.NewReader("")
	}
	if tty {
		before, err := term.MakeRaw(fd)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(fd, before) }()
		go reportSizes(ctx, fd, sizes)
		if *s.escape != "none" {
			stdin = &escapeReader{from: stdin, escape: (*s.escape)[0], leave: cancel, last: '\n'}
		}
	}
	dialNoNode()
	code, err := start(ctx, tty, stdin, sizes)
	switch {
	case err == nil:
		return exitCode(code)
	case ctx.Err() != nil:
		return exitCode(130)
	case errors.Is(err, api.NodeDownErr):
		return fmt.Errorf("node %s (%s) is down", alloc.NodeName, s.id(alloc.NodeID))
	case strings.HasSuffix(err.Error(), "EOF"):
		return fmt.Errorf("the connection to the agent was cut before the command had ended on node %s: %w", alloc.NodeName, err)
	}
	return err
}

// dialNoNode has Nomad's client go through the agent. It would try the node's own port first, and wait for ever on a frozen one.
var dialNoNode = sync.OnceFunc(func() { api.ClientConnTimeout = time.Nanosecond })

// reportSizes polls, since not every system has a signal for a resized terminal.
func reportSizes(ctx context.Context, fd int, sizes chan<- api.TerminalSize) {
	var last api.TerminalSize
	for ticks := time.Tick(200 * time.Millisecond); ; {
		out := sizes
		width, height, err := term.GetSize(fd)
		size := api.TerminalSize{Width: width, Height: height}
		if err != nil || size == last {
			out = nil
		}
		select {
		case out <- size:
			last = size
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// escapeReader leaves a session on the escape character and a dot, at the start of a line.
type escapeReader struct {
	from         io.Reader
	escape, last byte
	escaped      bool
	leave        func()
}

func (r *escapeReader) Read(into []byte) (int, error) {
	typed := make([]byte, max(len(into)-1, 1))
	n, err := r.from.Read(typed)
	var out []byte
	for _, b := range typed[:n] {
		switch {
		case r.escaped && b == '.':
			r.leave()
			return 0, io.EOF
		case r.escaped && b != r.escape:
			out = append(out, r.escape, b)
		case !r.escaped && b == r.escape && (r.last == '\n' || r.last == '\r'):
			r.escaped = true
			continue
		default:
			out = append(out, b)
		}
		r.escaped, r.last = false, b
	}
	return copy(into, out), err
}

func allocExec(c *call) func() error {
	return c.execIn(func(words []string) ([]string, string, error) { return words, "", nil })
}

// execIn runs a command in a task. Choose is given the words after ALLOC, and returns the command and the image that it is of, if any.
func (c *call) execIn(choose func(words []string) (command []string, image string, err error)) func() error {
	s, choice, user := c.sessionFlags(), c.allocChoiceFlags(), c.userFlag()
	return func() error {
		words := c.args[1:]
		if len(words) > 1 && words[0] == "--" {
			words = words[1:]
		}
		words, image, err := choose(words)
		if err != nil {
			return err
		}
		alloc, err := c.visitedAlloc(choice, *s.task)
		if err != nil {
			return err
		}
		task, err := chosenTask(alloc, *s.task, runsNow)
		if err != nil {
			return err
		}
		q := &api.QueryOptions{Params: map[string]string{"user": *user, "image": image}}
		maps.DeleteFunc(q.Params, func(_, value string) bool { return value == "" })
		return s.run(alloc, func(ctx context.Context, tty bool, stdin io.Reader, sizes <-chan api.TerminalSize) (int, error) {
			return c.client.Allocations().Exec(ctx, alloc, task, tty, words, stdin, c.Stdout, c.Stderr, sizes, q)
		})
	}
}

func jobAction(c *call) func() error {
	s := c.sessionFlags()
	job := c.textFlag("job", "<job> The job")
	group := c.textFlag("group", "<group> The group, if several have the action")
	allocID := c.textFlag("alloc", "<alloc> The allocation, if it matters which")
	return func() error {
		var alloc *api.Allocation
		var err error
		switch {
		case *allocID != "":
			alloc, err = c.findAlloc(*allocID)
		case *job != "":
			alloc, err = c.allocOfJob(*job, *group, *s.task)
		default:
			err = errors.New("give -job or -alloc")
		}
		if err != nil {
			return err
		}
		if *allocID != "" {
			*group = alloc.TaskGroup
		}
		owner, task, err := findAction(alloc.Job, *group, *s.task, c.args[0])
		if err == nil && owner != alloc.TaskGroup {
			alloc, err = c.allocOfJob(alloc.JobID, owner, task)
		}
		if err != nil {
			return err
		}
		return s.run(alloc, func(ctx context.Context, tty bool, stdin io.Reader, sizes <-chan api.TerminalSize) (int, error) {
			return c.client.Jobs().ActionExec(ctx, alloc, alloc.JobID, task, tty, []string{}, c.args[0], stdin, c.Stdout, c.Stderr,
				sizes, nil)
		})
	}
}

// findAction returns the one group and task, among those that may be named, that have an action.
func findAction(job *api.Job, group, task, name string) (inGroup, inTask string, err error) {
	var others []string
	for _, g := range job.TaskGroups {
		for _, t := range g.Tasks {
			for _, action := range t.Actions {
				switch {
				case action.Name != name || group != "" && group != *g.Name || task != "" && task != t.Name:
					others = append(others, action.Name)
				case inTask != "":
					return "", "", fmt.Errorf("several tasks have the action %q; choose with -group and -task", name)
				default:
					inGroup, inTask = *g.Name, t.Name
				}
			}
		}
	}
	if inTask == "" {
		err = fmt.Errorf("there is no action %q there; the job has: %s", name, cell(others))
	}
	return inGroup, inTask, err
}
