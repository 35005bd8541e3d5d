package consul

import (
	"fmt"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// Consul's limits on a session, and ours on their number.
const (
	minSessionTTL = 10 * time.Second
	maxSessionTTL = 24 * time.Hour
	maxLockDelay  = time.Minute
	maxSessions   = 20_000
)

// CreateSession stores a session under a new ID.
func CreateSession(tx *store.Txn, session model.Session) (string, error) {
	if err := checkSession(&session); err != nil {
		return "", err
	}
	if Sessions.Len(tx) >= maxSessions {
		return "", fault.Invalid("the cluster has %d sessions, which is the limit: destroy those that are not in use, and give new ones a TTL",
			maxSessions)
	}
	for _, id := range slices.Concat(session.NodeChecks, session.ServiceChecks) {
		switch checkStatus(tx, session.Agent.ID, id) {
		case "":
			return "", fault.Failed("Missing check '%s' registration", id)
		case model.HealthCritical:
			return "", fault.Failed("Check '%s' is in critical state", id)
		}
	}
	session.ID = model.NewID()
	Sessions.Put(tx, &session)
	return session.ID, nil
}

func checkSession(session *model.Session) error {
	if session.Behavior != model.SessionReleases && session.Behavior != model.SessionDeletes {
		return fault.Failed("Invalid Behavior setting '%s': write release or delete", session.Behavior)
	}
	if session.TTL == "" {
		return nil
	}
	ttl, err := time.ParseDuration(session.TTL)
	if err != nil {
		return fault.Failed("Session TTL '%s' invalid: %v", session.TTL, err)
	}
	if ttl != 0 && (ttl < minSessionTTL || ttl > maxSessionTTL) {
		return fault.Failed("Invalid Session TTL '%d', must be between [%v=%v]", ttl, minSessionTTL, maxSessionTTL)
	}
	return nil
}

// lifetime is how long a session lasts after a renewal, or zero. It is twice the TTL,
// as in Consul: its clients renew late, and Patroni halves its own TTL to make up for it.
func lifetime(session *model.Session) time.Duration {
	ttl, _ := time.ParseDuration(session.TTL) // checked when it was made
	return 2 * ttl
}

// EndSession deletes a session, and releases or deletes the keys that it holds.
func EndSession(tx *store.Txn, id string) {
	session := Sessions.Delete(tx, id)
	if session == nil {
		return
	}
	for _, held := range LockedKeys.List(tx, id) {
		if session.Behavior == model.SessionDeletes {
			KV.Delete(tx, held.Key)
		} else {
			released := *held
			released.Session = ""
			KV.Put(tx, &released)
		}
		if session.LockDelay > 0 {
			LockDelays.Put(tx, &model.LockDelay{Key: held.Key, Until: tx.Now().Add(min(session.LockDelay, maxLockDelay))})
		}
	}
}

// checkStatus finds a check among those of an agent and of its node's jobs. It returns "" if there is none.
func checkStatus(r store.Reader, agentID, checkID string) string {
	if checkID == model.AgentAliveCheck {
		node := store.Nodes.Get(r, agentID)
		if node != nil && !inTouch(node) {
			return model.HealthCritical
		}
		return model.HealthPassing
	}
	if check := AgentChecks.Get(r, agentID, checkID); check != nil {
		return check.Status
	}
	for alloc := range store.AllocsByNode.All(r, agentID) {
		for instance := range store.ServicesByAlloc.All(r, alloc.ID) {
			for _, check := range instance.Checks {
				if check.ID == checkID {
					return check.Status
				}
			}
		}
	}
	return ""
}

func inTouch(node *model.Node) bool {
	return node != nil && (node.Status == model.NodeReady || node.Status == model.NodeInitializing)
}

// creatorOf names a caller so that a job's next allocation counts as the same one.
func creatorOf(who *acl.Principal) string {
	if w := who.Workload; w != nil {
		return "job:" + w.Namespace + "/" + w.JobID
	}
	return who.String()
}

// mayUseSession keeps a session's ID, which any reader of its keys sees, from giving power over
// those keys: only its creator may use it, and those who may write all that it holds.
func mayUseSession(who *acl.Principal, r store.Reader, id string) error {
	session := Sessions.Get(r, id)
	switch {
	case session == nil || session.Creator == creatorOf(who):
		return nil
	case !who.Session(session.Agent.Name, acl.Write):
		return needsSessionRule(session.Agent.Name)
	}
	for held := range LockedKeys.All(r, id) {
		if !who.Key(held.Key, acl.Write) {
			return httpapi.Needs("write on every key that another's session holds")
		}
	}
	return nil
}

func needsSessionRule(node string) error {
	return httpapi.NeedsOnHidden("write on the sessions of the node", fmt.Sprintf("write on the sessions of the node %q", node))
}
