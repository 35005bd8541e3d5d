//go:build linux

package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/logforward"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// imageTask is a docker or podman task that has passed the gate. Both back ends start from it.
type imageTask struct {
	*driverspec.Container
	launch *launch.Launch
	plugin *config.Docker

	ref          image.Reference
	imageID      string // by which a Docker engine knows an image that was pushed
	pullTimeout  time.Duration
	capabilities []string
	security     security.Options
	ulimits      []specs.POSIXRlimit
	limits       cgroup.Limits
	mounts       []mounts.Mount
	ownLogging   bool // and not the plugin's
}

// newImageTask refuses what is wrong, before anything is pulled.
func newImageTask(of driverspec.Descriptor, l *launch.Launch, plugin *config.Docker) (*imageTask, error) {
	c, err := of.Container(l.Config)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	t := &imageTask{Container: c, launch: l, plugin: plugin}
	t.ownLogging = t.Logging.Type != "" || len(t.Logging.Config) > 0
	if !t.ownLogging {
		t.Logging = driverspec.Logging(plugin.Logging)
	}
	for _, step := range []func() error{t.readPrivileges, t.readImage, t.readLimits, t.configMounts} {
		if err := container.WithUsualUmask(step); err != nil {
			return nil, driver.Permanent(err)
		}
	}
	return t, nil
}

func (t *imageTask) readPrivileges() (err error) {
	t.security, err = security.ParseOptions(t.SecurityOpt)
	if err != nil {
		return err
	}
	if t.OOMScoreAdj < 0 || t.OOMScoreAdj > 1000 {
		return errors.New("oom_score_adj must be from 0 to 1000")
	}
	if t.Privileged {
		t.capabilities, err = security.CapabilityNames([]string{"all"})
	} else {
		// Docker's own defaults include net_raw, so allowing it gives it to every container.
		t.capabilities, err = security.Capabilities(append(config.DefaultCaps(), "net_raw"), t.plugin.AllowCaps, t.CapAdd, t.CapDrop)
	}
	return err
}

func (t *imageTask) readImage() (err error) {
	t.pullTimeout = cmp.Or(t.plugin.ImagePullTimeout, 5*time.Minute)
	if t.ImagePullTimeout != "" {
		t.pullTimeout, err = time.ParseDuration(t.ImagePullTimeout)
		if err != nil {
			return fmt.Errorf("image_pull_timeout: %w", err)
		}
	}
	t.ref, err = image.ParseReference(t.Image)
	return err
}

func (t *imageTask) readLimits() (err error) {
	r := t.launch.Resources
	if t.MemoryHardLimit > 0 && r.MemoryMaxMB >= 0 {
		r.MemoryMaxMB = max(r.MemoryMaxMB, t.MemoryHardLimit)
	}
	if t.MemoryHardLimit == -1 {
		r.MemoryMaxMB = -1
	}
	t.limits = isolated.Limits(r)
	t.limits.PinnedTo = t.CPUSetCPUs
	if t.CPUs < 0 {
		return errors.New("cpus must not be negative")
	}
	if t.CPUHardLimit && r.NodeCPU > 0 || t.CPUs > 0 {
		t.limits.CPUPeriod = cmp.Or(t.CPUCFSPeriod, 100_000)
		if t.limits.CPUPeriod < 1000 || t.limits.CPUPeriod > 1_000_000 {
			return errors.New("cpu_cfs_period must be from 1000 to 1000000 microseconds")
		}
		cores := min(t.CPUs, float64(r.NodeCores))
		if t.CPUs == 0 {
			cores = float64(r.NodeCores) * float64(r.CPU) / float64(r.NodeCPU)
		}
		t.limits.CPUQuota = max(int64(float64(t.limits.CPUPeriod)*cores), 1000)
	}
	if most := t.plugin.PidsLimit; most > 0 && t.PidsLimit > most {
		return fmt.Errorf("pids_limit cannot be greater than the plugin's pids_limit of %d", most)
	}
	t.limits.Pids = cmp.Or(max(t.PidsLimit, 0), t.plugin.PidsLimit)
	t.ulimits, err = security.ParseUlimits(t.Ulimit)
	return err
}

func (t *imageTask) logins() image.Logins {
	logins := image.Logins{
		Task: image.Login{Username: t.Auth.Username, Password: t.Auth.Password}, TaskHost: t.ref.Host,
		ConfigFile: t.plugin.Auth.Config, Helper: t.plugin.Auth.Helper,
	}
	if t.Auth.ServerAddress != "" {
		logins.TaskHost = image.CanonicalHost(t.Auth.ServerAddress)
	}
	return logins
}

func (t *imageTask) imageRequest(events driver.Events) image.Request {
	return image.Request{
		Holder: t.launch.ID, Ref: t.ref, Namespace: t.launch.Owner, AllocID: t.launch.AllocID, Force: t.ForcePull, Logins: t.logins(),
		Tell: func(message string) { events(message, map[string]string{"image": t.Image}) },
	}
}

// stopSignal reads the signal that an image asks to be stopped with.
func stopSignal(name string) syscall.Signal {
	if offset, ok := strings.CutPrefix(strings.TrimPrefix(name, "SIG"), "RTMIN+"); ok {
		n, _ := strconv.Atoi(offset)
		return syscall.Signal(34 + n)
	}
	sig, _ := driver.ParseSignal(name)
	return cmp.Or(sig, syscall.SIGTERM)
}

func (t *imageTask) pullContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, t.pullTimeout,
		fmt.Errorf("not done after %s; raise image_pull_timeout if the image is large", t.pullTimeout))
}

// openArchive opens the file that load names, in local/.
func (t *imageTask) openArchive() (*os.File, error) {
	place, _ := filepath.Rel(t.launch.Dirs.Alloc, filepath.Join(t.launch.Dirs.Local(), t.Load))
	file, err := os.OpenInRoot(t.launch.Dirs.Alloc, place)
	if err != nil {
		return nil, fmt.Errorf("load names a file in the task's local/, where an artifact can put it: %w", err)
	}
	return file, nil
}

// sibling returns the container that a mode such as "container:NAME" names, or "".
func (t *imageTask) sibling(mode string) string {
	if task, ok := strings.CutPrefix(mode, "task:"); ok {
		return task + "-" + t.launch.AllocID
	}
	if name, ok := strings.CutPrefix(mode, "container:"); ok {
		return name
	}
	return ""
}

// command returns what replaces the image's Cmd.
func (t *imageTask) command() []string {
	if t.Command == "" {
		return t.Args
	}
	return append([]string{t.Command}, t.Args...)
}

// forwarding checks the task's logging block, and keeps only what is needed of it.
func (t *imageTask) forwarding() (*driverspec.Logging, error) {
	name, given := isolated.ContainerName(t.launch.Run), t.Logging.Config
	tag := strings.NewReplacer("{{.Name}}", name, "{{.ID}}", t.launch.AllocID[:8], "{{.FullID}}", t.launch.AllocID, "{{.ImageName}}",
		t.Image, "{{.DaemonName}}", "caravan").
		Replace(strings.NewReplacer("{{ ", "{{", " }}", "}}").Replace(cmp.Or(given["tag"], name)))
	logging := &driverspec.Logging{Type: t.Logging.Type, Config: map[string]string{
		"tag": tag, "syslog-address": given["syslog-address"], "syslog-facility": given["syslog-facility"],
	}}
	err := logforward.Check(logging)
	if strings.ContainsFunc(tag, unicode.IsControl) {
		err = fmt.Errorf("the logging tag %q has a line break or another control character", tag)
	}
	if t.launch.Logs.Name == "" {
		err = fmt.Errorf("logging type %s reads the task's log files; remove disabled = true from its logs block", logging.Type)
	}
	return logging, err
}
