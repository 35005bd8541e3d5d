package metrics

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const metricsScopePath = "/v1/internal/metrics/scope"

// metricsScope is what a caller may read of the metrics. The zero value leaves the agent's own health, which names nobody.
type metricsScope struct {
	Everything bool
	Nodes      bool
	Namespaces []string // sorted
}

func (s metricsScope) shows(name string, labels []string) bool {
	if s.Everything {
		return true
	}
	named := false
	for i := 0; i+1 < len(labels); i += 2 {
		if labels[i] == "namespace" || strings.HasSuffix(labels[i], "_namespace") {
			if _, readable := slices.BinarySearch(s.Namespaces, labels[i+1]); !readable {
				return false
			}
			named = true
		}
	}
	return named || s.Nodes || !strings.HasPrefix(name, "nomad.client.")
}

func scopeFor(r store.Reader, who *acl.Principal) metricsScope {
	scope := metricsScope{Everything: who.IsManagement(), Nodes: who.Node(acl.Read)}
	for namespace := range store.Namespaces.All(r) {
		if who.Namespace(namespace.Name, acl.ReadJob) {
			scope.Namespaces = append(scope.Namespaces, namespace.Name)
		}
	}
	return scope
}

func readMetricsScope(c *httpapi.Call) (any, error) { return scopeFor(c.State, c.Who), nil }

// scopeOf judges the request's token here, since the route is public: a node's metrics must outlast the servers.
func scopeOf(c *httpapi.Call) (metricsScope, error) {
	if c.Server == nil {
		return askScope(c)
	}
	who, err := c.Authenticate()
	if err != nil {
		return metricsScope{}, err
	}
	return scopeFor(c.State.State, who), nil
}

// askScope has a server judge the token. If none can, it goes by whether they enforce ACLs.
func askScope(c *httpapi.Call) (scope metricsScope, err error) {
	unjudged := metricsScope{Everything: !c.API.ServersEnforceACLs()}
	if !c.API.Link.Status().Connected {
		return unjudged, nil
	}
	response, err := c.AskServer(metricsScopePath)
	if err != nil {
		return unjudged, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&scope)
	case http.StatusForbidden:
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return scope, fault.New(http.StatusForbidden, "%s", strings.TrimSpace(string(text)))
	default:
		return unjudged, nil
	}
	if err == nil && !scope.Everything {
		c.API.NoteACLs()
	}
	return scope, err
}
