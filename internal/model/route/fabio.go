package route

import (
	"cmp"
	"fmt"
	"strings"
)

const fabioPrefix = "urlprefix-"

// ofFabio reads tags such as "urlprefix-shop.example.com/api strip=/api".
func ofFabio(tags []string) (routes []*Route) {
	var doubt string
	for _, tag := range tags {
		words := strings.Fields(tag)
		if len(words) == 0 || !strings.HasPrefix(words[0], fabioPrefix) {
			continue
		}
		target := strings.TrimPrefix(words[0], fabioPrefix)
		host, path, _ := strings.Cut(target, "/")
		r := &Route{Source: FromFabio, Host: NormalHost(host), Path: "/" + path}
		routes = append(routes, r)
		r.Rule, r.Priority = fmt.Sprintf("PathPrefix(%q)", r.Path), priorityOf(r.Host, r.Path)
		if strings.HasPrefix(host, ":") {
			*r = Route{Source: FromFabio, Router: words[0], Unsupported: "the ingress carries only HTTP"}
		} else if err := CheckHost(r.Host); host != "" && err != nil {
			*r = Route{Source: FromFabio, Router: words[0], Unsupported: err.Error()}
			doubt = r.Unsupported
		} else if err := r.setFabioOptions(words[1:]); err != nil {
			r.Unsupported, r.Barrier = err.Error(), true
		}
	}
	for _, r := range routes {
		if doubt != "" && r.Unsupported == "" {
			r.Unsupported, r.Barrier = doubt, true
		}
	}
	return routes
}

func (r *Route) setFabioOptions(words []string) error {
	given := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		given[key] = value
		switch {
		case key == "strip" || key == "prepend" || key == "tlsskipverify" || key == "redirect" || key == "allow" || key == "deny":
		case word == "proto=http" || word == "proto=grpc":
		case word == "proto=https":
			r.Protocol = HTTPS
		case word == "host=dst":
			r.HideHost = true
		default:
			return fmt.Errorf("the option %s is not implemented", word)
		}
	}
	if r.Protocol == HTTPS && isTrue(given["tlsskipverify"]) {
		r.Protocol = HTTPSUnverified
	}
	var failure error
	// In the order in which they apply.
	for _, step := range [][3]string{
		{"deny", "ipdenylist", "sourcerange"}, {"allow", "ipallowlist", "sourcerange"},
		{"strip", "stripprefix", "prefixes"}, {"prepend", "addprefix", "prefix"}, {"redirect", "redirect", "to"},
	} {
		value, found := given[step[0]]
		if !found {
			continue
		}
		if step[2] == "sourcerange" {
			value = strings.ReplaceAll(value, "ip:", "")
		}
		m := Middleware{Kind: step[1], Options: map[string]string{step[2]: value}}
		if _, err := m.Compile(); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("the option %s: %w", step[0], err))
		}
		r.Middlewares = append(r.Middlewares, m)
	}
	return failure
}
