package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/cli/imagefile"
	"caravan/internal/model"
	"caravan/internal/model/pushed"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/syntax"
)

func composeCommands() []*command {
	return []*command{{
		name: "job convert", args: "[FILE...]", setup: jobConvert, local: true,
		summary: "Print a Compose project as a job file",
		details: "With no FILE, it finds the project as Compose does. Further files are overrides.",
		example: "job convert compose.yaml",
	}}
}

// composeHabits answers the commands and flags that users of Compose try first.
var composeHabits = map[string]string{
	"compose": `"up" and "job run" take a Compose project as it is`,
	"down":    `Ctrl-C ends "up", and "job stop PROJECT" a project on a cluster`,
	"ps":      `"job status PROJECT" lists what runs`,
	"-d":      `to leave a project running, start "caravan agent -dev" and use "job run ."`,
	"-f":      "name the files with no flag",
	"-p":      "it is -project-name",
	"-build":  "images are built at every run",
}

// showPublished prints where the ports of a job on the cluster network are.
func (c *call) showPublished(job *model.Job) {
	if !slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return g.NetworkMode() == model.NetworkModeCluster }) {
		return
	}
	const most = 20
	allocs, _ := get[[]*api.AllocationListStub](c, allocsRoute(job.ID, false)) // the rollout is done, whether or not this is known
	allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return a.ClientStatus != api.AllocClientStatusRunning })
	for _, a := range allocs[:min(len(allocs), most)] {
		if alloc, err := get[*api.Allocation](c, route("allocation/%s", a.ID)); err == nil {
			for _, port := range portsOf(alloc) {
				c.printf("%s: port %s is at %s", clean(a.Name), clean(port.Label), portAddress(port))
			}
		}
	}
}

// composeFlags say how a Compose project is read.
type composeFlags struct {
	name               *string
	profiles, envFiles *[]string
	// live says that the job runs on this machine.
	live bool
}

func (c *call) composeFlags() composeFlags {
	return composeFlags{
		name:     c.textFlag("project-name", "<name> Compose: the project's name, and so the job's"),
		profiles: c.listFlag("profile", "<name> Compose: include the services of this profile"),
		envFiles: c.listFlag("env-file", "<path> Compose: read variables from this file, in place of .env"),
	}
}

func (r *jobReader) composeOptions(in input) (compose.Options, error) {
	f := r.compose
	options := compose.Options{Name: *f.name, Profiles: *f.profiles, EnvFiles: *f.envFiles, Live: f.live}
	if f.live {
		options.Kept, _ = r.keptVolumesDir() // "up" reports it
	}
	options.UsualName, _ = ownProjectName(in.path)
	for _, path := range in.overrides {
		text, err := r.readInput(path)
		if err != nil {
			return options, err
		}
		options.Overrides = append(options.Overrides, compose.File{Name: path, Text: text})
	}
	return options, nil
}

// ownProjectName returns the NAME of a file NAME.compose.yaml, which is a project by itself.
func ownProjectName(path string) (string, bool) {
	name, ok := strings.CutSuffix(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), ".compose")
	if !ok || !compose.IsFileName(path) {
		return "", false
	}
	return name, true
}

func jobConvert(c *call) func() error {
	reader := c.jobFileFlags()
	return func() error {
		inputs, err := reader.inputs(c.args)
		if err != nil {
			return err
		}
		if len(inputs) != 1 {
			return errors.New("give one Compose project")
		}
		if found := compose.FilesIn(inputs[0].path); found != nil {
			inputs[0] = input{found[0], found[1:]}
		}
		job, err := reader.read(inputs[0])
		if err != nil {
			return err
		}
		if job.compose == nil {
			return fmt.Errorf("%s is a job file already, and no Compose project", inputs[0].path)
		}
		_, err = fmt.Fprint(c.Stdout, job.Submission.Source)
		return err
	}
}

// keepOpen takes a file of images for as long as the command runs.
func (r *jobReader) keepOpen(source string, file *imagefile.File, name string) ([]localImage, error) {
	r.opened = append(r.opened, file)
	return named(source, file, name)
}

func (r *jobReader) close() {
	for _, file := range r.opened {
		file.Close()
	}
}

// builder returns the first program here that can build an image, or "".
func (c *call) builder() string {
	for _, name := range append(imagefile.Engines(), "buildah") {
		if _, err := exec.LookPath(name); err == nil && c.external(name, "version").Run() == nil {
			return name
		}
	}
	return ""
}

// build makes a project's images, but for those that it was given. With no builder, one that the cluster or a registry has will do.
func (r *jobReader) build(c *call, job *checkedJob) error {
	var builder string
	for i, b := range model.Val(job.compose).Builds {
		if i == 0 {
			builder = c.builder()
		}
		name, err := pushed.ParseName(b.Image)
		if err != nil {
			return syntax.Problems{{Pos: b.At, Message: err.Error()}}
		}
		if slices.ContainsFunc(job.images, func(img localImage) bool { return name.Means(&img.Image) }) {
			continue
		}
		if builder == "" {
			err = c.doWithoutBuilder(b, name)
		} else {
			err = r.buildWith(builder, job, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) doWithoutBuilder(b compose.Build, name pushed.Name) error {
	const none = "no builder works here (docker with its engine running, podman or buildah)"
	problem := syntax.Problem{Pos: b.At}
	known, err := c.pushedImages()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(known, name.Means):
		problem.Message = fmt.Sprintf("%s, so the image %s that was pushed before is used", none, b.Image)
	case b.Named:
		problem.Message = fmt.Sprintf("%s, so %s is pulled", none, b.Image)
	default:
		problem.Message = fmt.Sprintf(`%s; install one, or build %s elsewhere and give what "docker save" writes `+
			`to "caravan image push" or "caravan up -image"`, none, b.Image)
		return syntax.Problems{problem}
	}
	c.warn(problem.Error())
	return nil
}

func (r *jobReader) buildWith(builder string, job *checkedJob, b compose.Build) error {
	r.notef("==> Building %s with %s", b.Image, builder)
	cmd := r.external(builder, slices.Concat([]string{"build", "--tag=" + b.Image}, b.Flags)...)
	if b.Inline != "" {
		cmd.Args, cmd.Stdin = append(cmd.Args, "--file=-"), strings.NewReader(b.Inline)
	}
	if builder != imagefile.Docker {
		cmd.Args = append(cmd.Args, "--format=docker") // the other has no HEALTHCHECK
	}
	// With one, the same content would get a new digest at each build.
	cmd.Env = append(slices.Clip(cmd.Env), "BUILDX_NO_DEFAULT_ATTESTATIONS=1")
	cmd.Args, cmd.Stdout, cmd.Stderr = append(cmd.Args, "--", b.Context), r.Stderr, r.Stderr
	if err := cmd.Run(); err != nil {
		return syntax.Problems{{Pos: b.At, Message: fmt.Sprintf("%s could not build %s (%v); its output is above", builder, b.Image, err)}}
	}
	return r.takeFrom(builder, job, b.Image)
}

func (r *jobReader) takeFrom(engine string, job *checkedJob, image string) error {
	file, err := r.saveFrom(engine, image)
	if err != nil {
		return err
	}
	images, err := r.keepOpen(image, file, image)
	job.images = append(job.images, images...)
	return err
}

func (c *call) pushedImages() ([]*pushed.Image, error) {
	known, err := get[[]*pushed.Image](c, route("images"))
	if isNotFound(err) { // an older server has none
		return nil, nil
	}
	return known, err
}

// eachImage gives see the config of each task that names an image by its tag.
func eachImage(job *model.Job, see func(config map[string]any, written string, name pushed.Name)) {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			written, _ := task.Config["image"].(string)
			if name, err := pushed.ParseName(written); err == nil && name.Digest == "" {
				see(task.Config, written, name)
			}
		}
	}
}

// pin has a project name each image of the cluster's own by its digest. So new content under
// an old name is an update, as under Compose, and a revert goes back to the old content.
func (c *call) pin(job *checkedJob) error {
	if job.compose == nil {
		return nil
	}
	known, err := c.pushedImages()
	for _, img := range job.images {
		known = slices.Insert(known, 0, &img.Image)
	}
	eachImage(job.Job, func(config map[string]any, written string, name pushed.Name) {
		if at := slices.IndexFunc(known, name.Means); at >= 0 {
			config["image"] = written + "@" + known[at].Digest
		}
	})
	return err
}

// staleSecrets returns the variables that lack some of a project's secrets, as they should be. Other items stay.
func (c *call) staleSecrets(job *checkedJob) (stale []*api.Variable, err error) {
	secrets := model.Val(job.compose).Secrets
	for _, path := range sortedKeys(secrets) {
		have, err := get[api.Variable](c, "/v1/var/"+path)
		if statusOf(err) == http.StatusForbidden {
			return nil, fmt.Errorf("the project's secrets are kept in the variable %s: %w", path, err)
		} else if err != nil && !isNotFound(err) {
			return nil, err
		}
		want := &api.Variable{Path: path, Items: api.VariableItems{}, ModifyIndex: have.ModifyIndex}
		maps.Copy(want.Items, have.Items)
		maps.Copy(want.Items, secrets[path])
		if !maps.Equal(want.Items, have.Items) {
			stale = append(stale, want)
		}
	}
	return stale, nil
}

// supply sends the images and the secrets that a job is about to need.
func (c *call) supply(job *checkedJob, say func(format string, args ...any)) error {
	stale, err := c.staleSecrets(job)
	if err != nil {
		return err
	}
	for _, img := range job.images {
		summary, err := c.pushImage(img)
		if err != nil {
			return err
		}
		say("%s", summary)
	}
	for _, v := range stale {
		if err := c.send(withQuery("/v1/var/"+v.Path, "cas", fmt.Sprint(v.ModifyIndex)), v); err != nil {
			return fmt.Errorf("store the project's secrets in the variable %s: %w", v.Path, err)
		}
	}
	return nil
}

// noteSupplies says what running a project would do that its plan does not show.
func (c *call) noteSupplies(job *checkedJob) {
	for _, b := range model.Val(job.compose).Builds {
		c.notef("The image %s is built when the job is run, and replaces its allocations if it has changed.", b.Image)
	}
	stale, _ := c.staleSecrets(job) // a token that may only plan need not read them
	for _, v := range stale {
		c.notef("The secrets in the variable %s would be written, which restarts the task that has them.", v.Path)
	}
}

// noteUnreadOverride warns of the one way in which naming a file differs from naming its folder.
func (c *call) noteUnreadOverride(in input) {
	found := compose.FilesIn(filepath.Dir(in.path))
	if len(found) == 2 && len(in.overrides) == 0 && found[0] == filepath.Clean(in.path) {
		c.notef(`%s is not read, as with "docker compose -f"; to include it, name it too, or name the folder.`, found[1])
	}
}

// keptVolumesDir is where "up" keeps volumes from one run to the next.
func (c *call) keptVolumesDir() (string, error) {
	home := c.getenv("HOME")
	if home == "" {
		home, _ = os.UserHomeDir()
	}
	dir := filepath.Join(cmp.Or(c.getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "caravan", "volumes")
	if !filepath.IsAbs(dir) {
		return "", errors.New("set HOME or XDG_STATE_HOME to a folder in which volumes can be kept")
	}
	return dir, os.MkdirAll(dir, 0o700)
}
