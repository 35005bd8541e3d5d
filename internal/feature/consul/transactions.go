package consul

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const (
	maxTxnOperations = 128
	// maxTxnResultBytes bounds what a transaction reads, since every other write waits for it.
	maxTxnResultBytes = 16 << 20
	txnResultOverhead = 128
)

// txnVerbs gives what each verb needs on its key.
func txnVerbs() map[string]acl.Capability {
	return map[string]acl.Capability{
		"get": acl.Read, "get-or-empty": acl.Read, "get-tree": acl.Read, "check-index": acl.Read,
		"check-session": acl.Read, "check-not-exists": acl.Read,
		"set": acl.Write, "cas": acl.Write, "lock": acl.Write, "unlock": acl.Write, "delete": acl.Write,
		"delete-cas": acl.Write, "delete-tree": acl.Write,
	}
}

type keyOperation struct {
	Verb, Key, Session string
	Value              []byte
	Flags, Index       uint64
}

type txnResult struct{ KV model.KVPair }

type txnError struct {
	OpIndex int
	What    string
}

type txnAnswer struct {
	Results []txnResult
	Errors  []txnError
	// KnownLeader is set by a transaction that only reads.
	KnownLeader bool `json:",omitempty"`
}

type txnOperation struct{ KV *keyOperation }

func readTxn(c *httpapi.Call) ([]keyOperation, error) {
	var asked []txnOperation
	if err := c.Decode(&asked); err != nil {
		return nil, err
	}
	if len(asked) > maxTxnOperations {
		return nil, fault.New(http.StatusRequestEntityTooLarge, "Transaction contains too many operations (%d > %d)",
			len(asked), maxTxnOperations)
	}
	var operations []keyOperation
	for i, op := range asked {
		if op.KV == nil {
			return nil, fault.Invalid("operation %d is not on a key: Caravan's transactions take only KV operations", i)
		}
		if len(op.KV.Value) > maxKVBytes {
			return nil, fault.New(http.StatusRequestEntityTooLarge, "Value for key %q is too large (%d > %d bytes)",
				op.KV.Key, len(op.KV.Value), maxKVBytes)
		}
		operations = append(operations, *op.KV)
	}
	return operations, nil
}

// transact applies all of a list of operations, or none.
func transact(c *httpapi.Call) (any, error) {
	operations, err := readTxn(c)
	if err != nil {
		return nil, err
	}
	verbs := txnVerbs()
	writes := slices.ContainsFunc(operations, func(op keyOperation) bool { return verbs[op.Verb] == acl.Write })
	apply := func(tx *store.Txn) (any, error) {
		answer, size := txnAnswer{Results: []txnResult{}, KnownLeader: !writes}, 0
		for i, op := range operations {
			pairs, err := op.apply(c.Who, tx, verbs[op.Verb])
			if err != nil {
				answer.Errors = append(answer.Errors, txnError{i, err.Error()})
			}
			for _, pair := range pairs {
				answer.Results = append(answer.Results, txnResult{pair})
				size += len(pair.Key) + len(pair.Value) + txnResultOverhead
			}
			if size > maxTxnResultBytes {
				return nil, fault.New(http.StatusRequestEntityTooLarge, "the transaction reads over %d MiB: read large trees from /v1/kv",
					maxTxnResultBytes>>20)
			}
		}
		if answer.Errors != nil {
			refusal := fault.New(http.StatusConflict, "the transaction was rolled back: %s", answer.Errors[0].What)
			refusal.Body = txnAnswer{Errors: answer.Errors}
			return nil, refusal
		}
		return answer, nil
	}
	if writes {
		return c.Write(apply)
	}
	if err := c.Server.Sync(c.Context()); err != nil {
		return nil, err
	}
	state := c.Server.Store.State()
	c.SetIndex(state.Index())
	return apply(state.Begin(time.Now()))
}

// apply returns the keys that an operation adds to the answer. Only those that it reads have their values.
func (op keyOperation) apply(who *acl.Principal, tx *store.Txn, needs acl.Capability) ([]model.KVPair, error) {
	switch {
	case needs == "":
		return nil, fmt.Errorf("unknown KV verb %q", op.Verb)
	case op.Key == "" && !strings.HasSuffix(op.Verb, "-tree"):
		return nil, fmt.Errorf("%s needs a key", op.Verb)
	case op.Verb == "get-tree":
		var pairs []model.KVPair
		for pair := range KV.Prefixed(tx, op.Key) {
			if who.Key(pair.Key, acl.Read) {
				pairs = append(pairs, *pair)
			}
		}
		return pairs, nil
	case !who.Key(op.Key, needs):
		return nil, httpapi.Needs("%s on the key %q", needs, op.Key)
	}
	step := op.check
	if needs == acl.Write {
		step = func(*model.KVPair) error { return op.write(who, tx) }
	}
	if err := step(KV.Get(tx, op.Key)); err != nil {
		return nil, err
	}
	pair := KV.Get(tx, op.Key)
	switch {
	case pair == nil && op.Verb == "get-or-empty":
		return []model.KVPair{{Key: op.Key}}, nil
	case pair == nil:
		return nil, nil
	}
	shown := *pair
	if !strings.HasPrefix(op.Verb, "get") {
		shown.Value = nil
	}
	return []model.KVPair{shown}, nil
}

func (op keyOperation) check(current *model.KVPair) error {
	switch {
	case op.Verb == "check-not-exists" && current != nil:
		return fmt.Errorf("key %q exists", op.Key)
	case op.Verb == "check-not-exists", op.Verb == "get-or-empty":
		return nil
	case current == nil && op.Verb == "get":
		return fmt.Errorf("key %q doesn't exist", op.Key)
	case current == nil:
		return fmt.Errorf("failed to %s, key %q doesn't exist", strings.ReplaceAll(op.Verb, "-", " "), op.Key)
	case op.Verb == "check-index" && current.ModifyIndex != op.Index:
		return fmt.Errorf("failed index check for key %q, current modify index %d != %d", op.Key, current.ModifyIndex, op.Index)
	case op.Verb == "check-session" && current.Session != op.Session:
		return fmt.Errorf("failed session check for key %q, current session %q != %q", op.Key, current.Session, op.Session)
	}
	return nil
}

func (op keyOperation) write(who *acl.Principal, tx *store.Txn) error {
	pair := model.KVPair{Key: op.Key, Value: op.Value, Flags: op.Flags, Session: op.Session}
	current := KV.Get(tx, op.Key)
	switch op.Verb {
	case "set", "cas":
		if op.Verb == "cas" && op.Index != model.Val(current).ModifyIndex {
			return fmt.Errorf("failed to set key %q, index is stale", op.Key)
		}
		Set(tx, pair)
	case "lock":
		locked, err := acquireKey(who, tx, pair)
		if err == nil && !locked {
			err = fmt.Errorf("failed to lock key %q, lock is already held", op.Key)
		}
		return err
	case "unlock":
		if !Release(tx, pair) {
			return fmt.Errorf("failed to unlock key %q, lock isn't held, or is held by another session", op.Key)
		}
	default:
		if op.Verb == "delete-cas" && current != nil && op.Index != current.ModifyIndex {
			return fmt.Errorf("failed to delete key %q, index is stale", op.Key)
		}
		return deleteKeys(who, tx, op.Key, op.Verb == "delete-tree")
	}
	return nil
}
