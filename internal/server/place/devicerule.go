package place

import (
	"cmp"
	"slices"
	"strings"

	"caravan/internal/model"
)

// device is one of a node's devices.
type device struct {
	group *model.NodeDeviceResource
	*model.NodeDevice
}

// deviceKey names a device within its node.
type deviceKey struct{ vendor, kind, id string }

func (d device) key() deviceKey { return deviceKey{d.group.Vendor, d.group.Type, d.ID} }

const deviceIDs = "${device.ids}"

// resolve is Resolve for targets such as "${device.attr.memory}".
func (d device) resolve(target string, node *model.Node) (string, bool) {
	name, ok := strings.CutPrefix(target, "${device.")
	if !ok {
		return Resolve(target, node)
	}
	switch name = strings.TrimSuffix(name, "}"); name {
	case "vendor":
		return d.group.Vendor, true
	case "type":
		return d.group.Type, true
	case "model":
		return d.group.Name, true
	case "ids":
		return d.ID, true
	}
	key, isAttribute := strings.CutPrefix(name, "attr.")
	if attribute := d.group.Attributes[key]; isAttribute && attribute != nil {
		return attribute.Text(), true
	}
	return "", false
}

// meets reports whether a rule holds for the device. Numbers are compared in their units.
func (d device) meets(r *rule, node *model.Node) bool {
	left, hasLeft := d.resolve(r.LTarget, node)
	right, hasRight := d.resolve(r.RTarget, node)
	if r.LTarget == deviceIDs && strings.HasPrefix(r.Operand, model.OpSetContains) {
		return slices.Contains(members(right), d.ID)
	}
	have, haveMeasure, haveNumber := model.ParseDeviceAttribute(left).Quantity()
	want, wantMeasure, wantNumber := model.ParseDeviceAttribute(right).Quantity()
	if !haveNumber || !wantNumber {
		return r.holdsBetween(left, right, hasLeft, hasRight)
	}
	alike := haveMeasure == wantMeasure
	switch r.Operand {
	case "=", "==", "is":
		return alike && have == want
	case "!=", "not":
		return !alike || have != want
	case "<", "<=", ">", ">=":
		return alike && ordered(r.Operand, cmp.Compare(have, want))
	}
	return r.holdsBetween(left, right, hasLeft, hasRight)
}

// deviceAsk is one device block.
type deviceAsk struct {
	*model.RequestedDevice
	task                    *model.Task
	constraints, affinities []*rule
}

func newDeviceAsk(task *model.Task, wanted *model.RequestedDevice) *deviceAsk {
	a := &deviceAsk{RequestedDevice: wanted, task: task, affinities: weighed(wanted.Affinities)}
	for _, c := range wanted.Constraints {
		a.constraints = append(a.constraints, &rule{Constraint: *c})
	}
	return a
}

func (a *deviceAsk) count() int { return int(min(model.Val(a.Count), 1<<20)) }

// broken returns the first constraint that a device does not meet.
func (a *deviceAsk) broken(d device, node *model.Node) *rule {
	for _, r := range a.constraints {
		if !d.meets(r, node) {
			return r
		}
	}
	return nil
}

// named returns the node's devices of the kind that is asked for.
func (a *deviceAsk) named(node *model.Node) (found []device) {
	for _, group := range model.Val(node.NodeResources).Devices {
		if !group.AnswersTo(a.Name) {
			continue
		}
		for _, instance := range group.Instances {
			found = append(found, device{group, instance})
		}
	}
	return found
}

// suitable returns those that would do if they were free.
func (a *deviceAsk) suitable(node *model.Node) []device {
	return slices.DeleteFunc(a.named(node), func(d device) bool {
		return !d.Healthy || d.group.MemoryMB() < int64(a.MemoryMB) || a.broken(d, node) != nil
	})
}

func (a *deviceAsk) score(d device, node *model.Node) (score float64) {
	for _, r := range a.affinities {
		if d.meets(r, node) {
			score += r.weight
		}
	}
	return score
}

// bestScore is what the block's affinities think of a node.
func (a *deviceAsk) bestScore(node *model.Node) (best float64) {
	for i, d := range a.suitable(node) {
		if score := a.score(d, node); i == 0 || score > best {
			best = score
		}
	}
	return best
}

// isLocal reports whether the task's numa block covers these devices. One that lists none covers all.
func (a *deviceAsk) isLocal() bool {
	listed := model.Val(a.task.Resources.NUMA).Devices
	return len(listed) == 0 || slices.Contains(listed, a.Name)
}
