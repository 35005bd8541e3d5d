package keys_test

import (
	"fmt"
	"testing"
	"time"

	"caravan/internal/feature/keys"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/testkit/apitest"
)

func TestAKeyIsRemovedOnlyOnceNothingIsSealedWithIt(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/var/db", `{"Items": {"password": "kept"}}`, nil)
	rig.Put("/v1/mesh/rotate", nil, nil)
	first := "/v1/operator/keyring/key/" + keyring.Active(rig.Server.Store.State()).KeyID
	rig.Expect("DELETE", first, nil, 500, "active root key")
	rig.Put("/v1/operator/keyring/rotate", nil, nil)
	rig.Expect("DELETE", first, nil, 500, `the variable "db" is sealed with it`)
	rig.Put("/v1/operator/keyring/rotate?full", nil, nil)
	rig.Delete(first)
	rig.Shows("/v1/var/db", "kept")
}

func TestAKeyIsPublishedAtItsTime(t *testing.T) {
	rig, at := apitest.Start(t), time.Now().Add(time.Hour)
	var made struct{ Key model.RootKey }
	rig.Put(fmt.Sprint("/v1/operator/keyring/rotate?publish_time=", at.UnixNano()), nil, &made)
	state := rig.Server.Store.State()
	reactor, due := keys.New().Server.Reactor(rig.Server, state), state.Begin(at)
	if wake := reactor.React(state.Begin(time.Now())); !wake.Equal(at) {
		t.Errorf("the reactor wakes at %v, want %v", wake, at)
	}
	reactor.React(due)
	if keyring.Active(state).KeyID == made.Key.KeyID || keyring.Active(due).KeyID != made.Key.KeyID {
		t.Error("the key is not active from its time on, and only then")
	}
}
