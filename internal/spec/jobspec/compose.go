package jobspec

import (
	"caravan/internal/spec/compose"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/syntax"
)

func (s *Source) isCompose() bool {
	if s.Format != "" {
		return s.Format == FormatCompose
	}
	text, _ := syntax.Clean(s.Name, s.Text)
	return compose.IsFileName(s.Name) || compose.IsText(text)
}

// readCompose reads a project by way of the job file that it converts to. That is the job's source, and so runs as the project does.
func readCompose(source Source, drivers driverspec.Set) (reading Reading, refusal syntax.Problems) {
	converted, refusal := compose.Convert(compose.Source{
		File: compose.File{Name: source.Name, Text: source.Text}, Options: source.Compose,
		Environ: append(source.Environ, source.Vars...), DotEnv: source.Variables, Sealed: source.Sealed,
	})
	if len(refusal) > 0 {
		return reading, refusal
	}
	reading, refusal = read(Source{Name: source.Name, Text: converted.Text, Format: FormatHCL2, Sealed: true}, drivers)
	reading.Errors, reading.Warnings = converted.Relocate(reading.Errors), append(converted.Warnings, converted.Relocate(reading.Warnings)...)
	reading.Compose = &converted.Needs
	return reading, converted.Relocate(refusal)
}
