package link

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func frameOf(t testing.TB, v any) []byte {
	var frame bytes.Buffer
	testkit.Must(t, WriteFrame(&frame, v))
	return frame.Bytes()
}

func FuzzFrames(f *testing.F) {
	for seed := range uint64(6) {
		for _, message := range []any{new(Report), new(Down), new(Hello)} {
			testkit.Fill(rand.New(rand.NewPCG(seed, 0)), message)
			if down, ok := message.(*Down); ok && down.Changes != nil {
				down.Changes.Jobs = append(down.Changes.Jobs[:0], []byte{0xa0})
			}
			f.Add(frameOf(f, message))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var report Report
		if ReadFrame(bytes.NewReader(data), MaxReportFrame, &report) == nil {
			testkit.Must(t, ReadFrame(bytes.NewReader(frameOf(t, report)), maxChangeFrame, new(Report)))
		}
		var down Down
		if ReadFrame(bytes.NewReader(data), MaxReportFrame, &down) == nil && down.Changes != nil {
			delta, _ := down.Changes.Delta(new(JobCache))
			for _, alloc := range delta.Allocs {
				if alloc.Job == nil {
					t.Fatal("an allocation came without its job")
				}
			}
		}
	})
}

// recorded is a peer that says what it is given, and listens to nothing.
type recorded struct {
	net.Conn
	io.Reader
}

func (r recorded) Read(p []byte) (int, error)  { return r.Reader.Read(p) }
func (r recorded) Write(p []byte) (int, error) { return len(p), nil }

func FuzzHandshake(f *testing.F) {
	for _, purpose := range []Purpose{ForNode, ForRaft} {
		f.Add(bytes.Join([][]byte{[]byte(magic), frameOf(f, Hello{Version: 1, Purpose: purpose, Region: "r"}), frameOf(f, proof{MAC: []byte("guess")})}, nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		conn, _ := net.Pipe()
		acceptor := Acceptor{Region: "r", Key: []byte("key"), Admit: func(Hello, *tls.ConnectionState) (Welcome, error) { return Welcome{}, nil }}
		if _, hello, err := acceptor.Accept(recorded{conn, bytes.NewReader(data)}); err == nil && (hello.Purpose.serversOnly() || hello.Region != "r" && hello.Purpose != ForJoin) {
			t.Fatalf("%+v was let in", hello)
		}
	})
}

func TestAFalseLengthIsRefused(t *testing.T) {
	if err := ReadFrame(strings.NewReader("\xff\xff\xff\xff"), MaxReportFrame, new(Report)); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Error(err)
	}
}

func TestASessionCarriesWritesOfEverySize(t *testing.T) {
	near, far := net.Pipe()
	dialer, err := Multiplex(near, true, false)
	testkit.Must(t, err)
	defer dialer.Close()
	listener, err := Multiplex(far, false, false)
	testkit.Must(t, err)
	go func() {
		if stream, err := listener.Accept(); err == nil {
			_, _ = io.Copy(stream, stream)
		}
	}()
	stream, err := dialer.Open()
	testkit.Must(t, err)
	// Twelve bytes that look like a header are among them.
	for _, size := range []int{1, 12, 12, 4083, 4084, 4085, 100_000} {
		sent, got := bytes.Repeat([]byte{0, 0, 0, 1}, size)[:size], make([]byte, size)
		_, err := stream.Write(sent)
		testkit.Must(t, err)
		if _, err := io.ReadFull(stream, got); err != nil || !bytes.Equal(sent, got) {
			t.Fatalf("%d bytes came back changed: %v", size, err)
		}
	}
}
