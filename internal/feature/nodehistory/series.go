package nodehistory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/model/mesh"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const (
	usualSpan, longestSpan  = 15 * time.Minute, 8 * 24 * time.Hour
	usualPoints, mostPoints = 60, 1000
	// seriesAtOnce bounds the nodes whose answers one request holds.
	seriesAtOnce = 64
)

var allKinds = []string{history.OfNode, history.OfTask, history.OfMesh, history.OfIngress}

func seriesQueryOf(c *httpapi.Call, now time.Time) (q history.SeriesQuery, err error) {
	span, err := history.SpanOf(c.Query, now)
	points, _ := c.Uint("points")
	by := cmp.Or(c.Query.Get("by"), "task")
	q = history.SeriesQuery{
		Kinds: slices.Clone(allKinds), JobID: c.Query.Get("job"), AllocPrefix: c.Query.Get("alloc"), Summed: by == "task",
		Steps: cmp.Or(int(points), usualPoints), Namespaces: map[string]uint64{},
	}
	if c.Query.Get("kind") != "" {
		q.Kinds = strings.Split(c.Query.Get("kind"), ",")
	} else if q.JobID != "" || q.AllocPrefix != "" {
		q.Kinds = q.Kinds[1:]
	}
	until := min(cmp.Or(span.Until, math.MaxInt64), now.UnixNano())
	q.Since = max(cmp.Or(span.Since, until-int64(usualSpan)), until-int64(longestSpan))
	switch {
	case err != nil:
		return q, err
	case q.Since >= until:
		return q, fault.Invalid("since must be in the past, and before until")
	case points > mostPoints:
		return q, fault.Invalid("points is %d, and the limit is %d", points, mostPoints)
	case by != "task" && by != "alloc":
		return q, fault.Invalid("by must be task or alloc")
	case slices.ContainsFunc(q.Kinds, func(kind string) bool { return !slices.Contains(allKinds, kind) }):
		return q, fault.Invalid("kind must be some of %s, with commas between them", strings.Join(allKinds, ", "))
	}
	// Whole seconds, which end with the span. The time that the request took to come here is no part of that.
	length := time.Duration(until - q.Since).Round(time.Second)
	q.Step = max(time.Second, (length/time.Duration(q.Steps) + time.Second - 1).Truncate(time.Second))
	q.Steps = int(max(1, (length+q.Step/2)/q.Step))
	q.Since = until - int64(q.Step)*int64(q.Steps)
	narrow(c, &q)
	return q, c.QueryError()
}

// narrow keeps a query to what its caller may see.
func narrow(c *httpapi.Call, q *history.SeriesQuery) {
	if !c.Who.Node(acl.Read) {
		q.Kinds = slices.DeleteFunc(q.Kinds, func(kind string) bool { return kind == history.OfNode })
	}
	for namespace := range store.Namespaces.All(c.State) {
		if !c.SeesSomeJob(namespace.Name) || q.JobID != "" && !c.SeesJob(namespace.Name, q.JobID) {
			continue
		}
		q.Namespaces[namespace.Name] = generationOf(c.State, namespace.Name)
		job := store.Jobs.Get(c.State, namespace.Name, q.JobID)
		for _, group := range model.Val(job).TaskGroups {
			for _, declared := range services.DeclaredIn(job, group) {
				q.Services = append(q.Services, declared.Name)
			}
		}
	}
}

func nodesToAsk(c *httpapi.Call, q *history.SeriesQuery) (map[string]*model.Node, error) {
	nodes, known := map[string]*model.Node{}, q.JobID == ""
	for namespace := range q.Namespaces {
		if q.JobID != "" {
			more, found := place{namespace: namespace, jobID: q.JobID, span: history.Span{Since: q.Since, Until: q.Until()}}.nodes(c.State)
			maps.Copy(nodes, more)
			known = known || found
		}
	}
	if !known {
		return nil, fault.NotFound("job not found")
	}
	if id := c.Query.Get("node"); id != "" {
		node := store.Nodes.Get(c.State, id)
		if node == nil {
			return nil, fault.NotFound("node not found")
		}
		return map[string]*model.Node{id: node}, nil
	}
	traffic := len(q.Services) > 0 && (slices.Contains(q.Kinds, history.OfIngress) || slices.Contains(q.Kinds, history.OfMesh))
	for node := range store.Nodes.All(c.State) {
		goneBefore := node.Status == model.NodeDown && time.Unix(node.StatusUpdatedAt, 0).UnixNano() < q.Since
		if !goneBefore && (q.JobID == "" || traffic && node.Attributes[route.NodeAttribute] != "") {
			nodes[node.ID] = node
		}
	}
	return nodes, nil
}

func readMeasurements(c *httpapi.Call) (any, error) {
	q, err := seriesQueryOf(c, time.Now())
	if err != nil {
		return nil, err
	}
	nodes, err := nodesToAsk(c, &q)
	if err != nil {
		return nil, err
	}
	sum := newSum(&q)
	var asking sync.WaitGroup
	var adding sync.Mutex
	a, turns := newAsker(c.Server), make(chan struct{}, seriesAtOnce)
	for _, node := range nodes {
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			var answer history.Measurements
			missing := ask(c.Context(), a, node, history.SeriesPath, q, func(m *history.Measurements) error {
				answer = *m
				return nil
			})
			adding.Lock()
			defer adding.Unlock()
			answer.Series = slices.DeleteFunc(answer.Series, func(s *history.Series) bool { return s == nil || !maySee(c, &q, s.Subject) })
			sum.add(node, &answer, missing)
		})
	}
	asking.Wait()
	out := sum.finish()
	hideForebears(c.State, out)
	out.Advice = advise(out)
	return out, nil
}

// maySee lets traffic be seen by those who may read both of its ends.
func maySee(c *httpapi.Call, q *history.SeriesQuery, s history.Subject) bool {
	reads := func(namespace, service string) bool {
		_, asked := q.Namespaces[namespace]
		return c.MayListJob(namespace, "") || asked && slices.Contains(q.Services, service)
	}
	switch s.Kind {
	case history.OfNode:
		return c.Who.Node(acl.Read)
	case history.OfTask:
		return c.SeesJob(s.Namespace, s.JobID)
	case history.OfIngress:
		return reads(s.Namespace, s.Service)
	}
	fromIngress := model.MeshName{Namespace: s.CallerNamespace, Name: s.Caller} == mesh.Ingress()
	return reads(s.Namespace, s.Service) && (fromIngress || reads(s.CallerNamespace, s.Caller))
}

// hideForebears drops the traffic of a deleted namespace, which nodes cannot tell from that of a new one of its name.
func hideForebears(r store.Reader, m *history.Measurements) {
	begins := map[string]int64{}
	for deleted := range store.DeletedNamespaces.All(r) {
		begins[deleted.Name] = m.Since + int64(longestSpan)*2
		for version := range store.JobVersions.All(r, deleted.Name) {
			begins[deleted.Name] = min(begins[deleted.Name], version.SubmitTime)
		}
	}
	m.Series = slices.DeleteFunc(m.Series, func(s *history.Series) bool {
		hidden := int((max(begins[s.Namespace], begins[s.CallerNamespace]) - m.Since + int64(m.Step) - 1) / int64(m.Step))
		if !s.IsTraffic() || hidden <= 0 {
			return false
		}
		highest := 0.0
		for _, points := range s.Values {
			copy(points, history.Unknown(min(hidden, len(points))))
			_, peak, _ := points.Summary()
			highest = max(highest, peak)
		}
		return highest == 0
	})
}
