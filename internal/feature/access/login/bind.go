package login

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-bexpr"

	"caravan/internal/model"
)

// What a binding rule gives.
const (
	BindRole       = "role"
	BindPolicy     = "policy"
	BindManagement = "management"
)

// DefaultTokenName is the TokenNameFormat of a method that sets none.
const DefaultTokenName = "${auth_method_type}-${auth_method_name}"

const maxSelectorSteps = 1_000_000

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

// CheckMethod returns every fault of an auth method.
func CheckMethod(m *model.ACLAuthMethod, minTTL, maxTTL time.Duration) error {
	var faults []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	ttl := time.Duration(m.MaxTokenTTL)
	require(m.Type == model.AuthJWT || m.Type == model.AuthOIDC, "invalid token type '%s': use JWT or OIDC", m.Type)
	require(m.TokenLocality == "local" || m.TokenLocality == "global", "invalid token locality '%s': use local or global", m.TokenLocality)
	require(minTTL <= ttl && ttl <= maxTTL, "invalid MaxTokenTTL value '%s' (should be between %s and %s)", ttl, minTTL, maxTTL)
	config := model.Val(m.Config)
	if m.Type == model.AuthOIDC {
		require(config.OIDCDiscoveryURL != "", "missing OIDCDiscoveryURL")
		require(config.OIDCClientID != "", "missing OIDCClientID")
		if _, err := assertionOf(&config); err != nil {
			faults = append(faults, fmt.Errorf("OIDCClientAssertion: %w", err))
		}
	} else {
		require(config.OIDCDiscoveryURL != "" || config.JWKSURL != "" || len(config.JWTValidationPubKeys) > 0,
			"JWT auth method requires either OIDCDiscoveryURL, or JWKS URL, or JWTValidationPubKeys set")
	}
	for _, name := range config.SigningAlgs {
		require(slices.Contains(algorithms(), name), "the signing algorithm %q is not known: use one of %s",
			name, strings.Join(algorithms(), ", "))
	}
	return errors.Join(faults...)
}

// CheckRule returns the fault of a binding rule.
func CheckRule(rule *model.ACLBindingRule) error {
	switch {
	case rule.AuthMethod == "":
		return errors.New("auth method is missing")
	case !slices.Contains([]string{BindRole, BindPolicy, BindManagement}, rule.BindType):
		return fmt.Errorf("unsupported bind type: %q: use role, policy or management", rule.BindType)
	case rule.BindType == BindManagement && rule.BindName != "":
		return errors.New("bind name should be empty")
	case rule.BindType != BindManagement && rule.BindName == "":
		return errors.New("bind name is missing")
	case rule.Selector == "":
		return nil
	}
	if _, err := bexpr.CreateEvaluator(rule.Selector, bexpr.WithMaxExpressions(maxSelectorSteps)); err != nil {
		return fmt.Errorf("selector is invalid: %w", err)
	}
	return nil
}

// Identity is a login's claims under the names that its method maps them to.
type Identity struct {
	Values map[string]string   `bexpr:"value"`
	Lists  map[string][]string `bexpr:"list"`
}

// Identify applies a method's claim mappings.
func Identify(method *model.ACLAuthMethod, claims map[string]any) (Identity, error) {
	identity := Identity{map[string]string{}, map[string][]string{}}
	for claim, name := range method.Config.ClaimMappings {
		text, ok := asText(lookUp(claims, claim))
		identity.Values[name] = text
		if !ok {
			return identity, fmt.Errorf("the claim %q is not a single value: map it in ListClaimMappings", claim)
		}
	}
	for claim, name := range method.Config.ListClaimMappings {
		found := lookUp(claims, claim)
		items, isList := found.([]any)
		identity.Lists[name] = []string{}
		if !isList && found != nil {
			items = []any{found}
		}
		for _, item := range items {
			text, ok := asText(item)
			identity.Lists[name] = append(identity.Lists[name], text)
			if !ok {
				return identity, fmt.Errorf("the claim %q is not a list of single values", claim)
			}
		}
	}
	return identity, nil
}

// lookUp finds a claim by its name, or by a JSON pointer.
func lookUp(claims map[string]any, name string) any {
	if !strings.HasPrefix(name, "/") {
		return claims[name]
	}
	var at any = claims
	for step := range strings.SplitSeq(name[1:], "/") {
		list, isList := at.([]any)
		if i, err := strconv.Atoi(step); isList && err == nil && 0 <= i && i < len(list) {
			at = list[i]
			continue
		}
		object, _ := at.(map[string]any)
		at = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
	}
	return at
}

func asText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case string, bool:
		return fmt.Sprint(value), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

func (i Identity) fill(format string, more map[string]string) string {
	return placeholder.ReplaceAllStringFunc(format, func(found string) string {
		name := strings.TrimSpace(found[2 : len(found)-1])
		if value, ok := i.Values[strings.TrimPrefix(name, "value.")]; ok {
			return value
		} else if value, ok := more[name]; ok {
			return value
		}
		return found
	})
}

// TokenName returns the name of the token that the login gets.
func (i Identity) TokenName(method *model.ACLAuthMethod) string {
	return i.fill(method.TokenNameFormat, map[string]string{"auth_method_type": method.Type, "auth_method_name": method.Name})
}

// Bind returns the name that a rule gives the login, if its selector matches.
func (i Identity) Bind(rule *model.ACLBindingRule) (name string, matches bool) {
	if rule.Selector != "" {
		selector, err := bexpr.CreateEvaluator(rule.Selector, bexpr.WithMaxExpressions(maxSelectorSteps))
		if err != nil {
			return "", false
		}
		matches, err = selector.Evaluate(i)
		if err != nil || !matches {
			return "", false
		}
	}
	return i.fill(rule.BindName, nil), true
}
