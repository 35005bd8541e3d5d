package render

import (
	"fmt"
	"text/template"

	consultemplate "github.com/hashicorp/consul-template/template"

	"caravan/internal/base/sandbox"
)

// request is what a child is sent first.
type request struct {
	Template  Template
	Functions []signature
}

// message is what a child sends: any number of calls, and then how the template ended.
type message struct {
	Call   *call
	Result Result
	// Failure is the library's error, which may hold a secret, and Refusal one of our own.
	Failure, Refusal string
}

// longestFailure keeps a value that an error quotes out of events and state.
const longestFailure = 2 << 10

func init() {
	role.Serve(func(conn *sandbox.Conn) error {
		var r request
		if err := conn.Receive(&r); err != nil {
			return err
		}
		functions := template.FuncMap{}
		for _, s := range r.Functions {
			functions[s.Name] = s.proxy(conn)
		}
		return conn.Send(execute(r.Template, functions))
	})
}

func execute(t Template, functions template.FuncMap) (m message) {
	if t.Source == "" {
		return m
	}
	parsed, err := consultemplate.NewTemplate(&consultemplate.NewTemplateInput{
		Contents: t.Source, LeftDelim: t.LeftDelim, RightDelim: t.RightDelim,
		ErrMissingKey: t.FailOnMissingKey, ExtFuncMap: functions, FunctionDenylist: t.Denied,
	})
	if err != nil {
		return message{Refusal: err.Error()}
	}
	result, err := parsed.Execute(&consultemplate.ExecuteInput{Brain: consultemplate.NewBrain()})
	if err != nil {
		return message{Failure: fmt.Sprintf("%.*s", longestFailure, err)}
	}
	if len(result.Output) > MaxOutput {
		return message{Refusal: fmt.Sprintf("its output is over the limit of %d MiB", MaxOutput>>20)}
	}
	m.Result.Output = result.Output
	if !t.Env {
		return m
	}
	m.Result.Env, m.Result.Warnings, err = ParseEnv(string(result.Output), t.Source)
	if err != nil {
		return message{Refusal: fmt.Sprintf("%.*s", longestFailure, err)}
	}
	m.Result.Warnings = m.Result.Warnings[:min(len(m.Result.Warnings), 10)]
	return m
}
