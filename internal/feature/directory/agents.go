package directory

import (
	"net"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

// agentInstance is one port of an agent, as Nomad registers it in Consul.
func agentInstance(service, datacenter, tag, address string) model.DirectoryInstance {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return model.DirectoryInstance{
		MeshName: model.MeshName{Name: service}, Datacenter: datacenter, Tags: []string{tag}, Address: host, Port: number,
	}
}

func serverInstances(agent *config.Agent, members []cluster.Member) (instances []model.DirectoryInstance) {
	for _, m := range members {
		if m.Status != cluster.Alive {
			continue
		}
		for _, port := range [][2]string{{"http", m.HTTPAddr}, {"rpc", m.RPCAddr}, {"serf", m.SerfAddr}} {
			if port[1] != "" {
				instances = append(instances, agentInstance(agent.Consul.ServerServiceName, m.Datacenter, port[0], port[1]))
			}
		}
	}
	return instances
}
