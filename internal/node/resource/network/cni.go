//go:build linux

package network

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	current "github.com/containernetworking/cni/pkg/types/100"
)

// cniTimeout bounds one run of a network's plugins.
const cniTimeout = 2 * time.Minute

// CNINetworks lists the names that "cni/NAME" may use on this node.
func (m *Manager) CNINetworks() []string { return slices.Sorted(maps.Keys(m.cniConfigs())) }

func (m *Manager) cniConfigs() map[string]*libcni.NetworkConfigList {
	configs := map[string]*libcni.NetworkConfigList{}
	files, _ := libcni.ConfFiles(m.options.CNIConfigDir, []string{".conflist", ".conf", ".json"})
	slices.Sort(files)
	for _, file := range files {
		list, err := libcni.NetworkConfFromFile(file)
		if err != nil || len(list.Plugins) == 0 {
			list, err = singlePlugin(file)
		}
		if err == nil && configs[list.Name] == nil {
			configs[list.Name] = list
		}
	}
	return configs
}

// singlePlugin reads a file with one bare plugin. Those are deprecated, and still in use.
func singlePlugin(file string) (*libcni.NetworkConfigList, error) {
	plugin, err := libcni.ConfFromFile(file)
	if err != nil {
		return nil, err
	}
	return libcni.ConfListFromConf(plugin)
}

func (m *Manager) cni() *libcni.CNIConfig {
	return libcni.NewCNIConfigWithCacheDir(filepath.SplitList(m.options.CNIPath), filepath.Join(m.options.Dir, "cni"), nil)
}

func cniRuntime(r *record) *libcni.RuntimeConf {
	var ports []map[string]any
	for _, port := range r.Spec.Ports {
		for _, protocol := range []string{"tcp", "udp"} {
			mapping := map[string]any{"hostPort": port.Host, "containerPort": port.target(), "protocol": protocol}
			if !port.AnyAddress {
				mapping["hostIP"] = port.HostIP
			}
			ports = append(ports, mapping)
		}
	}
	args := [][2]string{{"IgnoreUnknown", "true"}}
	for _, name := range slices.Sorted(maps.Keys(r.Spec.CNIArgs)) {
		args = append(args, [2]string{name, r.Spec.CNIArgs[name]})
	}
	return &libcni.RuntimeConf{
		ContainerID: r.Spec.ID, NetNS: r.Namespace.Path, IfName: insideName,
		Args: args, CapabilityArgs: map[string]any{"portMappings": ports},
	}
}

func (m *Manager) addCNI(ctx context.Context, r *record) error {
	name := strings.TrimPrefix(r.Spec.Mode, "cni/")
	list := m.cniConfigs()[name]
	if list == nil {
		return fmt.Errorf("no valid CNI configuration in %s is named %q (found: %v)", m.options.CNIConfigDir, name, m.CNINetworks())
	}
	if err := checkFree(r.Spec.Ports, true); err != nil {
		return err
	}
	if err := m.save(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cniTimeout)
	defer cancel()
	raw, err := m.cni().AddNetworkList(ctx, list, cniRuntime(r))
	if err != nil {
		return fmt.Errorf("CNI network %s (plugins are sought in client.cni_path, %s): %w", name, m.options.CNIPath, err)
	}
	result, err := current.NewResultFromResult(raw)
	if err != nil {
		return fmt.Errorf("CNI network %s: %w", name, err)
	}
	r.Ready, r.Namespace.CNI, r.Namespace.Interface = true, true, insideName
	for _, config := range slices.Backward(result.IPs) {
		if ip := config.Address.IP; ip.To4() != nil {
			r.Namespace.IP = ip.String()
		} else {
			r.Namespace.IPv6 = ip.String()
		}
	}
	if dns := result.DNS; len(dns.Nameservers) > 0 {
		r.Namespace.DNS = &DNS{Servers: dns.Nameservers, Searches: dns.Search, Options: dns.Options}
	}
	return m.save(r)
}

func (m *Manager) deleteCNI(ctx context.Context, r *record) error {
	name, runtime := strings.TrimPrefix(r.Spec.Mode, "cni/"), cniRuntime(r)
	if !isNamespace(runtime.NetNS) {
		runtime.NetNS = "" // after a reboot, only the address is left to release
	}
	list := m.cniConfigs()[name]
	if used, _, err := m.cni().GetNetworkListCachedConfig(&libcni.NetworkConfigList{Name: name}, runtime); err == nil && used != nil {
		if cached, err := libcni.NetworkConfFromBytes(used); err == nil {
			list = cached
		}
	}
	if list == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cniTimeout)
	defer cancel()
	// Plugins that could not add the network often cannot delete it either.
	if err := m.cni().DelNetworkList(ctx, list, runtime); err != nil && r.Ready {
		return fmt.Errorf("leave CNI network %s: %w", name, err)
	}
	return nil
}
