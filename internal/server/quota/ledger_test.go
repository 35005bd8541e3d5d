package quota

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// A ledger that follows changes must agree with one that is made afresh, whatever their order.
func TestALedgerFollowsAnyHistory(t *testing.T) {
	random, limit := rand.New(rand.NewPCG(1, 2)), &model.QuotaLimit{RegionLimit: &model.QuotaResources{}}
	tx := store.Empty().Begin(time.Now())
	store.Namespaces.Put(tx, &model.Namespace{Name: "a", Quota: "q"})
	ledger := NewLedger(tx, "q", limit)
	for i := range 300 {
		n := random.IntN(i + 1)
		a := model.Val(store.Allocs.Get(tx, fmt.Sprint(n)))
		switch {
		case a.ID == "":
			task := &model.AllocatedTaskResources{Cpu: model.AllocatedCpuResources{CpuShares: random.Int64N(100)}}
			a = model.Allocation{
				ID: fmt.Sprint(n), Namespace: "a", DesiredStatus: model.AllocDesiredRun, Takeover: &model.Takeover{From: fmt.Sprint(n - 1)},
				AllocatedResources: &model.AllocatedResources{Tasks: map[string]*model.AllocatedTaskResources{"t": task}},
			}
		case a.Takeover != nil && random.IntN(2) == 0:
			a.Takeover = nil
		default:
			a.DesiredStatus = model.AllocDesiredStop
		}
		store.Allocs.Put(tx, &a)
		ledger.See(tx, a.ID, &a)
		if got, want := ledger.Used().CPU, NewLedger(tx, "q", limit).Used().CPU; got != want {
			t.Fatalf("after %d changes it counts %d MHz, and a new one %d", i+1, got, want)
		}
	}
}

func TestADeviceIsCoveredByItsTypeItsVendorOrItsModel(t *testing.T) {
	held := Amount{CPU: 9, devicePrefix + "nvidia/gpu/h100": 1, devicePrefix + "nvidia/gpu/h1": 2, devicePrefix + "amd/gpu/mi300": 4}
	for name, want := range map[string]int64{"gpu": 7, "nvidia/gpu": 3, "nvidia/gpu/h1": 2, "nvidia": 0, "fpga": 0} {
		if got := held.devices(name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
