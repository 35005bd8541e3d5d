package model

import "time"

// Enrolment is a node's right to be in a secure cluster. Its certificate and every renewal of it name one.
type Enrolment struct {
	ID     string
	NodeID string
	// TokenID is the join token that it came from. It is empty for a certificate of format 1.
	TokenID string
	// NodePools are those that the node may be in. The pool "all" stands for any.
	NodePools []string
	// Ended says why its certificates are refused, if they are.
	Ended    string
	EndIndex uint64
	// ForgetAt is when its last certificate has surely expired. It is zero while the node is registered.
	ForgetAt time.Time
	Indexes
}

// The ways in which an enrolment ends.
const (
	EnrolmentPurged   = "the node was purged"
	EnrolmentRevoked  = "its join token was revoked"
	EnrolmentReplaced = "the node has joined again since"
)
