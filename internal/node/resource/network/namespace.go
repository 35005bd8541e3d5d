//go:build linux

package network

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"caravan/internal/node/runtime/cgroup"
)

func isNamespace(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// createNamespace makes a namespace with loopback up, kept alive by a mount on path.
func createNamespace(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	return cgroup.OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace (this needs CAP_SYS_ADMIN and CONFIG_NET_NS): %w", err)
		}
		// Docker's defaults: any user may ping, and listen on a low port.
		_ = sysctl("net/ipv4/ip_unprivileged_port_start", "0")
		_ = sysctl("net/ipv4/ping_group_range", "0 2147483647")
		if err := netlink.LinkSetUp(byIndex(1)); err != nil {
			return fmt.Errorf("bring loopback up: %w", err)
		}
		if err := unix.Mount("/proc/thread-self/ns/net", path, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount the network namespace on %s: %w", path, err)
		}
		return nil
	})
}

func dropNamespace(path string) error {
	if isNamespace(path) {
		if err := unix.Unmount(path, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount the network namespace %s: %w", path, err)
		}
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Inside calls do on a thread in the namespace at path. Sockets that it opens stay there.
func Inside(path string, do func() error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return cgroup.OnSpareThread(func() error {
		if err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the network namespace %s: %w", path, err)
		}
		return do()
	})
}

func byIndex(index int) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}
}

// sysctl sets a value in this thread's namespace, unless it is set already.
func sysctl(name, value string) error {
	path := "/proc/sys/" + name
	if current, _ := os.ReadFile(path); string(current) == value+"\n" {
		return nil
	}
	return os.WriteFile(path, []byte(value), 0)
}
