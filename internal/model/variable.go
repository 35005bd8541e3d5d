package model

// VariableMetadata is all of a variable but its items.
type VariableMetadata struct {
	Namespace string
	Path      string
	Lock      *VariableLock `json:",omitempty"`
	Indexes
	CreateTime int64
	ModifyTime int64
}

// Variable is a set of secret items at a path.
type Variable struct {
	VariableMetadata
	Items map[string]string `json:",omitempty"`
}

// SealedVariable is a variable as it is stored.
type SealedVariable struct {
	VariableMetadata
	Sealed
	// LockableAt is when the lock may next be taken, after one that expired.
	LockableAt int64
}

// Sealed is data encrypted with one of the cluster's data keys.
type Sealed struct {
	KeyID string
	Data  []byte
}

// VariableLock is a lease on a variable.
type VariableLock struct {
	ID        string
	TTL       DurationText
	LockDelay DurationText
}

// KVPair is an entry of the key-value store, in Consul's shape.
type KVPair struct {
	Key       string
	Value     []byte
	Flags     uint64
	LockIndex uint64
	// Session holds the lock on the key, if any does.
	Session string `json:",omitempty" format:"2"`
	Indexes
}
