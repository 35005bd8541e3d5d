package jobcheck

import (
	"regexp"
	"slices"
	"strings"

	"caravan/internal/model"
)

// maxDeviceBlocks and maxDevices bound what the scheduler weighs against each other for one task.
const (
	maxDeviceBlocks = 32
	maxDevices      = 1024
)

func (c *checker) devices(r *model.Resources) {
	if len(r.Devices) > maxDeviceBlocks {
		c.fail("device", "a task may have %d device blocks, not %d: use count", maxDeviceBlocks, len(r.Devices))
		return
	}
	for _, d := range r.Devices {
		c.in(d, "device", d.Name, func() { c.device(d) })
	}
	if r.NUMA != nil {
		c.in(r.NUMA, "numa", "", func() { c.numa(r) })
	}
}

func (c *checker) device(d *model.RequestedDevice) {
	if slices.Contains(strings.SplitN(d.Name, "/", 3), "") {
		c.fail("", `a device is named "type", "vendor/type" or "vendor/type/model", such as "nvidia/gpu"`)
	}
	if *d.Count > maxDevices {
		c.fail("count", "count must be at most %d, not %d", maxDevices, *d.Count)
	} else if *d.Count == 0 {
		c.warn("count", "with count = 0 the task gets no device")
	}
	c.between("memory", d.MemoryMB, 0, maxResource)
	rules := slices.Clone(d.Constraints)
	for _, a := range d.Affinities {
		c.between("weight", model.Val(a.Weight), -100, 100)
		rules = append(rules, &model.Constraint{LTarget: a.LTarget, RTarget: a.RTarget, Operand: a.Operand, Job: a.Job})
	}
	for _, k := range rules {
		name, onDevice := strings.CutPrefix(k.LTarget, "${device.")
		switch {
		case k.Job != "" || k.Operand == model.OpDistinctHosts || k.Operand == model.OpDistinctProperty:
			c.fail("", "a device's rules are about the device: move %s to the group", strings.TrimSpace(k.String()))
		case onDevice && !strings.HasPrefix(name, "attr.") && !slices.Contains([]string{"vendor}", "type}", "model}", "ids}"}, name):
			c.mistake("", "no device has %s: write ${device.vendor}, .type, .model, .ids or .attr.NAME", k.LTarget)
		default:
			c.deviceRule(*k)
		}
	}
}

// deviceRule checks a rule's operator and value as those of any constraint.
func (c *checker) deviceRule(k model.Constraint) {
	k.LTarget = strings.Replace(k.LTarget, "${device.", "${attr.", 1)
	if err := Constraints([]*model.Constraint{&k}); err != nil {
		c.fail("", "%v", err)
	}
}

func (c *checker) numa(r *model.Resources) {
	c.oneOf("affinity", r.NUMA.Affinity, model.NUMANone, model.NUMAPrefer, model.NUMARequire)
	if r.NUMA.Affinity != model.NUMANone && r.Cores == 0 {
		c.mistake("affinity", "numa chooses a task's cores, so the task needs resources.cores in place of cpu")
	}
	for _, name := range r.NUMA.Devices {
		if !slices.ContainsFunc(r.Devices, func(d *model.RequestedDevice) bool { return d.Name == name }) {
			c.mistake("devices", "the task has no device block %q", name)
		}
	}
}

// pluginName is safe as the name of a file. Its length is checked apart, since a count here costs every process 5 MB at its start.
var pluginName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func (c *checker) csiPlugin(t *model.Task) {
	p := t.CSIPluginConfig
	c.required("id", p.ID)
	c.oneOf("type", p.Type, model.CSIController, model.CSINode, model.CSIMonolith)
	c.lasts("health_timeout", p.HealthTimeout, 0)
	if strings.HasPrefix(p.StagePublishBaseDir+"/", strings.TrimSuffix(p.MountDir, "/")+"/") {
		c.fail("stage_publish_base_dir", "stage_publish_base_dir must not be within mount_dir")
	}
}

func (c *checker) csiVolume(g *model.TaskGroup, v *model.VolumeRequest) {
	c.oneOf("access_mode", v.AccessMode, model.CSIAccessModes()...)
	c.oneOf("attachment_mode", v.AttachmentMode, model.AttachFileSystem, model.AttachBlockDevice)
	if v.Sticky {
		c.fail("sticky", "a CSI volume follows its allocation to any node, so it cannot be sticky")
	}
	if v.AttachmentMode == model.AttachBlockDevice && v.MountOptions != nil {
		c.fail("mount_options", "a block device has no mount_options")
	}
	use := model.UseOf(v)
	alone := use.Excludes(use, true) && use.Excludes(use, false)
	if alone && !v.PerAlloc && *g.Count > 1 {
		c.mistake("access_mode", "%s has one writer, and the group's count is %d: set per_alloc, or use a mode with many", v.AccessMode, *g.Count)
	}
	if alone && model.Val(model.Val(g.Update).Canary) > 0 {
		c.warn("access_mode", "%s has one writer, so a canary waits for as long as the old allocation runs", v.AccessMode)
	}
}
