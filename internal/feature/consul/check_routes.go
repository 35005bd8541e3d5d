package consul

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// ProbesPath is where an agent reads the checks that it is to try, and reports on them.
const ProbesPath = "/v1/internal/consul/probes"

// Consul's defaults and least values for a check.
const (
	defaultProbeTimeout = 10 * time.Second
	minProbeInterval    = time.Second
	minDeregisterAfter  = time.Minute
)

type checkDefinition struct {
	ID, CheckID, Name, Notes, ServiceID, Status string

	HTTP, TCP, GRPC, Method, Body, TLSServerName string
	Header                                       map[string][]string
	TLSSkipVerify, GRPCUseTLS                    bool

	TTL, Interval, Timeout, DeregisterCriticalServiceAfter              model.DurationText
	SuccessBeforePassing, FailuresBeforeWarning, FailuresBeforeCritical int
}

func isHealth(status string) bool {
	return slices.Contains([]string{model.HealthPassing, model.HealthWarning, model.HealthCritical}, status)
}

func (d *checkDefinition) validate() error {
	targets := slices.DeleteFunc([]string{d.HTTP, d.TCP, d.GRPC}, func(target string) bool { return target == "" })
	switch {
	case d.Name == "":
		return fault.Invalid("Missing check name")
	case d.Status != "" && !isHealth(d.Status):
		return fault.Invalid("Bad check status %q: write passing, warning or critical", d.Status)
	case d.ID == model.AgentAliveCheck || strings.HasPrefix(d.ID, maintenancePrefix):
		return fault.Invalid("the check ID %q is reserved", d.ID)
	case d.TTL > 0 && len(targets) == 0 && d.Interval == 0:
		return nil
	case d.TTL != 0 || len(targets) != 1 || d.Interval <= 0 || d.Timeout < 0:
		return fault.Invalid("Invalid check: give it a TTL, or else an Interval and one of HTTP, TCP and GRPC")
	case d.HTTP != "":
		address, err := url.Parse(d.HTTP)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return fault.Invalid("Invalid check: HTTP must be a URL such as http://host:8080/health, not %.80q", d.HTTP)
		}
		return nil
	}
	address, _, _ := strings.Cut(targets[0], "/")
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fault.Invalid("Invalid check: %.80q is not a host and a port", address)
	}
	return nil
}

func (d *checkDefinition) check(agentID string) (model.AgentCheck, error) {
	check := model.AgentCheck{
		AgentID: agentID, ID: d.ID, ServiceID: d.ServiceID, Name: d.Name, Notes: d.Notes,
		TTL: time.Duration(d.TTL), Status: cmp.Or(d.Status, model.HealthCritical),
	}
	if d.DeregisterCriticalServiceAfter > 0 && d.ServiceID != "" {
		check.DeregisterAfter = max(time.Duration(d.DeregisterCriticalServiceAfter), minDeregisterAfter)
	}
	if d.TTL == 0 {
		check.Probe = &model.AgentProbe{
			HTTP: d.HTTP, TCP: d.TCP, GRPC: d.GRPC, Method: d.Method, Body: d.Body, Header: d.Header,
			Interval: max(time.Duration(d.Interval), minProbeInterval), Timeout: cmp.Or(time.Duration(d.Timeout), defaultProbeTimeout),
			TLSServerName: d.TLSServerName, TLSSkipVerify: d.TLSSkipVerify, GRPCUseTLS: d.GRPCUseTLS,
			SuccessBeforePassing: d.SuccessBeforePassing, FailuresBeforeWarning: d.FailuresBeforeWarning,
			FailuresBeforeCritical: d.FailuresBeforeCritical,
		}
	}
	return check, cmp.Or(d.validate(), checkConsulID("a check's ID", strings.TrimPrefix(d.ID, "service:")),
		checkConsulID("a check's name", d.Name))
}

// mayProbe guards a check that the agent tries itself, which reaches all that the agent's machine does.
func mayProbe(c *httpapi.Call, check *model.AgentCheck, namespace string) error {
	if check.Probe == nil {
		return nil
	}
	return c.Require(namespace, acl.HostAccess)
}

// mayWriteCheck needs write on a check's service, or on nodes if it has none.
func mayWriteCheck(c *httpapi.Call, r store.Reader, check *model.AgentCheck) (namespace string, err error) {
	if check.ServiceID == "" {
		return "default", httpapi.OnNodes(acl.Write).Check(c)
	}
	service := AgentServices.Get(r, check.AgentID, check.ServiceID)
	if service == nil {
		return "", fault.NotFound("ServiceID %q does not exist", check.ServiceID)
	}
	return service.Namespace, mayWriteService(c.Who, service)
}

func registerCheck(c *httpapi.Call) (any, error) {
	var d checkDefinition
	if err := decodeConsul(c.Body(), maxRegistrationBytes, &d); err != nil {
		return nil, err
	}
	agent, err := findAgent(c, "")
	if err != nil {
		return nil, err
	}
	d.ID = cmp.Or(d.ID, d.CheckID, d.Name)
	check, err := d.check(agent.ID)
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		namespace, err := mayWriteCheck(c, tx, &check)
		err = cmp.Or(err, mayProbe(c, &check, namespace))
		if err != nil {
			return nil, err
		}
		return nil, RegisterCheck(tx, check)
	})
}

// changeCheck runs a change on the check that the path names.
func changeCheck(c *httpapi.Call, change func(*store.Txn, *model.AgentCheck) error) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		check := AgentChecks.Get(tx, c.AskedAgentID(), c.Param("id"))
		if check == nil {
			return nil, fault.NotFound("Unknown check ID %q: no program has registered it through this agent", c.Param("id"))
		}
		if _, err := mayWriteCheck(c, tx, check); err != nil {
			return nil, err
		}
		return nil, change(tx, check)
	})
}

func deregisterCheck(c *httpapi.Call) (any, error) {
	return changeCheck(c, func(tx *store.Txn, check *model.AgentCheck) error {
		AgentChecks.Delete(tx, check.AgentID, check.ID)
		return nil
	})
}

type checkReport struct{ Status, Output string }

// reportCheck handles a program's word on its TTL check. With no status given, the body has it.
func reportCheck(status string) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		report := checkReport{status, c.Query.Get("note")}
		if status == "" {
			if err := c.Decode(&report); err != nil {
				return nil, err
			}
		}
		if !isHealth(report.Status) {
			return nil, fault.Invalid("Invalid check status: '%s'", report.Status)
		}
		return changeCheck(c, func(tx *store.Txn, check *model.AgentCheck) error {
			if check.TTL == 0 {
				return fault.Invalid("CheckID %q does not have associated TTL", check.ID)
			}
			c.Server.Leases.Renew(LeaseOf(check), tx.Now())
			SetStatus(tx, check, report.Status, report.Output)
			return nil
		})
	}
}

func listAgentChecks(c *httpapi.Call) (any, error) {
	agent, err := findAgent(c, "")
	if err != nil {
		return nil, err
	}
	var all []consulCheck
	for _, instance := range ownInstances(c) {
		all = append(all, showConsulChecks(c, instance)...)
	}
	if c.Who.Node(acl.Read) {
		for check := range AgentChecksByService.All(c.State, agent.ID, "") {
			all = append(all, consulCheck{
				Node: agent.Name, CheckID: check.ID, Name: check.Name, Status: check.Status, Notes: check.Notes, Output: check.Output,
				Type: check.Type(), ServiceTags: []string{}, Indexes: check.Indexes,
			})
		}
	}
	kept, err := filtered(c, all)
	checks := map[string]consulCheck{}
	for _, check := range kept {
		checks[check.CheckID] = check
	}
	return checks, err
}

func listProbes(c *httpapi.Call) (any, error) {
	return slices.Collect(httpapi.Where(AgentChecks.All(c.State, c.Who.NodeID), func(check *model.AgentCheck) bool {
		return check.Probe != nil
	})), nil
}

func reportProbe(c *httpapi.Call) (any, error) {
	var result model.ProbeResult
	if err := c.Decode(&result); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		check := AgentChecks.Get(tx, c.Who.NodeID, result.CheckID)
		if check != nil && check.Probe != nil && isHealth(result.Status) {
			SetStatus(tx, check, result.Status, result.Output)
		}
		return nil, nil
	})
}
