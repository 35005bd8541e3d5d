package route

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// fixed is headers to set. An empty value removes one.
type fixed map[string]string

func (f fixed) apply(header http.Header) {
	for name, value := range f {
		if value == "" {
			header.Del(name)
		} else {
			header.Set(name, value)
		}
	}
}

// CheckHeader refuses a header that cannot be sent, or that says how a message is framed.
func CheckHeader(name, value string) error {
	framing := []string{"Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || slices.Contains(framing, http.CanonicalHeaderKey(name)) {
		return fmt.Errorf("the header %.100q cannot be set to %.100q", name, value)
	}
	return nil
}

// headers is Traefik's middleware of that name.
func headers(o reader) (Step, error) {
	request, response := fixed{}, securityHeaders(o)
	for key, value := range o {
		section, name, _ := strings.Cut(key, ".")
		target := map[string]fixed{"customrequestheaders": request, "customresponseheaders": response}[section]
		if target == nil {
			continue
		}
		if err := CheckHeader(name, value); err != nil {
			return Step{}, err
		}
		target[name] = o.take(key)
	}
	strict, always := strictTransport(o)
	shares := crossOriginOf(o)
	return Step{
		Before: func(w http.ResponseWriter, q *Request) bool {
			request.apply(q.Header)
			if host := request["host"]; host != "" {
				q.Request.Host = host
			}
			return shares.preflight(w, q)
		},
		After: func(header http.Header, q *Request) {
			response.apply(header)
			shares.allow(header, q)
			if strict != "" && (always || q.Secure) {
				header.Set("Strict-Transport-Security", strict)
			}
		},
	}, nil
}

func securityHeaders(o reader) fixed {
	found := fixed{}
	for key, header := range map[string][2]string{
		"framedeny": {"x-frame-options", "DENY"}, "contenttypenosniff": {"x-content-type-options", "nosniff"},
		"browserxssfilter": {"x-xss-protection", "1; mode=block"},
	} {
		if isTrue(o.take(key)) {
			found[header[0]] = header[1]
		}
	}
	for key, name := range map[string]string{
		"customframeoptionsvalue": "x-frame-options", "custombrowserxssvalue": "x-xss-protection", "referrerpolicy": "referrer-policy",
		"contentsecuritypolicy": "content-security-policy", "permissionspolicy": "permissions-policy", "featurepolicy": "feature-policy",
	} {
		if value := o.take(key); value != "" {
			found[name] = value
		}
	}
	return found
}

func strictTransport(o reader) (value string, always bool) {
	seconds, _ := strconv.Atoi(o.take("stsseconds"))
	value = "max-age=" + strconv.Itoa(seconds)
	if isTrue(o.take("stsincludesubdomains")) {
		value += "; includeSubDomains"
	}
	if isTrue(o.take("stspreload")) {
		value += "; preload"
	}
	always = isTrue(o.take("forcestsheader"))
	if seconds <= 0 {
		return "", false
	}
	return value, always
}

// crossOrigin is the sites whose pages may read the answers.
type crossOrigin struct {
	origins             []string
	answers, preflights fixed
}

func crossOriginOf(o reader) crossOrigin {
	c := crossOrigin{origins: listOf(o.take("accesscontrolalloworiginlist")), answers: fixed{}}
	o.take("addvaryheader") // it is always added
	if isTrue(o.take("accesscontrolallowcredentials")) {
		c.answers["Access-Control-Allow-Credentials"] = "true"
	}
	c.answers["Access-Control-Expose-Headers"] = o.take("accesscontrolexposeheaders")
	c.preflights = fixed{
		"Access-Control-Allow-Methods": o.take("accesscontrolallowmethods"), "Access-Control-Max-Age": o.take("accesscontrolmaxage"),
		"Access-Control-Allow-Headers": o.take("accesscontrolallowheaders"),
	}
	return c
}

func (c crossOrigin) allow(header http.Header, q *Request) {
	if len(c.origins) == 0 {
		return
	}
	header.Add("Vary", "Origin")
	for _, origin := range c.origins {
		if origin == "*" || origin == q.Header.Get("Origin") {
			header.Set("Access-Control-Allow-Origin", origin)
			c.answers.apply(header)
			return
		}
	}
}

func (c crossOrigin) preflight(w http.ResponseWriter, q *Request) (answered bool) {
	if len(c.origins) == 0 || q.Method != http.MethodOptions || q.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	c.allow(w.Header(), q)
	c.preflights.apply(w.Header())
	w.WriteHeader(http.StatusOK)
	return true
}
