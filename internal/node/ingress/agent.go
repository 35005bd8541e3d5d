//go:build linux

package ingress

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/model/route"
	"caravan/internal/node/relay"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Options are what an Agent is built from.
type Options struct {
	Config  *config.Agent
	Dir     string
	Keeper  *keeper.Client
	Servers link.Caller
	Logger  *slog.Logger
}

// Agent keeps a node's ingress running, and supplied with routes and certificates. It is safe for concurrent use.
type Agent struct {
	Options
	dir     *os.File
	control *http.Client
	nudge   chan struct{}
	// held are the sockets, until the first generation takes them. So a taken port is known at once.
	held   sockets
	offers *net.UnixListener

	// sending is held while the entries change or are sent, and guards what follows.
	sending  sync.Mutex
	entries  link.Entries
	unsaved  bool
	behind   map[int]bool // the generations that have missed a change
	services map[string]summary
	trust    route.Trust

	mu        sync.Mutex
	addresses map[string]string
	failure   string
	admitted  bool
}

// summary is what the agent itself needs to know of a service.
type summary struct{ scales, mesh bool }

const runPrefix = "ingress-"

// Open returns nil on a node whose ingress is off, after removing any that ran there before.
func Open(o Options) (_ *Agent, err error) {
	a := &Agent{
		Options: o, nudge: make(chan struct{}, 1), held: sockets{},
		entries: link.Entries{}, behind: map[int]bool{}, services: map[string]summary{},
	}
	for _, generation := range a.generations() {
		if !o.Config.Ingress.On || ended(o.Keeper.Find(runID(generation))) { // as after a reboot
			err = errors.Join(err, a.forget(generation))
		}
	}
	if !o.Config.Ingress.On {
		return nil, errors.Join(err, os.RemoveAll(o.Dir))
	}
	if err := errors.Join(err, os.MkdirAll(o.Dir, 0o700)); err != nil {
		return nil, err
	}
	a.dir, err = os.Open(o.Dir)
	if err != nil {
		return nil, err
	}
	a.control = &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		name, _, _ := net.SplitHostPort(address)
		return net.Dial("unix", socketPath(a.dir, name))
	}}}
	saved := link.Entries{}
	a.admitted = readJSON(o.Dir, entriesFile, &saved) == nil
	a.absorb(link.Update{Put: saved})
	a.unsaved = false
	if len(a.generations()) == 0 {
		err = a.hold()
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *Agent) hold() (err error) {
	if err := a.held.bind(a.Config.Ingress.HTTP, a.Config.Ingress.HTTPS); err != nil {
		return err
	}
	a.addresses = a.held.addresses()
	a.offers, err = listenUnix(a.dir, named(offerFile, 0))
	if err != nil {
		return err
	}
	go func() {
		a.held.offer(a.offers)
		a.offers.Close()
		a.held.close()
	}()
	return nil
}

// Close leaves the process running.
func (a *Agent) Close() {
	if a.offers != nil {
		a.offers.Close()
	}
	a.held.close()
	a.control.CloseIdleConnections()
	a.dir.Close()
}

func runID(generation int) string { return runPrefix + strconv.Itoa(generation) }

func ended(process *keeper.Process) bool {
	if process == nil {
		return true
	}
	select {
	case <-process.Done():
		return true
	default:
		return false
	}
}

// generations returns those that the keeper has, in order.
func (a *Agent) generations() (found []int) {
	for _, generation := range generations(a.Dir, settingsFile) {
		if a.Keeper.Find(runID(generation)) != nil {
			found = append(found, generation)
		}
	}
	return found
}

func (a *Agent) forget(generation int) error {
	if err := a.Keeper.Forget(runID(generation)); err != nil {
		return err
	}
	for _, kind := range []string{controlFile, offerFile, settingsFile} {
		_ = os.Remove(filepath.Join(a.Dir, named(kind, generation)))
	}
	return nil
}

// ask sends one generation a request.
func (a *Agent) ask(ctx context.Context, generation int, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+named(controlFile, generation)+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := a.control.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode != http.StatusOK:
		return errors.New(strings.TrimSpace(string(answer)))
	case err != nil || out == nil:
		return err
	}
	return json.Unmarshal(answer, out)
}

// askBriefly is for what the process answers at once.
func (a *Agent) askBriefly(ctx context.Context, generation int, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return a.ask(ctx, generation, path, in, out)
}

// Run does its work until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { a.register(ctx) })
	loops.Go(func() { a.follow(ctx) })
	loops.Go(func() { a.keepCredential(ctx) })
	watched := map[int]bool{}
	for ctx.Err() == nil {
		settled := a.tend(ctx)
		for _, generation := range a.generations() {
			if !watched[generation] {
				watched[generation] = true
				loops.Go(func() { a.passOnWakes(ctx, generation) })
			}
		}
		pause := time.Second
		if !settled {
			pause = 25 * time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-a.nudge:
		case <-ctx.Done():
		}
	}
}

func (a *Agent) wake() {
	select {
	case a.nudge <- struct{}{}:
	default:
	}
}

// tend makes the processes as they should be. It reports false while one is starting.
func (a *Agent) tend(ctx context.Context) (settled bool) {
	err := errors.Join(a.save(), a.start())
	all, settled := a.generations(), true
	for i, generation := range all {
		var s status
		asked := a.askBriefly(ctx, generation, statusPath, nil, &s)
		if asked == nil {
			a.resend(ctx, generation, s.Synced)
		}
		if i < len(all)-1 {
			if asked == nil && s.Open == 0 && (s.Retired || s.Failure != "") || errors.Is(asked, syscall.ECONNREFUSED) {
				err = errors.Join(err, a.forget(generation))
			}
			continue
		}
		process := a.Keeper.Find(runID(generation))
		switch {
		case s.Failure != "":
			err = errors.Join(err, errors.New(s.Failure))
		case s.Addresses != nil:
			a.mu.Lock()
			a.addresses = s.Addresses
			a.mu.Unlock()
		case process != nil && time.Since(process.StartedAt()) < 10*time.Second:
			settled = false
		default:
			err = errors.Join(err, fmt.Errorf("the ingress does not answer: see %s", filepath.Join(a.Dir, logName(generation)+".stderr.0")))
		}
	}
	if ctx.Err() == nil {
		a.setFailure(err)
	}
	return settled
}

func (a *Agent) setFailure(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if text != "" && text != a.failure {
		a.Logger.Error("the ingress does not run as it is configured", "error", text)
	}
	a.failure = text
}

// logName alternates, as two generations must not write one file.
func logName(generation int) string { return "log-" + string("ba"[generation%2]) }

// start starts a generation, unless the newest has these settings and this binary.
func (a *Agent) start() error {
	a.sending.Lock()
	unused := a.Config.Ingress.Preview && len(a.services) == 0
	a.sending.Unlock()
	a.mu.Lock()
	admitted := a.admitted
	a.mu.Unlock()
	running := a.generations()
	if len(running) == 0 && (unused || !admitted) {
		return nil
	}
	s := settings{Ingress: a.Config.Ingress, Local: a.Config.Dev, Build: relay.BuildID()}
	s.ACME, s.Middlewares, s.DefaultDomain = nil, nil, "" // those are for the servers
	wanted, err := json.Marshal(s)
	if err != nil {
		return err
	}
	newest := slices.Max(append(generations(a.Dir, settingsFile), 0))
	if have, _ := os.ReadFile(filepath.Join(a.Dir, named(settingsFile, newest))); !bytes.Equal(have, wanted) {
		newest++
		if err := disk.WriteFile(filepath.Join(a.Dir, named(settingsFile, newest)), wanted); err != nil {
			return err
		}
	}
	if slices.Contains(running, newest) {
		return nil
	}
	_, err = a.Keeper.Start(keeper.Spec{
		ID: runID(newest), Path: "/proc/self/exe", Args: []string{roleName, a.Dir, strconv.Itoa(newest)}, Dir: "/", Restart: true,
		Logs: keeper.Logs{Root: a.Dir, Dir: ".", Name: logName(newest), MaxFiles: 10, MaxBytes: 10 << 20},
	})
	return err
}

// address returns where the ingress listens for a configured address.
func (a *Agent) address(configured string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.addresses[configured], configured)
}
