package events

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
	"caravan/internal/feature"
	"caravan/internal/httpapi"
)

const eventHeartbeat = 30 * time.Second

func (s *stream) routes(all feature.Set) []httpapi.Route {
	for _, f := range all {
		s.topics = append(s.topics, f.Topics...)
	}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/event/stream", Permission: httpapi.Checked(s.maySubscribe),
			Handle: s.streamEvents, Traits: httpapi.Stream,
			Summary: "Streams changes by topic, as lines of JSON.",
			Query:   []string{"index", "payloads", "topic"},
		},
	}
}

// topicsOf returns the keys that are asked for, by topic. Either may be "*".
func topicsOf(c *httpapi.Call) (map[string][]string, error) {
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

func (s *stream) maySubscribe(c *httpapi.Call) error {
	topics, err := topicsOf(c)
	for topic := range topics {
		if !s.topics.mayFollow(c.Who, topic, c.Namespace()) {
			return httpapi.Needs("the right to read the topic %s in namespace %q", topic, c.Namespace())
		}
	}
	return err
}

func (s *stream) wantsEvent(c *httpapi.Call, topics map[string][]string, e Event) bool {
	asked := slices.ContainsFunc(slices.Concat(topics["*"], topics[e.Topic]), func(key string) bool {
		return key == "*" || key == e.Key || slices.Contains(e.FilterKeys, key)
	})
	inScope := e.Namespace == "" || c.Namespace() == httpapi.AllNamespaces || c.Namespace() == e.Namespace
	return asked && inScope && s.topics.maySee(c.Who, e)
}

func (s *stream) streamEvents(c *httpapi.Call) (any, error) {
	topics, err := topicsOf(c)
	if err != nil {
		return nil, err
	}
	index := c.State.Index() + 1
	if c.Query.Get("index") != "next" {
		index, _ = c.Uint("index")
	}
	if c.QueryError() != nil {
		return nil, fault.Invalid("Unable to parse index: %q is neither a whole number nor \"next\"", c.Query.Get("index"))
	}
	payloads := c.Bool("payloads", true)
	if c.QueryError() != nil {
		return nil, c.QueryError()
	}
	subscription, err := s.broker.Subscribe(index, s.topics)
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
		var batch []Event
		batch, err = subscription.Next(wait)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			nextBeat, err = time.Now().Add(eventHeartbeat), lines.Encode(struct{}{})
		}
		batch = slices.DeleteFunc(batch, func(e Event) bool { return !s.wantsEvent(c, topics, e) })
		if len(batch) > 0 && !c.StillAllowed() {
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
	if errors.Is(err, ErrBehind) {
		_, _ = c.Writer.Write([]byte(err.Error()))
	}
	return nil, nil
}

// writeEvents writes the line for the events of one index, an event at a time.
func writeEvents(w io.Writer, batch []Event) error {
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
