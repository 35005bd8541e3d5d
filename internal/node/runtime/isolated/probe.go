//go:build linux

package isolated

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/security"
)

// RootKind is what a container's root is made of.
type RootKind int

// The kinds of root: an image's layers, or the host's folders.
const (
	ImageRoot RootKind = iota
	HostRoot
)

const probePatience = time.Minute

// probes remembers which kinds of container were seen to start.
type probes struct {
	sync.Mutex
	worked [2]bool
}

// probe tries a container of a kind, until one has started.
func (r *Runtime) probe(ctx context.Context, kind RootKind) error {
	r.probes.Lock()
	defer r.probes.Unlock()
	if r.probes.worked[kind] {
		return nil
	}
	lacking := container.OwnsNamespace("mnt")
	if lacking == nil && kind == ImageRoot { // which goes on the bridge unless it says otherwise
		lacking = container.OwnsNamespace("net")
	}
	if lacking == nil && kind != ImageRoot {
		lacking = mapsNobody()
	}
	if lacking != nil {
		return lacking
	}
	// Where one has failed before, the driver is not offered on trust.
	failed := filepath.Join(r.Dir, fmt.Sprintf("probe-%d.failed", kind))
	_, err := os.Stat(failed)
	if err != nil && driver.InHaste(ctx) {
		return nil
	}
	dir := filepath.Join(r.Dir, "probe")
	_ = os.RemoveAll(dir) // of an agent that died
	defer os.RemoveAll(dir)
	c, err := r.probeContainer(dir, kind)
	if err == nil {
		// Its own time, since a slow machine would use up what all the drivers share.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probePatience)
		defer cancel()
		err = r.containers.Probe(ctx, c)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it took over %s, so the machine or its disk may be overloaded; the agent keeps trying", probePatience)
		}
	}
	if err != nil {
		_ = os.WriteFile(failed, nil, 0o600) // without it, the next agent finds out a moment later
		return fmt.Errorf("a trial container does not start: %w", err)
	}
	_ = os.Remove(failed)
	r.probes.worked[kind] = true
	return nil
}

// mapsNobody checks that the agent's user namespace has the user and group that a task gets by default.
func mapsNobody() error {
	for _, name := range []string{"/proc/self/uid_map", "/proc/self/gid_map"} {
		ranges, err := os.ReadFile(name) // a kernel with no user namespaces has no such file
		if err == nil && !isMapped(string(ranges), accounts.Nobody) {
			return fmt.Errorf("the user %[1]d:%[1]d does not exist in the agent's user namespace, and tasks run as it; "+
				"map 65,536 users and groups into the namespace, as docs/containers.md shows", accounts.Nobody)
		}
	}
	return nil
}

func isMapped(ranges string, id uint64) bool {
	for line := range strings.Lines(ranges) {
		var first, outside, count uint64
		_, err := fmt.Sscan(line, &first, &outside, &count)
		if err == nil && first <= id && id < first+count {
			return true
		}
	}
	return false
}

func (r *Runtime) probeContainer(dir string, kind RootKind) (*container.Container, error) {
	for _, name := range []string{"root", "layer", "upper", "work"} {
		if err := container.WithUsualUmask(func() error { return os.MkdirAll(filepath.Join(dir, name), 0o755) }); err != nil {
			return nil, err
		}
	}
	// Agents on one machine share the parent cgroup.
	name := fmt.Sprintf("probe.%.8x", sha256.Sum256([]byte(dir)))
	c := &container.Container{
		Spec: container.NewSpec(), Group: r.Cgroups.Group(name),
		Limits: cgroup.Limits{MemoryBytes: 64 << 20, CPUShares: 1024, UsualPids: true},
	}
	c.Spec.Root.Path = filepath.Join(dir, "root")
	if kind == ImageRoot {
		c.Overlay = &inside.Overlay{
			Layers: []string{filepath.Join(dir, "layer")}, Upper: filepath.Join(dir, "upper"), Work: filepath.Join(dir, "work"),
		}
	} else {
		c.NoPivot = r.Config.Plugins.Exec.NoPivotRoot
		c.Spec.Process.User = specs.User{UID: accounts.Nobody, GID: accounts.Nobody, AdditionalGids: []uint32{accounts.Nobody}}
		container.AddMounts(c.Spec, specs.Mount{Type: inside.View, Source: filepath.Join(dir, "layer"), Destination: "/usr"})
	}
	var err error
	c.Spec.Linux.Seccomp, err = security.Seccomp("").Profile(c.Spec)
	return c, err
}
