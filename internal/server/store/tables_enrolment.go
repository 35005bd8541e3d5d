package store

import (
	"caravan/internal/model"
)

// The table of nodes' certificates.
var (
	// Enrolments holds enrolments by ID.
	Enrolments = NewTable("enrolments", func(e *model.Enrolment) Key { return Key{e.ID} }).Since(2)
	// EnrolmentsByNode finds them by node ID.
	EnrolmentsByNode = NewIndex(Enrolments, func(e *model.Enrolment) Key { return Key{e.NodeID, e.ID} })
	// EnrolmentsByToken finds those that have not ended by their join token's ID.
	EnrolmentsByToken = NewIndex(Enrolments, func(e *model.Enrolment) Key {
		if e.TokenID == "" || e.Ended != "" {
			return Key{}
		}
		return Key{e.TokenID, e.ID}
	})
)
