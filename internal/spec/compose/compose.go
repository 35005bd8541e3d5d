// Package compose turns a Compose project into the text of a job file, and nothing deeper.
//
// compose-go reads the project. Each service becomes a group on the cluster network, and all that
// cannot be honoured is a problem with its line. Only a sandboxed child may be given a user's project.
package compose

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"caravan/internal/spec/syntax"
)

// File is one of a project's files.
type File struct {
	Name string
	Text []byte
}

// Options say how a project is read.
type Options struct {
	// Overrides are laid over the first file, in order.
	Overrides []File
	// Name wins over the project's own, and UsualName stands in for its folder's.
	Name, UsualName string
	Profiles        []string
	// EnvFiles take the place of .env.
	EnvFiles []string
	// Live says that the job will run on this machine, on an agent that allows what Docker does.
	Live bool
	// Kept is the folder in which a live job keeps data from one run to the next.
	Kept string
}

// Source is a project, and its surroundings.
type Source struct {
	File
	Options
	Environ []string
	// DotEnv is the text of one more file of variables.
	DotEnv string
	// Sealed refuses all that would read a file.
	Sealed bool
}

// Needs is what a project's job needs beside its text.
type Needs struct {
	// Secrets has the items of variables, by path. They are no part of the job, which more people may read.
	Secrets map[string]map[string]string
	Builds  []Build
	// Uses lists the files and folders that belong to the project, by absolute path.
	Uses []string
	// NamedByFolder says that the project has no name but that of the folder that it is in.
	NamedByFolder bool
}

// Build is an image that a builder is to make.
type Build struct {
	At    syntax.Pos
	Image string
	// Named says that the service names its image, so that a registry may have it.
	Named bool
	// Flags are for "docker build", "podman build" and "buildah build" alike. Inline is a Dockerfile's text.
	Flags           []string
	Context, Inline string
}

// Job is a project as a job file.
type Job struct {
	Text []byte
	Needs
	Warnings syntax.Problems
	// origins has the place in the project of each line of Text.
	origins []syntax.Pos
	files   *files
}

// Convert reads a project. With any errors, the job must not run.
func Convert(source Source) (job *Job, errs syntax.Problems) {
	c := &converter{source: source, files: &files{}, job: &Job{}, portHolders: map[int]string{}}
	if c.load() {
		c.convert()
	}
	if len(c.errs) > 0 { // a refusal comes without warnings, and these may be its cause
		c.errs = append(c.errs, c.unset...)
	}
	c.job.files = c.files
	c.files.quote(c.errs)
	c.files.quote(c.job.Warnings)
	return c.job, c.errs
}

// Relocate moves problems from the job's text to the places in the project that it came from.
func (j *Job) Relocate(problems syntax.Problems) (moved syntax.Problems) {
	for _, p := range problems {
		moved.Add(j.origins[min(max(p.Line, 1), len(j.origins))-1], "%s", p.Message)
	}
	j.files.quote(moved)
	return moved
}

// IsFileName reports whether a file's name says that it is YAML.
func IsFileName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// IsText reports whether a clean text with no telling name is a Compose file.
func IsText(text []byte) bool {
	if !bytes.Contains(text, []byte("services")) && !bytes.Contains(text, []byte("include")) {
		return false
	}
	key := regexp.MustCompile(`(?m)^["']?(?:services|include)["']?[ \t]*:`).FindIndex(text)
	// A job's template may hold one.
	return key != nil && !regexp.MustCompile(`(?m)^\s*(?:job\s+\S+|variable\s+\S+|locals)\s*\{|\A\s*\{`).Match(text[:key[0]])
}

// FilesIn returns the project that Compose would find in a folder, with its override, or nil.
func FilesIn(dir string) (found []string) {
	for _, names := range [][]string{
		{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"},
		{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"},
	} {
		at := slices.IndexFunc(names, func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		})
		if at < 0 {
			break
		}
		found = append(found, filepath.Join(dir, names[at]))
	}
	return found
}

// Find returns the project that Compose would take with no file named: by COMPOSE_FILE, or in this folder or the nearest above.
func Find(environ, envFiles []string) []string {
	c := &converter{source: Source{Environ: environ, Options: Options{EnvFiles: envFiles}}, job: &Job{}, dir: "."}
	if variables := c.variables(); variables["COMPOSE_FILE"] != "" {
		separator := variables["COMPOSE_PATH_SEPARATOR"]
		if separator == "" {
			separator = string(os.PathListSeparator)
		}
		return strings.Split(variables["COMPOSE_FILE"], separator)
	}
	found := FilesIn(".")
	for dir, _ := os.Getwd(); found == nil && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		found = FilesIn(dir)
	}
	return found
}
