package proxy

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"caravan/internal/model/route"
)

// Why a request reached no instance.
var (
	ErrNoInstance = errors.New("no instance is ready")
	// ErrDenied is for Options.Dial to return.
	ErrDenied = errors.New("denied by an intention")
	errBusy   = errors.New("too many requests are open or waiting")
)

// Options say how a service is reached.
type Options struct {
	Dial func(ctx context.Context, instance route.Instance) (net.Conn, error)
	// Wake is called, again and again, while a request waits for a service that sleeps. It must not block.
	Wake func()
	// Hold is how long a request waits for an instance, and WakeWithin the same where the service sleeps.
	Hold, WakeWithin time.Duration
	Stall            time.Duration
	// MaxActive bounds the requests that instances have, MaxWaiting those that are held, and MaxOpen both together. Zero is no limit.
	MaxActive, MaxWaiting, MaxOpen int
}

// Service is the instances of one service. It is safe for concurrent use.
type Service struct {
	options Options

	mu       sync.Mutex
	sleeps   bool
	backends map[backendKey]*backend // with those that are withdrawn and still busy
	choices  map[string]choice       // by route ID
	// changed is closed, and dropped, when a held request may get further.
	changed         chan struct{}
	active, waiting int
	load            meter
}

type backendKey struct {
	id, address, protocol string
	mesh                  bool
}

// backend is one instance. Its service's lock guards the fields that follow client.
type backend struct {
	route.Instance
	key    backendKey
	client *client

	active    int
	withdrawn bool
	// failures counts those in a row. Until restsUntil it is not tried.
	failures   int
	restsUntil time.Time
}

// choice is the instances of one route.
type choice struct{ settled, canaries []*backend }

// NewService returns one with no instances.
func NewService(options Options) *Service {
	now := time.Now()
	return &Service{options: options, backends: map[backendKey]*backend{}, load: meter{since: now, at: now}}
}

// Set replaces the instances. Those that go finish their open requests.
func (s *Service) Set(routes []route.Served, sleeps bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.backends {
		b.withdrawn = true
	}
	s.sleeps, s.choices = sleeps, map[string]choice{}
	for _, r := range routes {
		var c choice
		for _, instance := range r.Instances {
			b := s.backendOf(instance, r.Protocol)
			b.withdrawn = false
			// By tags, a canary has the routes that its own tags give it.
			if instance.Canary && r.Source == route.FromBlock {
				c.canaries = append(c.canaries, b)
			} else {
				c.settled = append(c.settled, b)
			}
		}
		s.choices[r.ID] = c
	}
	for _, b := range s.backends {
		s.retire(b)
	}
	s.signal()
}

func (s *Service) backendOf(instance route.Instance, protocol string) *backend {
	key := backendKey{instance.ID, instance.Address, protocol, instance.Mesh}
	if s.backends[key] == nil {
		dial := func(ctx context.Context) (net.Conn, error) { return s.options.Dial(ctx, instance) }
		s.backends[key] = &backend{Instance: instance, key: key, client: &client{dial: dial, protocol: protocol, address: instance.Address}}
	}
	return s.backends[key]
}

// retire closes the idle connections of a withdrawn instance, and forgets it once it has no request.
func (s *Service) retire(b *backend) {
	if !b.withdrawn {
		return
	}
	go b.client.closeIdle()
	if b.active == 0 {
		delete(s.backends, b.key)
	}
}

func (s *Service) signal() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Uses reports whether one of these instances is listed, or has a request open.
func (s *Service) Uses(ids []string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.backends {
		if slices.Contains(ids, key.id) {
			return true
		}
	}
	return false
}

// Empty reports whether it has no instance and no request.
func (s *Service) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.backends)+s.waiting == 0
}

// pick returns the least busy of a few instances that are not at rest, or nil.
func pick(from []*backend, now time.Time) (best *backend) {
	const compared = 8
	if len(from) == 0 {
		return nil
	}
	first, seen := rand.IntN(len(from)), 0
	for i := 0; i < len(from) && seen < compared; i++ {
		b := from[(first+i)%len(from)]
		if b.failures > 0 && now.Before(b.restsUntil) {
			continue
		}
		seen++
		if best == nil || b.active < best.active {
			best = b
		}
	}
	return best
}

// take returns an instance for one request, or nil. The lock is held.
func (s *Service) take(r *route.Route, now time.Time) *backend {
	if s.options.MaxActive > 0 && s.active >= s.options.MaxActive {
		return nil
	}
	c := s.choices[r.ID]
	first, second := c.settled, c.canaries
	if len(c.canaries) > 0 && rand.IntN(100) < r.CanaryShare {
		first, second = second, first
	}
	b := pick(first, now)
	if b == nil {
		b = pick(second, now)
	}
	if b != nil {
		s.load.advance(now, s.active)
		b.active++
		s.active++
	}
	return b
}

// maxHeld bounds the requests that wait for one service, where nothing else does.
const maxHeld = 10_000

// acquire waits for an instance, for a request that came at began. Release must follow.
func (s *Service) acquire(ctx context.Context, r *route.Route, began time.Time) (*backend, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load.used = true
	if s.options.MaxOpen > 0 && s.active+s.waiting >= s.options.MaxOpen {
		return nil, errBusy
	}
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 250*time.Millisecond) {
		now, patience := time.Now(), s.options.Hold
		if s.sleeps {
			patience = s.options.WakeWithin
		}
		if now.Sub(began) > patience {
			return nil, ErrNoInstance
		}
		if b := s.take(r, now); b != nil {
			return b, nil
		}
		if s.waiting >= maxHeld || s.options.MaxWaiting > 0 && s.waiting >= s.options.MaxWaiting {
			return nil, errBusy
		}
		c := s.choices[r.ID]
		if len(c.settled)+len(c.canaries) == 0 {
			pause = 250 * time.Millisecond // no rest will end
			if s.sleeps {
				s.options.Wake()
			}
		}
		if s.await(ctx, pause) {
			pause = 2 * time.Millisecond
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

// await lets go of the lock meanwhile.
func (s *Service) await(ctx context.Context, pause time.Duration) (signalled bool) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.waiting++
	s.mu.Unlock()
	select {
	case <-changed:
		signalled = true
	case <-time.After(pause):
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.waiting--
	return signalled
}

func (s *Service) release(b *backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load.advance(time.Now(), s.active)
	b.active--
	s.active--
	s.retire(b)
	if s.options.MaxActive > 0 {
		s.signal()
	}
}

// judge has an instance that failed rest: at first so briefly that one that is starting is used as soon as it listens.
func (s *Service) judge(b *backend, failed bool, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !failed {
		b.failures = 0
	} else if !now.Before(b.restsUntil) {
		b.failures++
		rest := min(time.Duration(b.failures)*2*time.Millisecond, time.Second)
		if took > time.Second { // it does not even refuse
			rest = 5 * time.Second
		}
		b.restsUntil = now.Add(rest)
	}
}

// meter sums the open requests over time.
type meter struct {
	since, at time.Time
	seconds   float64
	used      bool
}

func (m *meter) advance(now time.Time, active int) {
	m.seconds += float64(active) * now.Sub(m.at).Seconds()
	m.at = now
}

// Load returns the mean number of requests that instances had since it was last called, and whether any came or was open.
func (s *Service) Load() (inFlight float64, used bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.load.advance(now, s.active)
	last := s.load
	s.load = meter{since: now, at: now}
	return last.seconds / max(now.Sub(last.since).Seconds(), 1e-3), last.used || last.seconds > 0 || s.waiting > 0
}
