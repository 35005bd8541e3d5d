package timeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/spec/acl"
)

func routes() []httpapi.Route {
	return []httpapi.Route{{
		Method: httpapi.Get, Path: "/v1/timeline", Permission: httpapi.AnyOf(httpapi.ListIn(acl.ReadJob), httpapi.OnNodes(acl.Read)),
		Handle:  listEvents,
		Summary: "Lists what has happened to jobs and nodes, oldest first, each with who or what caused it.",
		Query:   []string{"since", "until", "job", "node", "kind", "limit"}, Answer: []history.Event{},
	}}
}

const usualLimit = 1000

func listEvents(c *httpapi.Call) (any, error) {
	span, err := history.SpanOf(c.Query, time.Now())
	if err != nil {
		return nil, err
	}
	kinds := strings.FieldsFunc(c.Query.Get("kind"), func(r rune) bool { return r == ',' })
	if slices.ContainsFunc(kinds, func(kind string) bool { return !slices.Contains(history.Kinds(), kind) }) {
		return nil, fault.Invalid("kind must be some of %s, with commas between them", strings.Join(history.Kinds(), ", "))
	}
	job, node := c.Query.Get("job"), c.Query.Get("node")
	rows := Events.All(c.State)
	if job != "" && c.Namespace() != httpapi.AllNamespaces {
		rows = byJob.All(c.State, c.Namespace(), model.FamilyOf(job))
	}
	var found []*history.Event
	for e := range rows {
		seen := e.Namespace == "" && c.Who.Node(acl.Read) || e.Namespace != "" && c.SeesJob(e.Namespace, e.JobID)
		onNode := node == "" || e.NodeName == node || e.NodeID != "" && strings.HasPrefix(e.NodeID, node)
		asked := (job == "" || model.Descends(e.JobID, job)) && onNode && (len(kinds) == 0 || slices.Contains(kinds, e.Kind))
		if seen && asked && span.Meets(e.Time, max(e.Time, e.LastTime)) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *history.Event) int { return cmp.Or(cmp.Compare(a.Time, b.Time), strings.Compare(a.ID, b.ID)) })
	limit, _ := c.Uint("limit")
	return found[len(found)-int(min(cmp.Or(limit, usualLimit), uint64(len(found)))):], nil
}
