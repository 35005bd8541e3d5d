package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/cron"
)

// MaxPayload is the most bytes that a dispatch carries.
const MaxPayload = 16 << 10

// Order is one dispatch of a parameterized job.
type Order struct {
	Payload          []byte
	Meta             map[string]string
	IdPrefixTemplate string
	Priority         int
	// Token, when set, makes a repeated order answer with the first one's child.
	Token string `json:"-"`
}

// Dispatched is the answer to an Order.
type Dispatched struct {
	DispatchedJobID string
	EvalID          string
	EvalCreateIndex uint64
	JobCreateIndex  uint64
	Index           uint64
}

// Dispatch starts a child of a parameterized job.
func Dispatch(tx *store.Txn, cfg config.Server, parent *model.Job, order Order) (Dispatched, error) {
	if err := checkOrder(cfg, parent, order); err != nil {
		return Dispatched{}, err
	}
	if order.Token != "" {
		if child := store.JobsByToken.Get(tx, parent.Namespace, parent.ID, order.Token); child != nil {
			return Dispatched{DispatchedJobID: child.ID, JobCreateIndex: child.CreateIndex, Index: child.ModifyIndex}, nil
		}
	}
	prefix := parent.ID + "/dispatch-"
	if order.IdPrefixTemplate != "" {
		prefix += order.IdPrefixTemplate + "-"
	}
	var child *model.Job
	for child == nil || store.Jobs.Get(tx, child.Namespace, child.ID) != nil {
		child = childOf(parent, fmt.Sprintf("%s%d-%s", prefix, tx.Now().Unix(), model.ShortID(model.NewID())))
	}
	child.Dispatched, child.DispatchIdempotencyToken, child.Payload = true, order.Token, order.Payload
	child.Priority = cmp.Or(order.Priority, parent.Priority)
	if len(order.Meta) > 0 {
		child.Meta = make(map[string]string, len(parent.Meta)+len(order.Meta))
		maps.Copy(child.Meta, parent.Meta)
		maps.Copy(child.Meta, order.Meta)
	}
	child.Queued = mustQueue(tx, parent)
	putVersion(tx, cfg, nil, child, true)
	r := receipt(tx, child, model.TriggerJobRegister, 0)
	return Dispatched{child.ID, r.EvalID, r.EvalCreateIndex, child.CreateIndex, r.Index}, nil
}

// childOf shares the parent's groups, which nothing changes in place.
func childOf(parent *model.Job, id string) *model.Job {
	child := *parent
	child.ID, child.Name, child.ParentID, child.DispatchIdempotencyToken = id, id, parent.ID, ""
	return &child
}

func checkOrder(cfg config.Server, job *model.Job, order Order) error {
	if !job.IsParameterized() {
		return fault.Failed("Specified job %q is not a parameterized job", job.ID)
	}
	rules := job.ParameterizedJob
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(order.Meta)), func(key string) bool {
		return slices.Contains(rules.MetaRequired, key) || slices.Contains(rules.MetaOptional, key)
	})
	missing := slices.DeleteFunc(slices.Clone(rules.MetaRequired), func(key string) bool {
		_, given := order.Meta[key]
		return given
	})
	switch {
	case job.Stop:
		return fault.Failed("Specified job %q is stopped", job.ID)
	case rules.Payload == model.PayloadRequired && len(order.Payload) == 0:
		return fault.Failed("Payload is not provided but required by parameterized job")
	case rules.Payload == model.PayloadForbidden && len(order.Payload) > 0:
		return fault.Failed("Payload provided but forbidden by parameterized job")
	case len(order.Payload) > MaxPayload:
		return fault.Failed("Payload exceeds maximum size; %d > %d", len(order.Payload), MaxPayload)
	case strings.ContainsFunc(order.IdPrefixTemplate, unicode.IsSpace):
		return fault.Invalid("the ID prefix %q has a space, which a job's ID must not", order.IdPrefixTemplate)
	case len(unknown) > 0:
		return fault.Failed("Dispatch request included unpermitted metadata keys: %v; the job takes %v",
			unknown, slices.Concat(rules.MetaRequired, rules.MetaOptional))
	case len(missing) > 0:
		return fault.Failed("Dispatch did not provide required meta keys: %v", missing)
	case order.Priority < 0 || order.Priority > cfg.JobMaxPriority:
		return fault.Failed("dispatch job priority must be between [1, %d]", cfg.JobMaxPriority)
	}
	return nil
}

// ForceLaunch starts a child of a periodic job now.
func ForceLaunch(tx *store.Txn, cfg config.Server, parent *model.Job) (Receipt, error) {
	switch {
	case !parent.IsPeriodic() || parent.IsParameterized():
		return Receipt{}, fault.Failed("can't force launch non-periodic job")
	case parent.Stop || !model.Val(parent.Periodic.Enabled):
		return Receipt{}, fault.Failed("can't force run non-tracked job %q: it is stopped, or its periodic block is not enabled", parent.ID)
	}
	// A child is named for its second, and each force gets a child of its own.
	at := tx.Now()
	for store.Jobs.Get(tx, parent.Namespace, launchID(parent, at)) != nil {
		at = at.Add(time.Second)
	}
	return launch(tx, cfg, parent, at), nil
}

func launchID(parent *model.Job, at time.Time) string {
	return fmt.Sprintf("%s/periodic-%d", parent.ID, at.Unix())
}

func launch(tx *store.Txn, cfg config.Server, parent *model.Job, at time.Time) Receipt {
	child := childOf(parent, launchID(parent, at))
	child.Periodic = nil
	putVersion(tx, cfg, nil, child, true)
	return receipt(tx, child, model.TriggerPeriodic, 0)
}

// launchDue starts a periodic job's child if one is due, and returns when the
// next is. However many launches were missed with no leader, there is one.
func (p *pass) launchDue() time.Time {
	summary, now := p.summaryOf(p.key), p.tx.Now()
	due := cron.Next(p.job.Periodic, time.Unix(0, summary.LaunchedUntil))
	if due.IsZero() || due.After(now) {
		return due
	}
	summary.LaunchedUntil = now.UnixNano()
	overlaps := p.job.Periodic.ProhibitOverlap && p.hasActiveChild()
	if !overlaps && store.Jobs.Get(p.tx, p.job.Namespace, launchID(p.job, due)) == nil {
		launch(p.tx, p.config, p.job, due)
	}
	return cron.Next(p.job.Periodic, now)
}

func (p *pass) hasActiveChild() bool {
	for child := range store.Jobs.Prefixed(p.tx, p.job.Namespace, p.job.ID+"/periodic-") {
		if child.ParentID != p.job.ID {
			continue
		}
		if store.OpenEvals.First(p.tx, child.Namespace, child.ID) != nil || p.queue.has(keyOf(child)) {
			return true
		}
		for a := range store.AllocsByJob.All(p.tx, child.Namespace, child.ID) {
			if !a.Finished() {
				return true
			}
		}
	}
	return false
}
