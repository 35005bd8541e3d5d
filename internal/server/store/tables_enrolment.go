package store

import "caravan/internal/model"

// The table of nodes' certificates.
var (
	// Enrolments holds enrolments by ID.
	Enrolments = newTable("enrolments", func(e *model.Enrolment) Key { return Key{e.ID} }).since(2)
	// EnrolmentsByNode finds them by node ID.
	EnrolmentsByNode = newIndex(Enrolments, func(e *model.Enrolment) Key { return Key{e.NodeID, e.ID} })
	// EnrolmentsByToken finds those that have not ended by their join token's ID.
	EnrolmentsByToken = newIndex(Enrolments, func(e *model.Enrolment) Key {
		if e.TokenID == "" || e.Ended != "" {
			return Key{}
		}
		return Key{e.TokenID, e.ID}
	})
)
