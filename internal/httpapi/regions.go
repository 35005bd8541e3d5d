package httpapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
)

// Headers that only servers set.
const (
	headerRegion    = "X-Caravan-Region"
	headerAuthority = "X-Caravan-To-Authority"
)

// Always is the Shared of a route that is only about what all regions share.
func Always(*Call) bool { return true }

// ForRegions answers what the servers of other regions pass on. Such a request has the rights of its token, and no more.
func (a *API) ForRegions() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := region.Caller(r.Context())
		from := origin{
			address:    strings.TrimSpace(r.Header.Get(link.HeaderOrigin) + " via region " + caller),
			needsToken: r.Header.Get(headerNeedsToken) != "",
		}
		from.readRegion(caller, r.Header)
		if id := r.Header.Get(link.HeaderRequestID); id != "" {
			from.requestID = "region " + caller + "/" + id
		}
		dropInternalHeaders(r)
		a.serve(w, r, from)
	})
}

func flag(isSet bool) string {
	if isSet {
		return "1"
	}
	return ""
}

func (o *origin) readRegion(name string, header http.Header) {
	o.region, o.toAuthority, o.ownAccord = name, header.Get(headerAuthority) != "", header.Get(region.HeaderOwnAccord) != ""
}

// ByRegionItself reports whether another region's server has made the request up. It still has only the rights of its token.
func (c *Call) ByRegionItself() bool { return c.origin.ownAccord }

// FromRegion names the other region whose server sent the request, or is "".
func (c *Call) FromRegion() string { return c.origin.region }

// isForOtherRegion leaves out what concerns the very agent that is asked, whichever region a client names by default.
func (c *Call) isForOtherRegion() bool {
	name := c.Query.Get("region")
	if name == "" || name == c.Config.Region {
		return false
	}
	return !c.Route.has(Local) || c.Query.Get("node_id")+c.Query.Get("server_id") != ""
}

// PassToRegion has another region answer. A handler returns its error as it is.
func (c *Call) PassToRegion(name string) error {
	switch {
	case c.origin.as != "":
		return fault.Invalid("a node and its tasks' templates speak only to their own region, and this request is for %.64q", name)
	case c.Server == nil:
		return c.proxy(c.API.Link.Transport(), "caravan")
	case c.origin.region != "":
		return fault.Failed("No path to region %.64q: region %q sent the request to region %q", name, c.origin.region, c.Config.Region)
	}
	return c.sendToRegion(name)
}

func (c *Call) sendToRegion(name string) error {
	c.ticket.pause()
	c.Query.Set("region", name)
	c.Request = c.Request.Clone(c.Context())
	c.Request.URL.RawQuery = c.Query.Encode()
	c.origin.requestID = cmp.Or(c.origin.requestID, model.NewID())
	regions := c.Server.Regions
	return regions.With(c.Context(), name, func(addr string) error {
		if c.Route.has(Stream | Upload | ToNode) {
			return c.proxy(regions.Transport(), addr)
		}
		return c.relay(c.Context(), regions.Transport(), addr)
	})
}

func (c *Call) isForAuthority() bool {
	if c.Route.Shared == nil || c.Server.IsAuthority() {
		return false
	}
	c.State = c.Server.Store.Watch()
	return c.Route.Shared(c)
}

// passToAuthority has the authoritative region answer, and fetches what that changed before the caller hears of it.
func (c *Call) passToAuthority() error {
	authority, own := c.Server.Authority(), c.Config.Region
	if c.origin.toAuthority {
		return fault.Failed("region %q takes region %q for the authoritative one, and that takes %q: give all the same authoritative_region",
			c.origin.region, own, authority)
	}
	token := store.TokensBySecret.Get(c.State, store.Digest(tokenOf(c.Request)))
	if token != nil && !token.Global && !c.Route.Permission.public {
		return Needs("a global token: it is for the authoritative region %q, and this token is local to %q", authority, own)
	}
	if err := c.settleCondition(); err != nil {
		return err
	}
	caller, held := c.Writer, &bufferedResponse{header: http.Header{}}
	c.Writer, c.origin.toAuthority = held, true
	err := c.sendToRegion(authority)
	c.Writer = caller
	if !errors.Is(err, errAnswered) {
		return fault.Failed("this is up to the authoritative region: %v", err)
	}
	if held.status == http.StatusOK && c.Route.needsLeader() {
		c.Server.Regions.CatchUp(c.Context())
	}
	maps.Copy(caller.Header(), held.header)
	caller.WriteHeader(held.status)
	_, _ = caller.Write(held.body.Bytes())
	return errAnswered
}

// AskRegion sends a request of a handler's own to another region, with the caller's token.
func (c *Call) AskRegion(ctx context.Context, name string, request region.Request, out any) error {
	request.Token, request.Header = tokenOf(c.Request), http.Header{}
	origin{address: c.origin.address, needsToken: c.origin.needsToken}.describe(request.Header)
	return c.Server.Regions.Do(ctx, name, request, out)
}

// Pause gives the turn to the caller's next request, before a handler waits for something other than the processor.
func (c *Call) Pause() { c.ticket.pause() }
