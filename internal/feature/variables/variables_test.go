package variables_test

import (
	"strings"
	"testing"
	"time"

	"caravan/internal/feature/variables"
	"caravan/internal/testkit/apitest"
)

func TestAStaleWriteIsShownOnlyWhatItsCallerMayRead(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/var/db", `{"Items": {"password": "first"}}`, nil)
	const update = `{"Items": {"password": "second"}}`
	rig.Expect("PUT", "/v1/var/db?cas=1", update, 409, "first")
	blind := rig.Grant(`namespace "default" { variables { path "*" { capabilities = ["write"] } } }`)
	if status, answer := blind.Try("PUT", "/v1/var/db?cas=1", update); status != 409 || strings.Contains(answer, "first") {
		t.Errorf("a caller who may not read got %d %s", status, answer)
	}
	rig.Expect("PUT", "/v1/var/nomad/mine", update, 400, "only paths at")
	rig.Delete("/v1/var/db")
	rig.Expect("GET", "/v1/var/db", nil, 404, "variable not found")
}

func TestALockKeepsOthersOutUntilItsTimeIsUp(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/var/leader?lock-acquire", `{"Lock": {"TTL": "1h"}}`, nil)
	rig.Expect("PUT", "/v1/var/leader?lock-acquire", `{}`, 409, "leader")
	rig.Expect("DELETE", "/v1/var/leader", nil, 409, "leader")

	state := rig.Server.Store.State()
	for after, held := range map[time.Duration]bool{59 * time.Minute: true, 61 * time.Minute: false} {
		reactor := variables.New().Server.Reactor(rig.Server, state)
		tx := state.Begin(time.Now().Add(after))
		wake := reactor.React(tx)
		if lock := variables.Variables.Get(tx, "default", "leader").Lock; (lock != nil) != held || wake.IsZero() == held {
			t.Errorf("after %s the lock is %v, and the reactor wakes at %v", after, lock, wake)
		}
	}
}
