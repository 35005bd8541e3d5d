// Package jobspec turns a job file into a job: HCL2, the older HCL1, or JSON.
//
// The job comes back as written, before SetDefaults. Every problem names its
// file and line, and all are reported at once.
package jobspec

import (
	"slices"
	"strings"

	"caravan/internal/base/limits"
	"caravan/internal/model"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/jobcheck"
	"caravan/internal/spec/syntax"
)

// The formats of a job file, as submissions name them.
const (
	FormatHCL2 = "hcl2"
	FormatHCL1 = "hcl1"
	FormatJSON = "json"
	// FormatCompose is for a Reader alone. Such a job is submitted as the HCL2 that it converts to.
	FormatCompose = "compose"
)

// Source is a job file and the values of its variables.
type Source struct {
	Name string
	Text []byte
	// Format forces one of the formats. When empty, the text decides.
	Format string

	// Values of variables, from the weakest to the strongest.
	Environ   []string // as from os.Environ; NOMAD_VAR_* and CARAVAN_VAR_* count
	VarFiles  []VarFile
	Variables string   // the text of one more variable file
	Vars      []string // name=value

	// Compose is for a Compose project, whose variables are all of Environ and Vars, and Variables in the form of .env.
	Compose compose.Options

	// Lenient passes over values for variables that the job does not declare.
	Lenient bool
	// Sealed refuses the functions that read files or the environment. A server sets it.
	Sealed bool

	evaluating func(syntax.Pos)
}

// VarFile is a file of values for variables, in HCL or JSON.
type VarFile struct {
	Name string
	Text []byte
}

// File is a job file that parsed.
type File struct {
	Job        *model.Job
	Submission *model.JobSubmission
	Warnings   syntax.Problems

	name   string
	text   []byte
	blocks map[any]*syntax.Item
}

// Parse reads a job in this process, with no limit on its cost: give a user's text to a Reader. Its error is a syntax.Problems.
func Parse(source Source) (*File, error) { return parse(source, nil) }

// parse also lists, for a faulty file, the faults in its config blocks.
func parse(source Source, drivers driverspec.Set) (*File, error) {
	text, problems := syntax.Clean(source.Name, source.Text)
	if problems != nil {
		return nil, problems
	}
	source.Text = text
	var file *File
	switch {
	case source.Format == FormatJSON || source.Format == "" && syntax.IsJSON(text):
		file, problems = parseJSON(&source)
	case source.Format == FormatHCL1:
		file, problems = parseHCL1(&source)
	default:
		file, problems = parseEitherHCL(&source)
	}
	if problems != nil {
		if file != nil {
			file.name, file.text = source.Name, text
			file.addFaultsOfValues(&problems, drivers)
		}
		problems.Quote(source.Name, text)
		return nil, problems
	}
	file.name, file.text, file.Submission.Source = source.Name, text, string(text)
	file.Warnings.Quote(source.Name, text)
	return file, nil
}

func parseHCL1(source *Source) (*File, syntax.Problems) {
	body, problems := syntax.ParseHCL1(source.Name, source.Text)
	if problems != nil {
		return nil, problems
	}
	file, problems := decodeJob(source.Name, body, FormatHCL1)
	if problems == nil && !source.Lenient && len(source.Vars) > 0 {
		problems.Add(syntax.Pos{File: source.Name}, "-var was given, but the file is HCL1 and has no variables")
	}
	if problems == nil {
		warnOfRepeats(body, &file.Warnings)
	}
	return file, problems
}

// warnOfRepeats finds the attributes that HCL1 lets a later one silently replace.
func warnOfRepeats(body syntax.Body, warnings *syntax.Problems) {
	lines := map[string]int{}
	for _, item := range body {
		if inner, isBlock := item.Value.(syntax.Body); isBlock {
			warnOfRepeats(inner, warnings)
			continue
		}
		if line, seen := lines[item.Key]; seen {
			warnings.Add(item.Pos, "%s is also set on line %d; this one counts", item.Key, line)
		}
		lines[item.Key] = item.Line
	}
}

// Check fills in the job's defaults, and returns what would keep it from running and what is merely doubtful.
func (f *File) Check(drivers driverspec.Set) (errs, warnings syntax.Problems) {
	if err := limits.Check(f.Job); err != nil {
		errs.Add(syntax.Pos{File: f.name}, "%s", err)
		return errs, f.Warnings
	}
	if f.Job.IsMultiregion() { // the servers check each region's copy
		f.Job.Localise(f.Job.Multiregion.Names()[0])
	}
	f.Job.SetDefaults()
	for _, p := range jobcheck.Inspect(f.Job, drivers) {
		if p.Severity == jobcheck.Warning {
			warnings.Add(f.locate(p), "%s", p.Error())
		} else {
			errs.Add(f.locate(p), "%s", p.Error())
		}
	}
	errs.Quote(f.name, f.text)
	warnings.Quote(f.name, f.text)
	return errs, append(f.Warnings, warnings...)
}

// addFaultsOfValues checks what could be read of a faulty file, so that all its errors come at once.
// What is missing from the job may only have been mistyped, so that is left for the next run.
func (f *File) addFaultsOfValues(problems *syntax.Problems, drivers driverspec.Set) {
	f.Job.SetDefaults()
	for _, p := range jobcheck.Inspect(f.Job, drivers) {
		block := f.blocks[p.Blocks[len(p.Blocks)-1]]
		if p.Severity == jobcheck.Warning || block == nil || findKey(block.Body(), p.Key) == nil {
			continue
		}
		at := f.locate(p)
		if !slices.ContainsFunc(*problems, func(known syntax.Problem) bool { return known.Pos == at }) {
			problems.Add(at, "%s", p.Error())
		}
	}
}

// locate returns the place of the key at fault, or else of the innermost block that the file has.
func (f *File) locate(p jobcheck.Problem) syntax.Pos {
	for i := len(p.Blocks) - 1; i >= 0; i-- {
		block := f.blocks[p.Blocks[i]]
		if block == nil {
			continue
		}
		if i < len(p.Blocks)-1 {
			return f.locateInherited(p, i, block.Pos)
		}
		item := findKey(block.Body(), p.Key)
		if item == nil {
			return block.Pos
		}
		if p.Line > 0 && f.opensHeredoc(item.Line) {
			return syntax.Pos{File: item.File, Line: item.Line + p.Line}
		}
		return item.Pos
	}
	return syntax.Pos{File: f.name}
}

// locateInherited looks for a setting that a group took from a block of its job.
func (f *File) locateInherited(p jobcheck.Problem, from int, otherwise syntax.Pos) syntax.Pos {
	kind := p.Where[strings.LastIndex(p.Where, " ")+1:]
	for i := from; i >= 0; i-- {
		if outer := f.blocks[p.Blocks[i]]; outer != nil && outer.Body().Find(kind) != nil {
			block := outer.Body().Find(kind)
			if item := findKey(block.Body(), p.Key); item != nil {
				return item.Pos
			}
			return block.Pos
		}
	}
	return otherwise
}

// findKey finds an attribute, or a block given as "port http", in HCL's spelling or JSON's.
func findKey(body syntax.Body, key string) *syntax.Item {
	key, label, _ := strings.Cut(key, " ")
	for i := len(body) - 1; i >= 0; i-- {
		item := body[i]
		if (item.Key == key || strings.EqualFold(item.Key, strings.ReplaceAll(key, "_", ""))) &&
			(label == "" || strings.Join(item.Labels, " ") == label) {
			return item
		}
	}
	return nil
}

func (f *File) opensHeredoc(line int) bool {
	for text := range strings.Lines(string(f.text)) {
		line--
		if line == 0 {
			return strings.Contains(text, "<<")
		}
	}
	return false
}
