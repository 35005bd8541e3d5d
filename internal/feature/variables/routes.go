package variables

import (
	"net/http"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func variableRoutes() []httpapi.Route {
	onPath := func(capability acl.Capability) httpapi.Permission {
		return httpapi.Checked(func(c *httpapi.Call) error {
			if c.Who.Variable(variableNamespace(c), pathOf(c), capability) {
				return nil
			}
			return httpapi.Needs("%s on the variable %q in namespace %q", capability, pathOf(c), variableNamespace(c))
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
			Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/var/{path...}", Permission: onPath(acl.Read), Handle: readVariable,
			Summary: "Shows a variable with its items.", Answer: model.Variable{},
		},
		{
			Method: httpapi.Put, Path: "/v1/var/{path...}", Permission: onPath(acl.Write), Handle: putVariable,
			Summary: "Writes a variable, or takes, renews or releases its lock.",
			Request: model.Variable{}, Answer: model.Variable{},
			Query: []string{"cas", "import", "lock-acquire", "lock-release", "lock-renew"},
		},
		{
			Method: httpapi.Delete, Path: "/v1/var/{path...}", Permission: onPath(acl.Destroy), Handle: deleteVariable,
			Summary: "Deletes a variable.",
			Query:   []string{"cas", "import"},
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

// pathOf reads a path as the CLI does, with no slash or space at its ends. One that was stored with them stays within reach.
func pathOf(c *httpapi.Call) string {
	written := c.Param("path")
	trimmed := strings.Trim(written, " /")
	if trimmed != written && (c.Imports() || Variables.Get(c.State, variableNamespace(c), written) != nil) {
		return written
	}
	return trimmed
}

func listVariables(c *httpapi.Call) (any, error) {
	prefix, rows := c.Query.Get("prefix"), Variables.All(c.State)
	if c.Namespace() != httpapi.AllNamespaces {
		rows = Variables.Prefixed(c.State, c.Namespace(), prefix)
	}
	return httpapi.List(c, func(yield func(model.VariableMetadata) bool) {
		for v := range rows {
			if strings.HasPrefix(v.Path, prefix) && c.Who.Variable(v.Namespace, v.Path, acl.List) &&
				!yield(metadataFor(c.Who, v.VariableMetadata)) {
				return
			}
		}
	}, func(v model.VariableMetadata) string { return v.Namespace + "," + v.Path }, httpapi.Whole)
}

func readVariable(c *httpapi.Call) (any, error) {
	if pathOf(c) == "" {
		return nil, fault.Invalid("missing variable path")
	}
	sealed := Variables.Get(c.State, c.Namespace(), pathOf(c))
	if sealed == nil {
		return nil, fault.NotFound("variable not found")
	}
	c.SetIndex(sealed.ModifyIndex)
	return editor{region: c.Config.Region, keys: c.Server.Keys, who: c.Who}.open(c.State.State, sealed)
}

func putVariable(c *httpapi.Call) (any, error) {
	var v model.Variable
	if err := c.Decode(&v); err != nil {
		return nil, err
	}
	v.Namespace, v.Path = variableNamespace(c), pathOf(c)
	operation := ""
	for _, name := range []string{"lock-acquire", "lock-renew", "lock-release"} {
		if c.Query.Has(name) && (operation != "" || c.Query.Has("cas")) {
			return nil, fault.Invalid("a request takes one lock operation, and then no cas")
		} else if c.Query.Has(name) {
			operation = name
		}
	}
	e := editorFor(c)
	if err := checkVariable(&v, operation == ""); err != nil {
		return nil, err
	}
	change := map[string]func(*store.Txn, *model.SealedVariable, model.Variable) (any, error){
		"": e.set, "lock-acquire": e.acquireLock, "lock-renew": e.renewLock, "lock-release": e.releaseLock,
	}[operation]
	return c.Write(func(tx *store.Txn) (any, error) {
		return change(tx, Variables.Get(tx, v.Namespace, v.Path), v)
	})
}

func deleteVariable(c *httpapi.Call) (any, error) {
	e := editorFor(c)
	c.Status = http.StatusNoContent
	return c.Write(func(tx *store.Txn) (any, error) { return nil, e.remove(tx) })
}

func editorFor(c *httpapi.Call) editor {
	e := editor{region: c.Config.Region,
		keys: c.Server.Keys, leases: &c.Server.Leases, who: c.Who,
		namespace: variableNamespace(c), path: pathOf(c), imports: c.Imports(),
	}
	if cas, given := c.Uint("cas"); given {
		e.cas = &cas
	}
	return e
}
