package variables

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"regexp"
	"strings"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/leader"
	"caravan/internal/server/quota"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const (
	maxVariableBytes = 64 << 10
	maxVariablePath  = 128
	defaultLockTime  = 15 * time.Second
	minLockTTL       = 10 * time.Second
	maxLockTTL       = 24 * time.Hour
)

var variablePath = regexp.MustCompile(`^[a-zA-Z0-9_~/-]+$`)

func variableLabel(v model.VariableMetadata) string { return "variable " + v.Namespace + "/" + v.Path }

func checkVariable(v *model.Variable, needsItems bool) error {
	size := 0
	for key, value := range v.Items {
		size += len(key) + len(value)
	}
	parts := strings.Split(v.Path, "/")
	switch {
	case v.Namespace == httpapi.AllNamespaces:
		return fault.Invalid(`can not target wildcard ("*") namespace`)
	case len(v.Path) > maxVariablePath || !variablePath.MatchString(v.Path):
		return fault.Invalid("invalid path %q: use up to 128 letters, digits, -, _, ~ and /", v.Path)
	case parts[0] == "nomad" && (len(parts) == 1 || parts[1] != "jobs" && parts[1] != "job-templates"):
		return fault.Invalid(`only paths at "nomad/jobs" or "nomad/job-templates" and below are valid paths under the top-level ` +
			`"nomad" directory`)
	case needsItems && len(v.Items) == 0:
		return fault.Invalid("variable missing required Items object")
	case size > maxVariableBytes:
		return fault.Invalid("variables are limited to 64KiB in total size, and this one has %d bytes: split it", size)
	}
	return nil
}

func holdsLock(current *model.SealedVariable, claimed *model.VariableLock) bool {
	return current != nil && current.Lock != nil && claimed != nil &&
		subtle.ConstantTimeCompare([]byte(current.Lock.ID), []byte(claimed.ID)) == 1
}

// editor reads and changes one variable for one caller.
type editor struct {
	keys            *keyring.Keyring
	leases          *leader.Leases
	who             *acl.Principal
	namespace, path string
	region          string
	// cas, if set, is the index at which the caller last saw the variable.
	cas *uint64
	// imports keeps the times that a variable brings.
	imports bool
}

// metadataFor hides a lock's ID, which is what lets its holder write.
func metadataFor(who *acl.Principal, v model.VariableMetadata) model.VariableMetadata {
	if !who.IsManagement() {
		v.Lock = nil
	}
	return v
}

func (e editor) open(r store.Reader, sealed *model.SealedVariable) (*model.Variable, error) {
	v := &model.Variable{VariableMetadata: metadataFor(e.who, sealed.VariableMetadata)}
	items, err := e.keys.Unseal(r, variableLabel(v.VariableMetadata), sealed.Sealed)
	if err != nil {
		return nil, err
	}
	return v, codec.UnmarshalStrict(items, &v.Items)
}

// conflict refuses a write with the variable as it is, as far as the caller may see it.
func (e editor) conflict(tx *store.Txn, current *model.SealedVariable) error {
	refusal := fault.New(http.StatusConflict, "the variable has changed, or is locked")
	refusal.Body = model.VariableMetadata{Namespace: e.namespace, Path: e.path}
	if current == nil {
		return refusal
	}
	refusal.Body = metadataFor(e.who, current.VariableMetadata)
	if e.who.Variable(current.Namespace, current.Path, acl.Read) {
		v, err := e.open(tx, current)
		if err != nil {
			return err
		}
		refusal.Body = v
	}
	return refusal
}

// guard refuses a change that lacks the lock, or whose cas is out of date.
func (e editor) guard(tx *store.Txn, current *model.SealedVariable, claimed *model.VariableLock) error {
	if current != nil && current.Lock != nil && !holdsLock(current, claimed) {
		return e.conflict(tx, nil)
	}
	if e.cas != nil && *e.cas != model.Val(current).ModifyIndex {
		return e.conflict(tx, current)
	}
	return nil
}

func (e editor) set(tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if err := e.guard(tx, current, v.Lock); err != nil {
		return nil, err
	}
	v.Lock = model.Val(current).Lock
	return e.save(tx, current, v)
}

// save keeps the current items if v has none.
func (e editor) save(tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	now, was := tx.Now().UnixNano(), model.Val(current)
	if !e.imports || v.CreateTime == 0 {
		v.CreateTime, v.ModifyTime = cmp.Or(was.CreateTime, now), now
	}
	sealed := &model.SealedVariable{VariableMetadata: v.VariableMetadata, Sealed: was.Sealed, LockableAt: was.LockableAt}
	if len(v.Items) > 0 || current == nil {
		items, err := codec.Marshal(v.Items)
		if err == nil {
			sealed.Sealed, err = e.keys.Seal(tx, variableLabel(v.VariableMetadata), items)
		}
		if err != nil {
			return nil, err
		}
	}
	name, limit := quota.Of(tx, e.namespace, e.region)
	growth, used := int64(len(sealed.Data)-len(was.Data)), func() int64 { return BytesUnder(tx, name) }
	if err := quota.CheckStorage(name, "variables", quota.Storage(limit).VariablesMB, growth, used); err != nil {
		return nil, err
	}
	Variables.Put(tx, sealed)
	v.Indexes = sealed.Indexes
	return v, nil
}

func (e editor) acquireLock(tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	asked := model.Val(v.Lock)
	lock := &model.VariableLock{
		ID: model.NewID(), TTL: cmp.Or(asked.TTL, model.DurationText(defaultLockTime)),
		LockDelay: cmp.Or(asked.LockDelay, model.DurationText(defaultLockTime)),
	}
	switch ttl := time.Duration(lock.TTL); {
	case ttl < minLockTTL || ttl > maxLockTTL:
		return nil, fault.Invalid("TTL must be between 10 seconds and 24 hours")
	case lock.LockDelay < 0:
		return nil, fault.Invalid("Lock delay and TTL must be positive")
	case holdsLock(current, v.Lock): // the answer to its first request may have been lost
		lock.ID = current.Lock.ID
		e.leases.Renew(lock.ID, tx.Now())
	case current != nil && (current.Lock != nil || tx.Now().UnixNano() < current.LockableAt):
		return nil, e.conflict(tx, nil)
	}
	v.Lock = lock
	return e.save(tx, current, v)
}

func (e editor) renewLock(tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if current == nil {
		return nil, fault.NotFound("variable not found")
	}
	if !holdsLock(current, v.Lock) {
		return nil, fault.New(http.StatusConflict, "attempting to modify locked variable")
	}
	e.leases.Renew(current.Lock.ID, tx.Now())
	return current.VariableMetadata, nil
}

func (e editor) releaseLock(tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if current == nil {
		return nil, fault.NotFound("variable not found")
	}
	if !holdsLock(current, v.Lock) {
		return nil, e.conflict(tx, nil)
	}
	v.Lock = nil
	return e.save(tx, current, v)
}

func (e editor) remove(tx *store.Txn) error {
	if err := e.guard(tx, Variables.Get(tx, e.namespace, e.path), nil); err != nil {
		return err
	}
	Variables.Delete(tx, e.namespace, e.path)
	return nil
}

// BytesUnder sums the variables of a quota's namespaces, as they are stored.
func BytesUnder(r store.Reader, quotaName string) (size int64) {
	for _, namespace := range quota.Namespaces(r, quotaName) {
		for v := range Variables.All(r, namespace) {
			size += int64(len(v.Data))
		}
	}
	return size
}
