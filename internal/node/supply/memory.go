//go:build linux

package supply

import (
	"bytes"
	"os"
	"path/filepath"

	"caravan/internal/base/codec"
	"caravan/internal/base/disk"
	"caravan/internal/node/launch"
)

// memory is what a task's supplies remember. It holds secrets, so it is stored
// on a tmpfs: it outlives the agent, and ends with the machine as the task does.
type memory struct {
	Boot string
	// Tokens and Secrets are valid once Unlocked.
	Unlocked        bool
	Tokens, Secrets map[string]string
	Renderings      map[int]*rendering // by the template's position
	Answers         map[string]*answer // of kept queries
	// Parts holds a digest of each thing that has a change mode, and Told those that the task has seen.
	Parts, Told map[string]string
	// Generation counts the changes of Parts.
	Generation uint64
}

// rendering is a template's last good output.
type rendering struct {
	Output []byte
	// Inputs is a digest of what it read. With the same inputs a template is not
	// rendered anew, so that one which tells the time does not restart its task.
	Inputs   string
	Env      map[string]string `cbor:",omitempty"`
	Expiring bool              `cbor:",omitempty"` // it holds a secret with a lease
}

func (n *Node) memoryFile(in launch.Input) string {
	return filepath.Join(n.memory, launch.TaskID(in.Alloc.ID, in.Task.Name))
}

// recall returns an empty memory if there is none of this boot.
func (n *Node) recall(in launch.Input, boot string) memory {
	var m memory
	if data, err := os.ReadFile(n.memoryFile(in)); err != nil || codec.Unmarshal(data, &m) != nil || m.Boot != boot {
		m = memory{Boot: boot}
	}
	if m.Renderings == nil {
		m.Renderings = map[int]*rendering{}
	}
	if m.Parts == nil {
		m.Parts = map[string]string{}
	}
	return m
}

// remember stores the memory. If it cannot, only a restart of the agent will miss it. t.mu is held.
func (t *Task) remember() {
	data, err := codec.MarshalSorted(&t.memory)
	if err != nil || bytes.Equal(data, t.remembered) || t.ctx.Err() != nil || t.remembered == nil && t.node.mountMemory() != nil {
		return
	}
	if err := disk.WriteUnsynced(t.node.memoryFile(t.in), data); err == nil {
		t.remembered = data
	}
}

// Keep stores secrets under a name, where they outlive the agent but not the machine.
func (n *Node) Keep(name string, value any) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	if err := n.mountMemory(); err != nil {
		return err
	}
	return disk.WriteUnsynced(filepath.Join(n.memory, name), data)
}

// Recall reads what Keep stored, and reports whether it could.
func (n *Node) Recall(name string, into any) bool {
	data, err := os.ReadFile(filepath.Join(n.memory, name))
	return err == nil && codec.Unmarshal(data, into) == nil
}
