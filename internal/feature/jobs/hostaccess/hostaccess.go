// Package hostaccess finds the settings of a job that reach its node's host, and judges callers by them.
//
// The node judges each launch. This package refuses early where the answer is
// known already, and tells the node what the caller was allowed.
package hostaccess

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

const grantHostAccess = `add capabilities = ["host-access"] to the policy's namespace rule, or use a management token`

// Verdict returns the caller's verdict for what it submits to a namespace.
func Verdict(c *httpapi.Call, namespace string) model.HostAccess {
	switch {
	case !c.Config.ACL.Enabled:
		return model.HostAccessUnchecked
	case c.May(namespace, acl.HostAccess):
		return model.HostAccessGranted
	}
	return model.HostAccessDenied
}

// Lacks reports whether the caller is denied host-access in a namespace.
func Lacks(c *httpapi.Call, namespace string) bool {
	return Verdict(c, namespace) == model.HostAccessDenied
}

// Reach is a setting of one task that needs host-access, or may.
type Reach struct {
	driverspec.Reach
	group, task string
}

// Reaches lists the settings of a job that need host-access, or may. One that some node opens to all is unsure.
func Reaches(r store.Reader, job *model.Job) (found []Reach) {
	answers := map[string]bool{"": false}
	someNode := func(attribute, value string) bool {
		if _, known := answers[attribute]; !known {
			answers[attribute] = someNodeHas(r, job.NodePool, attribute, value)
		}
		return answers[attribute]
	}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, reach := range builtin.Descriptors.Named(task.Driver).Reaches(task.Config, nil) {
				if reach.Needs != driverspec.HostAccess || reach.OnEngine && !someNode(driverspec.EngineOf(task.Driver), config.EngineDocker) {
					continue
				}
				reach.Unsure = reach.Unsure || someNode(reach.OpenOn, "true")
				found = append(found, Reach{reach, group.Name, task.Name})
			}
		}
	}
	return found
}

func someNodeHas(r store.Reader, pool, attribute, value string) bool {
	for node := range store.Nodes.All(r) {
		if node.Attributes[attribute] == value && (pool == "all" || pool == node.NodePool) {
			return true
		}
	}
	return false
}

// Refuse is the denial of one setting.
func Refuse(namespace string, reach Reach) error {
	missing := fmt.Sprintf("%s in namespace %q", acl.HostAccess, namespace)
	cause := fmt.Sprintf("task %q has %s, which needs the capability %s; %s", reach.task, reach.Setting, missing, grantHostAccess)
	return httpapi.DenyBecause(missing, cause)
}

// MayReachHost refuses a job that is known to need host-access, if the caller lacks it.
func MayReachHost(c *httpapi.Call, r store.Reader, job *model.Job) error {
	if !Lacks(c, job.Namespace) {
		return nil
	}
	for _, reach := range slices.Concat(Reaches(r, job), hostDials(job), agentWork(job)) {
		if !reach.Unsure {
			return Refuse(job.Namespace, reach)
		}
	}
	return nil
}

// MayEnter refuses a command in a task that is known to reach the host. With no name, any of the group's counts.
func MayEnter(c *httpapi.Call, alloc *model.Allocation, task string) error {
	job := store.JobOf(c.State, alloc)
	if job == nil || !Lacks(c, alloc.Namespace) {
		return nil
	}
	for _, reach := range Reaches(c.State, job) {
		if !reach.Unsure && reach.group == alloc.TaskGroup && (task == "" || task == reach.task) {
			return Refuse(alloc.Namespace, reach)
		}
	}
	return nil
}

// Confine tells the node that runs a command if its caller lacks host-access.
func Confine(c *httpapi.Call, alloc *model.Allocation, r *http.Request) {
	if Lacks(c, alloc.Namespace) {
		query := r.URL.Query()
		query.Set("confined", "true")
		r.URL.RawQuery = query.Encode()
	}
}

// MayChooseFallback refuses to mark versions stable or not, where auto_revert could then bring back one that reaches the host.
func MayChooseFallback(c *httpapi.Call, r store.Reader, job *model.Job) error {
	for _, version := range store.VersionsOf(r, job) {
		if err := MayReachHost(c, r, version); err != nil {
			return err
		}
	}
	return nil
}

// DispatchChooses reports whether a dispatch's meta or payload could choose what a job reaches on the host.
func DispatchChooses(r store.Reader, job *model.Job) bool {
	var names []string
	for _, reach := range Reaches(r, job) {
		names = append(names, reach.Variables...)
	}
	for _, text := range dialledForTasks(job) {
		names = append(names, driverspec.Variables(text)...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		kind, _, _ := strings.Cut(name, ".")
		fixed := []string{
			"node", "attr", "meta", "NOMAD_ALLOC_DIR", "NOMAD_TASK_DIR", "NOMAD_SECRETS_DIR",
			"NOMAD_ALLOC_ID", "NOMAD_ALLOC_INDEX", "NOMAD_TASK_NAME",
		}
		return !slices.Contains(fixed, kind)
	})
}

// dialledForTasks lists the addresses that a node dials for a job: with the host's reach if the job has host-access.
func dialledForTasks(job *model.Job) (addresses []string) {
	for _, group := range job.TaskGroups {
		services := slices.Clone(group.Services)
		for _, task := range group.Tasks {
			services = append(services, task.Services...)
			for _, artifact := range task.Artifacts {
				addresses = append(addresses, artifact.GetterSource)
			}
		}
		for _, service := range services {
			if service.Address != "" && len(service.Checks) > 0 {
				addresses = append(addresses, service.Address)
			}
		}
	}
	return addresses
}

// Matters reports whether a job might run differently with host-access than without.
func Matters(r store.Reader, job *model.Job) bool {
	return len(Reaches(r, job)) > 0 || len(dialledForTasks(job)) > 0
}

// Note adds to a diagnosis what an unchecked job will need when it is next submitted. It reports whether there is any.
func Note(c *httpapi.Call, job *model.Job, d *model.Diagnosis) bool {
	if !c.Config.ACL.Enabled || job.HostAccess() != model.HostAccessUnchecked {
		return false
	}
	const mostListed = 5
	reaches := append(Reaches(c.State, job), hostDials(job)...)
	for _, reach := range reaches[:min(len(reaches), mostListed)] {
		verb := "will"
		if reach.Unsure {
			verb = "may"
		}
		d.Findings = append(d.Findings, model.Finding{Group: reach.group, Problem: model.Problem{
			Kind: string(acl.HostAccess), Task: reach.task,
			Message: fmt.Sprintf("%s %s need the capability host-access when the job is next submitted", reach.Setting, verb),
			Cure:    "Remove the setting, or " + grantHostAccess + ".",
		}})
	}
	return len(reaches) > 0
}

// HostNetworkUse returns the setting by which a task may come onto the host's network, other than its group's network block.
func HostNetworkUse(group *model.TaskGroup, task *model.Task) string {
	driver := builtin.Descriptors.Named(task.Driver)
	if driver.Isolation != driverspec.Image {
		if len(group.Networks) == 0 {
			return `a group with no network block, whose mode is "host"`
		}
		return ""
	}
	container, _ := driver.Container(map[string]any{"network_mode": task.Config["network_mode"]})
	mode := container.NetworkMode
	namesSibling := slices.ContainsFunc(group.Tasks, func(other *model.Task) bool {
		return mode == "container:"+other.Name+"-${NOMAD_ALLOC_ID}"
	})
	if mode == "host" || !namesSibling && (strings.Contains(mode, "${") || strings.HasPrefix(mode, "container:")) {
		return fmt.Sprintf("network_mode = %q", mode)
	}
	return ""
}

// agentWork lists the settings by which a job would have the agent use more of the node than the job's tasks may.
func agentWork(job *model.Job) (found []Reach) {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, s := range task.Secrets {
				if len(s.Env) > 0 && s.Provider != "nomad" && s.Provider != "vault" {
					setting := fmt.Sprintf("env for the secret plugin %q", s.Provider)
					found = append(found, Reach{driverspec.Reach{Setting: setting, Needs: driverspec.HostAccess}, group.Name, task.Name})
				}
			}
		}
	}
	return found
}
