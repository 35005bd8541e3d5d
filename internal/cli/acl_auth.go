package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

func authMethodCommands() []*command {
	const rule = "9b1f3c52-6d0e-4a7b-8c21-5e4f7a90b3d6"
	return []*command{
		{
			name: "acl auth-method create", setup: methodWrite,
			summary: "Add a way to log in, by OIDC or JWT",
			example: "acl auth-method create -name sso -type OIDC -max-token-ttl 8h -token-locality local -config @sso.json",
		},
		{
			name: "acl auth-method update", args: "NAME", setup: methodWrite,
			summary: "Change an auth method",
			example: "acl auth-method update -default sso",
		},
		{name: "acl auth-method list", setup: methodList, summary: "List auth methods", example: "acl auth-method list"},
		{
			name: "acl auth-method info", args: "NAME", setup: methodInfo,
			summary: "Show an auth method",
			example: "acl auth-method info sso",
		},
		{
			name: "acl auth-method delete", args: "NAME",
			setup:   deleter("acl/auth-method/%s", "ACL auth method %s successfully deleted"),
			summary: "Delete an auth method",
			example: "acl auth-method delete sso",
		},
		{
			name: "acl binding-rule create", setup: ruleWrite,
			summary: "Give those who log in a role or policy",
			example: `acl binding-rule create -auth-method sso -selector '"ops" in list.groups' -bind-type role -bind-name operators`,
		},
		{
			name: "acl binding-rule update", args: "ID", setup: ruleWrite,
			summary: "Change a binding rule",
			example: "acl binding-rule update -bind-name developers " + rule,
		},
		{name: "acl binding-rule list", setup: ruleList, summary: "List binding rules", example: "acl binding-rule list"},
		{
			name: "acl binding-rule info", args: "ID", setup: ruleInfo,
			summary: "Show a binding rule",
			example: "acl binding-rule info " + rule,
		},
		{
			name: "acl binding-rule delete", args: "ID",
			setup:   deleter("acl/binding-rule/%s", "ACL binding rule %s successfully deleted"),
			summary: "Delete a binding rule",
			example: "acl binding-rule delete " + rule,
		},
	}
}

func (c *call) showMethod(m *api.ACLAuthMethod, err error) error {
	if err != nil || c.wantsData() {
		return c.show(m, err, nil)
	}
	c.pairs(row{"Name", m.Name}, row{"Type", m.Type}, row{"Locality", m.TokenLocality}, row{"Max Token TTL", m.MaxTokenTTL},
		row{"Token Name Format", m.TokenNameFormat}, row{"Default", m.Default}, row{"Create Index", m.CreateIndex},
		row{"Modify Index", m.ModifyIndex})
	c.heading("Auth Method Config")
	k := model.Val(m.Config)
	mappings := func(claims map[string]string) (list []string) {
		for _, claim := range sortedKeys(claims) {
			list = append(list, claim+": "+claims[claim])
		}
		return list
	}
	c.pairs(
		row{"JWT Validation Public Keys", k.JWTValidationPubKeys}, row{"JWKS URL", k.JWKSURL},
		row{"OIDC Discovery URL", k.OIDCDiscoveryURL}, row{"OIDC Client ID", k.OIDCClientID}, row{"OIDC Client Secret", k.OIDCClientSecret},
		row{"OIDC Enable PKCE", k.OIDCEnablePKCE}, row{"OIDC Disable UserInfo", k.OIDCDisableUserInfo}, row{"OIDC Scopes", k.OIDCScopes},
		row{"Bound audiences", k.BoundAudiences}, row{"Bound issuer", k.BoundIssuer}, row{"Allowed redirects URIs", k.AllowedRedirectURIs},
		row{"Discovery CA pem", k.DiscoveryCaPem}, row{"JWKS CA cert", k.JWKSCACert}, row{"Signing algorithms", k.SigningAlgs},
		row{"Expiration Leeway", k.ExpirationLeeway}, row{"NotBefore Leeway", k.NotBeforeLeeway},
		row{"ClockSkew Leeway", k.ClockSkewLeeway},
		row{"Claim mappings", mappings(k.ClaimMappings)}, row{"List claim mappings", mappings(k.ListClaimMappings)},
	)
	return nil
}

// methodWrite changes the auth method that an argument names, or with none makes one.
func methodWrite(c *call) func() error {
	var m api.ACLAuthMethod
	c.formatFlags()
	c.flags.StringVar(&m.Name, "name", "", "<name> A new method's name")
	c.flags.StringVar(&m.Type, "type", "", "<OIDC|JWT> How users prove who they are")
	c.flags.DurationVar(&m.MaxTokenTTL, "max-token-ttl", 0, "<duration> How long its tokens last")
	c.flags.StringVar(&m.TokenLocality, "token-locality", "local", "<local|global> Where its tokens are valid")
	c.flags.StringVar(&m.TokenNameFormat, "token-name-format", "", "<format> How its tokens are named")
	c.flags.BoolVar(&m.Default, "default", false, "Use it when login names no method")
	config := c.textFlag("config", "<json> The provider's settings, or @FILE, or -")
	return func() error {
		path, err := route("acl/auth-method"), c.needFlags("name", "type", "max-token-ttl", "config")
		if len(c.args) > 0 {
			path = route("acl/auth-method/%s", c.args[0])
			err = loadUnderFlags(c, path, &m)
		}
		if err == nil && *config != "" {
			m.Config, err = c.methodConfig(*config)
		}
		m.Type = strings.ToUpper(m.Type)
		if err != nil {
			return err
		}
		return c.showMethod(put[*api.ACLAuthMethod](c, path, &m))
	}
}

func (c *call) methodConfig(argument string) (config *api.ACLAuthMethodConfig, err error) {
	data, err := c.valueOf(argument)
	if err != nil {
		return nil, err
	}
	text, problems := syntax.Clean("-config", data)
	if problems != nil {
		return nil, problems
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return nil, fmt.Errorf("-config must be JSON, or @FILE: %w", err)
	}
	return config, nil
}

func methodList(c *call) func() error {
	c.formatFlags()
	return func() error {
		methods, err := get[[]*api.ACLAuthMethodListStub](c, route("acl/auth-methods"))
		return showList(c, methods, err, "No ACL auth methods found", "Name|Type|Default", func(m *api.ACLAuthMethodListStub) row {
			return row{m.Name, m.Type, m.Default}
		})
	}
}

func methodInfo(c *call) func() error {
	c.formatFlags()
	return func() error { return c.showMethod(get[*api.ACLAuthMethod](c, route("acl/auth-method/%s", c.args[0]))) }
}

func (c *call) showRule(r *api.ACLBindingRule, err error) error {
	return c.show(r, err, func() {
		c.pairs(row{"ID", r.ID}, row{"Description", r.Description}, row{"Auth Method", r.AuthMethod},
			row{"Selector", fmt.Sprintf("%q", r.Selector)},
			row{"Bind Type", r.BindType}, row{"Bind Name", r.BindName}, row{"Create Time", r.CreateTime}, row{"Modify Time", r.ModifyTime},
			row{"Create Index", r.CreateIndex}, row{"Modify Index", r.ModifyIndex})
	})
}

// ruleWrite changes the binding rule that an argument names, or with none makes one.
func ruleWrite(c *call) func() error {
	var r api.ACLBindingRule
	c.formatFlags()
	c.flags.StringVar(&r.Description, "description", "", "<text> What it is for")
	c.flags.StringVar(&r.AuthMethod, "auth-method", "", "<name> The logins that it applies to")
	c.flags.StringVar(&r.Selector, "selector", "", "<expression> What their claims must match")
	c.flags.StringVar(&r.BindType, "bind-type", "", "<role|policy|management> What they get")
	c.flags.StringVar(&r.BindName, "bind-name", "", "<name> Which role or policy")
	replace := c.boolFlag("no-merge", "In an update, keep nothing of the old rule")
	return func() error {
		path, err := route("acl/binding-rule"), c.needFlags("auth-method", "bind-type")
		r.ID = c.arg(0)
		if r.ID != "" {
			path = route("acl/binding-rule/%s", r.ID)
			if !*replace {
				err = loadUnderFlags(c, path, &r)
			}
		}
		if err != nil {
			return err
		}
		return c.showRule(put[*api.ACLBindingRule](c, path, &r))
	}
}

func ruleList(c *call) func() error {
	c.formatFlags()
	return func() error {
		rules, err := get[[]*api.ACLBindingRuleListStub](c, route("acl/binding-rules"))
		return showList(c, rules, err, "No ACL binding rules found", "ID|Description|Auth Method", func(r *api.ACLBindingRuleListStub) row {
			return row{r.ID, r.Description, r.AuthMethod}
		})
	}
}

func ruleInfo(c *call) func() error {
	c.formatFlags()
	return func() error { return c.showRule(get[*api.ACLBindingRule](c, route("acl/binding-rule/%s", c.args[0]))) }
}
