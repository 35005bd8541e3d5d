package model

import "time"

// Namespace keeps jobs, variables and services apart.
type Namespace struct {
	Name                  string
	Description           string
	Quota                 string
	Capabilities          *NamespaceCapabilities
	NodePoolConfiguration *NamespaceChoice
	VaultConfiguration    *NamespaceChoice
	ConsulConfiguration   *NamespaceChoice
	Meta                  map[string]string
	// RequiredExtraClaims go into every workload identity, and OptionalExtraClaims into those that name them.
	RequiredExtraClaims map[string]string `json:",omitempty" format:"2"`
	OptionalExtraClaims map[string]string `json:",omitempty" format:"2"`
	Indexes
}

// DeletedNamespace records that a name was in use. Its ModifyIndex is the generation of the next namespace of that name.
type DeletedNamespace struct {
	Name string
	Indexes
}

// NamespaceCapabilities limits the drivers and network modes of a namespace's jobs.
type NamespaceCapabilities struct {
	EnabledTaskDrivers   []string
	DisabledTaskDrivers  []string
	EnabledNetworkModes  []string
	DisabledNetworkModes []string
}

// NamespaceChoice limits the node pools or clusters that a namespace's jobs may name.
type NamespaceChoice struct {
	Default string
	Allowed []string
	Denied  []string
}

// NodePool is a named set of nodes.
type NodePool struct {
	Name                   string
	Description            string
	Meta                   map[string]string
	NodeIdentityTTL        DurationNumber
	SchedulerConfiguration *NodePoolSchedulerConfiguration
	Indexes
}

// NodePoolSchedulerConfiguration overrides the cluster's settings for one pool.
type NodePoolSchedulerConfiguration struct {
	SchedulerAlgorithm            string
	MemoryOversubscriptionEnabled *bool
}

// DefaultNodeIdentityTTL is what a pool reports when none is set.
const DefaultNodeIdentityTTL = DurationNumber(24 * time.Hour)
