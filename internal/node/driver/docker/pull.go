//go:build linux

package docker

import (
	"context"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// toPull reads as much of a task as its pull needs. It returns nil for one whose image is loaded from a file.
func toPull(of driverspec.Descriptor, l *launch.Launch, plugin *config.Docker) (*imageTask, error) {
	c, err := of.Container(l.Config)
	if err != nil || c.Load != "" {
		return nil, err
	}
	t := &imageTask{Container: c, launch: l, plugin: plugin}
	return t, t.readImage()
}

// Pull implements driver.Puller.
func (d *imageDriver) Pull(ctx context.Context, l *launch.Launch, events driver.Events) error {
	t, err := toPull(d.descriptor, l, d.plugin)
	if err != nil || t == nil {
		return err
	}
	defer d.Images.Release(l.ID)
	_, err = d.fetch(ctx, t, events)
	return err
}

// Pull implements driver.Puller.
func (d *engineDriver) Pull(ctx context.Context, l *launch.Launch, events driver.Events) error {
	t, err := toPull(descriptor, l, d.plugin)
	if err != nil || t == nil {
		return err
	}
	defer d.Engine.Release(l.ID)
	_, err = d.fetch(ctx, t, events)
	return err
}
