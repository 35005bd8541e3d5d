//go:build linux

// Package engine runs containers on a Docker engine of the same machine.
//
// Each container has a follower under the keeper, which copies its output and
// exits with its code. So to the rest of the node it is a process like any other.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"caravan/internal/spec/config"
)

// Endpoint says how to reach an engine. An empty Host is the usual socket, or DOCKER_HOST.
type Endpoint struct {
	Host string
	TLS  config.DockerTLS
}

// Engine is a connection to an engine. Its methods may be called concurrently.
type Engine struct {
	api      *client.Client
	endpoint Endpoint
	images   *images
}

// timeLimit bounds a call that should be quick.
const timeLimit = 2 * time.Minute

// Open does not contact the engine, which may start later. dir keeps the list of images that were pulled.
func Open(endpoint Endpoint, dir string) (*Engine, error) {
	api, err := connect(endpoint)
	if err != nil {
		return nil, fmt.Errorf("the docker plugin's endpoint: %w", err)
	}
	endpoint.Host = api.DaemonHost()
	e := &Engine{api: api, endpoint: endpoint}
	e.images, err = openImages(dir)
	return e, err
}

func connect(endpoint Endpoint) (*client.Client, error) {
	options := []client.Opt{client.WithHostFromEnv()}
	if endpoint.Host != "" {
		options = []client.Opt{client.WithHost(endpoint.Host)}
	}
	if t := endpoint.TLS; t != (config.DockerTLS{}) {
		options = append(options, client.WithTLSClientConfig(t.CA, t.Cert, t.Key))
	}
	return client.New(options...)
}

// Describe returns the engine's version and its OCI runtimes.
func (e *Engine) Describe(ctx context.Context) (version string, runtimes []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	result, err := e.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return "", nil, fmt.Errorf(`no Docker engine answers at %s; start it, or set engine = "builtin" in the docker plugin's config: %w`,
			e.endpoint.Host, err)
	}
	return result.Info.ServerVersion, slices.Sorted(maps.Keys(result.Info.Runtimes)), nil
}

const (
	// An engine that is shutting down answers, with errors, for a moment before it goes.
	shutdownGrace = 3 * time.Second
	restartLimit  = 5 * time.Minute
)

// AwaitReturn reports whether a failure came of the engine's going away, and the engine is back.
func (e *Engine) AwaitReturn(ctx context.Context, failure error, tell func(string)) bool {
	if !errdefs.IsInternal(failure) && !errdefs.IsUnavailable(failure) && !client.IsErrConnectionFailed(failure) &&
		!errors.Is(failure, io.EOF) {
		return false
	}
	away := false
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < restartLimit; time.Sleep(100 * time.Millisecond) {
		switch _, err := e.api.Ping(ctx, client.PingOptions{}); {
		case err == nil && (away || time.Since(began) > shutdownGrace):
			return away
		case err != nil && !away:
			away = true
			tell("Waiting for the Docker engine at " + e.endpoint.Host)
		}
	}
	return false
}

// runLabel marks a run's containers, so that they are found whatever became of their start.
const runLabel = "caravan.run"

// Start makes and starts a container of a run, in place of any that has its name.
func (e *Engine) Start(ctx context.Context, runID string, options client.ContainerCreateOptions) (*container.InspectResponse, error) {
	// Not cancelled half-way, since the engine would go on and leave a container behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeLimit)
	defer cancel()
	options.Config.Labels[runLabel] = runID
	created, err := e.api.ContainerCreate(ctx, options)
	if errdefs.IsConflict(err) {
		err = e.remove(ctx, options.Name)
		if err == nil {
			created, err = e.api.ContainerCreate(ctx, options)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("create the container: %w", err)
	}
	if _, err := e.api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return nil, fmt.Errorf("start the container: %w", err)
	}
	return e.Inspect(ctx, created.ID)
}

// ErrNoContainer is the answer for a container that the engine does not have.
var ErrNoContainer = errors.New("the Docker engine has no such container")

// Inspect returns a container by its name or ID.
func (e *Engine) Inspect(ctx context.Context, name string) (*container.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	result, err := e.api.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return nil, ErrNoContainer
	}
	return &result.Container, err
}

// Started reports whether the container of that name belongs to the run, and has been started.
func (e *Engine) Started(ctx context.Context, runID, name string) (bool, error) {
	found, err := e.Inspect(ctx, name)
	if errors.Is(err, ErrNoContainer) {
		return false, nil
	}
	return err == nil && found.Config.Labels[runLabel] == runID && found.State.Status != container.StateCreated, err
}

// Signal signals a container's first process. One that has ended is no error.
func (e *Engine) Signal(name string, sig syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	_, err := e.api.ContainerKill(ctx, name, client.ContainerKillOptions{Signal: strconv.Itoa(int(sig))})
	if errdefs.IsConflict(err) || errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// Remove removes a run's containers. The one named keep is only stopped.
func (e *Engine) Remove(ctx context.Context, runID, keep string) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", runLabel+"="+runID),
	})
	for _, found := range list.Items {
		if slices.Contains(found.Names, "/"+keep) {
			err = errors.Join(err, e.Signal(found.ID, syscall.SIGKILL))
		} else {
			err = errors.Join(err, e.remove(ctx, found.ID))
		}
		e.images.touch(found.ImageID)
	}
	return err
}

func (e *Engine) remove(ctx context.Context, name string) error {
	_, err := e.api.ContainerRemove(ctx, name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
