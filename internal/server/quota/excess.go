package quota

import (
	"cmp"
	"fmt"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/base/units"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Kind is that of the problems which an Excess gives.
const Kind = "quota"

// Claim is what one more allocation would take.
type Claim struct {
	Amount Amount
	Pool   string
	// Replaces names an allocation that stops for it.
	Replaces string
}

// Excess is one limit that a claim would pass.
type Excess struct {
	Quota, Dimension string
	// Pool is set if the limit is that of a node pool.
	Pool string
	// Limit is zero if nothing is allowed.
	Used, Asked, Limit int64
}

// Exceeded lists the limits that a claim would pass. What takes no more than it replaces passes none, even over the limit.
func (l *Ledger) Exceeded(claim Claim) (all []Excess) {
	limit, more := model.Val(l.limit), l.beyond(claim.Amount, claim.Replaces)
	all = l.exceededIn("", &limit.QuotaAmounts, l.total, more)
	if model.Val(l.entries[claim.Replaces]).pool != claim.Pool {
		more = claim.Amount
	}
	for _, pool := range limit.NodePools {
		if pool.NodePool == claim.Pool {
			all = append(all, l.exceededIn(pool.NodePool, &pool.QuotaAmounts, l.byPool[pool.NodePool], more)...)
		}
	}
	return all
}

func (l *Ledger) exceededIn(pool string, limit *model.QuotaAmounts, used, more Amount) (all []Excess) {
	check := func(dimension string, used, asked, most int64) {
		if asked > 0 && used+asked > most {
			all = append(all, Excess{l.Name, dimension, pool, used, asked, most})
		}
	}
	dimensions := []string{CPU, Cores, Memory, MemoryMax, Secrets}
	for i, most := range []int{limit.CPU, limit.Cores, limit.MemoryMB, limit.MemoryMaxMB, limit.SecretsMB} {
		if most != 0 {
			check(dimensions[i], used[dimensions[i]], more[dimensions[i]], int64(max(0, most)))
		}
	}
	for _, device := range limit.Devices {
		check(devicePrefix+device.Name, used.devices(device.Name), more.devices(device.Name), int64(min(model.Val(device.Count), unbounded)))
	}
	return all
}

// String is Nomad's wording.
func (e Excess) String() string {
	return fmt.Sprintf("%s exhausted (%d needed > %d limit)", e.Dimension, e.Used+e.Asked, e.Limit)
}

// Problem says whose quota is how full.
func (e Excess) Problem(namespace string) model.Problem {
	what := map[string]string{
		CPU: "MHz of CPU", Cores: "cores", Memory: "MiB of memory", MemoryMax: "MiB of memory_max", Secrets: "MiB of secrets",
	}[e.Dimension]
	what = cmp.Or(what, "of "+e.Dimension)
	if e.Pool != "" {
		what += fmt.Sprintf(" in node pool %q", e.Pool)
	}
	asked := fmt.Sprintf("%d more", e.Asked)
	if e.Asked >= unbounded {
		asked = "no limit"
	}
	cure := "It is waiting: ask for less, stop other work under the quota, or have the quota raised."
	if e.Asked > e.Limit {
		cure = "It is waiting, but would not fit even alone: ask for less, or have the quota raised."
	}
	return model.Problem{
		Kind: Kind,
		Message: fmt.Sprintf("quota %q of namespace %q has %d of its %d %s in use, and the next allocation asks for %s",
			e.Quota, namespace, e.Used, e.Limit, what, asked),
		Cure: fmt.Sprintf("%s To see it, run: caravan quota status %s", cure, e.Quota),
	}
}

// CheckStorage refuses to grow what a quota holds of variables or volumes past its limit in MiB. used is asked only if there is one.
func CheckStorage(name, what string, limitMB int, growth int64, used func() int64) error {
	if limitMB == 0 || growth <= 0 {
		return nil
	}
	if limitMB < 0 {
		return fault.Invalid("quota %q allows no %s: have it changed with \"caravan quota apply\"", name, what)
	}
	held := used()
	if growth <= int64(limitMB)<<20-held {
		return nil
	}
	return fault.Invalid("quota %q exceeded: %s of its %d MiB of %s are in use, and this adds %s; delete some, or have the quota raised",
		name, units.FormatBytes(uint64(held)), limitMB, what, units.FormatBytes(uint64(growth)))
}

// Storage returns a limit's own, which are zero if it has none. The limit may be nil.
func Storage(limit *model.QuotaLimit) model.QuotaStorage {
	return model.Val(model.Val(model.Val(limit).RegionLimit).Storage)
}

// VolumeSize is what a dynamic host volume counts for: what it was registered with, or else the most that it asks for.
func VolumeSize(v *model.HostVolume) int64 {
	if v == nil {
		return 0
	}
	return min(1<<56, max(0, cmp.Or(v.CapacityBytes, v.RequestedCapacityMaxBytes, v.RequestedCapacityMinBytes)))
}

// VolumeBytes sums the host volumes under a quota: those of one node pool, or with "" all.
func VolumeBytes(r store.Reader, name, pool string) (size int64) {
	namespaces := Namespaces(r, name)
	for v := range store.HostVolumes.All(r) {
		if slices.Contains(namespaces, v.Namespace) && (pool == "" || v.NodePool == pool) {
			size += VolumeSize(v)
		}
	}
	return size
}

// CheckVolume refuses a host volume that is about to be stored, if its quota has no room for it.
func CheckVolume(r store.Reader, region string, v *model.HostVolume) error {
	name, limit := Of(r, v.Namespace, region)
	current := store.HostVolumes.Get(r, v.ID)
	growth := VolumeSize(v) - VolumeSize(current)
	if current == nil {
		growth = max(1, growth) // one that names no capacity does not fit where nothing is left
	}
	err := CheckStorage(name, "host volumes", Storage(limit).HostVolumesMB, growth, func() int64 { return VolumeBytes(r, name, "") })
	for _, pool := range model.Val(model.Val(limit).RegionLimit).NodePools {
		if err == nil && pool.NodePool == v.NodePool {
			err = CheckStorage(name, "host volumes in node pool "+pool.NodePool, model.Val(pool.Storage).HostVolumesMB, growth,
				func() int64 { return VolumeBytes(r, name, pool.NodePool) })
		}
	}
	return err
}
