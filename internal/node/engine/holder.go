//go:build linux

package engine

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"caravan/internal/node/container/inside"
)

// holderImage is empty: the holder's one file is mounted from the host.
const holderImage = "caravan.invalid/holder:1"

// StartHolder starts a container in the network namespace at a path, and returns its ID for others to share it.
func (e *Engine) StartHolder(ctx context.Context, runID, name, namespace, hostname string) (string, error) {
	if err := e.ensureHolderImage(ctx); err != nil {
		return "", fmt.Errorf("import the image %s: %w", holderImage, err)
	}
	binary, err := os.Executable()
	if err != nil {
		return "", err
	}
	sources := map[string]string{inside.HolderPath: binary, inside.HolderNamespace: namespace}
	if needsLoader() {
		for _, dir := range []string{"/lib", "/lib64", "/usr"} {
			if _, err := os.Stat(dir); err == nil {
				sources[dir] = dir
			}
		}
	}
	host := &container.HostConfig{NetworkMode: "none", CapDrop: []string{"ALL"}, CapAdd: []string{"SYS_ADMIN"}, ReadonlyRootfs: true, SecurityOpt: []string{"label=disable"}}
	for target, source := range sources {
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: target != inside.HolderNamespace})
	}
	holder, err := e.Start(ctx, runID, client.ContainerCreateOptions{Name: name, HostConfig: host, Config: &container.Config{
		Image: holderImage, Entrypoint: []string{inside.HolderPath}, Env: []string{"GOMAXPROCS=1"}, Hostname: hostname, Labels: map[string]string{},
	}})
	if err != nil {
		return "", fmt.Errorf("join the allocation's network: %w", err)
	}
	wanted, err := os.Stat(namespace)
	for deadline := time.Now().Add(patience); err == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		var actual os.FileInfo
		if actual, err = os.Stat(fmt.Sprintf("/proc/%d/ns/net", holder.State.Pid)); err == nil && os.SameFile(actual, wanted) {
			return holder.ID, nil
		}
	}
	return "", errors.New("the engine's container did not enter the allocation's network; the engine must run on this machine, as root, " +
		"with the agent's processes and files in view, and with no user namespace")
}

func needsLoader() bool {
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return true
	}
	defer self.Close()
	return slices.ContainsFunc(self.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func (e *Engine) ensureHolderImage(ctx context.Context) error {
	defer e.images.lock(holderImage)()
	if _, err := e.api.ImageInspect(ctx, holderImage); err == nil {
		return nil
	}
	emptyArchive := bytes.NewReader(make([]byte, 1024))
	progress, err := e.api.ImageImport(ctx, client.ImageImportSource{Source: emptyArchive, SourceName: "-"}, holderImage, client.ImageImportOptions{})
	if err != nil {
		return err
	}
	defer progress.Close()
	_, err = io.Copy(io.Discard, progress)
	return err
}
