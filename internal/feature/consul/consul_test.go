package consul_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestALockEndsWithTheCheckOfItsSession(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/agent/service/register", `{"Name": "db", "Port": 5432, "Check": {"TTL": "1h", "Status": "passing"}}`, nil)
	rig.Shows("/v1/health/service/db?passing", `"Port":5432`)
	var holder, rival struct{ ID string }
	rig.Put("/v1/session/create", `{"ServiceChecks": [{"ID": "service:db"}], "LockDelay": 0}`, &holder)
	rig.Put("/v1/session/create", nil, &rival)
	rig.Expect("PUT", "/v1/kv/leader?acquire="+holder.ID, "a", 200, "true")
	rig.Expect("PUT", "/v1/kv/leader?acquire="+rival.ID, "b", 200, "false")
	rig.Put("/v1/agent/check/fail/service:db", nil, nil)
	rig.Hides("/v1/health/service/db?passing", "5432")
	rig.Expect("PUT", "/v1/kv/leader?acquire="+rival.ID, "b", 200, "true")
}

func TestATransactionWritesAllOrNothing(t *testing.T) {
	rig := apitest.Start(t)
	const request = `[{"KV": {"Verb": "set", "Key": "mine/a"}}, {"KV": {"Verb": "set", "Key": "theirs/b"}}]`
	rig.Grant(`key "mine/*" { policy = "write" }`).Expect("PUT", "/v1/txn", request, 409, `"OpIndex":1`)
	rig.Expect("GET", "/v1/kv/mine/a", nil, 404, "")
	rig.Put("/v1/txn", request, nil)
	rig.Shows("/v1/kv/?keys", `["mine/a","theirs/b"]`)
}
