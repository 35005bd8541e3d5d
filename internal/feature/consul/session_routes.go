package consul

import (
	"cmp"
	"encoding/json"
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
	defaultLockDelay = 15 * time.Second
	maxSessionBytes  = 4 << 10
)

func sessionRoutes() []httpapi.Route {
	reads := httpapi.Rule("session:read", func(c *httpapi.Call) bool { return c.Who.SomeSession(acl.Read) })
	writes := httpapi.Rule("session:write", func(c *httpapi.Call) bool { return c.Who.SomeSession(acl.Write) })
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/session/create", Permission: writes, Handle: createSession, Traits: httpapi.Consul,
			Summary: "Creates a session, which can hold locks on keys.",
			Request: sessionRequest{}, Answer: sessionAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/session/renew/{id}", Permission: writes, Handle: renewSession, Traits: httpapi.Consul,
			Summary: "Renews a session.", Answer: []shownSession{},
		},
		{
			Method: httpapi.Put, Path: "/v1/session/destroy/{id}", Permission: writes, Handle: destroySession, Traits: httpapi.Consul,
			Summary: "Ends a session, and frees its locks.",
			Answer:  false,
		},
		{
			Method: httpapi.Get, Path: "/v1/session/info/{id}", Permission: reads, Handle: listSessions, Traits: httpapi.Consul,
			Summary: "Shows a session.", Answer: []shownSession{},
		},
		{
			Method: httpapi.Get, Path: "/v1/session/node/{node}", Permission: reads, Handle: listSessions, Traits: httpapi.Consul,
			Summary: "Lists the sessions of a node.", Answer: []shownSession{},
		},
		{
			Method: httpapi.Get, Path: "/v1/session/list", Permission: reads, Handle: listSessions, Traits: httpapi.Consul,
			Summary: "Lists the sessions.", Answer: []shownSession{},
		},
	}
}

type serviceCheckID struct{ ID string }

type shownSession struct {
	ID, Name, Node string
	LockDelay      time.Duration
	Behavior, TTL  string
	NodeChecks     []string
	ServiceChecks  []serviceCheckID
	model.Indexes
}

func showSession(s *model.Session) shownSession {
	shown := shownSession{s.ID, s.Name, s.Agent.Name, s.LockDelay, s.Behavior, s.TTL, s.NodeChecks, nil, s.Indexes}
	for _, id := range s.ServiceChecks {
		shown.ServiceChecks = append(shown.ServiceChecks, serviceCheckID{id})
	}
	return shown
}

// lockDelay is a duration of which Consul takes a small number for seconds, and a large one for nanoseconds.
type lockDelay time.Duration

func (d *lockDelay) UnmarshalJSON(data []byte) error {
	var seconds float64
	if json.Unmarshal(data, &seconds) == nil && seconds < 1000 {
		*d = lockDelay(seconds * float64(time.Second))
		return nil
	}
	return (*model.DurationText)(d).UnmarshalJSON(data)
}

type sessionRequest struct {
	Name, Node, Behavior, TTL string
	LockDelay                 *lockDelay
	Checks, NodeChecks        []string
	ServiceChecks             []serviceCheckID
}

type sessionAnswer struct {
	ID string
}

func createSession(c *httpapi.Call) (any, error) {
	var asked sessionRequest
	if len(c.Body()) > 0 {
		if err := decodeConsul(c.Body(), maxSessionBytes, &asked); err != nil {
			return nil, err
		}
	}
	agent, err := findAgent(c, asked.Node)
	if err != nil {
		return nil, err
	}
	if !c.Who.Session(agent.Name, acl.Write) {
		return nil, needsSessionRule(agent.Name)
	}
	session := model.Session{
		Name: asked.Name, Agent: agent, Creator: creatorOf(c.Who), Behavior: cmp.Or(asked.Behavior, model.SessionReleases),
		TTL: asked.TTL, LockDelay: defaultLockDelay, NodeChecks: slices.Concat(asked.NodeChecks, asked.Checks),
	}
	if asked.LockDelay != nil {
		session.LockDelay = time.Duration(*asked.LockDelay)
	}
	if asked.Checks == nil && asked.NodeChecks == nil {
		session.NodeChecks = []string{model.AgentAliveCheck}
	}
	for _, check := range asked.ServiceChecks {
		session.ServiceChecks = append(session.ServiceChecks, check.ID)
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		id, err := CreateSession(tx, session)
		return sessionAnswer{ID: id}, err
	})
}

func renewSession(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		session := Sessions.Get(tx, c.Param("id"))
		if session == nil {
			return nil, fault.NotFound("Session id '%s' not found", c.Param("id"))
		}
		if err := mayUseSession(c.Who, tx, session.ID); err != nil {
			return nil, err
		}
		c.Server.Leases.Renew(session.ID, tx.Now())
		return []shownSession{showSession(session)}, nil
	})
}

func destroySession(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if err := mayUseSession(c.Who, tx, c.Param("id")); err != nil {
			return nil, err
		}
		EndSession(tx, c.Param("id"))
		return true, nil
	})
}

func listSessions(c *httpapi.Call) (any, error) {
	rows := Sessions.All(c.State)
	if strings.HasSuffix(c.Route.Path, "/{id}") {
		rows = Sessions.All(c.State, c.Param("id"))
	}
	var sessions []shownSession
	for s := range rows {
		if cmp.Or(c.Param("node"), s.Agent.Name) == s.Agent.Name && c.Who.Session(s.Agent.Name, acl.Read) {
			sessions = append(sessions, showSession(s))
		}
	}
	return sessions, nil
}
