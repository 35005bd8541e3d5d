package route

import (
	"fmt"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"caravan/internal/model"
)

func request(method, url string) *Request {
	r := httptest.NewRequest(method, url, nil)
	r.Header.Set("X-Team", "blue")
	return &Request{Request: r, Host: r.URL.Hostname(), Path: r.URL.Path, Client: netip.MustParseAddr("10.1.2.3")}
}

func TestRules(t *testing.T) {
	const url = "http://a.example.com/api/7?page=2"
	for text, want := range map[string]bool{
		"Host(`A.example.com`)": true, "Host(`b.example.com`, `a.example.com`)": true, "Host(`example.com`)": false,
		"Host(`a.example.com`) && (PathPrefix(`/x`) || PathPrefix(`/api`))": true,
		"Host(`a.example.com`) && !PathPrefix(`/api`)":                      false,
		"HostRegexp(`{name:[a-z]{1}}.example.com`)":                         true, "HostRegexp(`{name}.com`)": false,
		"HostRegexp(`^.+\\.example\\.com$`)": true, "Path(`/api/{id:[0-9]+}`)": true, "Path(`/api`)": false,
		"PathRegexp(`^/api/\\d$`)": true, "Method(`POST`)": false, "Header(`X-Team`, `blue`)": true, "HeadersRegexp(`X-Team`, `^r`)": false,
		"Query(`page=2`)": true, "Query(`page`, `3`)": false, "ClientIP(`10.0.0.0/8`)": true, "ClientIP(`10.1.2.4`)": false,
	} {
		rule, err := ParseRule(text)
		if err != nil || rule.Matches(request("GET", url)) != want {
			t.Errorf("%s: want %v, got the other or %v", text, want, err)
		}
	}
	for _, text := range []string{"", "Host:a", "Host(a)", "Host(`a`) + Host(`b`)", "HostSNI(`*`)", "Path(`a`)", "PathRegexp(`(`)", "Host(`a/b`)"} {
		if _, err := ParseRule(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func describe(tags string, in Context) string {
	var lines []string
	for _, r := range Of(model.MeshName{Namespace: "default", Name: "shop"}, nil, strings.Split(tags, "\n"), in) {
		line := fmt.Sprint(r, r.EntryPoints, r.Certificate)
		for _, m := range r.Middlewares {
			line += " " + m.Kind
		}
		if r.Barrier {
			line += " BARRIER"
		}
		lines = append(lines, strings.TrimSpace(line+" "+r.Unsupported))
	}
	return strings.Join(lines, "; ")
}

func TestTags(t *testing.T) {
	const on, router = "traefik.enable=true\n", "traefik.http.routers.r.rule=Host(`a.test`)\n"
	in := Context{DefaultDomain: "example.com", Middlewares: []string{"office.ipAllowList.sourceRange=10.0.0.0/8"}}
	for _, c := range []struct{ tags, want string }{
		{router, ""},
		{"traefik.enable=false\n" + router, ""},
		{on, "shop.example.com/ []"},
		{on + "traefik.http.routers.r.rule=Host(`a.test`) || Host(`b.test`)", "a.test/ []; b.test/ []"},
		{on + router + "traefik.http.routers.r.entryPoints=web, internal\ntraefik.http.routers.r.tls.certresolver=le", "a.test/ [web internal]any"},
		{on + router + "traefik.http.routers.r.middlewares=office@file", "a.test/ [] ipallowlist"},
		{on + router + "traefik.http.routers.r.middlewares=login@file", "BARRIER the middleware login@file is defined neither"},
		{on + router + "traefik.http.routers.r.middlewares=m\ntraefik.http.middlewares.m.basicauth.users=a:b", "basicauth is not implemented"},
		{on + router + "traefik.http.routers.r.middlewares=m\ntraefik.http.middlewares.m.chain.middlewares=m", "over 32 middlewares"},
		{on + router + "traefik.http.routers.r.middlewares=m\ntraefik.http.middlewares.m.headers.allowedhosts=x", "option allowedhosts"},
		{on + router + "traefik.http.routers.r.tls.options=mutual@file", "BARRIER the router's option tls.options"},
		{on + router + "traefik.http.routers.r.service=api@internal", "BARRIER the router leads to api@internal"},
		{on + router + "traefik.http.routers.s.rule=Odd(`/admin`)", "a.test/ [] BARRIER the rule of the router s cannot be read"},
		{on + "traefik.frontend.rule=Host:a.test", "BARRIER the tag traefik.frontend.rule"},
		{on + "traefik.tcp.routers.db.rule=HostSNI(`*`)", "TCP router db [] the ingress carries only HTTP"},
		{"urlprefix-a.test/api strip=/api allow=ip:10.0.0.0/8", "a.test/api [] ipallowlist stripprefix"},
		{"urlprefix-/admin auth=basic", "*/admin [] BARRIER the option auth=basic"},
		{"urlprefix-:3306 proto=tcp", "only HTTP"},
	} {
		got := describe(c.tags, in)
		if exact := !strings.Contains(c.want, " the ") && strings.Contains(c.want, "[") || c.want == ""; exact && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", c.tags, got, c.want)
		}
	}
}

func TestMiddlewares(t *testing.T) {
	for _, c := range []struct {
		kind      string
		options   map[string]string
		url, want string
	}{
		{"stripprefix", map[string]string{"prefixes": "/x,/api"}, "/api/a%2Fb", "on /a%2Fb"},
		{"stripprefix", map[string]string{"prefixes": "/api"}, "/api", "on /"},
		{"stripprefix", map[string]string{"prefixes": "/api"}, "/api../secret", "on /"},
		{"addprefix", map[string]string{"prefix": "/v1"}, "/a", "on /v1/a"},
		{"replacepathregex", map[string]string{"regex": "^/a/(.*)", "replacement": "/b/$1"}, "/a/c", "on /b/c"},
		{"redirectscheme", map[string]string{"scheme": "https", "permanent": "true"}, "/a?b", "301 https://a.test/a?b"},
		{"redirectregex", map[string]string{"regex": "^http://a.test/(.*)", "replacement": "http://b.test/${1}"}, "/a", "302 http://b.test/a"},
		{"redirect", map[string]string{"to": "308,https://b.test$path"}, "/a", "308 https://b.test/a"},
		{"ipallowlist", map[string]string{"sourcerange": "10.1.2.3"}, "/", "on /"},
		{"ipwhitelist", map[string]string{"sourcerange": "192.168.0.0/16"}, "/", "403 "},
		{"ipdenylist", map[string]string{"sourcerange": "10.0.0.0/8"}, "/", "403 "},
	} {
		step, err := Middleware{c.kind, c.options}.Compile()
		if err != nil {
			t.Fatal(c.kind, err)
		}
		w, q := httptest.NewRecorder(), request("GET", "http://a.test"+c.url)
		answered := step.Before(w, q)
		got := "on " + q.URL.EscapedPath()
		if answered {
			got = fmt.Sprint(w.Code, " ", w.Header().Get("Location"))
		}
		if got != c.want {
			t.Errorf("%s %v of %s: got %q, want %q", c.kind, c.options, c.url, got, c.want)
		}
	}
}

func TestANamespaceKeepsToItsHosts(t *testing.T) {
	limited := &model.Namespace{Meta: map[string]string{HostsKey: "a.test, *.team.test"}}
	for host, want := range map[string]bool{
		"a.test": true, "x.y.team.test": true, "*.team.test": true, "*.x.team.test": true,
		"team.test": false, "myteam.test": false, "*.test": false, "": false,
	} {
		if Allows(limited, host) != want || !Allows(nil, host) {
			t.Errorf("%q: want %v", host, want)
		}
	}
}
