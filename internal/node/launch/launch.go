// Package launch turns a task into the command, environment and mounts to run.
//
// It reads its inputs and changes none of them. Every start calls it again,
// so a restarted task can never see a half-updated environment.
package launch

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/driverspec"
)

// Launch is one finished start of a task. It is never stored.
type Launch struct {
	Run
	Isolation driverspec.Isolation
	// Config is the task's config block with every ${...} replaced.
	Config map[string]any
	// Env is the whole environment, apart from what an image adds beneath it.
	Env  map[string]string
	User string // as the job names it; empty is the driver's default
	// Mounts are the task's volume_mount blocks. The folders of Dirs are not among them.
	Mounts    []Mount
	Devices   Devices
	Resources Resources
	Network   Network
	// KillSignal is the job's kill_signal, or empty.
	KillSignal  string
	KillTimeout time.Duration
	// HostAccess says that the job may have what only that capability opens. The gate sets ReachesHost if it has any.
	HostAccess, ReachesHost bool
	// Owner is who has the named volumes and private images that the task uses. It is the namespace,
	// or NAMESPACE.GENERATION if one of that name was deleted before. No namespace's name has a dot.
	Owner string
	// SubmittedAt is when this version of the job was stored.
	SubmittedAt time.Time
	// Supplied is what messages about the task must not show.
	Supplied Supplied
}

// Run names one run of a task: all that a driver has to find it again.
type Run struct {
	// ID is unique to this run, and safe as a file name.
	ID string
	// TaskID is the same for all runs of this task in this allocation, and safe as a file name.
	TaskID string

	Driver    string
	AllocID   string
	AllocName string
	Namespace string
	JobID     string
	JobName   string
	Group     string
	Task      string
	NodeID    string
	NodeName  string

	Dirs Dirs
	Logs keeper.Logs
}

// Dirs are a task's folders on the host. They exist before a driver is called.
type Dirs struct {
	Alloc string // the allocation's root, which holds Shared and every Task
	Task  string // a task that is not isolated starts here
}

// Shared is the folder of all the group's tasks: /alloc when isolated.
func (d Dirs) Shared() string { return filepath.Join(d.Alloc, "alloc") }

// Local is /local when isolated.
func (d Dirs) Local() string { return filepath.Join(d.Task, "local") }

// Secrets is /secrets when isolated. It is a tmpfs when the agent may mount one.
func (d Dirs) Secrets() string { return filepath.Join(d.Task, "secrets") }

// Tmp is the task's folder for temporary files.
func (d Dirs) Tmp() string { return filepath.Join(d.Task, "tmp") }

// Mount is a folder or file of the host that the task sees.
type Mount struct {
	Source      string // on the host
	Target      string // in the task
	ReadOnly    bool
	Propagation string // "private", "host-to-task" or "bidirectional"
	Seed        bool   // while it is empty, it gets what the image has at Target
}

// Devices is what a task needs in order to use those that it was given, besides mounts and variables.
type Devices struct {
	Nodes []DeviceNode
	// Groups are added to its user's.
	Groups []uint32
	// Hooks adapt an image to the devices. CDI names those that have any, for a Docker engine, which must run them itself.
	Hooks []Hook
	CDI   []string
	// Libraries is a folder among its mounts, in which its programs are to find a driver's libraries.
	Libraries string
}

// DeviceNode is a device of the host that the task may open.
type DeviceNode struct {
	HostPath, Path string
	Access         string // of the letters r, w and m
	// These three are the host's, where nil.
	Mode     *fs.FileMode
	UID, GID *uint32
}

// Hook is a program of the host that runs once a container's mounts are made.
type Hook struct {
	Path      string
	Args, Env []string
	Timeout   *int // in seconds
}

// Resources are what the task was given.
type Resources struct {
	CPU         int64    // MHz
	Cores       []uint16 // reserved for it alone; empty is the shared ones
	MemoryMB    int64
	MemoryMaxMB int64 // 0 is MemoryMB; -1 is no limit
	// NUMANode, if set, is the only one whose memory it may use.
	NUMANode *int
	// NodeCPU and NodeCores are the node's total MHz and its number of cores, for hard limits.
	NodeCPU   int64
	NodeCores int
}

// Network is where the task's sockets live. The allocation owns all of it.
type Network struct {
	Mode string // the group's: "host", "bridge", "none" or "cni/NAME"
	// NamespacePath is the network namespace to join; empty is the host's.
	NamespacePath string
	IP            string // in that namespace
	Hostname      string
	// HostsFile and ResolvFile are host paths, for /etc/hosts and /etc/resolv.conf.
	HostsFile  string
	ResolvFile string
	// HostnameFile is a host path, for /etc/hostname.
	HostnameFile string
	// DNS is the group's dns block.
	DNS model.DNSConfig
	// Ports are all that the task may use.
	Ports []Port
}

// Port is one port that the allocation was given.
type Port struct {
	Label  string
	HostIP string
	Host   int
	To     int // inside the namespace; 0 is the same as Host
}

// Inner returns the port that the task should listen on.
func (p Port) Inner() int {
	if p.To > 0 {
		return p.To
	}
	return p.Host
}

// Environ returns Env as sorted NAME=value entries.
func (l *Launch) Environ() []string {
	entries := make([]string, 0, len(l.Env))
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		entries = append(entries, name+"="+l.Env[name])
	}
	return entries
}

// FindLibraries puts the devices' libraries on the task's search path. Beneath are the variables that its image sets.
func (l *Launch) FindLibraries(beneath []string) {
	const name = "LD_LIBRARY_PATH"
	if l.Devices.Libraries == "" {
		return
	}
	folders, own := l.Env[name]
	for _, entry := range beneath {
		if value, found := strings.CutPrefix(entry, name+"="); found && !own {
			folders = value
		}
	}
	l.Env[name] = strings.TrimPrefix(folders+":"+l.Devices.Libraries, ":")
}
