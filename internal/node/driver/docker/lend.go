//go:build linux

package docker

import (
	"context"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
)

// Lend implements driver.Lender.
func (d *imageDriver) Lend(ctx context.Context, l *launch.Launch, events driver.Events) (*driver.Root, error) {
	t, err := toPull(d.descriptor, l, d.plugin)
	if err != nil {
		return nil, err
	}
	var base string
	err = container.WithUsualUmask(func() (err error) {
		base, err = d.baseLayer()
		return err
	})
	if err != nil {
		return nil, err
	}
	root := &driver.Root{Path: inside.DefaultPath, Release: func() { d.Images.Release(l.ID) }}
	img, err := d.fetch(ctx, t, events)
	if err != nil {
		root.Release()
		return nil, err
	}
	root.Layers = append([]string{base}, d.Images.Folders(img)...)
	for _, entry := range img.Config.Env {
		if path, found := strings.CutPrefix(entry, "PATH="); found {
			root.Path = path
		}
	}
	return root, nil
}
