package compose

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

const (
	// usualDeadline has room for a pull.
	usualDeadline = 10 * time.Minute
	// workDeadline is for a service whose end another waits for, which Compose does with no limit.
	workDeadline = 24 * time.Hour
)

func (s *service) deploy() types.DeployConfig { return model.Val(s.Deploy) }

func (s *service) fillGroup(all []*service) {
	if count := s.GetScale(); count > math.MaxInt32 {
		s.fail(s.where("deploy", "replicas"), "%d replicas are too many", count)
	} else if count != 1 {
		s.group.put("count", count)
	}
	s.dependencies(all)
	s.placement()
	s.network(all)
	s.rollout()
	if s.source.Kept == "" && model.Val(s.deploy().UpdateConfig).Order != "start-first" {
		s.group.add("ephemeral_disk").put("sticky", true) // for image_volumes
	}
	rule := s.restartRule()
	rule.write(s.group)
	if rule.givesUp {
		s.group.add("reschedule").put("attempts", 0).put("unlimited", false)
	}
}

// restartRule is what follows when a service's container ends.
type restartRule struct {
	mayFinish, givesUp bool
	attempts           int
	delay              time.Duration
}

func (s *service) restartRule() restartRule {
	kind, limit, _ := strings.Cut(s.Restart, ":")
	attempts, err := strconv.Atoi(cmp.Or(limit, "0"))
	delay := time.Second
	if policy := s.deploy().RestartPolicy; policy != nil {
		kind, attempts = cmp.Or(policy.Condition, "any"), int(min(model.Val(policy.MaxAttempts), 1<<20))
		delay = cmp.Or(time.Duration(model.Val(policy.Delay)), delay)
	}
	switch {
	case err != nil:
	case kind == "" || kind == "no" || kind == "none" || kind == "false":
		return restartRule{mayFinish: true, givesUp: true}
	case kind == "on-failure" || kind == "always" || kind == "unless-stopped" || kind == "any":
		return restartRule{mayFinish: kind == "on-failure", givesUp: attempts > 0, attempts: attempts, delay: delay}
	}
	s.fail(s.where("restart"), `restart is "no", always, unless-stopped, on-failure or on-failure:N, and not %q`, cmp.Or(s.Restart, kind))
	return restartRule{}
}

func (r restartRule) write(into *block) {
	restart := into.add("restart")
	switch {
	case !r.givesUp:
		restart.put("attempts", 10).put("interval", max(30*time.Second, 10*r.delay)).put("delay", r.delay).put("mode", "delay")
	case r.attempts == 0:
		restart.put("attempts", 0).put("mode", "fail")
	default:
		restart.put("attempts", r.attempts).put("interval", 365*24*time.Hour).put("delay", r.delay).put("mode", "fail")
	}
}

func (s *service) rollout() {
	update, config := s.group.part("update"), model.Val(s.deploy().UpdateConfig)
	update.at = s.where("deploy", "update_config")
	parallel := 1
	if config.Parallelism != nil {
		parallel = cmp.Or(int(min(*config.Parallelism, 1<<20)), max(s.GetScale(), 1))
		update.put("max_parallel", parallel)
	}
	if config.Order == "start-first" {
		update.put("max_surge", parallel)
	}
	watched := time.Duration(max(config.Delay, config.Monitor))
	update.set("min_healthy_time", watched).set("auto_revert", config.FailureAction == "rollback")
	if config.FailureAction == "continue" {
		s.warn(s.where("deploy", "update_config", "failure_action"), "failure_action: continue has no effect: a rollout that fails stops")
	}
	check := model.Val(s.HealthCheck)
	tries := time.Duration(min(cmp.Or(model.Val(check.Retries), 3), 1<<16)) * time.Duration(model.Val(check.Interval))
	if s.awaitsCompletionOf(s.Name) {
		update.put("healthy_deadline", workDeadline)
	} else if wait := watched + time.Duration(model.Val(check.StartPeriod)) + tries; wait > usualDeadline/2 {
		update.put("healthy_deadline", wait+usualDeadline/2)
	}
}

func (s *service) placement() {
	if parts := strings.Split(s.Platform, "/"); len(parts) > 1 {
		arch := cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[parts[1]], parts[1])
		s.group.add("constraint").put("attribute", expression(`"${attr.cpu.arch}"`)).put("value", arch)
	}
	if mode := s.deploy().Mode; mode != "" && mode != "replicated" {
		s.warn(s.where("deploy", "mode"), "mode: %s runs one instance, as Compose does; for one on every node, write a system job", mode)
	}
	rules := s.deploy().Placement
	for _, text := range rules.Constraints {
		at, operator := s.where("deploy", "placement", "constraints", "="+text), "=="
		if strings.Contains(text, "!=") {
			operator = "!="
		}
		name, value, _ := strings.Cut(text, operator)
		if target := targetOf(name); target == "" || value == "" {
			s.warn(at, "the constraint %q has no effect: there are node.hostname, node.id, node.platform.os and node.labels.KEY", text)
		} else {
			s.group.add("constraint").put("attribute", target).put("operator", operator).put("value", strings.TrimSpace(value)).at = at
		}
	}
	for _, preference := range rules.Preferences {
		if target := targetOf(preference.Spread); target != "" {
			s.group.add("spread").put("attribute", target)
		} else {
			s.warn(s.where("deploy", "placement", "preferences"), "the spread over %q has no effect: use node.labels.KEY", preference.Spread)
		}
	}
	if rules.MaxReplicas > 0 {
		s.group.add("constraint").put("attribute", targetOf("node.id")).put("operator", "distinct_property").put("value", rules.MaxReplicas)
	}
}

// targetOf says one of Swarm's facts of a node as a job does, or is empty.
func targetOf(name string) expression {
	name = strings.TrimSpace(name)
	if key, isLabel := strings.CutPrefix(name, "node.labels."); isLabel && isBareKey(key) {
		return expression(`"${meta.` + key + `}"`)
	} else if isLabel {
		return expression(quote("${meta." + key + "}"))
	}
	return map[string]expression{
		"node.hostname": `"${node.unique.name}"`, "node.id": `"${node.unique.id}"`, "node.platform.os": `"${attr.kernel.name}"`,
	}[name]
}

func (s *service) network(all []*service) {
	switch s.NetworkMode {
	case "":
		s.clusterNetwork(all)
	case "host": // the task's config says it
	case "none":
		s.group.add("network").put("mode", "none").set("hostname", s.Hostname)
	case "bridge", "default":
		s.ports(s.group.add("network").put("mode", "bridge").set("hostname", s.Hostname))
	default:
		s.fail(s.where("network_mode"), "network_mode: %s is not supported; use host, none, bridge, service:NAME, or networks", s.NetworkMode)
	}
}

func (s *service) clusterNetwork(all []*service) {
	var segments []string
	aliases, internal := []string{s.Name, s.ContainerName, s.Hostname}, true
	for _, key := range slices.Sorted(maps.Keys(s.Networks)) {
		shared, own := s.project.Networks[key], model.Val(s.Networks[key])
		segments, aliases, internal = append(segments, shared.Name), append(aliases, own.Aliases...), internal && shared.Internal
		s.nameUnused(own, "aliases priority", "services", s.Name, "networks", key)
		s.nameUnused(shared, "name driver external internal attachable labels enable_ipv4", "networks", key)
		if !slices.Contains([]string{"", "bridge", "overlay"}, shared.Driver) {
			s.fail(s.files.at("networks", key, "driver"), "the network driver %s is not supported; remove it to use the cluster network", shared.Driver)
		}
	}
	for _, other := range all {
		for _, link := range other.Links {
			if name, alias, _ := strings.Cut(link, ":"); name == s.Name {
				aliases = append(aliases, alias)
			}
		}
	}
	aliases = slices.DeleteFunc(aliases, func(name string) bool { return name == "" || name == label(s.Name) })
	slices.Sort(aliases)
	network := s.group.add("network").put("mode", "cluster").set("hostname", s.Hostname)
	network.set("segments", segments).set("aliases", slices.Compact(aliases)).set("internal", internal)
	if internal && len(s.Ports) > 0 {
		s.warn(s.where("ports"), "ports have no effect, here as under Compose, since all the service's networks are internal")
		s.Ports = nil
	}
	s.ports(network)
}

// portLabel names a port by what its container listens on.
func portLabel(p types.ServicePortConfig) string { return fmt.Sprint("p", p.Target) }

func (s *service) ports(network *block) {
	type mapping struct {
		published string
		target    uint32
		loopback  bool
	}
	done, labels := map[mapping]bool{}, map[string]int{}
	for _, p := range s.Ports {
		at := s.where("ports", fmt.Sprint("=", p.Target))
		address, _ := netip.ParseAddr(strings.Trim(cmp.Or(p.HostIP, "0.0.0.0"), "[]"))
		m := mapping{p.Published, p.Target, address.IsLoopback()}
		if done[m] { // a port takes TCP and UDP alike
			continue
		}
		done[m] = true
		name := portLabel(p)
		labels[name]++
		if labels[name] > 1 {
			name += fmt.Sprint("_", labels[name])
		}
		static, err := strconv.Atoi(cmp.Or(p.Published, "0"))
		switch {
		case !address.IsLoopback() && !address.IsUnspecified():
			s.fail(at, "a port takes 127.0.0.1 or no address, and not %s; for another, convert the project and name a host_network", p.HostIP)
		case p.Protocol == "sctp":
			s.fail(at, "a port takes TCP and UDP, and not SCTP")
		case err != nil:
			s.warn(at, "the host's port is not taken from %s, but from the node's range of dynamic ports", p.Published)
		}
		s.claimPort(at, static)
		port := network.add("port", name).set("static", static).put("to", p.Target)
		port.at = at
		if m.loopback {
			port.put("host_network", model.LoopbackNetwork)
		}
	}
}

// claimPort speaks up for a fixed port that several allocations want, of which a node can give it to one.
func (s *service) claimPort(at syntax.Pos, port int) {
	if port == 0 || s.GetScale() == 0 {
		return
	}
	say, cure := s.warn, "so each needs a node of its own"
	if s.source.Live {
		say, cure = s.fail, "and this machine can give it to one; choose another, or leave the host's port out"
	}
	if other := s.portHolders[port]; other != "" && other != s.Name {
		say(at, "%s and %s both publish the port %d, %s", other, s.Name, port, cure)
	} else if s.GetScale() > 1 {
		say(at, "%d replicas publish the port %d, %s", s.GetScale(), port, cure)
	}
	s.portHolders[port] = s.Name
}
