package store

import "caravan/internal/model"

// The tables of the cluster itself, and of its secrets.
var (
	// Cluster holds one row, with the empty key.
	Cluster = newTable("cluster", func(*model.Cluster) Key { return Key{} })
	// AutopilotConfig holds one row, with the empty key.
	AutopilotConfig = newTable("autopilot_config", func(*model.AutopilotConfiguration) Key { return Key{} })
	// RootKeys holds data keys by ID.
	RootKeys = newTable("root_keys", func(k *model.RootKey) Key { return Key{k.KeyID} })

	// Receipts holds the answers to recent writes by request ID.
	Receipts = newTable("receipts", func(r *model.Receipt) Key { return Key{r.RequestID} })
	// ReceiptsByAge finds the oldest first.
	ReceiptsByAge = newIndex(Receipts, func(r *model.Receipt) Key { return Key{Number(r.CreateIndex), r.RequestID} })

	// Variables holds variables by namespace and path.
	Variables = newTable("variables", func(v *model.SealedVariable) Key { return Key{v.Namespace, v.Path} })
	// LockedVariables finds those whose lock is held.
	LockedVariables = newIndex(Variables, func(v *model.SealedVariable) Key {
		if v.Lock == nil {
			return Key{}
		}
		return Key{v.Namespace, v.Path}
	})
	// HostVolumes holds dynamic host volumes by ID.
	HostVolumes = newTable("host_volumes", func(v *model.HostVolume) Key { return Key{v.ID} })
	// KV holds the key-value store by key.
	KV = newTable("kv", func(p *model.KVPair) Key { return Key{p.Key} })
)
