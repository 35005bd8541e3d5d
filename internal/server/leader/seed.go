package leader

import (
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Seed writes the rows that every cluster has, unless it has them.
func Seed(tx *store.Txn, agent *config.Agent, keys *keyring.Keyring, clusterKeyID string, level int) error {
	if store.Cluster.Get(tx) != nil {
		return nil
	}
	store.Cluster.Put(tx, &model.Cluster{Level: level, KeyID: clusterKeyID})
	store.Namespaces.Put(tx, &model.Namespace{Name: "default", Description: "Default shared namespace"})
	store.NodePools.Put(tx, &model.NodePool{
		Name: "all", Description: "Node pool with all nodes in the cluster.", NodeIdentityTTL: model.DefaultNodeIdentityTTL,
	})
	store.NodePools.Put(tx, &model.NodePool{
		Name: "default", Description: "Default node pool.", NodeIdentityTTL: model.DefaultNodeIdentityTTL,
	})

	scheduler := agent.Server.DefaultSchedulerConfig
	store.SchedulerConfig.Put(tx, &model.SchedulerConfiguration{
		SchedulerAlgorithm: scheduler.SchedulerAlgorithm, PreemptionConfig: model.PreemptionConfig(scheduler.PreemptionConfig),
		MemoryOversubscriptionEnabled: scheduler.MemoryOversubscriptionEnabled,
		RejectJobRegistration:         scheduler.RejectJobRegistration, PauseEvalBroker: scheduler.PauseEvalBroker,
	})
	pilot := agent.Autopilot
	store.AutopilotConfig.Put(tx, &model.AutopilotConfiguration{
		CleanupDeadServers: pilot.CleanupDeadServers, MaxTrailingLogs: uint64(pilot.MaxTrailingLogs), MinQuorum: uint(pilot.MinQuorum),
		EnableRedundancyZones:   pilot.EnableRedundancyZones,
		LastContactThreshold:    model.DurationText(pilot.LastContactThreshold),
		ServerStabilizationTime: model.DurationText(pilot.ServerStabilizationTime),
	})
	_, err := keys.Add(tx, 0)
	return err
}
