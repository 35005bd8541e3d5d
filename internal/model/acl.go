package model

import "time"

// The types of token.
const (
	TokenClient     = "client"
	TokenManagement = "management"
)

// ACLPolicy is a named set of rules. With a JobACL, it applies to workloads.
type ACLPolicy struct {
	Name        string
	Description string
	Rules       string
	JobACL      *JobACL
	Indexes
}

// JobACL names the workloads that a policy applies to. An empty field matches all.
type JobACL struct {
	Namespace string
	JobID     string
	Group     string
	Task      string
}

// ACLToken is a secret, and the policies and roles that it carries.
type ACLToken struct {
	AccessorID     string
	SecretID       string
	Name           string
	Type           string
	Policies       []string
	Roles          []*ACLRoleLink
	Global         bool
	CreateTime     time.Time
	ExpirationTime *time.Time `json:",omitempty"`
	ExpirationTTL  DurationText
	Indexes
}

// Expired reports whether the token has lapsed.
func (t *ACLToken) Expired(now time.Time) bool {
	return t.ExpirationTime != nil && !t.ExpirationTime.IsZero() && !now.Before(*t.ExpirationTime)
}

// ACLRoleLink is a token's reference to a role.
type ACLRoleLink struct {
	ID   string
	Name string
}

// ACLRole is a named set of policies.
type ACLRole struct {
	ID          string
	Name        string
	Description string
	Policies    []*ACLPolicyLink
	Indexes
}

// ACLPolicyLink is a role's reference to a policy.
type ACLPolicyLink struct{ Name string }

// OneTimeToken can be traded once for the token that made it.
type OneTimeToken struct {
	OneTimeSecretID string
	AccessorID      string
	ExpiresAt       time.Time
	Indexes
}

// JoinToken lets an agent get a certificate for one role. Only the hash of its secret is kept.
type JoinToken struct {
	ID          string
	Role        string // "client", "server" or "region"
	Description string
	SecretHash  []byte `json:"-" cbor:"SecretHash"`
	CreateTime  time.Time
	ExpiresAt   time.Time
	// NodePools are those that its nodes may be in. With none, each node keeps to the pool that it joins.
	NodePools []string `format:"2"`
	// Region is the one that a token of the role "region" founds.
	Region string `json:",omitempty" format:"2"`
	// Revoked keeps the token on record, so that the certificates that it gave are refused.
	Revoked bool `format:"2" json:"-" cbor:"Revoked"`
	Indexes
}

// BootstrapToken returns a cluster's first management token.
func BootstrapToken(secret string, now time.Time) *ACLToken {
	return &ACLToken{
		AccessorID: NewID(), SecretID: secret, Name: "Bootstrap Token", Type: TokenManagement, Global: true,
		CreateTime: now.UTC(),
	}
}
