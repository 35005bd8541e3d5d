package cluster

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"caravan/e2e/harness"
	"caravan/e2e/trial"
	"caravan/internal/model"
)

// ledger reads what testdata/task.sh has written.
func (s *site) ledger() (records []trial.Record) {
	for line := range strings.Lines(textOf(filepath.Join(s.dir, "ledger"))()) {
		fields := strings.Split(line, "|")
		if len(fields) == 6 {
			records = append(records, trial.Record{Kind: fields[0], Alloc: fields[1], Slot: fields[2], Node: fields[3], Text: fields[4]})
		}
	}
	return records
}

var allocOfProcess = regexp.MustCompile("\x00NOMAD_ALLOC_ID=([^\x00]+)")

func (s *site) running() map[string]bool {
	allocs := map[string]bool{}
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if found := allocOfProcess.FindStringSubmatch("\x00" + textOf(path)()); found != nil {
			allocs[found[1]] = true
		}
	}
	return allocs
}

// leftovers looks for the allocations' IDs and ports in the mounts, cgroups, rules and sockets, and for any link but a host's own.
func (s *site) leftovers(allocs []*model.Allocation) (left []string) {
	held := textOf("/proc/self/mountinfo")()
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			held += path + "\n"
		}
		return nil
	})
	var ports string
	for _, node := range s.nodes {
		host := s.hosts[node]
		ports += host.Must("nft", "--stateless", "list", "ruleset") + host.Must("ss", "-Hltun")
		for link := range strings.Lines(host.Must("ip", "-o", "link", "show", "type", "veth")) {
			if !strings.Contains(link, " eth0@") {
				left = append(left, "the link "+link)
			}
		}
	}
	held += ports + harness.Must(s.T, "ip", "netns")
	for _, a := range allocs {
		left = append(left, regexp.MustCompile(".*"+model.ShortID(a.ID)+".*").FindAllString(held, -1)...)
		for _, port := range model.Val(a.AllocatedResources).Shared.Ports {
			left = append(left, regexp.MustCompile(fmt.Sprintf(`.*\b%d\b.*`, port.Value)).FindAllString(ports, -1)...)
		}
	}
	return left
}
