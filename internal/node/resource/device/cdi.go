//go:build linux

package device

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"caravan/internal/model"
	"caravan/internal/node/launch"
)

// The annotations that are more than attributes.
const (
	modelAnnotation = "model"
	numaAnnotation  = "numa_node"
)

// readSpecs returns the devices that the specifications in some folders describe, and what is wrong with those files.
func readSpecs(dirs []string) (devices []*found, faults []string) {
	dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
	if len(dirs) == 0 {
		return nil, nil
	}
	cache, _ := cdi.NewCache(cdi.WithSpecDirs(dirs...), cdi.WithAutoRefresh(false)) // it keeps its errors
	for path, errs := range cache.GetErrors() {
		faults = append(faults, fmt.Sprintf("the CDI specification %s: %v", path, errors.Join(errs...)))
	}
	for _, dir := range dirs {
		misnamed, _ := filepath.Glob(filepath.Join(dir, "*.yml"))
		for _, file := range misnamed {
			faults = append(faults, file+" is not read, since the name of a CDI specification ends in .yaml or .json")
		}
	}
	for _, name := range cache.ListDevices() {
		d := cache.GetDevice(name)
		// By convention, that one is all the others together.
		if d.Name != "all" || len(d.GetSpec().Devices) == 1 {
			devices = append(devices, describe(d))
		}
	}
	return devices, faults
}

func describe(described *cdi.Device) *found {
	spec := described.GetSpec()
	d := &found{
		vendor: spec.GetVendor(), class: spec.GetClass(), model: spec.GetClass(), attributes: map[string]*model.DeviceAttribute{},
		cdiName: described.GetQualifiedName(), edits: []cdispec.ContainerEdits{spec.ContainerEdits, described.ContainerEdits},
	}
	d.ID, d.Locality = described.Name, &model.NodeDeviceLocality{NUMANode: placeOf(described.ContainerEdits.DeviceNodes)}
	for _, annotations := range []map[string]string{spec.Annotations, described.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			switch name, value := path.Base(key), annotations[key]; name {
			case modelAnnotation:
				d.model = value
			case numaAnnotation:
				d.Locality.NUMANode = parseNUMANode(value)
			default:
				d.attributes[name] = model.ParseDeviceAttribute(value)
			}
		}
	}
	d.Healthy = true
	if err := cmp.Or(checkEdits(d.edits[0]), checkEdits(d.edits[1])); err != nil {
		d.Healthy, d.HealthDescription = false, err.Error()
	}
	return d
}

func placeOf(nodes []*cdispec.DeviceNode) *int {
	for _, node := range nodes {
		var stat unix.Stat_t
		if unix.Stat(cmp.Or(node.HostPath, node.Path), &stat) != nil {
			continue
		}
		kind := "char"
		if stat.Mode&unix.S_IFMT == unix.S_IFBLK {
			kind = "block"
		}
		if place := numaNodeOf(fmt.Sprintf("/sys/dev/%s/%d:%d/device", kind, unix.Major(stat.Rdev), unix.Minor(stat.Rdev))); place != nil {
			return place
		}
	}
	return nil
}

// checkEdits says why a task could not be given all that is asked, if it could not.
func checkEdits(edits cdispec.ContainerEdits) error {
	if len(edits.NetDevices) > 0 || edits.IntelRdt != nil {
		return errors.New("its specification has netDevices or intelRdt, which Caravan does not apply")
	}
	for _, node := range edits.DeviceNodes {
		source := cmp.Or(node.HostPath, node.Path)
		if info, err := os.Stat(source); err != nil || info.Mode()&fs.ModeDevice == 0 {
			return fmt.Errorf("%s is missing, or is no device", source)
		}
	}
	for _, m := range edits.Mounts {
		if m.Type != "" && m.Type != "bind" && m.Type != "none" {
			return fmt.Errorf("its specification has a mount of type %s, and Caravan applies only bind mounts", m.Type)
		}
		if _, err := os.Stat(m.HostPath); err != nil {
			return fmt.Errorf("%s is missing: generate its specification again", m.HostPath)
		}
	}
	for _, hook := range edits.Hooks {
		if hook.HookName != cdi.CreateContainerHook {
			return fmt.Errorf("its specification has a %s hook, and Caravan runs only those of createContainer", hook.HookName)
		}
	}
	return nil
}

func attachEdits(d *found, l *launch.Launch) {
	for _, edits := range d.edits {
		for _, node := range edits.DeviceNodes {
			addOnce(&l.Devices.Nodes, launch.DeviceNode{
				HostPath: cmp.Or(node.HostPath, node.Path), Path: node.Path, Access: accessOf(node), Mode: node.FileMode, UID: node.UID, GID: node.GID,
			})
		}
		for _, m := range edits.Mounts {
			addOnce(&l.Mounts, launch.Mount{Source: m.HostPath, Target: m.ContainerPath, ReadOnly: slices.Contains(m.Options, "ro")})
		}
		for _, group := range edits.AdditionalGIDs {
			if group != 0 { // as the specification of CDI has it
				addOnce(&l.Devices.Groups, group)
			}
		}
		for _, hook := range edits.Hooks {
			addOnce(&l.Devices.Hooks, launch.Hook{Path: hook.Path, Args: hook.Args, Env: hook.Env, Timeout: hook.Timeout})
			addOnce(&l.Devices.CDI, d.cdiName)
		}
	}
}

func accessOf(node *cdispec.DeviceNode) string {
	if node.Permissions == "none" {
		return "m"
	}
	return cmp.Or(node.Permissions, "rwm")
}
