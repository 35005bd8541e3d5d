// Package render runs the text of a template block, and reads env files.
//
// The functions are consul-template's, but for those that read data, which the
// caller supplies. Time and size are bounded, and no error holds a secret.
package render

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"text/template"
	"time"

	consultemplate "github.com/hashicorp/consul-template/template"
)

// The limits of one rendering.
const (
	MaxOutput = 16 << 20
	MaxTime   = 3 * time.Second
)

// Template is a parsed template.
type Template struct {
	// Source is its text as written.
	Source  string
	guarded string
	texts   []string
}

// Options say how a template is run.
type Options struct {
	// Data holds the functions that read from outside the template.
	Data template.FuncMap
	// Denied lists the functions that may not be called. A name may hold a "*".
	Denied           []string
	FailOnMissingKey bool
	// ReadSecret reports whether one of Data has handed out a secret.
	ReadSecret func() bool
}

// Refuse makes an error, for a function of Data, whose text holds no secret and is always shown.
func Refuse(format string, args ...any) error {
	return fmt.Errorf(refusalMark+format, args...)
}

// refusalMark survives where the library passes on an error's text alone.
const refusalMark = "\x00"

// Run renders the template.
func (t *Template) Run(o Options) ([]byte, error) {
	g := &guard{texts: t.texts, deadline: time.Now().Add(MaxTime)}
	functions := g.functions()
	maps.Copy(functions, o.Data)
	inner, err := consultemplate.NewTemplate(&consultemplate.NewTemplateInput{
		Contents: t.guarded, ErrMissingKey: o.FailOnMissingKey, ExtFuncMap: functions, FunctionDenylist: o.Denied,
	})
	if err != nil {
		return nil, err
	}
	result, err := inner.Execute(&consultemplate.ExecuteInput{Brain: consultemplate.NewBrain()})
	if g.exceeded != nil {
		return nil, g.exceeded
	}
	if err != nil {
		return nil, explain(err.Error(), o.ReadSecret != nil && o.ReadSecret())
	}
	return result.Output, nil
}

var (
	errorParts = regexp.MustCompile(`(?s)^\w+: template: [^:]*:(\d+)(?::\d+)?: (?:executing "[^"]*" at <(.*?)>: )?(error calling \w+: )?(.*)$`)
	// valueless matches the messages of text/template that name only types and fields.
	valueless = regexp.MustCompile(`^(nil pointer evaluating|can't evaluate field|map has no entry for key|wrong type for value|wrong number of args|` +
		`invalid value; expected|function |template "|index of untyped nil|index out of range|reflect: slice index|incompatible types|invalid type for comparison)`)
)

// explain rewords an error of text/template. Once a secret is read, a message may quote any part of it.
func explain(text string, secretRead bool) error {
	parts := errorParts.FindStringSubmatch(text)
	if parts == nil {
		parts = []string{"", "?", "", "", text}
	}
	line, action, call, cause := parts[1], parts[2], parts[3], parts[4]
	if refusal, ok := strings.CutPrefix(cause, refusalMark); ok {
		return errors.New("line " + line + ": " + refusal)
	}
	if cause == "function is disabled" {
		cause = "the node's template.function_denylist forbids it"
	} else if secretRead && !valueless.MatchString(cause) {
		cause = "it failed on a value that is not shown, as the template reads secrets"
	}
	if action == keep { // it failed on what a function gave
		action = ""
	} else if action != "" {
		action = " at {{ " + strings.ReplaceAll(action, " | "+keep, "") + " }}"
	}
	return fmt.Errorf("line %s%s: %s%s", line, action, call, cause)
}
