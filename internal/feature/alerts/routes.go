package alerts

import (
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

func alertRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/alerts", Permission: httpapi.AnyOf(httpapi.ListIn(acl.ReadJob), httpapi.OnNodes(acl.Read)),
			Handle:  listAlerts,
			Summary: "Lists the incidents of the last week, oldest first, with who has been told of each.",
			Query:   httpapi.Paged("job"), Answer: []history.Alert{},
		},
		{
			Method: httpapi.Put, Path: "/v1/notify/test", Permission: httpapi.OnOperator(acl.Write), Handle: testReceivers,
			Summary: "Has the leader post a trial alert to each receiver, or to one.", Query: []string{"receiver"}, Answer: []history.Delivery{},
		},
		{
			Method: httpapi.Put, Path: history.ShortagesPath, Permission: httpapi.FromNode(), Handle: takeShortages, Traits: httpapi.Unsynced,
			Summary: "Takes the disks and certificates of a node that are running out.", Request: history.Shortages{},
		},
	}
}

func listAlerts(c *httpapi.Call) (any, error) {
	job := c.Query.Get("job")
	seen := httpapi.Where(byAge.All(c.State), func(a *history.Alert) bool {
		if a.Namespace == "" {
			return job == "" && c.Who.Node(acl.Read)
		}
		// One of a deleted namespace is not for whoever has its name now.
		current := a.CreateIndex > model.Val(store.DeletedNamespaces.Get(c.State, a.Namespace)).ModifyIndex
		return current && c.SeesJob(a.Namespace, a.JobID) && (job == "" || job == a.JobID)
	})
	// The filter is given only what the caller may see.
	var shown []*history.Alert
	for a := range seen {
		own := *a
		own.Findings = fitted(a.Findings, c.Who.Job(a.Namespace, a.JobID, acl.ReadLogs, acl.ReadFS))
		own.Jobs = slices.DeleteFunc(slices.Clone(a.Jobs), func(job history.JobName) bool { return !c.MayListJob(job.Namespace, job.ID) })
		shown = append(shown, &own)
	}
	return httpapi.List(c, slices.Values(shown), func(a *history.Alert) string { return store.Number(a.CreateIndex) + "." + a.ID }, httpapi.Whole)
}

func testReceivers(c *httpapi.Call) (any, error) {
	name, all := c.Query.Get("receiver"), c.Config.Server.Notify
	if len(all) == 0 {
		return nil, fault.Invalid(`the leader, %s, has no receiver: give each server a block such as server { notify "ops" { url = "…" } }`,
			c.Config.Name)
	}
	var names []string
	for _, n := range all {
		names = append(names, n.Name)
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(n *config.Notify) bool { return name != "" && n.Name != name })
	if len(chosen) == 0 {
		return nil, fault.NotFound("there is no notify block %.64q, only %s", name, strings.Join(names, ", "))
	}
	trial := &history.Alert{
		ID: model.NewID(), Kind: history.AlertTest, Title: "This is a test of Caravan's alerts", StartedAt: time.Now().UnixNano(),
		Findings: []model.Finding{{Problem: model.Problem{Kind: history.AlertTest, Message: "someone ran caravan notify test", Cure: "Nothing."}}},
	}
	results := make([]history.Delivery, len(chosen))
	var posting sync.WaitGroup
	for i, n := range chosen {
		posting.Go(func() {
			results[i] = history.Delivery{Receiver: n.Name, Told: history.Firing}
			if err := post(c.Context(), n, c.Config, trial, history.Firing); err != nil {
				results[i].Told, results[i].Failure = "", err.Error()
			}
		})
	}
	posting.Wait()
	return results, nil
}

func takeShortages(c *httpapi.Call) (any, error) {
	const mostShortages, longestText = 16, 1000
	var told history.Shortages
	if err := c.Decode(&told); err != nil {
		return nil, err
	}
	unfit := func(t history.Trouble) bool {
		return t.Kind != history.AlertDisk && t.Kind != history.AlertCertificate || len(t.ID+t.Name+t.Message+t.Cure) > 4*longestText
	}
	if len(told.List) > mostShortages || slices.ContainsFunc(told.List, unfit) {
		return nil, fault.Invalid("a node may tell of %d disks and certificates, in a few words each", mostShortages)
	}
	told.AgentID = c.Who.NodeID
	return nil, c.Server.TellShortages(c.Context(), told)
}
