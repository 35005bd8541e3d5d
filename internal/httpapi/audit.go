package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// auditLine is one request in the audit log. It holds no body, token or command.
type auditLine struct {
	Time      time.Time  `json:"time"`
	Who       string     `json:"who"`
	TokenName string     `json:"token_name,omitempty"`
	From      string     `json:"from"`
	Method    string     `json:"method"`
	Path      string     `json:"path"`
	Query     url.Values `json:"query,omitempty"`
	Namespace string     `json:"namespace"`
	// Object names what a request is about, if only its body does.
	Object  string `json:"object,omitempty"`
	Status  int    `json:"status"`
	Outcome string `json:"outcome"`
	Missing string `json:"missing,omitempty"`
	Index   uint64 `json:"index,omitempty"`
	Millis  int64  `json:"duration_ms"`
}

// auditedQuery are the parameters that can hold no secret.
func auditedQuery(query url.Values) url.Values {
	kept := url.Values{}
	for _, name := range []string{
		"task", "action", "allocID", "path", "type", "node_id", "node", "purge", "prefix", "cas", "recurse", "id", "address",
		"port", "user", "image", "direction",
	} {
		if query.Has(name) {
			kept[name] = query[name]
		}
	}
	return kept
}

// record logs and counts a request. It is audited by the agent that judged it.
func (a *API) record(c *Call, status int, err error, began time.Time) {
	a.requests.add(status)
	r, who, missing := c.Request, "unknown", ""
	if c.Who != nil {
		who = c.Who.String()
	}
	if denial, ok := errors.AsType[*Denial](err); ok {
		missing = denial.missing
		a.Logger.Warn("permission denied", "who", who, "missing", missing, "method", r.Method, "path", r.URL.Path, "from", c.origin.address)
	} else {
		a.Logger.Debug("request complete", "method", r.Method, "path", r.URL.Path, "status", status, "duration", time.Since(began))
	}
	judged := c.State != nil || c.Who != nil || !errors.Is(err, errAnswered)
	if a.Audit == nil || !judged || c.Route == nil || c.Route.Permission.public && r.Method == Get ||
		r.Header.Get(headerOnlyGate) != "" && err == nil {
		return
	}
	line := auditLine{
		Time: began.UTC(), Who: who, From: c.origin.address, Method: r.Method, Path: r.URL.Path, Query: auditedQuery(c.Query),
		Namespace: c.Namespace(), Status: status, Outcome: "ok", Missing: missing, Millis: time.Since(began).Milliseconds(),
	}
	if c.Who != nil && c.Who.Token != nil {
		line.TokenName = c.Who.Token.Name
	}
	if c.Route.Method != Get {
		line.Index = c.index
		line.nameObject(c)
	}
	if status == http.StatusForbidden || status == http.StatusUnauthorized {
		line.Outcome = "denied"
	} else if status >= http.StatusBadRequest {
		line.Outcome = "failed"
	}
	data, _ := json.Marshal(line) // holds only plain values
	if _, err := a.Audit.Write(append(data, '\n')); err != nil {
		a.Logger.Error("cannot write the audit log", "error", err)
	}
}

func (line *auditLine) nameObject(c *Call) {
	var body struct {
		Name   string
		Job    struct{ ID, Namespace string }
		Volume struct{ Name string }
	}
	if c.Route.has(Consul) || json.Unmarshal(c.body, &body) != nil {
		return
	}
	line.Object = body.Name + body.Job.ID + body.Volume.Name
	if body.Job.Namespace != "" && !c.Query.Has("namespace") {
		line.Namespace = body.Job.Namespace
	}
}

// requestCounts counts answers by the first digit of their status.
type requestCounts struct{ byClass [6]atomic.Int64 }

func (r *requestCounts) add(status int) {
	r.byClass[min(status/100, len(r.byClass)-1)].Add(1)
}

// Answered returns how many answers so far had a status with this first digit.
func (a *API) Answered(class int) int64 { return a.requests.byClass[class].Load() }
