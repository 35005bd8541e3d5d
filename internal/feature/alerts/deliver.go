package alerts

import (
	"context"
	"maps"
	"time"

	"caravan/internal/base/webhook"
	"caravan/internal/model/history"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

const (
	longestRetryPause = time.Minute
	// giveUpAfter is how long after its end an incident is still told of.
	giveUpAfter = 24 * time.Hour
	// Alertmanager takes an alert for over unless it is repeated, and passes it on only once.
	repeatEvery, repeatLasts = 10 * time.Minute, time.Hour
)

// courier tells one receiver, so that a slow one holds up no other.
type courier struct {
	server *server.Server
	config *config.Notify
	// toldAt is when each firing alert was last posted, as far as this leader knows.
	toldAt map[string]time.Time
}

func newCourier(s *server.Server, n *config.Notify) *courier {
	return &courier{server: s, config: n, toldAt: map[string]time.Time{}}
}

func (c *courier) run(ctx context.Context) {
	for pause := time.Second; ctx.Err() == nil; {
		watch := c.server.Store.Watch()
		err := c.round(ctx, watch)
		if err != nil {
			sleep(ctx, max(pause, webhook.RetryAfter(err)))
			pause = min(2*pause, longestRetryPause)
			continue
		}
		pause = time.Second
		waiting, cancel := context.WithTimeout(ctx, repeatEvery/10)
		_ = c.server.Store.Wait(waiting, watch) // either way, there may be work
		cancel()
	}
}

// round posts what is due, oldest first, and returns the last failure. One alert that is refused does not keep the others back.
func (c *courier) round(ctx context.Context, r store.Reader) (failure error) {
	maps.DeleteFunc(c.toldAt, func(id string, _ time.Time) bool { return Alerts.Get(r, id) == nil })
	blocked := map[history.JobName]bool{} // so that a job's incidents keep their order
	for a := range byAge.All(r) {
		status, job := c.due(a), history.JobName{Namespace: a.Namespace, ID: a.JobID}
		if status == "" || a.JobID != "" && blocked[job] {
			continue
		}
		err := post(ctx, c.config, c.server.Config(), a, status)
		if err == nil && status == history.Firing && c.ends(a) {
			c.note(ctx, a, status, nil)
			status, err = history.Resolved, post(ctx, c.config, c.server.Config(), a, history.Resolved)
		}
		c.note(ctx, a, status, err)
		if err != nil {
			failure, blocked[job] = err, true
		}
		if err != nil && !webhook.IsRefusedAlone(err) {
			break
		}
	}
	return failure
}

// ends reports whether the receiver is to hear of an alert's end.
func (c *courier) ends(a *history.Alert) bool {
	return a.Status == history.Resolved && (!a.Quiet || c.config.Format == config.FormatAlertmanager)
}

// due returns the status that the receiver is to be told next, or "".
func (c *courier) due(a *history.Alert) string {
	d := deliveryTo(a, c.config.Name)
	switch {
	case d == nil || d.Told == history.Resolved || a.Status == history.Resolved && time.Since(time.Unix(0, a.EndedAt)) > giveUpAfter:
		return ""
	case d.Told == "":
		return history.Firing
	case c.ends(a):
		return history.Resolved
	case a.Status == history.Resolved || c.config.Format != config.FormatAlertmanager:
		return ""
	}
	if c.toldAt[a.ID].IsZero() {
		c.toldAt[a.ID] = time.Now()
	}
	if time.Since(c.toldAt[a.ID]) >= repeatEvery {
		return history.Firing
	}
	return ""
}

// note stores how a post went, if that is news.
func (c *courier) note(ctx context.Context, a *history.Alert, status string, failure error) {
	was := *deliveryTo(a, c.config.Name)
	if failure == nil {
		c.toldAt[a.ID] = time.Now()
	}
	if ctx.Err() != nil || failure != nil && was.Failure != "" || failure == nil && was.Failure == "" && was.Told == status {
		return
	}
	if failure != nil {
		c.server.Logger().Warn("an alert was not delivered; still trying", "notify", c.config.Name, "error", failure)
	}
	_, _ = c.server.Write(ctx, func(tx *store.Txn) error { // a failure ends the term, and the next leader posts it again
		amend(tx, a.ID, func(a *history.Alert) {
			d := deliveryTo(a, c.config.Name)
			if failure != nil {
				d.Failure = failure.Error()
			} else {
				d.Told, d.Failure = status, ""
			}
		})
		return nil
	})
}

func post(ctx context.Context, n *config.Notify, agent *config.Agent, a *history.Alert, status string) error {
	receiver, err := webhook.New(n.URL, n.Headers, n.CAFile)
	if err != nil {
		return err
	}
	defer receiver.Close()
	body, err := encode(n.Format, messageFor(n, agent.Region, a, status), time.Now())
	if err != nil {
		return err
	}
	return receiver.Post(ctx, "application/json", body, map[string]string{"Idempotency-Key": a.ID + "-" + status})
}
