package model

import "time"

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

// Redacted returns the method without its secrets.
func (m *ACLAuthMethod) Redacted() *ACLAuthMethod {
	shown := *m
	if m.Config != nil && m.Config.OIDCClientSecret != "" {
		config := *m.Config
		config.OIDCClientSecret, shown.Config = "redacted", &config
	}
	return &shown
}
