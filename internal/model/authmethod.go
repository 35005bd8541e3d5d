package model

import (
	"maps"
	"time"
)

// The types of auth method.
const (
	AuthJWT  = "JWT"
	AuthOIDC = "OIDC"
)

// ACLAuthMethod trades another system's proof of identity for a token.
type ACLAuthMethod struct {
	Name            string
	Type            string
	TokenLocality   string
	TokenNameFormat string
	MaxTokenTTL     DurationText
	Default         bool
	Config          *ACLAuthMethodConfig
	CreateTime      time.Time
	ModifyTime      time.Time
	Indexes
}

// ACLAuthMethodConfig says whose proofs a method accepts, and what it reads from them.
type ACLAuthMethodConfig struct {
	JWTValidationPubKeys []string
	JWKSURL              string
	JWKSCACert           string
	OIDCDiscoveryURL     string
	OIDCClientID         string
	OIDCClientSecret     string
	OIDCClientAssertion  map[string]any
	OIDCEnablePKCE       bool
	OIDCDisableUserInfo  bool
	OIDCScopes           []string
	BoundAudiences       []string
	BoundIssuer          []string
	AllowedRedirectURIs  []string
	DiscoveryCaPem       []string
	SigningAlgs          []string
	ExpirationLeeway     DurationText
	NotBeforeLeeway      DurationText
	ClockSkewLeeway      DurationText
	ClaimMappings        map[string]string
	ListClaimMappings    map[string]string
	VerboseLogging       bool
}

// ACLBindingRule gives a role, a policy or management to the logins that its selector matches.
type ACLBindingRule struct {
	ID          string
	Description string
	AuthMethod  string
	Selector    string
	BindType    string
	BindName    string
	CreateTime  time.Time
	ModifyTime  time.Time
	Indexes
}

// RedactedSecret stands for a secret in an answer. Sent back, it leaves the secret as it is.
const RedactedSecret = "redacted"

// Redacted returns the method without its secrets.
func (m *ACLAuthMethod) Redacted() *ACLAuthMethod {
	if m.Config == nil {
		return m
	}
	shown, config := *m, *m.Config
	if config.OIDCClientSecret != "" {
		config.OIDCClientSecret = RedactedSecret
	}
	if config.AssertionKey() != "" {
		config.SetAssertionKey(RedactedSecret)
	}
	shown.Config = &config
	return &shown
}

// AssertionKey returns the private key that the client assertion holds, or "".
func (c *ACLAuthMethodConfig) AssertionKey() string {
	key, _ := c.OIDCClientAssertion["PrivateKey"].(map[string]any)
	text, _ := key["PemKey"].(string)
	return text
}

// SetAssertionKey replaces a key that AssertionKey has found, and changes no map that the configuration shares.
func (c *ACLAuthMethodConfig) SetAssertionKey(text string) {
	key := maps.Clone(c.OIDCClientAssertion["PrivateKey"].(map[string]any))
	c.OIDCClientAssertion = maps.Clone(c.OIDCClientAssertion)
	key["PemKey"], c.OIDCClientAssertion["PrivateKey"] = text, key
}
