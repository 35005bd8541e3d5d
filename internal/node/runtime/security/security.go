//go:build linux

// Package security reads what confines a container: its capabilities, seccomp and AppArmor profiles, ulimits and sysctls.
package security

import (
	"cmp"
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

	"caravan/internal/base/suggest"
	"caravan/internal/base/textfile"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/spec/driverspec"
)

// CapabilityNames spells out the capabilities that a job or a plugin block names.
func CapabilityNames(names []string) ([]string, error) {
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

// addedCapabilities returns those of add. Beside "all", drop makes exceptions.
func addedCapabilities(add, drop []string) ([]string, error) {
	added, badAdd := CapabilityNames(add)
	dropped, badDrop := CapabilityNames(drop)
	if slices.ContainsFunc(add, func(name string) bool { return strings.EqualFold(name, "all") }) {
		added = slices.DeleteFunc(added, func(name string) bool { return slices.Contains(dropped, name) })
	}
	return added, cmp.Or(badAdd, badDrop)
}

// CheckCapabilities refuses to add those that the plugin does not allow.
func CheckCapabilities(plugin string, allow, add, drop []string) error {
	allowed, badAllow := CapabilityNames(allow)
	added, err := addedCapabilities(add, drop)
	if err := cmp.Or(badAllow, err); err != nil {
		return err
	}
	var refused []string
	for _, name := range inside.Capabilities() {
		if slices.Contains(added, name) && !slices.Contains(allowed, name) {
			refused = append(refused, strings.ToLower(strings.TrimPrefix(name, "CAP_")))
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("driver does not allow the following capabilities: %s; add them to allow_caps in the config of plugin %q",
			strings.Join(refused, ", "), plugin)
	}
	return nil
}

// Capabilities returns the usual ones, less drop, plus add, as far as the plugin allows them.
func Capabilities(usual, allow, add, drop []string) ([]string, error) {
	defaults, _ := CapabilityNames(usual)
	dropped, _ := CapabilityNames(drop) // addedCapabilities reports it
	allowed, badAllow := CapabilityNames(allow)
	added, err := addedCapabilities(add, drop)
	granted := slices.DeleteFunc(inside.Capabilities(), func(name string) bool {
		wanted := slices.Contains(added, name) || slices.Contains(defaults, name) && !slices.Contains(dropped, name)
		return !wanted || !slices.Contains(allowed, name)
	})
	return granted, cmp.Or(badAllow, err)
}

// Seccomp is empty for Docker's profile, "unconfined", or a profile in JSON.
type Seccomp string

// Unconfined names no profile, of seccomp or of AppArmor.
const Unconfined = "unconfined"

// Profile returns the filter for a container, or nil for none.
func (c Seccomp) Profile(spec *specs.Spec) (*specs.LinuxSeccomp, error) {
	switch c {
	case "":
		return seccomp.GetDefaultProfile(spec)
	case Unconfined:
		return nil, nil
	}
	profile, err := seccomp.LoadProfile(string(c), spec)
	if err != nil {
		return nil, fmt.Errorf("the seccomp profile: %w", err)
	}
	return profile, nil
}

// Options is a task's security_opt list, read.
type Options struct {
	NoNewPrivileges, Unmask bool
	Seccomp                 Seccomp
	AppArmor                string
	Labels                  []string
}

// ParseOptions reads a task's security_opt.
func ParseOptions(options []string) (s Options, err error) {
	for _, option := range options {
		key, value := driverspec.SplitSecurityOption(option)
		switch key {
		case "no-new-privileges":
			s.NoNewPrivileges, err = strconv.ParseBool(value)
			if err != nil {
				return s, fmt.Errorf("security_opt %q takes true or false", option)
			}
		case "seccomp":
			s.Seccomp, err = readSeccomp(value)
			if err != nil {
				return s, err
			}
		case "apparmor":
			s.AppArmor = value
		case "systempaths", "unmask":
			s.Unmask = true
		case "label":
			s.Labels = append(s.Labels, value)
		default:
			return s, fmt.Errorf("security_opt %q is not one of no-new-privileges, seccomp, apparmor, systempaths and label", option)
		}
	}
	return s, nil
}

func readSeccomp(value string) (Seccomp, error) {
	switch {
	case value == "builtin":
		return "", nil
	case value == Unconfined || strings.HasPrefix(value, "{"):
		return Seccomp(value), nil
	}
	if info, err := os.Stat(value); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", fmt.Errorf("the seccomp profile %s is not a file on this node, of at most 1 MiB", value)
	}
	data, err := textfile.Read(value)
	var profile seccomp.Seccomp
	if err != nil || json.Unmarshal(data, &profile) != nil || profile.DefaultAction == "" {
		return "", fmt.Errorf("%s is not a seccomp profile in JSON", value) // the decoder's message could quote the file
	}
	return Seccomp(data), nil
}

// ParseUlimits reads a task's ulimit block.
func ParseUlimits(ulimits map[string]string) ([]specs.POSIXRlimit, error) {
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

// CheckSysctls refuses those of a namespace that turns out to be another task's, or the host's by way of one.
func CheckSysctls(sysctls map[string]string, ownNetwork, ownIPC bool) error {
	for key := range sysctls {
		switch namespace := driverspec.SysctlNamespace(key); {
		case namespace == "net" && !ownNetwork:
			return fmt.Errorf("sysctl %s would change the host, whose network the task uses; use a bridge "+
				"network, or set it on the host", key)
		case namespace == "ipc" && !ownIPC:
			return fmt.Errorf("sysctl %s would change an IPC namespace that is not the task's own; remove it, or ipc_mode", key)
		}
	}
	return nil
}
