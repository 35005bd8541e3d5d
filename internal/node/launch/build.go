package launch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/driverspec"
)

// Build returns the launch of a task. The allocation's resources then attach its network and volumes.
func Build(in Input) (*Launch, error) {
	scope := in.Scope()
	if err := cmp.Or(scope.Err(), checkNames(in, scope)); err != nil {
		return nil, err
	}
	l := &Launch{
		Run:         in.Run(),
		Isolation:   in.Isolation(),
		Config:      scope.ExpandConfig(in.Task.Config),
		Env:         scope.Env,
		User:        scope.Expand(in.Task.User),
		Resources:   in.resources(),
		Network:     Network{Mode: in.Group().NetworkMode(), Ports: in.Ports()},
		KillSignal:  in.Task.KillSignal,
		KillTimeout: model.Val(in.Task.KillTimeout),
		Supplied:    in.Supplied,
		HostAccess:  in.Alloc.Job.MayReachHost(),
		Owner:       in.owner(),
		SubmittedAt: time.Unix(0, in.Alloc.Job.SubmitTime),
	}
	in.publishOldPorts(l)
	if err := scope.Err(); err != nil {
		return nil, err
	}
	return l, nil
}

func (in Input) owner() string {
	if generation := in.Alloc.Job.NamespaceGeneration; generation != 0 {
		return fmt.Sprintf("%s.%d", in.Alloc.Namespace, generation)
	}
	return in.Alloc.Namespace
}

// Run names the run.
func (in Input) Run() Run {
	a, id := in.Alloc, TaskID(in.Alloc.ID, in.Task.Name)
	run := Run{
		ID: id + "." + strconv.Itoa(in.Attempt), TaskID: id, Driver: in.Task.Driver,
		AllocID: a.ID, AllocName: a.Name, Namespace: a.Namespace, JobID: a.JobID, JobName: a.Job.Name,
		Group: a.TaskGroup, Task: in.Task.Name, NodeID: in.Node.ID, NodeName: in.Node.Name, Dirs: in.Dirs(),
	}
	if logs := model.Val(in.Task.LogConfig); !logs.Disabled {
		run.Logs = keeper.Logs{
			Root: in.AllocDir, Dir: LogDir, Name: in.Task.Name, MaxFiles: logs.MaxFiles,
			MaxBytes: int64(logs.MaxFileSizeMB) << 20,
		}
	}
	return run
}

// LogDir is where an allocation's logs are, below its root.
const LogDir = "alloc/logs"

// TaskID names a task of an allocation, in a form that is safe as a file name.
func TaskID(allocID, task string) string {
	if plain := strings.ReplaceAll(task, "-", "_"); len(task) > 64 || cleanName(plain) != plain {
		sum := sha256.Sum256([]byte(task))
		task = hex.EncodeToString(sum[:8])
	}
	return allocID + "." + task
}

// checkNames refuses a ${...} that has no value, where no shell could give it one.
func checkNames(in Input, scope *Scope) error {
	image, _ := in.Task.Config["image"].(string)
	if names := scope.Unresolved(image); len(names) > 0 {
		known := slices.Collect(maps.Keys(scope.Env))
		for key := range in.Node.Meta {
			known = append(known, "meta."+key)
		}
		slices.Sort(known)
		return fmt.Errorf("the image %q names ${%s}, which has no value on node %s; "+
			"set it in the task's env, a template or the node's meta%s",
			image, names[0], in.Node.Name, suggest.Hint(names[0], known))
	}
	if len(in.Task.Secrets) == 0 {
		return nil
	}
	for _, name := range scope.Unresolved(fmt.Sprint(in.Task.Config, in.Task.Env)) {
		if strings.HasPrefix(name, "secret.") {
			return fmt.Errorf("${%s} has no value; the task's secret blocks give: %s",
				name, strings.Join(slices.Sorted(maps.Keys(in.Secrets)), ", "))
		}
	}
	return nil
}

// Place returns where, below the allocation's root, the task's file of that name is.
// The name is relative to the task's folder, or as the task or the host sees it.
func (in Input) Place(name string) (string, error) {
	clean := filepath.Clean(name)
	place, onHost := strings.CutPrefix(clean, in.AllocDir+"/")
	first, _, _ := strings.Cut(strings.TrimPrefix(clean, "/"), "/")
	switch {
	case onHost:
	case first == "alloc" && (filepath.IsAbs(clean) || in.Isolation() == driverspec.Chroot):
		place = strings.TrimPrefix(clean, "/")
	default:
		place = filepath.Join(in.Task.Name, name)
	}
	if !filepath.IsLocal(place) || place == "." {
		return "", fmt.Errorf("%q is outside the allocation's folder; use a path such as local/FILE", name)
	}
	if parts := strings.Split(place, "/"); len(parts) > 1 && parts[1] == "secrets" && parts[0] != in.Task.Name && parts[0] != "alloc" {
		return "", fmt.Errorf("%q is among the secrets of another task; share files through ${NOMAD_ALLOC_DIR}", name)
	}
	return place, nil
}
