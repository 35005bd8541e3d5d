package routes

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/feature/variables"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Certificate is a host name's, and how the getting of it stands.
type Certificate struct {
	Host string
	// Issuer is the wish.issuer that Chain came from.
	Issuer string
	Chain  []byte // PEM
	Key    model.Sealed
	// From and Until are the span in which Chain is valid.
	From, Until time.Time

	// Trying is the wish.issuer that was last asked, Tries how often with no success, and NextTry when it may be again.
	Trying  string
	Tries   int
	NextTry time.Time
	Failure string
}

func (c *Certificate) label() string { return "route certificate " + c.Host }

// wish is where a host name's certificate is to come from. With no source, none is wanted.
type wish struct {
	source string
	// issuer changes whenever another certificate is needed.
	issuer              string
	namespace, variable string
	acme                *route.ACME
}

// wishOf takes the most particular wish of the host name's routes.
func wishOf(r store.Reader, f fleet, host string) (best wish) {
	order := []string{"", route.CertificateCluster, route.CertificateACME, route.CertificateVariable}
	for each := range byHost.All(r, hostKey(host)) {
		if w := f.wishOf(each); slices.Index(order, w.source) > slices.Index(order, best.source) {
			best = w
		}
	}
	best.issuer = best.source
	if best.source == route.CertificateVariable {
		v := model.Val(variables.Variables.Get(r, best.namespace, best.variable))
		best.issuer = fmt.Sprint(best.source, " ", best.namespace, " ", best.variable, " ", v.ModifyIndex)
	} else if best.source == route.CertificateACME && best.acme != nil {
		best.issuer += " " + best.acme.Directory
	}
	return best
}

func (f fleet) wishOf(r *route.Route) wish {
	w, secure := wish{source: r.Certificate, namespace: r.Namespace, variable: r.Variable}, false
	for _, i := range f.serving(r) {
		secure, w.acme = secure || i.HTTPS != "", cmp.Or(w.acme, i.ACME)
	}
	switch unnamed := w.source == "" || w.source == route.CertificateAny; {
	case !secure || w.source == route.CertificateNone:
		return wish{}
	case unnamed && w.acme != nil && canOrder(w.acme, r.Host):
		w.source = route.CertificateACME
	case w.source == route.CertificateAny:
		w.source = route.CertificateCluster
	}
	return w
}

// canOrder reports whether an authority could check a host name over HTTP. Private names are not told to a public one.
func canOrder(acme *route.ACME, host string) bool {
	ending := host[strings.LastIndex(host, ".")+1:]
	_, notAddress := netip.ParseAddr(host)
	private := ending == host || slices.Contains([]string{"local", "internal", "lan", "home", "arpa", "consul", "nomad", "test", "invalid"}, ending)
	return host != "" && !route.IsWildcard(host) && notAddress != nil && ending != "localhost" &&
		(!private || acme.Directory != config.LetsEncrypt)
}

// dueAt returns when the next try for a wish is due. c may be nil.
func (c *Certificate) dueAt(w wish) (at time.Time, ever bool) {
	switch {
	case c == nil:
		return at, true
	case c.Issuer == w.issuer && w.source == route.CertificateVariable:
		return at, false
	case c.Issuer == w.issuer:
		at = c.Until.Add(-c.Until.Sub(c.From) / 3)
	}
	if c.Trying == w.issuer && c.NextTry.After(at) {
		at = c.NextTry
	}
	return at, true
}

// pauseAfter keeps within Let's Encrypt's five failures an hour.
func pauseAfter(tries int) time.Duration { return min(15*time.Second<<(2*min(tries-1, 4)), time.Hour) }

// certifier gets certificates while this server leads.
type certifier struct {
	server *server.Server
	// busy holds the host names whose try is under way, and turns bounds those that ask an authority.
	busy  sync.Map
	turns chan struct{}
	// signing is held while a signer is looked up, so that it is made once.
	signing sync.Mutex
}

func keepCertificates(ctx context.Context, s *server.Server) {
	c := &certifier{server: s, turns: make(chan struct{}, 4)}
	for ctx.Err() == nil {
		began, watch := time.Now(), s.Store.Watch()
		next := c.review(ctx, watch, began)
		time.Sleep(10 * time.Since(began))
		waiting, cancel := context.WithDeadline(ctx, next)
		_ = s.Store.Wait(waiting, watch)
		cancel()
	}
}

// review starts the tries that are due, removes what nobody wants, and returns when to look again.
func (c *certifier) review(ctx context.Context, r store.Reader, now time.Time) (next time.Time) {
	next = now.Add(time.Hour)
	f, wishes := fleetOf(r), map[string]wish{}
	for each := range Routes.All(r) {
		if _, known := wishes[each.Host]; !known {
			wishes[each.Host] = wishOf(r, f, each.Host)
		}
	}
	for host, w := range wishes {
		at, ever := Certificates.Get(r, hostKey(host)).dueAt(w)
		if w.source == "" || !ever {
			continue
		}
		if !at.After(now) {
			at = now.Add(5 * time.Second) // in case that the try writes nothing
			c.start(ctx, host, w)
		}
		if at.Before(next) {
			next = at
		}
	}
	for have := range Certificates.All(r) {
		// An ordered one is kept while it is valid, since authorities limit how often a name is ordered.
		if wishes[have.Host].source == "" && (!strings.HasPrefix(have.Issuer, route.CertificateACME) || now.After(have.Until)) {
			_, _ = c.server.Write(ctx, func(tx *store.Txn) error { // else the next review does
				Certificates.Delete(tx, hostKey(have.Host))
				return nil
			})
		}
	}
	return next
}

func (c *certifier) start(ctx context.Context, host string, w wish) {
	if _, busy := c.busy.LoadOrStore(host, true); busy {
		return
	}
	go func() {
		defer c.busy.Delete(host)
		if w.source == route.CertificateACME {
			c.turns <- struct{}{}
			defer func() { <-c.turns }()
		}
		if err := c.try(ctx, host, w); err != nil && ctx.Err() == nil {
			c.server.Logger().Warn("a route has no new certificate", "host", host, "error", err)
		}
	}()
}

func (c *certifier) amend(ctx context.Context, host string, change func(*store.Txn, *Certificate) error) error {
	_, err := c.server.Write(ctx, func(tx *store.Txn) error {
		row := model.Val(Certificates.Get(tx, hostKey(host)))
		row.Host = host
		if err := change(tx, &row); err != nil {
			return err
		}
		Certificates.Put(tx, &row)
		return nil
	})
	return err
}

// try notes the try before it is made, so that no crash or change of leader makes tries come faster.
func (c *certifier) try(ctx context.Context, host string, w wish) error {
	state := c.server.Store.State()
	at, ever := Certificates.Get(state, hostKey(host)).dueAt(w)
	if !ever || at.After(time.Now()) || wishOf(state, fleetOf(state), host).issuer != w.issuer {
		return nil // things have changed while it waited
	}
	err := c.amend(ctx, host, func(tx *store.Txn, row *Certificate) error {
		if row.Trying != w.issuer {
			row.Trying, row.Tries, row.Failure = w.issuer, 0, ""
		}
		if strings.HasPrefix(row.Issuer, route.CertificateVariable) && !strings.HasPrefix(row.Issuer, "variable "+w.namespace+" ") {
			row.Issuer, row.Chain, row.Key, row.Until = "", nil, model.Sealed{}, time.Time{} // it is another namespace's
		}
		row.Tries++
		row.NextTry = tx.Now().Add(pauseAfter(row.Tries))
		return nil
	})
	if err != nil {
		return err
	}
	pair, parsed, failure := c.obtain(ctx, host, w)
	err = c.amend(ctx, host, func(tx *store.Txn, row *Certificate) (err error) {
		if failure != nil {
			row.Failure = fmt.Sprintf("%.1000s", failure)
			return nil
		}
		*row = Certificate{Host: host, Issuer: w.issuer, Chain: pair.Chain, From: parsed.Leaf.NotBefore, Until: parsed.Leaf.NotAfter}
		row.Trying, row.NextTry = w.issuer, tx.Now().Add(pauseAfter(1)) // however short its life
		row.Key, err = c.server.Keys.Seal(tx, row.label(), pair.Key)
		return err
	})
	return cmp.Or(failure, err)
}

func (c *certifier) obtain(ctx context.Context, host string, w wish) (pair route.KeyPair, parsed tls.Certificate, err error) {
	switch w.source {
	case route.CertificateACME:
		pair, err = c.order(ctx, host, w.acme)
	case route.CertificateCluster:
		pair, err = c.sign(ctx, host)
	default:
		pair, err = c.fromVariable(w)
	}
	if err != nil {
		return pair, parsed, err
	}
	parsed, err = tls.X509KeyPair(pair.Chain, pair.Key)
	if err == nil && host != "" {
		err = parsed.Leaf.VerifyHostname(strings.Replace(host, "*", "any-name", 1))
	}
	if err != nil && w.source == route.CertificateVariable {
		err = fmt.Errorf("the variable %s: %w", w.variable, err)
	}
	return pair, parsed, err
}

func (c *certifier) fromVariable(w wish) (route.KeyPair, error) {
	items, err := variables.Items(c.server.Store.State(), c.server.Keys, w.namespace, w.variable)
	if err == nil && (items["certificate"] == "" || items["key"] == "") {
		err = fmt.Errorf(`the variable %s needs the items "certificate" and "key", in PEM`, w.variable)
	}
	return route.KeyPair{Chain: []byte(items["certificate"]), Key: []byte(items["key"])}, err
}

func reseal(tx *store.Txn, keys *keyring.Keyring) (err error) {
	for _, stored := range Certificates.List(tx) {
		if row := *stored; row.Chain != nil {
			row.Key, err = keys.Reseal(tx, row.label(), row.Key)
			if err != nil {
				return err
			}
			Certificates.Put(tx, &row)
		}
	}
	for _, stored := range Signers.List(tx) {
		row := *stored
		row.Key, err = keys.Reseal(tx, row.label(), row.Key)
		if err != nil {
			return err
		}
		Signers.Put(tx, &row)
	}
	return nil
}

func resealBeforeRemoval(tx *store.Txn, keys *keyring.Keyring, _ string, _ bool) error {
	return reseal(tx, keys)
}

func certificateMetrics(state *store.State, emit server.Emit) {
	for c := range Certificates.All(state) {
		if r := byHost.First(state, hostKey(c.Host)); r != nil && c.Chain != nil {
			emit("caravan.ingress.certificate_expiry_seconds", time.Until(c.Until).Seconds(), "namespace", r.Namespace, "site", c.Host)
		}
	}
}
