//go:build linux

package discovery

import (
	"slices"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/testkit"
)

func TestAServicesPortsAreClosedToAllButTheMesh(t *testing.T) {
	upstream := &model.ConsulUpstream{DestinationName: "db", LocalBindPort: 5432}
	sidecar := &model.ConsulSidecarService{Proxy: &model.ConsulProxy{Upstreams: []*model.ConsulUpstream{upstream}}}
	service := &model.Service{Name: "web", PortLabel: "8080", Connect: &model.ConsulConnect{SidecarService: sidecar}}
	given := &model.AllocatedResources{}
	given.Shared.Ports = []model.PortMapping{{Label: model.ConnectProxyPort("web"), HostIP: "192.0.2.1", Value: 21000}}
	job := &model.Job{TaskGroups: []*model.TaskGroup{{Name: "g", Services: []*model.Service{service}}}}
	in := launch.Input{
		Node: &model.Node{}, Alloc: &model.Allocation{Namespace: "shop", TaskGroup: "g", Job: job, AllocatedResources: given},
	}

	listeners, rules, err := plan(in)
	testkit.Must(t, err)
	if len(listeners) != 2 || listeners[0].Destination != (model.MeshName{Namespace: "shop", Name: "db"}) ||
		listeners[1].Listen != ":21000" || listeners[1].Target != "127.0.0.1:8080" {
		t.Errorf("got %+v", listeners)
	}
	if !slices.Equal(rules.ClosedPorts, []uint16{5432, 8080}) || MeshAddress(in, service) != "192.0.2.1:21000" {
		t.Errorf("got %v, at %s", rules.ClosedPorts, MeshAddress(in, service))
	}
	upstream.LocalBindAddress = "db.local"
	if _, _, err := plan(in); !driver.IsPermanent(err) || !strings.Contains(err.Error(), "not an IP address") {
		t.Errorf("got %v", err)
	}
}
