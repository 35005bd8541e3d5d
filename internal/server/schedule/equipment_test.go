package schedule_test

import (
	"fmt"
	"strings"

	"caravan/internal/model"
)

// equip gives a node devices, NUMA nodes or a CSI plugin, as a script's "nodes" says.
func equip(node *model.Node, key, value string) {
	switch key {
	case "gpus": // each one's memory in GiB; they are on NUMA node 0 and 1 in turn
		for i, size := range strings.Split(value, ",") {
			node.NodeResources.Devices = append(node.NodeResources.Devices, &model.NodeDeviceResource{
				Vendor: "nvidia", Type: "gpu", Name: fmt.Sprint("M", i),
				Attributes: map[string]*model.DeviceAttribute{model.DeviceMemory: model.ParseDeviceAttribute(size + " GiB")},
				Instances: []*model.NodeDevice{
					{ID: fmt.Sprint("gpu", i), Healthy: size != "0", Locality: &model.NodeDeviceLocality{NUMANode: new(i % 2)}},
				},
			})
		}
	case "numa": // each half's memory
		for i := range uint16(2) {
			half := model.NUMANode{ID: int(i), Cores: []uint16{2 * i, 2*i + 1}, MemoryMB: int64(number(value))}
			node.NodeResources.NUMA = append(node.NodeResources.NUMA, half)
		}
	case "csi": // ZONE/LIMIT
		zone, limit, _ := strings.Cut(value, "/")
		node.CSINodePlugins = map[string]*model.CSIInfo{"disks": {PluginID: "disks", Healthy: true, NodeInfo: &model.CSINodeInfo{
			ID: node.ID, MaxVolumes: int64(number(limit)), AccessibleTopology: inZone(zone),
		}}}
	}
}

func inZone(zone string) *model.CSITopology {
	return &model.CSITopology{Segments: map[string]string{"zone": zone}}
}

// csiVolume makes one from: ID ZONE MODE.
func csiVolume(args []string) *model.CSIVolume {
	return &model.CSIVolume{
		Namespace: "default", ID: args[0], PluginID: "disks", Topologies: []*model.CSITopology{inZone(args[1])},
		RequestedCapabilities: []*model.HostVolumeCapability{{AccessMode: args[2], AttachmentMode: "file-system"}},
	}
}

func equipmentOf(a *model.Allocation) (text string) {
	task := model.Val(model.Val(a.AllocatedResources).Tasks["t"])
	for _, d := range task.Devices {
		text += " " + strings.Join(d.DeviceIDs, " ")
	}
	if text != "" && len(task.Cpu.ReservedCores) > 0 {
		text += fmt.Sprint(" cores ", task.Cpu.ReservedCores)
	}
	return text
}
