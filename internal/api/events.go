package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/server/events"
	"caravan/internal/spec/acl"
)

const eventHeartbeat = 30 * time.Second

func eventRoutes() []Route {
	return []Route{{Method: Get, Path: "/v1/event/stream", Permission: Checked(maySubscribe), Handle: streamEvents, Traits: Stream}}
}

// topicsOf returns the keys that are asked for, by topic. Either may be "*".
func topicsOf(c *Call) (map[string][]string, error) {
	topics := map[string][]string{}
	for _, asked := range c.Query["topic"] {
		topic, key, keyed := strings.Cut(asked, ":")
		if strings.Contains(key, ":") {
			return nil, fault.Invalid("Invalid topic query: error parsing topics: Invalid key value pair for topic, topic: %s", asked)
		}
		if !keyed {
			key = "*"
		}
		topics[topic] = append(topics[topic], key)
	}
	if len(topics) == 0 {
		topics["*"] = []string{"*"}
	}
	return topics, nil
}

// mayFollow reports whether the caller may see a topic's events in a namespace, or in any for "*".
func mayFollow(c *Call, topic, namespace string) bool {
	holds := func(capability acl.Capability) bool {
		return c.Who.Namespace(namespace, capability) || namespace == AllNamespaces && c.Who.SomeNamespace(capability)
	}
	switch topic {
	case events.TopicJob, events.TopicAllocation, events.TopicDeployment, events.TopicEvaluation, events.TopicService:
		return holds(acl.ReadJob)
	case events.TopicHostVolume:
		return holds(acl.HostVolumeRead)
	case events.TopicNode:
		return c.Who.Node(acl.Read)
	case events.TopicNodePool:
		return c.Who.SomeNodePool()
	case "*":
		return holds(acl.ReadJob) || namespace == AllNamespaces && c.Who.Node(acl.Read)
	}
	return c.Who.IsManagement()
}

func maySubscribe(c *Call) error {
	topics, err := topicsOf(c)
	for topic := range topics {
		if !mayFollow(c, topic, c.Namespace()) {
			return Deny("the right to read the topic %s in namespace %q", topic, c.Namespace())
		}
	}
	return err
}

func wantsEvent(c *Call, topics map[string][]string, e events.Event) bool {
	asked := slices.ContainsFunc(slices.Concat(topics["*"], topics[e.Topic]), func(key string) bool {
		return key == "*" || key == e.Key || slices.Contains(e.FilterKeys, key)
	})
	inScope := e.Namespace == "" || c.Namespace() == AllNamespaces || c.Namespace() == e.Namespace
	return asked && inScope && mayFollow(c, e.Topic, e.Namespace) && (e.Topic != events.TopicNodePool || c.Who.NodePool(e.Key, acl.Read))
}

func streamEvents(c *Call) (any, error) {
	topics, err := topicsOf(c)
	if err != nil {
		return nil, err
	}
	index := c.State.Index() + 1
	if c.Query.Get("index") != "next" {
		index, _ = c.Uint("index")
	}
	if c.badQuery != nil {
		return nil, fault.Invalid("Unable to parse index: %q is neither a whole number nor \"next\"", c.Query.Get("index"))
	}
	payloads := c.Bool("payloads", true)
	if c.badQuery != nil {
		return nil, c.badQuery
	}
	subscription, err := c.Server.Events.Subscribe(index)
	if err != nil {
		return nil, fault.New(http.StatusTooManyRequests, "%w", err)
	}
	defer subscription.Close()
	c.Writer.Header().Set("Content-Type", "application/json")
	c.Writer.Header().Set("Cache-Control", "no-cache")
	lines, nextBeat := json.NewEncoder(c.Writer), time.Now()
	if missed := subscription.MissedThrough; missed > 0 {
		err = lines.Encode(struct{ MissedThrough uint64 }{missed}) // Nomad's clients take it for a heartbeat
	}
	for err == nil {
		wait, cancel := context.WithDeadline(c.Context(), nextBeat)
		var batch []events.Event
		batch, err = subscription.Next(wait)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			nextBeat, err = time.Now().Add(eventHeartbeat), lines.Encode(struct{}{})
		}
		batch = slices.DeleteFunc(batch, func(e events.Event) bool { return !wantsEvent(c, topics, e) })
		if len(batch) > 0 && !c.stillAllowed() {
			break
		}
		for i := 0; i < len(batch) && !payloads; i++ {
			batch[i].Payload = nil
		}
		for len(batch) > 0 && err == nil {
			n := 1
			for n < len(batch) && batch[n].Index == batch[0].Index {
				n++
			}
			batch, err = batch[n:], writeEvents(c.Writer, batch[:n])
		}
		if err == nil {
			err = http.NewResponseController(c.Writer).Flush()
		}
	}
	if errors.Is(err, events.ErrBehind) {
		_, _ = c.Writer.Write([]byte(err.Error()))
	}
	return nil, nil
}

// writeEvents writes the line for the events of one index, an event at a time.
func writeEvents(w io.Writer, batch []events.Event) error {
	before := fmt.Sprintf(`{"Index":%d,"Events":[`, batch[0].Index)
	for _, event := range batch {
		encoded, err := event.Encode()
		if err == nil {
			_, err = io.WriteString(w, before)
		}
		if err == nil {
			_, err = w.Write(encoded.Data)
		}
		runtime.KeepAlive(encoded)
		if err != nil {
			return err
		}
		before = ","
	}
	_, err := io.WriteString(w, "]}\n")
	return err
}

// stillAllowed judges the call again, so that nothing written after a revocation is sent.
func (c *Call) stillAllowed() bool {
	probe := *c
	return !c.Config.ACL.Enabled || probe.gate() == nil && probe.Who.Equal(c.Who.Rights)
}
