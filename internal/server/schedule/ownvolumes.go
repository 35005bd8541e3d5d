package schedule

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// orderOwnVolumes stores those of a group's own volumes that do not exist yet. The leader then has the node make them.
func orderOwnVolumes(tx *store.Txn, namespace string, group *model.TaskGroup, node *model.Node) {
	for _, source := range group.OwnVolumes() {
		id, now := model.OwnVolumeID(namespace, source), tx.Now().UnixNano()
		if store.HostVolumes.Get(tx, id) != nil {
			continue
		}
		store.HostVolumes.Put(tx, &model.HostVolume{
			Namespace: namespace, ID: id, Name: source, PluginID: "mkdir", NodePool: node.NodePool, NodeID: node.ID,
			CreateTime: now, ModifyTime: now,
		})
	}
}
