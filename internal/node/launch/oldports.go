package launch

import (
	"net"
	"slices"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// Nomad once had a task declare its ports in its resources block, and map them with port_map.
// Only this file reads that form on a node. A launch has one list of ports, and the key "ports".

func (in Input) taskPorts(task *model.Task) (ports []Port) {
	for _, network := range in.allocated(task).Networks {
		for _, p := range network.Ports() {
			ports = append(ports, Port{Label: p.Label, HostIP: network.IP, Host: p.Value, To: max(p.To, 0)})
		}
	}
	return ports
}

func (in Input) portMap() map[string]int {
	mapping := in.Task.Config["port_map"]
	if mapping == nil {
		return nil
	}
	var config driverspec.Container
	_ = driverspec.Decode(map[string]any{"port_map": mapping}, &config) // the driver reports a bad one
	return config.PortMap
}

// publishOldPorts adds to a container's "ports" those that the old form publishes without being asked.
func (in Input) publishOldPorts(l *Launch) {
	own := in.taskPorts(in.Task)
	if in.Driver().Isolation != driverspec.Image || len(own) == 0 && l.Config["port_map"] == nil {
		return
	}
	config, err := in.Driver().Container(l.Config)
	if err != nil {
		return // the driver reports it
	}
	labels := config.Ports
	for _, p := range l.Network.Ports {
		_, mapped := config.PortMap[p.Label]
		isOwn := slices.ContainsFunc(own, func(other Port) bool { return other.Label == p.Label })
		if (mapped || isOwn) && !slices.Contains(labels, p.Label) {
			labels = append(labels, p.Label)
		}
	}
	if l.Config != nil {
		l.Config["ports"] = labels
	}
}

// describeSiblingPorts names the ports of the other tasks, as TASK_LABEL.
func (in Input) describeSiblingPorts(set func(name, value string)) {
	for _, other := range in.Group().Tasks {
		if other == in.Task {
			continue
		}
		for _, p := range in.taskPorts(other) {
			label := other.Name + "_" + p.Label
			set("NOMAD_IP_"+label, p.HostIP)
			set("NOMAD_PORT_"+label, strconv.Itoa(p.Host))
			set("NOMAD_ADDR_"+label, net.JoinHostPort(p.HostIP, strconv.Itoa(p.Host)))
		}
	}
}
