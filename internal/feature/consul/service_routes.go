package consul

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"caravan/internal/base/fault"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const (
	maxRegistrationBytes = 32 << 10
	maxConsulName        = 256
	maintenancePrefix    = "_service_maintenance:"
)

var hostLetters = regexp.MustCompile(`^[\w.-]+$`)

func isHostName(name string) bool { return len(name) <= 256 && hostLetters.MatchString(name) }

// registrationRoutes let programs register their own services, as with Consul's agent.
func registrationRoutes() []httpapi.Route {
	reads := consulServicePermission()
	writes := httpapi.Rule("service:write", func(c *httpapi.Call) bool { return c.Who.SomeService(acl.Write) || c.Who.Node(acl.Write) })
	write := func(path string, handle func(*httpapi.Call) (any, error), summary string) httpapi.Route {
		return httpapi.Route{
			Method: httpapi.Put, Path: "/v1/agent/" + path, Permission: writes, Handle: handle, Traits: httpapi.Consul, Summary: summary,
		}
	}
	read := func(path string, handle func(*httpapi.Call) (any, error), summary string) httpapi.Route {
		return httpapi.Route{
			Method: httpapi.Get, Path: "/v1/agent/" + path, Permission: reads, Handle: handle, Traits: httpapi.Consul, Summary: summary,
		}
	}
	return []httpapi.Route{
		write("service/register", registerService, "Registers a program's own service with this agent.").
			With(serviceDefinition{}, nil, "ns", "replace-existing-checks"),
		write("service/deregister/{id...}", deregisterService, "Removes a registered service and its checks."),
		write("service/maintenance/{id...}", setMaintenance, "Takes a registered service out of use, or puts it back.").
			With(nil, nil, "enable", "reason"),
		write("check/register", registerCheck, "Registers a check with this agent.").
			With(checkDefinition{}, nil),
		write("check/deregister/{id...}", deregisterCheck, "Removes a registered check."),
		write("check/pass/{id...}", reportCheck(model.HealthPassing), "Renews a TTL check as passing.").
			With(nil, nil, "note"),
		write("check/warn/{id...}", reportCheck(model.HealthWarning), "Renews a TTL check with a warning.").
			With(nil, nil, "note"),
		write("check/fail/{id...}", reportCheck(model.HealthCritical), "Renews a TTL check as critical.").
			With(nil, nil, "note"),
		write("check/update/{id...}", reportCheck(""), "Renews a TTL check with the status and output in the body.").
			With(checkReport{}, nil, "note"),
		read("services", listAgentServices, "Lists the service instances on this agent.").
			With(nil, map[string]consulService{}, "ns", "filter"),
		read("service/{id...}", readAgentService, "Shows a service instance on this agent.").
			With(nil, consulService{}, "ns"),
		read("checks", listAgentChecks, "Lists the checks on this agent.").
			With(nil, map[string]consulCheck{}, "ns", "filter"),
		{
			Method: httpapi.Get, Path: ProbesPath, Permission: httpapi.FromNode(), Handle: listProbes,
			Summary: "Gives an agent the registered checks that it is to try.", Answer: []model.AgentCheck{},
		},
		{
			Method: httpapi.Put, Path: ProbesPath, Permission: httpapi.FromNode(), Handle: reportProbe,
			Summary: "Takes an agent's result of a registered check.", Request: model.ProbeResult{},
		},
	}
}

func mayWriteService(who *acl.Principal, s *model.AgentService) error {
	if s == nil || who.Service(s.Namespace, s.Name, acl.Write) {
		return nil
	}
	return httpapi.NeedsOnHidden("write on the service", fmt.Sprintf("write on the service %q in namespace %q", s.Name, s.Namespace))
}

func checkConsulText(what string, texts ...string) error {
	for _, text := range texts {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return fault.Invalid("%s must not hold a control character, as %.80q does", what, text)
		}
	}
	return nil
}

func checkConsulID(what, id string) error {
	if len(id) > maxConsulName {
		return fault.Invalid("%s has %d bytes, and the limit is %d", what, len(id), maxConsulName)
	}
	return checkConsulText(what, id)
}

type serviceDefinition struct {
	ID, Name, Namespace, Address string
	Tags                         []string
	Port                         int
	Meta                         map[string]string
	Weights                      *model.ServiceWeights
	// EnableTagOverride always holds, since nothing else writes the catalog's tags.
	EnableTagOverride bool
	Check             json.RawMessage
	Checks            []json.RawMessage
}

func (d *serviceDefinition) validate() error {
	_, notIP := netip.ParseAddr(d.Address)
	switch weights := model.Val(d.Weights); {
	case d.Name == "":
		return fault.Invalid("Missing service name")
	case !isHostName(d.Name):
		return fault.Invalid("a service's name has up to %d letters, digits, -, _ and dots, which %.80q is not", maxConsulName, d.Name)
	case d.Address != "" && notIP != nil && !isHostName(d.Address):
		return fault.Invalid("Invalid service address %.80q: give an IP address or a host's name", d.Address)
	case d.Port < 0 || d.Port > 65535:
		return fault.Invalid("Invalid service port %d: it must be 0 to 65535", d.Port)
	case d.Weights != nil && (weights.Passing < 1 || weights.Warning < 0 || max(weights.Passing, weights.Warning) > 65535):
		return fault.Invalid("Invalid Weights: Passing must be 1 to 65535, and Warning 0 to 65535")
	}
	return cmp.Or(checkConsulID("a service's ID", d.ID), checkConsulText("a tag", d.Tags...))
}

func (d *serviceDefinition) checks(c *httpapi.Call, service *model.AgentService) (checks []model.AgentCheck, err error) {
	given := slices.DeleteFunc(append([]json.RawMessage{d.Check}, d.Checks...), func(text json.RawMessage) bool {
		var value any
		return json.Unmarshal(text, &value) != nil || isEmpty(value)
	})
	for i, text := range given {
		var definition checkDefinition
		if err := decodeConsul(text, maxRegistrationBytes, &definition); err != nil {
			return nil, err
		}
		usual := "service:" + service.ID
		if len(given) > 1 {
			usual += fmt.Sprint(":", i+1)
		}
		definition.ServiceID, definition.ID = service.ID, cmp.Or(definition.CheckID, definition.ID, usual)
		definition.Name = cmp.Or(definition.Name, fmt.Sprintf("Service '%s' check", service.Name))
		check, err := definition.check(service.Agent.ID)
		if err == nil {
			err = mayProbe(c, &check, service.Namespace)
		}
		if err != nil {
			return nil, err
		}
		checks = append(checks, check)
	}
	return checks, nil
}

func registerService(c *httpapi.Call) (any, error) {
	var d serviceDefinition
	if err := decodeConsul(c.Body(), maxRegistrationBytes, &d); err != nil {
		return nil, err
	}
	agent, err := findAgent(c, "")
	err = cmp.Or(d.validate(), err)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(d.Namespace, c.Query.Get("ns"), model.Val(c.Who.Workload).Namespace, "default")
	service := model.AgentService{
		Agent: agent, ID: cmp.Or(d.ID, d.Name), Namespace: namespace, Name: d.Name,
		Tags: d.Tags, Address: d.Address, Port: d.Port, Meta: d.Meta, Weights: d.Weights,
	}
	checks, err := d.checks(c, &service)
	err = cmp.Or(mayWriteService(c.Who, &service), err)
	if err != nil {
		return nil, err
	}
	replaceChecks := c.Bool("replace-existing-checks", false)
	return c.Write(func(tx *store.Txn) (any, error) {
		if err := mayWriteService(c.Who, AgentServices.Get(tx, agent.ID, service.ID)); err != nil {
			return nil, err
		}
		for _, old := range AgentChecksByService.List(tx, agent.ID, service.ID) {
			if replaceChecks && !slices.ContainsFunc(checks, func(check model.AgentCheck) bool { return check.ID == old.ID }) {
				AgentChecks.Delete(tx, agent.ID, old.ID)
			}
		}
		for _, check := range checks {
			if err := RegisterCheck(tx, check); err != nil {
				return nil, err
			}
		}
		return nil, RegisterService(tx, service)
	})
}

// changeService runs a change on the service that the path names.
func changeService(c *httpapi.Call, change func(*store.Txn, *model.AgentService) error) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		service := AgentServices.Get(tx, c.AskedAgentID(), c.Param("id"))
		if service == nil {
			return nil, fault.NotFound("Unknown service ID %q: no program has registered it through this agent", c.Param("id"))
		}
		if err := mayWriteService(c.Who, service); err != nil {
			return nil, err
		}
		return nil, change(tx, service)
	})
}

func deregisterService(c *httpapi.Call) (any, error) {
	return changeService(c, func(tx *store.Txn, s *model.AgentService) error {
		DeregisterService(tx, s.Agent.ID, s.ID)
		return nil
	})
}

func setMaintenance(c *httpapi.Call) (any, error) {
	if !c.Query.Has("enable") {
		return nil, fault.Invalid("Missing value for enable")
	}
	enable, reason := c.Bool("enable", false), c.Query.Get("reason")
	if len(reason) > maxRegistrationBytes {
		return nil, fault.Invalid("the reason has %d bytes, and the limit is %d", len(reason), maxRegistrationBytes)
	}
	return changeService(c, func(tx *store.Txn, s *model.AgentService) error {
		if !enable {
			AgentChecks.Delete(tx, s.Agent.ID, maintenancePrefix+s.ID)
			return nil
		}
		return RegisterCheck(tx, model.AgentCheck{
			AgentID: s.Agent.ID, ID: maintenancePrefix + s.ID, ServiceID: s.ID,
			Name: "Service Maintenance Mode", Notes: reason, Status: model.HealthCritical,
		})
	})
}

// ownInstances returns the instances on the agent that was asked, those of jobs too.
func ownInstances(c *httpapi.Call) []*model.ServiceRegistration {
	id := c.AskedAgentID()
	return slices.Collect(httpapi.Where(services.Instances(c, cmp.Or(c.Query.Get("ns"), httpapi.AllNamespaces), ""),
		func(s *model.ServiceRegistration) bool { return s.NodeID == id }))
}

func agentServices(c *httpapi.Call) (map[string]consulService, error) {
	var all []consulService
	for _, instance := range ownInstances(c) {
		all = append(all, showConsulService(instance))
	}
	kept, err := filtered(c, all)
	services := map[string]consulService{}
	for _, s := range kept {
		services[s.ID] = s
	}
	return services, err
}

func listAgentServices(c *httpapi.Call) (any, error) { return agentServices(c) }

func readAgentService(c *httpapi.Call) (any, error) {
	services, err := agentServices(c)
	service, found := services[c.Param("id")]
	if err == nil && !found {
		err = fault.NotFound("unknown service ID: %s", c.Param("id"))
	}
	return service, err
}
