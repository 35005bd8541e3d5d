//go:build linux

package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model/pushed"
)

// Servers makes requests with the node's own rights.
type Servers interface {
	http.RoundTripper
	Do(ctx context.Context, method, path string, in, out any) (index uint64, err error)
	Connected() bool
}

// pushedName is what a pushed image is cached under.
func pushedName(r Request) string { return r.Namespace + " pushed " + r.Ref.String() }

// AskServers returns the image of that name that was pushed to the request's namespace, or nil if there is none.
// With hasCopy, it does not wait long for servers that are away.
func (s *Store) AskServers(ctx context.Context, r Request, hasCopy bool) (*pushed.Variant, error) {
	if s.options.Servers == nil || r.AllocID == "" {
		return nil, nil
	}
	patience := 30 * time.Second
	if hasCopy && !s.options.Servers.Connected() {
		return nil, link.ErrNoServers
	} else if hasCopy {
		patience = 2 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var found pushed.Image
	query := url.Values{"alloc": {r.AllocID}, "name": {r.Ref.String()}}
	_, err := s.options.Servers.Do(ctx, http.MethodGet, pushed.FindPath+"?"+query.Encode(), nil, &found)
	if fault.Status(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		// To go on to a registry could run a stranger's image of the same name.
		return nil, fmt.Errorf("ask the servers whether %s was pushed to the cluster: %w", r.Ref, err)
	}
	fits := func(v pushed.Variant) int {
		return fit(v1.Platform{OS: v.OS, Architecture: v.Architecture, Variant: v.Variant})
	}
	return new(slices.MaxFunc(found.Variants, func(a, b pushed.Variant) int { return fits(a) - fits(b) })), nil
}

// getPushed returns nil if the name is a registry's. While the servers are away, it means what it last meant.
func (s *Store) getPushed(ctx context.Context, r Request) (*Image, error) {
	name := pushedName(r)
	hasCopy := s.cached(r.Ref.String(), r) != nil
	old := s.cached(name, r)
	found, err := s.AskServers(ctx, r, hasCopy || old != nil)
	switch {
	case old != nil && (err != nil || found != nil && found.Config == old.Image.ID):
		return old.Image, nil
	case err != nil && hasCopy:
		return nil, nil
	case err != nil:
		return nil, err
	case found == nil:
		return nil, s.forget(name)
	}
	r.Tell("Downloading image from the servers")
	img, _, err := s.pushedConfig(ctx, r, found)
	if err != nil {
		return nil, err
	}
	s.Hold(r.Holder, img)
	img.warnIfForeign(r.Tell)
	err = s.ensureLayers(ctx, img, supplier{
		name:     "the servers",
		audience: func() string { return r.Namespace },
		fetch:    func(ctx context.Context, i int) (*os.File, error) { return s.pushedBlob(ctx, r, img.hashes[i]) },
	})
	if err != nil {
		return nil, fmt.Errorf("get %s from the servers: %w", r.Ref, err)
	}
	return img, s.remember(name, img, true, r.Namespace)
}

func (s *Store) forget(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[name] == nil {
		return nil
	}
	delete(s.names, name)
	return s.save()
}

func (s *Store) pushedConfig(ctx context.Context, r Request, v *pushed.Variant) (img *Image, config []byte, err error) {
	file, err := s.pushedBlob(ctx, r, strings.TrimPrefix(v.Config, "sha256:"))
	if err != nil {
		return nil, nil, fmt.Errorf("get %s from the servers: %w", r.Ref, err)
	}
	defer file.Close()
	config, err = io.ReadAll(io.NewSectionReader(file, 0, maxDocument))
	if err == nil {
		img, err = parseConfig(config)
	}
	return img, config, err
}

// pushedBlob returns a blob as Store.spool does.
func (s *Store) pushedBlob(ctx context.Context, r Request, hash string) (content *os.File, err error) {
	path := pushed.BlobPath + "sha256:" + hash + "?alloc=" + r.AllocID
	doubt := ""
	err = retry(ctx, r.Tell, func() error {
		body, err := s.fromServers(ctx, path+doubt)
		if err != nil {
			return err
		}
		defer body.Close()
		content, err = s.spool(hash, body, ctx.Err)
		doubt = "&doubted"
		return err
	})
	return content, err
}

func (s *Store) fromServers(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.options.Servers.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, &StatusError{Status: response.StatusCode, Message: strings.TrimSpace(string(text))}
	}
	return response.Body, nil
}

// Save writes a pushed image as "docker save" would, with no name, for a Docker engine.
func (s *Store) Save(ctx context.Context, r Request, v *pushed.Variant, to io.Writer) error {
	img, config, err := s.pushedConfig(ctx, r, v)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	addLayer := func(hash string) error {
		file, err := s.pushedBlob(ctx, r, hash)
		if err != nil {
			return err
		}
		defer file.Close()
		size, _ := file.Seek(0, io.SeekEnd)
		return add(hash, size, io.NewSectionReader(file, 0, size))
	}
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(img.hashes))) {
		if err := addLayer(hash); err != nil {
			return err
		}
	}
	manifest, _ := json.Marshal([]any{map[string]any{"Config": "config.json", "Layers": img.hashes}})
	return errors.Join(
		add("config.json", int64(len(config)), strings.NewReader(string(config))),
		add("manifest.json", int64(len(manifest)), strings.NewReader(string(manifest))), archive.Close(),
	)
}
