//go:build linux

package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Request asks for an image.
type Request struct {
	// Holder keeps the image until Release, even if the request fails.
	Holder    string
	Ref       Reference
	Namespace string
	AllocID   string // for which the servers are asked; with none, they are not
	Force     bool   // ask the registry, and fail if it is away
	Logins    Logins
	Tell      func(message string) // is told of progress

	cached *entry // what serves, unless the registry has something newer
}

// Get returns an image, from the cache if it may: a tag other than "latest" is
// taken not to move, and a private image serves only the namespaces whose logins the registry took.
func (s *Store) Get(ctx context.Context, r Request) (*Image, error) {
	asked, name := time.Now(), r.Ref.String()
	if loaded := s.cached(loadedName(r.Namespace, name), r); loaded != nil && !r.Force {
		return loaded.Image, nil
	}
	if img, err := s.getPushed(ctx, r); img != nil || err != nil {
		return img, err
	}
	current := func(e *entry) bool { return e != nil && (!r.Force && r.Ref.Tag != "latest" || e.checked.After(asked)) }
	if e := s.cached(name, r); current(e) {
		return e.Image, nil
	}
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", name, context.Cause(ctx))
	}
	defer unlock()
	old := s.cached(name, r)
	if current(old) {
		return old.Image, nil
	}
	if old == nil {
		r.Tell("Downloading image")
	} else if !r.Force {
		r.cached = old
	}
	img, private, err := s.pull(ctx, r)
	switch {
	case err == nil:
		return img, s.remember(name, img, private, r.Namespace)
	case old != nil && !r.Force && !IsRefusal(err) && !errors.Is(ctx.Err(), context.Canceled):
		r.Tell(fmt.Sprintf("Using the cached image, since the registry cannot say whether there is a newer one: %v", err))
		s.touch(name)
		return old.Image, nil
	case ctx.Err() != nil:
		err = fmt.Errorf("%w (%w)", context.Cause(ctx), err)
	case errors.As(err, new(*net.OpError)):
		err = fmt.Errorf("%w; check that the node can reach the registry, or set HTTPS_PROXY for the agent, "+
			`or mirrors in the plugin's config; an image of your own needs "caravan image push" in the job's namespace`, err)
	}
	return nil, fmt.Errorf("pull %s: %w", name, err)
}

// pull tries the registry's mirrors, and then the registry.
func (s *Store) pull(ctx context.Context, r Request) (img *Image, private bool, err error) {
	var mirrors []string
	for host, addresses := range s.options.Mirrors {
		if CanonicalHost(host) == r.Ref.Host {
			mirrors = append(mirrors, addresses...)
		}
	}
	for _, address := range mirrors {
		img, private, err = s.pullFrom(ctx, address, r)
		if err == nil || ctx.Err() != nil {
			return img, private, err
		}
		r.Tell(fmt.Sprintf("The mirror %s failed: %v", CanonicalHost(address), err))
	}
	if r.Ref.Host == dockerHub {
		return s.pullFrom(ctx, "registry-1.docker.io", r)
	}
	return s.pullFrom(ctx, r.Ref.Host, r)
}

func (s *Store) pullFrom(ctx context.Context, address string, r Request) (img *Image, private bool, err error) {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	base, err := url.Parse(address)
	if err != nil {
		return nil, false, errors.New("its address is not a host or a URL")
	}
	prefix := strings.TrimPrefix(strings.Trim(base.Path, "/")+"/", "v2/")
	var from *session
	var m *manifest
	err = r.Logins.Attempt(ctx, CanonicalHost(base.Host), func(login func() Login) (err error) {
		from = &session{
			transport: s.transport, scheme: base.Scheme, host: base.Host, prefix: strings.TrimPrefix(prefix, "/"),
			repository: r.Ref.Repository, login: login,
		}
		if r.cached != nil {
			if moved, err := from.moved(ctx, r.Ref.Tag, r.cached.Image.Source); !moved {
				return err
			}
		}
		m, err = from.manifest(ctx, r.Ref, r.Tell)
		return err
	})
	if err != nil {
		return nil, false, err
	} else if m == nil {
		return r.cached.Image, from.loggedIn, nil
	}
	config, err := s.downloadConfig(ctx, r, from, m.Config.Digest)
	if err != nil {
		return nil, false, err
	}
	img, err = parseConfig(config)
	if err != nil {
		return nil, false, err
	}
	if len(img.Layers) != len(m.Layers) {
		return nil, false, fatal{errors.New("the image's manifest and configuration list different layers")}
	}
	img.Source = m.source
	s.Hold(r.Holder, img)
	if !m.listed {
		img.warnIfForeign(r.Tell)
	}
	err = s.fetchLayers(ctx, from, img, m.Layers, r)
	return img, from.loggedIn, err
}

func (s *Store) fetchLayers(ctx context.Context, from *session, img *Image, blobs []v1.Descriptor, r Request) error {
	audience := func() string {
		if from.isLoggedIn() {
			return r.Namespace
		}
		return everyone
	}
	received := make([]atomic.Int64, len(blobs))
	var total int64
	for i, id := range img.Layers {
		if !s.serves(id, audience()) {
			total += blobs[i].Size
		}
	}
	fetch := func(ctx context.Context, i int) (content *os.File, err error) {
		err = retry(ctx, r.Tell, func() (err error) {
			content, err = s.download(ctx, r, from, blobs[i], img.hashes[i], &received[i])
			return err
		})
		return content, err
	}
	done := make(chan error, 1)
	go func() { done <- s.ensureLayers(ctx, img, supplier{name: from.host, fetch: fetch, audience: audience}) }()
	// Ever more rarely, since a task keeps only its last few events.
	for wait := s.progressEvery; ; wait *= 2 {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
			var sum int64
			for i := range received {
				sum += received[i].Load()
			}
			r.Tell(fmt.Sprintf("Image pull progress: %.1f of %.1f MB", float64(sum)/1e6, float64(total)/1e6))
		}
	}
}

func (s *Store) downloadConfig(ctx context.Context, r Request, from *session, want digest.Digest) (config []byte, err error) {
	if want.Validate() != nil {
		return nil, fatal{fmt.Errorf("%q is not a valid digest", brief(want.String()))}
	}
	take := func(body io.Reader) (err error) {
		config, err = readDocument(body, from.host, want.String(), true)
		return err
	}
	err = retry(ctx, r.Tell, func() error { return s.fetchShared(ctx, r, from, want.String(), take) })
	return config, err
}

func (s *Store) download(
	ctx context.Context, r Request, from *session, blob v1.Descriptor, hash string, received *atomic.Int64,
) (content *os.File, err error) {
	if blob.Digest.Validate() != nil {
		return nil, fatal{fmt.Errorf("%q is not a valid digest", brief(blob.Digest.String()))}
	}
	err = s.fetchShared(ctx, r, from, blob.Digest.String(), func(sent io.Reader) (err error) {
		received.Store(0)
		verifier := blob.Digest.Verifier()
		body := io.TeeReader(io.LimitReader(sent, blob.Size), writerFunc(func(data []byte) {
			received.Add(int64(len(data)))
			_, _ = verifier.Write(data)
		}))
		content, err = s.spool(hash, body, func() error {
			if _, err := io.Copy(io.Discard, body); err != nil {
				return err
			}
			if !verifier.Verified() {
				return fmt.Errorf("what %s sent does not match the digest", from.host)
			}
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("layer %.19s: %w", blob.Digest, err)
	}
	return content, nil
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}
