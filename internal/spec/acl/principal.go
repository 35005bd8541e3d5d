package acl

import (
	"strings"
	"time"

	"caravan/internal/model"
)

// Principal is whoever makes a request. At most one of Token, Workload and NodeID is set.
type Principal struct {
	// Rights come from policies: the token's, those bound to the job, or the anonymous one.
	*Rights
	Token    *model.ACLToken
	Workload *Workload
	NodeID   string
	// Expires is when the credential lapses by itself, if it does.
	Expires time.Time
}

// Workload is a task of a live allocation.
type Workload struct {
	Namespace string
	// JobID is the parent's, for a periodic or dispatched job.
	JobID   string
	Group   string
	Task    string
	AllocID string
}

// Anonymous reports whether the request came with no credential.
func (p *Principal) Anonymous() bool { return p.Token == nil && p.Workload == nil && p.NodeID == "" }

// String names the principal for logs. It holds no secret.
func (p *Principal) String() string {
	switch {
	case p.Token != nil:
		return "token:" + p.Token.AccessorID
	case p.Workload != nil:
		return "alloc:" + p.Workload.AllocID + "/" + p.Workload.Task
	case p.NodeID != "":
		return "node:" + p.NodeID
	}
	return "anonymous"
}

// Variable adds to the policies what every workload has: reading the
// variables at nomad/jobs, and at those of its own job, group and task.
func (p *Principal) Variable(namespace, path string, c Capability) bool {
	if p.Rights.Variable(namespace, path, c) {
		return true
	}
	w := p.Workload
	if w == nil || w.Namespace != namespace || c != Read && c != List || p.DeniesVariable(namespace, path) {
		return false
	}
	job := "nomad/jobs/" + w.JobID
	return path == "nomad/jobs" || path == job || path == job+"/"+w.Group || path == job+"/"+w.Group+"/"+w.Task
}

// Key adds to the policies what every workload has: reading the keys below
// nomad/jobs/JOB/ in the default namespace, and nomad/namespaces/NAMESPACE/jobs/JOB/ in any.
func (p *Principal) Key(key string, c Capability) bool {
	if p.Rights.Key(key, c) {
		return true
	}
	w := p.Workload
	if w == nil || c != Read || p.DeniesKey(key) {
		return false
	}
	within := func(folder string) bool { return strings.HasPrefix(key+"/", folder+w.JobID+"/") }
	return w.Namespace == "default" && within("nomad/jobs/") || within("nomad/namespaces/"+w.Namespace+"/jobs/")
}

// Services reports whether a namespace's service instances may be read.
// Discovery is open to every node and workload.
func (p *Principal) Services(namespace string) bool {
	return p.Workload != nil || p.NodeID != "" || p.Namespace(namespace, ReadJob)
}
