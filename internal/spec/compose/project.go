package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// service is one service on its way into the job.
type service struct {
	*converter
	types.ServiceConfig
	// owner has the group that the task is in. That is another service only with network_mode: service:NAME.
	owner               *service
	group, task, config *block
	// binds are the task's docker volumes, and volumes the group's volume blocks by label.
	binds   []string
	volumes map[string]bool
}

// where returns the place of one of the service's keys.
func (s *service) where(path ...string) syntax.Pos {
	return s.files.at(append([]string{"services", s.Name}, path...)...)
}

// label is a service's name as a group and a task have it. A dot would not do in the path of a variable.
func label(name string) string { return strings.ReplaceAll(name, ".", "-") }

func (c *converter) convert() {
	top := &block{header: "job " + quote(c.project.Name), at: c.files.at("services")}
	c.ownSettings(top)
	// With no progress deadline, a rollout fails with its first allocation that does, as "docker compose up" would.
	top.add("update").put("min_healthy_time", time.Second).put("healthy_deadline", usualDeadline).put("progress_deadline", time.Duration(0))
	services := c.services()
	if len(services) == 0 {
		c.fail(top.at, "the project has no service to run; if all have profiles, choose some with -profile")
	}
	profiles := c.project.AllServices().GetProfiles()
	for _, name := range c.source.Profiles {
		if name != "*" && !slices.Contains(profiles, name) {
			c.warn(top.at, "no service has the profile %q%s", name, suggest.Hint(name, profiles))
		}
	}
	if len(c.project.Jobs) > 0 {
		c.fail(c.files.at("jobs"), "jobs is not supported; write those as batch or periodic jobs of their own")
	}
	for _, s := range services {
		if s.owner == s {
			s.group = top.add("group", label(s.Name))
			s.group.at = s.where()
			s.fillGroup(services)
		}
	}
	for _, s := range services {
		s.group = s.owner.group
		s.fillTask()
	}
	top.comment = c.introduction()
	c.job.Text, c.job.origins = top.render()
}

// ownSettings takes what Compose has no key for from x-caravan.
func (c *converter) ownSettings(top *block) {
	given, has := c.project.Extensions["x-caravan"]
	if !has {
		return
	}
	var settings struct {
		Namespace   string   `json:"namespace"`
		NodePool    string   `json:"node_pool"`
		Datacenters []string `json:"datacenters"`
	}
	text, _ := json.Marshal(given)
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&settings); err != nil {
		c.fail(c.files.at("x-caravan"), "x-caravan takes namespace, node_pool and a list of datacenters (%v)", err)
	}
	top.set("namespace", settings.Namespace).set("node_pool", settings.NodePool).set("datacenters", settings.Datacenters)
}

// services returns them in the order in which they were written.
func (c *converter) services() (all []*service) {
	byName, places := map[string]*service{}, map[string]syntax.Pos{}
	for name, config := range c.project.Services {
		s := &service{converter: c, ServiceConfig: config, volumes: map[string]bool{}}
		all, byName[name], places[name] = append(all, s), s, s.where()
	}
	for _, s := range all {
		// compose-go has refused a cycle.
		for s.owner = s; byName[s.owner.sharedNetwork()] != nil; {
			s.owner = byName[s.owner.sharedNetwork()]
		}
	}
	slices.SortFunc(all, func(a, b *service) int {
		first, second := places[a.Name], places[b.Name]
		return cmp.Or(cmp.Compare(first.File, second.File), first.Line-second.Line, cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (s *service) sharedNetwork() string {
	if name, shares := strings.CutPrefix(s.NetworkMode, types.ServicePrefix); shares {
		return name
	}
	return ""
}

// introduction says what has to be done before the job file runs by itself.
func (c *converter) introduction() string {
	text := fmt.Sprintf("Converted from Compose, where its name is %q.\n", c.project.Name)
	for _, path := range slices.Sorted(maps.Keys(c.job.Secrets)) {
		items := slices.Sorted(maps.Keys(c.job.Secrets[path]))
		text += fmt.Sprintf("Store its secrets first: caravan var put %s %s=@FILE\n", path, strings.Join(items, "=@FILE "))
	}
	for _, build := range c.job.Builds {
		text += fmt.Sprintf("Build the image %q first, and send it with: caravan image push\n", build.Image)
	}
	return text
}

// dependencies writes what the services of a group wait for.
func (s *service) dependencies(all []*service) {
	conditions := map[string]string{
		types.ServiceConditionStarted: "started", types.ServiceConditionHealthy: "healthy",
		types.ServiceConditionCompletedSuccessfully: "completed",
	}
	written, followed := map[[2]string]bool{}, map[string]types.ServiceConfig{}
	for _, member := range all {
		for _, other := range all {
			on, depends := member.DependsOn[other.Name]
			if member.owner != s || !depends {
				continue
			}
			at, condition := member.where("depends_on", other.Name), conditions[on.Condition]
			switch {
			case other.owner == s && condition != "started":
				s.warn(at, "services that share a network namespace start together, so %s does not wait for %s", member.Name, other.Name)
				continue
			case other.owner == s || written[[2]string{other.owner.Name, condition}]:
				continue
			case condition == "completed" && !other.restartRule().mayFinish:
				s.fail(at, "%s never completes, since it is always restarted; give it restart: on-failure, or no restart", other.Name)
			case condition == "healthy" && other.hasNoCheck():
				s.fail(at, "%s is never healthy, since its healthcheck is disabled", other.Name)
			case !on.Required && condition != "started":
				s.warn(at, "required: false counts only for a service that is left out; while %s fails, %s waits", other.Name, member.Name)
			}
			written[[2]string{other.owner.Name, condition}] = true
			s.group.add("depends_on").put("group", label(other.owner.Name)).put("condition", condition).at = at
			if on.Restart {
				followed[other.Name] = other.ServiceConfig
			}
		}
	}
	if len(followed) > 0 {
		meta := s.group.add("meta").put("restarts_with", s.fingerprint(followed))
		meta.comment = "A new value replaces the allocations. It followed the settings of " + strings.Join(slices.Sorted(maps.Keys(followed)), ", ") + "."
	}
}

// fingerprint is the same wherever the project's folder is.
func (c *converter) fingerprint(of any) string {
	text, _ := json.Marshal(of)
	sum := sha256.Sum256([]byte(strings.ReplaceAll(string(text), c.dir, "")))
	return fmt.Sprintf("%x", sum[:6])
}

func (c *converter) awaitsCompletionOf(name string) bool {
	for _, other := range c.project.Services {
		if other.DependsOn[name].Condition == types.ServiceConditionCompletedSuccessfully {
			return true
		}
	}
	return false
}
