//go:build linux

package engine

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"caravan/internal/node/runtime/container/inside"
)

// holderImage is empty: the holder's one file is mounted from the host.
const holderImage = "caravan.invalid/holder:1"

// Holder is a container in a network namespace that the engine did not make, for others to share.
type Holder struct {
	RunID, Name, Hostname string
	Namespace             string // its path
	// Address, if it is in Subnet, is what the engine reports of the holder.
	Address netip.Addr
	Subnet  netip.Prefix
}

// StartHolder returns the holder's ID.
func (e *Engine) StartHolder(ctx context.Context, h Holder, tell func(string)) (string, error) {
	if err := e.ensureHolderImage(ctx); err != nil {
		return "", fmt.Errorf("import the image %s: %w", holderImage, err)
	}
	binary, err := os.Executable()
	if err != nil {
		return "", err
	}
	sources := map[string]string{inside.HolderPath: binary, inside.HolderNamespace: h.Namespace}
	if needsLoader() {
		for _, dir := range []string{"/lib", "/lib64", "/usr"} {
			if _, err := os.Stat(dir); err == nil {
				sources[dir] = dir
			}
		}
	}
	host := &container.HostConfig{
		NetworkMode: "none", CapDrop: []string{"ALL"}, CapAdd: []string{"SYS_ADMIN"}, ReadonlyRootfs: true,
		SecurityOpt: []string{"label=disable"},
	}
	for target, source := range sources {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: source, Target: target, ReadOnly: target != inside.HolderNamespace,
		})
	}
	options := client.ContainerCreateOptions{Name: h.Name, HostConfig: host, Config: &container.Config{
		Image: holderImage, Entrypoint: []string{inside.HolderPath}, Env: []string{"GOMAXPROCS=1"}, Hostname: h.Hostname,
		Labels: map[string]string{"traefik.enable": "false"},
	}}
	var holder *container.InspectResponse
	if h.Subnet.Contains(h.Address) {
		holder, err = e.startListed(ctx, h, options)
		if err != nil {
			tell("The Docker engine will not list this task's address: " + err.Error())
		}
	}
	if holder == nil {
		holder, err = e.Start(ctx, h.RunID, options)
	}
	if err != nil {
		return "", fmt.Errorf("join the allocation's network: %w", err)
	}
	wanted, err := os.Stat(h.Namespace)
	for deadline := time.Now().Add(timeLimit); err == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		var actual os.FileInfo
		actual, err = os.Stat(fmt.Sprintf("/proc/%d/ns/net", holder.State.Pid))
		if err == nil && os.SameFile(actual, wanted) {
			return holder.ID, nil
		}
	}
	return "", errors.New("the engine's container did not enter the allocation's network; the engine must run on this machine, as root, " +
		"with the agent's processes and files in view, and with no user namespace")
}

// startListed starts the holder on a network of the engine that has the bridge's addresses, and no
// route or traffic. The holder leaves it at once. Those who ask the engine learn the task's real address.
func (e *Engine) startListed(ctx context.Context, h Holder, options client.ContainerCreateOptions) (*container.InspectResponse, error) {
	name := "caravan-" + strings.ReplaceAll(h.Subnet.String(), "/", "-")
	if err := e.ensureListing(ctx, name, h.Subnet); err != nil {
		return nil, fmt.Errorf("make the network %s: %w", name, err)
	}
	host := *options.HostConfig
	host.NetworkMode = container.NetworkMode(name)
	options.HostConfig = &host
	options.NetworkingConfig = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{
		name: {IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: h.Address}},
	}}
	holder, err := e.Start(ctx, h.RunID, options)
	if err != nil {
		return nil, err
	}
	return holder, nil
}

func (e *Engine) ensureListing(ctx context.Context, name string, subnet netip.Prefix) error {
	defer e.images.lock("network " + name)()
	if _, err := e.api.NetworkInspect(ctx, name, client.NetworkInspectOptions{}); !errdefs.IsNotFound(err) {
		return err
	}
	_, err := e.api.NetworkCreate(ctx, name, client.NetworkCreateOptions{
		Driver: "bridge", Internal: true, IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
		Options: map[string]string{"com.docker.network.bridge.inhibit_ipv4": "true", "com.docker.network.bridge.enable_icc": "false"},
	})
	return err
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
	progress, err := e.api.ImageImport(ctx, client.ImageImportSource{Source: emptyArchive, SourceName: "-"}, holderImage,
		client.ImageImportOptions{})
	if err != nil {
		return err
	}
	defer progress.Close()
	_, err = io.Copy(io.Discard, progress)
	return err
}
