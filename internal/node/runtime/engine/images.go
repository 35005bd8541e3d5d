//go:build linux

package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/authconfig"
	imagetypes "github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"caravan/internal/base/disk"
	"caravan/internal/node/runtime/image"
)

// images lists what Caravan had the engine fetch. It touches no other image.
type images struct {
	path  string
	names sync.Map // a mutex for each name

	mu      sync.Mutex
	held    map[string]string // image IDs, by run: until it has a container, nothing else keeps its image
	Version int
	ByID    map[string]*pulled
	// Pushed has the ID that a namespace and a name last stood for.
	Pushed map[string]string `json:",omitempty"`
}

type pulled struct {
	Namespaces []string `json:",omitempty"` // that may use it without asking the registry; nil is all
	Used       time.Time
}

const imagesVersion = 1

func openImages(dir string) (*images, error) {
	list := &images{
		path: filepath.Join(dir, "engine-images.json"), held: map[string]string{}, Version: imagesVersion,
		ByID: map[string]*pulled{},
	}
	data, _ := os.ReadFile(list.path)
	_ = json.Unmarshal(data, list)
	if list.Version > imagesVersion {
		return nil, fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version",
			list.path, list.Version, imagesVersion)
	}
	return list, nil
}

func (l *images) lock(name string) (unlock func()) {
	mu, _ := l.names.LoadOrStore(name, new(sync.Mutex))
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}

func (l *images) change(do func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	data, err := json.Marshal(l)
	if err == nil {
		err = disk.WriteUnsynced(l.path, data)
	}
	return err
}

func (l *images) touch(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.ByID[id]; p != nil {
		p.Used = time.Now()
	}
}

func (l *images) hold(runID, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[runID] = id
}

// Release lets go of a run's image. Its age counts from now.
func (e *Engine) Release(runID string) {
	e.images.mu.Lock()
	id := e.images.held[runID]
	delete(e.images.held, runID)
	e.images.mu.Unlock()
	e.images.touch(id)
}

func (l *images) allows(id, namespace string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.ByID[id]
	return p == nil || p.Namespaces == nil || slices.Contains(p.Namespaces, namespace)
}

// Image returns an image that the engine has or pulls, by the rules of image.Store.Get.
func (e *Engine) Image(ctx context.Context, r image.Request) (*imagetypes.InspectResponse, error) {
	name := r.Ref.String()
	defer e.images.lock(name)()
	old, err := e.api.ImageInspect(ctx, name)
	usable := err == nil && e.images.allows(old.ID, r.Namespace)
	e.images.hold(r.Holder, old.ID)
	if usable && !r.Force && r.Ref.Tag != "latest" {
		return &old.InspectResponse, nil
	}
	r.Tell("Downloading image")
	private := false
	err = r.Logins.Attempt(ctx, r.Ref.Host, func(find func() image.Login) error {
		login := find()
		private = !login.Anonymous()
		return e.pull(ctx, r, login)
	})
	switch {
	case err != nil && usable && !r.Force && !image.IsRefusal(err) && ctx.Err() == nil:
		r.Tell(fmt.Sprintf("Using the cached image, since the registry cannot say whether there is a newer one: %v", err))
		return &old.InspectResponse, nil
	case err != nil:
		return nil, fmt.Errorf("pull %s: %w", name, errors.Join(context.Cause(ctx), err))
	}
	return e.remember(ctx, r, private)
}

func (e *Engine) remember(ctx context.Context, r image.Request, private bool) (*imagetypes.InspectResponse, error) {
	found, err := e.api.ImageInspect(ctx, r.Ref.String())
	if err != nil {
		return nil, err
	}
	return &found.InspectResponse, e.images.change(func() {
		p := &pulled{Used: time.Now()}
		if old := e.images.ByID[found.ID]; private && old == nil {
			p.Namespaces = []string{r.Namespace}
		} else if private && old.Namespaces != nil {
			p.Namespaces = slices.Compact(slices.Sorted(slices.Values(append(old.Namespaces, r.Namespace))))
		}
		e.images.ByID[found.ID], e.images.held[r.Holder] = p, found.ID
	})
}

// The engine reports a registry's refusal only in words.
var refusal = regexp.MustCompile(`(?i)unauthorized|denied|no basic auth|authentication required|forbidden|not found|unknown`)

func (e *Engine) pull(ctx context.Context, r image.Request, login image.Login) (err error) {
	var options client.ImagePullOptions
	if !login.Anonymous() {
		options.RegistryAuth, _ = authconfig.Encode(registry.AuthConfig{
			Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
		})
	}
	progress, err := e.api.ImagePull(ctx, r.Ref.String(), options)
	if err == nil {
		err = readProgress(progress, r.Tell)
	}
	if err != nil && refusal.MatchString(err.Error()) {
		return &image.StatusError{Status: http.StatusUnauthorized, Message: err.Error()}
	}
	return err
}

func readProgress(stream io.ReadCloser, tell func(string)) error {
	defer stream.Close()
	received, next, wait := map[string]int64{}, time.Now().Add(10*time.Second), 20*time.Second
	for decoder := json.NewDecoder(stream); ; {
		var message jsonstream.Message
		switch err := decoder.Decode(&message); {
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return errors.New(message.Error.Message)
		case message.Status == "Downloading" && message.Progress != nil:
			received[message.ID] = message.Progress.Current
		}
		if time.Now().After(next) {
			var sum int64
			for _, n := range received {
				sum += n
			}
			tell(fmt.Sprintf("Image pull progress: %.1f MB", float64(sum)/1e6))
			next, wait = time.Now().Add(wait), 2*wait
		}
	}
}

// Load has the engine take a file that "docker save" wrote, and returns the image that is asked for.
func (e *Engine) Load(ctx context.Context, file io.Reader, r image.Request) (*imagetypes.InspectResponse, error) {
	defer e.images.lock(r.Ref.String())()
	progress, err := e.api.ImageLoad(ctx, file)
	if err == nil {
		err = readProgress(progress, func(string) {})
	}
	if err != nil {
		return nil, err
	}
	return e.remember(ctx, r, true)
}

// Collect removes the images that Caravan fetched and that no container has used since a time.
func (e *Engine) Collect(ctx context.Context, unusedSince time.Time) (removed []string, err error) {
	e.images.mu.Lock()
	old := maps.Clone(e.images.ByID)
	maps.DeleteFunc(old, func(_ string, p *pulled) bool { return p.Used.After(unusedSince) })
	for _, id := range e.images.held {
		delete(old, id)
	}
	e.images.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	for id := range old {
		switch _, err := e.api.ImageRemove(ctx, id, client.ImageRemoveOptions{PruneChildren: true}); {
		case errdefs.IsConflict(err): // a container has it, or someone gave it another name
			e.images.touch(id)
		case err == nil || errdefs.IsNotFound(err):
			removed = append(removed, id)
			if err := e.images.change(func() { delete(e.images.ByID, id) }); err != nil {
				return removed, err
			}
		default:
			return removed, err
		}
	}
	return removed, nil
}
