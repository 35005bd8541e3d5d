package compose

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"caravan/internal/model"
	"caravan/internal/model/pushed"
)

// obeyed lists the keys of a service that take effect, or that mean nothing to a running project under Compose either.
const obeyed = `name profiles deploy restart scale container_name extends links cap_add cap_drop cgroup cpu_period cpu_quota cpus
	cpuset cpu_shares command configs devices dns dns_opt dns_search entrypoint environment env_file extra_hosts group_add gpus hostname
	image init ipc labels logging mem_limit mem_reservation network_mode networks oom_score_adj pid pids_limit platform privileged
	pull_policy read_only runtime secrets security_opt shm_size stop_grace_period stop_signal sysctls tmpfs ulimits user userns_mode uts
	volumes volumes_from working_dir build depends_on expose healthcheck ports stdin_open tty`

// refused has the keys without which a service would not do its work, and their cures. Any other is warned of.
var refused = map[string]string{
	"pre_start":       "make it a service of its own, and depend on it with service_completed_successfully",
	"post_start":      "run it from the service's command",
	"provider":        "give the service an image",
	"models":          "run the model as a service",
	"use_api_socket":  "mount the socket of a Docker engine",
	"credential_spec": "nodes run Linux",
	"volume_driver":   "name the driver under the top-level volumes",
	"subpath":         "use a volume of its own",
}

var advice = map[string]string{
	"develop":        `nothing is watched; under "up", a relative mount is live`,
	"ipv4_address":   "the servers give the addresses; use the service's name",
	"ipv6_address":   "the servers give the addresses; use the service's name",
	"ipam":           "the servers give the addresses",
	"enable_ipv6":    "the cluster network has IPv4 alone",
	"external_links": "put both services on one external network",
	"memswap_limit":  "tasks do not swap",
	"mem_swappiness": "tasks do not swap",
	"pre_stop":       "convert the project, and add a prestop task",
}

// nameUnused reports each key that a struct of compose-go has a value for, and that is not among the known.
// So a key that Compose gains later is never passed over in silence.
func (c *converter) nameUnused(of any, known string, path ...string) {
	for field, value := range reflect.ValueOf(of).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if field.Anonymous {
			c.nameUnused(value.Interface(), known, path...)
		}
		if key == "" || key == "-" || key == "#extensions" || isEmpty(value) || slices.Contains(strings.Fields(known), key) {
			continue
		}
		at := c.files.at(append(slices.Clip(path), key)...)
		if cure, isRefused := refused[key]; isRefused {
			c.fail(at, "%s is not supported: %s", key, cure)
		} else {
			c.warn(at, "%s", strings.TrimSuffix(key+" has no effect: "+advice[key], ": "))
		}
	}
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Pointer:
		return v.IsNil() || v.Elem().IsZero()
	}
	return v.IsZero()
}

func (s *service) checkKeys() {
	unused := func(of any, known string, path ...string) {
		s.nameUnused(of, known, append([]string{"services", s.Name}, path...)...)
	}
	if s.source.Sealed {
		unused(s.ServiceConfig, obeyed)
	} else {
		unused(s.ServiceConfig, obeyed+" label_file")
	}
	deploy := s.deploy()
	unused(deploy, "mode replicas update_config resources restart_policy placement", "deploy")
	unused(model.Val(deploy.UpdateConfig), "parallelism delay failure_action monitor order", "deploy", "update_config")
	unused(model.Val(deploy.RestartPolicy), "condition delay max_attempts", "deploy", "restart_policy")
	unused(model.Val(deploy.Resources.Limits), "cpus memory pids", "deploy", "resources", "limits")
	unused(model.Val(deploy.Resources.Reservations), "cpus memory devices", "deploy", "resources", "reservations")
	unused(model.Val(s.Build), "context dockerfile dockerfile_inline args labels cache_from no_cache additional_contexts pull network target",
		"build")
	if s.Attach != nil && !*s.Attach {
		s.warn(s.where("attach"), "attach has no effect: the logs of every service are shown")
	}
	if !slices.Contains([]string{"", types.PullPolicyAlways, types.PullPolicyMissing}, s.PullPolicy) && s.Build == nil {
		s.warn(s.where("pull_policy"), "pull_policy: %s has no effect: an image that a node lacks is pulled", s.PullPolicy)
	}
}

// image returns the service's, and notes how it is built.
func (s *service) image() string {
	name := cmp.Or(s.Image, strings.ToLower(s.project.Name+"-"+s.Name))
	if _, err := pushed.ParseName(name); err != nil {
		s.fail(s.where("image"), "%q is not an image's name, such as nginx:1.27", name)
	}
	b := s.Build
	if b == nil {
		return name
	}
	build := Build{At: s.where("build"), Image: name, Named: s.Image != "", Context: b.Context, Inline: b.DockerfileInline}
	if s.source.Sealed {
		s.warn(build.At, `a server builds nothing: send the image %s with "caravan image push"`, name)
	}
	flag := func(name, value string) {
		if value != "" {
			build.Flags = append(build.Flags, "--"+name+"="+value)
		}
	}
	pairs := func(name string, values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			flag(name, key+"="+values[key])
		}
	}
	switch {
	case b.DockerfileInline != "":
	case filepath.IsAbs(b.Context) && !filepath.IsAbs(b.Dockerfile):
		flag("file", filepath.Join(b.Context, b.Dockerfile))
	default:
		flag("file", b.Dockerfile)
	}
	flag("target", b.Target)
	flag("network", b.Network)
	flag("platform", s.Platform)
	pairs("build-arg", b.Args.ToMapping())
	pairs("label", b.Labels)
	pairs("build-context", b.AdditionalContexts)
	for _, cache := range b.CacheFrom {
		flag("cache-from", cache)
	}
	if b.NoCache {
		flag("no-cache", "true")
	}
	if b.Pull {
		flag("pull", "true")
	}
	if !slices.ContainsFunc(s.job.Builds, func(other Build) bool { return other.Image == name }) {
		s.job.Builds = append(s.job.Builds, build)
	}
	return name
}
