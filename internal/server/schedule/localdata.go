package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// localData names something of a group that stays on its node when an allocation leaves, or returns "".
func localData(group *model.TaskGroup, drivers driverspec.Set) string {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if volume := group.Volumes[name]; volume.Type != model.VolumeTypeCSI {
			return fmt.Sprintf("the host volume %q", volume.Source)
		}
	}
	for _, task := range group.WithoutPredeploy().Tasks {
		container, _ := drivers.Named(task.Driver).Container(task.Config) // what can be read of it is enough
		if container == nil {
			continue
		}
		for _, volume := range container.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if isOutside(source) && !strings.HasSuffix(volume, ":ro") || container.VolumeDriver != "" {
				return fmt.Sprintf("the mount of %q", source)
			}
		}
		for _, mount := range container.Mounts {
			named := mount.Source != "" && (mount.Type == "" || mount.Type == "volume")
			if named || isOutside(mount.Source) && !mount.ReadOnly {
				return fmt.Sprintf("the mount of %q", mount.Source)
			}
		}
	}
	if disk := model.Val(group.EphemeralDisk); disk.Sticky && !disk.Migrate {
		return "its sticky ephemeral_disk"
	}
	return ""
}

// isOutside reports whether a mount's source may be a path of the node, and not of the allocation.
func isOutside(source string) bool {
	return strings.HasPrefix(source, "/") || strings.HasPrefix(source, "${") && !strings.HasPrefix(source, "${NOMAD_")
}
