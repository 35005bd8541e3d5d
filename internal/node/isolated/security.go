//go:build linux

package isolated

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/profiles/seccomp"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/container/inside"
	"caravan/internal/suggest"
)

func capabilityNames(names []string) ([]string, error) {
	known := inside.Capabilities()
	var full []string
	for _, name := range names {
		upper := "CAP_" + strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
		switch {
		case upper == "CAP_ALL":
			full = append(full, known...)
		case !slices.Contains(known, upper):
			return nil, fmt.Errorf("%q is not a capability%s", name, suggest.Hint(upper, known))
		default:
			full = append(full, upper)
		}
	}
	return full, nil
}

// capabilities returns the usual ones that the plugin allows, less drop, plus add.
func capabilities(plugin string, usual, allow, add, drop []string) ([]string, error) {
	var lists [4][]string
	for i, names := range [][]string{usual, allow, add, drop} {
		var err error
		if lists[i], err = capabilityNames(names); err != nil {
			return nil, err
		}
	}
	defaults, allowed, added, dropped := lists[0], lists[1], lists[2], lists[3]
	addsAll := slices.ContainsFunc(add, func(name string) bool { return strings.EqualFold(name, "all") })
	var granted, refused []string
	for _, name := range inside.Capabilities() {
		wanted := slices.Contains(added, name) && (!addsAll || !slices.Contains(dropped, name))
		switch {
		case !slices.Contains(allowed, name):
			if wanted {
				refused = append(refused, strings.ToLower(strings.TrimPrefix(name, "CAP_")))
			}
		case wanted, slices.Contains(defaults, name) && !slices.Contains(dropped, name):
			granted = append(granted, name)
		}
	}
	if len(refused) > 0 {
		return nil, fmt.Errorf("driver does not allow the following capabilities: %s; add them to allow_caps in the config of plugin %q",
			strings.Join(refused, ", "), plugin)
	}
	return granted, nil
}

// seccompChoice is empty for Docker's profile, "unconfined", or a profile in JSON.
type seccompChoice string

const unconfined = "unconfined"

func (c seccompChoice) profile(spec *specs.Spec) (*specs.LinuxSeccomp, error) {
	switch c {
	case "":
		return seccomp.GetDefaultProfile(spec)
	case unconfined:
		return nil, nil
	}
	profile, err := seccomp.LoadProfile(string(c), spec)
	if err != nil {
		return nil, fmt.Errorf("the seccomp profile: %w", err)
	}
	return profile, nil
}

// securityOptions is a task's security_opt list, read.
type securityOptions struct {
	noNewPrivileges, unmask bool
	seccomp                 seccompChoice
	apparmor                string
	labels                  []string
}

func parseSecurityOptions(options []string) (s securityOptions, err error) {
	for _, option := range options {
		key, value := option, "true"
		if at := strings.IndexAny(option, "=:"); at >= 0 {
			key, value = option[:at], option[at+1:]
		}
		switch key {
		case "no-new-privileges":
			if s.noNewPrivileges, err = strconv.ParseBool(value); err != nil {
				return s, fmt.Errorf("security_opt %q takes true or false", option)
			}
		case "seccomp":
			if s.seccomp, err = readSeccomp(value); err != nil {
				return s, err
			}
		case "apparmor":
			s.apparmor = value
		case "systempaths", "unmask":
			s.unmask = true
		case "label":
			s.labels = append(s.labels, value)
		default:
			return s, fmt.Errorf("security_opt %q is not one of no-new-privileges, seccomp, apparmor, systempaths and label", option)
		}
	}
	return s, nil
}

func readSeccomp(value string) (seccompChoice, error) {
	switch {
	case value == "builtin":
		return "", nil
	case value == unconfined || strings.HasPrefix(value, "{"):
		return seccompChoice(value), nil
	}
	if info, err := os.Stat(value); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", fmt.Errorf("the seccomp profile %s is not a file on this node, of at most 1 MiB", value)
	}
	data, err := os.ReadFile(value)
	var profile seccomp.Seccomp
	if err != nil || json.Unmarshal(data, &profile) != nil || profile.DefaultAction == "" {
		return "", fmt.Errorf("%s is not a seccomp profile in JSON", value) // the decoder's message could quote the file
	}
	return seccompChoice(data), nil
}

func parseUlimits(ulimits map[string]string) ([]specs.POSIXRlimit, error) {
	var all []specs.POSIXRlimit
	for _, name := range slices.Sorted(maps.Keys(ulimits)) {
		limit := specs.POSIXRlimit{Type: "RLIMIT_" + strings.ToUpper(name)}
		if !slices.Contains(inside.Limits(), limit.Type) {
			return nil, fmt.Errorf("ulimit %q is not a limit, such as nofile, nproc or memlock", name)
		}
		soft, hard, both := strings.Cut(ulimits[name], ":")
		if !both {
			hard = soft
		}
		for into, text := range map[*uint64]string{&limit.Soft: soft, &limit.Hard: hard} {
			n, err := strconv.ParseUint(text, 10, 64)
			if text == "-1" || text == "unlimited" {
				n = math.MaxUint64
			} else if err != nil {
				return nil, fmt.Errorf("ulimit %s = %q must be a number, or SOFT:HARD", name, ulimits[name])
			}
			*into = n
		}
		if limit.Soft > limit.Hard {
			return nil, fmt.Errorf("ulimit %s = %q has a soft limit above its hard one", name, ulimits[name])
		}
		all = append(all, limit)
	}
	return all, nil
}

// checkSysctls refuses those that would change the host.
func checkSysctls(sysctls map[string]string, ownNetwork, ownIPC bool) error {
	for key := range sysctls {
		prefixed := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		}
		switch {
		case strings.Contains(key, "/"):
			return fmt.Errorf("sysctl %q must be written with dots", key)
		case prefixed("net."):
			if !ownNetwork {
				return fmt.Errorf("sysctl %s would change the host, whose network the task uses; use a bridge network, or set it on the host", key)
			}
		case prefixed("kernel.msg", "kernel.shm", "kernel.sem", "fs.mqueue."):
			if !ownIPC {
				return fmt.Errorf("sysctl %s would change an IPC namespace that is not the task's own; remove it, or ipc_mode", key)
			}
		default:
			return fmt.Errorf("sysctl %s is the whole machine's, and a task cannot set it; set it on the host", key)
		}
	}
	return nil
}
