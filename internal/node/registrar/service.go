package registrar

import (
	"cmp"
	"maps"
	"net"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/node/check"
)

// Service is an instance with every name resolved.
type Service struct {
	ID, Name, Address     string
	Port                  int
	Tags                  []string
	Meta, TaggedAddresses map[string]string
	Weights               *model.ServiceWeights
	EnableTagOverride     bool
	Kind                  string
	Namespace             string // Consul's
	Task                  string
	Identity              *model.WorkloadIdentity
	Checks                []Check
}

// Check is a check, and how it stands on the node.
type Check struct {
	Spec           *check.Spec
	Health, Output string
}

// isScript marks a check that Consul cannot run itself, and whose results it is sent.
func (c Check) isScript() bool { return c.Spec.RunsCommand() || c.Spec.Unusable != "" }

// definition is the service without the results of its checks.
func (s Service) definition() Service {
	checks := make([]Check, len(s.Checks))
	for i, c := range s.Checks {
		checks[i].Spec = c.Spec
	}
	s.Checks = checks
	return s
}

// object is JSON for Consul. It holds only what is set, since an older Consul refuses keys that it does not know.
type object map[string]any

func set[T comparable](o object, key string, value T) {
	if value != *new(T) {
		o[key] = value
	}
}

func (s Service) registration(meta map[string]string) object {
	all := map[string]string{}
	maps.Copy(all, s.Meta)
	maps.Copy(all, meta)
	o := object{"ID": s.ID, "Name": s.Name, "Address": s.Address, "Port": s.Port, "Tags": s.Tags, "Meta": all}
	set(o, "Weights", s.Weights)
	set(o, "EnableTagOverride", s.EnableTagOverride)
	set(o, "Kind", s.Kind)
	tagged := object{}
	for name, address := range s.TaggedAddresses {
		tagged[name] = object{"Address": address, "Port": s.Port}
		if host, port, err := net.SplitHostPort(address); err == nil {
			number, _ := strconv.Atoi(port)
			tagged[name] = object{"Address": host, "Port": number}
		}
		o["TaggedAddresses"] = tagged
	}
	var checks []object
	for _, c := range s.Checks {
		checks = append(checks, c.registration())
	}
	o["Checks"] = checks
	return o
}

func (c Check) registration() object {
	spec := c.Spec
	o := object{"CheckID": spec.ID, "Name": spec.Name, "Status": cmp.Or(c.Health, model.HealthCritical)}
	set(o, "Notes", spec.Notes)
	if c.isScript() {
		// Long enough to outlast a restart of the agent, which sends the result again with every round.
		o["TTL"] = (spec.Interval + 6*resyncEvery).String()
		return o
	}
	o["Interval"], o["Timeout"] = spec.Interval.String(), spec.Timeout.String()
	set(o, "TLSSkipVerify", spec.TLSSkipVerify)
	set(o, "TLSServerName", spec.TLSServerName)
	set(o, "SuccessBeforePassing", spec.SuccessBeforePassing)
	set(o, "FailuresBeforeCritical", spec.FailuresBeforeCritical)
	set(o, "FailuresBeforeWarning", spec.FailuresBeforeWarning)
	switch spec.Type {
	case model.CheckTypeHTTP:
		o["HTTP"], o["Header"] = spec.Target(), spec.Header
		set(o, "Method", spec.Method)
		set(o, "Body", spec.Body)
	case model.CheckTypeGRPC:
		o["GRPC"], o["GRPCUseTLS"] = spec.Address+"/"+spec.GRPCService, spec.GRPCUseTLS
	default:
		o["TCP"] = spec.Address
	}
	return o
}
