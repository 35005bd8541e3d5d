package place

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
)

// ComputeClass returns a name shared by the nodes that no constraint can tell
// apart, unless it names something unique.
func ComputeClass(node *model.Node) string {
	sum := fnv.New64a()
	write := func(parts ...string) { _, _ = sum.Write([]byte(strings.Join(parts, "\x00") + "\x00")) }
	write(node.Datacenter, node.NodeClass, node.NodePool)
	for _, values := range []map[string]string{node.Attributes, node.Meta} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if !strings.HasPrefix(key, "unique.") {
				write(key, values[key])
			}
		}
		write()
	}
	for _, name := range slices.Sorted(maps.Keys(node.Drivers)) {
		if driverWorks(node, name) {
			write(name)
		}
	}
	return fmt.Sprint("v1:", sum.Sum64())
}

// isUnique reports whether a target can differ between nodes of one class.
func isUnique(target string) bool { return strings.Contains(target, ".unique.") }

func driverWorks(node *model.Node, name string) bool {
	info := node.Drivers[name]
	return info != nil && info.Detected && info.Healthy
}
