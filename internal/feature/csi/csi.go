// Package csi keeps CSI volumes and plugins, and has volumes attached to the nodes that need them.
//
// A claim is a part of its allocation, and so cannot outlive it. An attachment is a row that is stored
// before a controller is asked, and deleted only once the volume is detached. The leader works from those rows alone.
package csi

import (
	"cmp"
	"encoding/json"
	"iter"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

// Plugins holds plugins by ID.
var Plugins = store.NewTable("csi_plugins", func(p *model.CSIPlugin) store.Key { return store.Key{p.ID} }).Since(2)

// New declares the capability.
func New() feature.Feature {
	listers := feature.Holding(acl.CSIListVolume, acl.CSIReadVolume, acl.ListJobs)
	readers := feature.Holding(acl.CSIReadVolume, acl.CSIMountVolume)
	onPlugins := func(right acl.Capability) feature.Allowed {
		return func(who *acl.Principal, _ string) bool { return who.Plugin(right) }
	}
	return feature.Feature{
		Name:   "csi",
		Routes: routes(),
		Searches: []feature.Search{
			{Context: "volumes", Allowed: listers, Find: findVolumes, OnlyIDs: true},
			{Context: "plugins", Allowed: onPlugins(acl.List), Find: findPlugins},
		},
		Topics: []feature.Topic{
			feature.TopicOf("CSIVolume", store.CSIVolumes, readers, volumeEvent),
			feature.TopicOf("CSIVolume", store.CSIAttachments, readers, attachmentEvent),
			feature.TopicOf("CSIPlugin", Plugins, onPlugins(acl.Read), pluginEvent),
		},
		Remains: remains,
		Secrets: feature.Secrets{OnFullRotation: reseal, BeforeKeyRemoval: refuseKeyInUse},
		Server: server.Extension{
			Reactor: func(_ *server.Server, state *store.State) writer.Reactor { return newCensus(state) },
			Lead:    keepSettled,
		},
		Imports: []importing.Step{{Stage: importing.Data, Copy: importVolumes}},
	}
}

func findVolumes(q feature.Query, prefix string) iter.Seq2[string, string] {
	rows := feature.InNamespaces(q, store.CSIVolumes, prefix)
	return feature.Identify(rows, func(v *model.CSIVolume) (string, string) { return v.Namespace, v.ID })
}

func findPlugins(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.Identify(Plugins.Prefixed(q.State, prefix), func(p *model.CSIPlugin) (string, string) { return "", p.ID })
}

func volumeEvent(c feature.Change[model.CSIVolume]) feature.Event {
	v := c.Row
	return feature.Event{
		Type: c.Type("CSIVolumeRegistered", "CSIVolumeDeregistered"), Key: v.ID, Namespace: v.Namespace,
		FilterKeys: []string{v.ID, v.Name, v.PluginID}, Payload: map[string]any{"Volume": redacted(v)},
	}
}

func attachmentEvent(c feature.Change[model.CSIAttachment]) feature.Event {
	a := *c.Row
	if c.Deleted {
		a.State, a.Trouble = "detached", ""
	}
	volume := map[string]string{"ID": a.VolumeID, "Namespace": a.Namespace, "PluginID": a.PluginID}
	return feature.Event{
		Type: "CSIVolumeClaim", Key: a.VolumeID, Namespace: a.Namespace, FilterKeys: []string{a.VolumeID, a.PluginID},
		Payload: map[string]any{"Volume": volume, "Attachment": &a},
	}
}

func pluginEvent(c feature.Change[model.CSIPlugin]) feature.Event {
	return feature.Event{
		Type: c.Type("CSIPluginUpdated", "CSIPluginDeleted"), Key: c.Row.ID, FilterKeys: []string{c.Row.ID},
		Payload: map[string]any{"Plugin": c.Row},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(store.CSIVolumes.All(r, namespace), func(v *model.CSIVolume) (string, bool) { return v.ID, true })
	return []feature.Remains{{What: "CSI volumes", Cure: "caravan volume deregister -namespace " + namespace, Names: names}}
}

func secretsLabel(v *model.CSIVolume) string {
	return "the secrets of CSI volume " + v.Namespace + "/" + v.ID
}

// seal leaves a volume's secrets as they are if there are no new ones.
func seal(r store.Reader, keys *keyring.Keyring, v *model.CSIVolume, secrets map[string]string) error {
	if len(secrets) == 0 {
		return nil
	}
	data, _ := json.Marshal(secrets) // text always encodes
	sealed, err := keys.Seal(r, secretsLabel(v), data)
	v.SealedSecrets = &sealed
	return err
}

// secretsOf returns a volume's secrets, beneath those that a request brings.
func secretsOf(r store.Reader, keys *keyring.Keyring, v *model.CSIVolume, given map[string]string) (map[string]string, error) {
	secrets := map[string]string{}
	if v.SealedSecrets != nil {
		data, err := keys.Unseal(r, secretsLabel(v), *v.SealedSecrets)
		if err := cmp.Or(err, json.Unmarshal(data, &secrets)); err != nil {
			return nil, fault.Failed("%w; register the volume again with its secrets", err)
		}
	}
	for name, value := range given {
		secrets[name] = value
	}
	return secrets, nil
}

func reseal(tx *store.Txn, keys *keyring.Keyring) error {
	for _, stored := range store.CSIVolumes.List(tx) {
		if stored.SealedSecrets == nil {
			continue
		}
		sealed, err := keys.Reseal(tx, secretsLabel(stored), *stored.SealedSecrets)
		if err != nil {
			return err
		}
		v := *stored
		v.SealedSecrets = &sealed
		store.CSIVolumes.Put(tx, &v)
	}
	return nil
}

func refuseKeyInUse(tx *store.Txn, _ *keyring.Keyring, keyID string, force bool) error {
	for v := range store.CSIVolumes.All(tx) {
		if model.Val(v.SealedSecrets).KeyID == keyID && !force {
			return fault.Failed("root key in use, cannot delete: %s are sealed with it; rotate with -full first", secretsLabel(v))
		}
	}
	return nil
}
