// Package keeper runs the one process that is the parent of every task on a node.
//
// The keeper starts processes, moves their output into rotated log files and
// records their exits on disk. It outlives the agent, and if it is killed
// itself, the next keeper adopts what still runs. Nothing it stores holds an
// environment or a task's arguments.
//
// A binary that imports this package becomes the keeper when it is started
// under the name "caravan-keeper". The agent talks to it through a Client.
package keeper

import (
	"os"
	"time"
)

// Spec describes a process to start. It leads a session of its own, and reads /dev/null.
type Spec struct {
	// ID names this one run. Starting an ID that is known returns that run.
	ID string
	// Path is the program; "/proc/self/exe" is Caravan itself, and
	// "/proc/self/fd/3" the first of Files. With no Path nothing is started: the
	// keeper only stores what is written to Process.Writers, until Kill.
	Path string
	Args []string // with the program's name first
	Env  []string
	Dir  string
	User *User // nil is the keeper's own

	// CloneFlags are the CLONE_NEW* flags of the namespaces to make.
	CloneFlags uintptr
	// NetNS is the path of a network namespace to start in.
	NetNS string
	// Cgroup is an existing folder of the unified hierarchy to start in.
	// All that is left in it is killed when the process ends.
	Cgroup string
	// LegacyCgroups are existing folders of version 1 hierarchies to start in.
	LegacyCgroups []string
	// Marks are entries of Env, none secret, that together single out the
	// process's descendants. They serve to end its tree when there is no Cgroup.
	Marks []string
	// OOMScoreAdj is written to the process's oom_score_adj, unless it is 0.
	OOMScoreAdj int

	// Files become descriptors 3 and up. They stay the caller's to close.
	Files []*os.File `json:"-"`
	// Terminal makes a new terminal the process's input, output and controlling terminal.
	Terminal bool
	// OpenStdin gives the process an input that stays open and silent.
	OpenStdin bool
	Logs      Logs

	// Restart marks a helper, which the keeper starts again whenever it ends,
	// until Forget. Its Spec is stored, so it may have no Env and no Files.
	Restart bool
}

// User is whom a process runs as.
type User struct {
	UID, GID uint32
	Groups   []uint32
}

// Logs says where output goes: to Root/Dir/Name.stdout.N and Root/Dir/Name.stderr.N.
// With no Name it is discarded.
type Logs struct {
	Root     string // a folder that no task can replace
	Dir      string // below Root; links in it are not followed
	Name     string
	MaxFiles int
	MaxBytes int64 // of each file
	// Owner may reopen /dev/stdout. It defaults to Spec.User; set it when the
	// process changes its user by itself.
	Owner *User `json:",omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	Code   int // 128 plus the signal, if there was one
	Signal int `json:",omitempty"`
	At     time.Time
	// Unknown says that the process ended while no keeper was its parent, and
	// that the kernel no longer has its status.
	Unknown bool `json:",omitempty"`
	// Rebooted says that it ended with the machine.
	Rebooted bool `json:",omitempty"`
}
