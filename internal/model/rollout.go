package model

import (
	"cmp"
	"maps"
)

// The states of a multiregion job's rollout in one region.
const (
	RolloutPending    = "pending" // the region waits for its turn
	RolloutRunning    = "running"
	RolloutSuccessful = "successful"
	RolloutFailed     = "failed"
	// RolloutUnknown is said of a region that cannot be asked, or has not been given the job.
	RolloutUnknown = "unknown"
)

// What a failure in one region does to the others. With neither, it fails those that come after it.
const (
	FailAll   = "fail_all"
	FailLocal = "fail_local"
)

// RolloutStatus is how one submission of a multiregion job stands in one region.
type RolloutStatus struct {
	Region string
	// Stamp names the submission in every region. A later one has a higher stamp.
	Stamp  int64 `json:",string"`
	State  string
	Reason string `json:",omitempty"`
	// FailedIn names the other region whose failure this one has followed.
	FailedIn string `json:",omitempty"`
}

// Rollout is one region's part in the latest submission of a multiregion job.
type Rollout struct {
	Namespace, JobID string
	RolloutStatus
	// Regions and Strategy are those of the submission.
	Regions  []string
	Strategy MultiregionStrategy
	// JobModifyIndex names the version that it brought here. Changed says that this was a new one.
	JobModifyIndex uint64
	Changed        bool
	// Holding keeps that version from starting, while what ran before is kept going.
	Holding bool
	// Settled says that no other region can change its state any more.
	Settled bool
	Indexes
}

// Delivery is a request about a multiregion job that another region has yet to take.
type Delivery struct {
	Namespace, JobID, Region string
	Stamp                    int64
	// Query and Body are the request's. With no Body it stops the job.
	Query string
	Body  []byte
	// AccessorID names the token that asked, with whose rights it is delivered.
	AccessorID string
	// Refusal is the region's last answer, if it gave one.
	Refusal string
	Indexes
}

// Ended reports whether the region has done its part, well or not.
func (s RolloutStatus) Ended() bool { return s.State == RolloutSuccessful || s.State == RolloutFailed }

// Names lists the regions in their order.
func (m *Multiregion) Names() (names []string) {
	for _, region := range m.Regions {
		names = append(names, Val(region).Name)
	}
	return names
}

// IsMultiregion reports whether the job names regions to run in.
func (j *Job) IsMultiregion() bool { return j.Multiregion != nil && len(j.Multiregion.Regions) > 0 }

// Localise makes a multiregion job, before its defaults, the job of one of its regions.
// A region's count goes to the groups whose own is written as zero.
func (j *Job) Localise(name string) {
	j.Region = name
	for _, region := range j.Multiregion.Regions {
		if region == nil || region.Name != name {
			continue
		}
		j.NodePool = cmp.Or(region.NodePool, j.NodePool)
		if len(region.Datacenters) > 0 {
			j.Datacenters = region.Datacenters
		}
		if j.Meta == nil && len(region.Meta) > 0 {
			j.Meta = map[string]string{}
		}
		maps.Copy(j.Meta, region.Meta)
		for _, group := range j.TaskGroups {
			if group != nil && region.Count != nil && group.Count != nil && *group.Count == 0 {
				group.Count = new(*region.Count)
			}
		}
	}
}
