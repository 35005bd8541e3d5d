package archive_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/archive"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

func TestAnArchiveIsReadWholeOrRefused(t *testing.T) {
	tx := store.Empty().Begin(time.Now())
	store.Cluster.Put(tx, &model.Cluster{Level: store.NewestLevel})
	store.Namespaces.Put(tx, &model.Namespace{Name: "team"})
	saved := archive.Contents{State: tx.Commit().State, ClusterKey: []byte("key")}
	var file bytes.Buffer
	testkit.Must(t, archive.Write(&file, saved, 7, func() (*os.File, error) { return os.CreateTemp(t.TempDir(), "") }))
	whole := file.Bytes()

	read, meta, err := archive.Read(bytes.NewReader(whole))
	testkit.Must(t, err)
	if store.Namespaces.Get(read.State, "team") == nil || string(read.ClusterKey) != "key" || meta.Term != 7 {
		t.Errorf("got the key %q and %+v", read.ClusterKey, meta)
	}
	damaged := bytes.Clone(whole)
	damaged[len(damaged)/2] ^= 0xff
	for name, data := range map[string][]byte{"empty": nil, "cut short": whole[:len(whole)/2], "damaged": damaged} {
		if _, _, err := archive.Read(bytes.NewReader(data)); err == nil {
			t.Errorf("an archive that is %s was read", name)
		}
	}
}
