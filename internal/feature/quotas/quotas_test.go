package quotas_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func quotaOf(amounts model.QuotaAmounts, pools ...*model.QuotaPool) model.Quota {
	limit := &model.QuotaResources{QuotaAmounts: amounts, NodePools: pools}
	return model.Quota{Name: "small", Limits: []*model.QuotaLimit{{Region: "global", RegionLimit: limit}}}
}

// start gives the namespaces "a" and "b" one quota.
func start(t *testing.T, q model.Quota) *apitest.Rig {
	rig := apitest.Start(t)
	rig.AddNode("node", "dc1")
	rig.Put("/v1/quota", q, nil)
	for _, name := range []string{"a", "b"} {
		rig.Put("/v1/namespace", model.Namespace{Name: name, Quota: q.Name}, nil)
	}
	return rig
}

func job(namespace string, count, memory int) *model.Job {
	j := apitest.Job("web")
	j.Namespace, j.TaskGroups[0].Count, j.TaskGroups[0].Update = namespace, &count, &model.UpdateStrategy{MaxParallel: new(0)}
	j.TaskGroups[0].Tasks[0].Resources = &model.Resources{CPU: 100, MemoryMB: memory}
	return j
}

// waitPlaced waits until so many allocations of the job's latest version are wanted, and no others.
func waitPlaced(t *testing.T, rig *apitest.Rig, namespace string, want int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(want, " allocations in ", namespace), func() error {
		state, placed := rig.Server.Store.State(), 0
		for a := range store.AllocsByJob.All(state, namespace) {
			if !a.Terminal() && a.JobVersion != store.Jobs.Get(state, namespace, "web").Version {
				return errors.New("an old one runs")
			} else if !a.Terminal() {
				placed++
			}
		}
		if placed != want {
			return fmt.Errorf("there are %d", placed)
		}
		return nil
	})
}

func TestWhatDoesNotFitWaitsUntilThereIsRoom(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{MemoryMB: 500}))
	rig.Submit(job("a", 3, 100))
	rig.Expect("PUT", "/v1/job/web/plan", map[string]any{"Job": job("b", 4, 100)}, 200, "memory exhausted (600 needed > 500 limit)")
	rig.Submit(job("b", 4, 100))
	waitPlaced(t, rig, "b", 2)
	rig.Shows("/v1/job/web/why?namespace=b", `quota \"small\" of namespace \"b\" has 500 of its 500 MiB of memory in use`)
	rig.Shows("/v1/job/web/evaluations?namespace=b", `"QuotaLimitReached":"small"`)
	rig.Shows("/v1/quota/usage/small", `"CPU":500,"Cores":0,"MemoryMB":500`)

	rig.Submit(job("a", 2, 100))
	waitPlaced(t, rig, "b", 3)
	rig.Put("/v1/quota", quotaOf(model.QuotaAmounts{MemoryMB: 600}), nil)
	waitPlaced(t, rig, "b", 4)

	rig.Put("/v1/quota", quotaOf(model.QuotaAmounts{MemoryMB: -1}), nil)
	rig.Submit(job("a", 3, 100))
	rig.Shows("/v1/job/web/why?namespace=a", "would not fit even alone")
	rig.Put("/v1/namespace", model.Namespace{Name: "a"}, nil)
	waitPlaced(t, rig, "a", 3)
	waitPlaced(t, rig, "b", 4)
}

func TestAFullQuotaLetsAnUpdateOfTheSameSizeThrough(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{CPU: 300}))
	rig.Submit(job("a", 3, 100))
	waitPlaced(t, rig, "a", 3)
	next := job("a", 3, 100)
	next.TaskGroups[0].Tasks[0].Env = map[string]string{"VERSION": "2"}
	rig.Submit(next)
	waitPlaced(t, rig, "a", 3)
}

func TestAPoolHasLimitsOfItsOwn(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{CPU: 1000}, &model.QuotaPool{NodePool: "default", QuotaAmounts: model.QuotaAmounts{CPU: 200}}))
	anywhere := job("a", 3, 100)
	anywhere.NodePool = "all"
	rig.Submit(anywhere)
	waitPlaced(t, rig, "a", 2)
	rig.Shows("/v1/job/web/why?namespace=a", `200 of its 200 MHz of CPU in node pool \"default\"`)
}

func TestDevicesCountUnderEitherNameOfTheirVendor(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{Devices: []*model.QuotaDevice{{Name: "nvidia/gpu", Count: new(uint64(2))}}}))
	cards := &model.NodeDeviceResource{Vendor: model.VendorNVIDIACDI, Type: "gpu", Name: "h100"}
	for i := range 4 {
		cards.Instances = append(cards.Instances, &model.NodeDevice{ID: fmt.Sprint(i), Healthy: true})
	}
	_, err := rig.Server.Write(t.Context(), func(tx *store.Txn) error {
		node := *store.Nodes.List(tx)[0]
		resources := *node.NodeResources
		resources.Devices, node.NodeResources = []*model.NodeDeviceResource{cards}, &resources
		store.Nodes.Put(tx, &node)
		return nil
	})
	testkit.Must(t, err)
	greedy := job("a", 3, 100)
	greedy.TaskGroups[0].Tasks[0].Resources.Devices = []*model.RequestedDevice{{Name: "gpu"}}
	rig.Submit(greedy)
	waitPlaced(t, rig, "a", 2)
	rig.Shows("/v1/job/web/why?namespace=a", `quota \"small\"`)
	rig.Shows("/v1/quota/usage/small", `"Name":"nvidia/gpu","Count":2`)
}

func TestVariablesAndVolumesPastAQuotaAreRefused(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{Storage: &model.QuotaStorage{VariablesMB: 1, HostVolumesMB: 10}}))
	large := model.Variable{Items: map[string]string{"k": strings.Repeat("x", 60_000)}}
	for i := range 17 {
		rig.Put(fmt.Sprintf("/v1/var/v%d?namespace=a", i), large, nil)
	}
	rig.Expect("PUT", "/v1/var/more?namespace=b", large, 400, `quota "small" exceeded`)
	rig.Put("/v1/var/v0?namespace=a", large, nil)
	rig.Delete("/v1/var/v1?namespace=a")
	rig.Put("/v1/var/more?namespace=b", large, nil)

	volume := func(name string, size int64) map[string]any {
		return map[string]any{"Volume": model.HostVolume{Name: name, RequestedCapacityMaxBytes: size}}
	}
	rig.Put("/v1/volume/host/create?namespace=a", volume("first", 8<<20), nil)
	rig.Expect("PUT", "/v1/volume/host/create?namespace=b", volume("second", 3<<20), 400, "of its 10 MiB of host volumes")
	rig.Expect("PUT", "/v1/volume/host/create?namespace=b", volume("huge", math.MaxInt64), 400, "exceeded")
	rig.Shows("/v1/quota-usages", `"VariablesMB":1,"HostVolumesMB":8`)
}

func TestAQuotaIsSeenByItsTeamAndChangedByNoneOfThem(t *testing.T) {
	rig := start(t, quotaOf(model.QuotaAmounts{CPU: 100}))
	team, other := rig.Grant(`namespace "a" { policy = "write" }`), rig.Grant(`namespace "default" { policy = "write" }`)
	team.Shows("/v1/quota/usage/small", "small")
	team.Expect("PUT", "/v1/quota", quotaOf(model.QuotaAmounts{}), 403, "quota:write")
	other.Hides("/v1/quotas", "small")
	other.Expect("GET", "/v1/quota/small", nil, 403, "")
	rig.Expect("DELETE", "/v1/quota/small", nil, 409, "attached to namespaces: a, b")
	for body, refusal := range map[string]string{
		`{"Name": "a b"}`:                 "invalid name",
		`{"Name": "q", "Limits": [null]}`: "null",
		`{"Name": "q", "Limits": [{"Region": "a"}, {"Region": "a"}]}`:                               "a region of its own",
		`{"Name": "q", "Limits": [{"Region": "a", "RegionLimit": {"Devices": [{"Name": "gpu"}]}}]}`: "a name and a count",
	} {
		rig.Expect("PUT", "/v1/quota", body, 400, refusal)
	}
}
