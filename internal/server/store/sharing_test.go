package store

import (
	"bytes"
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/testkit"
)

// replicate commits a transaction, and applies its entry to a replica.
func replicate(t *testing.T, tx *Txn, replica *State) (leader, follower *State, size int) {
	t.Helper()
	commit := tx.Commit()
	entry, err := commit.Encode()
	testkit.Must(t, err)
	applied, err := replica.Apply(entry, NewDecoder())
	testkit.Must(t, err)
	return commit.State, applied.State, len(entry)
}

func restart(t *testing.T, s *State) (loaded *State, size int) {
	t.Helper()
	var saved bytes.Buffer
	testkit.Must(t, s.Save(&saved))
	size = saved.Len()
	loaded, err := Load(&saved)
	testkit.Must(t, err)
	return loaded, size
}

func TestAChildCostsWhatIsItsOwn(t *testing.T) {
	const weight, children = 250_000, 100
	noise := func() string {
		data := make([]byte, weight)
		_, _ = cryptorand.Read(data)
		return string(data)
	}
	parent := &model.Job{ID: "p", Meta: map[string]string{"big": noise()}, TaskGroups: []*model.TaskGroup{{Name: noise()}}}
	tx := Empty().Begin(time.Time{})
	Jobs.Put(tx, parent)
	JobVersions.Put(tx, parent)
	leader, follower, logged := replicate(t, tx, Empty())
	for i := range children {
		child := *parent
		child.ID, child.ParentID, child.Meta = fmt.Sprint("p/", i), "p", maps.Clone(parent.Meta)
		child.Meta[fmt.Sprint("own", i%3)] = child.ID
		for _, status := range []string{model.JobStatusPending, model.JobStatusDead} {
			row := child
			row.Status, tx = status, leader.Begin(time.Time{})
			Jobs.Put(tx, &row)
			JobVersions.Put(tx, &row)
			var size int
			leader, follower, size = replicate(t, tx, follower)
			logged += size
		}
	}
	loaded, saved := restart(t, follower)
	if limit := 2*weight + 1000*children; logged > limit || saved > limit {
		t.Errorf("the log has %d bytes and the snapshot %d, want at most %d", logged, saved, limit)
	}
	for job := range JobVersions.All(loaded) {
		if groupsOf(job) != groupsOf(Jobs.Get(loaded, "", "p")) {
			t.Fatalf("%s has a copy of the groups", job.ID)
		}
	}
	if hash(t, loaded) != hash(t, leader) {
		t.Error("the replica differs")
	}
}

func TestJobsThatShareGroupsArriveUnchanged(t *testing.T) {
	random, leader, follower := rand.New(rand.NewPCG(2, 0)), Empty(), Empty()
	groups := [][]*model.TaskGroup{nil, {{Name: "a"}}, {{Name: "b"}}}
	for step := range 200 {
		tx := leader.Begin(time.Time{})
		for range 1 + random.IntN(4) {
			job := new(model.Job)
			testkit.Fill(random, job)
			job.Namespace, job.ID, job.ParentID = "n", fmt.Sprint(random.IntN(6)), fmt.Sprint(random.IntN(6))
			job.TaskGroups = groups[random.IntN(len(groups))]
			Jobs.Put(tx, job)
			if random.IntN(4) == 0 {
				Jobs.Delete(tx, "n", job.ParentID)
			}
		}
		leader, follower, _ = replicate(t, tx, follower)
		if step%10 == 0 {
			follower, _ = restart(t, leader)
		}
		if !reflect.DeepEqual(Jobs.List(leader), Jobs.List(follower)) {
			t.Fatalf("step %d: the replica differs", step)
		}
	}
}
