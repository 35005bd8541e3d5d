package store

import (
	"caravan/internal/model"
)

// The tables of the cluster itself, and of its secrets.
var (
	// Cluster holds one row, with the empty key.
	Cluster = NewTable("cluster", func(*model.Cluster) Key { return Key{} })
	// AutopilotConfig holds one row, with the empty key.
	AutopilotConfig = NewTable("autopilot_config", func(*model.AutopilotConfiguration) Key { return Key{} })
	// RootKeys holds data keys by ID.
	RootKeys = NewTable("root_keys", func(k *model.RootKey) Key { return Key{k.KeyID} })

	// Receipts holds the answers to recent writes by request ID.
	Receipts = NewTable("receipts", func(r *model.Receipt) Key { return Key{r.RequestID} })
	// ReceiptsByAge finds the oldest first.
	ReceiptsByAge = NewIndex(Receipts, func(r *model.Receipt) Key { return Key{Number(r.CreateIndex), r.RequestID} })

	// HostVolumes holds dynamic host volumes by ID.
	HostVolumes = NewTable("host_volumes", func(v *model.HostVolume) Key { return Key{v.ID} })
)
