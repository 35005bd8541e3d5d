package model

// HostAccess is what the submitter of a job version was allowed beyond its allocations.
type HostAccess string

// The verdicts on a job version.
const (
	// HostAccessUnchecked is that of a version stored with ACLs off, or by format 1.
	HostAccessUnchecked HostAccess = ""
	HostAccessGranted   HostAccess = "host-access granted"
	HostAccessDenied    HostAccess = "host-access denied"
)

// HostAccess returns the verdict on this version.
//
// It is kept in NomadTokenID, which format 1 stores, sends to nodes and never lets
// a submitter set. A field of its own could not be written until every server is upgraded.
func (j *Job) HostAccess() HostAccess { return HostAccess(j.NomadTokenID) }

// SetHostAccess records the verdict on this version.
func (j *Job) SetHostAccess(verdict HostAccess) { j.NomadTokenID = string(verdict) }

// MayReachHost reports whether this version's tasks may have what only host-access opens.
func (j *Job) MayReachHost() bool {
	return j.HostAccess() == HostAccessUnchecked || j.HostAccess() == HostAccessGranted
}
