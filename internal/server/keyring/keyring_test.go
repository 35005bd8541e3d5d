package keyring_test

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

func TestASecretOpensOnlyWithItsLabelAndTheClusterKey(t *testing.T) {
	folder := t.TempDir()
	ring, err := keyring.Open(folder, "")
	testkit.Must(t, err)
	id, err := ring.NewClusterKey()
	testkit.Must(t, err)
	tx := store.Empty().Begin(time.Now())
	store.Cluster.Put(tx, &model.Cluster{Level: store.NewestLevel, KeyID: id})
	_, err = ring.Add(tx, 0)
	testkit.Must(t, err)
	sealed, err := ring.Seal(tx, "label", []byte("secret"))
	testkit.Must(t, err)
	_, err = ring.Add(tx, 0)
	testkit.Must(t, err)

	for _, c := range []struct {
		rule, folder, label string
		opens               bool
	}{
		{"after a rotation and a restart", folder, "label", true},
		{"under another label", folder, "other", false},
		{"on a server without the cluster key", t.TempDir(), "label", false},
	} {
		reopened, err := keyring.Open(c.folder, "")
		testkit.Must(t, err)
		plain, err := reopened.Unseal(tx, c.label, sealed)
		if (err == nil) != c.opens || c.opens && string(plain) != "secret" {
			t.Errorf("%s: got %q, %v", c.rule, plain, err)
		}
	}
}
