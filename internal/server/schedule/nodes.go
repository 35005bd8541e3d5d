package schedule

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

const keptNodeEvents = 10

// RegisterNode stores what a node says of itself, and marks it ready. The
// caller has set SecretHash, and gives the node up.
func RegisterNode(tx *store.Txn, node *model.Node) error {
	node.NodePool = cmp.Or(node.NodePool, "default")
	switch {
	case node.ID == "" || node.Name == "" || node.Datacenter == "":
		return fault.Invalid("a node needs an ID, a name and a datacenter")
	case node.NodePool == place.AllPools:
		return fault.Invalid("node %s cannot be in the node pool %q, which stands for every pool: choose another node_pool",
			node.Name, place.AllPools)
	}
	old := store.Nodes.Get(tx, node.ID)
	kept := model.Node{SchedulingEligibility: model.NodeEligible}
	if old != nil {
		kept = *old
	} else if node.SchedulingEligibility == model.NodeIneligible {
		kept.SchedulingEligibility = model.NodeIneligible // its default_ineligible
	}
	node.Drain, node.DrainStrategy, node.LastDrain = kept.Drain, kept.DrainStrategy, kept.LastDrain
	node.SchedulingEligibility, node.Events, node.Indexes = kept.SchedulingEligibility, kept.Events, kept.Indexes
	node.Status, node.StatusDescription, node.StatusUpdatedAt = kept.Status, "", kept.StatusUpdatedAt
	node.ComputedClass = place.ComputeClass(node)
	switch {
	case old == nil:
		setNodeStatus(tx, node, model.NodeReady, "Node registered")
	case old.Status != model.NodeReady:
		setNodeStatus(tx, node, model.NodeReady, "Node re-registered")
	case reflect.DeepEqual(old, node):
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(node.Drivers)) {
		if now, was := node.Drivers[name], kept.Drivers[name]; now != nil && was != nil && now.Healthy != was.Healthy {
			addEvent(tx, node, "Driver", now.HealthDescription, map[string]string{"driver": name})
		}
	}
	if store.NodePools.Get(tx, node.NodePool) == nil {
		store.NodePools.Put(tx, &model.NodePool{Name: node.NodePool, NodeIdentityTTL: model.DefaultNodeIdentityTTL})
	}
	store.Nodes.Put(tx, node)
	return nil
}

// MarkAlive makes a node that was given up for silent ready again.
func MarkAlive(tx *store.Txn, nodeID string) {
	if old := store.Nodes.Get(tx, nodeID); old != nil && old.Status != model.NodeReady {
		node := *old
		setNodeStatus(tx, &node, model.NodeReady, "Node reregistered by heartbeat")
		store.Nodes.Put(tx, &node)
	}
}

// MarkSilent records that a node has missed its heartbeats. It is down, or
// disconnected if a job there asks to wait for it.
func MarkSilent(tx *store.Txn, nodeID string) {
	if old := store.Nodes.Get(tx, nodeID); old != nil && old.Status == model.NodeReady {
		giveUp(tx, old, "Node heartbeat missed")
	}
}

// MarkShutOut records that a node's certificate has ended, without waiting for its heartbeats to be missed.
func MarkShutOut(tx *store.Txn, nodeID string) {
	old := store.Nodes.Get(tx, nodeID)
	if old == nil {
		return
	}
	node := *old
	node.StatusDescription = model.EnrolmentRevoked
	giveUp(tx, &node, "Node shut out: "+model.EnrolmentRevoked)
}

func giveUp(tx *store.Txn, old *model.Node, event string) {
	node, status := *old, model.NodeDown
	for a := range store.AllocsByNode.All(tx, old.ID) {
		if !a.Terminal() && model.Val(model.Val(store.JobOf(tx, a).Group(a.TaskGroup)).Disconnect).LostAfter > 0 {
			status = model.NodeDisconnected
			break
		}
	}
	setNodeStatus(tx, &node, status, event)
	store.Nodes.Put(tx, &node)
}

func setNodeStatus(tx *store.Txn, node *model.Node, status, event string) {
	node.Status, node.StatusUpdatedAt = status, tx.Now().Unix()
	addEvent(tx, node, "Cluster", event, nil)
}

// addEvent keeps the first event, which says when the node came, and the latest ones.
func addEvent(tx *store.Txn, node *model.Node, subsystem, message string, details map[string]string) {
	events := slices.Clone(node.Events)
	if len(events) >= keptNodeEvents {
		events = slices.Delete(events, 1, 2)
	}
	node.Events = append(events, &model.NodeEvent{
		Message: message, Subsystem: subsystem, Details: details, Timestamp: tx.Now(), CreateIndex: tx.Index(),
	})
}

func nodeToChange(tx *store.Txn, id string) (*model.Node, error) {
	old := store.Nodes.Get(tx, id)
	if old == nil {
		return nil, fault.NotFound("node not found")
	}
	return new(*old), nil
}

// SetEligibility says whether new work may go to a node.
func SetEligibility(tx *store.Txn, nodeID, eligibility string) error {
	node, err := nodeToChange(tx, nodeID)
	switch {
	case err != nil:
		return err
	case eligibility != model.NodeEligible && eligibility != model.NodeIneligible:
		return fault.Invalid("invalid scheduling eligibility %q: write eligible or ineligible", eligibility)
	case eligibility == model.NodeEligible && node.DrainStrategy != nil:
		return fault.Failed("can not set node's scheduling eligibility to eligible while it is draining")
	case node.SchedulingEligibility != eligibility:
		node.SchedulingEligibility = eligibility
		addEvent(tx, node, "Cluster", "Node marked as "+eligibility+" for scheduling", nil)
		store.Nodes.Put(tx, node)
	}
	return nil
}

// Drain is an operator's wish for a node. With no Spec it ends a drain.
type Drain struct {
	Spec         *model.DrainSpec
	MarkEligible bool
	AccessorID   string
	Meta         map[string]string
}

// SetDrain starts, changes or cancels a node's drain.
func SetDrain(tx *store.Txn, nodeID string, drain Drain) error {
	node, err := nodeToChange(tx, nodeID)
	if err != nil {
		return err
	}
	now, running := tx.Now(), node.DrainStrategy
	record := model.DrainMetadata{StartedAt: now, Status: "draining"}
	if running != nil {
		record = model.Val(node.LastDrain)
	}
	record.UpdatedAt, record.AccessorID = now, cmp.Or(drain.AccessorID, record.AccessorID)
	if drain.Meta != nil {
		record.Meta = drain.Meta
	}
	switch {
	case drain.Spec != nil:
		node.DrainStrategy = &model.DrainStrategy{DrainSpec: *drain.Spec, StartedAt: record.StartedAt}
		if drain.Spec.Deadline != 0 { // a negative one forces
			node.DrainStrategy.ForceDeadline = now.Add(drain.Spec.Deadline)
		}
		node.Drain, node.SchedulingEligibility, node.LastDrain = true, model.NodeIneligible, &record
		if running == nil {
			addEvent(tx, node, "Drain", "Node drain strategy set", nil)
		} else {
			addEvent(tx, node, "Drain", "Node drain strategy updated", nil)
		}
	case running != nil:
		record.Status = "canceled"
		node.Drain, node.DrainStrategy, node.LastDrain = false, nil, &record
		addEvent(tx, node, "Drain", "Node drain disabled", nil)
	}
	if drain.Spec == nil && drain.MarkEligible {
		node.SchedulingEligibility = model.NodeEligible
	}
	store.Nodes.Put(tx, node)
	return nil
}

// EvaluateNode asks for each job that is or could be on a node to be planned. It returns the evaluations.
func EvaluateNode(tx *store.Txn, node *model.Node) []string {
	var jobs orderedSet[*model.Job]
	for a := range store.AllocsByNode.All(tx, node.ID) {
		if job := store.Jobs.Get(tx, a.Namespace, a.JobID); job != nil && !a.Finished() {
			jobs.add(job)
		}
	}
	for job := range store.Jobs.All(tx) {
		if job.Type == model.JobTypeSystem && !job.Stop {
			jobs.add(job)
		}
	}
	ids := []string{}
	for _, job := range jobs.items {
		eval := newEval(tx, model.NewID(), keyOf(job), job, model.TriggerNodeUpdate)
		eval.NodeID, eval.NodeModifyIndex = node.ID, node.ModifyIndex
		store.Evals.Put(tx, eval)
		ids = append(ids, eval.ID)
	}
	return ids
}

// PurgeNode forgets a node, and gives up what ran on it for lost. It returns the evaluations.
func PurgeNode(tx *store.Txn, nodeID string) ([]string, error) {
	node, err := nodeToChange(tx, nodeID)
	if err != nil {
		return nil, err
	}
	evals := EvaluateNode(tx, node)
	for _, old := range store.AllocsByNode.List(tx, nodeID) {
		if a := *old; !a.Finished() {
			a.DesiredStatus, a.DesiredDescription = model.AllocDesiredStop, cmp.Or(a.DesiredDescription, plan.Lost)
			a.ClientStatus, a.ClientDescription, a.FinishTime = model.AllocLost, plan.Lost, tx.Now().UnixNano()
			putWanted(tx, &a)
		}
	}
	store.Nodes.Delete(tx, nodeID)
	return evals, nil
}

// tendNodes ends the drains that are done, and gives up on disconnected nodes
// that nothing waits for any more. It returns the next deadline of a drain.
func (s *Scheduler) tendNodes() (next time.Time) {
	for _, id := range s.absent.take() {
		old := s.cluster.Node(id)
		if old != nil && old.Status == model.NodeDisconnected && !s.hosts(id, func(a *model.Allocation) bool { return !a.Finished() }) {
			node := *old
			setNodeStatus(s.tx, &node, model.NodeDown, "Node did not return in time")
			store.Nodes.Put(s.tx, &node)
		}
	}
	s.observe()
	for _, id := range s.draining.items {
		next = earliest(next, s.tendDrain(s.cluster.Node(id)))
	}
	s.observe()
	return next
}

func (s *Scheduler) hosts(nodeID string, matches func(*model.Allocation) bool) bool {
	for a := range store.AllocsByNode.All(s.tx, nodeID) {
		if matches(a) {
			return true
		}
	}
	return false
}

func (s *Scheduler) tendDrain(old *model.Node) (deadline time.Time) {
	drain, now := old.DrainStrategy, s.tx.Now()
	forced := !drain.ForceDeadline.IsZero() && !now.Before(drain.ForceDeadline)
	if !forced {
		deadline = drain.ForceDeadline
	}
	leaving := func(a *model.Allocation) bool { return a.Stopped() || a.ClientStatus == model.AllocUnknown }
	remains := func(a *model.Allocation) bool { return !a.Finished() && (!forced || !leaving(a)) }
	goesFirst := func(a *model.Allocation) bool {
		return a.JobType != model.JobTypeSystem && remains(a) && !s.ServesVolumes(a)
	}
	if s.hosts(old.ID, goesFirst) {
		return deadline
	}
	mustGo := func(a *model.Allocation) bool {
		return remains(a) && (!drain.IgnoreSystemJobs || a.JobType != model.JobTypeSystem)
	}
	if s.hosts(old.ID, mustGo) {
		for a := range store.AllocsByNode.All(s.tx, old.ID) {
			if mustGo(a) && !leaving(a) && !s.ServesVolumes(a) {
				s.enqueue(ownerOf(a), cause{model.TriggerNodeDrain, old.ID})
			}
		}
		return deadline
	}
	if !model.Val(store.Nodes.Get(s.tx.Base(), old.ID)).Drain {
		return now // in the next entry, so that watchers see the drain begin
	}
	node, record := *old, model.Val(old.LastDrain)
	record.Status, record.UpdatedAt = "complete", now
	node.Drain, node.DrainStrategy, node.LastDrain = false, nil, &record
	var details map[string]string
	if forced {
		details = map[string]string{"deadline_reached": "true"}
	}
	addEvent(s.tx, &node, "Drain", "Node drain complete", details)
	store.Nodes.Put(s.tx, &node)
	return time.Time{}
}
