package hostaccess

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/driverspec"
)

// hostDials lists what a node dials for a job that may answer only with host-access: the host's loopback, and git over SSH.
// Where tasks share a network, the loopback could be meant as their own.
func hostDials(job *model.Job) (found []Reach) {
	for _, group := range job.TaskGroups {
		shared := group.NetworkMode() != model.NetworkModeHost
		add := func(task *model.Task, unsure bool, format, address string) {
			reach := driverspec.Reach{Setting: fmt.Sprintf(format, address), Needs: driverspec.HostAccess, Unsure: unsure}
			found = append(found, Reach{reach, group.Name, task.Name})
		}
		for i, task := range group.Tasks {
			container := containerOf(task)
			apart := shared || container != nil && container.NetworkMode != "host"
			for _, artifact := range task.Artifacts {
				source := strings.TrimPrefix(artifact.GetterSource, "git::")
				overSSH := strings.HasPrefix(source, "ssh://") || strings.HasPrefix(source, "git@")
				switch {
				case apart && isLoopback(hostOf(source)):
					add(task, shared, "an artifact from the host's loopback (%s)", hostOf(source))
				case overSSH && artifact.GetterOptions["sshkey"] == "" && !strings.Contains(source, "sshkey="):
					add(task, true, "an artifact over %s with no sshkey of its own", "SSH")
				}
			}
			if !apart {
				continue
			}
			if receiver := hostOf(model.Val(container).Logging.Config["syslog-address"]); isLoopback(receiver) {
				add(task, true, "a syslog-address on the host's loopback (%s)", receiver)
			}
			services := task.Services
			if i == 0 && shared {
				services = slices.Concat(services, group.Services)
			}
			for _, service := range services {
				if len(service.Checks) > 0 && isLoopback(service.Address) {
					add(task, true, "a check on the host's loopback (%s)", service.Address)
				}
			}
		}
	}
	return found
}

// containerOf returns the settings that say where a container dials from and to, and nil for any other task.
func containerOf(task *model.Task) *driverspec.Container {
	driver := builtin.Descriptors.Named(task.Driver)
	if driver.Isolation != driverspec.Image {
		return nil
	}
	config := map[string]any{"network_mode": task.Config["network_mode"], "logging": task.Config["logging"]}
	container, err := driver.Container(config)
	if err != nil || strings.Contains(container.NetworkMode, "${") {
		return nil
	}
	return container
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || host == "localhost"
}

// DialWarnings tells a submitter who lacks host-access what may stop working for want of it.
func DialWarnings(job *model.Job) (warnings []string) {
	if job.HostAccess() != model.HostAccessDenied {
		return nil
	}
	for _, reach := range hostDials(job) {
		if reach.Unsure {
			warnings = append(warnings, fmt.Sprintf("Task %q has %s, which may need the capability host-access: without it, "+
				"the node dials from the task's network, and uses none of its own logins", reach.task, reach.Setting))
		}
	}
	return warnings
}
