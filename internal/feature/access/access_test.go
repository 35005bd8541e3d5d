package access_test

import (
	"testing"
	"time"

	"caravan/internal/feature/access"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit/apitest"
)

func TestATokenHasTheRightsOfItsRoleForAsLongAsThatExists(t *testing.T) {
	rig := apitest.Start(t)
	rig.Expect("PUT", "/v1/acl/bootstrap", nil, 400, "already done")
	const reader = `{"Name": "reader", "Policies": [{"Name": "nodes"}]}`
	rig.Expect("PUT", "/v1/acl/role", reader, 400, "cannot find policy nodes")
	rig.Put("/v1/acl/policy/nodes", model.ACLPolicy{Name: "nodes", Rules: `node { policy = "read" }`}, nil)
	var role model.ACLRole
	var token model.ACLToken
	rig.Put("/v1/acl/role", reader, &role)
	rig.Put("/v1/acl/token", `{"Type": "client", "Roles": [{"Name": "reader"}]}`, &token)
	rig.As(token.SecretID).Shows("/v1/nodes", "[]")
	rig.Hides("/v1/acl/tokens", token.SecretID)
	rig.Delete("/v1/acl/role/" + role.ID)
	rig.As(token.SecretID).Expect("GET", "/v1/nodes", nil, 403, "Permission denied")
}

func TestAOneTimeSecretWorksOnce(t *testing.T) {
	rig := apitest.Start(t)
	var made struct{ OneTimeToken model.OneTimeToken }
	rig.Put("/v1/acl/token/onetime", nil, &made)
	rig.As("").Expect("PUT", "/v1/acl/token/onetime/exchange", made.OneTimeToken, 200, "SecretID")
	rig.As("").Expect("PUT", "/v1/acl/token/onetime/exchange", made.OneTimeToken, 403, "Permission denied")
}

func TestExpiredTokensAreSweptAway(t *testing.T) {
	rig := apitest.Start(t)
	rig.Expect("PUT", "/v1/acl/token", `{"Type": "management", "ExpirationTTL": "1s"}`, 400, "cannot be less than")
	rig.Put("/v1/acl/token", `{"Type": "management", "ExpirationTTL": "1h"}`, nil)
	rig.Put("/v1/acl/token/onetime", nil, nil)
	state := rig.Server.Store.State()
	tx := state.Begin(time.Now().AddDate(1, 0, 0))
	access.New().Server.Reactor(rig.Server, state).React(tx)
	if tokens, once := store.Tokens.Len(tx), access.OneTimeTokens.Len(tx); tokens != 1 || once != 0 {
		t.Errorf("%d tokens and %d one-time tokens are left, want the first token alone", tokens, once)
	}
}
