// Package render runs the text of a template block, and reads env files.
//
// The functions are consul-template's, but for those that read data, which the caller supplies.
// A template runs in a child process, which bounds its memory and time. No error holds a secret.
package render

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"time"

	"caravan/internal/base/sandbox"
)

// MaxOutput bounds what one template gives.
const MaxOutput = 16 << 20

var role = sandbox.Role{Name: "caravan-render", Memory: 256 << 20, CPU: 3 * time.Second}

// Renderer runs the templates of a node.
type Renderer struct{ pool sandbox.Pool }

// New returns a renderer. It starts no process before the first template.
func New() *Renderer { return &Renderer{sandbox.Pool{Role: role}} }

// Close ends its idle processes.
func (r *Renderer) Close() { r.pool.Close() }

// Template is a text, and how to run it.
type Template struct {
	Source, LeftDelim, RightDelim string
	// Denied lists the functions that may not be called. A name may hold a "*".
	Denied           []string
	FailOnMissingKey bool
	// Env has the output read as an env file.
	Env bool
}

// Data is what a template may read from outside itself.
type Data struct {
	Functions template.FuncMap
	// ReadSecret reports whether one of them has handed out a secret.
	ReadSecret func() bool
}

// Result is a rendered template.
type Result struct {
	Output []byte
	// Env and Warnings are those of ParseEnv.
	Env      map[string]string
	Warnings []string
}

// Refuse makes an error, for a function of Data, whose text holds no secret and is always shown.
func Refuse(format string, args ...any) error {
	return fmt.Errorf(refusalMark+format, args...)
}

// refusalMark survives where the library passes on an error's text alone.
const refusalMark = "\x00"

// Run renders a template. The functions of data are called on the caller's goroutine.
func (r *Renderer) Run(ctx context.Context, owner sandbox.Owner, t Template, data Data) (*Result, error) {
	var last message
	err := r.pool.Run(ctx, owner, func(conn *sandbox.Conn) error {
		calls := caller{functions: data.Functions}
		err := conn.Send(request{t, signatures(data.Functions)})
		for err == nil {
			last = message{}
			err = conn.Receive(&last)
			if err != nil || last.Call == nil {
				break
			}
			err = calls.answer(conn, last.Call)
		}
		return err
	})
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return nil, fmt.Errorf("it %w", limit)
	}
	ran := !strings.HasPrefix(last.Failure, "parse:")
	switch {
	case err != nil:
		return nil, err
	case last.Failure != "":
		return nil, explain(last.Failure, ran && data.ReadSecret != nil && data.ReadSecret())
	case last.Refusal != "":
		return nil, errors.New(last.Refusal)
	}
	return &last.Result, nil
}

var (
	errorParts = regexp.MustCompile(`(?s)^\w+: template: [^:]*:(\d+)(?::\d+)?: (?:executing "[^"]*" at <(.*?)>: ` +
		`)?(error calling \w+: )?(.*)$`)
	// valueless matches the messages of text/template that name only types and fields.
	valueless = regexp.MustCompile(`^(nil pointer evaluating|can't evaluate field|map has no entry for key|wrong type for value|wrong ` +
		`number of args|` +
		`invalid value; expected|function |template "|index of untyped nil|index out of range|reflect: ` +
		`slice index|incompatible types|invalid type for comparison)`)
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
	if action != "" {
		action = " at {{ " + action + " }}"
	}
	return fmt.Errorf("line %s%s: %s%s", line, action, call, cause)
}
