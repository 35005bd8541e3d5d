package scaling

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"caravan/internal/model"
)

const (
	defaultDownAfter = 5 * time.Minute
	// tolerance is how far a figure may pass its target before the count rises, so that noise moves nothing.
	tolerance = 1.1
)

// figures are a group's, summed over its instances. One that is starting adds nothing, and so counts as room.
type figures struct {
	cpu, memory, requests float64
	// usedAt is when a request or a connection was last seen.
	usedAt time.Time
	// missing says whose figures have not come.
	missing string
}

// past is what the autoscaler remembers of one group. It begins anew with each leader.
type past struct {
	// since is when its figures began to come without a gap.
	since time.Time
	// peaks are the counts that were needed within down_after: each later one is lower.
	peaks []peak
}

type peak struct {
	at    time.Time
	count int
}

// need is the count that the figures ask for.
type need struct {
	count  int
	urgent bool
	reason string
}

func needOf(auto *model.AutoScaling, count int, f figures) need {
	most := need{count: 1, reason: "the load is low"}
	for _, metric := range []struct {
		sum    float64
		target int
		words  string
	}{
		{f.cpu, auto.CPU, "CPU is at %.0f%% of what is reserved, and the target is %d%%"},
		{f.memory, auto.Memory, "memory is at %.0f%% of what is reserved, and the target is %d%%"},
		{f.requests, auto.Requests, "each instance has %.1f requests in flight, and the target is %d"},
	} {
		if metric.target == 0 {
			continue
		}
		exact := min(metric.sum/float64(metric.target), math.MaxInt32)
		most.urgent = most.urgent || exact > tolerance*float64(count)
		if wanted := int(math.Ceil(exact)); wanted >= most.count {
			most.count, most.reason = wanted, fmt.Sprintf(metric.words, metric.sum/float64(count), metric.target)
		}
	}
	return most
}

// decide returns the count that a group should have, and why if that is another.
func (p *past) decide(policy *model.ScalingPolicy, count int, f figures, now time.Time) (int, string) {
	if count == 0 || f.missing != "" {
		*p = past{}
		return count, ""
	}
	if p.since.IsZero() {
		p.since = now
	}
	auto, least, most := policy.Auto, int(model.Val(policy.Min)), int(model.Val(policy.Max))
	if auto.Idle > 0 && least == 0 && min(now.Sub(p.since), now.Sub(f.usedAt)) >= auto.Idle {
		return 0, fmt.Sprintf("no request has come for %s", auto.Idle)
	}
	if auto.CPU+auto.Memory+auto.Requests == 0 {
		return count, ""
	}
	needed, window := needOf(auto, count, f), cmp.Or(auto.DownAfter, defaultDownAfter)
	needed.count = min(max(needed.count, least), most)
	p.remember(needed.count, now, window)
	switch highest := p.peaks[0].count; {
	case needed.urgent && needed.count > count:
		return needed.count, needed.reason
	case highest < count && now.Sub(p.since) >= window:
		return highest, fmt.Sprintf("%d would have been enough for %s: %s", highest, window, needed.reason)
	}
	return count, ""
}

func (p *past) remember(count int, now time.Time, window time.Duration) {
	for len(p.peaks) > 0 && p.peaks[len(p.peaks)-1].count <= count {
		p.peaks = p.peaks[:len(p.peaks)-1]
	}
	p.peaks = append(p.peaks, peak{now, count})
	for now.Sub(p.peaks[0].at) > window {
		p.peaks = p.peaks[1:]
	}
}
