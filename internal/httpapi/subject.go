package httpapi

import (
	"net/http"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// ParamIfIndex has a write refused unless its subject is still at the index at which the caller saw it.
const ParamIfIndex = "if_index"

// Subject is the object that the writes under a path change.
type Subject struct {
	// Path is that of its routes, or the start of theirs.
	Path string
	Noun string
	// Index is zero for one that does not exist.
	Index func(*Call, store.Reader) uint64
}

// SubjectIn declares the rows of a table whose key is a named part of the path.
func SubjectIn[T any, Row interface {
	*T
	RowIndexes() *model.Indexes
}](table store.Table[T], noun, path, param string) Subject {
	return Subject{Path: path, Noun: noun, Index: func(c *Call, r store.Reader) uint64 {
		row := table.Get(r, c.Param(param))
		if row == nil {
			return 0
		}
		return Row(row).RowIndexes().ModifyIndex
	}}
}

// Writes reports whether the route changes anything on the servers.
func (r *Route) Writes() bool { return r.Method != Get && !r.has(ReadOnly|Local|Unsynced|ToNode) }

// checkCondition refuses a condition that would not be kept.
func (c *Call) checkCondition() error {
	if !c.Query.Has(ParamIfIndex) {
		return nil
	}
	if c.Route.Subject == nil {
		return fault.Invalid("this route takes no %s: the reference says which do", ParamIfIndex)
	}
	if _, given := c.Uint(ParamIfIndex); !given {
		return fault.Invalid("%s must be a whole number", ParamIfIndex)
	}
	return nil
}

// checkUnchanged refuses a write whose subject is no longer as its caller saw it.
func (c *Call) checkUnchanged(r store.Reader) error {
	seen, given := c.Uint(ParamIfIndex)
	if !given {
		return nil
	}
	const refusal = "The %s %s, so nothing was done."
	noun := c.Route.Subject.Noun
	switch c.Route.Subject.Index(c, r) {
	case seen:
		return nil
	case 0:
		return fault.New(http.StatusPreconditionFailed, refusal, noun, "has been removed since you looked at it")
	default:
		return fault.New(http.StatusPreconditionFailed, refusal, noun, "has changed since you looked at it")
	}
}

// settleCondition judges a condition by this region's copy of a shared row, whose index the authority does not know.
func (c *Call) settleCondition() error {
	if !c.Query.Has(ParamIfIndex) {
		return nil
	}
	if err := c.Gate(); err != nil {
		return err
	}
	err := c.checkUnchanged(c.State)
	c.Query.Del(ParamIfIndex)
	return err
}
