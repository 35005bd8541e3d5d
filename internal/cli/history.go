package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
)

func historyCommands() []*command {
	return []*command{{
		name: "events", setup: listEvents,
		summary: "Show what has happened to jobs and nodes, and who or what caused it",
		details: "It covers all namespaces unless one is named.",
		example: "events -since 8h\nevents -job web -kind crash,version",
	}, {
		name: "top", args: "[JOB|NODE]", setup: top,
		summary: "Show what nodes and tasks use, now or over the last week",
		details: "On a terminal, and with no -since or -until, it redraws until Ctrl-C. " +
			"It names the reservations that are far too large or too small.\n" +
			"A chart runs from zero to its own highest value. If a node is out of reach, it says so, shows the rest, and exits with 1.",
		example: "top\ntop -since 8h web",
	}, {
		name: "notify test", args: "[RECEIVER]", setup: notifyTest,
		summary: "Have the leader post a trial alert to each notify block, or to one",
		example: "notify test ops",
	}, {
		name: "notify list", setup: notifyList,
		summary: "List the alerts of the last week, and who has been told of each",
		example: "notify list",
	}, {
		name: "operator debug", setup: operatorDebug,
		summary: "Write one archive about the cluster for a bug report, with no secret in it",
		details: "It holds no job's environment, template, config or meta, no variable, no token and no task's output.",
		example: "operator debug -duration 30s",
	}}
}

// spanFlags holds -since and -until.
type spanFlags struct{ since, until *string }

func (c *call) spanFlags() *spanFlags {
	return &spanFlags{
		c.textFlag("since", `<time> From this time on: 8h, 3d, 03:00 or "2027-01-31 03:00"`),
		c.textFlag("until", "<time> Up to this time, written as for -since"),
	}
}

// read takes the times in this machine's zone.
func (s *spanFlags) read() (history.Span, error) {
	return history.ParseSpan(*s.since, *s.until, time.Now())
}

// spanQuery returns the pairs for withQuery.
func spanQuery(span history.Span) (pairs []any) {
	for name, at := range map[string]int64{"since": span.Since, "until": span.Until} {
		if at != 0 {
			pairs = append(pairs, name, time.Unix(0, at).UTC().Format(time.RFC3339Nano))
		}
	}
	return pairs
}

// tryJob calls try with a name as it is, since a job's history outlasts the job, and only then with the ID that it is a prefix of.
// It returns the ID that was last tried, or "" if the name leads to no job.
func (c *call) tryJob(name string, try func(id string) error) (string, error) {
	if c.config.Namespace != "*" && name != "" {
		if err := try(name); !isNotFound(err) {
			return name, err
		}
	}
	job, err := c.findJob(name)
	if err != nil {
		return "", err
	}
	return *job.ID, try(*job.ID)
}

// refused is an answer that is no success, to a request that Nomad's client did not make.
type refused struct {
	status int
	text   string
}

func (r refused) Error() string { return r.text }

// refusalOf closes the answer.
func refusalOf(reply *http.Response) error {
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 4096))
	return refused{reply.StatusCode, cmp.Or(strings.TrimSpace(string(text)), reply.Status)}
}

func (c *call) inAllUnlessNamed() {
	if c.config.Namespace == "" {
		c.in("*")
	}
}

func listEvents(c *call) func() error {
	c.formatFlags()
	times, job, node := c.spanFlags(), c.textFlag("job", "<job> Only this job and its runs"), c.textFlag("node", "<node> Only this node")
	kinds := c.textFlag("kind", "<kinds> Only some of "+strings.Join(history.Kinds(), ","))
	limit := c.flags.Uint("n", 200, "<count> Only the latest so many (default 200)")
	return func() error {
		span, err := times.read()
		if err != nil {
			return err
		}
		c.inAllUnlessNamed()
		read := func() ([]history.Event, error) {
			pairs := append(spanQuery(span), "job", *job, "node", *node, "kind", *kinds, "limit", *limit+1)
			return get[[]history.Event](c, withQuery(route("timeline"), pairs...))
		}
		events, err := read()
		if err == nil && len(events) == 0 && *job != "" {
			*job, err = c.jobOfTimeline(*job)
			if err != nil {
				return err
			}
			events, err = read()
		}
		if len(events) > int(*limit) {
			events = events[1:]
			c.notef("There are earlier events. For them, raise -n, or give -until.")
		}
		if err == nil && len(events) == 0 && *node != "" && !c.wantsData() {
			if _, noNode := c.findNode(*node); noNode != nil {
				c.notef("There is no node %q now.", *node)
			}
		}
		return c.show(events, err, func() { c.printEvents(events, *job) })
	}
}

// jobOfTimeline completes a prefix, unless the timeline knows a job of that very name, which may be gone.
func (c *call) jobOfTimeline(name string) (string, error) {
	past, err := get[[]history.Event](c, withQuery(route("timeline"), "job", name, "limit", 1))
	if err != nil || len(past) > 0 {
		return name, err
	}
	job, err := c.findJob(name)
	switch {
	case err == nil:
		return *job.ID, nil
	case errors.As(err, new(missing)), statusOf(err) == http.StatusForbidden:
		return name, nil
	}
	return "", err
}

func (c *call) printEvents(events []history.Event, job string) {
	if len(events) == 0 {
		hint := ""
		if _, err := c.findJob(job); job != "" && errors.As(err, new(missing)) {
			hint = fmt.Sprintf(", and there is no job %q%s", job, c.jobHint(job))
		}
		c.printf("No events were found%s", hint)
		return
	}
	c.table("Time|Of|Kind|By|What", rowsOf(events, func(e history.Event) row {
		subject := "node " + e.NodeName
		if e.Namespace != "" {
			subject = qualified(e.Namespace, e.JobID)
		} else if e.Kind == history.KindServer {
			subject = "server " + e.NodeName
		}
		return row{stampNanos(e.Time), subject, e.Kind, e.By, c.describeEvent(e)}
	}))
}

// qualified puts any namespace but the default one before a name.
func qualified(namespace, name string) string {
	if namespace == "default" {
		return name
	}
	return namespace + "/" + name
}

func (c *call) describeEvent(e history.Event) string {
	text := e.Message
	if len(e.Changes) > 0 {
		text += ": " + strings.Join(e.Changes, "; ")
	}
	if e.Reason != "" {
		text += fmt.Sprintf(", with the message %q", e.Reason)
	}
	var notes []string
	if e.AllocID != "" {
		notes = append(notes, "allocation "+c.id(e.AllocID)+" on "+e.NodeName)
	}
	if e.Version != nil && (e.AllocID != "" || e.Kind == history.KindRun) {
		notes = append(notes, fmt.Sprint("version ", *e.Version))
	}
	if e.Repeats > 0 {
		notes = append(notes, fmt.Sprintf("and %d more like it until %s", e.Repeats, time.Unix(0, e.LastTime).Format(time.TimeOnly)))
	}
	return text + remarks(notes)
}

func notifyTest(c *call) func() error {
	return func() error {
		results, err := put[[]history.Delivery](c, withQuery(route("notify/test"), "receiver", c.arg(0)), nil)
		for _, result := range results {
			if result.Failure == "" {
				c.printf("%s: delivered", result.Receiver)
			} else {
				c.printf("%s: not delivered: %s", result.Receiver, result.Failure)
				err = exitCode(1)
			}
		}
		return err
	}
}

func notifyList(c *call) func() error {
	c.formatFlags()
	return func() error {
		c.inAllUnlessNamed()
		alerts, err := get[[]history.Alert](c, route("alerts"))
		const none = "No alerts in the last week. There are none without a notify block: \"notify test\" shows whether there is one"
		return showList(c, alerts, err, none, "ID|Began|Ended|Told|What", func(a history.Alert) row {
			var told []string
			for _, d := range a.Deliveries {
				if d.Failure != "" {
					told = append(told, d.Receiver+" (failing: "+d.Failure+")")
				} else if d.Told == "" {
					told = append(told, d.Receiver+" (not yet)")
				} else {
					told = append(told, d.Receiver)
				}
			}
			return row{model.ShortID(a.ID), stampNanos(a.StartedAt), cmp.Or(stampNanos(a.EndedAt), "not yet"), told, a.Title}
		})
	}
}
