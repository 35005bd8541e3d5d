package registrar

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"caravan/internal/link"
	"caravan/internal/node/external"
	"caravan/internal/spec/config"
)

const (
	memoryName = "consul-logins"
	// A token keeps the rights that its login gave, so a refused one is replaced, but no sooner than this.
	refusedPause = 30 * time.Second
	// unknownPause is the same for one that Consul does not know, perhaps only not yet.
	unknownPause = 5 * time.Second
)

// Signer has the servers sign a service's identity.
type Signer interface {
	SignIdentity(context.Context, link.IdentityRequest) (link.Identity, error)
}

// Memory keeps secrets for the next agent.
type Memory interface {
	Keep(name string, value any) error
	Recall(name string, into any) bool
}

// login is the token of one service.
type login struct {
	Token, AllocID, Namespace string
	Began                     time.Time
	// Due is when to replace it, and Ends when it expires. Zero is never.
	Due, Ends time.Time
	// Replaces is the token that Consul's agent holds for the service, until it is given this one.
	Replaces string
	Accepted bool
}

// ledger is every token that has not been given back.
type ledger struct {
	Held  map[string]login // by the service's ID
	Spent []string
}

// logins holds the tokens of the services that log in by their identities.
type logins struct {
	ledger
	consul *external.Client
	config config.Consul
	signer Signer
	memory Memory
	log    *slog.Logger
}

func recallLogins(consul *external.Client, c config.Consul, signer Signer, memory Memory, log *slog.Logger) *logins {
	l := &logins{consul: consul, config: c, signer: signer, memory: memory, log: log}
	if !memory.Recall(memoryName, &l.ledger) || l.Held == nil {
		l.Held = map[string]login{}
	}
	return l
}

func (l *logins) keep() {
	if err := l.memory.Keep(memoryName, &l.ledger); err != nil {
		l.log.Warn("the services' Consul tokens are not noted, so after a restart the agent cannot give them back", "error", err)
	}
}

func hasCome(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

// tokenFor returns a service's token, or "" if it has no identity and the agent's serves.
// isNew says that the service has not been registered with it.
func (l *logins) tokenFor(ctx context.Context, allocID string, s Service) (token string, isNew bool, err error) {
	request := link.IdentityRequest{AllocID: allocID, Task: s.Task, Service: s.Name, Name: "consul-service_" + s.Name}
	old := l.Held[s.ID]
	switch {
	case old.Token != "" && !hasCome(old.Due):
		return old.Token, !old.Accepted, nil
	case s.Identity != nil:
		request.Audience, request.TTL = s.Identity.Audience, s.Identity.TTL
	case l.config.ServiceIdentity != nil:
		request.Audience, request.TTL = l.config.ServiceIdentity.Audience, l.config.ServiceIdentity.TTL
	default:
		return "", old.Token != "", nil
	}
	next, err := l.logIn(ctx, request, s.Namespace)
	if err != nil && old.Accepted && !hasCome(old.Ends) {
		return old.Token, false, nil // it serves until the next try
	} else if err != nil {
		return "", false, err
	}
	next.Replaces = old.Token
	if !old.Accepted {
		next.Replaces = old.Replaces
		l.spend(old.Token)
	}
	l.Held[s.ID] = next
	l.keep()
	return next.Token, true, nil
}

func (l *logins) logIn(ctx context.Context, request link.IdentityRequest, namespace string) (login, error) {
	signing, cancel := context.WithTimeout(ctx, max(l.config.Timeout, time.Second))
	defer cancel()
	signed, err := l.signer.SignIdentity(signing, request)
	if err != nil {
		return login{}, err
	}
	made := login{AllocID: request.AllocID, Namespace: namespace, Began: time.Now()}
	made.Token, made.Ends, err = external.ConsulLogin(ctx, l.consul.With("X-Consul-Namespace", namespace), l.config.ServiceAuthMethod,
		signed.JWT)
	if !made.Ends.IsZero() {
		made.Due = made.Began.Add(max(made.Ends.Sub(made.Began)/2, retryAfter))
	}
	return made, err
}

// used notes how a request with a service's token went.
func (l *logins) used(id string, err error) {
	held, ok := l.Held[id]
	switch {
	case !ok:
		return
	case err == nil && !held.Accepted:
		l.spend(held.Replaces)
		held.Accepted, held.Replaces = true, ""
		defer l.keep()
	case external.TokenGone(err):
		held.Due = earliest(held.Due, held.Began.Add(unknownPause))
	case external.Status(err) == http.StatusForbidden:
		held.Due = earliest(held.Due, held.Began.Add(refusedPause))
	}
	l.Held[id] = held
}

func earliest(due, other time.Time) time.Time {
	if due.IsZero() || other.Before(due) {
		return other
	}
	return due
}

// release ends a service's login.
func (l *logins) release(id string) {
	if held, ok := l.Held[id]; ok {
		l.spend(held.Token)
		l.spend(held.Replaces)
		delete(l.Held, id)
		l.keep()
	}
}

func (l *logins) spend(token string) {
	if token != "" {
		l.Spent = append(l.Spent, token)
	}
}

// giveBack logs the spent tokens out, and keeps for later those that it cannot.
func (l *logins) giveBack(ctx context.Context) (err error) {
	if len(l.Spent) == 0 {
		return nil
	}
	defer l.keep()
	ctx, cancel := context.WithTimeout(ctx, max(l.config.Timeout, time.Second))
	defer cancel()
	l.Spent = slices.DeleteFunc(l.Spent, func(token string) bool {
		_, failure := l.consul.WithToken(token).Do(ctx, http.MethodPost, "/v1/acl/logout", nil, nil, nil)
		if failure == nil || external.Refused(failure) {
			return true
		}
		err = failure
		return false
	})
	return err
}

// nextDue returns how long it is until a token has to be replaced, or longest if that is sooner.
func (l *logins) nextDue(longest time.Duration) time.Duration {
	for _, held := range l.Held {
		if !held.Due.IsZero() {
			longest = min(longest, max(time.Until(held.Due), retryAfter))
		}
	}
	return longest
}
