//go:build linux

package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// loadedName keeps what one namespace loads from standing in for another's image of that name.
func loadedName(namespace, name string) string { return namespace + " " + name }

// Load takes an image from a file that "docker save" wrote, compressed or not.
func (s *Store) Load(ctx context.Context, file *os.File, r Request) (*Image, error) {
	open := func() (io.ReadCloser, error) { return decompress(io.NewSectionReader(file, 0, math.MaxInt64)) }
	contents, err := tarball.LoadManifest(open)
	if err != nil {
		return nil, fmt.Errorf("it is not what \"docker save\" writes: %w", err)
	}
	var tag *name.Tag
	if len(contents) > 1 {
		wanted, err := name.NewTag(r.Ref.String())
		if err != nil {
			return nil, err
		}
		tag = &wanted
	}
	saved, err := tarball.Image(open, tag)
	if err != nil {
		return nil, err
	}
	config, err := saved.RawConfigFile()
	if err != nil {
		return nil, err
	}
	img, err := parseConfig(config)
	if err != nil {
		return nil, err
	}
	layers, err := saved.Layers()
	if err != nil {
		return nil, err
	}
	if len(layers) != len(img.Layers) {
		return nil, errors.New("its manifest and configuration list different layers")
	}
	s.Hold(r.Holder, img)
	img.warnIfForeign(r.Tell)
	err = s.ensureLayers(ctx, img, supplier{
		name:     loadedName(r.Namespace, ""),
		audience: func() string { return r.Namespace },
		fetch: func(ctx context.Context, i int) (*os.File, error) {
			content, err := layers[i].Uncompressed()
			if err != nil {
				return nil, err
			}
			defer content.Close()
			return s.spool(img.hashes[i], content, ctx.Err)
		},
	})
	if err != nil {
		return nil, err
	}
	return img, s.remember(loadedName(r.Namespace, r.Ref.String()), img, true, r.Namespace)
}
