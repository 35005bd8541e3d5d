package harness

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/testkit"
)

// WAN carries the packets between sites, late, and loses those of a site that is cut off.
// It does so through TUN devices, since not every kernel has netem.
type WAN struct {
	ports map[netip.Addr]*wanPort
	mu    sync.Mutex
	cut   map[int]bool
}

type wanPort struct {
	site   int
	device *os.File
	queue  chan latePacket
}

type latePacket struct {
	data []byte
	due  time.Time
}

// Spread puts a round trip's time between the hosts of different sites. The test itself reaches all as before.
func Spread(t testing.TB, roundTrip time.Duration, sites ...[]*Host) *WAN {
	t.Helper()
	w := &WAN{ports: map[netip.Addr]*wanPort{}, cut: map[int]bool{}}
	for site, hosts := range sites {
		for _, h := range hosts {
			name := "wan-" + h.Name
			w.ports[netip.MustParseAddr(h.IP)] = &wanPort{site, openTUN(t, name), make(chan latePacket, 4096)}
			Must(t, "ip", "link", "set", name, "netns", h.Name)
			Must(t, "ip", "-n", h.Name, "link", "set", name, "up")
			for _, other := range slices.Concat(sites...) {
				if !slices.Contains(hosts, other) {
					Must(t, "ip", "-n", h.Name, "route", "add", other.IP, "dev", name, "src", h.IP)
				}
			}
		}
	}
	for _, port := range w.ports {
		go w.take(port, roundTrip/2)
		go port.deliver(t.Context())
	}
	return w
}

func openTUN(t testing.TB, name string) *os.File {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	testkit.Must(t, err)
	request, err := unix.NewIfreq(name)
	testkit.Must(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	testkit.Must(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(fd), name)
	t.Cleanup(func() { _ = device.Close() })
	return device
}

func (w *WAN) take(from *wanPort, delay time.Duration) {
	for buffer := make([]byte, 2048); ; {
		n, err := from.device.Read(buffer)
		if err != nil {
			return
		}
		to := w.ports[netip.AddrFrom4([4]byte(buffer[16:20]))]
		if isIPv4 := buffer[0]>>4 == 4; !isIPv4 || to == nil || w.isCut(from.site, to.site) {
			continue
		}
		select {
		case to.queue <- latePacket{slices.Clone(buffer[:n]), time.Now().Add(delay)}:
		default: // a full queue drops, as a router's does
		}
	}
}

func (p *wanPort) deliver(ctx context.Context) {
	for {
		select {
		case packet := <-p.queue:
			time.Sleep(time.Until(packet.due))
			_, _ = p.device.Write(packet.data) // a lost packet is TCP's business
		case <-ctx.Done():
			return
		}
	}
}

func (w *WAN) isCut(from, to int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cut[from] || w.cut[to]
}

// Cut loses all packets from and to a site, or with false ends that.
func (w *WAN) Cut(site int, isCut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut[site] = isCut
}
