package model

// Quota limits what the namespaces that name it may hold together, in each region.
type Quota struct {
	Name        string
	Description string
	Limits      []*QuotaLimit
	Indexes
}

// QuotaLimit is a quota in one region. Hash identifies it in a QuotaUsage.
type QuotaLimit struct {
	Region      string
	RegionLimit *QuotaResources
	// VariablesLimit is the older place of Storage.VariablesMB.
	VariablesLimit *int `json:",omitempty"`
	Hash           []byte
}

// QuotaAmounts are limits, or what is used of them. As a limit, zero is none, and a negative number allows nothing.
type QuotaAmounts struct {
	CPU         int
	Cores       int
	MemoryMB    int
	MemoryMaxMB int
	SecretsMB   int
	Devices     []*QuotaDevice
	Storage     *QuotaStorage
}

// QuotaResources are the amounts of a region, and of some of its node pools.
type QuotaResources struct {
	QuotaAmounts
	NodePools []*QuotaPool
}

// QuotaPool is the part of a region's amounts that one node pool has.
type QuotaPool struct {
	NodePool string
	QuotaAmounts
}

// QuotaDevice counts devices by a name as a job writes it. A count of zero allows none.
type QuotaDevice struct {
	Name  string
	Count *uint64
}

// QuotaStorage is in MiB.
type QuotaStorage struct {
	VariablesMB   int
	HostVolumesMB int
}

// QuotaUsage is what is used of a quota in one region, by the Hash of its limit in base64.
type QuotaUsage struct {
	Name string
	Used map[string]*QuotaLimit
	Indexes
}

// LimitIn returns the quota's limit in a region, or nil. The quota may be nil.
func (q *Quota) LimitIn(region string) *QuotaLimit {
	if q == nil {
		return nil
	}
	for _, limit := range q.Limits {
		if limit.Region == region {
			return limit
		}
	}
	return nil
}
