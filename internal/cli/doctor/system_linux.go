package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"caravan/internal/base/units"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/state"
)

func readText(path string) string {
	data, _ := os.ReadFile(path) // a missing file reads as an empty one
	return strings.TrimSpace(string(data))
}

func checkNodeFolder(folder string) error { return state.Check(folder) }

func isRoot() bool { return os.Geteuid() == 0 }

func (e *inspection) system() {
	e.clock()
	if !e.Client.Enabled {
		return
	}
	e.kernel()
	if !isRoot() {
		e.add("user", Warning, "run the agent, and this check, as root",
			"without root a node has only raw_exec: no containers, exec tasks, bridge networks or limits")
		return
	}
	e.userNamespace()
	e.cgroups()
	e.bridge()
	e.forwarding()
	e.subnet()
}

func (e *inspection) userNamespace() {
	if err := cmp.Or(container.OwnsNamespace("mnt"), container.OwnsNamespace("net")); err != nil {
		e.add("user", Failure, "run the agent in a guest with nesting allowed, or as the host's root", "containers cannot run: %v", err)
	}
	mapped := 0
	for line := range strings.Lines(readText("/proc/self/uid_map")) {
		var inside, outside, count int
		_, _ = fmt.Sscan(line, &inside, &outside, &count)
		mapped += count
	}
	if mapped > 0 && mapped < 65536 {
		e.add("user", Warning, "map 65,536 users and groups into it",
			"the user namespace has only %d of the user numbers that images and exec tasks use", mapped)
	}
}

func (e *inspection) kernel() {
	var major, minor int
	release := readText("/proc/sys/kernel/osrelease")
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && major*100+minor < 510 {
		e.add("kernel", Failure, "upgrade to Linux 5.10 or later", "Linux %s lacks system calls that tasks are started with", release)
	} else {
		e.add("kernel", OK, "", "Linux %s", release)
	}
}

func (e *inspection) clock() {
	var clock unix.Timex
	status, err := unix.Adjtimex(&clock)
	const cure = "run a time service, such as systemd-timesyncd or chrony"
	switch {
	case time.Now().Year() < 2026:
		e.add("clock", Failure, cure, "it says %s, so certificates and tokens will be refused", time.Now().Format(time.DateOnly))
	case err == nil && status == unix.TIME_ERROR:
		e.add("clock", Warning, cure, "nothing keeps it right; certificates, tokens and periodic jobs depend on it")
	case err == nil:
		e.add("clock", OK, "", "it is kept in step")
	}
}

func (e *inspection) cgroups() {
	version, folder := "v2", "/sys/fs/cgroup"
	available := strings.Fields(readText(folder + "/cgroup.controllers"))
	wanted := []string{"cpu", "cpuset", "memory", "pids"}
	if len(available) == 0 {
		version, folder = "v1", "/sys/fs/cgroup/memory"
		available = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
			return unix.Access("/sys/fs/cgroup/"+name+"/tasks", unix.F_OK) != nil
		})
	}
	switch missing := slices.DeleteFunc(wanted, func(name string) bool { return slices.Contains(available, name) }); {
	case len(available) == 0:
		e.add("cgroups", Failure, "mount -t cgroup2 none /sys/fs/cgroup",
			"no controller is mounted, so tasks can be neither limited nor isolated")
	case len(missing) > 0:
		e.add("cgroups", Failure, "boot with cgroup_enable="+missing[0]+"; in a container, delegate the controller to it",
			"%s lacks %s, so those limits cannot be set", version, strings.Join(missing, ", "))
	case unix.Access(folder, unix.W_OK) != nil:
		e.add("cgroups", Failure, "mount it read-write; a container must be privileged", "%s is read-only", folder)
	default:
		e.add("cgroups", OK, "", "%s, with cpu, cpuset, memory and pids", version)
	}
}

// inNewNamespaces runs a probe on a thread with namespaces of its own, which end with it.
func inNewNamespaces(namespaces int, probe func() error) error {
	result := make(chan error, 1)

	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the first thread never ends, so hold it while another does the work
			defer runtime.UnlockOSThread()
			result <- inNewNamespaces(namespaces, probe)
		} else if err := unix.Unshare(namespaces); err != nil {
			result <- fmt.Errorf("make a namespace: %w", err)
		} else {
			result <- probe()
		}
	}()
	return <-result
}

func (e *inspection) bridge() {
	err := inNewNamespaces(unix.CLONE_NEWNET, func() error {
		if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "probe"}}); err != nil {
			return fmt.Errorf("make a bridge: %w", err)
		}
		return netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "near"}, PeerName: "far"})
	})
	if err != nil {
		e.add("bridge", Failure, "modprobe -a bridge veth; a container must be privileged", "bridge mode will not work: %v", err)
	} else {
		e.add("bridge", OK, "", "namespaces, bridges and veth pairs can be made")
	}
	err = inNewNamespaces(unix.CLONE_NEWNET, func() error {
		conn := &nftables.Conn{}
		table := conn.AddTable(&nftables.Table{Name: "probe", Family: nftables.TableFamilyIPv4})
		conn.AddChain(&nftables.Chain{
			Name: "probe", Table: table, Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPrerouting,
			Priority: nftables.ChainPriorityNATDest,
		})
		return conn.Flush()
	})
	if err != nil {
		e.add("nftables", Failure, "modprobe -a nf_tables nft_nat nft_chain_nat nft_masq", "ports cannot be mapped: %v", err)
	} else {
		e.add("nftables", OK, "", "the kernel can map ports")
	}
}

func (e *inspection) forwarding() {
	const setting = "/proc/sys/net/ipv4/ip_forward"
	switch {
	case readText(setting) == "1":
		e.add("forwarding", OK, "", "it is on")
	case unix.Access(setting, unix.W_OK) == nil:
		e.add("forwarding", OK, "", "it is off; the agent turns it on for the first bridge network")
	default:
		e.add("forwarding", Failure, "sysctl -w net.ipv4.ip_forward=1",
			"it is off and cannot be turned on, so bridge networks reach nothing outside")
	}
	chains, _ := (&nftables.Conn{}).ListChains() // the nftables check has reported any error
	for _, chain := range chains {
		drops := chain.Hooknum != nil && *chain.Hooknum == *nftables.ChainHookForward && chain.Policy != nil &&
			*chain.Policy == nftables.ChainPolicyDrop
		if drops && chain.Name != "FORWARD" { // the agent makes room for itself in the chain of iptables and Docker
			e.add("forwarding", Warning, fmt.Sprintf(`accept iifname %q and oifname %[1]q in that chain`, e.Client.BridgeNetworkName),
				"the firewall's chain %q in table %q drops what is forwarded", chain.Name, chain.Table.Name)
		}
	}
}

// subnet finds addresses and ports that the node would hand out, though the machine uses them.
func (e *inspection) subnet() {
	own, _ := netip.ParsePrefix(e.Client.BridgeNetworkSubnet)
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if used, err := netip.ParsePrefix(address.String()); err == nil && used.Overlaps(own) && link.Name != e.Client.BridgeNetworkName {
				e.add("bridge", Failure,
					fmt.Sprintf(`choose another client.bridge_network_subnet; or, if %s is left over, "ip link delete %[1]s"`, link.Name),
					"the bridge's subnet %s overlaps %s on %s", own, used, link.Name)
			}
		}
	}
	var low, high int
	_, unread := fmt.Sscan(readText("/proc/sys/net/ipv4/ip_local_port_range"), &low, &high)
	if unread == nil && low <= e.Client.MaxDynamicPort && high >= e.Client.MinDynamicPort {
		e.add("ports", Warning, "move client.min_dynamic_port and max_dynamic_port, or net.ipv4.ip_local_port_range",
			"outgoing connections use %d to %d, and may take a port that a task was given", low, high)
	}
}

// storage checks the file system that an empty folder is on.
func (e *inspection) storage(folder string) {
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err == nil && disk.Blocks > 0 {
		free, used := disk.Bavail*uint64(disk.Bsize), 100-100*float64(disk.Bavail)/float64(disk.Blocks)
		const cure = "free some room, or move data_dir"
		switch {
		case free < 256<<20:
			e.add("disk", Failure, cure, "only %s is free", units.FormatBytes(free))
		case used > e.Client.GCDiskUsageThreshold && e.Client.Enabled:
			e.add("disk", Warning, cure, "%.0f%% is used, so the logs of ended allocations and unused images are removed at once", used)
		case disk.Type == unix.TMPFS_MAGIC:
			e.add("disk", Warning, "move data_dir to a disk", "the data folder is in memory, and a reboot loses it")
		default:
			e.add("disk", OK, "", "%s is free", units.FormatBytes(free))
		}
	}
	if !e.Client.Enabled || !isRoot() {
		return
	}
	err := inNewNamespaces(unix.CLONE_NEWNS, func() error {
		errs := []error{unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")}
		for _, name := range []string{"lower", "upper", "work", "root"} {
			errs = append(errs, os.Mkdir(filepath.Join(folder, name), 0o700))
		}
		if err := errors.Join(append(errs, unix.Chdir(folder))...); err != nil {
			return err
		}
		if err := unix.Mount("overlay", "root", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work"); err != nil {
			return err
		}
		return unix.Unmount("root", 0)
	})
	if err != nil {
		e.add("overlay", Failure, "modprobe overlay, and keep data_dir on ext4, xfs or btrfs, not on NFS or another overlay",
			"containers' roots cannot be mounted in the data folder: %v", err)
	} else {
		e.add("overlay", OK, "", "containers' roots can be mounted in the data folder")
	}
}

// listenerOf names the program that listens on an address's TCP port, or returns "" if it cannot tell.
func listenerOf(address string) string {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	var sockets []string
	for line := range strings.Lines(readText("/proc/net/tcp") + "\n" + readText("/proc/net/tcp6")) {
		const local, status, inode, listening = 1, 3, 9, "0A"
		if f := strings.Fields(line); len(f) > inode && f[status] == listening && strings.HasSuffix(f[local], fmt.Sprintf(":%04X", port)) {
			sockets = append(sockets, "socket:["+f[inode]+"]")
		}
	}
	if sockets == nil {
		return ""
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); slices.Contains(sockets, target) {
			program, _ := os.Readlink(filepath.Join(descriptor, "../../exe"))
			return filepath.Base(strings.TrimSuffix(program, " (deleted)"))
		}
	}
	return ""
}
