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

func variableRoutes() []httpapi.Route {
	onPath := func(capability acl.Capability) httpapi.Permission {
		return httpapi.Checked(func(c *httpapi.Call) error {
			if c.Who.Variable(variableNamespace(c), c.Param("path"), capability) {
				return nil
			}
			return httpapi.Deny("%s on the variable %q in namespace %q", capability, c.Param("path"), variableNamespace(c))
		})
	}
	someVariable := httpapi.Rule("a variables rule for the namespace", func(c *httpapi.Call) bool {
		w := c.Who.Workload
		return c.Who.SomeVariable(c.Namespace()) || c.Who.Namespace(c.Namespace()) || w != nil && w.Namespace == c.Namespace() ||
			c.Namespace() == httpapi.AllNamespaces && (w != nil || c.Who.SomeNamespace())
	})
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/vars", Permission: someVariable, Handle: listVariables,
			Summary: "Lists variables, without their items.", Answer: []model.VariableMetadata{},
		},
		{
			Method: httpapi.Get, Path: "/v1/var/{path...}", Permission: onPath(acl.Read), Handle: readVariable,
			Summary: "Shows a variable with its items.", Answer: model.Variable{},
		},
		{
			Method: httpapi.Put, Path: "/v1/var/{path...}", Permission: onPath(acl.Write), Handle: putVariable,
			Summary: "Writes a variable, or takes, renews or releases its lock.",
			Request: model.Variable{}, Answer: model.Variable{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/var/{path...}", Permission: onPath(acl.Destroy), Handle: deleteVariable,
			Summary: "Deletes a variable.",
		},
	}
}

// variableNamespace is the query's, or else that of the variable in the body.
func variableNamespace(c *httpapi.Call) string {
	var body struct{ Namespace string }
	if c.Route.Method == httpapi.Put && c.Query.Get("namespace") == "" && c.Decode(&body) == nil && body.Namespace != "" {
		return body.Namespace
	}
	return c.Namespace()
}

func variableLabel(v model.VariableMetadata) string { return "variable " + v.Namespace + "/" + v.Path }

// metadataFor hides a lock's ID, which is what lets its holder write.
func metadataFor(c *httpapi.Call, v model.VariableMetadata) model.VariableMetadata {
	if !c.Who.IsManagement() {
		v.Lock = nil
	}
	return v
}

func openVariable(c *httpapi.Call, r store.Reader, sealed *model.SealedVariable) (*model.Variable, error) {
	v := &model.Variable{VariableMetadata: metadataFor(c, sealed.VariableMetadata)}
	items, err := c.Server.Keys.Unseal(r, variableLabel(v.VariableMetadata), sealed.Sealed)
	if err != nil {
		return nil, err
	}
	return v, codec.UnmarshalStrict(items, &v.Items)
}

func listVariables(c *httpapi.Call) (any, error) {
	prefix, rows := c.Query.Get("prefix"), Variables.All(c.State)
	if c.Namespace() != httpapi.AllNamespaces {
		rows = Variables.Prefixed(c.State, c.Namespace(), prefix)
	}
	return httpapi.List(c, func(yield func(model.VariableMetadata) bool) {
		for v := range rows {
			if strings.HasPrefix(v.Path, prefix) && c.Who.Variable(v.Namespace, v.Path, acl.List) && !yield(metadataFor(c, v.VariableMetadata)) {
				return
			}
		}
	}, func(v model.VariableMetadata) string { return v.Namespace + "," + v.Path }, httpapi.Whole)
}

func readVariable(c *httpapi.Call) (any, error) {
	if c.Param("path") == "" {
		return nil, fault.Invalid("missing variable path")
	}
	sealed := Variables.Get(c.State, c.Namespace(), c.Param("path"))
	if sealed == nil {
		return nil, fault.NotFound("variable not found")
	}
	c.SetIndex(sealed.ModifyIndex)
	return openVariable(c, c.State.State, sealed)
}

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
		return fault.Invalid(`only paths at "nomad/jobs" or "nomad/job-templates" and below are valid paths under the top-level "nomad" directory`)
	case needsItems && len(v.Items) == 0:
		return fault.Invalid("variable missing required Items object")
	case size > maxVariableBytes:
		return fault.Invalid("variables are limited to 64KiB in total size, and this one has %d bytes: split it", size)
	}
	return nil
}

// conflict refuses a write with the variable as it is, as far as the caller may see it.
func conflict(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable) error {
	refusal := fault.New(http.StatusConflict, "the variable has changed, or is locked")
	refusal.Body = model.VariableMetadata{Namespace: variableNamespace(c), Path: c.Param("path")}
	if current == nil {
		return refusal
	}
	refusal.Body = metadataFor(c, current.VariableMetadata)
	if c.Who.Variable(current.Namespace, current.Path, acl.Read) {
		v, err := openVariable(c, tx, current)
		if err != nil {
			return err
		}
		refusal.Body = v
	}
	return refusal
}

func holdsLock(current *model.SealedVariable, claimed *model.VariableLock) bool {
	return current != nil && current.Lock != nil && claimed != nil && subtle.ConstantTimeCompare([]byte(current.Lock.ID), []byte(claimed.ID)) == 1
}

// guardVariable refuses a change that lacks the lock, or whose cas is out of date.
func guardVariable(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, claimed *model.VariableLock) error {
	if current != nil && current.Lock != nil && !holdsLock(current, claimed) {
		return conflict(c, tx, nil)
	}
	if cas, given := c.Uint("cas"); given && cas != model.Val(current).ModifyIndex {
		return conflict(c, tx, current)
	}
	return nil
}

func putVariable(c *httpapi.Call) (any, error) {
	var v model.Variable
	if err := c.Decode(&v); err != nil {
		return nil, err
	}
	v.Namespace, v.Path = variableNamespace(c), c.Param("path")
	operation := ""
	for _, name := range []string{"lock-acquire", "lock-renew", "lock-release"} {
		if c.Query.Has(name) && (operation != "" || c.Query.Has("cas")) {
			return nil, fault.Invalid("a request takes one lock operation, and then no cas")
		} else if c.Query.Has(name) {
			operation = name
		}
	}
	c.Uint("cas")
	if err := checkVariable(&v, operation == ""); err != nil {
		return nil, err
	}
	change := map[string]func(*httpapi.Call, *store.Txn, *model.SealedVariable, model.Variable) (any, error){
		"": setVariable, "lock-acquire": acquireLock, "lock-renew": renewLock, "lock-release": releaseLock,
	}[operation]
	return c.Write(func(tx *store.Txn) (any, error) {
		return change(c, tx, Variables.Get(tx, v.Namespace, v.Path), v)
	})
}

func setVariable(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if err := guardVariable(c, tx, current, v.Lock); err != nil {
		return nil, err
	}
	v.Lock = model.Val(current).Lock
	return storeVariable(c, tx, current, v)
}

// storeVariable keeps the current items if v has none.
func storeVariable(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	now, was := tx.Now().UnixNano(), model.Val(current)
	if !c.Imports() || v.CreateTime == 0 {
		v.CreateTime, v.ModifyTime = cmp.Or(was.CreateTime, now), now
	}
	sealed := &model.SealedVariable{VariableMetadata: v.VariableMetadata, Sealed: was.Sealed, LockableAt: was.LockableAt}
	if len(v.Items) > 0 || current == nil {
		items, err := codec.Marshal(v.Items)
		if err == nil {
			sealed.Sealed, err = c.Server.Keys.Seal(tx, variableLabel(v.VariableMetadata), items)
		}
		if err != nil {
			return nil, err
		}
	}
	Variables.Put(tx, sealed)
	v.Indexes = sealed.Indexes
	return v, nil
}

func acquireLock(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	asked := model.Val(v.Lock)
	lock := &model.VariableLock{ID: model.NewID(), TTL: cmp.Or(asked.TTL, model.DurationText(defaultLockTime)), LockDelay: cmp.Or(asked.LockDelay, model.DurationText(defaultLockTime))}
	switch ttl := time.Duration(lock.TTL); {
	case ttl < minLockTTL || ttl > maxLockTTL:
		return nil, fault.Invalid("TTL must be between 10 seconds and 24 hours")
	case lock.LockDelay < 0:
		return nil, fault.Invalid("Lock delay and TTL must be positive")
	case holdsLock(current, v.Lock): // the answer to its first request may have been lost
		lock.ID = current.Lock.ID
		c.Server.Leases.Renew(lock.ID, tx.Now())
	case current != nil && (current.Lock != nil || tx.Now().UnixNano() < current.LockableAt):
		return nil, conflict(c, tx, nil)
	}
	v.Lock = lock
	return storeVariable(c, tx, current, v)
}

func renewLock(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if current == nil {
		return nil, fault.NotFound("variable not found")
	}
	if !holdsLock(current, v.Lock) {
		return nil, fault.New(http.StatusConflict, "attempting to modify locked variable")
	}
	c.Server.Leases.Renew(current.Lock.ID, tx.Now())
	return current.VariableMetadata, nil
}

func releaseLock(c *httpapi.Call, tx *store.Txn, current *model.SealedVariable, v model.Variable) (any, error) {
	if current == nil {
		return nil, fault.NotFound("variable not found")
	}
	if !holdsLock(current, v.Lock) {
		return nil, conflict(c, tx, nil)
	}
	v.Lock = nil
	return storeVariable(c, tx, current, v)
}

func deleteVariable(c *httpapi.Call) (any, error) {
	c.Uint("cas")
	c.Status = http.StatusNoContent
	return c.Write(func(tx *store.Txn) (any, error) {
		if err := guardVariable(c, tx, Variables.Get(tx, c.Namespace(), c.Param("path")), nil); err != nil {
			return nil, err
		}
		Variables.Delete(tx, c.Namespace(), c.Param("path"))
		return nil, nil
	})
}
