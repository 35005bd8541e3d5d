package services

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// claimsLevel is the format that has claims. Below it, a name goes by the age of its instances.
const claimsLevel = 2

// KeepClaims is the reactor that records which namespaces have each service name.
// A claim outlasts the instances, so that a restart does not hand a name's callers to another namespace.
func KeepClaims(tx *store.Txn) time.Time {
	if store.Level(tx) < claimsLevel {
		return time.Time{}
	}
	for _, change := range tx.Changes() {
		if before, after, ok := store.Jobs.Changed(change); ok {
			job := cmp.Or(after, before)
			if job != nil && (before == nil || after == nil || before.JobModifyIndex != after.JobModifyIndex) {
				claimForJob(tx, job.Namespace, job.ID, tx.Index())
			}
		} else if before, after, ok := store.Services.Changed(change); ok && (before == nil) != (after == nil) {
			claimForInstance(tx, cmp.Or(after, before), tx.Index())
		}
	}
	return time.Time{}
}

// ClaimAll gives a state of format 1 its claims. The namespace of the oldest job comes first.
func ClaimAll(tx *store.Txn) error {
	jobs := store.Jobs.List(tx)
	// A job that is stopped must not take a name from one that answers to it today.
	since := func(job *model.Job) uint64 {
		if job.Stop {
			return tx.Index()
		}
		return job.CreateIndex
	}
	slices.SortFunc(jobs, func(a, b *model.Job) int { return cmp.Compare(since(a), since(b)) })
	for _, job := range jobs {
		claimForJob(tx, job.Namespace, job.ID, since(job))
	}
	for _, s := range store.Services.List(tx) {
		claimForInstance(tx, s, s.CreateIndex)
	}
	return nil
}

// Declared returns the names of a job's services, in lower case, but for those that only a node can fill in.
func Declared(job *model.Job) []string {
	var names []string
	for _, group := range job.TaskGroups {
		add := func(task *model.Task, services []*model.Service) {
			for _, s := range services {
				name := s.Name
				if Variable.MatchString(name) {
					name = KnownVariables(job, group, "${NOMAD_TASK_NAME}", model.Val(task).Name).Replace(name)
				}
				if !Variable.MatchString(name) {
					names = append(names, strings.ToLower(name))
				}
			}
		}
		add(nil, group.Services)
		for _, task := range group.Tasks {
			add(task, task.Services)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func claimForJob(tx *store.Txn, namespace, jobID string, index uint64) {
	var names []string
	if job := store.Jobs.Get(tx, namespace, jobID); job != nil && job.ParentID == "" {
		names = Declared(job)
	}
	for _, name := range names {
		claim(tx, model.ServiceClaim{Name: name, Namespace: namespace, JobID: jobID, Since: index})
	}
	for _, old := range ServiceClaimsByJob.List(tx, namespace, jobID) {
		if _, kept := slices.BinarySearch(names, old.Name); !kept {
			ServiceClaims.Delete(tx, old.Name, namespace, jobID)
		}
	}
}

// claimForInstance keeps a claim for as long as a name that no job spells out has instances.
func claimForInstance(tx *store.Txn, s *model.ServiceRegistration, index uint64) {
	name := strings.ToLower(s.ServiceName)
	if store.Services.First(tx, s.Namespace, s.ServiceName) == nil {
		ServiceClaims.Delete(tx, name, s.Namespace, "")
	} else if ServiceClaims.First(tx, name, s.Namespace) == nil {
		claim(tx, model.ServiceClaim{Name: name, Namespace: s.Namespace, Since: index})
	}
}

func claim(tx *store.Txn, c model.ServiceClaim) {
	if ServiceClaims.Get(tx, c.Name, c.Namespace, c.JobID) != nil {
		return
	}
	if earlier := ServiceClaims.First(tx, c.Name, c.Namespace); earlier != nil {
		c.Since = earlier.Since
	}
	ServiceClaims.Put(tx, &c)
}

// holders says since when each namespace has had one name.
type holders map[string]uint64

func (h holders) add(namespace string, since uint64) {
	if known, ok := h[namespace]; !ok || since < known {
		h[namespace] = since
	}
}

func (h holders) inOrder() []string {
	return slices.SortedFunc(maps.Keys(h), func(a, b string) int { return cmp.Or(cmp.Compare(h[a], h[b]), cmp.Compare(a, b)) })
}

// Holders returns the namespaces that have a service name, in the order in which they took it.
func Holders(r store.Reader, name string) []string {
	h := holders{}
	for c := range ServiceClaims.All(r, strings.ToLower(name)) {
		h.add(c.Namespace, c.Since)
	}
	for namespace := range store.Namespaces.All(r) {
		for s := range store.Services.All(r, namespace.Name, name) {
			h.add(s.Namespace, s.CreateIndex)
		}
	}
	return h.inOrder()
}

// SharedNames is Holders for every name that has several.
func SharedNames(r store.Reader) map[string][]string {
	all := map[string]holders{}
	add := func(name, namespace string, since uint64) {
		if all[name] == nil {
			all[name] = holders{}
		}
		all[name].add(namespace, since)
	}
	for c := range ServiceClaims.All(r) {
		add(c.Name, c.Namespace, c.Since)
	}
	for s := range store.Services.All(r) {
		add(strings.ToLower(s.ServiceName), s.Namespace, s.CreateIndex)
	}
	shared := map[string][]string{}
	for name, h := range all {
		if len(h) > 1 {
			shared[name] = h.inOrder()
		}
	}
	return shared
}

// KnownVariables fills in those of a name's variables that need no node, and more pairs of a variable and its value.
func KnownVariables(job *model.Job, group *model.TaskGroup, more ...string) *strings.Replacer {
	pairs := append(more, "${NOMAD_JOB_NAME}", job.Name, "${NOMAD_JOB_ID}", job.ID, "${NOMAD_GROUP_NAME}", group.Name,
		"${NOMAD_NAMESPACE}", job.Namespace, "${NOMAD_REGION}", job.Region)
	for key, value := range job.TaskMeta(group, &model.Task{}) {
		pairs = append(pairs, "${NOMAD_META_"+key+"}", value, "${NOMAD_META_"+strings.ToUpper(key)+"}", value)
	}
	return strings.NewReplacer(pairs...)
}

// Variable matches a variable in a service's name.
var Variable = regexp.MustCompile(`\$\{[^}]*\}`)
