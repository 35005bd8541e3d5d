//go:build linux

package device

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"caravan/internal/model"
)

// GroupStats are the measures of the devices of one model, in Nomad's shape.
type GroupStats struct {
	Vendor, Type, Name string
	InstanceStats      map[string]Stats
}

// Stats are those of one device.
type Stats struct {
	Summary   Stat
	Stats     struct{ Attributes map[string]Stat }
	Timestamp time.Time
}

// Stat is an amount, which may be a part of a whole.
type Stat struct {
	IntNumeratorVal   *int64 `json:",omitempty"`
	IntDenominatorVal *int64 `json:",omitempty"`
	Unit              string `json:",omitempty"`
}

// Stats measures NVIDIA's cards. CDI has no way to measure a device.
func (m *Manager) Stats(ctx context.Context) []GroupStats {
	groups := []GroupStats{}
	known, err := m.nvidia.ask(ctx)
	for _, c := range known.Cards {
		if err != nil || slices.Contains(m.nvidia.ignored, c.UUID) {
			continue
		}
		i := slices.IndexFunc(groups, func(g GroupStats) bool { return g.Name == c.Model })
		if i < 0 {
			i, groups = len(groups), append(groups, GroupStats{model.VendorNVIDIA, "gpu", c.Model, map[string]Stats{}})
		}
		groups[i].InstanceStats[c.UUID] = c.stats(known.at)
	}
	return groups
}

func (c *card) stats(at time.Time) Stats {
	s := Stats{Timestamp: at}
	s.Stats.Attributes = map[string]Stat{}
	for name, texts := range map[string][2]string{
		"Memory state": {c.Memory.Used, c.Memory.Total}, "BAR1 buffer state": {c.BAR1.Used, c.BAR1.Total},
		"Power usage":     {cmp.Or(c.Power.InstantDraw, c.Power.Draw, c.OldPower.Draw), c.powerLimit()},
		"GPU utilization": {c.Busy}, "Memory utilization": {c.MemoryBusy}, "Encoder utilization": {c.EncoderBusy},
		"Decoder utilization": {c.DecoderBusy}, "Temperature": {c.Temperature},
	} {
		part, unit := wholeOf(texts[0])
		whole, _ := wholeOf(texts[1])
		if part != nil {
			s.Stats.Attributes[name] = Stat{part, whole, unit}
		}
	}
	s.Summary = s.Stats.Attributes["Memory state"]
	return s
}

// Of returns the part of a node's measures that is about some of its devices.
func Of(all []GroupStats, given []*model.AllocatedDeviceResource) []GroupStats {
	for _, g := range all {
		maps.DeleteFunc(g.InstanceStats, func(id string, _ Stats) bool {
			return !slices.ContainsFunc(given, func(d *model.AllocatedDeviceResource) bool { return slices.Contains(d.DeviceIDs, id) })
		})
	}
	return slices.DeleteFunc(all, func(g GroupStats) bool { return len(g.InstanceStats) == 0 })
}
