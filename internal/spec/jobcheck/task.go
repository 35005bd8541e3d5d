package jobcheck

import (
	"maps"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// maxResource keeps sums of resources far from overflow.
const maxResource = math.MaxInt32

func (c *checker) task(g *model.TaskGroup, t *model.Task) {
	c.finishing(t)
	switch {
	case t.Name == "":
		c.fail("", "Missing task name")
	case strings.ContainsAny(t.Name, `/\`) || strings.ContainsFunc(t.Name, isControl) || t.Name == "." || t.Name == "..":
		c.fail("", "a task's name becomes a folder's, so it cannot be a path or hold control characters")
	case len(t.Name) > maxTaskName:
		c.fail("", "the name has %d bytes, and the limit is %d, since it names files: shorten it", len(t.Name), maxTaskName)
	case t.Name == "alloc":
		c.fail("", `a task cannot be named "alloc": that is the group's shared folder`)
	}
	c.driver(g, t)
	c.in(t.Resources, "resources", "", func() { c.resources(t.Resources) })
	c.in(t.LogConfig, "logs", "", func() { c.logs(g, t.LogConfig) })
	if !reflect.DeepEqual(t.RestartPolicy, g.RestartPolicy) {
		c.in(t.RestartPolicy, "restart", "", func() { c.restart(t.RestartPolicy, Warning) })
	}
	c.lasts("kill_timeout", *t.KillTimeout, 0)
	c.lasts("shutdown_delay", t.ShutdownDelay, 0)
	c.signal("kill_signal", t.KillSignal)
	if deadline := model.Val(model.Val(g.Update).ProgressDeadline); deadline > 0 && *t.KillTimeout > deadline {
		c.fail("kill_timeout", "kill_timeout (%s) must not be longer than the group's progress_deadline (%s)", *t.KillTimeout, deadline)
	}
	c.placement(t.Constraints, t.Affinities, nil)
	for _, k := range t.Constraints {
		if k.Operand == model.OpDistinctHosts || k.Operand == model.OpDistinctProperty {
			c.in(k, "constraint", "", func() { c.fail("", "%s belongs in the group or the job, not in a task", k.Operand) })
		}
	}
	if l := t.Lifecycle; l != nil {
		c.in(l, "lifecycle", "", func() { c.lifecycle(t) })
	}
	if p := t.DispatchPayload; p != nil {
		c.in(p, "dispatch_payload", "", func() { c.destination("file", "local/"+p.File) })
	}
	for _, m := range t.VolumeMounts {
		c.in(m, "volume_mount", "", func() { c.volumeMount(g, m) })
	}
	for _, a := range t.Artifacts {
		c.in(a, "artifact", "", func() { c.artifact(a) })
	}
	actions := map[string]bool{}
	for _, a := range t.Actions {
		c.in(a, "action", a.Name, func() {
			c.unique(actions, "action", a.Name)
			c.required("command", a.Command)
		})
	}
	c.templates(t)
	c.secrets(t)
	if t.CSIPluginConfig != nil {
		c.in(t.CSIPluginConfig, "csi_plugin", "", func() { c.csiPlugin(t) })
	}
	if t.Schedule != nil {
		c.warn("schedule", "schedule is stored but not acted on: the task runs all the time")
	}
}

func (c *checker) driver(g *model.TaskGroup, t *model.Task) {
	known, driver := c.drivers.Names(), c.drivers.Named(t.Driver)
	switch {
	case t.Driver == "":
		c.fail("driver", "Missing task driver")
	case slices.Contains(known, t.Driver):
	case suggest.Nearest(t.Driver, known) != "":
		c.mistake("driver", "there is no driver %q%s", t.Driver, suggest.Hint(t.Driver, known))
	default:
		c.warn("driver", "Caravan has no driver %q, so this group cannot be placed; it has %s", t.Driver, strings.Join(known, ", "))
	}
	c.in(&t.Config, "config", "", func() {
		for _, p := range driver.Check(t.Config) {
			severity := Mistake
			if p.Ignored {
				severity = Warning
			}
			c.add(severity, p.Key, 0, p.Message)
		}
		c.guestPorts(g, t)
		if t.Config["ports"] == nil {
			return
		}
		container, err := driver.Container(map[string]any{"ports": t.Config["ports"]})
		if err != nil {
			return // reported above
		}
		labels := portLabels(g, t)
		for _, label := range container.Ports {
			if !slices.Contains(labels, label) && !interpolated(label) {
				c.mistake("ports", "%s", missingPort(label, labels))
			}
		}
	})
}

// guestPorts checks the labels of a virtual machine's port_map.
func (c *checker) guestPorts(g *model.TaskGroup, t *model.Task) {
	var guest struct {
		PortMap map[string]int `hcl:"port_map"`
	}
	if t.Driver != "qemu" || driverspec.Decode(map[string]any{"port_map": t.Config["port_map"]}, &guest) != nil {
		return
	}
	labels := portLabels(g, t)
	for _, label := range slices.Sorted(maps.Keys(guest.PortMap)) {
		if !slices.Contains(labels, label) {
			c.mistake("port_map", "%s", missingPort(label, labels))
		}
	}
}

func (c *checker) resources(r *model.Resources) {
	if r.Cores > 0 && r.CPU > 0 {
		c.fail("cores", "give either cpu or cores, not both")
	}
	c.between("cpu", r.CPU, 0, maxResource)
	c.between("cores", r.Cores, 0, math.MaxUint16)
	c.atLeast("memory", r.MemoryMB, 10)
	if r.MemoryMB > maxResource || r.MemoryMaxMB > maxResource {
		c.fail("memory", "memory is in MiB, and must be at most %d", maxResource)
	}
	if r.MemoryMaxMB != 0 && r.MemoryMaxMB != -1 && r.MemoryMaxMB < r.MemoryMB {
		c.fail("memory_max", "memory_max (%d) must not be less than memory (%d)", r.MemoryMaxMB, r.MemoryMB)
	}
	c.between("secrets", r.SecretsMB, 0, max(r.MemoryMB, 0))
	if r.DiskMB != 0 {
		c.fail("disk", "a task cannot ask for disk; use the group's ephemeral_disk block")
	}
	if r.IOPS != 0 {
		c.warn("iops", "iops has no effect")
	}
	c.devices(r)
}

func (c *checker) logs(g *model.TaskGroup, l *model.LogConfig) {
	c.between("max_files", l.MaxFiles, 1, maxResource)
	c.between("max_file_size", l.MaxFileSizeMB, 1, maxResource)
	if total := l.MaxFiles * l.MaxFileSizeMB; !l.Disabled && total >= g.EphemeralDisk.SizeMB {
		c.fail("", "logs may take %d MB, which must be less than the group's ephemeral_disk size (%d MB)", total, g.EphemeralDisk.SizeMB)
	}
}

func (c *checker) volumeMount(g *model.TaskGroup, m *model.VolumeMount) {
	c.required("volume", m.Volume)
	if m.Destination == "" {
		c.mistake("", "destination is required")
	}
	if m.Volume != "" && g.Volumes[m.Volume] == nil {
		c.fail("volume", "the group has no volume %q%s", m.Volume, suggest.Hint(m.Volume, slices.Collect(maps.Keys(g.Volumes))))
	}
	c.oneOf("propagation_mode", m.PropagationMode, "private", "host-to-task", "bidirectional")
	c.oneOf("selinux_label", m.SELinuxLabel, "", "z", "Z")
}

func (c *checker) artifact(a *model.TaskArtifact) {
	c.required("source", a.GetterSource)
	c.oneOf("mode", a.GetterMode, "any", "file", "dir")
	c.destination("destination", a.RelativeDest)

	scheme, _, forced := strings.Cut(a.GetterSource, "::")
	if !forced || strings.Contains(scheme, "/") {
		var hasScheme bool
		scheme, _, hasScheme = strings.Cut(a.GetterSource, "://")
		if !hasScheme {
			scheme = ""
		}
	}
	if scheme != "" && !interpolated(scheme) && !slices.Contains([]string{"http", "https", "git", "s3", "gcs", "gs"}, strings.ToLower(scheme)) {
		c.fail("source", "Caravan cannot fetch %q sources; use http, https, git, s3 or gcs", scheme)
	}
	for _, name := range slices.Sorted(maps.Keys(a.GetterOptions)) {
		if slices.Contains([]string{"s3", "gcs", "gs"}, scheme) && !slices.Contains(model.BucketOptions(), name) {
			c.mistake("options", "a bucket has no option %q%s", name, suggest.Hint(name, model.BucketOptions()))
		}
	}
	if sum := a.GetterOptions["checksum"]; sum != "" && !interpolated(sum) {
		kind, digits, _ := strings.Cut(strings.TrimSpace(sum), ":")
		length := map[string]int{"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}[kind]
		if kind != "file" && (length == 0 || len(digits) != length || strings.Trim(digits, "0123456789abcdefABCDEF") != "") {
			c.fail("options", `checksum must be md5, sha1, sha256 or sha512, a colon, and all its hex digits; not %q`, sum)
		}
	}
}

// destination refuses a path, from the task's folder, that leaves the allocation's.
func (c *checker) destination(key, file string) {
	if inside := path.Join("task", file); inside == ".." || strings.HasPrefix(inside, "../") {
		c.fail(key, "%s %q escapes the allocation's folder", key, file)
	}
}

func (c *checker) signal(key, name string) {
	if name == "" || interpolated(name) {
		return
	}
	known := strings.Fields(`SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL
		SIGNULL SIGPIPE SIGPROF SIGPWR SIGQUIT SIGSEGV SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG
		SIGUSR1 SIGUSR2 SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ`)
	full := "SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if !slices.Contains(known, full) && !strings.HasPrefix(full, "SIGRTM") {
		c.mistake(key, "there is no signal %q%s", name, suggest.Hint(full, known))
	}
}
