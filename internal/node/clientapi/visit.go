//go:build linux

package clientapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"caravan/internal/base/fault"
	"caravan/internal/base/filetree"
	"caravan/internal/base/tunnel"
	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/guise"
)

func (s routes) admitsVisitors() error {
	if s.config.Client.DisableRemoteExec {
		return fault.New(http.StatusForbidden, "Permission denied: this node sets disable_remote_exec")
	}
	return nil
}

// visitor returns a command with the caller's rights.
func (c call) visitor() driver.Command {
	return driver.Command{Confined: c.query("confined") != "", Visit: driver.Visit{User: c.query("user")}}
}

// accept returns nil if it has refused the request.
func (c call) accept() *tunnel.Conn {
	// The agent that the client spoke to has checked the origin.
	socket, err := websocket.Accept(c.w, c.Request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil
	}
	return tunnel.New(c.Context(), socket)
}

func (s routes) forward(c call) (any, error) {
	if err := s.admitsVisitors(); err != nil {
		return nil, err
	}
	dialling, cancel := context.WithTimeout(c.Context(), 15*time.Second)
	defer cancel()
	conn, err := c.alloc.DialPort(dialling, c.query("task"), c.query("port"))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fault.New(http.StatusBadGateway, "%w", err)
	} else if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	defer conn.Close()
	if ends := c.accept(); ends != nil {
		_ = ends.Join(conn) // the other end is told
	}
	return written{}, nil
}

// copyFiles sends a tar stream, or with direction=in, stores one. It ends its half of the tunnel with the outcome.
func (s routes) copyFiles(c call) (any, error) {
	if err := s.admitsVisitors(); err != nil {
		return nil, err
	}
	place, direction := c.query("path"), c.query("direction")
	if place == "" || direction != "in" && direction != "out" {
		return nil, fault.Invalid("give a path, and direction=in or direction=out")
	}
	ends := c.accept()
	if ends == nil {
		return written{}, nil
	}
	defer ends.Close()
	err := c.alloc.InFiles(c.Context(), c.query("task"), c.visitor(), func() error {
		if direction == "out" {
			return sendFiles(ends, place)
		}
		return storeFiles(ends, place, c.query("name"))
	})
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; files are copied as the task's user, unless -user names another", err)
	}
	_ = ends.End(err)                // the caller has gone
	_, _ = io.Copy(io.Discard, ends) // so that it has read that before the tunnel closes
	return written{}, nil
}

func sendFiles(to io.Writer, place string) error {
	source, err := guise.Open(place)
	if err != nil {
		return err
	}
	defer source.Close()
	var root *os.Root
	if info, _ := source.Stat(); info != nil && info.IsDir() {
		root, err = guise.RootOf(source)
		if err != nil {
			return err
		}
		defer root.Close()
	}
	return (&filetree.Packer{Open: openPlain}).Pack(to, source, root, filetree.NameOf(place))
}

func openPlain(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if err := guise.Check(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// storeFiles puts a stream into the folder at a place, under its name, or else at the place itself.
func storeFiles(from io.Reader, place, name string) error {
	if name == "" || name == ".." || strings.Contains(name, "/") {
		return errors.New("name must be that of one file or folder")
	}
	folder, err := guise.Open(strings.TrimSuffix(place, "/") + "/") // which opens only a folder
	if err != nil && !strings.HasSuffix(place, "/") && !errors.Is(err, filetree.ErrSpecial) {
		place, name = path.Dir(place), path.Base(place)
		folder, err = guise.Open(strings.TrimSuffix(place, "/") + "/")
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	root, err := guise.RootOf(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := filetree.Unpack(from, root, name, nil); err != nil {
		return fmt.Errorf("in the task's %s: %w", place, err)
	}
	return nil
}
