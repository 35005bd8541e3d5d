package quotas

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/feature/variables"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/quota"
	"caravan/internal/server/store"
)

// mostEntries bounds each list in a quota, since a placement goes through them.
const mostEntries = 256

// Prepare checks a quota, and gives its limits their hashes.
func Prepare(q *model.Quota) error {
	problems, regions := feature.CheckScope(q.Name, "-", q.Description), map[string]bool{}
	if slices.Contains(q.Limits, nil) || len(q.Limits) > mostEntries {
		return fault.Invalid("invalid quota %q: it takes at most %d limits, and none that is null", q.Name, mostEntries)
	}
	for _, limit := range q.Limits {
		if limit.Region == "" || regions[limit.Region] {
			problems = append(problems, fmt.Errorf(`each limit needs a region of its own, such as "global"; one has %.64q`, limit.Region))
		}
		regions[limit.Region] = true
		limit.RegionLimit = new(model.Val(limit.RegionLimit))
		storage := new(model.Val(limit.RegionLimit.Storage))
		storage.VariablesMB = cmp.Or(storage.VariablesMB, model.Val(limit.VariablesLimit))
		limit.RegionLimit.Storage, limit.VariablesLimit, limit.Hash = storage, nil, nil
		problems = append(problems, checkResources(limit.RegionLimit)...)
		data, _ := json.Marshal(limit) // holds only plain values
		hash := sha256.Sum256(data)
		limit.Hash = hash[:]
	}
	if len(problems) > 0 {
		return fault.Invalid("invalid quota %q: %v", q.Name, httpapi.JoinProblems(problems))
	}
	return nil
}

func checkResources(limit *model.QuotaResources) []error {
	if slices.Contains(limit.NodePools, nil) || len(limit.NodePools) > mostEntries {
		return []error{fmt.Errorf("a limit takes at most %d node pools, and none that is null", mostEntries)}
	}
	problems, pools := checkDevices(limit.Devices), map[string]bool{}
	for _, pool := range limit.NodePools {
		if len(feature.CheckScope(pool.NodePool, "-_", "")) > 0 || pool.NodePool == "all" || pools[pool.NodePool] {
			problems = append(problems, fmt.Errorf("each node_pool needs the name of one pool, and another each; one has %.64q", pool.NodePool))
		}
		pools[pool.NodePool] = true
		if model.Val(pool.Storage).VariablesMB != 0 {
			problems = append(problems, errors.New("variables are in no node pool: limit them in the region_limit's own storage block"))
		}
		problems = append(problems, checkDevices(pool.Devices)...)
	}
	return problems
}

func checkDevices(devices []*model.QuotaDevice) []error {
	isFaulty := func(d *model.QuotaDevice) bool { return d == nil || d.Name == "" || d.Count == nil }
	if len(devices) > mostEntries || slices.ContainsFunc(devices, isFaulty) {
		return []error{fmt.Errorf(`each device needs a name and a count, as in device "nvidia/gpu" { count = 2 }, and there may be %d`, mostEntries)}
	}
	return nil
}

func remove(tx *store.Txn, name string) error {
	if store.Quotas.Get(tx, name) == nil {
		return errNotFound
	}
	if users := quota.Namespaces(tx, name); len(users) > 0 {
		return fault.New(http.StatusConflict, `quota %q is attached to namespaces: %.500s; detach it with: caravan namespace apply -quota "" NAMESPACE`,
			name, strings.Join(users, ", "))
	}
	store.Quotas.Delete(tx, name)
	return nil
}

func usageOf(r store.Reader, q *model.Quota, region string) *model.QuotaUsage {
	usage := &model.QuotaUsage{Name: q.Name, Used: map[string]*model.QuotaLimit{}, Indexes: q.Indexes}
	limit := q.LimitIn(region)
	if limit == nil {
		return usage
	}
	wholeMiB := func(bytes int64) int { return int((bytes + 1<<20 - 1) >> 20) }
	used := quota.NewLedger(r, q.Name, limit).Used()
	used.Storage.VariablesMB = wholeMiB(variables.BytesUnder(r, q.Name))
	used.Storage.HostVolumesMB = wholeMiB(quota.VolumeBytes(r, q.Name, ""))
	for _, pool := range used.NodePools {
		pool.Storage.HostVolumesMB = wholeMiB(quota.VolumeBytes(r, q.Name, pool.NodePool))
	}
	usage.Used[base64.StdEncoding.EncodeToString(limit.Hash)] = &model.QuotaLimit{Region: region, RegionLimit: used, Hash: limit.Hash}
	return usage
}
