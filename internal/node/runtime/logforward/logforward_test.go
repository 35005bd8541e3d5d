//go:build linux

package logforward

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/driverspec"
	"caravan/internal/testkit"
)

func TestEachWholeLineIsSentOnceAcrossARestart(t *testing.T) {
	receiver, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer receiver.Close()
	dir := t.TempDir()
	testkit.Must(t, os.MkdirAll(filepath.Join(dir, launch.LogDir), 0o755))
	write := func(name, text string) {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, launch.LogDir, name), []byte(text), 0o644))
	}
	settings := Forwarder{
		Run: launch.Run{Logs: keeper.Logs{Root: dir, Dir: launch.LogDir, Name: "t"}}, SavedAt: filepath.Join(dir, "saved"),
		Logging: &driverspec.Logging{Type: "syslog", Config: map[string]string{"syslog-address": "udp://" + receiver.LocalAddr().String()}},
	}
	expect := func(lines ...string) {
		agent := settings
		stop := agent.Start(slog.Default())
		defer stop()
		for _, want := range lines {
			buffer := make([]byte, 1024)
			testkit.Must(t, receiver.SetReadDeadline(time.Now().Add(time.Minute)))
			n, _, err := receiver.ReadFrom(buffer)
			if got := string(buffer[:n]); !strings.HasSuffix(got, ": "+want+"\n") {
				t.Fatalf("got %q, %v; want %s", got, err, want)
			}
		}
	}
	write("t.stdout.0", "of the last run\n")
	new(settings).Mark()
	write("t.stdout.0", "of the last run\none\ntw")
	expect("one")
	write("t.stdout.0", "of the last run\none\ntwo\n")
	write("t.stdout.1", "three\n")
	expect("two", "three")
}
