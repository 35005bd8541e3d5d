package store

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"caravan/internal/model"
)

func TestTheOrderByAgeFollowsEveryChange(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), New()
	for step := range 400 {
		tx := s.State().Begin(time.Time{})
		for range 1 + random.IntN(5) {
			id := Number(random.Uint64N(60))
			if random.IntN(3) == 0 {
				Evals.Delete(tx, id)
			}
			if random.IntN(3) > 0 {
				Evals.Put(tx, &model.Evaluation{ID: id})
			}
		}
		if commit := tx.Commit(); commit != nil {
			if step%90 == 0 {
				commit = &Commit{State: commit.State, Reset: true}
			}
			s.Publish(commit)
		}
		want := Evals.List(s.State())
		if random.IntN(3) > 0 || len(want) == 0 {
			continue
		}
		slices.SortFunc(want, func(a, b *model.Evaluation) int { return Evals.AgeOf(a).Compare(Evals.AgeOf(b)) })
		reverse, from := random.IntN(2) == 0, Age{}
		if reverse {
			slices.Reverse(want)
		}
		if skip := random.IntN(len(want)); skip%2 == 1 {
			want = want[skip:]
			from = Evals.AgeOf(want[0])
		}
		if got := slices.Collect(Evals.ByAge(s, s.Watch(), from, reverse)); !slices.Equal(got, want) {
			t.Fatalf("step %d, from %v, reverse %v: got %d rows, want %d, or they are out of order", step, from, reverse, len(got), len(want))
		}
	}
}
