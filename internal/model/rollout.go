package model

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
}

// Ended reports whether the region has done its part, well or not.
func (s RolloutStatus) Ended() bool { return s.State == RolloutSuccessful || s.State == RolloutFailed }

// Names lists the regions in their order.
func (m *Multiregion) Names() (names []string) {
	for _, region := range m.Regions {
		names = append(names, region.Name)
	}
	return names
}

// IsMultiregion reports whether the job names regions to run in.
func (j *Job) IsMultiregion() bool { return j.Multiregion != nil && len(j.Multiregion.Regions) > 0 }
