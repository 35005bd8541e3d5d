// Package variables keeps secrets by namespace and path, sealed with a data key, and the locks on them.
package variables

import (
	"iter"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

var (
	// Variables holds variables by namespace and path.
	Variables = store.NewTable("variables", func(v *model.SealedVariable) store.Key { return store.Key{v.Namespace, v.Path} })
	// lockedVariables finds those whose lock is held.
	lockedVariables = store.NewIndex(Variables, func(v *model.SealedVariable) store.Key {
		if v.Lock == nil {
			return store.Key{}
		}
		return store.Key{v.Namespace, v.Path}
	})
)

// New declares the capability.
func New() feature.Feature {
	allowed := func(who *acl.Principal, namespace string) bool { return who.SomeVariable(namespace) }
	reactor := func(s *server.Server, state *store.State) writer.Reactor {
		return newLockExpiry(state, &s.Leases, time.Now())
	}
	return feature.Feature{
		Name:     "variables",
		Routes:   variableRoutes(),
		Searches: []feature.Search{{Context: "vars", Allowed: allowed, Find: find}},
		Remains:  remains,
		Secrets:  feature.Secrets{OnFullRotation: reseal, BeforeKeyRemoval: refuseKeyInUse},
		Server:   server.Extension{Reactor: reactor},
		Imports:  []importing.Step{{Stage: importing.Data, Copy: importVariables}},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	listable := func(v *model.SealedVariable) bool { return q.Who.Variable(v.Namespace, v.Path, acl.List) }
	visible := httpapi.Where(feature.InNamespaces(q, Variables, prefix), listable)
	return feature.Identify(visible, func(v *model.SealedVariable) (string, string) { return v.Namespace, v.Path })
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(Variables.All(r, namespace), func(v *model.SealedVariable) (string, bool) { return v.Path, true })
	return []feature.Remains{{What: "variables associated with it", Cure: "caravan var purge -namespace " + namespace, Names: names}}
}

func reseal(tx *store.Txn, keys *keyring.Keyring) (err error) {
	for _, stored := range Variables.List(tx) {
		v := *stored
		v.Sealed, err = keys.Reseal(tx, variableLabel(v.VariableMetadata), v.Sealed)
		if err != nil {
			return err
		}
		Variables.Put(tx, &v)
	}
	return nil
}

func refuseKeyInUse(tx *store.Txn, _ *keyring.Keyring, keyID string, force bool) error {
	for v := range Variables.All(tx) {
		if v.KeyID == keyID && !force {
			return fault.Failed("root key in use, cannot delete: the variable %q is sealed with it; rotate with -full first", v.Path)
		}
	}
	return nil
}

// Items opens a variable for the servers' own use.
func Items(r store.Reader, keys *keyring.Keyring, namespace, path string) (map[string]string, error) {
	sealed := Variables.Get(r, namespace, path)
	if sealed == nil {
		return nil, fault.NotFound("the variable %s does not exist", path)
	}
	var items map[string]string
	data, err := keys.Unseal(r, variableLabel(sealed.VariableMetadata), sealed.Sealed)
	if err == nil {
		err = codec.UnmarshalStrict(data, &items)
	}
	return items, err
}
