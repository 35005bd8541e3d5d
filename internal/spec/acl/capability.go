// Package acl reads access policies and says what they allow. It does no I/O.
package acl

import "slices"

// Capability is one thing that a policy may allow in a namespace.
type Capability string

// The capabilities of a namespace rule.
const (
	Deny                 Capability = "deny"
	ListJobs             Capability = "list-jobs"
	ParseJob             Capability = "parse-job"
	ReadJob              Capability = "read-job"
	SubmitJob            Capability = "submit-job"
	DispatchJob          Capability = "dispatch-job"
	ReadLogs             Capability = "read-logs"
	ReadFS               Capability = "read-fs"
	AllocExec            Capability = "alloc-exec"
	AllocNodeExec        Capability = "alloc-node-exec"
	HostAccess           Capability = "host-access" // Caravan's own
	AllocLifecycle       Capability = "alloc-lifecycle"
	ListScalingPolicies  Capability = "list-scaling-policies"
	ReadScalingPolicy    Capability = "read-scaling-policy"
	ReadJobScaling       Capability = "read-job-scaling"
	ScaleJob             Capability = "scale-job"
	HostVolumeCreate     Capability = "host-volume-create"
	HostVolumeRegister   Capability = "host-volume-register"
	HostVolumeRead       Capability = "host-volume-read"
	HostVolumeWrite      Capability = "host-volume-write"
	HostVolumeDelete     Capability = "host-volume-delete"
	CSIRegisterPlugin    Capability = "csi-register-plugin"
	CSIWriteVolume       Capability = "csi-write-volume"
	CSIReadVolume        Capability = "csi-read-volume"
	CSIListVolume        Capability = "csi-list-volume"
	CSIMountVolume       Capability = "csi-mount-volume"
	SentinelOverride     Capability = "sentinel-override"
	SubmitRecommendation Capability = "submit-recommendation"

	// Each of these is one part of submit-job, alloc-lifecycle or read-job.
	RegisterJob          Capability = "register-job"
	RevertJob            Capability = "revert-job"
	DeregisterJob        Capability = "deregister-job"
	PurgeJob             Capability = "purge-job"
	EvaluateJob          Capability = "evaluate-job"
	PlanJob              Capability = "plan-job"
	TagJobVersion        Capability = "tag-job-version"
	StableJob            Capability = "stable-job"
	FailDeployment       Capability = "fail-deployment"
	PauseDeployment      Capability = "pause-deployment"
	PromoteDeployment    Capability = "promote-deployment"
	UnblockDeployment    Capability = "unblock-deployment"
	CancelDeployment     Capability = "cancel-deployment"
	SetAllocHealth       Capability = "set-alloc-health-deployment"
	GCAllocation         Capability = "gc-allocation"
	PauseAllocation      Capability = "pause-allocation"
	ForcePeriodicJob     Capability = "force-periodic-job"
	DeleteServiceRecords Capability = "delete-service-registration"
)

// The capabilities of the other rules.
const (
	Read    Capability = "read"
	Write   Capability = "write"
	List    Capability = "list"
	Destroy Capability = "destroy" // variables
	Delete  Capability = "delete"  // node pools

	MountReadOnly  Capability = "mount-readonly"
	MountReadWrite Capability = "mount-readwrite"

	SnapshotSave  Capability = "snapshot-save"
	LicenseRead   Capability = "license-read"
	KeyringRead   Capability = "keyring-read"
	KeyringRotate Capability = "keyring-rotate"
	KeyringDelete Capability = "keyring-delete"
)

// ruleKind describes one block of the policy language.
type ruleKind struct {
	labelled bool
	// policies gives the capabilities for which each "policy" word stands.
	policies map[string][]Capability
	// extra lists the capabilities that no "policy" word includes.
	extra []Capability
	// implies gives the capabilities that come with another.
	implies map[Capability][]Capability
	// fixed rules take no "capabilities" list.
	fixed bool
}

func (k ruleKind) capabilities() []string {
	names := []string{string(Deny)}
	for _, group := range k.policies {
		for _, c := range group {
			names = append(names, string(c))
		}
	}
	for _, c := range k.extra {
		names = append(names, string(c))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// The names of the rules.
const (
	ruleNamespace  = "namespace"
	ruleVariables  = "variables"
	ruleJob        = "job"
	ruleNodePool   = "node_pool"
	ruleHostVolume = "host_volume"
	ruleKey        = "key"
	ruleIntention  = "intention"
	ruleSession    = "session"
	ruleService    = "service"
	ruleNode       = "node"
	ruleAgent      = "agent"
	ruleOperator   = "operator"
	rulePlugin     = "plugin"
	ruleQuota      = "quota"
)

func ruleKinds() map[string]ruleKind {
	readNamespace := []Capability{
		ListJobs, ParseJob, ReadJob, CSIListVolume, CSIReadVolume, ReadJobScaling, ListScalingPolicies, ReadScalingPolicy,
		HostVolumeRead,
	}
	submitParts := []Capability{RegisterJob, RevertJob, DeregisterJob, PurgeJob, EvaluateJob, PlanJob, TagJobVersion, StableJob,
		FailDeployment, PauseDeployment,
		PromoteDeployment, UnblockDeployment, CancelDeployment, SetAllocHealth, GCAllocation, PauseAllocation, ForcePeriodicJob,
		DeleteServiceRecords}
	readWrite := map[string][]Capability{"read": {Read}, "write": {Read, Write}}
	kinds := map[string]ruleKind{
		ruleNamespace: {
			labelled: true,
			policies: map[string][]Capability{
				"read": readNamespace,
				"write": append(slices.Clone(readNamespace), ScaleJob, SubmitJob, DispatchJob, ReadLogs, ReadFS, AllocExec, AllocLifecycle,
					CSIMountVolume, CSIWriteVolume, SubmitRecommendation, HostVolumeCreate),
				"scale": {ListScalingPolicies, ReadScalingPolicy, ReadJobScaling, ScaleJob, ReadJob, SubmitRecommendation},
			},
			extra: append(slices.Clone(submitParts), AllocNodeExec, HostAccess, CSIRegisterPlugin, SentinelOverride, HostVolumeRegister,
				HostVolumeWrite, HostVolumeDelete),
			implies: map[Capability][]Capability{
				SubmitJob:          submitParts,
				HostVolumeWrite:    {HostVolumeRegister, HostVolumeCreate, HostVolumeDelete, HostVolumeRead},
				HostVolumeRegister: {HostVolumeCreate, HostVolumeRead},
				HostVolumeCreate:   {HostVolumeRead},
			},
		},
		ruleVariables: {extra: []Capability{Read, Write, List, Destroy}, implies: map[Capability][]Capability{Read: {List}}},
		ruleNodePool:  {labelled: true, policies: map[string][]Capability{"read": {Read}, "write": {Read, Write, Delete}}},
		ruleHostVolume: {
			labelled: true, policies: map[string][]Capability{"read": {MountReadOnly}, "write": {MountReadOnly, MountReadWrite}},
			implies: map[Capability][]Capability{MountReadWrite: {MountReadOnly}},
		},
		ruleKey:       {labelled: true, policies: readWrite, fixed: true},
		ruleIntention: {labelled: true, policies: readWrite, fixed: true},
		ruleSession:   {labelled: true, policies: readWrite, fixed: true},
		ruleService:   {labelled: true, policies: readWrite, fixed: true},
		ruleNode:      {policies: readWrite, fixed: true},
		ruleAgent:     {policies: readWrite, fixed: true},
		ruleQuota:     {policies: readWrite, fixed: true},
		rulePlugin: {
			policies: map[string][]Capability{"list": {List}, "read": {List, Read}, "write": {List, Read, Write}}, fixed: true,
		},
		ruleOperator: {policies: map[string][]Capability{
			"read":  {Read, LicenseRead, KeyringRead},
			"write": {Read, Write, SnapshotSave, LicenseRead, KeyringRead, KeyringRotate, KeyringDelete},
		}},
	}
	kinds[ruleJob] = jobKind(kinds[ruleNamespace])
	return kinds
}
