package model

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
)

// OwnVolumeID is the ID of the host volume that a volume block with create = true stands for.
// No other volume has such an ID, so the block can never lead to a folder that an operator registered.
func OwnVolumeID(namespace, source string) string {
	sum := sha256.Sum256([]byte("a job's own volume\x00" + namespace + "\x00" + source))
	return FormatID([16]byte(sum[:16]))
}

// qualifyOwn keeps the volumes of two namespaces apart, since a node has each name once.
func (v *VolumeRequest) qualifyOwn(namespace string) {
	if v.Create && namespace != "default" && !strings.HasSuffix(v.Source, "."+namespace) {
		v.Source += "." + namespace
	}
}

// OwnVolumes returns the sources of the group's volumes that have create = true.
func (g *TaskGroup) OwnVolumes() (sources []string) {
	for _, v := range g.Volumes {
		if v.Create {
			sources = append(sources, v.Source)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// OwnVolumesBeside returns a group's OwnVolumes, and all that must be on the same node since other groups mount them together.
func (j *Job) OwnVolumesBeside(g *TaskGroup) []string {
	todo := g.OwnVolumes()
	if len(todo) == 0 {
		return nil
	}
	together := map[string][]string{}
	for _, other := range j.TaskGroups {
		sources := other.OwnVolumes()
		for _, source := range sources {
			together[source] = append(together[source], sources[0])
			together[sources[0]] = append(together[sources[0]], source)
		}
	}
	found := map[string]bool{}
	for i := 0; i < len(todo); i++ {
		if !found[todo[i]] {
			found[todo[i]] = true
			todo = append(todo, together[todo[i]]...)
		}
	}
	return slices.Sorted(maps.Keys(found))
}
