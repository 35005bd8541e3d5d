package mesh_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestAnIntentionIsReplacedOnlyOnRequest(t *testing.T) {
	rig := apitest.Start(t)
	const ends = "?source=web&destination=db"
	rig.Shows("/v1/mesh/check"+ends, `"Allowed":false`)
	rig.Expect("PUT", "/v1/mesh/intention"+ends, `{"Action": "maybe"}`, 400, `"allow" or "deny"`)
	rig.Put("/v1/mesh/intention"+ends, `{"Action": "allow"}`, nil)
	rig.Expect("PUT", "/v1/mesh/intention"+ends+"&replace=false", `{"Action": "deny"}`, 409, "give -replace")
	rig.Shows("/v1/mesh/check"+ends, `"Allowed":true`)
}
