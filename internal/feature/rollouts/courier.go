package rollouts

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"caravan/internal/feature/jobs"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
)

const (
	deliveryTimeout = 30 * time.Second
	longestPause    = time.Minute
	// giveUpAfter ends the tries at a region that answers, and refuses.
	giveUpAfter = 24 * time.Hour
	// atOnce bounds the requests in flight to one region.
	atOnce = 8
)

// courier sends what other regions are owed, until they have taken it.
type courier struct {
	server *server.Server

	mu    sync.Mutex
	tries map[tryKey]*try
}

type tryKey = silence

// try is how one delivery has fared in this term.
type try struct {
	busy         bool
	next         time.Time
	refusedSince time.Time
}

func (c *courier) run(ctx context.Context) {
	for ctx.Err() == nil {
		watch := c.server.Store.Watch()
		owed := jobs.Deliveries.List(watch)
		c.dispatch(ctx, owed)
		wait, cancel := context.WithCancel(ctx)
		if len(owed) > 0 {
			time.AfterFunc(askEvery, cancel)
		}
		_ = c.server.Store.Wait(wait, watch) // either way, look again
		cancel()
	}
}

func (c *courier) dispatch(ctx context.Context, owed []*model.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, inFlight := map[tryKey]*try{}, map[string]int{}
	for key, t := range c.tries {
		if t.busy {
			inFlight[key.region]++
		}
	}
	for _, d := range owed {
		key := tryKey{jobKey{d.Namespace, d.JobID}, d.Stamp, d.Region}
		t := cmp.Or(c.tries[key], &try{})
		kept[key] = t
		if !t.busy && !time.Now().Before(t.next) && inFlight[d.Region] < atOnce {
			t.busy = true
			inFlight[d.Region]++
			go c.deliver(ctx, d, t)
		}
	}
	c.tries = kept
}

func (c *courier) deliver(ctx context.Context, d *model.Delivery, t *try) {
	err := c.send(ctx, d)
	refused := err != nil && !region.IsOutOfReach(err)
	c.mu.Lock()
	if !refused {
		t.refusedSince = time.Time{}
	} else if t.refusedSince.IsZero() {
		t.refusedSince = time.Now()
	}
	// A region that has just come back refuses until it has the namespace and the token, so the first tries are quick.
	refusedFor := time.Since(cmp.Or(t.refusedSince, time.Now()))
	t.next = time.Now().Add(min(longestPause, askEvery+refusedFor/4))
	c.mu.Unlock()
	if refusedFor > giveUpAfter {
		c.server.Logger().Error("gave up on a region of a multiregion job", "job", d.JobID, "region", d.Region, "error", err)
		err = nil
	}
	if err == nil || refused && err.Error() != d.Refusal {
		c.record(ctx, d, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.busy = false
}

// send uses the token of whoever asked, as it is now: one that has been revoked since delivers nothing.
func (c *courier) send(ctx context.Context, d *model.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	query, err := url.ParseQuery(d.Query)
	if err != nil {
		return err
	}
	request := region.Request{Method: http.MethodPut, Path: "/v1/jobs", Query: query, Body: d.Body}
	if len(d.Body) == 0 {
		request.Method, request.Path = http.MethodDelete, "/v1/job/"+url.PathEscape(d.JobID)
	}
	if d.AccessorID != "" {
		token := store.Tokens.Get(c.server.Store.State(), d.AccessorID)
		if token == nil {
			return errors.New("the token that asked is gone")
		}
		request.Token = token.SecretID
	}
	return c.server.Regions.Do(ctx, d.Region, request, nil)
}

func (c *courier) record(ctx context.Context, d *model.Delivery, refusal error) {
	// If this fails, it is delivered again, which changes nothing.
	_, _ = c.server.Write(ctx, func(tx *store.Txn) error {
		switch now := jobs.Deliveries.Get(tx, d.Namespace, d.JobID, d.Region); {
		case now == nil || now.Stamp != d.Stamp:
		case refusal == nil:
			jobs.Deliveries.Delete(tx, d.Namespace, d.JobID, d.Region)
		default:
			refused := *now
			refused.Refusal = refusal.Error()
			jobs.Deliveries.Put(tx, &refused)
		}
		return nil
	})
}
