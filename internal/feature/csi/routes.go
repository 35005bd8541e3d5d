package csi

import (
	"caravan/internal/httpapi"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/spec/acl"
)

// Listing returns the capabilities of which any one lists a namespace's volumes.
func Listing() []acl.Capability {
	return []acl.Capability{acl.CSIListVolume, acl.CSIReadVolume, acl.CSIMountVolume, acl.ListJobs}
}

func routes() []httpapi.Route {
	onPlugins := func(right acl.Capability) httpapi.Permission {
		return httpapi.Rule("plugin:"+string(right), func(c *httpapi.Call) bool { return c.Who.Plugin(right) })
	}
	inBody := func(c *httpapi.Call) string {
		if v, _ := volumeOf(c); v != nil {
			return v.Namespace
		}
		return ""
	}
	puts := httpapi.Both(onPlugins(acl.Read), httpapi.OnObject(inBody, acl.CSIWriteVolume))
	writes := httpapi.Both(onPlugins(acl.Read), httpapi.InNamespace(acl.CSIWriteVolume))
	lists := httpapi.Both(onPlugins(acl.Read), httpapi.InNamespace(Listing()...))
	paged := []string{"plugin_id", "per_page", "next_token"}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/volume/csi/{id}", Permission: httpapi.InNamespace(acl.CSIReadVolume, acl.CSIMountVolume, acl.ReadJob),
			Handle: readVolume, Summary: "Shows a CSI volume, the allocations that claim it, and where it is attached.", Answer: shownVolume{},
		},
		{
			Method: httpapi.Put, Path: "/v1/volume/csi/{id}", Permission: puts,
			Handle:  func(c *httpapi.Call) (any, error) { return putVolume(c, false) },
			Summary: "Registers a provider's volume, or updates or expands one.", Request: volumesRequest{}, Answer: volumesAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/volume/csi/{id}/create", Permission: puts,
			Handle:  func(c *httpapi.Call) (any, error) { return putVolume(c, true) },
			Summary: "Has a provider make a volume, or updates or expands one.", Request: volumesRequest{}, Answer: volumesAnswer{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/volume/csi/{id}", Permission: httpapi.InNamespace(acl.CSIWriteVolume), Handle: deregisterVolume,
			Summary: "Forgets a CSI volume, and leaves its data with the provider.", Query: []string{"force"},
		},
		{
			Method: httpapi.Delete, Path: "/v1/volume/csi/{id}/delete", Permission: writes, Handle: deleteVolume,
			Summary: "Has a provider delete a volume that nothing uses.",
		},
		{
			Method: httpapi.Delete, Path: "/v1/volume/csi/{id}/detach", Permission: writes, Handle: detachVolume,
			Summary: "Detaches a volume from a node on which no allocation is known to use it.", Query: []string{"node"},
		},
		{
			Method: httpapi.Get, Path: "/v1/volumes/external", Permission: lists, Handle: listExternal,
			Summary: "Lists a provider's volumes.", Answer: externalVolumes{}, Query: paged,
		},
		{
			Method: httpapi.Get, Path: "/v1/volumes/snapshot", Permission: lists, Handle: listSnapshots,
			Summary: "Lists a provider's snapshots.", Answer: snapshots{}, Query: paged,
		},
		{
			Method: httpapi.Put, Path: "/v1/volumes/snapshot", Permission: writes, Handle: createSnapshots,
			Summary: "Has a provider make snapshots of volumes.", Request: snapshots{}, Answer: snapshots{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/volumes/snapshot", Permission: writes, Handle: deleteSnapshot,
			Summary: "Has a provider delete a snapshot.", Query: []string{"plugin_id", "snapshot_id"},
		},
		{
			Method: httpapi.Get, Path: "/v1/plugins", Permission: onPlugins(acl.List), Handle: listPlugins,
			Summary: "Lists CSI plugins.", Answer: []model.CSIPlugin{}, Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/plugin/csi/{id}", Permission: onPlugins(acl.Read), Handle: readPlugin,
			Summary: "Shows a CSI plugin, and how it is on each node.", Answer: shownPlugin{},
		},
		{
			Method: httpapi.Put, Path: wire.ClaimPath, Handle: claimVolume,
			Permission: httpapi.FromNode(),
			Summary:    "Gives a node what it needs to mount an allocation's volume, once that is attached.",
			Request:    wire.Claim{}, Answer: wire.Grant{},
		},
	}
}
