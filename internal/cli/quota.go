package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/base/units"
	"caravan/internal/model"
)

func quotaCommands() []*command {
	return []*command{
		{name: "quota list", setup: quotaList, summary: "List quotas", example: "quota list"},
		{name: "quota status", args: "QUOTA", setup: quotaStatus, summary: "Show how full a quota is in each region", example: "quota status team-a"},
		{name: "quota inspect", args: "QUOTA", setup: quotaInspect, summary: "Print a quota and its use as JSON", example: "quota inspect team-a"},
		{name: "quota apply", args: "FILE", setup: quotaApply, summary: "Make or change a quota", example: "quota apply spec.hcl"},
		{
			name: "quota delete", args: "QUOTA", setup: deleter("quota/%s", "Successfully deleted quota %q!"),
			summary: "Delete a quota that no namespace has",
			example: "quota delete team-a",
		},
		{
			name: "quota init", args: "[FILE]", local: true, setup: starterCommand("quota", "spec", "quota specification"),
			summary: "Write an example quota file",
			example: "quota init",
		},
	}
}

func quotaList(c *call) func() error {
	c.formatFlags()
	return func() error {
		all, err := get[[]*model.Quota](c, route("quotas"))
		return showList(c, all, err, "No quotas found", "Name|Description", func(q *model.Quota) row { return row{q.Name, q.Description} })
	}
}

// quotaReport is a quota with its use by region, under Nomad's names.
type quotaReport struct {
	Spec     *model.Quota
	Usages   map[string]*model.QuotaUsage
	Failures map[string]string `json:"UsageLookupErrors"`
}

func (c *call) readQuota(name string) (report quotaReport, err error) {
	report = quotaReport{Usages: map[string]*model.QuotaUsage{}, Failures: map[string]string{}}
	report.Spec, err = get[*model.Quota](c, route("quota/%s", name))
	if err != nil {
		return report, err
	}
	for _, limit := range report.Spec.Limits {
		var usage model.QuotaUsage
		query := c.query()
		query.Region = limit.Region
		if _, err := c.client.Raw().Query(route("quota/usage/%s", name), &usage, query); err != nil {
			report.Failures[limit.Region] = err.Error()
		} else {
			report.Usages[limit.Region] = &usage
		}
	}
	return report, nil
}

func quotaInspect(c *call) func() error {
	c.formatFlags()
	return func() error {
		c.asJSON = c.template == ""
		report, err := c.readQuota(c.args[0])
		return c.show(report, err, nil)
	}
}

func quotaStatus(c *call) func() error {
	c.formatFlags()
	return func() error {
		report, err := c.readQuota(c.args[0])
		err = c.show(report.Spec, err, func() {
			c.pairs(row{"Name", report.Spec.Name}, row{"Description", report.Spec.Description}, row{"Limits", len(report.Spec.Limits)})
			c.printQuotaUse(report)
		})
		for _, region := range sortedKeys(report.Failures) {
			if !c.warnOfNoRegion(region) {
				err = errors.Join(err, fmt.Errorf("the use in region %q is not known: %s", region, report.Failures[region]))
			}
		}
		return err
	}
}

func (c *call) printQuotaUse(report quotaReport) {
	var amounts, devices []row
	for _, limit := range report.Spec.Limits {
		var used *model.QuotaResources
		for _, found := range model.Val(report.Usages[limit.Region]).Used {
			used = found.RegionLimit
		}
		add := func(where string, limit, held model.QuotaAmounts) {
			amounts = append(amounts, amountsRow(where, limit, held, used != nil))
			for i, device := range limit.Devices {
				count := "-"
				if i < len(held.Devices) {
					count = fmt.Sprint(model.Val(held.Devices[i].Count))
				}
				devices = append(devices, row{where, device.Name, fmt.Sprint(count, " / ", model.Val(device.Count))})
			}
		}
		most, held := model.Val(limit.RegionLimit), model.Val(used)
		add(limit.Region, most.QuotaAmounts, held.QuotaAmounts)
		for i, pool := range most.NodePools {
			if i < len(held.NodePools) {
				add(limit.Region+", pool "+pool.NodePool, pool.QuotaAmounts, held.NodePools[i].QuotaAmounts)
			}
		}
	}
	if len(amounts) > 0 {
		c.heading("Quota Limits")
		c.table("Region|CPU Usage|Core Usage|Memory Usage|Memory Max Usage|Variables Usage|Host Volume Usage", amounts)
	}
	if len(devices) > 0 {
		c.heading("Quota Device Limits")
		c.table("Region|Device Name|Device Usage", devices)
	}
}

func amountsRow(where string, limit, used model.QuotaAmounts, known bool) row {
	numbers := func(a model.QuotaAmounts) []int {
		storage := model.Val(a.Storage)
		return []int{a.CPU, a.Cores, a.MemoryMB, a.MemoryMaxMB, storage.VariablesMB, storage.HostVolumesMB}
	}
	r := row{where}
	for i, most := range numbers(limit) {
		held, of := fmt.Sprint(numbers(used)[i]), fmt.Sprint(max(0, most))
		if !known {
			held = "-"
		}
		if most == 0 {
			of = "inf"
		}
		r = append(r, held+" / "+of)
	}
	return r
}

// sizeInMiB is a number of MiB, or a size with its unit.
type sizeInMiB int

func (m *sizeInMiB) Set(text string) error {
	if n, err := strconv.Atoi(text); err == nil {
		*m = sizeInMiB(n)
		return nil
	}
	bytes, err := units.ParseBytes(text)
	*m = sizeInMiB((bytes + 1<<20 - 1) >> 20) // rounded up, since zero would be no limit
	return err
}

// quotaAmounts is a region_limit or a node_pool block. The fields' own names are those of the JSON form.
type quotaAmounts struct {
	NodePool    string    `hcl:",label"`
	CPU         int       `hcl:"cpu"`
	Cores       int       `hcl:"cores"`
	MemoryMB    sizeInMiB `hcl:"memory"`
	MemoryMaxMB sizeInMiB `hcl:"memory_max"`
	SecretsMB   sizeInMiB `hcl:"secrets"`
	Devices     []*struct {
		Name  string  `hcl:",label"`
		Count *uint64 `hcl:"count"`
	} `hcl:"device"`
	Storage struct {
		VariablesMB   sizeInMiB `hcl:"variables"`
		HostVolumesMB sizeInMiB `hcl:"host_volumes"`
	} `hcl:"storage"`
	NodePools []*quotaAmounts `hcl:"node_pool"`
}

// readQuotaFile reads a specification in HCL or JSON.
func (c *call) readQuotaFile(name string) (q model.Quota, err error) {
	var spec struct {
		Name        string `hcl:"name"`
		Description string `hcl:"description"`
		Limits      []*struct {
			Region         string        `hcl:"region"`
			RegionLimit    *quotaAmounts `hcl:"region_limit"`
			VariablesLimit *sizeInMiB    `hcl:"variables_limit"`
			Hash           string        `json:"-"`
		} `hcl:"limit"`
		CreateIndex, ModifyIndex uint64
	}
	label, err := c.readSpec(name, "quota", &spec)
	if err != nil {
		return q, err
	}
	spec.Name = cmp.Or(label, spec.Name)
	text, _ := json.Marshal(spec) // holds only plain values
	err = json.Unmarshal(text, &q)
	return q, err
}

func quotaApply(c *call) func() error {
	c.boolFlag("json", "")
	return func() error {
		q, err := c.readQuotaFile(c.args[0])
		if err != nil {
			return err
		}
		if err := c.send(route("quota"), q); err != nil {
			return err
		}
		c.warnOfIdleLimits(q, func(string) bool { return false })
		return c.done(nil, "Successfully applied quota specification %q!", q.Name)
	}
}

// warnOfIdleLimits warns of the limits for regions and pools that there are not.
func (c *call) warnOfIdleLimits(q model.Quota, isToCome func(pool string) bool) {
	for _, limit := range q.Limits {
		c.warnOfNoRegion(limit.Region)
		for _, pool := range model.Val(limit.RegionLimit).NodePools {
			if _, err := get[*model.NodePool](c, route("node/pool/%s", pool.NodePool)); isNotFound(err) && !isToCome(pool.NodePool) {
				c.warn(fmt.Sprintf("the limit for node pool %q has no effect yet: there is no such pool", pool.NodePool))
			}
		}
	}
}

func (c *call) warnOfNoRegion(region string) (warned bool) {
	regions, _ := get[[]string](c, route("regions")) // it only serves a warning
	if len(regions) == 0 || slices.Contains(regions, region) {
		return false
	}
	c.warn(fmt.Sprintf("the limit for region %q has no effect yet: the regions are %s", region, strings.Join(regions, ", ")))
	return true
}
