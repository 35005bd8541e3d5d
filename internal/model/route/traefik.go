package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const traefikPrefix = "traefik."

// options are the keys of one router, service or middleware. They are in lower case, as are the names of those.
type options map[string]string

type named map[string]options

func (n named) set(path, value string) {
	name, key, _ := strings.Cut(path, ".")
	if n[name] == nil {
		n[name] = options{}
	}
	n[name][key] = value
}

// labels are one service's tags for Traefik.
type labels struct {
	service                        string
	enabled                        bool
	routers, services, middlewares named
	// others are the routers for TCP and UDP.
	others []string
	// strange is a tag that is not understood.
	strange string
}

func splitLabel(line string) (key, value string) {
	key, value, _ = strings.Cut(line, "=")
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
}

func readLabels(service string, tags []string) *labels {
	l := &labels{service: service, routers: named{}, services: named{}, middlewares: named{}}
	for _, tag := range tags {
		key, value := splitLabel(tag)
		key, ours := strings.CutPrefix(key, traefikPrefix)
		parts := append(strings.SplitN(key, ".", 3), "", "")
		switch section := parts[0] + "." + parts[1]; {
		case !ours:
		case key == "enable":
			l.enabled = isTrue(value)
		case section == "http.routers":
			l.routers.set(parts[2], value)
		case section == "http.services":
			l.services.set(parts[2], value)
		case section == "http.middlewares":
			l.middlewares.set(parts[2], value)
		case section == "tcp.routers" || section == "udp.routers":
			name, _, _ := strings.Cut(parts[2], ".")
			l.others = append(l.others, strings.ToUpper(parts[0])+" router "+name)
		case slices.Contains([]string{"tcp", "udp", "consulcatalog", "nomad", "docker"}, parts[0]): // none bears on an HTTP router
		default:
			l.strange = traefikPrefix + key
		}
	}
	slices.Sort(l.others)
	l.others = slices.Compact(l.others)
	return l
}

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}

func listOf(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func ofTraefik(service string, tags []string, in Context) (routes []*Route) {
	if !slices.ContainsFunc(tags, IsTag) {
		return nil
	}
	l := readLabels(service, tags)
	if !l.enabled {
		return nil
	}
	if len(l.routers)+len(l.others) == 0 {
		l.routers[service] = options{}
	}
	shared := named{}
	for _, line := range in.Middlewares {
		shared.set(splitLabel(line))
	}
	var doubt string // a router whose requests are not known may be the one that guards them
	if l.strange != "" {
		doubt = "the tag " + l.strange + " is not implemented"
	}
	for _, name := range slices.Sorted(maps.Keys(l.routers)) {
		r := Route{Source: FromTraefik, Router: name, Rule: cmp.Or(l.routers[name]["rule"], defaultRule(service, in))}
		rule, err := ParseRule(r.Rule)
		if err != nil {
			r.Unsupported = fmt.Sprintf("the rule of the router %s cannot be read: %v", name, err)
			r.Rule, doubt, routes = "", r.Unsupported, append(routes, &r)
			continue
		}
		r.Path, r.Priority = rule.prefix, len(r.Rule)
		if err := l.configure(&r, shared); err != nil {
			r.Unsupported, r.Barrier = err.Error(), true
		}
		if rule.hosts == nil {
			rule.hosts = []string{""}
		}
		for _, r.Host = range rule.hosts {
			routes = append(routes, new(r))
		}
	}
	for _, r := range routes {
		if doubt != "" && r.Unsupported == "" {
			r.Unsupported, r.Barrier = doubt, true
		}
	}
	for _, name := range l.others {
		routes = append(routes, &Route{Source: FromTraefik, Router: name, Unsupported: "the ingress carries only HTTP"})
	}
	return routes
}

func defaultRule(service string, in Context) string {
	return "Host(`" + strings.TrimSuffix(service+"."+in.DefaultDomain, ".") + "`)"
}

// configure sets all that it can, so that a barrier has its router's entry points and priority.
func (l *labels) configure(r *Route, shared named) (failure error) {
	router := l.routers[r.Router]
	for _, key := range slices.Sorted(maps.Keys(router)) {
		var err error
		switch value := router[key]; {
		case key == "rule" || key == "rulesyntax" || key == "service":
		case key == "entrypoints":
			r.EntryPoints = listOf(value)
		case key == "priority":
			var priority int
			priority, err = strconv.Atoi(value)
			r.Priority = cmp.Or(priority, r.Priority)
		case key == "middlewares":
			r.Middlewares, err = l.chain(listOf(value), shared, new(0))
		case key == "tls" && !isTrue(value):
		case key == "tls" || key == "tls.certresolver" || strings.HasPrefix(key, "tls.domains["):
			r.Certificate = CertificateAny
		default:
			err = fmt.Errorf("the router's option %s is not implemented", key)
		}
		failure = cmp.Or(failure, err)
	}
	return cmp.Or(failure, l.target(r, strings.ToLower(router["service"])))
}

// target applies the options of the router's service.
func (l *labels) target(r *Route, wanted string) (err error) {
	name, provider, _ := strings.Cut(wanted, "@")
	if wanted == "" && len(l.services) > 1 {
		return errors.New("the tags define several services, and the router names none")
	}
	if wanted == "" {
		for name = range l.services { // the only one
		}
	} else if provider == "file" || provider == "internal" || l.services[name] == nil && !strings.EqualFold(name, l.service) {
		return fmt.Errorf("the router leads to %s, which these tags do not define", wanted)
	}
	for _, key := range slices.Sorted(maps.Keys(l.services[name])) {
		switch value := l.services[name][key]; {
		case key == "loadbalancer.server.port":
			r.Port, err = strconv.Atoi(value)
			if err != nil || r.Port < 1 || r.Port > 65535 {
				return fmt.Errorf("%s is %q, which is no port", key, value)
			}
		case key == "loadbalancer.server.scheme" && slices.Contains([]string{"http", "https", "h2c"}, value):
			r.Protocol = map[string]string{"https": HTTPS, "h2c": HTTP2}[value]
		case key == "loadbalancer.passhostheader":
			r.HideHost = !isTrue(value)
		default:
			return fmt.Errorf("the service's option %s is not implemented", key)
		}
	}
	return nil
}

const maxMiddlewares = 32

// chain finds middlewares in the service's own tags, and then among those of the ingress block.
func (l *labels) chain(references []string, shared named, count *int) (chain []Middleware, err error) {
	for _, reference := range references {
		*count++
		name, provider, _ := strings.Cut(strings.ToLower(reference), "@")
		defined := l.middlewares[name]
		if defined == nil || provider == "file" {
			defined = shared[name]
		}
		if *count > maxMiddlewares {
			return nil, fmt.Errorf("it has over %d middlewares", maxMiddlewares)
		} else if defined == nil {
			return nil, fmt.Errorf("the middleware %s is defined neither in these tags nor in ingress.middlewares", reference)
		}
		m, err := middlewareOf(defined)
		more := []Middleware{m}
		if err == nil && m.Kind == "chain" {
			more, err = l.chain(listOf(m.Options["middlewares"]), shared, count)
			if err != nil {
				return nil, err
			}
		} else if err == nil {
			_, err = m.Compile()
		}
		if err != nil {
			return nil, fmt.Errorf("the middleware %s: %w", reference, err)
		}
		chain = append(chain, more...)
	}
	return chain, nil
}

func middlewareOf(defined options) (Middleware, error) {
	m := Middleware{Options: map[string]string{}}
	for path, value := range defined {
		kind, key, _ := strings.Cut(path, ".")
		if m.Kind != "" && m.Kind != kind {
			return m, errors.New("it is of several kinds")
		}
		m.Kind = kind
		if key != "" {
			m.Options[key] = value
		}
	}
	return m, nil
}
