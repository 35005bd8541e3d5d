package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"caravan/internal/base/disk"
	"caravan/internal/model"
	"caravan/internal/model/pushed"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/config"
)

// keptVolumes are the volumes that the jobs of "up" make, which outlast its agent.
type keptVolumes struct {
	dir   string // empty if there are none
	lines []string
	locks []io.Closer
}

// keepVolumes takes each volume for this run alone, since two databases on one folder would ruin it.
func (c *call) keepVolumes(jobs []*checkedJob) (kept keptVolumes, err error) {
	names := map[string]string{}
	for _, checked := range jobs {
		job := model.Copy(checked.Job)
		job.SetDefaults()
		for _, group := range job.TaskGroups {
			for _, source := range group.OwnVolumes() {
				names[model.OwnVolumeID(job.Namespace, source)] = source
			}
		}
	}
	if slices.ContainsFunc(jobs, isProject) && os.Geteuid() != 0 {
		return kept, errors.New(`containers need root: run "sudo caravan up"`)
	}
	if len(names) == 0 {
		return kept, nil
	}
	kept.dir, err = c.keptVolumesDir()
	if err != nil {
		return kept, err
	}
	for _, id := range sortedKeys(names) {
		lockDir := filepath.Join(kept.dir, "locks", id)
		if err := os.MkdirAll(lockDir, 0o700); err != nil {
			return kept, err
		}
		lock, err := disk.Lock(lockDir)
		if err != nil {
			kept.release()
			return kept, fmt.Errorf(`another "up" has the volume %s; stop it, or give this project another -project-name`, names[id])
		}
		kept.locks = append(kept.locks, lock)
		kept.lines = append(kept.lines, fmt.Sprintf("The volume %s is kept in %s", names[id], filepath.Join(kept.dir, "own", id)))
	}
	return kept, nil
}

func (k keptVolumes) release() {
	for _, lock := range k.locks {
		_ = lock.Close()
	}
}

func isProject(job *checkedJob) bool { return job.compose != nil }

// adjustFor gives the agent of "up" the kept volumes, and lets a project's containers do what Docker would.
func adjustFor(jobs []*checkedJob, volumes keptVolumes, agent *config.Agent) {
	agent.Client.HostVolumesDir = volumes.dir
	if slices.ContainsFunc(jobs, isProject) {
		agent.Plugins.Docker.AllowPrivileged, agent.Plugins.Docker.AllowCaps = true, []string{"all"}
	}
}

func (r *jobReader) givenImages(sources []string) (all []localImage, err error) {
	for _, source := range sources {
		file, err := r.openImages(source)
		if err != nil {
			return nil, err
		}
		images, err := r.keepOpen(source, file, "")
		if err != nil {
			return nil, err
		}
		all = append(all, images...)
	}
	return all, nil
}

// gatherImages finds the jobs' images on this machine. As under Compose, a project gets those that an engine here has.
func (r *jobReader) gatherImages(jobs []*checkedJob, given []localImage) (err error) {
	for _, job := range jobs {
		job.images = slices.Clone(given)
		if !isProject(job) {
			continue
		}
		if err := r.build(r.at(job.Job), job); err != nil {
			return err
		}
		eachImage(job.Job, func(config map[string]any, written string, name pushed.Name) {
			has := slices.ContainsFunc(job.images, func(img localImage) bool { return name.Means(&img.Image) })
			isBuilt := slices.ContainsFunc(job.compose.Builds, func(b compose.Build) bool { return b.Image == written })
			if has || config["force_pull"] == true && !isBuilt {
				return
			}
			if engine := r.engineWith(written); engine != "" {
				r.notef("==> Taking %s from %s", written, engine)
				err = cmp.Or(err, r.takeFrom(engine, job, written))
			}
		})
	}
	return err
}
