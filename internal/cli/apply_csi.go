package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// A CSI volume needs its plugin's job, and other jobs need the volume. These are their turns after the plugins' jobs.
const (
	turnOfCSIVolumes = 1
	turnOfOtherJobs  = 2
)

// pluginAwaitedFor leaves time to pull a plugin's image.
const pluginAwaitedFor = 5 * time.Minute

// folderPlugin is a CSI plugin that the folder runs. Its job is that of its controller, if it has one.
type folderPlugin struct {
	*model.TaskCSIPluginConfig
	job *model.Job
}

// notePlugins reports whether a job runs any.
func (a *applier) notePlugins(job *model.Job) (runsOne bool) {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			config := task.CSIPluginConfig
			if config == nil {
				continue
			}
			runsOne = true
			if known := a.plugins[config.ID]; known == nil || known.Type == model.CSINode {
				a.plugins[config.ID] = &folderPlugin{config, job}
			}
		}
	}
	return runsOne
}

// awaitPlugin waits until a plugin can be asked for a volume.
func (c *call) awaitPlugin(p *folderPlugin, creates bool) error {
	// A monolith need not have a controller, but then it creates nothing.
	needsController := p.Type != model.CSINode && (creates || p.Type != model.CSIMonolith)
	deadline := time.Now().Add(pluginAwaitedFor)
	for first := true; ; first = false {
		found, err := get[api.CSIPlugin](c, route("plugin/csi/%s", p.ID))
		switch {
		case statusOf(err) == http.StatusForbidden: // the request for the volume will tell
			return nil
		case err != nil && !isNotFound(err):
			return err
		case found.ControllersHealthy > 0, found.NodesHealthy > 0 && !needsController:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the CSI plugin %q is not healthy after %.0f minutes; see: %s",
				p.ID, pluginAwaitedFor.Minutes(), model.Command(cmp.Or(p.job.Namespace, "default"), "why", p.job.ID))
		case first:
			c.printf("  Waiting for the CSI plugin %q", p.ID)
		}
		c.sleep(250 * time.Millisecond)
	}
}

// declareCSIVolume makes a volume that is missing, and asks for more room when the file does.
func (a *applier) declareCSIVolume(path string, want *api.CSIVolume) {
	o := a.add(ref{kindVolume, cmp.Or(want.Namespace, "default"), want.ID}, path)
	o.turn = rank(kindJob) + turnOfCSIVolumes
	own, verb := a.fork(o.Namespace), "create"
	if want.ExternalID != "" {
		verb = "register"
	}
	settings := func(v *api.CSIVolume) any {
		return map[string]any{"PluginID": v.PluginID, "Capabilities": v.RequestedCapabilities, "CapacityMin": v.RequestedCapacityMin}
	}
	o.compare = func() (*change, error) {
		have, err := get[api.CSIVolume](own, route("volume/csi/%s", want.ID))
		if err != nil && !isNotFound(err) {
			return nil, err
		}
		needed := &change{isNew: err != nil, show: a.difference(settings(&have), settings(want))}
		if needed.show == nil {
			return nil, nil
		}
		plugin := a.plugins[want.PluginID]
		if _, err := get[any](own, route("plugin/csi/%s", want.PluginID)); isNotFound(err) && plugin == nil {
			return nil, fmt.Errorf("the CSI plugin %q does not run, and no job of the folder has it; add its job, or run that first", want.PluginID)
		}
		needed.make = func() (func() error, error) {
			if plugin != nil {
				if err := own.awaitPlugin(plugin, verb == "create"); err != nil {
					return nil, err
				}
			}
			return nil, own.writeCSIVolume(verb, want)
		}
		_, err = a.exists(kindNamespace, o.Namespace)
		return needed, err
	}
}
