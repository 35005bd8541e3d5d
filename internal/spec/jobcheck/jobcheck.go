// Package jobcheck finds everything that is wrong with a job, at once.
//
// It reads a job that has had SetDefaults, and changes nothing.
package jobcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// Severity says what follows from a problem.
type Severity int

const (
	// Error refuses the job.
	Error Severity = iota
	// Mistake is certain to fail on a node. The CLI refuses it. The API only
	// warns, since Nomad stores such jobs and tools expect that.
	Mistake
	// Warning is a setting that will not do what it seems to.
	Warning
)

// Problem is one fault in a job.
type Problem struct {
	Severity Severity
	Where    string // such as `group "web", task "api"`; empty for the job itself
	Message  string

	// For finding the place in a job file.
	Blocks []any  // pointers to the enclosing blocks, outermost first
	Key    string // the attribute of the innermost block, if one is at fault
	Line   int    // the line within that attribute's text, from 1; or zero
}

func (p Problem) Error() string {
	if p.Where == "" {
		return p.Message
	}
	return p.Where + ": " + p.Message
}

// maxProblems keeps the answer to a hopeless job short.
const maxProblems = 200

// Inspect returns the job's problems.
func Inspect(job *model.Job, drivers driverspec.Set) []Problem {
	c := checker{job: job, drivers: drivers}
	c.in(job, "", "", c.checkJob)
	return c.problems
}

// Check returns what a server refuses, and what it only warns of.
func Check(job *model.Job, drivers driverspec.Set) (errs []error, warnings []string) {
	for _, p := range Inspect(job, drivers) {
		if p.Severity == Error {
			errs = append(errs, p)
		} else {
			warnings = append(warnings, p.Error())
		}
	}
	return errs, warnings
}

type scope struct {
	block      any
	kind, name string
}

type checker struct {
	job      *model.Job
	drivers  driverspec.Set
	scopes   []scope
	problems []Problem
	counts   [Warning + 1]int
	// templateParts counts towards maxParsedParts.
	templateParts int
}

// in runs check with block as the place that its problems point to.
func (c *checker) in(block any, kind, name string, check func()) {
	c.scopes = append(c.scopes, scope{block, kind, name})
	check()
	c.scopes = c.scopes[:len(c.scopes)-1]
}

func (c *checker) add(severity Severity, key string, line int, message string) {
	c.counts[severity]++
	if c.counts[severity] > maxProblems {
		return
	}
	p := Problem{Severity: severity, Key: key, Line: line, Message: message}
	var where []string
	for _, s := range c.scopes {
		p.Blocks = append(p.Blocks, s.block)
		if s.name != "" {
			where = append(where, fmt.Sprintf("%s %q", s.kind, s.name))
		} else if s.kind != "" {
			where = append(where, s.kind)
		}
	}
	p.Where = strings.Join(where, ", ")
	c.problems = append(c.problems, p)
}

func (c *checker) fail(key, format string, args ...any) {
	c.add(Error, key, 0, fmt.Sprintf(format, args...))
}

func (c *checker) mistake(key, format string, args ...any) {
	c.add(Mistake, key, 0, fmt.Sprintf(format, args...))
}

func (c *checker) warn(key, format string, args ...any) {
	c.add(Warning, key, 0, fmt.Sprintf(format, args...))
}

// oneOf passes an empty value only if it is among the allowed.
func (c *checker) oneOf(key, value string, allowed ...string) {
	if slices.Contains(allowed, value) {
		return
	}
	named := slices.DeleteFunc(slices.Clone(allowed), func(s string) bool { return s == "" })
	c.fail(key, "%s must be one of %s, not %q%s", key, strings.Join(named, ", "), value, suggest.Hint(value, named))
}

func (c *checker) required(key, value string) {
	if value == "" {
		c.fail(key, "%s is required", key)
	}
}

func (c *checker) atLeast(key string, value, least int) {
	if value < least {
		c.fail(key, "%s must be at least %d, not %d", key, least, value)
	}
}

func (c *checker) between(key string, value, least, most int) {
	if value < least || value > most {
		c.fail(key, "%s must be between %d and %d, not %d", key, least, most, value)
	}
}

// requiredDuration is lasts for a key with no default, whose zero means that it was left out.
func (c *checker) requiredDuration(key string, value, least time.Duration) {
	if value == 0 {
		c.fail(key, "%s is required, and must be at least %s", key, least)
		return
	}
	c.lasts(key, value, least)
}

func (c *checker) lasts(key string, value, least time.Duration) {
	switch {
	case value >= least:
	case least == 0:
		c.fail(key, "%s must not be negative", key)
	case least == 1:
		c.fail(key, "%s must be greater than zero", key)
	default:
		c.fail(key, "%s must be at least %s, not %s", key, least, value)
	}
}

// unique records a name, and refuses one that was seen before.
func (c *checker) unique(seen map[string]bool, kind, name string) {
	if seen[name] {
		c.fail("", "there is already a %s named %q", kind, name)
	}
	seen[name] = true
}

func interpolated(text string) bool { return strings.Contains(text, "${") }
