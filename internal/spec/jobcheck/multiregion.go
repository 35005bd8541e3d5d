package jobcheck

import "caravan/internal/model"

// mostRegions bounds the requests that one submission causes.
const mostRegions = 64

func (c *checker) multiregion(m *model.Multiregion) {
	if len(m.Regions) == 0 {
		c.warn("", "multiregion has no effect without a region block")
	}
	if len(m.Regions) > mostRegions {
		c.fail("", "multiregion has %d regions, and the limit is %d", len(m.Regions), mostRegions)
		return
	}
	if s := m.Strategy; s != nil {
		c.in(s, "strategy", "", func() {
			if s.MaxParallel < 0 {
				c.fail("max_parallel", "max_parallel must not be negative; zero is all regions at once")
			}
			if s.OnFailure != "" && s.OnFailure != model.FailAll && s.OnFailure != model.FailLocal {
				c.fail("on_failure", "on_failure must be %s or %s, or be left out, not %q", model.FailAll, model.FailLocal, s.OnFailure)
			}
		})
	}
	names := map[string]bool{}
	for _, region := range m.Regions {
		c.in(region, "region", region.Name, func() {
			c.unique(names, "region", region.Name)
			if model.Val(region.Count) < 0 {
				c.fail("count", "count must not be negative")
			}
		})
	}
}
