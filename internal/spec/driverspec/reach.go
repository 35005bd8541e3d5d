package driverspec

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Key is what opens a Reach to a task.
type Key string

// All but the first two are settings of a node, which open a reach to every job there.
const (
	HostAccess      Key = "host-access" // the submitter's capability
	NoKey           Key = "nothing"
	AllowPrivileged Key = "allow_privileged"
	AllowCaps       Key = "allow_caps"
	AllowRuntimes   Key = "allow_runtimes"
	EnableVolumes   Key = "volumes"
	UnveilByTask    Key = "unveil_by_task"
	EnableDriver    Key = "enabled"
)

// Reach is one thing beyond its own allocation that a task asks for.
type Reach struct {
	// Mode is the key, such as pid_mode, by which a container shares a namespace of the host.
	Mode    string
	Setting string // as a message names it, such as `pid_mode = "host"`
	Needs   Key
	// Names are the capabilities or the runtime asked for, and Except those that "all" leaves out.
	Names, Except []string
	// OpenOn is an attribute of the nodes whose operator has opened to all what otherwise needs HostAccess.
	OpenOn string
	// Unsure says that only the node can tell, and Variables lists the ${...} names on which that depends.
	Unsure    bool
	Variables []string
	// OnEngine says that the built-in runtime gives nothing for it.
	OnEngine bool
	// Volume says that it is a mount, which a node refuses if its volumes are turned off.
	Volume bool
}

// VolumesEnabled is the attribute of a node whose operator has enabled a driver's volumes.
func VolumesEnabled(driver string) string { return "driver." + driver + ".volumes.enabled" }

// EngineOf is the attribute that says what runs a driver's tasks on a node.
func EngineOf(driver string) string { return "driver." + driver + ".engine" }

// SharedByDefault is the attribute of a node where a driver's "pid_mode" or "ipc_mode" defaults to the host's.
func SharedByDefault(driver, key string) string {
	return "driver." + driver + ".default_" + key + ".host"
}

// Site is what only a node knows about a task.
type Site struct {
	AllocID string
	Engine  bool // the task runs on a Docker engine
	// Owns reports whether the source of a bind mount lies in the allocation's folder.
	Owns func(source string) bool
}

// ContainerTraits are the ways in which drivers of images differ in what they reach.
type ContainerTraits struct {
	// HasEngine says that a node may run its tasks on a Docker engine.
	HasEngine bool
	// BindsByDefault says that the host's paths can be mounted with no setting on the node, and so need HostAccess.
	BindsByDefault bool
}

// Survey gathers the reaches of one config block.
type Survey struct {
	driver string
	site   *Site
	traits ContainerTraits
	found  []Reach
}

// Add lists a reach if it is asked for, or might be once text is interpolated.
func (s *Survey) Add(asked bool, text string, r Reach) {
	if s.site == nil && strings.Contains(text, "${") {
		asked, r.Unsure, r.Variables = true, true, Variables(text)
	}
	if asked {
		s.found = append(s.found, r)
	}
}

// addOnEngine lists a reach that has no effect on the built-in runtime.
func (s *Survey) addOnEngine(asked bool, text string, r Reach) {
	if s.traits.HasEngine && (s.site == nil || s.site.Engine) {
		r.OnEngine, r.Unsure = true, s.site == nil
		s.Add(asked, text, r)
	}
}

// Variables returns the names of the ${...} in a text.
func Variables(text string) (names []string) {
	for _, rest := range strings.Split(text, "${")[1:] {
		name, _, _ := strings.Cut(rest, "}")
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

func setting(key, value string) string { return fmt.Sprintf("%s = %q", key, value) }

// Process adds the reaches of a task that runs a program of the host in namespaces of its own.
func (s *Survey) Process(pidMode, ipcMode string, capAdd, capDrop []string) {
	for _, mode := range [][2]string{{"pid_mode", pidMode}, {"ipc_mode", ipcMode}} {
		key, value := mode[0], mode[1]
		s.Add(value == "host", value, Reach{Setting: setting(key, value), Needs: HostAccess, OpenOn: SharedByDefault(s.driver, key)})
	}
	s.Add(len(capAdd) > 0, "", Reach{Setting: "cap_add", Needs: AllowCaps, Names: capAdd, Except: capDrop})
}

// Container adds the reaches of a task that runs an image.
func (s *Survey) Container(c *Container, traits ContainerTraits) {
	s.traits = traits
	s.Add(c.Privileged, "", Reach{Setting: "privileged mode", Needs: AllowPrivileged})
	s.Add(len(c.CapAdd) > 0 && !c.Privileged, "", Reach{Setting: "cap_add", Needs: AllowCaps, Names: c.CapAdd, Except: c.CapDrop})
	s.Add(c.Runtime != "", c.Runtime, Reach{Setting: setting("runtime", c.Runtime), Needs: AllowRuntimes, Names: []string{c.Runtime}})
	s.namespaces(c)
	s.mounts(c)
	s.sysctls(c)
	s.logging(c.Logging)
	// The engine gives an archive's images the names in it, which other tasks then run.
	s.addOnEngine(c.Load != "", "", Reach{Setting: "load on a Docker engine", Needs: HostAccess})
	if c.Privileged {
		return // which has all the rest anyway
	}
	s.Add(c.Cgroupns == "host", c.Cgroupns, Reach{Setting: setting("cgroupns", c.Cgroupns), Needs: HostAccess})
	s.Add(c.Runtime == "nvidia", c.Runtime, Reach{Setting: setting("runtime", c.Runtime), Needs: HostAccess})
	for _, device := range c.Devices {
		s.Add(true, "", Reach{
			Setting: fmt.Sprintf("devices naming %q", device.HostPath), Needs: HostAccess, Variables: Variables(device.HostPath),
		})
	}
	for _, option := range c.SecurityOpt {
		s.securityOption(option)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Ulimit)) {
		outranksOthers := strings.EqualFold(name, "rtprio") || strings.EqualFold(name, "nice")
		s.Add(outranksOthers && strings.Trim(c.Ulimit[name], "0:") != "", name, Reach{Setting: "ulimit " + name, Needs: HostAccess})
	}
}

// SplitSecurityOption splits an entry of security_opt. A bare key has the value "true".
func SplitSecurityOption(option string) (key, value string) {
	if at := strings.IndexAny(option, "=:"); at >= 0 {
		return option[:at], option[at+1:]
	}
	return option, "true"
}

func (s *Survey) securityOption(option string) {
	key, value := SplitSecurityOption(option)
	r := Reach{Setting: fmt.Sprintf("security_opt %.60q", option), Needs: HostAccess}
	if key == "systempaths" || key == "unmask" {
		r.Needs = AllowPrivileged
	}
	harmless := key == "no-new-privileges" || key == "seccomp" && value == "builtin" ||
		key == "apparmor" && (value == "caravan-default" || value == "docker-default")
	s.Add(!harmless, option, r)
}

func (s *Survey) namespaces(c *Container) {
	for _, mode := range [][2]string{
		{"pid_mode", c.PIDMode}, {"ipc_mode", c.IPCMode}, {"uts_mode", c.UTSMode}, {"userns_mode", c.UsernsMode},
	} {
		s.Add(mode[1] == "host", mode[1], Reach{Setting: setting(mode[0], mode[1]), Needs: AllowPrivileged, Mode: mode[0]})
	}
	// An engine joins any container that it has, whoever runs it. A network is
	// joined by way of the node, which knows only the tasks of the same namespace.
	for _, mode := range [][2]string{{"pid_mode", c.PIDMode}, {"ipc_mode", c.IPCMode}, {"network_mode", c.NetworkMode}} {
		name, joins := strings.CutPrefix(mode[1], "container:")
		if s.site == nil && joins && strings.HasSuffix(name, "-${NOMAD_ALLOC_ID}") {
			continue
		}
		own := s.site != nil && strings.HasSuffix(name, "-"+s.site.AllocID)
		if mode[0] == "network_mode" {
			own = NamesATask(name)
		}
		s.addOnEngine(joins && !own, mode[1], Reach{Setting: setting(mode[0], mode[1]), Needs: HostAccess})
	}
}

// NamesATask reports whether a container's name has the form TASK-ALLOCID.
func NamesATask(name string) bool {
	const digit = "[0-9a-f]"
	four := strings.Repeat(digit, 4)
	matches, _ := path.Match("*-"+four+four+"-"+four+"-"+four+"-"+four+"-"+four+four+four, name)
	return matches
}

func (s *Survey) mounts(c *Container) {
	if c.ImageVolumes != "" {
		s.bind(c.ImageVolumes)
	}
	for _, volume := range c.Volumes {
		source, _, _ := strings.Cut(volume, ":")
		if c.VolumeDriver != "" && !strings.Contains(source, "/") {
			s.volume(source)
		} else {
			s.bind(source)
		}
	}
	for _, m := range c.Mounts {
		switch m.Type {
		case "tmpfs":
		case "bind":
			s.bind(m.Source)
		default:
			s.volume(m.Source)
		}
	}
}

func (s *Survey) volume(name string) {
	s.Add(true, "", Reach{Setting: "the volume " + name, Needs: EnableVolumes, Volume: true})
}

func (s *Survey) bind(source string) {
	r := Reach{Setting: "the host path " + source, Needs: EnableVolumes, Volume: true}
	if s.traits.BindsByDefault {
		r.Setting, r.Needs, r.OpenOn = r.Setting+" in volumes", HostAccess, VolumesEnabled(s.driver)
	}
	if s.site != nil {
		s.Add(!s.site.Owns(source), source, r)
		return
	}
	for _, own := range []string{"${NOMAD_TASK_DIR}", "${NOMAD_SECRETS_DIR}", "${NOMAD_ALLOC_DIR}"} {
		if rest, found := strings.CutPrefix(source, own); found && !strings.Contains(rest, "..") {
			source = "local" + rest
		}
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(source), "/"), "/")
	r.Unsure = path.IsAbs(source) && (top == "local" || top == "secrets" || top == "alloc")
	s.Add(path.IsAbs(source) || !strings.HasPrefix(path.Join("allocation/task", source), "allocation/"), source, r)
}

func (s *Survey) sysctls(c *Container) {
	for _, key := range slices.Sorted(maps.Keys(c.Sysctl)) {
		hosts := true
		switch SysctlNamespace(key) {
		case "net":
			hosts = c.NetworkMode == "host"
		case "ipc":
			hosts = c.IPCMode == "host"
		case "uts":
			hosts = c.UTSMode == "host"
		}
		s.Add(hosts, key, Reach{Setting: "sysctl " + key, Needs: NoKey})
	}
}

// SysctlNamespace returns "net", "ipc" or "uts" for a sysctl of that namespace, and "" for one of the whole machine.
func SysctlNamespace(key string) string {
	for prefix, namespace := range map[string]string{
		"net.": "net", "kernel.msg": "ipc", "kernel.shm": "ipc", "kernel.sem": "ipc", "fs.mqueue.": "ipc", "kernel.domainname": "uts",
	} {
		if strings.HasPrefix(key, prefix) && !strings.Contains(key, "/") {
			return namespace
		}
	}
	return ""
}

func (s *Survey) logging(l Logging) {
	address := l.Config["syslog-address"]
	scheme, _, _ := strings.Cut(strings.ToLower(address), ":")
	if l.Type == "syslog" || strings.Contains(l.Type, "${") {
		s.Add(strings.HasPrefix(scheme, "unix"), address, Reach{Setting: setting("syslog-address", address), Needs: HostAccess})
	}
	// An engine's log drivers dial, read files and log in to clouds as the host does.
	local := slices.Contains([]string{"", "json-file", "local", "none", "journald"}, l.Type) || l.Type == "syslog" && address == ""
	s.addOnEngine(!local, l.Type, Reach{Setting: fmt.Sprintf("logging type %q on a Docker engine", l.Type), Needs: HostAccess})
}
