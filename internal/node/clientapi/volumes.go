//go:build linux

package clientapi

import (
	"bufio"
	"context"
	"io"
	"net/http"

	"caravan/internal/base/fault"
	"caravan/internal/model"
)

// Volumes is what the routes do with a node's dynamic host volumes.
type Volumes interface {
	AddVolume(context.Context, *model.HostVolume) (model.VolumeProgress, error)
	RemoveVolume(ctx context.Context, id, move string) error
	ExportVolume(id string, live bool) (func(io.Writer) error, error)
	ImportVolume(id string, archive io.Reader, replace bool) error
	HandOverVolume(ctx context.Context, id string) (func(io.Writer) error, error)
	ReceiveVolume(context.Context, *model.HostVolume) (model.VolumeProgress, error)
}

func (s routes) addVolume(c call) (any, error) {
	var request model.HostVolume
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	return s.node.AddVolume(c.Context(), &request)
}

func (s routes) removeVolume(c call) (any, error) {
	return nil, s.node.RemoveVolume(c.Context(), c.PathValue("volume"), c.query("move"))
}

func (s routes) exportVolume(c call) (any, error) {
	return c.sendArchive(s.node.ExportVolume(c.PathValue("volume"), c.query("live") == "true"))
}

func (s routes) handOverVolume(c call) (any, error) {
	return c.sendArchive(s.node.HandOverVolume(c.Context(), c.PathValue("volume")))
}

func (c call) sendArchive(pack func(io.Writer) error, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/x-tar")
	buffered := bufio.NewWriterSize(c.w, 256<<10)
	if pack(buffered) != nil || buffered.Flush() != nil {
		panic(http.ErrAbortHandler) // a part may be sent already, and must not pass for the whole
	}
	return written{}, nil
}

func (s routes) importVolume(c call) (any, error) {
	var archive io.Reader
	if c.query("dry_run") != "true" {
		archive = bufio.NewReaderSize(c.Body, 256<<10)
	}
	err := s.node.ImportVolume(c.PathValue("volume"), archive, c.query("replace") == "true")
	// Most callers read no answer until they have sent all.
	_, _ = io.CopyN(io.Discard, c.Body, 64<<20)
	return answered{}, err
}

func (s routes) receiveVolume(c call) (any, error) {
	var request model.HostVolume
	if err := c.decode(&request); err != nil || request.Move == nil {
		return nil, fault.Invalid("the request holds no volume that is moving")
	}
	return s.node.ReceiveVolume(c.Context(), &request)
}
