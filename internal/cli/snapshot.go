package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/base/units"
	"caravan/internal/server/archive"
	"caravan/internal/server/store"
)

func snapshotCommands() []*command {
	return []*command{{
		name: "operator snapshot save", args: "[FILE]", setup: snapshotSave,
		summary: "Save the cluster's state to a file",
		details: "The file holds the key to every variable, unless the servers have server.key_file. Keep it as a secret.",
		example: "operator snapshot save backup.snap",
	},
		{
			name: "operator snapshot inspect", args: "FILE", local: true, setup: snapshotInspect,
			summary: "Verify a snapshot, and show what it holds",
			example: "operator snapshot inspect backup.snap",
		},
		{
			name: "operator snapshot restore", args: "FILE", setup: snapshotRestore,
			summary: "Replace the cluster's state with a snapshot",
			example: "operator snapshot restore backup.snap",
		},
	}
}

func snapshotSave(c *call) func() error {
	stale := c.boolFlag("stale", "Let any server answer, as when there is no leader")
	return func() error {
		name := c.arg(0)
		if name == "" {
			name = time.Now().Format("caravan-state-20060102-150405.snap")
		}
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s already exists; move it, or give another name", name)
		}
		q := c.query()
		q.AllowStale = *stale
		body, err := c.client.Operator().Snapshot(q) // it fails at the end unless the checksum holds
		if err != nil {
			return err
		}
		defer body.Close()
		err = disk.Write(name, func(w io.Writer) error {
			_, err := io.Copy(w, body)
			return err
		})
		return c.done(err, "State file written to %s", name)
	}
}

func snapshotInspect(c *call) func() error {
	c.formatFlags()
	return func() error {
		file, err := os.Open(c.args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		contents, meta, err := archive.Read(file)
		if err != nil {
			return fmt.Errorf("%s: %w", c.args[0], err)
		}
		tables, hasKey := contents.State.Tables(), contents.ClusterKey != nil
		return c.show(map[string]any{"Meta": meta, "Tables": tables, "HoldsClusterKey": hasKey}, nil, func() {
			c.pairs(row{"Created", stamp(meta.Created)}, row{"ID", meta.ID}, row{"Size", units.FormatBytes(uint64(meta.Size))},
				row{"Index", meta.Index}, row{"Term", meta.Term}, row{"Version", meta.Version}, row{"Holds Cluster Key", hasKey})
			c.printf("")
			c.table("Type|Count", rowsOf(tables, func(t store.TableSize) row { return row{t.Name, t.Rows} }))
		})
	}
}

func snapshotRestore(c *call) func() error {
	return func() error {
		file, err := os.Open(c.args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = c.client.Operator().SnapshotRestore(file, nil)
		return c.done(err, "Snapshot Restored")
	}
}
