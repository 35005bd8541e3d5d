package rollouts

import (
	"cmp"
	"strings"
	"testing"

	"caravan/internal/model"
)

func TestARegionDecidesItsOwnTurn(t *testing.T) {
	// The regions are a, b, c and d, and c decides. Others gives the states of a, b and d.
	for _, c := range []struct {
		rule                    string
		most                    int
		onFailure, others       string
		before, here, wantState string
		wantSettled             bool
	}{
		{"waits for those before it", 1, "", "successful running pending", "pending", "running", "pending", false},
		{"starts when they are done", 1, "", "successful successful pending", "pending", "running", "running", false},
		{"shares max_parallel", 2, "", "successful running pending", "pending", "running", "running", false},
		{"keeps to max_parallel", 2, "", "running running pending", "pending", "running", "pending", false},
		{"waits for a silent region", 1, "", "successful unknown pending", "pending", "running", "pending", false},
		{"but not for ever", 1, "", "successful passed pending", "pending", "running", "running", false},
		{"fails after an earlier one", 1, "", "failed pending pending", "pending", "running", "failed", true},
		{"and not for a later one", 0, "", "successful successful failed", "running", "successful", "successful", true},
		{"fail_all undoes a success", 1, "fail_all", "successful successful failed", "successful", "successful", "failed", true},
		{"and so watches to the end", 1, "fail_all", "successful successful running", "running", "successful", "successful", false},
		{"fail_local goes on", 1, "fail_local", "failed successful pending", "pending", "running", "running", false},
		{"fails by itself", 1, "fail_local", "successful successful pending", "running", "failed", "failed", true},
		{"does not start what is outdated", 1, "", "newer successful pending", "pending", "running", "failed", true},
	} {
		v := view{map[string]model.RolloutStatus{}, map[string]bool{}}
		for i, state := range strings.Fields(c.others) {
			name := []string{"a", "b", "d"}[i]
			stamp := map[string]int64{"unknown": 1, "passed": 1, "newer": 3}[state]
			v.statuses[name], v.passedOver[name] = model.RolloutStatus{Stamp: cmp.Or(stamp, 2), State: state}, state == "passed"
		}
		got := decide(model.Rollout{
			RolloutStatus: model.RolloutStatus{Region: "c", Stamp: 2, State: c.before}, Holding: c.before == "pending",
			Regions: []string{"a", "b", "c", "d"}, Strategy: model.MultiregionStrategy{MaxParallel: c.most, OnFailure: c.onFailure},
		}, model.RolloutStatus{State: c.here}, v)
		if wantHolding := c.before == "pending" && c.wantState != "running"; got.State != c.wantState || got.Settled != c.wantSettled ||
			got.Holding != wantHolding {
			t.Errorf("%s: got %+v", c.rule, got)
		}
	}
}

func TestAFailureIsLaidOnTheRegionWhereItBegan(t *testing.T) {
	v := view{statuses: map[string]model.RolloutStatus{
		"a": {State: model.RolloutFailed, FailedIn: "b"}, "b": {State: model.RolloutFailed},
	}}
	got := decide(model.Rollout{
		RolloutStatus: model.RolloutStatus{Region: "c", State: model.RolloutPending}, Regions: []string{"a", "b", "c"},
	}, model.RolloutStatus{}, v)
	if got.Reason != `the rollout failed in region "b"` {
		t.Errorf("got %+v", got)
	}
}
