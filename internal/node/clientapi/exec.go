//go:build linux

package clientapi

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/coder/websocket"

	"caravan/internal/base/fault"
	"caravan/internal/node/driver"
)

// execIO is data on a stream, or its end.
type execIO struct {
	Data  []byte `json:"data,omitempty"`
	Close bool   `json:"close,omitempty"`
}

func (s routes) exec(c call) (any, error) {
	if err := s.admitsVisitors(); err != nil {
		return nil, err
	}
	tty, err := c.boolean("tty")
	if err != nil {
		return nil, err
	}
	var args []string
	if action := c.query("action"); action != "" {
		args, err = c.alloc.Action(c.Context(), c.query("task"), action)
		if err != nil {
			return nil, err
		}
	} else if json.Unmarshal([]byte(c.query("command")), &args) != nil || len(args) == 0 {
		return nil, fault.Invalid(`command must be a JSON list, such as ["ls", "-l"]`)
	}
	// The agent that the client spoke to has checked the origin.
	conn, err := websocket.Accept(c.w, c.Request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return written{}, nil
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(1 << 20)
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()

	stdin, input := io.Pipe()
	defer stdin.Close()
	sizes := make(chan driver.TerminalSize, 1)
	go func() {
		defer cancel()
		defer input.Close()
		receive(ctx, conn, input, sizes)
	}()
	stdout, stderr := execStream{ctx, conn, "stdout"}, execStream{ctx, conn, "stderr"}
	cmd := c.visitor()
	cmd.Args, cmd.TTY, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Resize = args, tty, stdin, stdout, stderr, sizes
	var code int
	if image := c.query("image"); image != "" {
		code, err = c.alloc.Debug(ctx, c.query("task"), image, cmd)
	} else {
		code, err = c.alloc.Exec(ctx, c.query("task"), cmd)
	}
	stdin.Close()
	if err != nil {
		const maxReason = 123 // all that a close frame holds
		reason := strings.ToValidUTF8(err.Error(), "")
		if len(reason) > maxReason {
			_, _ = io.WriteString(stderr, reason+map[bool]string{true: "\r\n", false: "\n"}[tty])
			reason = "the command failed, for the reason above"
		}
		_ = conn.Close(websocket.StatusInternalError, reason)
		return written{}, nil
	}
	// An error here means that the client has gone.
	_ = stdout.send(execIO{Close: true})
	_ = stderr.send(execIO{Close: true})
	_ = send(ctx, conn, map[string]any{"exited": true, "result": map[string]int{"exit_code": code}})
	_ = conn.Close(websocket.StatusNormalClosure, "")
	return written{}, nil
}

// receive passes on the client's input until the connection ends.
func receive(ctx context.Context, conn *websocket.Conn, input io.WriteCloser, sizes chan driver.TerminalSize) {
	for {
		var frame struct {
			Stdin *execIO
			Size  *driver.TerminalSize `json:"tty_size"`
		}
		if _, data, err := conn.Read(ctx); err != nil || json.Unmarshal(data, &frame) != nil {
			return
		}
		if frame.Size != nil {
			select { // only the latest counts
			case <-sizes:
			default:
			}
			sizes <- *frame.Size
		}
		if frame.Stdin != nil && len(frame.Stdin.Data) > 0 {
			_, _ = input.Write(frame.Stdin.Data) // a command need not read its input
		}
		if frame.Stdin != nil && frame.Stdin.Close {
			input.Close()
		}
	}
}

func send(ctx context.Context, conn *websocket.Conn, frame any) error {
	data, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	return conn.Write(ctx, websocket.MessageText, data)
}

// execStream is "stdout" or "stderr".
type execStream struct {
	ctx  context.Context
	conn *websocket.Conn
	name string
}

func (s execStream) send(content execIO) error {
	return send(s.ctx, s.conn, map[string]execIO{s.name: content})
}

func (s execStream) Write(p []byte) (int, error) { return len(p), s.send(execIO{Data: p}) }
