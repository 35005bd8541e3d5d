package compose

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"caravan/internal/spec/syntax"
)

// converter holds one conversion.
type converter struct {
	source  Source
	dir     string // the project's, absolute
	files   *files
	project *types.Project
	// absolute holds the paths that were written so, which compose-go does not tell from the others.
	absolute map[string]bool
	job      *Job
	errs     syntax.Problems
	// unset has the warnings of variables that are not set.
	unset   syntax.Problems
	carried int // bytes of files that travel with the job
	// portHolders has the service of each fixed port.
	portHolders map[int]string
}

func (c *converter) fail(at syntax.Pos, format string, args ...any) { c.errs.Add(at, format, args...) }
func (c *converter) warn(at syntax.Pos, format string, args ...any) {
	c.job.Warnings.Add(at, format, args...)
}

const noFiles = "a server reads no file: run the project with the command line, or put the content in the Compose file"

// load reports whether there is a project.
func (c *converter) load() (ok bool) {
	details := types.ConfigDetails{}
	c.dir, c.absolute = "/project", map[string]bool{}
	if !c.source.Sealed {
		c.dir, _ = filepath.Abs(filepath.Dir(c.source.File.Name))
	}
	for _, file := range append([]File{c.source.File}, c.source.Overrides...) {
		text, problems := syntax.Clean(file.Name, file.Text)
		if problems == nil {
			problems = c.files.add(file.Name, text)
		}
		c.errs = append(c.errs, problems...)
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file.Name, Content: text})
	}
	details.WorkingDir, details.Environment = c.dir, c.variables()
	if len(c.errs) > 0 {
		return false
	}
	_, hasName := c.files.deepest([]string{"name"})
	c.job.NamedByFolder = hasName == 0 && c.source.Options.Name+c.source.UsualName+details.Environment["COMPOSE_PROJECT_NAME"] == ""
	defer func() {
		// compose-go takes some values' types for granted before it has checked them.
		if cause := recover(); cause != nil {
			c.fail(syntax.Pos{File: c.source.File.Name}, "a value is of a type that Compose cannot read there (%v)", cause)
		}
	}()
	defer c.listenToLibrary()()
	var err error
	c.project, err = loader.LoadWithContext(context.Background(), details, func(o *loader.Options) { c.setOptions(o, details.Environment) })
	if err != nil {
		at, message := c.files.explain(err)
		c.fail(at, "%s", message)
	}
	return err == nil
}

func (c *converter) setOptions(o *loader.Options, variables types.Mapping) {
	if name := cmp.Or(c.source.Options.Name, variables["COMPOSE_PROJECT_NAME"]); name != "" {
		o.SetProjectName(name, true)
	} else {
		o.SetProjectName(loader.NormalizeProjectName(cmp.Or(c.source.UsualName, filepath.Base(c.dir))), false)
	}
	o.Profiles = c.source.Profiles
	if len(o.Profiles) == 0 {
		o.Profiles = strings.Split(strings.ReplaceAll(variables["COMPOSE_PROFILES"], " ", ""), ",")
	}
	o.SkipResolveEnvironment = true // so that env files are read as all our files are
	o.Interpolate.Substitute = func(text string, mapping template.Mapping) (string, error) {
		value, err := template.Substitute(text, mapping)
		if path, _, _ := strings.Cut(value, ":"); strings.HasPrefix(path, "/") {
			c.absolute[filepath.Clean(path)] = true
		}
		return value, err
	}
	if c.source.Sealed {
		o.ResolvePaths, o.SkipResolveLabels, o.ResourceLoaders = false, true, []loader.ResourceLoader{sealedLoader{}}
		return
	}
	o.Listeners = []loader.Listener{c.noteOtherFile}
}

// noteOtherFile reads a file that is included or extended, for its lines.
func (c *converter) noteOtherFile(_ string, event map[string]any) {
	paths, _ := event["path"].(types.StringList)
	if file, ok := event["file"].(string); ok {
		paths = append(paths, file)
	}
	dir, _ := event["workingdir"].(string)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.dir, dir)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		c.job.Uses = append(c.job.Uses, path)
		c.files.addBeneath(path)
	}
}

// sealedLoader is asked first for every file that is included or extended.
type sealedLoader struct{}

func (sealedLoader) Accept(string) bool { return true }
func (sealedLoader) Dir(string) string  { return "" }
func (sealedLoader) Load(_ context.Context, path string) (string, error) {
	return "", fmt.Errorf("%q: %s", path, noFiles)
}

// variables returns what ${...} may name. The environment wins over the files.
func (c *converter) variables() types.Mapping {
	own, fromFiles := types.NewMapping(c.source.Environ), types.Mapping{}
	for _, name := range c.source.EnvFiles {
		c.readEnvFile(syntax.Pos{File: name}, types.EnvFile{Path: name, Required: true}, fromFiles, own.Resolve)
	}
	usual := filepath.Join(c.dir, ".env")
	if len(c.source.EnvFiles) == 0 && !c.source.Sealed && !isFolder(usual) {
		c.readEnvFile(syntax.Pos{File: usual}, types.EnvFile{Path: usual}, fromFiles, own.Resolve)
	}
	if err := dotenv.ParseWithFormat(strings.NewReader(c.source.DotEnv), "variables", fromFiles, own.Resolve, ""); err != nil {
		c.fail(syntax.Pos{File: "variables"}, "%v", err)
	}
	maps.Copy(fromFiles, own)
	return fromFiles
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (c *converter) readEnvFile(at syntax.Pos, file types.EnvFile, into types.Mapping, lookUp dotenv.LookupFn) {
	if c.source.Sealed {
		if file.Required {
			c.fail(at, "env_file: %s", noFiles)
		}
		return
	}
	data, err := syntax.ReadFile(file.Path)
	if errors.Is(err, fs.ErrNotExist) && !bool(file.Required) {
		return
	} else if err != nil {
		c.fail(at, "the env file cannot be read: %v", err)
		return
	}
	text, problems := syntax.Clean(file.Path, data)
	for _, p := range problems {
		c.fail(p.Pos, "%s", p.Message) // without its line, which may hold a secret
	}
	if file.Format == "raw" {
		for line := range strings.Lines(string(text)) {
			name, value, isPair := strings.Cut(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " \t"), "=")
			if isPair && !strings.HasPrefix(name, "#") {
				into[name] = value
			}
		}
	} else if err := dotenv.ParseWithFormat(bytes.NewReader(text), file.Path, into, lookUp, file.Format); err != nil {
		c.fail(at, "%v", err)
	}
}

// listening guards the one logger that compose-go warns through.
var listening sync.Mutex

func (c *converter) listenToLibrary() (stop func()) {
	listening.Lock()
	logger := logrus.StandardLogger()
	out, hooks := logger.Out, logger.ReplaceHooks(logrus.LevelHooks{logrus.WarnLevel: {warningHook{c}}})
	logger.SetOutput(io.Discard)
	return func() {
		logger.ReplaceHooks(hooks)
		logger.SetOutput(out)
		listening.Unlock()
	}
}

type warningHook struct{ *converter }

func (warningHook) Levels() []logrus.Level { return []logrus.Level{logrus.WarnLevel} }

// Fire passes on that a variable is not set. The library's other warnings are of old spellings, which work.
func (h warningHook) Fire(entry *logrus.Entry) error {
	var name string
	if _, err := fmt.Sscanf(entry.Message, "The %q variable is not set.", &name); err == nil {
		at := h.files.search(regexp.MustCompile(`^[^#]*\$\{?` + regexp.QuoteMeta(name) + `\b`))
		const message = "the variable %s is not set, and so is empty; set it in the environment or in .env, or write $$ for a $"
		h.warn(at, message, name)
		h.unset.Add(at, message, name)
	}
	return nil
}
