package route

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Request is what rules judge.
type Request struct {
	*http.Request
	// Host has no port and is in lower case. Path is decoded and clean.
	Host, Path string
	// Client is the caller, behind any trusted proxies, and Secure says that it used TLS.
	Client netip.Addr
	Secure bool
}

// Rule is a condition on requests.
type Rule struct {
	Matches func(*Request) bool
	// hosts are the only names that can match, or nil. prefix begins every path that can.
	hosts  []string
	prefix string
}

const maxRuleBytes = 4096

// Matcher returns the test of a route's requests, given that the host name is the route's.
func (r *Route) Matcher() (func(*Request) bool, error) {
	if r.Rule != "" {
		rule, err := ParseRule(r.Rule)
		return rule.Matches, err
	}
	return func(q *Request) bool {
		rest, found := strings.CutPrefix(q.Path, r.Path)
		return found && (rest == "" || rest[0] == '/')
	}, nil
}

// ParseRule reads a rule of Traefik 2 or 3, whose syntax is that of a Go expression.
func ParseRule(text string) (Rule, error) {
	if len(text) > maxRuleBytes {
		return Rule{}, fmt.Errorf("it has over %d bytes", maxRuleBytes)
	}
	tree, err := parser.ParseExpr(text)
	if err != nil {
		return Rule{}, errors.New("it is not like Host(`shop.example.com`) && PathPrefix(`/api`)")
	}
	return ruleOf(tree)
}

func ruleOf(node ast.Expr) (Rule, error) {
	switch node := node.(type) {
	case *ast.ParenExpr:
		return ruleOf(node.X)
	case *ast.CallExpr:
		return callOf(node)
	case *ast.UnaryExpr:
		if node.Op == token.NOT {
			inner, err := ruleOf(node.X)
			return Rule{Matches: func(q *Request) bool { return !inner.Matches(q) }}, err
		}
	case *ast.BinaryExpr:
		left, badLeft := ruleOf(node.X)
		right, badRight := ruleOf(node.Y)
		if err := errors.Join(badLeft, badRight); err != nil {
			return Rule{}, err
		}
		if node.Op == token.LAND {
			return both(left, right), nil
		}
		if node.Op == token.LOR {
			return either(left, right), nil
		}
	}
	return Rule{}, errors.New("it may hold only matchers, joined by !, && and ||")
}

func both(a, b Rule) Rule {
	rule := Rule{Matches: func(q *Request) bool { return a.Matches(q) && b.Matches(q) }, hosts: a.hosts, prefix: max(a.prefix, b.prefix)}
	if rule.hosts == nil {
		rule.hosts = b.hosts
	}
	return rule
}

func either(a, b Rule) Rule {
	rule := Rule{Matches: func(q *Request) bool { return a.Matches(q) || b.Matches(q) }, prefix: a.prefix}
	for !strings.HasPrefix(b.prefix, rule.prefix) {
		rule.prefix = rule.prefix[:len(rule.prefix)-1]
	}
	rule.prefix = strings.ToValidUTF8(rule.prefix, "")
	if a.hosts != nil && b.hosts != nil {
		rule.hosts = slices.Concat(a.hosts, b.hosts)
	}
	return rule
}

func callOf(call *ast.CallExpr) (Rule, error) {
	name, _ := call.Fun.(*ast.Ident)
	var args []string
	for _, arg := range call.Args {
		if literal, ok := arg.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // the parser has checked it
			args = append(args, text)
		}
	}
	if name == nil || len(args) == 0 || len(args) != len(call.Args) {
		return Rule{}, errors.New("a matcher takes texts in backticks")
	}
	switch kind := strings.ToLower(name.Name); kind {
	case "header", "headers", "headerregexp", "headersregexp":
		return pairOf(kind, args, func(q *Request) []string { return q.Header.Values(args[0]) })
	case "query", "queryregexp":
		if key, value, old := strings.Cut(args[0], "="); old && len(args) == 1 {
			args = []string{key, value}
		}
		return pairOf(kind, args, func(q *Request) []string { return q.URL.Query()[args[0]] })
	}
	rule, err := matcherOf(name.Name, args[0])
	for _, arg := range args[1:] {
		other, bad := matcherOf(name.Name, arg)
		rule, err = either(rule, other), errors.Join(err, bad)
	}
	return rule, err
}

// pairOf is a matcher of a name and, if there is one, a value.
func pairOf(kind string, args []string, values func(*Request) []string) (Rule, error) {
	if len(args) == 1 && kind == "query" {
		return Rule{Matches: func(q *Request) bool { return len(values(q)) > 0 }}, nil
	}
	if len(args) != 2 || strings.Contains(args[0], "=") {
		return Rule{}, fmt.Errorf("%s takes a name and a value", kind)
	}
	pattern := args[1]
	if !strings.HasSuffix(kind, "regexp") {
		pattern = "^" + regexp.QuoteMeta(pattern) + "$"
	}
	compiled, err := regexp.Compile(pattern)
	return Rule{Matches: func(q *Request) bool { return slices.ContainsFunc(values(q), compiled.MatchString) }}, err
}

func matcherOf(name, arg string) (Rule, error) {
	host, path := func(q *Request) string { return q.Host }, func(q *Request) string { return q.Path }
	switch kind := strings.ToLower(name); {
	case kind == "host" || kind == "hostheader":
		wanted := NormalHost(arg)
		return Rule{hosts: []string{wanted}, Matches: func(q *Request) bool {
			return q.Host == wanted || IsWildcard(wanted) && strings.HasSuffix(q.Host, wanted[1:])
		}}, CheckHost(wanted)
	case kind == "hostregexp" && placeholder.MatchString(arg):
		return matching("(?i)^"+ofTemplate(arg, "[^.]+")+"$", host)
	case kind == "hostregexp":
		return matching("(?i)"+arg, host)
	case kind == "pathregexp":
		return matching(arg, path)
	case (kind == "path" || kind == "pathprefix") && !strings.HasPrefix(arg, "/"):
		return Rule{}, fmt.Errorf("the path %q does not begin with a slash", arg)
	case kind == "path" && placeholder.MatchString(arg):
		return matching("^"+ofTemplate(arg, "[^/]+")+"$", path)
	case kind == "pathprefix" && placeholder.MatchString(arg):
		return matching("^"+ofTemplate(arg, "[^/]+"), path)
	case kind == "path":
		return Rule{prefix: arg, Matches: func(q *Request) bool { return q.Path == arg }}, nil
	case kind == "pathprefix":
		return Rule{prefix: arg, Matches: func(q *Request) bool { return strings.HasPrefix(q.Path, arg) }}, nil
	case kind == "method":
		return Rule{Matches: func(q *Request) bool { return strings.EqualFold(q.Method, arg) }}, nil
	case kind == "clientip":
		subnet, err := parseRange(arg)
		return Rule{Matches: func(q *Request) bool { return subnet.Contains(q.Client) }}, err
	}
	return Rule{}, fmt.Errorf("the matcher %s is not implemented", name)
}

func matching(pattern string, of func(*Request) string) (Rule, error) {
	compiled, err := regexp.Compile(pattern)
	return Rule{Matches: func(q *Request) bool { return compiled.MatchString(of(q)) }}, err
}

// placeholder is Traefik 2's {name} or {name:pattern}.
var placeholder = regexp.MustCompile(`\{[A-Za-z_]\w*(?::((?:[^{}]|\{[^{}]*\})*))?\}`)

// ofTemplate returns the pattern of a text with placeholders.
func ofTemplate(text, otherwise string) string {
	var pattern strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		inner := otherwise
		if at[2] >= 0 {
			inner = text[at[2]:at[3]]
		}
		pattern.WriteString(regexp.QuoteMeta(text[done:at[0]]) + "(?:" + inner + ")")
		done = at[1]
	}
	return pattern.String() + regexp.QuoteMeta(text[done:])
}

func parseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	subnet, err := netip.ParsePrefix(text)
	if err != nil {
		return subnet, fmt.Errorf("%q is neither an address nor a subnet", text)
	}
	return subnet, nil
}
