package csi

import (
	"iter"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// shownVolume is a volume as Nomad's API has it, and its attachments.
type shownVolume struct {
	*model.CSIVolume
	AccessMode, AttachmentMode              string
	CurrentReaders, CurrentWriters          int
	ReadAllocs, WriteAllocs                 map[string]*model.Allocation // only the keys are set
	Allocations                             []*model.AllocationStub
	Attachments                             []*model.CSIAttachment `json:",omitempty"`
	Secrets                                 map[string]string      // always none
	Schedulable                             bool
	Provider, ProviderVersion               string
	ControllerRequired                      bool
	ControllersHealthy, ControllersExpected int
	NodesHealthy, NodesExpected             int
	ResourceExhausted                       time.Time
}

func redacted(stored *model.CSIVolume) *model.CSIVolume {
	v := *stored
	if options := model.Val(v.MountOptions); len(options.MountFlags) > 0 {
		v.MountOptions = &model.CSIMountOptions{FSType: options.FSType, MountFlags: []string{hidden}}
	}
	return &v
}

func summarize(r store.Reader, stored *model.CSIVolume, users []*model.Allocation) *shownVolume {
	p := model.Val(Plugins.Get(r, stored.PluginID))
	v := &shownVolume{
		CSIVolume: redacted(stored), Provider: p.Provider, ProviderVersion: p.Version, ControllerRequired: p.ControllerRequired,
		ControllersHealthy: p.ControllersHealthy, ControllersExpected: p.ControllersExpected,
		NodesHealthy: p.NodesHealthy, NodesExpected: p.NodesExpected,
		Schedulable: !stored.Deleting && p.NodesHealthy > 0 && (!p.ControllerRequired || p.ControllersHealthy > 0),
		ReadAllocs:  map[string]*model.Allocation{}, WriteAllocs: map[string]*model.Allocation{}, Secrets: map[string]string{},
	}
	for _, a := range users {
		for _, claim := range a.CSIClaims() {
			if claim.VolumeID != stored.ID {
				continue
			}
			v.AccessMode, v.AttachmentMode = claim.AccessMode, claim.AttachmentMode
			if claim.Writes {
				v.WriteAllocs[a.ID] = nil
			} else {
				v.ReadAllocs[a.ID] = nil
			}
		}
	}
	v.CurrentReaders, v.CurrentWriters = len(v.ReadAllocs), len(v.WriteAllocs)
	return v
}

func showVolume(r store.Reader, stored *model.CSIVolume) *shownVolume {
	users := claimants(r, stored.Namespace)[stored.ID]
	v := summarize(r, stored, users)
	v.Allocations, v.Attachments = []*model.AllocationStub{}, store.CSIAttachments.List(r, stored.Namespace, stored.ID)
	for _, a := range users {
		v.Allocations = append(v.Allocations, a.Stub())
	}
	return v
}

func readVolume(c *httpapi.Call) (any, error) {
	if v := store.CSIVolumes.Get(c.State, c.Namespace(), c.Param("id")); v != nil {
		return showVolume(c.State, v), nil
	}
	return nil, fault.NotFound("volume not found")
}

// ListVolumes answers the part of /v1/volumes that is about CSI.
func ListVolumes(c *httpapi.Call) (any, error) {
	nodeID, pluginID := c.Query.Get("node_id"), c.Query.Get("plugin_id")
	byNamespace := map[string]map[string][]*model.Allocation{}
	usersOf := func(v *model.CSIVolume) []*model.Allocation {
		if byNamespace[v.Namespace] == nil {
			byNamespace[v.Namespace] = claimants(c.State, v.Namespace)
		}
		return byNamespace[v.Namespace][v.ID]
	}
	var rows iter.Seq[*model.CSIVolume] = func(yield func(*model.CSIVolume) bool) {
		for v := range store.CSIVolumes.All(c.State) {
			shown := c.Sees(v.Namespace) && c.Who.Namespace(v.Namespace, Listing()...) &&
				strings.HasPrefix(v.ID, c.Query.Get("prefix")) && (pluginID == "" || pluginID == v.PluginID) &&
				(nodeID == "" || slices.ContainsFunc(usersOf(v), func(a *model.Allocation) bool { return a.NodeID == nodeID }))
			if shown && !yield(v) {
				return
			}
		}
	}
	// A filter is tried on the row, so that must not tell the mount flags either.
	var safe iter.Seq[*model.CSIVolume] = func(yield func(*model.CSIVolume) bool) {
		rows(func(v *model.CSIVolume) bool {
			shown := redacted(v)
			shown.SealedSecrets, shown.Parameters, shown.Context = nil, nil, nil
			return yield(shown)
		})
	}
	return httpapi.List(c, safe, func(v *model.CSIVolume) string { return v.Namespace + "." + v.ID },
		func(v *model.CSIVolume) *shownVolume { return summarize(c.State, v, usersOf(v)) })
}

type shownPlugin struct {
	*model.CSIPlugin
	Controllers, Nodes       map[string]*model.CSIInfo
	Allocations              []*model.AllocationStub
	ControllerJobs, NodeJobs pluginJobs
}

// pluginJobs holds the jobs that run a part of a plugin, by namespace and ID.
type pluginJobs map[string]map[string]pluginJob

type pluginJob struct {
	Namespace, ID string
	Expected      int
}

func (all pluginJobs) add(job *model.Job, expected int) {
	if expected == 0 {
		return
	}
	if all[job.Namespace] == nil {
		all[job.Namespace] = map[string]pluginJob{}
	}
	all[job.Namespace][job.ID] = pluginJob{job.Namespace, job.ID, expected}
}

func listPlugins(c *httpapi.Call) (any, error) {
	return httpapi.List(c, Plugins.Prefixed(c.State, c.Query.Get("prefix")), func(p *model.CSIPlugin) string { return p.ID }, httpapi.Whole)
}

func readPlugin(c *httpapi.Call) (any, error) {
	stored := Plugins.Get(c.State, c.Param("id"))
	if stored == nil {
		return nil, fault.NotFound("plugin not found")
	}
	p := shownPlugin{CSIPlugin: stored, Allocations: []*model.AllocationStub{}, ControllerJobs: pluginJobs{}, NodeJobs: pluginJobs{}}
	p.Controllers, p.Nodes = instances(c.State, stored.ID)
	var ids []string
	for _, infos := range []map[string]*model.CSIInfo{p.Controllers, p.Nodes} {
		for _, info := range infos {
			ids = append(ids, info.AllocID)
		}
	}
	slices.Sort(ids)
	jobs := map[jobKey]bool{}
	for _, id := range slices.Compact(ids) {
		if a := store.Allocs.Get(c.State, id); a != nil && c.Who.Namespace(a.Namespace, acl.ReadJob) {
			p.Allocations, jobs[jobKey{a.Namespace, a.JobID}] = append(p.Allocations, a.Stub()), true
		}
	}
	for key := range jobs {
		if job := store.Jobs.Get(c.State, key.namespace, key.id); job != nil {
			controllers, nodes := expectedOf(c.State, job, p.ID)
			p.ControllerJobs.add(job, controllers)
			p.NodeJobs.add(job, nodes)
		}
	}
	return p, nil
}
