package place

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"caravan/internal/model"
)

// AllPools is the node pool that holds every node.
const AllPools = "all"

// Ask is what one group of one job version needs of a node. It is for one goroutine.
type Ask struct {
	job   *model.Job
	group *model.TaskGroup

	size  Size // without reserved cores
	cores int
	// ports lists those of the group's networks, then those of each task's.
	ports   []model.Port
	drivers []string
	volumes []*model.VolumeRequest

	shared, unique []*rule // constraints, by whether a node's class decides them
	affinities     []*rule
	distinct       []distinct
	unsupported    *refusal
	needs          model.NodeNeed
	byClass        map[string]*refusal
}

// distinct limits how many allocations may share a value of a target.
type distinct struct {
	target   string
	limit    int
	wholeJob bool
	hosts    bool
}

// NewAsk prepares a group for placement.
func NewAsk(job *model.Job, group *model.TaskGroup) *Ask {
	ask := &Ask{job: job, group: group, needs: job.NeedOfNode(group)}
	ask.constrain(job.Constraints, true)
	ask.constrain(group.Constraints, false)
	affinities := slices.Concat(job.Affinities, group.Affinities)
	for _, network := range group.Networks {
		ask.ports = append(ask.ports, network.Ports()...)
	}
	for _, task := range group.Tasks {
		ask.constrain(task.Constraints, false)
		affinities = append(affinities, task.Affinities...)
		ask.drivers = append(ask.drivers, task.Driver)
		ask.cores += task.Resources.Cores
		for _, network := range task.Resources.Networks {
			for _, p := range network.Ports() {
				p.HostNetwork = "" // the old form has one address for all its ports
				ask.ports = append(ask.ports, p)
			}
		}
		if devices := task.Resources.Devices; len(devices) > 0 {
			ask.unsupported = &refusal{kind: refusedUnsupported, key: "missing devices", subject: fmt.Sprintf("device %q", devices[0].Name)}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if volume := group.Volumes[name]; volume.Type == model.VolumeTypeCSI {
			ask.unsupported = &refusal{kind: refusedUnsupported, key: "missing CSI Volume " + volume.Source, subject: fmt.Sprintf("CSI volume %q", volume.Source)}
		} else {
			ask.volumes = append(ask.volumes, volume)
		}
	}
	ask.prefer(affinities)
	ask.size = ask.peak(0)
	return ask
}

func (ask *Ask) constrain(constraints []*model.Constraint, wholeJob bool) {
	for _, c := range constraints {
		switch {
		case c.Operand == model.OpDistinctHosts:
			if on, err := strconv.ParseBool(c.RTarget); on || err != nil {
				ask.distinct = append(ask.distinct, distinct{"${node.unique.id}", 1, wholeJob, true})
			}
		case c.Operand == model.OpDistinctProperty:
			limit, _ := strconv.Atoi(c.RTarget)
			ask.distinct = append(ask.distinct, distinct{c.LTarget, max(1, limit), wholeJob, false})
		case isUnique(c.LTarget) || isUnique(c.RTarget):
			ask.unique = append(ask.unique, &rule{Constraint: *c})
		default:
			ask.shared = append(ask.shared, &rule{Constraint: *c})
		}
	}
}

// CountsOtherGroups reports whether the allocations of the job's other groups bear on this one's place.
func (ask *Ask) CountsOtherGroups() bool {
	return slices.ContainsFunc(ask.distinct, func(d distinct) bool { return d.wholeJob })
}

// prefer scales the weights so that a node's affinity lies between -1 and 1.
func (ask *Ask) prefer(affinities []*model.Affinity) {
	var total float64
	for _, a := range affinities {
		total += math.Abs(float64(model.Val(a.Weight)))
	}
	for _, a := range affinities {
		constraint := model.Constraint{LTarget: a.LTarget, RTarget: a.RTarget, Operand: a.Operand}
		ask.affinities = append(ask.affinities, &rule{Constraint: constraint, weight: float64(model.Val(a.Weight)) / max(1, total)})
	}
}

func (ask *Ask) affinity(node *model.Node) (score float64) {
	for _, a := range ask.affinities {
		if a.holds(node) {
			score += a.weight
		}
	}
	return score
}

func (ask *Ask) peak(coreSpeed int64) Size {
	var p peak
	for _, task := range ask.group.Tasks {
		p.add(task.Lifecycle, cpuOf(task.Resources, coreSpeed), int64(task.Resources.MemoryMB))
	}
	return p.size(int64(model.Val(ask.group.EphemeralDisk).SizeMB))
}

func cpuOf(r *model.Resources, coreSpeed int64) int64 {
	return cmp.Or(int64(r.Cores)*coreSpeed, int64(r.CPU))
}

func (ask *Ask) sizeOn(h *host) Size {
	if ask.cores == 0 {
		return ask.size
	}
	return ask.peak(h.coreSpeed)
}

// grant picks the cores and ports of one allocation on a host that lacks nothing.
func (ask *Ask) grant(h *host, index int, oversubscribe bool, chance *rand.Rand) *model.AllocatedResources {
	given := &model.AllocatedResources{
		Tasks:          make(map[string]*model.AllocatedTaskResources, len(ask.group.Tasks)),
		TaskLifecycles: make(map[string]*model.TaskLifecycle, len(ask.group.Tasks)),
		Shared:         model.AllocatedSharedResources{DiskMB: ask.size.Disk},
	}
	for _, wanted := range ask.volumes {
		if claim, claims := claimOf(h.node, wanted, index); claims {
			given.Shared.VolumeClaims = append(given.Shared.VolumeClaims, claim)
		}
	}
	picked, cores := h.pickPorts(ask, chance), h.freeCores()
	for _, network := range ask.group.Networks {
		offer, rest := granted(network, h.node, picked)
		for i, p := range offer.Ports() {
			given.Shared.Ports = append(given.Shared.Ports,
				model.PortMapping{Label: p.Label, Value: p.Value, To: p.To, HostIP: picked[i].ip, IgnoreCollision: p.IgnoreCollision})
		}
		given.Shared.Networks, picked = append(given.Shared.Networks, offer), rest
	}
	for _, task := range ask.group.Tasks {
		wanted, share := task.Resources, &model.AllocatedTaskResources{}
		share.Cpu.CpuShares, share.Memory.MemoryMB = cpuOf(wanted, h.coreSpeed), int64(wanted.MemoryMB)
		if oversubscribe {
			share.Memory.MemoryMaxMB = int64(wanted.MemoryMaxMB)
		}
		if wanted.Cores > 0 {
			share.Cpu.ReservedCores, cores = slices.Clone(cores[:wanted.Cores]), cores[wanted.Cores:]
		}
		for _, network := range wanted.Networks {
			var offer *model.NetworkResource
			offer, picked = granted(network, h.node, picked)
			share.Networks = append(share.Networks, offer)
		}
		given.Tasks[task.Name], given.TaskLifecycles[task.Name] = share, task.Lifecycle
	}
	return given
}
