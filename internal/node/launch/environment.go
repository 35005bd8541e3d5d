package launch

import (
	"cmp"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// Input is all that a start depends on.
type Input struct {
	Alloc *model.Allocation // with its Job
	Task  *model.Task       // nil for the scope of the group
	Node  *model.Node
	// Attempt counts the task's runs in this allocation, from 0.
	Attempt  int
	AllocDir string
	// Drivers are those of the node.
	Drivers driverspec.Set
	// HostEnv is what a task that runs a program of the host inherits from the agent.
	HostEnv map[string]string
	// EnvAllowlist names the part of it that a task in a chroot gets, besides what describes the machine.
	EnvAllowlist []string
	// Address is that of the group's own network namespace, if it has one.
	Address *model.AllocNetworkStatus
	Supplied
}

// Supplied is what a task gets from templates, secret blocks, Vault and identities.
type Supplied struct {
	Tokens    map[string]string // variables, such as VAULT_TOKEN
	Secrets   map[string]string // by "BLOCK.KEY"
	Templates map[string]string // the variables of all its env templates
}

// Redact hides the tokens, and the values of secret blocks and env templates, in a message.
func (s Supplied) Redact(message string) string {
	const shortest = 4 // hiding "1" or "on" would only garble the message
	var secrets []string
	for _, values := range []map[string]string{s.Tokens, s.Secrets, s.Templates} {
		for _, value := range values {
			if len(value) >= shortest {
				quoted := strconv.Quote(value)
				secrets = append(secrets, value, quoted[1:len(quoted)-1], strings.ToUpper(value), strings.ToLower(value))
			}
		}
	}
	// The longest first, or one that is part of another would leave the rest of that in view.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// Group returns the allocation's task group.
func (in Input) Group() *model.TaskGroup { return in.Alloc.Job.Group(in.Alloc.TaskGroup) }

// Driver returns the descriptor of the task's driver.
func (in Input) Driver() driverspec.Descriptor { return in.Drivers.Named(in.Task.Driver) }

// Isolation is that of the task's driver. The group, and a task of an unknown driver, get nothing of the host.
func (in Input) Isolation() driverspec.Isolation {
	if in.Task != nil && in.Driver().Name != "" {
		return in.Driver().Isolation
	}
	return driverspec.Image
}

// Dirs returns the task's folders.
func (in Input) Dirs() Dirs {
	if in.Task == nil {
		return Dirs{Alloc: in.AllocDir}
	}
	return Dirs{Alloc: in.AllocDir, Task: filepath.Join(in.AllocDir, in.Task.Name)}
}

// Scope builds the environment. Each of these wins over the one before: the
// agent's variables, Caravan's own, the env block, and the env templates.
func (in Input) Scope() *Scope {
	s := &Scope{Env: make(map[string]string, 48+len(in.HostEnv)), node: in.Node, region: in.Alloc.Job.Region, secrets: in.Secrets}
	switch in.Isolation() {
	case driverspec.Unisolated:
		maps.Copy(s.Env, in.HostEnv)
	case driverspec.Chroot:
		for name, value := range in.HostEnv {
			if describesMachine(name, value) || slices.Contains(in.EnvAllowlist, name) {
				s.Env[name] = value
			}
		}
	}
	set := func(name, value string) { s.Env[cleanName(name)] = value }
	in.describeAlloc(set)
	in.describeNetwork(set)
	task := cmp.Or(in.Task, &model.Task{})
	if in.Task != nil {
		in.describeTask(set)
	}
	for name, value := range in.Tokens {
		set(name, value)
	}
	for name, value := range in.Templates {
		set(name, value)
	}

	declared := map[string]string{}
	meta := in.Alloc.Job.TaskMeta(in.Group(), task)
	if p := in.Alloc.Job.ParameterizedJob; p != nil && in.Alloc.Job.Dispatched {
		for _, key := range p.MetaOptional {
			meta[key] += "" // one that was not given is empty, not missing
		}
	}
	for key, value := range meta {
		declared["NOMAD_META_"+strings.ToUpper(s.Expand(key))] = value
	}
	for key, value := range meta {
		declared["NOMAD_META_"+s.Expand(key)] = value
	}
	maps.Copy(declared, task.Env)
	maps.DeleteFunc(declared, func(name, _ string) bool { _, rendered := in.Templates[name]; return rendered })
	s.define(declared)
	return s
}

// describesMachine reports whether a variable of the agent's is one that programs of the host need, and no secret.
func describesMachine(name, value string) bool {
	switch strings.ToUpper(name) {
	case "PATH", "LANG", "LANGUAGE", "TZ", "TERM", "JAVA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY":
		return true
	case "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY":
		return !strings.Contains(value, "@")
	}
	return strings.HasPrefix(name, "LC_")
}

func (in Input) describeAlloc(set func(name, value string)) {
	a, job := in.Alloc, in.Alloc.Job
	set("NOMAD_ALLOC_ID", a.ID)
	set("NOMAD_SHORT_ALLOC_ID", model.ShortID(a.ID))
	set("NOMAD_ALLOC_NAME", a.Name)
	set("NOMAD_ALLOC_INDEX", strconv.Itoa(a.Index()))
	set("NOMAD_GROUP_NAME", a.TaskGroup)
	set("NOMAD_JOB_ID", job.ID)
	set("NOMAD_JOB_NAME", job.Name)
	if job.ParentID != "" {
		set("NOMAD_JOB_PARENT_ID", job.ParentID)
	}
	set("NOMAD_NAMESPACE", a.Namespace)
	set("NOMAD_REGION", job.Region)
	set("NOMAD_DC", in.Node.Datacenter)
	if in.Node.CgroupParent != "" {
		set("NOMAD_PARENT_CGROUP", in.Node.CgroupParent)
	}
}

func (in Input) describeTask(set func(name, value string)) {
	set("NOMAD_TASK_NAME", in.Task.Name)
	dirs := in.Dirs()
	if in.Isolation() != driverspec.Unisolated {
		dirs = Dirs{Alloc: "/", Task: "/"}
	}
	set("NOMAD_ALLOC_DIR", dirs.Shared())
	set("NOMAD_TASK_DIR", dirs.Local())
	set("NOMAD_SECRETS_DIR", dirs.Secrets())
	if id := in.Task.Identity; id != nil && id.Env {
		set("NOMAD_UNIX_ADDR", "unix://"+filepath.Join(dirs.Secrets(), APISocket))
	}
	r := in.resources()
	set("NOMAD_CPU_LIMIT", strconv.FormatInt(r.CPU, 10))
	set("NOMAD_MEMORY_LIMIT", strconv.FormatInt(r.MemoryMB, 10))
	if r.MemoryMaxMB > 0 {
		set("NOMAD_MEMORY_MAX_LIMIT", strconv.FormatInt(r.MemoryMaxMB, 10))
	}
	if len(r.Cores) > 0 {
		set("NOMAD_CPU_CORES", FormatCores(r.Cores))
	}
}

// APISocket is the name, in secrets/, of the socket that serves the HTTP API to a task.
const APISocket = "api.sock"

// FormatCores writes sorted cores as a cpuset does: "0-2,5".
func FormatCores(cores []uint16) string {
	var parts []string
	for i := 0; i < len(cores); i++ {
		first := i
		for i+1 < len(cores) && cores[i+1] == cores[i]+1 {
			i++
		}
		part := strconv.Itoa(int(cores[first]))
		if i > first {
			part += "-" + strconv.Itoa(int(cores[i]))
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

func (in Input) describeNetwork(set func(name, value string)) {
	in.describeSiblingPorts(set)
	for _, p := range in.Ports() {
		host, inner := strconv.Itoa(p.Host), strconv.Itoa(p.Inner())
		for _, prefix := range []string{"NOMAD_", "NOMAD_HOST_"} {
			set(prefix+"IP_"+p.Label, p.HostIP)
			set(prefix+"ADDR_"+p.Label, net.JoinHostPort(p.HostIP, host))
		}
		set("NOMAD_HOST_PORT_"+p.Label, host)
		set("NOMAD_PORT_"+p.Label, inner)
		set("NOMAD_ALLOC_PORT_"+p.Label, inner)
		if a := in.Address; a != nil && a.Address != "" {
			set("NOMAD_ALLOC_INTERFACE_"+p.Label, a.InterfaceName)
			set("NOMAD_ALLOC_IP_"+p.Label, a.Address)
			set("NOMAD_ALLOC_ADDR_"+p.Label, net.JoinHostPort(a.Address, inner))
		}
	}
	for _, service := range in.Group().Services {
		c := service.Connect
		if c == nil || c.SidecarService == nil || c.SidecarService.Proxy == nil {
			continue
		}
		for _, u := range c.SidecarService.Proxy.Upstreams {
			if u.LocalBindSocketPath != "" {
				continue
			}
			ip, port := cmp.Or(u.LocalBindAddress, "127.0.0.1"), strconv.Itoa(u.LocalBindPort)
			set("NOMAD_UPSTREAM_IP_"+u.DestinationName, ip)
			set("NOMAD_UPSTREAM_PORT_"+u.DestinationName, port)
			set("NOMAD_UPSTREAM_ADDR_"+u.DestinationName, net.JoinHostPort(ip, port))
		}
	}
}

// Ports returns the group's ports, then the task's own, with its port_map applied.
func (in Input) Ports() []Port {
	var ports []Port
	if r := in.Alloc.AllocatedResources; r != nil {
		for _, p := range r.Shared.Ports {
			ports = append(ports, Port{Label: p.Label, HostIP: p.HostIP, Host: p.Value, To: max(p.To, 0)})
		}
	}
	if in.Task == nil {
		return ports
	}
	ports = append(ports, in.taskPorts(in.Task)...)
	mapping := in.portMap()
	for i, p := range ports {
		if to, ok := mapping[p.Label]; ok {
			ports[i].To = to
		}
	}
	return ports
}

func (in Input) allocated(task *model.Task) model.AllocatedTaskResources {
	return model.Val(model.Val(in.Alloc.AllocatedResources).Tasks[task.Name])
}

func (in Input) resources() Resources {
	given, node := in.allocated(in.Task), model.Val(in.Node.NodeResources).Cpu
	r := Resources{
		CPU: given.Cpu.CpuShares, Cores: given.Cpu.ReservedCores, MemoryMB: given.Memory.MemoryMB, MemoryMaxMB: given.Memory.MemoryMaxMB,
		NodeCPU: node.CpuShares, NodeCores: int(node.TotalCpuCores), NUMANode: given.Memory.NUMANode,
	}
	if model.Val(in.Task.Resources).MemoryMaxMB < 0 && in.Isolation() == driverspec.Unisolated {
		r.MemoryMaxMB = -1 // such a task could leave its cgroup anyway
	}
	return r
}
