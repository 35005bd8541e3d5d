package route

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Middleware is a step on a request's way, under Traefik's names in lower case.
type Middleware struct {
	Kind    string
	Options map[string]string `json:",omitempty"`
}

// Step is a middleware, ready to run. Every field may be empty.
type Step struct {
	// Before may change the request. It reports whether it has answered in the service's place.
	Before func(w http.ResponseWriter, q *Request) (answered bool)
	// After changes the headers of the service's answer.
	After    func(header http.Header, q *Request)
	Compress bool
}

// reader gives out a middleware's options, and knows which nobody has asked for.
type reader map[string]string

func (r reader) take(key string) string {
	defer delete(r, key)
	return r[key]
}

// Compile refuses a kind or an option that is not implemented.
func (m Middleware) Compile() (step Step, err error) {
	o := reader{}
	maps.Copy(o, m.Options)
	switch m.Kind {
	case "stripprefix":
		o.take("forceslash") // a path always begins with one
		step.Before = stripPrefix(listOf(o.take("prefixes")))
	case "addprefix":
		prefix := o.take("prefix")
		step.Before = rewriting(func(path string) string { return prefix + path })
	case "replacepath":
		path := o.take("path")
		step.Before = rewriting(func(string) string { return path })
	case "replacepathregex":
		var pattern *regexp.Regexp
		pattern, err = regexp.Compile(o.take("regex"))
		replacement := o.take("replacement")
		step.Before = rewriting(func(path string) string { return pattern.ReplaceAllString(path, replacement) })
	case "redirectscheme":
		step.Before, err = redirectScheme(o.take("scheme"), o.take("port"), isTrue(o.take("permanent")))
	case "redirectregex":
		step.Before, err = redirectRegex(o.take("regex"), o.take("replacement"), isTrue(o.take("permanent")))
	case "redirect":
		step.Before, err = redirectTo(o.take("to"))
	case "ipallowlist", "ipwhitelist", "ipdenylist":
		step.Before, err = byAddress(listOf(o.take("sourcerange")), m.Kind != "ipdenylist")
	case "headers":
		step, err = headers(o)
	case "compress":
		step.Compress = true
	case "retry": // every route does
		o.take("attempts")
		o.take("initialinterval")
	default:
		return step, fmt.Errorf("%s is not implemented", m.Kind)
	}
	if len(o) > 0 {
		return step, fmt.Errorf("the option %s of %s is not implemented", slices.Min(slices.Collect(maps.Keys(o))), m.Kind)
	}
	return step, err
}

type before = func(http.ResponseWriter, *Request) bool

// SetPath gives the request another path, which is escaped.
func (q *Request) SetPath(escaped string) {
	if !strings.HasPrefix(escaped, "/") {
		escaped = "/" + escaped
	}
	plain, err := url.PathUnescape(escaped)
	if err != nil {
		plain = escaped
	}
	q.URL.Path, q.URL.RawPath = plain, escaped
}

func rewriting(change func(escaped string) string) before {
	return func(_ http.ResponseWriter, q *Request) bool {
		q.SetPath(change(q.URL.EscapedPath()))
		return false
	}
}

func stripPrefix(prefixes []string) before {
	return func(_ http.ResponseWriter, q *Request) bool {
		for _, prefix := range prefixes {
			plain, found := strings.CutPrefix(q.URL.Path, prefix)
			if !found {
				continue
			}
			rest, found := strings.CutPrefix(q.URL.EscapedPath(), prefix)
			if !found { // the prefix itself was escaped
				rest = (&url.URL{Path: plain}).EscapedPath()
			}
			q.SetPath(rest)
			// Else /api../x would become /../x.
			if slices.Contains(strings.Split(q.URL.Path, "/"), "..") {
				q.SetPath("/")
			}
			q.Header.Set("X-Forwarded-Prefix", prefix)
			break
		}
		return false
	}
}

// Scheme returns the one that the caller used.
func (q *Request) Scheme() string {
	if q.Secure {
		return "https"
	}
	return "http"
}

// Redirect sends the caller elsewhere, and has it keep its method.
func Redirect(w http.ResponseWriter, q *Request, to string, permanent bool) {
	status := http.StatusTemporaryRedirect
	switch reads := q.Method == http.MethodGet || q.Method == http.MethodHead; {
	case reads && permanent:
		status = http.StatusMovedPermanently
	case reads:
		status = http.StatusFound
	case permanent:
		status = http.StatusPermanentRedirect
	}
	w.Header().Set("Location", to)
	w.WriteHeader(status)
}

// At returns the request's URL under another scheme and port.
func (q *Request) At(scheme, port string) string {
	host := strings.TrimSuffix(net.JoinHostPort(q.Host, port), ":")
	host = strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[scheme])
	return scheme + "://" + host + q.URL.RequestURI()
}

func redirectScheme(scheme, port string, permanent bool) (before, error) {
	if scheme != "http" && scheme != "https" {
		return nil, errors.New("scheme must be http or https")
	}
	return func(w http.ResponseWriter, q *Request) bool {
		if q.Scheme() != scheme {
			Redirect(w, q, q.At(scheme, port), permanent)
		}
		return q.Scheme() != scheme
	}, nil
}

func redirectRegex(text, replacement string, permanent bool) (before, error) {
	pattern, err := regexp.Compile(text)
	return func(w http.ResponseWriter, q *Request) bool {
		asked := q.Scheme() + "://" + q.Request.Host + q.URL.RequestURI()
		to := pattern.ReplaceAllString(asked, replacement)
		if to != asked {
			Redirect(w, q, to, permanent)
		}
		return to != asked
	}, err
}

// redirectTo is Fabio's "301,https://example.com$path".
func redirectTo(text string) (before, error) {
	code, to, _ := strings.Cut(text, ",")
	status, _ := strconv.Atoi(code)
	if status/100 != 3 || to == "" {
		return nil, errors.New("it must be a status from 300 to 399, a comma and a URL")
	}
	return func(w http.ResponseWriter, q *Request) bool {
		path := q.URL.RequestURI()
		w.Header().Set("Location", strings.NewReplacer("/$path", path, "$path", path, "$host", q.Host).Replace(to))
		w.WriteHeader(status)
		return true
	}, nil
}

func byAddress(ranges []string, allow bool) (before, error) {
	if len(ranges) == 0 {
		return nil, errors.New("it lists no address")
	}
	var subnets []netip.Prefix
	for _, text := range ranges {
		subnet, err := parseRange(text)
		if err != nil {
			return nil, err
		}
		subnets = append(subnets, subnet)
	}
	return func(w http.ResponseWriter, q *Request) bool {
		listed := slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(q.Client) })
		if listed != allow {
			http.Error(w, "Forbidden", http.StatusForbidden)
		}
		return listed != allow
	}, nil
}
