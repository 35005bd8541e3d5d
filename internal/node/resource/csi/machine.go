//go:build linux

package csi

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"caravan/internal/node/resource/csi/rpc"
	"caravan/internal/node/runtime/socket"
)

// Machine is the sockets and mounts of a node. A simulation gives its own.
type Machine interface {
	// Connect returns a connection that is made when it is first used.
	Connect(socket string) rpc.Conn
	// Mounts lists the mount points at or below a path, the last mounted first.
	Mounts(path string) ([]string, error)
	Unmount(path string) error
	// Share lets the mounts that a container makes below a folder reach the host.
	Share(dir string) error
}

// Real is the Machine that the agent runs on.
type Real struct{}

// Connect implements Machine.
func (Real) Connect(path string) rpc.Conn {
	return rpc.Connect(func(ctx context.Context) (net.Conn, error) { return socket.Dial(ctx, path) })
}

// Mounts implements Machine.
func (Real) Mounts(path string) (points []string, err error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	for _, m := range slices.Backward(mounts) {
		points = append(points, m.Mountpoint)
	}
	return points, err
}

// Unmount implements Machine. It is not lazy, so a file system that it has left is no longer written to.
func (Real) Unmount(path string) error {
	if err := unix.Unmount(path, unix.UMOUNT_NOFOLLOW); err != nil && err != unix.EINVAL && err != unix.ENOENT {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	return nil
}

// Share implements Machine.
func (Real) Share(dir string) error {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return !strings.HasPrefix(dir+"/", strings.TrimSuffix(m.Mountpoint, "/")+"/"), false
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
	if len(mounts) > 0 && strings.Contains(mounts[len(mounts)-1].Optional, "shared:") {
		return nil
	}
	if err := unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("share %s with the plugin, which needs an agent that runs as root: %w", dir, err)
	}
	return unix.Mount("", dir, "", unix.MS_SHARED|unix.MS_REC, "")
}
