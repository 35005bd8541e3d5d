package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/btree"
)

type keyedRow struct{ key Key }

func testIndex() *index { return &index{key: func(row any) Key { return row.(*keyedRow).key }} }

func compareKeys(a, b Key) int { return a.compare(&b) }

// Every earlier version has to stay as it was, too.
func TestATreeHoldsWhatAMapDoes(t *testing.T) {
	type version struct {
		tree *tree
		want map[Key]any
	}
	for seed := range uint64(12) {
		chance, x := rand.New(rand.NewPCG(seed, 0)), testIndex()
		prefix, next := strings.Repeat("long", int(seed%3)*4), 0 // a long one leaves the starts of all keys equal
		someKey := func() Key {
			next++
			if seed%4 == 0 {
				return Key{prefix, fmt.Sprintf("%05d", next%3000)}
			}
			return Key{prefix, fmt.Sprint(chance.IntN(50)), fmt.Sprint(chance.IntN(60))}
		}
		versions := []version{{x.newTree(), map[Key]any{}}}
		for round := range 24 {
			last := versions[len(versions)-1]
			v := version{last.tree.copy(), maps.Clone(last.want)}
			if round == 7 {
				v.tree = x.treeOf(slices.Collect(maps.Values(v.want)), true).copy()
			}
			deletes := []float64{0, 0.5, 1, 1}[round/3%4]
			for range chance.IntN(5000) {
				key := someKey()
				old, want := any(nil), v.want[key]
				if chance.Float64() < deletes {
					old = v.tree.delete(key)
					delete(v.want, key)
				} else {
					v.want[key] = &keyedRow{key}
					old = v.tree.set(key, v.want[key])
				}
				if old != want {
					t.Fatalf("seed %d: the row before at %q was %v, want %v", seed, key, old, want)
				}
			}
			versions = append(versions, v)
		}
		for i, v := range versions {
			from := someKey()
			var got, want []any
			v.tree.ascend(from, func(row any) bool { got = append(got, row); return true })
			for _, key := range slices.SortedFunc(maps.Keys(v.want), compareKeys) {
				if v.tree.get(key) != v.want[key] {
					t.Fatalf("seed %d, version %d: %q is not found", seed, i, key)
				}
				if compareKeys(key, from) >= 0 {
					want = append(want, v.want[key])
				}
			}
			if !slices.Equal(got, want) || v.tree.rows != len(v.want) || v.tree.get(from) != v.want[from] {
				t.Fatalf("seed %d, version %d: %d of %d rows from %q on, want %d of %d", seed, i, len(got), v.tree.rows, from, len(want), len(v.want))
			}
		}
	}
}

// BenchmarkAgainstLibrary replaces rows among a million, a thousand in each copy, as a leader's entries do.
func BenchmarkAgainstLibrary(b *testing.B) {
	const size, perCopy = 1_000_000, 1000
	x, chance := testIndex(), rand.New(rand.NewPCG(1, 0))
	rows := make([]*keyedRow, size)
	for i := range rows {
		rows[i] = &keyedRow{Key{fmt.Sprintf("%016x%016x", chance.Uint64(), chance.Uint64())}}
	}
	measure := func(b *testing.B, fresh func(), set func(*keyedRow)) {
		fresh()
		for _, row := range rows {
			set(row)
		}
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if i%perCopy == 0 {
				fresh()
			}
			set(rows[chance.IntN(size)])
		}
	}
	b.Run("ours", func(b *testing.B) {
		t := x.newTree()
		measure(b, func() { t = t.copy() }, func(row *keyedRow) { t.set(row.key, row) })
	})
	b.Run("library", func(b *testing.B) {
		type entry struct {
			start start
			row   any
		}
		t := btree.NewBTreeGOptions(func(a, b entry) bool {
			return a.start.less(b.start) || a.start == b.start && compareKeys(x.key(a.row), x.key(b.row)) < 0
		}, btree.Options{Degree: 8, NoLocks: true})
		measure(b, func() { t = t.Copy() }, func(row *keyedRow) { t.Set(entry{x.startOf(&row.key), row}) })
	})
}
