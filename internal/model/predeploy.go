package model

import (
	"maps"
	"reflect"
	"slices"
	"time"
)

// HasHook reports whether any of the group's tasks has a lifecycle hook. The group may be nil.
func (g *TaskGroup) HasHook(hook string) bool {
	return g != nil && slices.ContainsFunc(g.Tasks, func(t *Task) bool { return t.Hook() == hook })
}

// HasHook reports whether any of the job's tasks has a lifecycle hook. The job may be nil.
func (j *Job) HasHook(hook string) bool {
	return j != nil && slices.ContainsFunc(j.TaskGroups, func(g *TaskGroup) bool { return g.HasHook(hook) })
}

// WithoutPredeploy returns the group as its ordinary allocations run it.
func (g *TaskGroup) WithoutPredeploy() *TaskGroup {
	if !g.HasHook(HookPredeploy) {
		return g
	}
	rest := *g
	rest.Tasks = slices.DeleteFunc(slices.Clone(g.Tasks), func(t *Task) bool { return t.Hook() == HookPredeploy })
	return &rest
}

// OnlyPredeploy returns the group as its predeploy allocation runs it. That has the predeploy
// tasks as its main ones, and asks for nothing that the running version may hold.
func (g *TaskGroup) OnlyPredeploy() *TaskGroup {
	once := *g
	once.Count, once.Tasks, once.Networks = new(1), nil, nil
	once.Update, once.Migrate, once.Disconnect, once.ShutdownDelay, once.Spreads = nil, nil, nil, nil, nil
	once.EphemeralDisk = &EphemeralDisk{SizeMB: Val(g.EphemeralDisk).SizeMB}
	mounted := map[string]bool{}
	for _, t := range g.Tasks {
		if t.Hook() != HookPredeploy {
			continue
		}
		task := *t
		task.Lifecycle = nil
		if reflect.DeepEqual(t.RestartPolicy, g.RestartPolicy) { // it has no restart block of its own
			task.RestartPolicy = &RestartPolicy{Attempts: new(0), Interval: new(time.Hour), Mode: RestartModeFail}
		}
		for _, mount := range t.VolumeMounts {
			mounted[mount.Volume] = true
		}
		once.Tasks = append(once.Tasks, &task)
	}
	once.Volumes = maps.Clone(g.Volumes)
	maps.DeleteFunc(once.Volumes, func(name string, _ *VolumeRequest) bool { return !mounted[name] })
	for _, n := range g.Networks {
		once.Networks = append(once.Networks, n.withoutStaticPorts())
	}
	return &once
}

// withoutStaticPorts keeps the labels, which tasks and services may name.
func (n *NetworkResource) withoutStaticPorts() *NetworkResource {
	free := *n
	free.ReservedPorts, free.DynamicPorts = nil, slices.Clone(n.DynamicPorts)
	for _, port := range n.ReservedPorts {
		free.DynamicPorts = append(free.DynamicPorts, Port{Label: port.Label, To: port.To, HostNetwork: port.HostNetwork})
	}
	return &free
}

// AsRunBy returns the job with the tasks that an allocation of it has. The job may be nil.
func (j *Job) AsRunBy(a *Allocation) *Job {
	if !j.HasHook(HookPredeploy) {
		return j
	}
	view := *j
	if a.Predeploy {
		view.Type, view.TaskGroups = JobTypeBatch, []*TaskGroup{j.Group(a.TaskGroup).OnlyPredeploy()}
		return &view
	}
	view.TaskGroups = make([]*TaskGroup, len(j.TaskGroups))
	for i, g := range j.TaskGroups {
		view.TaskGroups[i] = g.WithoutPredeploy()
	}
	return &view
}
