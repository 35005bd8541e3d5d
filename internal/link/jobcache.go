package link

import (
	"sync"

	"caravan/internal/base/codec"
	"caravan/internal/model"
)

const jobCacheBytes = 1 << 20

// JobCache lets the allocations of one job version share one decoded value.
// The zero value is ready.
type JobCache struct {
	mu    sync.Mutex
	jobs  map[string]*model.Job
	bytes int
}

func (c *JobCache) decode(raw []byte) (*model.Job, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if job := c.jobs[string(raw)]; job != nil {
		return job, nil
	}
	job := new(model.Job)
	if err := codec.UnmarshalMessage(raw, job); err != nil {
		return nil, err
	}
	if job.Dispatched { // each runs once
		return job, nil
	}
	c.bytes += len(raw)
	if c.jobs == nil || c.bytes > jobCacheBytes {
		c.jobs, c.bytes = map[string]*model.Job{}, len(raw)
	}
	c.jobs[string(raw)] = job
	return job, nil
}
