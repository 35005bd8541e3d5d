package routes

import (
	"strings"
	"testing"

	"caravan/internal/feature/services"
	"caravan/internal/model"
)

func TestWithoutHostAccessOnlyAnAllocationsOwnPortsArePublished(t *testing.T) {
	held := &model.AllocatedResources{}
	held.Shared.Ports = []model.PortMapping{{HostIP: "10.0.0.1", Value: 20000, To: 80}}
	job := &model.Job{}
	job.SetHostAccess(model.HostAccessDenied)
	const refused = "needs host-access"
	for _, c := range []struct {
		written, address string
		port, byTag      int
		want             string
	}{
		{"", "10.0.0.1", 20000, 0, "10.0.0.1:20000"},
		{"", "172.26.64.2", 80, 0, "10.0.0.1:20000"},
		{"", "10.0.0.1", 20000, 80, "10.0.0.1:20000"},
		{"", "10.0.0.1", 20000, 4646, refused},
		{"", "10.0.0.1", 22, 0, refused},
		{"127.0.0.1", "127.0.0.1", 20000, 0, refused},
	} {
		m := member{
			ServiceRegistration: &model.ServiceRegistration{Address: c.address, Port: c.port}, job: job,
			alloc: &model.Allocation{AllocatedResources: held}, block: services.Declaration{Service: &model.Service{Address: c.written}},
		}
		got, err := m.address(c.byTag, true)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
