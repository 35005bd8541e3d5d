package csi

import (
	"cmp"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/server/store"
)

// usualPage keeps a provider's answer within what a node may send.
const usualPage = 1000

type snapshots struct {
	Snapshots []wire.Snapshot
	NextToken string `json:",omitempty"`
}

type externalVolumes struct {
	Volumes []wire.External
	Index   uint64
	httpapi.QueryMeta
}

// callOf begins a call to the plugin that the query names, if its controller can do what is asked.
func callOf(c *httpapi.Call, op, what string, can func(model.CSIControllerInfo) bool) (wire.Call, error) {
	call := wire.Call{Op: op, PluginID: c.Query.Get("plugin_id"), Secrets: headerSecrets(c)}
	plugin := Plugins.Get(c.State, call.PluginID)
	if plugin == nil {
		return call, fault.Invalid("no such plugin %q: name one with plugin_id", call.PluginID)
	}
	return call, able(plugin, what, can)
}

// pageOf is callOf for a list.
func pageOf(c *httpapi.Call, op, what string, can func(model.CSIControllerInfo) bool) (wire.Call, error) {
	call, err := callOf(c, op, what, can)
	perPage, _ := c.Uint("per_page")
	call.PerPage, call.NextToken = int32(min(cmp.Or(perPage, usualPage), usualPage)), c.Query.Get("next_token")
	return call, cmp.Or(c.QueryError(), err)
}

// foreign returns the provider's IDs of the volumes that are registered where the caller may not list them.
func foreign(c *httpapi.Call, pluginID string) map[string]bool {
	ids := map[string]bool{}
	for v := range store.CSIVolumes.All(c.State) {
		if v.PluginID == pluginID && !c.Who.Namespace(v.Namespace, Listing()...) {
			ids[v.ExternalID] = true
		}
	}
	return ids
}

func listExternal(c *httpapi.Call) (any, error) {
	call, err := pageOf(c, wire.List, "list volumes", func(i model.CSIControllerInfo) bool { return i.SupportsListVolumes })
	if err != nil {
		return nil, err
	}
	answer, err := callController(c.Context(), c.Server, call)
	others := foreign(c, call.PluginID)
	shown := slices.DeleteFunc(append([]wire.External{}, answer.Volumes...), func(e wire.External) bool { return others[e.ExternalID] })
	return externalVolumes{shown, c.State.Index(), httpapi.QueryMeta{KnownLeader: true, NextToken: answer.NextToken}}, err
}

func listSnapshots(c *httpapi.Call) (any, error) {
	call, err := pageOf(c, wire.ListSnapshots, "list snapshots", func(i model.CSIControllerInfo) bool { return i.SupportsListSnapshots })
	if err != nil {
		return nil, err
	}
	answer, err := callController(c.Context(), c.Server, call)
	others := foreign(c, call.PluginID)
	shown := slices.DeleteFunc(append([]wire.Snapshot{}, answer.Snapshots...), func(s wire.Snapshot) bool {
		return others[s.ExternalSourceVolumeID]
	})
	return snapshots{shown, answer.NextToken}, err
}

// mayReadSnapshot refuses a snapshot of another team's volume, where the plugin can tell whose it is.
func mayReadSnapshot(c *httpapi.Call, plugin *model.CSIPlugin, id string, secrets map[string]string) error {
	if c.Who.IsManagement() || !plugin.Abilities.SupportsListSnapshots {
		return nil
	}
	call := wire.Call{Op: wire.ListSnapshots, PluginID: plugin.ID, Snapshot: wire.Snapshot{ID: id}, Secrets: secrets}
	answer, err := callController(c.Context(), c.Server, call)
	for _, s := range answer.Snapshots {
		if s.ID == id {
			return mayRead(c, plugin.ID, s.ExternalSourceVolumeID)
		}
	}
	return err
}

func makesSnapshots(i model.CSIControllerInfo) bool { return i.SupportsCreateDeleteSnapshot }

func deleteSnapshot(c *httpapi.Call) (any, error) {
	call, err := callOf(c, wire.DeleteSnapshot, "delete snapshots", makesSnapshots)
	call.Snapshot.ID = c.Query.Get("snapshot_id")
	if err != nil {
		return nil, err
	}
	if call.Snapshot.ID == "" {
		return nil, fault.Invalid("snapshot_id is required")
	}
	if err := mayReadSnapshot(c, Plugins.Get(c.State, call.PluginID), call.Snapshot.ID, call.Secrets); err != nil {
		return nil, err
	}
	_, err = callController(c.Context(), c.Server, call)
	return nil, err
}

func createSnapshots(c *httpapi.Call) (any, error) {
	var request, made snapshots
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	for _, asked := range request.Snapshots {
		s, err := createSnapshot(c, asked)
		if err != nil {
			return nil, err
		}
		made.Snapshots = append(made.Snapshots, s)
	}
	return made, nil
}

func createSnapshot(c *httpapi.Call, asked wire.Snapshot) (made wire.Snapshot, err error) {
	v := store.CSIVolumes.Get(c.State, c.Namespace(), asked.SourceVolumeID)
	if v == nil {
		return made, fault.NotFound("no such volume %q", asked.SourceVolumeID)
	}
	if err := able(cmp.Or(Plugins.Get(c.State, v.PluginID), &model.CSIPlugin{ID: v.PluginID}), "make snapshots", makesSnapshots); err != nil {
		return made, err
	}
	call := wire.Call{Op: wire.CreateSnapshot, PluginID: v.PluginID, Volume: v}
	call.Snapshot.Name, call.Snapshot.Parameters = cmp.Or(asked.Name, v.ID+"-"+cmp.Or(c.RequestID(), model.NewID())), asked.Parameters
	if len(asked.Secrets) == 0 {
		asked.Secrets = headerSecrets(c)
	}
	call.Secrets, err = secretsOf(c.State, c.Server.Keys, v, asked.Secrets)
	if err != nil {
		return made, err
	}
	answer, err := callController(c.Context(), c.Server, call)
	if err != nil {
		return made, err
	}
	made = answer.Snapshots[0]
	made.SourceVolumeID, made.Name = v.ID, call.Snapshot.Name
	return made, nil
}
