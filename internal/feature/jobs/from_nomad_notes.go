package jobs

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/jobcheck"
)

// differences returns each way in which a job will not behave as it does in Nomad.
func differences(r *importing.Run, job *model.Job) (notes []string, refused bool) {
	for _, p := range jobcheck.Inspect(job, builtin.Descriptors) {
		notes, refused = append(notes, p.Error()), refused || p.Severity == jobcheck.Error
	}
	for _, g := range job.TaskGroups {
		if slices.ContainsFunc(g.Services, func(s *model.Service) bool { return s.Connect != nil }) {
			notes = append(notes, fmt.Sprintf("group %q: Caravan's mesh does not join Consul's, "+
				"so move it together with the services that it talks to", g.Name))
		}
		for _, t := range g.Tasks {
			for _, note := range slices.Concat(containerNotes(t), peerNotes(r, t)) {
				notes = append(notes, fmt.Sprintf("task %q: %s", t.Name, note))
			}
		}
	}
	return slices.Compact(notes), refused
}

// containerNotes finds what a task takes from a Docker engine, which the built-in runtime does not have.
func containerNotes(t *model.Task) (notes []string) {
	config, _ := builtin.Descriptors.Named(t.Driver).Container(t.Config) // what does decode is enough, and jobcheck names the rest
	needsEngine := func(format string, args ...any) {
		notes = append(notes, fmt.Sprintf(format, args...)+`; to keep that, set engine = "docker" in the node's plugin "docker"`)
	}
	mounts := config.Mounts
	for _, volume := range config.Volumes {
		source, _, _ := strings.Cut(volume, ":")
		mounts = append(mounts, driverspec.Mount{Source: source, Type: "bind"})
		if config.VolumeDriver != "" && !strings.ContainsAny(source, "/$") {
			mounts[len(mounts)-1].Type = "volume"
		}
	}
	for _, m := range mounts {
		if path.Base(m.Source) == "docker.sock" {
			needsEngine("it uses Docker's socket, where the built-in runtime's containers do not show")
		} else if m.Source != "" && (m.Type == "volume" || m.Type == "") {
			needsEngine("its volume %q is kept by Docker", m.Source)
		}
	}
	image := config.Image
	isLocal := strings.HasSuffix(image, ":local") || strings.HasPrefix(image, "localhost/") || strings.HasPrefix(image, "sha256:")
	if isLocal && config.Load == "" {
		needsEngine("its image %q seems to exist only in the node's Docker, and in no registry", image)
	}
	mode, _, _ := strings.Cut(config.NetworkMode, ":")
	if !slices.Contains([]string{"", "default", "bridge", "host", "none", "container", "task"}, mode) {
		needsEngine("its network %q is made by Docker", config.NetworkMode)
	}
	if !slices.Contains([]string{"", "json-file", "local", "none", "syslog", "journald"}, config.Logging.Type) {
		needsEngine("its log driver %q is Docker's", config.Logging.Type)
	}
	return notes
}

func peerNotes(r *importing.Run, t *model.Task) (notes []string) {
	if t.Vault != nil {
		notes = append(notes, "it uses Vault, whose secrets are not copied; set vault.address on the agents, or store them as variables")
	}
	readsKeys := regexp.MustCompile(`[{(|]-?\s*((range|with|if)\s+([$\w, ]+:=\s*)?)?(key|keyOrDefault|keyExists|ls|safeLs|tree|safeTree)\s`)
	if r.Consul == nil && slices.ContainsFunc(t.Templates, func(t *model.Template) bool { return readsKeys.MatchString(t.EmbeddedTmpl) }) {
		notes = append(notes, "it reads Consul's keys; copy them with -consul, or set consul.address on the agents")
	}
	return notes
}
