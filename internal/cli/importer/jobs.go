package importer

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/jobcheck"
)

func (r *run) jobs() {
	children := 0
	for _, stub := range list[api.JobListStub](r, "job", "*", "jobs") {
		if stub.ParentID != "" {
			children++
		} else if r.ctx.Err() == nil {
			r.job(stub.Namespace, stub.ID)
		}
	}
	if children > 0 {
		r.report("job", fmt.Sprintf("(%d children)", children), LeftOut, "they are past runs of periodic and parameterized jobs")
	}
}

func (r *run) job(namespace, id string) {
	o, route := object{kind: "job", name: qualified(namespace, id)}, "job/"+escape(id)
	job, err := read[*model.Job](r, r.From, namespace, route)
	if err != nil {
		r.report(o.kind, o.name, Unreadable, err.Error())
		return
	}
	source, err := read[*model.JobSubmission](r, r.From, namespace, fmt.Sprintf("%s/submission?version=%d", route, job.Version))
	if err != nil && !isNotFound(err) {
		r.report("job source", o.name, Unreadable, err.Error())
	}
	job.Region = ""
	finished := job.IsBatch() && job.Status == model.JobStatusDead && !job.Stop
	start := r.Start && !job.Stop && !finished

	now, err := existing[model.Job](r, namespace, route)
	// A job that runs here already is not stopped by importing it again.
	job.Stop = !start && (now == nil || now.Stop)
	finishedJob := model.Copy(job)
	finishedJob.SetDefaults()
	var refused bool
	o.notes, refused = r.differences(finishedJob)
	if refused {
		r.report(o.kind, o.name, Refused, o.notes...)
		return
	}
	if finished && r.Start {
		o.notes = append(o.notes, "it has already run to its end in Nomad, so it arrives stopped")
	}
	o.err, o.exists = err, now != nil
	if o.exists {
		finishedJob.Region, finishedJob.Stop = now.Region, now.Stop
		o.same = model.SameSpec(finishedJob, now)
	}
	o.write = func() error {
		return r.write(namespace, "jobs", map[string]any{
			"Job": job, "Submission": source, "EnforceIndex": true, "JobModifyIndex": model.Val(now).JobModifyIndex,
		})
	}
	if !o.exists {
		versions, notes := r.history(route, version{job, source})
		o.notes = append(o.notes, notes...)
		register := o.write
		o.write = func() error {
			err := r.write(namespace, "jobs/import", versions)
			if hasStatus(err, http.StatusForbidden) {
				r.report("job history", o.name, LeftOut, "only a management token of Caravan's may set the numbers of versions")
				return register()
			}
			return err
		}
	}
	if o.same && now.Stop && start {
		r.apply(o, Started)
	} else {
		r.compareAndCopy(o)
	}
}

// differences returns each way in which a job will not behave as it does in Nomad.
func (r *run) differences(job *model.Job) (notes []string, refused bool) {
	for _, p := range jobcheck.Inspect(job, builtin.Descriptors) {
		notes, refused = append(notes, p.Error()), refused || p.Severity == jobcheck.Error
	}
	for _, g := range job.TaskGroups {
		if slices.ContainsFunc(g.Services, func(s *model.Service) bool { return s.Connect != nil }) {
			notes = append(notes, fmt.Sprintf("group %q: Caravan's mesh does not join Consul's, "+
				"so move it together with the services that it talks to", g.Name))
		}
		for _, t := range g.Tasks {
			for _, note := range slices.Concat(containerNotes(t), r.peerNotes(t)) {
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

func (r *run) peerNotes(t *model.Task) (notes []string) {
	if t.Vault != nil {
		notes = append(notes, "it uses Vault, whose secrets are not copied; set vault.address on the agents, or store them as variables")
	}
	readsKeys := regexp.MustCompile(`[{(|]-?\s*((range|with|if)\s+([$\w, ]+:=\s*)?)?(key|keyOrDefault|keyExists|ls|safeLs|tree|safeTree)\s`)
	if r.Consul == nil && slices.ContainsFunc(t.Templates, func(t *model.Template) bool { return readsKeys.MatchString(t.EmbeddedTmpl) }) {
		notes = append(notes, "it reads Consul's keys; copy them with -consul, or set consul.address on the agents")
	}
	return notes
}
