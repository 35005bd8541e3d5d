package compose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"golang.org/x/text/unicode/norm"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/spec/syntax"
)

func (s *service) fillTask() {
	s.task = s.group.add("task", label(s.Name))
	s.task.at = s.where()
	s.task.put("driver", "docker").set("user", s.User).set("may_finish", s.restartRule().mayFinish)
	s.task.put("kill_timeout", cmp.Or(time.Duration(model.Val(s.StopGracePeriod)), 10*time.Second))
	if signal := strings.ToUpper(s.StopSignal); signal != "" {
		s.task.put("kill_signal", "SIG"+strings.TrimPrefix(signal, "SIG"))
	}
	s.config = s.task.add("config")
	s.config.interpolated = true
	s.container()
	s.environment()
	s.resources()
	s.mounts()
	s.logging()
	s.health()
	if s.owner != s {
		s.restartRule().write(s.task)
	}
	s.checkKeys()
}

func (s *service) container() {
	entrypoint := []string(s.Entrypoint)
	if entrypoint != nil && len(entrypoint) == 0 {
		entrypoint = []string{""} // which clears the image's
	}
	c := s.config
	c.put("image", s.image()).set("force_pull", s.PullPolicy == types.PullPolicyAlways)
	c.set("entrypoint", entrypoint).set("args", []string(s.Command)).set("work_dir", s.WorkingDir)
	c.set("init", model.Val(s.Init)).set("interactive", s.StdinOpen).set("tty", s.Tty).set("runtime", s.Runtime)
	if s.owner.NetworkMode == "host" {
		c.put("network_mode", "host").set("hostname", s.Hostname)
	}
	c.set("extra_hosts", slices.Sorted(slices.Values(s.ExtraHosts.AsList(":"))))
	c.set("dns_search_domains", []string(s.DNSSearch)).set("dns_options", s.DNSOpts)
	if len(s.DNS) > 0 && s.owner.NetworkMode == "" {
		s.warn(s.where("dns"), "dns has no effect: the node answers for the services, and passes other names to its own resolvers")
	} else {
		c.set("dns_servers", []string(s.DNS))
	}
	s.privileges()
	limits := map[string]string{}
	for name, limit := range s.Ulimits {
		limits[name] = fmt.Sprintf("%d:%d", cmp.Or(limit.Single, limit.Soft), cmp.Or(limit.Single, limit.Hard))
	}
	c.set("readonly_rootfs", s.ReadOnly).set("shm_size", int64(s.ShmSize))
	c.set("sysctl", map[string]string(s.Sysctls)).set("ulimit", limits).set("labels", map[string]string(s.Labels))
}

// needsOfNode says that a node allows something only if its operator has said so. The agent of "up" allows it all.
func (s *service) needsOfNode(setting string, path ...string) {
	if !s.source.Live {
		s.warn(s.where(path...), `this works only on a node whose plugin "docker" has %s`, setting)
	}
}

func (s *service) privileges() {
	capabilities := func(names []string) (plain []string) {
		for _, name := range names {
			plain = append(plain, strings.TrimPrefix(strings.ToLower(name), "cap_"))
		}
		return plain
	}
	c, added := s.config, capabilities(s.CapAdd)
	c.set("privileged", s.Privileged).set("cap_add", added).set("cap_drop", capabilities(s.CapDrop))
	c.set("security_opt", s.SecurityOpt).set("group_add", s.GroupAdd).set("cgroupns", s.Cgroup)
	if s.Privileged {
		s.needsOfNode("allow_privileged = true", "privileged")
	}
	beyond := slices.DeleteFunc(slices.Clone(added), func(name string) bool { return slices.Contains(config.DefaultCaps(), name) })
	if len(beyond) > 0 && !s.Privileged {
		s.needsOfNode(strings.Join(beyond, ", ")+" in allow_caps", "cap_add")
	}
	for _, ns := range [][3]string{
		{"pid", "pid_mode", s.Pid}, {"ipc", "ipc_mode", s.Ipc}, {"uts", "uts_mode", s.Uts}, {"userns_mode", "userns_mode", s.UserNSMode},
	} {
		key, mode := ns[0], ns[2]
		if strings.HasPrefix(mode, types.ServicePrefix) || strings.HasPrefix(mode, types.ContainerPrefix) {
			s.fail(s.where(key), "%s: %s is not supported, since each service may be on a node of its own", key, mode)
		} else if mode == "host" {
			s.needsOfNode("allow_privileged = true", key)
		}
		c.set(ns[1], mode)
	}
	for _, d := range s.Devices {
		c.add("devices").put("host_path", d.Source).set("container_path", d.Target).set("cgroup_permissions", d.Permissions)
	}
}

func (s *service) environment() {
	s.Environment = s.Environment.Resolve(s.project.Environment.Resolve)
	variables := types.Mapping{}
	lookUp := func(name string) (string, bool) {
		if value, ok := s.project.Environment[name]; ok {
			return value, true
		}
		return model.Val(s.Environment[name]), s.Environment[name] != nil
	}
	for _, file := range s.EnvFiles {
		s.readEnvFile(s.where("env_file"), file, variables, lookUp)
	}
	for name, value := range s.Environment {
		delete(variables, name)
		if value != nil {
			variables[name] = *value
		}
	}
	plain, literal := map[string]string{}, ""
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if given := strings.Map(safeInVariable, name); given != name {
			at := s.where("env_file")
			if _, written := s.Environment[name]; written {
				at = s.where("environment", name)
			}
			s.warn(at, "the service gets %q as %s; to keep that name, set it with env in the command", name, given)
		}
		// A node fills in each ${...} of an env block that it knows, and none of a template's output.
		if value := variables[name]; strings.Contains(value, "${") || !norm.NFC.IsNormalString(value) {
			quoted, _ := json.Marshal(value)
			literal += fmt.Sprintf("%s=%s\n", name, quoted)
		} else {
			plain[name] = value
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(plain)), func(name string) bool { return !isBareKey(name) }) {
		s.task.put("env", plain)
	} else {
		for _, name := range slices.Sorted(maps.Keys(plain)) {
			s.task.part("env").put(name, plain[name])
		}
	}
	if literal != "" {
		s.literalFile("secrets/compose.env", []byte(literal)).put("env", true)
	}
}

func safeInVariable(r rune) rune {
	if keepNameRunes(r) == '_' {
		return r
	}
	return '_'
}

// keepNameRunes turns all that a variable's name may hold into "_".
func keepNameRunes(r rune) rune {
	if r == '.' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
		return '_'
	}
	return r
}

const (
	// usualMemory is what a service reserves unless it says. It is no limit.
	usualMemory = 128
	// leastMemory is Docker's lowest limit.
	leastMemory = 6
	// coreSpeed is the MHz that a reservation of one core stands for.
	coreSpeed = 1000
)

func mebibytes(size types.UnitBytes) int64 { return (max(int64(size), 0) + 1<<20 - 1) >> 20 }

func (s *service) resources() {
	most, least := model.Val(s.deploy().Resources.Limits), model.Val(s.deploy().Resources.Reservations)
	limit := mebibytes(cmp.Or(most.MemoryBytes, s.MemLimit))
	reserved := cmp.Or(mebibytes(cmp.Or(least.MemoryBytes, s.MemReservation)), usualMemory)
	if limit > 0 && limit < leastMemory {
		at := map[bool]syntax.Pos{true: s.where("mem_limit"), false: s.where("deploy", "resources", "limits", "memory")}[s.MemLimit > 0]
		s.fail(at, "a memory limit is at least %d MiB; a number with no unit is in bytes, so write one such as 512m", leastMemory)
	}
	if limit > 0 {
		reserved = min(reserved, limit)
	}
	cores := cmp.Or(float32(most.NanoCPUs), s.CPUS)
	if cores == 0 && s.CPUQuota > 0 {
		cores = float32(s.CPUQuota) / float32(cmp.Or(s.CPUPeriod, 100_000))
	}
	s.config.put("memory_hard_limit", cmp.Or(limit, -1)).set("cpus", cores).set("cpuset_cpus", s.CPUSet)
	s.config.set("pids_limit", max(cmp.Or(most.Pids, s.PidsLimit), 0))
	if s.OomScoreAdj < 0 {
		s.warn(s.where("oom_score_adj"), "an oom_score_adj below 0 has no effect")
	}
	s.config.set("oom_score_adj", max(s.OomScoreAdj, 0))
	share := cmp.Or(int64(least.NanoCPUs*coreSpeed), (s.CPUShares*100+1023)/1024) // Docker's usual 1,024 shares are our usual 100
	resources := s.task.add("resources").set("cpu", share).put("memory", max(reserved, 10))
	for _, wanted := range slices.Concat(least.Devices, s.Gpus) {
		at := s.where("deploy", "resources", "reservations", "devices")
		count := cmp.Or(len(wanted.IDs), int(wanted.Count))
		if count < 0 || len(wanted.IDs) > 0 {
			s.warn(at, "the service gets %d of a node's free GPUs, and not all or chosen ones; give a count", max(count, 1))
		}
		resources.add("device", "gpu").put("count", max(count, 1)).at = at
	}
}

func (s *service) logging() {
	logging := model.Val(s.Logging)
	switch logging.Driver {
	case "none":
		s.task.add("logs").put("disabled", true)
	case "", "json-file", "local":
		var size types.UnitBytes
		_ = size.DecodeMapstructure(cmp.Or(logging.Options["max-size"], "0")) // Docker's default stands in for what it could not read
		count, _ := strconv.Atoi(logging.Options["max-file"])
		s.task.part("logs").set("max_files", count).set("max_file_size", mebibytes(size))
		// A job's check wants room for its logs.
		if room := int64(cmp.Or(count, 10)) * cmp.Or(mebibytes(size), 10); room >= 300 && s.owner == s {
			s.group.add("ephemeral_disk").put("size", room+300)
		}
		for _, option := range slices.Sorted(maps.Keys(logging.Options)) {
			if option != "max-size" && option != "max-file" {
				s.warn(s.where("logging", "options", option), "the logging option %s has no effect", option)
			}
		}
	default:
		if logging.Driver != "syslog" && logging.Driver != "journald" {
			s.warn(s.where("logging", "driver"), `the log driver %s works only on a node with engine = "docker"`, logging.Driver)
		}
		s.config.add("logging").put("type", logging.Driver).set("config", map[string]string(logging.Options))
	}
}

func (s *service) hasNoCheck() bool {
	check := model.Val(s.HealthCheck)
	return check.Disable || len(check.Test) > 0 && check.Test[0] == "NONE"
}

// health lists the service in the catalog, with its own check or its image's.
func (s *service) health() {
	name := strings.NewReplacer("_", "-", ".", "-").Replace(s.project.Name + "-" + s.Name)
	listed := s.task.add("service").put("name", strings.Trim(fmt.Sprintf("%.63s", name), "-")).put("provider", "nomad")
	if len(s.Ports) > 0 && s.NetworkMode != "host" && s.NetworkMode != "none" && s.owner == s {
		listed.put("port", portLabel(s.Ports[0]))
	}
	if s.hasNoCheck() {
		return
	}
	given := model.Val(s.HealthCheck)
	check := listed.add("check").put("name", "healthcheck").put("type", model.CheckTypeContainer)
	check.at = s.where("healthcheck")
	switch test := []string(given.Test); {
	case len(test) == 0:
	case len(test) == 1:
		s.fail(s.where("healthcheck", "test"), "the test names no command")
	case test[0] == "CMD-SHELL":
		check.put("command", "/bin/sh").put("args", append([]string{"-c"}, test[1:]...))
	default:
		check.put("command", test[1]).set("args", test[2:])
	}
	lasts := func(d *types.Duration) time.Duration { return time.Duration(model.Val(d)) }
	check.set("interval", lasts(given.Interval)).set("timeout", lasts(given.Timeout)).set("failures_before_critical", model.Val(given.Retries))
	check.set("start_period", lasts(given.StartPeriod)).set("start_interval", lasts(given.StartInterval))
}
