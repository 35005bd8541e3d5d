package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/redact"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/store"
)

const theScheduler = "the scheduler"

func (r *recorder) observeJob(before, after *model.Job) {
	job := cmp.Or(after, before)
	if job == nil || job.ParentID != "" && (before == nil || after == nil) {
		return // runs come and go by the thousand
	}
	e := history.Event{
		Kind: history.KindVersion, Namespace: job.Namespace, JobID: job.ID, Version: new(job.Version), By: r.by(theScheduler), Reason: r.cause.Reason,
	}
	switch {
	case after == nil && r.cause.By == "":
		return
	case after == nil:
		e.Kind, e.Message = history.KindStop, "purged"
	case before == nil:
		e.Message = fmt.Sprintf("version %d: registered", job.Version)
	case after.Stop && !before.Stop:
		e.Kind, e.Message = history.KindStop, "stopped"
	case after.JobModifyIndex != before.JobModifyIndex:
		e.Changes, e.Message = changesOf(before, after), fmt.Sprintf("version %d", job.Version)
		scaled := scalings(before, after)
		if before.Stop {
			e.Message += ": started again"
		} else if len(scaled) > 0 && len(scaled) == len(e.Changes) {
			e.Kind, e.Changes, e.Message = history.KindScale, nil, e.Message+": "+strings.Join(scaled, ", ")
		}
	default:
		e.Kind, e.Message = history.KindScale, strings.Join(scalings(before, after), ", ")
	}
	if e.Reason == "submitted using the CLI" { // which both command lines say of every scaling
		e.Reason = ""
	}
	if e.Message != "" {
		r.add(e)
	}
}

func scalings(before, after *model.Job) (all []string) {
	if len(before.TaskGroups) > 0 && len(after.TaskGroups) > 0 && &before.TaskGroups[0] == &after.TaskGroups[0] {
		return nil // only its status has changed
	}
	counts := map[string]int{}
	for _, group := range before.TaskGroups {
		counts[group.Name] = model.Val(group.Count)
	}
	for _, group := range after.TaskGroups {
		if was, existed := counts[group.Name]; existed && was != model.Val(group.Count) {
			all = append(all, fmt.Sprintf("%s scaled from %d to %d", group.Name, was, model.Val(group.Count)))
		}
	}
	return all
}

func (r *recorder) observeRollout(before, d *model.Deployment) {
	e := history.Event{
		Kind: history.KindRollout, Namespace: d.Namespace, JobID: d.JobID, Version: new(d.JobVersion), By: r.by(theScheduler),
	}
	switch {
	case before == nil && d.JobVersion > 0:
		e.Message = "began"
		e.By = cmp.Or(model.Val(store.JobVersions.Get(r.tx, d.Namespace, d.JobID, store.Number(d.JobSpecModifyIndex))).Author, e.By)
	case before == nil:
		return
	case before.Status == d.Status && before.AwaitsPromotion() && !d.AwaitsPromotion():
		e.Message, e.By = "was promoted", r.by("auto_promote")
	case before.Status == d.Status:
		return
	case d.Status == model.DeploymentSuccessful:
		e.Message = "succeeded"
	case d.Status == model.DeploymentRunning:
		e.Message = "was resumed"
	case d.Status == model.DeploymentPaused:
		e.Message = "was paused"
	case d.Status == model.DeploymentFailed:
		e.Message = statusAndCause(d)
	default:
		e.Message = "is " + statusAndCause(d)
	}
	e.Message = fmt.Sprintf("the rollout of version %d %s", d.JobVersion, e.Message)
	r.add(e)
}

// statusAndCause says the status once, though a description such as "Failed due to progress deadline" begins with it.
func statusAndCause(d *model.Deployment) string {
	first, rest, _ := strings.Cut(d.StatusDescription, " ")
	if strings.EqualFold(first, d.Status) {
		return d.Status + " " + rest
	}
	return d.Status + ": " + d.StatusDescription
}

func (r *recorder) observeRestart(before model.Restart, after *model.Restart) {
	e := history.Event{Kind: history.KindRestart, Namespace: after.Namespace, JobID: after.JobID, By: r.by(theScheduler)}
	switch {
	case before.ID != after.ID:
		e.Message = fmt.Sprintf("a restart began, of %d of its allocations", after.Total)
	case before.Active() && !after.Active():
		e.Message = strings.TrimSuffix("the restart is "+after.Status+": "+redact.Message(after.StatusDescription), ": ")
	default:
		return
	}
	r.add(e)
}

func (r *recorder) observeRun(before, after *model.FailedRun) {
	switch {
	case after != nil:
		e := history.Event{
			Kind: history.KindRun, Namespace: after.Namespace, JobID: after.ChildID, Message: "the run failed", By: "its tasks",
			Version: r.versionAt(after.Namespace, after.JobID, after.Launched),
		}
		if len(after.Findings) > 0 {
			e.Message += ": " + redact.Message(after.Findings[0].Message)
		}
		r.fold(e)
	case before != nil && store.Jobs.Get(r.tx, before.Namespace, before.JobID) != nil:
		r.fold(history.Event{
			Kind: history.KindRun, Namespace: before.Namespace, JobID: before.JobID, Message: "a run succeeded again", By: "its tasks",
		})
	}
}

// versionAt returns the version that a job had at an index, if that is still known.
func (r *recorder) versionAt(namespace, jobID string, index uint64) (version *uint64) {
	for v := range store.JobVersions.All(r.tx, namespace, jobID) {
		if v.JobModifyIndex <= index {
			version = new(v.Version)
		}
	}
	return version
}

const mostChanges = 12

// changesOf lists how two versions differ. It gives only values that can be no secret, since it outlasts a purge.
func changesOf(before, after *model.Job) []string {
	var c changes
	diff := model.DiffJobs(before, after, false)
	c.add("", slices.DeleteFunc(diff.Fields, func(f *model.FieldDiff) bool { return f.Name == "Stop" }), diff.Objects)
	for _, group := range diff.TaskGroups {
		if !c.addWhole("group "+group.Name, group.Type) {
			c.add(group.Name+": ", group.Fields, group.Objects)
			c.addTasks(group)
		}
	}
	if len(c) > mostChanges {
		return append(c[:mostChanges:mostChanges], fmt.Sprintf("and %d more", len(c)-mostChanges))
	}
	return c
}

type changes []string

func (c *changes) addTasks(group *model.TaskGroupDiff) {
	for _, task := range group.Tasks {
		if !c.addWhole("task "+group.Name+"/"+task.Name, task.Type) {
			c.add(group.Name+"/"+task.Name+": ", task.Fields, task.Objects)
		}
	}
}

// addWhole notes a block that has come or gone, and reports whether it has.
func (c *changes) addWhole(name, how string) bool {
	if how != model.DiffAdded && how != model.DiffDeleted {
		return false
	}
	*c = append(*c, fmt.Sprintf("%.200s %s", name, strings.ToLower(how)))
	return true
}

func (c *changes) add(path string, fields []*model.FieldDiff, objects []*model.ObjectDiff) {
	for _, f := range fields {
		name := fmt.Sprintf("%.200s", path+f.Name)
		switch {
		case f.Type == model.DiffNone:
		case isPlain(path, f):
			*c = append(*c, fmt.Sprintf("%s %s → %s", name, shown(f.Old), shown(f.New)))
		case !c.addWhole(name, f.Type):
			*c = append(*c, name+" changed")
		}
	}
	for _, object := range objects {
		if !c.addWhole(path+object.Name, object.Type) {
			c.add(path+object.Name+".", object.Fields, object.Objects)
		}
	}
}

// isPlain reports whether a field is an image, or a number or a switch of Caravan's own.
func isPlain(path string, f *model.FieldDiff) bool {
	if strings.Contains(path, " Config.") || strings.Contains(f.Name, "[") {
		return f.Name == "image"
	}
	plain := func(text string) bool {
		return text == "true" || text == "false" || strings.Trim(text, "-0123456789") == ""
	}
	return f.Name == "Driver" || f.Name != "EmbeddedTmpl" && plain(f.Old) && plain(f.New)
}

func shown(value string) string {
	// No count or size has so many digits, and every duration of a second has.
	if nanos, err := time.ParseDuration(value + "ns"); err == nil && nanos >= time.Second {
		return nanos.String()
	}
	return cmp.Or(fmt.Sprintf("%.150s", value), "none")
}
