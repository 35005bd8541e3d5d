package model

import (
	"slices"
	"time"
)

// ServiceRoute sends the requests for a host name, or a path of it, to a service.
type ServiceRoute struct {
	Host        string `hcl:"host"`
	Path        string `hcl:"path"`
	StripPrefix bool   `hcl:"strip_prefix"`
	Protocol    string `hcl:"protocol"`
	// Certificate is empty for ACME where that is set up, and else for none.
	Certificate         string `hcl:"certificate"`
	CertificateVariable string `hcl:"certificate_variable"`
	CanaryShare         int    `hcl:"canary_share"` // percent
	AccessLog           bool   `hcl:"access_log"`
}

// AutoScaling has the servers set a group's count. A target of zero is not followed.
type AutoScaling struct {
	CPU      int           `hcl:"cpu"`    // percent of what is reserved
	Memory   int           `hcl:"memory"` // likewise
	Requests int           `hcl:"requests"`
	Idle     time.Duration `hcl:"idle"`
	// DownAfter is zero for the default.
	DownAfter time.Duration `hcl:"down_after"`
}

// Auto returns the group's auto block if it is in force, or nil.
func (g *TaskGroup) Auto() *AutoScaling {
	if g == nil || g.Scaling == nil || !Val(g.Scaling.Enabled) {
		return nil
	}
	return g.Scaling.Auto
}

// MaySleep reports whether the group may be at zero, and is then woken by a caller.
func (g *TaskGroup) MaySleep() bool { return g.Auto() != nil && Val(g.Scaling.Min) == 0 }

// AllServices returns the services of the group and of its tasks.
func (g *TaskGroup) AllServices() []*Service {
	all := slices.Clone(g.Services)
	for _, task := range g.Tasks {
		all = append(all, task.Services...)
	}
	return all
}

// ScalingSample is what one node has measured. It is never stored.
type ScalingSample struct {
	Allocs []AllocLoad `json:",omitempty"`
	// Ingress says that Services is what the node's ingress has seen.
	Ingress  bool          `json:",omitempty"`
	Services []ServiceLoad `json:",omitempty"`
}

// AllocLoad is what an allocation uses, in percent of what it has reserved.
type AllocLoad struct {
	ID          string
	CPU, Memory float64
}

// ServiceLoad is a service's traffic since the sample before.
type ServiceLoad struct {
	MeshName
	// InFlight is the mean number of open requests or mesh connections, and Used says that there was any.
	InFlight float64
	Used     bool
	// Mesh marks what was counted where the mesh's connections arrive.
	Mesh bool `json:",omitempty"`
}

// Guards reports whether a gateway has a setting that must not be passed over, as the first release would.
func (e *ConsulIngressConfigEntry) Guards() bool {
	if Val(e.TLS).Enabled {
		return true
	}
	for _, listener := range e.Listeners {
		for _, s := range listener.Services {
			routes := len(listener.Services) > 1 || len(s.Hosts) > 0 || s.Name == "*"
			limits := Val(s.MaxPendingRequests) > 0 || Val(s.MaxConcurrentRequests) > 0
			if listener.Protocol != "tcp" && (routes || limits || s.RequestHeaders != nil || s.ResponseHeaders != nil) {
				return true
			}
		}
	}
	return false
}

func hasGuardedGateway(_ *Job, g *TaskGroup) bool {
	return slices.ContainsFunc(g.Services, func(s *Service) bool {
		ingress := Val(Val(s.Connect).Gateway).Ingress
		return ingress != nil && ingress.Guards()
	})
}
