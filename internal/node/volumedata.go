//go:build linux

package node

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
	volumes "caravan/internal/node/resource/volume"
)

// unused returns a volume, unless an allocation has it, or with writers, may write to it.
func (n *Node) unused(id string, writers bool, cure string) (*volume, error) {
	v := n.volume(id)
	if v == nil || v.missing || v.Move != "" {
		return nil, fault.NotFound("node %s does not have the volume yet", n.Self().Name)
	}
	if a := n.userOf(v, writers); a != nil {
		return v, fault.New(http.StatusConflict, "volume %s is in use by allocation %s of job %q: %s", v.Name, model.ShortID(a.ID), a.JobID, cure)
	}
	return v, nil
}

// ExportVolume returns what writes a volume's files as a tar archive.
func (n *Node) ExportVolume(id string, live bool) (func(io.Writer) error, error) {
	v, err := n.unused(id, true, "stop it, or add -live for a copy whose files may not agree with each other")
	if err != nil && (v == nil || !live) {
		return nil, err
	}
	return n.logging(v, func(w io.Writer) error { return allocdir.PackTree(w, v.HostPath, true) }), nil
}

// logging tells of a failure that the receiver sees only as a broken stream.
func (n *Node) logging(v *volume, send func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		err := send(w)
		if err != nil {
			n.log.Warn("a host volume was not sent whole", "volume", v.Name, "error", err)
		}
		return err
	}
}

// ImportVolume gives a volume the files of a tar archive: all of them, or none. With no archive, it only says whether it would.
func (n *Node) ImportVolume(id string, archive io.Reader, replace bool) error {
	may := func() error {
		v, err := n.unused(id, false, "stop it first")
		if err == nil && !replace && !volumes.IsEmpty(v.HostPath) {
			return fault.New(http.StatusConflict, "volume %s is not empty: -replace removes its files, once the archive's have all arrived", v.Name)
		}
		return err
	}
	if err := may(); err != nil || archive == nil {
		return err
	}
	if err := volumes.Fill(model.Val(n.volume(id)).HostPath, archive, true, may); err != nil {
		return fault.Invalid("the archive was not imported: %w", err)
	}
	return nil
}

// HandOverVolume returns what writes a volume for the node to which it moves: an archive, and then the digest of a second reading.
func (n *Node) HandOverVolume(ctx context.Context, id string) (func(io.Writer) error, error) {
	v, err := n.unused(id, false, "it has yet to stop")
	if err != nil {
		return nil, err
	}
	return n.logging(v, func(w io.Writer) error {
		if err := allocdir.PackTree(w, v.HostPath, false); err != nil {
			return err
		}
		digest, err := allocdir.DigestTree(ctx, v.HostPath)
		if err == nil {
			_, err = io.WriteString(w, digest)
		}
		return err
	}), nil
}

// transfer is the copying of a volume to this node.
type transfer struct {
	move     string
	cancel   context.CancelFunc
	received atomic.Int64
	// The last two are set once done is closed.
	done   chan struct{}
	result model.VolumeProgress
	err    error
}

func (t *transfer) Write(data []byte) (int, error) {
	t.received.Add(int64(len(data)))
	return len(data), nil
}

// ReceiveVolume begins the copy for a move, or says how that stands. After a failure, the next call begins anew.
// A failure that another try would not cure has the status 400.
func (n *Node) ReceiveVolume(ctx context.Context, request *model.HostVolume) (model.VolumeProgress, error) {
	copying, cancel := context.WithCancel(n.shared.Context)
	found, underWay := n.transfers.LoadOrStore(request.ID, &transfer{move: request.Move.ID, cancel: cancel, done: make(chan struct{})})
	t := found.(*transfer)
	if underWay {
		cancel()
	} else {
		go func() {
			defer close(t.done)
			defer cancel()
			t.result, t.err = n.receive(copying, request, t)
		}()
	}
	if t.move != request.Move.ID {
		n.endTransfer(request.ID)
		return model.VolumeProgress{}, fault.Failed("the copy of an earlier move was in the way")
	}
	select {
	case <-t.done:
		n.transfers.CompareAndDelete(request.ID, t)
		return t.result, t.err
	case <-time.After(2 * time.Second):
	case <-ctx.Done():
	}
	return model.VolumeProgress{Received: t.received.Load()}, nil
}

func (n *Node) endTransfer(id string) {
	if found, underWay := n.transfers.Load(id); underWay {
		found.(*transfer).cancel()
		<-found.(*transfer).done
		n.transfers.CompareAndDelete(id, found)
	}
}

func (n *Node) receive(ctx context.Context, request *model.HostVolume, count io.Writer) (made model.VolumeProgress, err error) {
	// This comes first, so that a request of a deposed leader touches nothing.
	asked, err := http.NewRequestWithContext(ctx, http.MethodGet, link.BaseURL+"/v1/volume/host/"+request.ID+"/handover?move="+request.Move.ID, nil)
	if err != nil {
		return made, err
	}
	response, err := n.link.AsNode().RoundTrip(asked)
	if err != nil {
		return made, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return made, fault.Failed("%s", bytes.TrimSpace(why))
	}
	kept := n.volume(request.ID)
	if kept != nil && kept.Move == "" {
		return made, fault.Invalid("node %s still has an earlier copy, in %s", n.Self().Name, kept.HostPath)
	}
	request.HostPath = ""
	made, err = n.addVolume(request, request.Move.ID)
	if err != nil {
		return made, err
	}
	if kept == nil && !volumes.IsEmpty(made.HostPath) {
		// They may be the source's own, on shared storage. So the volume is forgotten here, and not deleted.
		refusal := fault.Invalid("the new volume in %s on node %s has files already", made.HostPath, n.Self().Name)
		return made, cmp.Or(n.storeVolumes(func(all map[string]*volume) { delete(all, request.ID) }), error(refusal))
	}
	stream := bufio.NewReaderSize(io.TeeReader(response.Body, count), 256<<10)
	err = volumes.Fill(made.HostPath, stream, false, func() error { return nil })
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.ENOTSUP) {
		return made, fault.Invalid("node %s cannot hold it: %w", n.Self().Name, err)
	} else if err != nil {
		return made, err
	}
	own, err := allocdir.DigestTree(ctx, made.HostPath)
	theirs, cut := io.ReadAll(io.LimitReader(stream, 1024))
	if err := cmp.Or(err, cut); err != nil {
		return made, err
	}
	if own != string(theirs) {
		return made, fault.Invalid("the copy differs from the source: something outside Caravan writes to that, or the file systems differ")
	}
	made.Digest = own
	return made, nil
}
