package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/syntax"
)

// input is a job file, a folder, or a Compose project with its overrides.
type input struct {
	path      string
	overrides []string
}

// inputs sorts a command's arguments. Compose files of one folder are one project, as they are after "docker compose -f".
func (r *jobReader) inputs(args []string) (all []input, err error) {
	if len(args) == 0 {
		found := compose.Find(r.Environ, *r.compose.envFiles)
		if found == nil {
			return nil, errors.New("FILE is missing, and there is no compose.yaml here or in a folder above")
		}
		return []input{{found[0], found[1:]}}, nil
	}
	for _, path := range args {
		_, standsAlone := ownProjectName(path)
		at := slices.IndexFunc(all, func(in input) bool { return compose.IsFileName(in.path) && filepath.Dir(in.path) == filepath.Dir(path) })
		if at >= 0 && compose.IsFileName(path) && !standsAlone {
			all[at].overrides = append(all[at].overrides, path)
		} else {
			all = append(all, input{path: path})
		}
	}
	return all, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readAll reads every job that the arguments name, and reports all their faults at once.
func (r *jobReader) readAll(args []string) (jobs []*checkedJob, err error) {
	inputs, err := r.inputs(args)
	errs := []error{err}
	if len(inputs) > 1 || len(inputs) == 1 && isDir(inputs[0].path) {
		*r.strict = false // a variable may be for another of the files
	}
	for _, in := range inputs {
		if !isDir(in.path) {
			r.noteUnreadOverride(in)
			job, err := r.read(in)
			jobs, errs = append(jobs, job), append(errs, err)
			continue
		}
		f, err := r.readFolder(in.path)
		if err == nil && len(f.jobs) == 0 {
			err = fmt.Errorf("%s holds no job file and no Compose project", in.path)
		}
		for _, other := range f.others {
			r.notef(`%s is no job, and is left out; "%s apply" takes it too.`, other.path, r.program)
		}
		jobs, errs = append(jobs, f.jobs...), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return jobs, nil
}

// checkDistinct refuses two files of one job, of which the second would undo the first.
func (c *call) checkDistinct(jobs []*checkedJob) error {
	files := map[[3]string]string{}
	for _, job := range jobs {
		key := [3]string{job.Job.Region, cmp.Or(job.Job.Namespace, c.config.Namespace, "default"), job.Job.ID}
		if other, taken := files[key]; taken {
			return fmt.Errorf("%s and %s are both the job %q", other, job.input.path, job.Job.ID)
		}
		files[key] = job.input.path
	}
	return nil
}

// The kinds of file in a folder, in the order in which they are applied.
const (
	kindPool      = "node pool"
	kindQuota     = "quota"
	kindNamespace = "namespace"
	kindPolicy    = "policy"
	kindVolume    = "volume"
	kindIntention = "intention"
	kindJob       = "job"
)

// folder is what a folder and those below it declare.
type folder struct {
	jobs   []*checkedJob
	others []declaration
}

type declaration struct{ kind, path string }

const (
	ignoreFile = ".caravanignore"
	mostFiles  = 10_000
)

// walk returns a folder's Compose projects, the highest first, and the other files that may declare something.
func walk(dir string) (projects []input, files []string, err error) {
	ignored, err := readIgnored(dir)
	if err != nil {
		return nil, nil, err
	}
	err = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path = filepath.Clean(path)
		within, _ := filepath.Rel(dir, path)
		_, standsAlone := ownProjectName(path)
		hidden := within != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || ignored(within))
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case hidden:
		case len(files)+len(projects) > mostFiles:
			return fmt.Errorf("%s has more than %d files to read; name a smaller folder", dir, mostFiles)
		case entry.IsDir():
			if found := compose.FilesIn(path); found != nil && !ignored(filepath.Join(within, filepath.Base(found[0]))) {
				overrides := slices.DeleteFunc(found[1:], func(file string) bool { return ignored(filepath.Join(within, filepath.Base(file))) })
				projects = append(projects, input{found[0], overrides})
			}
		case entry.Type() == fs.ModeSymlink && isDir(path):
			return fmt.Errorf("%s is a link to a folder, which is not followed; list it in %s", path, ignoreFile)
		case standsAlone:
			projects = append(projects, input{path: path})
		case hasSuffix(path, ".hcl", ".nomad", ".nomad.json", ".yaml", ".yml") && !hasSuffix(path, ".vars.hcl"):
			files = append(files, path)
		}
		return nil
	})
	return projects, files, err
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(name), suffix) })
}

// readIgnored reads patterns, one a line. One with no slash is for a name at any depth.
func readIgnored(dir string) (func(path string) bool, error) {
	name := filepath.Join(dir, ignoreFile)
	data, err := syntax.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, problems := syntax.Clean(name, data)
	var patterns []string
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSuffix(strings.TrimSpace(line), "/")
		if line == "" || line[0] == '#' {
			continue
		}
		if _, err := filepath.Match(line, ""); err != nil || line[0] == '!' || strings.Contains(line, "**") {
			problems.Add(syntax.Pos{File: name, Line: i + 1}, "write a name or a path, in which * and ? may stand for letters")
		}
		patterns = append(patterns, line)
	}
	return func(path string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			subject := path
			if !strings.Contains(pattern, "/") {
				subject = filepath.Base(path)
			}
			matches, _ := filepath.Match(filepath.Clean(strings.TrimPrefix(pattern, "/")), subject)
			return matches
		})
	}, problems.Err()
}

func (r *jobReader) readFolder(dir string) (f folder, err error) {
	projects, files, err := walk(dir)
	errs := []error{err}
	var used []string
	belongsToAProject := func(path string) bool {
		return slices.ContainsFunc(used, func(part string) bool { return isWithin(part, path) })
	}
	for _, in := range projects {
		if belongsToAProject(in.path) {
			continue
		}
		job, err := r.read(in)
		errs = append(errs, err)
		if err != nil {
			continue
		}
		f.jobs = append(f.jobs, job)
		// A mount of the project's whole folder must not hide what is beside it.
		used = append(used, slices.DeleteFunc(model.Val(job.compose).Uses, func(part string) bool { return isWithin(part, in.path) })...)
	}
	for _, path := range slices.DeleteFunc(files, belongsToAProject) {
		if compose.IsFileName(path) {
			errs = append(errs, r.checkUnread(path))
			continue
		}
		kind, err := kindOf(path)
		if kind == kindJob {
			var job *checkedJob
			job, err = r.read(input{path: path})
			f.jobs = append(f.jobs, job)
		} else if err == nil {
			f.others = append(f.others, declaration{kind, path})
		}
		errs = append(errs, err)
	}
	return f, errors.Join(errs...)
}

// checkUnread speaks up for a Compose file that its name leaves out. Beside a project, it is taken for one of that project's variants.
func (r *jobReader) checkUnread(path string) error {
	project := compose.FilesIn(filepath.Dir(path))
	data, _ := syntax.ReadFile(path) // what is too large is no Compose file
	text, _ := syntax.Clean(path, data)
	switch {
	case slices.Contains(project, path) || !compose.IsText(text) || !regexp.MustCompile(`\b(?:image|build)\s*:`).Match(text):
	case project != nil:
		r.notef("%s is not read; to include it, name it compose.override.yaml or NAME.compose.yaml.", path)
	default:
		return fmt.Errorf("%s looks like a Compose file; name it compose.yaml or NAME.compose.yaml, or list it in %s", path, ignoreFile)
	}
	return nil
}

func isWithin(outer, path string) bool {
	absolute, _ := filepath.Abs(path)
	within, err := filepath.Rel(outer, absolute)
	return err == nil && filepath.IsLocal(within)
}

// kindOf says what a file declares. One that cannot be told is an error, since to pass over it could have its job pruned.
func kindOf(path string) (string, error) {
	switch {
	case hasSuffix(path, ".policy.hcl"):
		return kindPolicy, nil
	case hasSuffix(path, ".namespace.hcl"):
		return kindNamespace, nil
	case hasSuffix(path, ".quota.hcl"):
		return kindQuota, nil
	case hasSuffix(path, ".json"):
		return kindJob, nil
	}
	data, err := syntax.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, problems := syntax.Clean(path, data)
	if problems != nil {
		return "", problems
	}
	pattern := regexp.MustCompile(`(?m)^\s*(?:(job|node_pool|namespace|intention)[\s"][^\n=]*\{|(intention|limit)\s*\{|(quota)\s+"[^\n=]*\{)`)
	found := pattern.FindStringSubmatch(string(text))
	switch {
	case found != nil && found[1] == "namespace" && regexp.MustCompile(`\b(?:policy|capabilities)\s*=\s*["\[]`).Match(text):
		return "", fmt.Errorf("%s looks like a policy; name it NAME.policy.hcl", path)
	case found != nil:
		return map[string]string{
			"job": kindJob, "node_pool": kindPool, "namespace": kindNamespace, "intention": kindIntention, "quota": kindQuota, "limit": kindQuota,
		}[strings.Join(found[1:], "")], nil
	case regexp.MustCompile(`(?m)^\s*type\s*=\s*"(?:host|csi)"`).Match(text):
		return kindVolume, nil
	case hasSuffix(path, ".nomad", ".nomad.hcl"):
		return kindJob, nil
	}
	return "", fmt.Errorf("%s has no job, namespace, node_pool or intention block, and is no volume or quota; "+
		"name a policy NAME.policy.hcl and variables NAME.vars.hcl, or list it in %s", path, ignoreFile)
}
