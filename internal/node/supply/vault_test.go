//go:build linux

package supply

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"caravan/internal/testkit"
)

func TestEachKindOfSecretIsDueInItsTime(t *testing.T) {
	const century = 100 * 365 * 24 * 3600
	for text, seconds := range map[string]float64{
		`{"lease_id": "a", "lease_duration": 1000, "renewable": true}`: 400,
		`{"lease_id": "a", "lease_duration": 1000}`:                    850,
		`{"auth": {"lease_duration": 1000, "renewable": true}}`:        400,
		`{"auth": {}}`: century,
		`{"data": {"secret_id": "a", "secret_id_ttl": 86400}}`:                                 0.85 * 86400,
		`{"data": {"secret_id": "a", "secret_id_ttl": 0}}`:                                     century,
		`{"data": {"rotation_period": 3600, "ttl": 999}}`:                                      1000,
		`{"data": {"last_vault_rotation": "2026", "ttl": 999}}`:                                1000,
		`{"data": {"ciphertext": "a"}}`:                                                        300,
		fmt.Sprintf(`{"data": {"certificate": "a", "expiration": %d}}`, time.Now().Unix()+1e4): 8500,
	} {
		var v vaultAnswer
		testkit.Must(t, json.Unmarshal([]byte(text), &v))
		a, err := issued(&v)
		testkit.Must(t, err)
		if got := time.Until(a.Next).Seconds(); got < 0.9*seconds || got > 1.1*seconds {
			t.Errorf("%s is due in %.0f s, and not in about %.0f", text, got, seconds)
		}
	}
}

func TestAPathInAVersionedStoreMayLeaveOutItsSection(t *testing.T) {
	m := mount{Path: "team/kv/", Type: "kv"}
	m.Options.Version = "2"
	for path, want := range map[string][2]string{
		"":           {"/data", "/metadata"},
		"/a/b":       {"/data/a/b", "/metadata/a/b"},
		"/data":      {"/data/data", "/metadata/data"},
		"/data/a":    {"/data/a", "/metadata/data/a"},
		"/metadata":  {"/data/metadata", "/metadata"},
		"/subkeys/a": {"/subkeys/a", "/metadata/subkeys/a"},
	} {
		read, list := m.locate("team/kv"+path, false), m.locate("team/kv"+path, true)
		if read != "team/kv"+want[0] || list != "team/kv"+want[1] {
			t.Errorf("%q is read at %s and listed at %s", path, read, list)
		}
	}
}
