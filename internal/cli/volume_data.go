package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/go-archive/compression"

	"caravan/internal/base/disk"
	"caravan/internal/base/units"
	"caravan/internal/model"
)

func volumeDataCommands() []*command {
	return []*command{
		{
			name: "volume export", args: "VOLUME [FILE]", setup: volumeExport,
			summary: "Write a host volume's files as a tar archive",
			example: "volume export data data.tar",
			details: "With no file, the archive goes to standard output.",
		},
		{
			name: "volume import", args: "VOLUME [FILE]", setup: volumeImport,
			summary: "Fill a host volume from a tar archive, which may be compressed",
			example: "volume import data data.tar",
			details: "With no file, the archive is read from standard input. The volume gets all of it, or stays as it was.",
		},
		{
			name: "volume move", args: "VOLUME", setup: volumeMove,
			summary: "Copy a host volume to another node, verify the copy, and switch over",
			example: "volume move -node worker-2 data",
			details: "The old copy stays until -drop-source. The servers do the work, so the command may be interrupted.",
		},
	}
}

// hostVolume has what Nomad's lacks.
type hostVolume struct {
	api.HostVolume
	Move   *model.VolumeMove   `json:",omitempty"`
	Source *model.VolumeSource `json:",omitempty"`
}

func (c *call) printMove(v *hostVolume) {
	if m := v.Move; m != nil {
		c.heading("Move")
		status := cmp.Or(m.Trouble, "copying")
		if m.Failure != "" {
			status = "failed: " + m.Failure
		}
		c.pairs(row{"To Node", c.id(m.NodeID)}, row{"Status", status})
	}
	if s := v.Source; s != nil {
		c.heading("Source")
		c.pairs(row{"Node ID", c.id(s.NodeID)}, row{"Host Path", s.HostPath}, row{"Digest", s.Digest}, row{"Being Dropped", s.Dropping})
	}
}

// findVolumeToCopy says what to do about a volume of another kind.
func (c *call) findVolumeToCopy(name string) (string, error) {
	id, err := c.findVolume(name)
	if _, isMissing := errors.AsType[missing](err); !isMissing {
		return id, err
	}
	if external, _ := c.findCSIVolume(name); external == name && name != "" {
		return "", fmt.Errorf(`%s is a CSI volume, which follows its job by itself; copy it with "volume snapshot create"`, name)
	}
	return "", fmt.Errorf(`%w. If it comes from a node's host_volume block, first offer its folder with "volume register": see docs/storage.md`, err)
}

func volumeExport(c *call) func() error {
	live := c.boolFlag("live", "Export it even while an allocation may write to it")
	return func() error {
		name := cmp.Or(c.arg(1), "-")
		if name == "-" && isTerminal(c.Stdout) {
			return errors.New("name a file for the archive, or pipe it to another program")
		}
		if _, err := os.Stat(filepath.Dir(name)); err != nil {
			return fmt.Errorf("the archive's folder: %w", err)
		}
		id, err := c.findVolumeToCopy(c.args[0])
		if err != nil {
			return err
		}
		archive, err := c.client.Raw().Response(withQuery(route("volume/host/%s/export", id), "live", *live), c.query())
		if err != nil {
			return err
		}
		defer archive.Close()
		var size int64
		receive := func(w io.Writer) (err error) {
			size, err = io.Copy(w, archive)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return errors.New("the archive was cut short; the log of the volume's node says why")
			}
			return err
		}
		if name == "-" {
			return receive(c.Stdout)
		}
		err = disk.Write(name, receive)
		return c.done(err, "Exported volume %s to %s (%s)", c.args[0], name, units.FormatBytes(uint64(size)))
	}
}

func volumeImport(c *call) func() error {
	replace := c.boolFlag("replace", "Remove the files that the volume has")
	return func() error {
		input := c.Stdin
		if name := cmp.Or(c.arg(1), "-"); name != "-" {
			file, err := os.Open(name)
			if err != nil {
				return err
			}
			defer file.Close()
			input = file
		} else if isTerminal(c.Stdin) {
			return errors.New("name the archive's file, or pipe it in")
		}
		id, err := c.findVolumeToCopy(c.args[0])
		if err != nil {
			return err
		}
		// A refusal is heard best before a large body is sent.
		path := route("volume/host/%s/import", id)
		if err := c.send(withQuery(path, "replace", *replace, "dry_run", true), nil); err != nil {
			return err
		}
		archive, err := compression.DecompressStream(input)
		if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		defer archive.Close()
		return c.done(c.send(withQuery(path, "replace", *replace), io.NopCloser(archive)), "Imported the archive into volume %s", c.args[0])
	}
}

func volumeMove(c *call) func() error {
	node := c.textFlag("node", "<node> The node to move it to")
	stop := c.boolFlag("stop-allocs", "Stop the allocations that use it; their successors start on the new node")
	cancel := c.boolFlag("cancel", "Give up the move that is under way")
	drop := c.boolFlag("drop-source", "Delete the copy that the last move has left behind")
	detach := c.boolFlag("detach", "Do not wait until it is done")
	return func() error {
		if *cancel && *drop || (*node != "") == (*cancel || *drop) {
			return errors.New("give one of -node, -cancel and -drop-source")
		}
		id, err := c.findVolumeToCopy(c.args[0])
		switch {
		case err != nil:
			return err
		case *cancel:
			return c.cancelMove(id, *detach)
		case *drop:
			return c.dropSource(id, *detach)
		}
		nodeID, err := c.findNode(*node)
		if err == nil {
			err = c.send(route("volume/host/%s/move", id), map[string]any{"NodeID": nodeID, "StopAllocs": *stop})
		}
		if err := c.done(err, "==> Moving volume %s to node %s", c.args[0], *node); err != nil || *detach {
			return err
		}
		return c.followMove(id)
	}
}

// cancelMove waits a while for the other node to drop its part of a copy, since no other move can begin before.
func (c *call) cancelMove(id string, detach bool) error {
	err := c.done(c.delete(route("volume/host/%s/move", id)), "Cancelled the move of volume %s", c.args[0])
	if err != nil || detach {
		return err
	}
	began := time.Now()
	return watch(c, route("volume/host/%s", id), time.Second, func(v *hostVolume) (bool, error) {
		dropping := v.Move != nil && v.Move.Failure != "" && !v.Move.Undone
		if dropping && time.Since(began) > 30*time.Second {
			c.notef("Node %s has yet to drop what was copied, and the servers go on asking. Another move can begin after that.", c.id(v.Move.NodeID))
			return true, nil
		}
		return !dropping, nil
	})
}

func (c *call) dropSource(id string, detach bool) error {
	if err := c.delete(route("volume/host/%s/source", id)); err != nil || detach {
		return c.done(err, "The source of volume %s is being dropped", c.args[0])
	}
	began := time.Now()
	return c.done(watch(c, route("volume/host/%s", id), time.Second, func(v *hostVolume) (bool, error) {
		if v.Source != nil && time.Since(began) > time.Minute {
			return true, fmt.Errorf("node %s has not dropped it yet, and the servers go on asking", c.id(v.Source.NodeID))
		}
		return v.Source == nil, nil
	}), "Dropped the source of volume %s", c.args[0])
}

func (c *call) followMove(id string) error {
	told := ""
	return watch(c, route("volume/host/%s", id), 10*time.Second, func(v *hostVolume) (bool, error) {
		move := model.Val(v.Move)
		switch {
		case move.Failure != "":
			return true, fmt.Errorf("the volume stays on node %s, since its move failed: %s", c.id(v.NodeID), move.Failure)
		case v.Move == nil && v.State == api.HostVolumeStateReady:
			c.printf("==> The copy is verified, and the volume is now %s on node %s", v.HostPath, c.id(v.NodeID))
			c.printf("    Its source stays until: %s", model.Command(v.Namespace, "volume move", "-drop-source", c.args[0]))
			return true, nil
		case move.Trouble != "" && move.Trouble != told:
			c.printf("    %s", move.Trouble)
			told = move.Trouble
		}
		return false, nil
	})
}
