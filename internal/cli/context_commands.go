package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/textfile"
	"caravan/internal/link/pki"
	"caravan/internal/model"
)

func contextCommands() []*command {
	return []*command{{
		name: "context add", args: "NAME", setup: contextAdd, local: true,
		summary: "Keep how a cluster is reached, under a name",
		details: "Without -address, it keeps what CARAVAN_ADDR, CARAVAN_TOKEN and the other variables say. The first context becomes the current one.",
		example: "context add -address 10.0.0.1:4646,10.0.0.2:4646 -ca-cert ca.pem -token - prod",
	}, {
		name: "context use", args: "NAME", setup: contextUse, local: true,
		summary: "Make a context the one that commands use", details: "Flags and variables still win over it. The name - is none.",
		example: "context use prod",
	}, {
		name: "context list", setup: contextList, local: true, summary: "List contexts", example: "context list",
	}, {
		name: "context remove", args: "NAME", setup: contextRemove, local: true, summary: "Forget a context", example: "context remove staging",
	}, {
		name: "context share", args: "[NAME]", setup: contextShare,
		summary: "Print the one line that gives a colleague a context for this cluster",
		details: "The line has the servers' addresses and the CA. With -policy or -role it also has a new token; it never has yours.",
		example: "context share -policy developers prod",
	}}
}

func contextAdd(c *call) func() error {
	var addresses []string
	c.flags.Func("address", "<addresses> The agents to try in turn, with commas; may repeat", func(list string) error {
		addresses = append(addresses, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	added := &savedContext{}
	var caFile, caData string
	settings := []struct {
		value                 *string
		flag, variable, usage string
	}{
		{&added.Token, "token", "TOKEN", "<secret> The token; - reads it from standard input"},
		{&added.Namespace, "namespace", "NAMESPACE", "<name> The namespace"}, {&added.Region, "region", "REGION", "<name> The region"},
		{&caFile, "ca-cert", "CACERT", "<path> The cluster's CA, of which a copy is kept"},
		{&caData, "ca", "", `<text> The same, as "context share" prints it`},
		{&added.ServerName, "tls-server-name", "TLS_SERVER_NAME", "<name> The name in the agents' certificates"},
		{&added.ClientCert, "client-cert", "CLIENT_CERT", "<path> A client certificate"},
		{&added.ClientKey, "client-key", "CLIENT_KEY", "<path> Its key"},
	}
	for _, s := range settings {
		c.flags.StringVar(s.value, s.flag, "", s.usage)
	}
	replace := c.boolFlag("replace", "Take the place of a context of that name")
	return func() (err error) {
		if len(addresses) == 0 { // and only then, since the variables may be those of another cluster
			addresses = strings.Fields(c.setting("ADDR"))
			for _, s := range settings {
				*s.value = cmp.Or(*s.value, c.setting(s.variable))
			}
		}
		if added.Token == "-" {
			added.Token = c.ask("Token:")
		}
		added.CA, err = readCA(caFile, caData)
		if err == nil {
			err = added.finish(addresses)
		}
		if err != nil {
			return err
		}
		return c.keepContext(c.args[0], added, *replace)
	}
}

func readCA(file, data string) (string, error) {
	if file == "" && data == "" {
		return "", nil
	}
	text, err := textfile.Read(file)
	if data != "" {
		text, err = pki.Expand(data)
	}
	if err == nil {
		_, err = pki.ParseCertificate(text)
	}
	if err != nil && data != "" {
		return "", errors.New("-ca is not a whole certificate; copy the line again, with no break in it")
	} else if err != nil {
		return "", fmt.Errorf("read the CA: %w", err)
	}
	return string(text), nil
}

func (s *savedContext) finish(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("give the cluster's -address, or set CARAVAN_ADDR")
	}
	scheme := "http://"
	if s.CA != "" {
		scheme = "https://"
	}
	for _, address := range addresses {
		parsed, err := url.Parse(withScheme(address, scheme))
		if err != nil || parsed.Host+parsed.Path == "" || !slices.Contains([]string{"http", "https", "unix"}, parsed.Scheme) {
			return fmt.Errorf("%q is not an address such as https://10.0.0.1:4646", address)
		}
		if parsed.Port() == "" && !strings.Contains(address, "://") {
			parsed.Host = net.JoinHostPort(parsed.Hostname(), "4646")
		}
		s.Addresses = append(s.Addresses, parsed.String())
	}
	s.Token = textfile.Token(s.Token)
	if strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token holds a space or a character that no token has; give the secret alone, as UTF-8")
	}
	for _, path := range []*string{&s.ClientCert, &s.ClientKey} {
		if *path != "" {
			*path, _ = filepath.Abs(*path)
		}
	}
	return nil
}

func (c *call) keepContext(name string, added *savedContext, replace bool) error {
	saved, err := c.loadContexts()
	switch {
	case err != nil:
		return err
	case name == "" || name[0] == '-' || model.ShellWord(name) != name || clean(name) != name:
		return fmt.Errorf("%q cannot name a context; use letters, digits and dashes", name)
	case saved.All[name] != nil && !replace:
		return fmt.Errorf("there is a context %q already; add -replace, or choose another name", name)
	case len(saved.All) == 0:
		saved.All, saved.Current = map[string]*savedContext{}, name
	}
	saved.All[name] = added
	if saved.Current != name {
		return c.done(saved.save(), "Added the context %q. To use it, run: %s context use %[1]s", name, c.program)
	}
	c.noteOverriding(added)
	return c.done(saved.save(), "Added the context %q, which commands now use", name)
}

func (c *call) noteOverriding(current *savedContext) {
	if address := c.setting("ADDR"); address != "" && !slices.Contains(current.Addresses, address) {
		c.warn("CARAVAN_ADDR or NOMAD_ADDR is set, and wins over every context; unset it")
	} else if token := c.setting("TOKEN"); token != "" && token != current.Token {
		c.warn("CARAVAN_TOKEN or NOMAD_TOKEN is set, and wins over the context's token; unset it")
	}
}

func contextUse(c *call) func() error {
	return func() error {
		saved, err := c.loadContexts()
		if err != nil {
			return err
		}
		if c.args[0] == "-" {
			saved.Current = ""
			return c.done(saved.save(), "Commands now use no context")
		}
		chosen, err := saved.named(c.args[0])
		if err != nil {
			return err
		}
		saved.Current = c.args[0]
		c.noteOverriding(chosen)
		return c.done(saved.save(), "Commands now use the context %q", saved.Current)
	}
}

func contextRemove(c *call) func() error {
	return func() error {
		saved, err := c.loadContexts()
		if err == nil {
			_, err = saved.named(c.args[0])
		}
		if err != nil {
			return err
		}
		delete(saved.All, c.args[0])
		if saved.Current == c.args[0] {
			saved.Current = ""
		}
		return c.done(saved.save(), "Removed the context %q", c.args[0])
	}
}

func contextList(c *call) func() error {
	c.formatFlags()
	type listed struct {
		Name, Namespace   string
		Addresses         []string
		Current, HasToken bool
	}
	return func() error {
		saved, err := c.loadContexts()
		if err != nil {
			return err
		}
		all := []listed{}
		for _, name := range sortedKeys(saved.All) {
			one := saved.All[name]
			all = append(all, listed{name, cmp.Or(one.Namespace, "default"), one.Addresses, name == saved.Current, one.Token != ""})
		}
		return showList(c, all, nil, "No contexts found", "Name|Current|Addresses|Namespace|Has Token", func(l listed) row {
			return row{l.Name, l.Current, l.Addresses, l.Namespace, l.HasToken}
		})
	}
}

func contextShare(c *call) func() error {
	policies, roles := c.listFlag("policy", "<policy> Include a new token with this policy"), c.listFlag("role", "<role> Or with this role")
	holder := c.textFlag("for", "<name> The token's name, such as whom it is for")
	ttl := c.flags.Duration("ttl", 0, "<duration> How long the token lasts; for good by default")
	return func() error {
		words := []string{"caravan", "context", "add", "-address", model.ShellWord(strings.Join(c.serverAddresses(), ","))}
		tls, ca := c.config.TLSConfig, c.config.TLSConfig.CACertPEM
		if tls.CACert != "" {
			text, err := readCA(tls.CACert, "")
			if err != nil {
				return err
			}
			ca = []byte(text)
		}
		token, err := c.sharedToken(*holder, *policies, *roles, *ttl)
		if err != nil {
			return err
		}
		for _, flag := range [][2]string{
			{"-ca", pki.Compact(ca)}, {"-tls-server-name", tls.TLSServerName}, {"-namespace", c.config.Namespace},
			{"-region", c.config.Region}, {"-token", token},
		} {
			if flag[1] != "" {
				words = append(words, flag[0], model.ShellWord(flag[1]))
			}
		}
		if tls.ClientCert != "" || tls.CAPath != "" {
			c.notef("The line has no client certificate, and nothing of -ca-path; your colleague adds -client-cert, -client-key or -ca-cert.")
		}
		c.printf("%s", strings.Join(append(words, model.ShellWord(cmp.Or(c.arg(0), "caravan"))), " "))
		return nil
	}
}

// sharedToken is "-", which asks the colleague for their own, unless a new one is wanted or the cluster needs none.
func (c *call) sharedToken(name string, policies, roles []string, ttl time.Duration) (string, error) {
	switch {
	case len(policies)+len(roles) > 0:
	case name != "" || ttl != 0:
		return "", errors.New("-for and -ttl are for a new token; add -policy or -role")
	case c.config.SecretID != "":
		return "-", nil
	default:
		return "", nil
	}
	token := api.ACLToken{Name: cmp.Or(name, "shared context"), Type: "client", Policies: policies, ExpirationTTL: ttl}
	for _, role := range roles {
		token.Roles = append(token.Roles, &api.ACLTokenRoleLink{Name: role})
	}
	for _, policy := range policies {
		if _, err := get[api.ACLPolicy](c, route("acl/policy/%s", policy)); err != nil {
			return "", fmt.Errorf("the policy %q: %w", policy, err)
		}
	}
	made, err := put[api.ACLToken](c, route("acl/token"), &token)
	return made.SecretID, err
}

// serverAddresses returns those in use, and then those that the servers advertise. Loopback is of no use to another machine.
func (c *call) serverAddresses() []string {
	all := slices.Clone(c.addresses)
	if len(all) == 0 {
		all = []string{c.config.Address}
	}
	scheme, _, _ := strings.Cut(c.config.Address, "://")
	members, _ := get[api.ServerMembers](c, route("agent/members")) // without the right, there are fewer
	for _, m := range members.Members {
		address := scheme + "://" + m.Tags["http_addr"]
		if m.Tags["http_addr"] != "" && m.Status == "alive" && m.Tags["region"] == members.ServerRegion && !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	reachable := slices.DeleteFunc(slices.Clone(all), func(address string) bool {
		parsed, err := url.Parse(address)
		return err != nil || parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	})
	if len(reachable) == 0 {
		return all
	}
	return reachable
}
