//go:build linux

package fingerprint

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
)

// describeNUMA counts a machine that tells nothing as one NUMA node.
func describeNUMA(n *model.Node, _ *config.Client) error {
	nodes := numaNodes("/sys/devices/system/node")
	if len(nodes) == 0 {
		nodes = []model.NUMANode{{Cores: n.NodeResources.Cpu.ReservableCpuCores}}
	}
	if len(nodes) == 1 {
		nodes[0].MemoryMB = n.NodeResources.Memory.MemoryMB // which the configuration may have set
	}
	n.NodeResources.NUMA, n.Attributes["numa.node.count"] = nodes, strconv.Itoa(len(nodes))
	for _, node := range nodes {
		n.Attributes[fmt.Sprintf("numa.node%d.cores", node.ID)] = launch.FormatCores(node.Cores)
	}
	return nil
}

func numaNodes(dir string) (nodes []model.NUMANode) {
	online, _ := parseCores(readText(filepath.Join(dir, "online")))
	for _, id := range online {
		folder := filepath.Join(dir, fmt.Sprint("node", id))
		cores, _ := parseCores(readText(filepath.Join(folder, "cpulist")))
		total := readFields(filepath.Join(folder, "meminfo"), ":")[fmt.Sprint("Node ", id, " MemTotal")]
		kB, _ := strconv.ParseInt(strings.TrimSuffix(total, " kB"), 10, 64)
		nodes = append(nodes, model.NUMANode{ID: int(id), Cores: cores, MemoryMB: kB >> 10})
	}
	return nodes
}
