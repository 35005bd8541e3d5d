package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/testkit"
)

func hash(t *testing.T, s *State) string {
	t.Helper()
	sum, err := s.Hash()
	testkit.Must(t, err)
	return sum
}

// A replica that applies the entries, and one that restarts from a snapshot at any step, equal the leader.
func TestReplicasEqualTheLeader(t *testing.T) {
	for seed := range uint64(10) {
		random, leader, replica, decoder := rand.New(rand.NewPCG(seed, 0)), Empty(), Empty(), NewDecoder()
		onNode := map[string]string{}
		for step := range 60 {
			before, tx := hash(t, leader), leader.Begin(time.Time{})
			for range 1 + random.IntN(8) {
				alloc, fails, deletes := new(model.Allocation), random.IntN(5) == 0, random.IntN(4) == 0
				testkit.Fill(random, alloc)
				alloc.ID, alloc.NodeID = fmt.Sprint("a", random.IntN(40)), fmt.Sprint("n", random.IntN(3))
				_ = tx.Try(func() error {
					Allocs.Put(tx, alloc)
					if deletes {
						Allocs.Delete(tx, alloc.ID)
					}
					if fails {
						return errors.New("undone")
					}
					onNode[alloc.ID] = alloc.NodeID
					if deletes {
						delete(onNode, alloc.ID)
					}
					return nil
				})
				tx.Next()
			}
			commit := tx.Commit()
			if hash(t, leader) != before {
				t.Fatalf("seed %d, step %d: a transaction changed the state that it began on", seed, step)
			} else if commit == nil {
				continue
			}
			entry, err := commit.Encode()
			testkit.Must(t, err)
			applied, err := replica.Apply(entry, decoder)
			testkit.Must(t, err)
			leader, replica = commit.State, applied.State
			if random.IntN(10) == 0 {
				var saved bytes.Buffer
				testkit.Must(t, replica.Save(&saved))
				replica, err = Load(&saved)
				testkit.Must(t, err)
			}
			if _, err := replica.Apply(entry, decoder); !errors.Is(err, ErrStale) {
				t.Fatalf("seed %d, step %d: an entry applied twice gives %v", seed, step, err)
			}
			indexed := map[string]string{}
			for alloc := range AllocsByNode.Every(replica) {
				indexed[alloc.ID] += alloc.NodeID
			}
			if !reflect.DeepEqual(Allocs.List(leader), Allocs.List(replica)) || !reflect.DeepEqual(indexed, onNode) || leader.Index() != replica.Index() {
				t.Fatalf("seed %d, step %d: the replica differs", seed, step)
			}
		}
	}
}

func TestEveryTableSurvivesASnapshot(t *testing.T) {
	random, tx := rand.New(rand.NewPCG(1, 0)), Empty().Begin(time.Time{})
	for _, table := range schema.tables {
		row := table.newRow()
		testkit.Fill(random, row)
		tx.write(table, table.indexes[0].key(row), row)
	}
	Cluster.Put(tx, &model.Cluster{Level: NewestLevel})
	state := tx.Commit().State
	var saved bytes.Buffer
	testkit.Must(t, state.Save(&saved))
	loaded, err := Load(bytes.NewReader(saved.Bytes()))
	testkit.Must(t, err)
	if hash(t, loaded) != hash(t, state) || len(loaded.Tables()) != len(schema.tables) {
		t.Errorf("the loaded state has %v", loaded.Tables())
	}
	saved.Bytes()[0]++
	if _, err := Load(&saved); !errors.As(err, new(*NewerError)) {
		t.Errorf("a newer snapshot gives %v", err)
	}
}

// BenchmarkApply applies an entry of 1,000 new allocations to a state of 100,000.
func BenchmarkApply(b *testing.B) {
	resources := &model.AllocatedResources{Tasks: map[string]*model.AllocatedTaskResources{"task": {Cpu: model.AllocatedCpuResources{CpuShares: 100}}}}
	place := func(on *State, job string, count int) *Commit {
		tx := on.Begin(time.Now())
		for i := range count {
			Allocs.Put(tx, &model.Allocation{
				ID: model.NewID(), Namespace: "default", JobID: job, TaskGroup: "group", Name: fmt.Sprintf("%s.group[%d]", job, i), NodeID: fmt.Sprint("node", i%1000),
				DesiredStatus: model.AllocDesiredRun, ClientStatus: model.AllocPending, AllocatedResources: resources, CreateTime: tx.Now().UnixNano(),
			})
		}
		return tx.Commit()
	}
	state, decoder := place(Empty(), "old", 100_000).State, NewDecoder()
	entry, err := place(state, "new", 1000).Encode()
	testkit.Must(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, err := state.Apply(entry, decoder)
		testkit.Must(b, err)
	}
	b.ReportMetric(float64(len(entry))/1000, "bytes/row")
}

func TestEntriesSortAsTheirKeysDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	newKey := func() (key Key) {
		for i := range key {
			for range random.IntN(4) {
				key[i] += []string{"\x00", "\x01", "\xff", "a", "elevenbytes"}[random.IntN(5)]
			}
		}
		return key
	}
	for range 200_000 {
		a, b := newKey(), newKey()
		copy(b[:random.IntN(3)], a[:])
		got, want := a.compare(&b), slices.Compare(a[:], b[:])
		if first, second := startOf(a[:]), startOf(b[:]); first.less(second) {
			got = -1
		} else if second.less(first) {
			got = 1
		}
		if got != want {
			t.Fatalf("%q against %q gives %d", a, b, got)
		}
	}
}

func TestGroupsWithOneHashStayApart(t *testing.T) {
	nodes := [2]string{"8yn0iYCKYHlIj4-BwPqk", "GReLUrM4wMqfg9yzV3KQ"}
	if x := schema.indexes[AllocsByNode.index.slot]; x.startOf(&Key{nodes[0]}) != x.startOf(&Key{nodes[1]}) {
		t.Fatal("the two names no longer have one hash")
	}
	tx := Empty().Begin(time.Time{})
	for i, id := range []string{"a", "b", "c", "d"} {
		Allocs.Put(tx, &model.Allocation{ID: id, NodeID: nodes[i%2]})
	}
	for i, want := range []string{"ac", "bd"} {
		got := ""
		for a := range AllocsByNode.All(tx, nodes[i]) {
			got += a.ID
		}
		if got != want {
			t.Errorf("%s has %q, want %q", nodes[i], got, want)
		}
	}
}
