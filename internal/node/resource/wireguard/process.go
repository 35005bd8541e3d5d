//go:build linux

package wireguard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"caravan/internal/base/disk"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
)

// The process reads its file when it starts, and again for each connection to its socket, which it answers with one line.
const (
	roleName   = "caravan-wireguard"
	runID      = "wireguard"
	configFile = "tunnel.json"
	obeyed     = "ok"
)

// socketPath stays short, however deep the folder is.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd()) }

func (t Tunnel) running() bool {
	process := t.Keeper.Find(runID)
	if process == nil {
		return false
	}
	select {
	case <-process.Done(): // as after a reboot
		return false
	default:
		return true
	}
}

func (t Tunnel) setInProcess(c Config) error {
	data, err := json.Marshal(c)
	if err == nil {
		err = disk.WriteUnsynced(filepath.Join(t.Dir, configFile), data)
	}
	if err == nil && !t.running() {
		err = t.start()
	}
	if err != nil {
		return err
	}
	answer, err := t.ask()
	switch {
	case err != nil:
		return fmt.Errorf("the process %s does not answer (see %s): %w", roleName, filepath.Join(t.Dir, "log.stderr.0"), err)
	case answer == obeyed:
		return nil
	case strings.Contains(answer, unix.EADDRINUSE.Error()):
		return unix.EADDRINUSE
	}
	return errors.New(answer)
}

func (t Tunnel) start() error {
	if err := t.Stop(); err != nil {
		return err
	}
	_, err := t.Keeper.Start(keeper.Spec{
		ID: runID, Path: "/proc/self/exe", Args: []string{roleName, t.Dir}, Dir: "/", Restart: true,
		Logs: keeper.Logs{Root: t.Dir, Dir: ".", Name: "log", MaxFiles: 2, MaxBytes: 1 << 20},
	})
	return err
}

// ask waits for a process that is starting.
func (t Tunnel) ask() (string, error) {
	dir, err := os.Open(t.Dir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		socket, err := net.Dial("unix", socketPath(dir))
		if err != nil && time.Now().Before(deadline) {
			continue
		} else if err != nil {
			return "", err
		}
		_ = socket.SetDeadline(deadline)
		answer, err := io.ReadAll(socket)
		return string(answer), errors.Join(err, socket.Close())
	}
}

func init() {
	if len(os.Args) == 2 && os.Args[0] == roleName {
		_ = os.WriteFile("/proc/self/comm", []byte(roleName), 0)
		fmt.Fprintln(os.Stderr, roleName+":", (&process{dir: os.Args[1]}).serve())
		os.Exit(1)
	}
}

type process struct {
	dir    string
	device *device.Device
	// obeying is what the device was last set to.
	obeying Config
}

func (p *process) serve() error {
	dir, err := os.Open(p.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = os.Remove(socketPath(dir))
	control, err := net.Listen("unix", socketPath(dir))
	if err != nil {
		return err
	}
	if err := p.load(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	for {
		asker, err := control.Accept()
		if err != nil {
			return err
		}
		answer := obeyed
		if err := p.load(); err != nil {
			answer = err.Error()
		}
		_, _ = io.WriteString(asker, answer) // the agent asks again
		_ = asker.Close()
	}
}

func (p *process) load() error {
	var c Config
	data, err := os.ReadFile(filepath.Join(p.dir, configFile))
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err == nil && p.device == nil {
		err = network.Inside(string(c.Router), func() error { return p.open(c) })
	}
	if err != nil {
		return err
	}
	err = p.device.IpcSet(difference(p.obeying, c))
	if err == nil {
		err = p.device.Up() // which opens the socket, and so is not done in the router
	}
	p.obeying = c
	if err != nil {
		p.obeying = Config{} // so that all is set again
	}
	return err
}

// open runs in the router.
func (p *process) open(c Config) error {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("the kernel needs the module wireguard, or the node /dev/net/tun: %w", err)
	}
	request, err := unix.NewIfreq(network.Tunnel)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	if err == nil {
		err = raise(c)
	}
	if err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	link, _, err := tun.CreateUnmonitoredTUNFromFD(fd)
	if err == nil {
		p.device = device.NewDevice(link, conn.NewDefaultBind(), device.NewLogger(device.LogLevelError, ""))
	}
	return err
}

// difference says what has changed in WireGuard's own protocol.
func difference(old, c Config) string {
	var text strings.Builder
	if old.PrivateKey != c.PrivateKey || old.Port != c.Port {
		fmt.Fprintf(&text, "private_key=%x\nlisten_port=%d\nreplace_peers=true\n", c.PrivateKey[:], c.Port)
		old.Peers = nil
	}
	for _, peer := range old.Peers {
		if !c.has(peer.Key) {
			fmt.Fprintf(&text, "public_key=%x\nremove=true\n", peer.Key[:])
		}
	}
	for _, peer := range c.Peers {
		if !slices.Contains(old.Peers, peer) {
			fmt.Fprintf(&text, "public_key=%x\nendpoint=%s\npersistent_keepalive_interval=%.0f\nreplace_allowed_ips=true\nallowed_ip=%s\n",
				peer.Key[:], peer.Endpoint, keepAlive.Seconds(), peer.Subnet)
		}
	}
	return text.String()
}
