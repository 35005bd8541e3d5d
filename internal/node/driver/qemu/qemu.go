//go:build linux

package qemu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/exec"
	"caravan/internal/node/launch"
	"caravan/internal/node/plugin"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/socket"
	"caravan/internal/spec/driverspec"
)

const (
	programPrefix = "qemu-system-"
	// The sockets are in the task's folder.
	monitorSocket, agentSocket = "qm.sock", "qa.sock"
	leastMemoryMB              = 128
	// The emulator may use so much beyond its guest's memory. Translating code takes more than KVM does.
	emulatorMB, translatorMB = 256, 512
)

type machines struct {
	*exec.Driver
	version func() string
}

func open(m *driver.Machine) (driver.Driver, error) {
	base, err := exec.New(m, &m.Config.Plugins.Exec)
	return &machines{Driver: base, version: sync.OnceValue(readVersion)}, err
}

// emulators lists those on the agent's PATH, by the processor that they stand for.
func emulators() (names []string) {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		for _, processor := range []string{"x86_64", "aarch64", "i386", "arm", "riscv64", "ppc64", "s390x"} {
			if _, err := os.Stat(filepath.Join(folder, programPrefix+processor)); err == nil && !slices.Contains(names, processor) {
				names = append(names, processor)
			}
		}
	}
	return names
}

func readVersion() string {
	output, _ := plugin.Output(context.Background(), 10*time.Second, nil, programPrefix+append(emulators(), "")[0], "--version")
	_, rest, _ := strings.Cut(string(output), "version ")
	return append(strings.Fields(rest), "")[0]
}

func (d *machines) Fingerprint(ctx context.Context) driver.Fingerprint {
	found := emulators()
	if len(found) == 0 {
		return driver.Fingerprint{Description: "no qemu-system-x86_64, or its like, is on the agent's PATH; install QEMU"}
	}
	attributes := map[string]string{"driver.qemu.emulators": strings.Join(found, ",")}
	if !driver.InHaste(ctx) {
		attributes["driver.qemu.version"] = d.version()
	}
	return d.Health(ctx, isolated.HostRoot, attributes)
}

func (d *machines) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task Config
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	program, err := d.program(&task)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	image, err := d.image(l, task.ImagePath)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	args, err := task.arguments(l, image)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	overheadMB := int64(translatorMB)
	if task.Accelerator == "kvm" {
		overheadMB = emulatorMB
		l.Devices.Nodes = append(l.Devices.Nodes, launch.DeviceNode{HostPath: "/dev/kvm", Path: "/dev/kvm", Access: "rw", Mode: new(fs.FileMode(0o666))})
	}
	l.Resources.MemoryMaxMB = max(l.Resources.MemoryMaxMB, l.Resources.MemoryMB+overheadMB)
	var extras exec.Extras
	if !strings.HasPrefix(program, "/usr/") && strings.Count(program, "/") > 2 {
		extras.Folders = []string{filepath.Join(program, "../..")}
	}
	_ = os.Remove(filepath.Join(l.Dirs.Task, monitorSocket)) // of the last run
	handle, err := d.StartProgram(ctx, l, exec.Config{Command: program, Args: args, PIDMode: "private", IPCMode: "private"}, extras)
	return asGuest(handle, l.Run, err)
}

func (d *machines) Recover(ctx context.Context, run launch.Run) (driver.Handle, error) {
	handle, err := d.Driver.Recover(ctx, run)
	return asGuest(handle, run, err)
}

// program returns the emulator, if the node allows it and the task's arguments.
func (d *machines) program(task *Config) (string, error) {
	allowed := d.Config.Plugins.QEMU
	emulator := cmp.Or(strings.TrimPrefix(task.Emulator, programPrefix), "x86_64")
	if len(allowed.EmulatorsAllowlist) > 0 && !slices.Contains(allowed.EmulatorsAllowlist, emulator) {
		return "", fmt.Errorf(`the emulator %q is not in the emulators_allowlist of the node's plugin "qemu"`, emulator)
	}
	for _, arg := range task.Args {
		arg = strings.TrimSpace(arg)
		if strings.HasPrefix(arg, "-") && len(allowed.ArgsAllowlist) > 0 && !slices.Contains(allowed.ArgsAllowlist, arg) {
			return "", fmt.Errorf(`the argument %q is not in the args_allowlist of the node's plugin "qemu"`, arg)
		}
	}
	program, err := osexec.LookPath(programPrefix + emulator)
	if err != nil || strings.Contains(emulator, "/") {
		return "", fmt.Errorf("no %s%s is on the agent's PATH; install it, or name another emulator", programPrefix, emulator)
	}
	return filepath.EvalSymlinks(program)
}

// image returns the path at which the emulator finds its disk. One of the node's is mounted for it.
func (d *machines) image(l *launch.Launch, name string) (string, error) {
	if !filepath.IsAbs(name) {
		return filepath.Join("/", name), nil
	}
	source, err := filepath.EvalSymlinks(name)
	for _, folder := range d.Config.Plugins.QEMU.ImagePaths {
		folder, _ = filepath.EvalSymlinks(folder)
		if err == nil && folder != "" && strings.HasPrefix(source, folder+"/") {
			// The folder is for the images that this one is based on.
			l.Mounts = append(l.Mounts, launch.Mount{Source: folder, Target: folder, ReadOnly: true}, launch.Mount{Source: source, Target: source})
			return source, nil
		}
	}
	within := func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }
	isMounted := slices.ContainsFunc(l.Mounts, func(m launch.Mount) bool { return within(m.Target) }) ||
		slices.ContainsFunc(l.Devices.Nodes, func(n launch.DeviceNode) bool { return within(n.Path) })
	if isMounted || within("/local") || within("/alloc") || within("/secrets") {
		return name, nil
	}
	return "", fmt.Errorf(`the image %s is neither the task's own, nor in a volume, nor a file in the image_paths of the node's plugin "qemu"`, name)
}

func (c *Config) arguments(l *launch.Launch, image string) ([]string, error) {
	if l.Resources.MemoryMB < leastMemoryMB {
		return nil, fmt.Errorf("a virtual machine needs memory of at least %d MB", leastMemoryMB)
	}
	escape := strings.NewReplacer(",", ",,").Replace
	args := []string{
		"-machine", "type=" + cmp.Or(c.MachineType, "pc") + ",accel=" + cmp.Or(c.Accelerator, "tcg"), "-name", escape(filepath.Base(image)),
		"-m", fmt.Sprint(l.Resources.MemoryMB, "M"), "-drive", "file=" + escape(image) + ",if=" + cmp.Or(c.DriveInterface, "ide") + ",id=image0",
		"-nographic",
	}
	if c.Accelerator == "kvm" {
		args = append(args, "-cpu", "host")
	}
	if cores := len(l.Resources.Cores); cores > 0 {
		args = append(args, "-smp", strconv.Itoa(cores))
	}
	if c.GracefulShutdown {
		args = append(args, "-monitor", "unix:/"+monitorSocket+",server=on,wait=off")
	}
	if c.GuestAgent {
		args = append(args, "-chardev", "socket,path=/"+agentSocket+",server=on,wait=off,id=qga0",
			"-device", "virtio-serial", "-device", "virtserialport,chardev=qga0,name=org.qemu.guest_agent.0")
	}
	network, err := c.network(l)
	return slices.Concat(args, c.Args, network), err
}

// network has the emulator listen for each port of port_map: on the node, or where the group's own network brings it.
func (c *Config) network(l *launch.Launch) ([]string, error) {
	if len(c.PortMap) == 0 {
		return nil, nil
	}
	device := "user,id=user.0"
	for _, label := range slices.Sorted(maps.Keys(c.PortMap)) {
		i := slices.IndexFunc(l.Network.Ports, func(p launch.Port) bool { return p.Label == label })
		if i < 0 {
			return nil, fmt.Errorf("port_map names the port %q: declare it in the group's network block", label)
		}
		p := l.Network.Ports[i]
		listen := fmt.Sprint(":", p.Inner())
		if l.Network.NamespacePath == "" {
			if strings.Contains(p.HostIP, ":") {
				return nil, fmt.Errorf(`QEMU forwards no IPv6 port such as %q: give the group network { mode = "bridge" }`, label)
			}
			listen = fmt.Sprint(p.HostIP, ":", p.Host)
		}
		device += fmt.Sprintf(",hostfwd=tcp:%[1]s-:%[2]d,hostfwd=udp:%[1]s-:%[2]d", listen, c.PortMap[label])
	}
	return []string{"-netdev", device, "-device", "virtio-net,netdev=user.0"}, nil
}

// guest is a running machine.
type guest struct {
	driver.Handle
	monitor string
}

func asGuest(handle driver.Handle, run launch.Run, err error) (driver.Handle, error) {
	if err != nil {
		return nil, err
	}
	return guest{handle, filepath.Join(run.Dirs.Task, monitorSocket)}, nil
}

// Signal is only called to stop the machine. One that has a monitor has its power button pressed.
func (g guest) Signal(sig syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	conn, err := socket.Dial(ctx, g.monitor)
	if err != nil {
		return g.Handle.Signal(sig)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "system_powerdown\n"); err != nil {
		return err
	}
	// The monitor drops what it has not read when its caller leaves. Its second prompt says that it has.
	for said := []byte{}; bytes.Count(said, []byte("(qemu)")) < 2 && len(said) < 64<<10; {
		more := make([]byte, 4096)
		n, err := conn.Read(more)
		if err != nil {
			break
		}
		said = append(said, more[:n]...)
	}
	return nil
}
