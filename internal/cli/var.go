package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

func variableCommands() []*command {
	return []*command{{
		name: "var put", args: "PATH|@FILE [KEY=VALUE...]", setup: varPut,
		summary: "Store a variable",
		details: "A value may be @FILE, or - for standard input. So may the whole variable, as \"var init\" writes it.\n" +
			"To replace one that exists, give -force or -check-index.",
		example: "var put nomad/jobs/web password=hunter2 cert=@web.pem",
	},
		{name: "var get", args: "PATH", setup: varGet, summary: "Print a variable", example: "var get -item password nomad/jobs/web"},
		{
			name: "var list", args: "[PATH]", setup: varList,
			summary: "List variables, or those under a prefix",
			example: "var list nomad/jobs",
		},
		{name: "var purge", args: "PATH", setup: varPurge, summary: "Delete a variable", example: "var purge nomad/jobs/web"},
		{
			name: "var init", args: "[FILE]", local: true, setup: starterCommand("variable", "spec.nv", "variable specification"),
			summary: "Write an example variable",
			example: "var init",
		},
	}
}

// outFlags declares -out and -template. What it returns gives the format: a table on a terminal, and JSON in a pipe.
func (c *call) outFlags(formats string) func() (string, error) {
	out := c.textFlag("out", "<format> One of "+formats)
	c.flags.StringVar(&c.template, "template", "", "<template> Print by a Go template")
	return func() (string, error) {
		usual := "json"
		if c.template != "" {
			usual = "go-template"
		} else if isTerminal(c.Stdout) {
			usual = "table"
		}
		format := cmp.Or(*out, usual)
		if !slices.Contains(strings.Split(formats, ", "), format) {
			return "", fmt.Errorf("-out must be one of %s, not %q", formats, format)
		} else if (format == "go-template") != (c.template != "") {
			return "", errors.New("-out go-template and -template go together")
		}
		return format, nil
	}
}

const variableFormats = "table, json, hcl, go-template, none"

func (c *call) printVariable(v *api.Variable, format string) error {
	switch format {
	case "json", "go-template":
		return c.printData(v)
	case "hcl":
		c.printf("namespace    = %q\npath         = %q\nmodify_index = %d\n\nitems = {", v.Namespace, v.Path, v.ModifyIndex)
		for _, key := range sortedKeys(v.Items) {
			// HCL reads escapes differently inside "${...}".
			c.printf("  %q = %s", key, strings.ReplaceAll(fmt.Sprintf("%q", v.Items[key]), "${", `\u0024{`))
		}
		c.printf("}")
	case "table":
		rows := []row{{"Namespace", v.Namespace}, {"Path", v.Path}, {"Create Time", stampNanos(v.CreateTime)}}
		if v.ModifyTime != v.CreateTime {
			rows = append(rows, row{"Modify Time", stampNanos(v.ModifyTime)})
		}
		c.pairs(append(rows, row{"Check Index", v.ModifyIndex})...)
		c.heading("Items")
		c.pairs(mapRows(v.Items)...)
	}
	return nil
}

// valueOf reads an argument that may be @FILE, or - for standard input. A backslash keeps a leading @.
func (c *call) valueOf(text string) ([]byte, error) {
	if name, isFile := strings.CutPrefix(text, "@"); isFile || text == "-" {
		return c.readInput(name)
	}
	if strings.HasPrefix(text, `\@`) {
		text = text[1:]
	}
	return []byte(text), nil
}

// variableOf builds a variable from the arguments of "var put".
func (c *call) variableOf() (*api.Variable, error) {
	v := &api.Variable{Items: api.VariableItems{}}
	path, items := "", map[string]string{}
	for i, arg := range c.args {
		key, value, isItem := strings.Cut(arg, "=")
		switch {
		case arg == "-" || strings.HasPrefix(arg, "@"):
			data, err := c.valueOf(arg)
			if err == nil {
				err = decodeVariable(strings.TrimPrefix(arg, "@"), data, v)
			}
			if err != nil {
				return nil, err
			}
		case i == 0 && !isItem:
			path = arg
		case !isItem:
			return nil, fmt.Errorf("argument %d has no equals sign; write items as key=value", i+1) // it may be a secret
		default:
			data, err := c.valueOf(value)
			items[key] = string(data)
			if err != nil {
				return nil, err
			}
		}
	}
	for key, value := range items {
		v.Items[key] = value
	}
	if path != "" && path != v.Path {
		v.Path, v.ModifyIndex = path, 0
	}
	v.Path = strings.Trim(v.Path, "/ ")
	if v.Path == "" {
		return nil, errors.New("the variable needs a path, as the first argument or in its file")
	}
	return v, nil
}

// decodeVariable reads a whole variable, or a JSON object that is only its items.
func decodeVariable(name string, data []byte, v *api.Variable) error {
	text, _ := syntax.Clean(name, data)
	if body, problems := syntax.ParseJSON(name, text); problems == nil && body.Find("Items") == nil && body.Find("items") == nil {
		var d syntax.Decoder
		d.Value(&syntax.Item{Key: "items", Value: body}, &v.Items)
		return d.Problems.Err()
	}
	_, err := decodeSpec(name, data, "", v)
	if problems, ok := err.(syntax.Problems); ok {
		for i := range problems {
			problems[i].Text = "" // the line may hold a secret
		}
	}
	return err
}

func varPut(c *call) func() error {
	out, index := c.outFlags(variableFormats), c.optionalFlag("check-index", "<index> Write only if its modify index is still this")
	force := c.boolFlag("force", "Replace whatever is there")
	c.textFlag("in", "")
	c.verboseFlag()
	open := c.uiFlag()
	return func() error {
		format, err := out()
		if err != nil {
			return err
		}
		v, err := c.variableOf()
		if err != nil {
			return err
		}
		if v.Namespace != "" && !c.given("namespace") {
			c.in(v.Namespace)
		}
		v.Namespace, v.ModifyIndex = c.config.Namespace, *cmp.Or(index.value, &v.ModifyIndex)
		write := c.client.Variables().CheckedUpdate
		if *force {
			write = c.client.Variables().Update
		}
		stored, _, err := write(v, nil)
		if err != nil {
			return explainConflict(err, v.Path)
		}
		open("variables/var/" + v.Path)
		if isTerminal(c.Stdout) && !c.given("out") && c.template == "" {
			return c.done(nil, "Stored variable %q with modify index %d", stored.Path, stored.ModifyIndex)
		}
		return c.printVariable(stored, format)
	}
}

func explainConflict(err error, path string) error {
	conflict, isConflict := errors.AsType[api.ErrCASConflict](err)
	if !isConflict {
		return err
	}
	now := model.Val(conflict.Conflict)
	if now.Lock != nil {
		return fmt.Errorf("the variable %q is locked", path)
	}
	return fmt.Errorf("check-and-set conflict: the modify index of %q is %d, not %d; nothing was changed\n"+
		"To go ahead, give -check-index %[2]d, or for put -force",
		path, now.ModifyIndex, conflict.CheckIndex)
}

func varGet(c *call) func() error {
	out, item, open := c.outFlags(variableFormats), c.textFlag("item", "<key> Print only this value, as it is"), c.uiFlag()
	return func() error {
		format, err := out()
		if err != nil {
			return err
		}
		v, _, err := c.client.Variables().Read(c.args[0], nil)
		if err != nil {
			return err
		}
		open("variables/var/" + v.Path)
		if *item == "" {
			return c.printVariable(v, format)
		}
		value, found := v.Items[*item]
		if !found {
			return fmt.Errorf("the variable has no item %q%s", *item, suggest.Hint(*item, sortedKeys(v.Items)))
		}
		fmt.Fprint(c.Stdout, value)
		if isTerminal(c.Stdout) && !strings.HasSuffix(value, "\n") {
			c.printf("")
		}
		return nil
	}
}

func varList(c *call) func() error {
	out, p, open := c.outFlags("table, json, terse, go-template"), c.pageFlags(), c.uiFlag()
	return func() error {
		format, err := out()
		if err != nil {
			return err
		}
		open("variables")
		all, err := getPage[*api.VariableMetadata](c, withQuery(route("vars"), "prefix", c.arg(0)), p)
		c.asJSON = format == "json"
		if format == "terse" {
			for _, v := range all {
				c.printf("%s", v.Path)
			}
			return err
		}
		return showList(c, all, err, "No variables found", "Namespace|Path|Last Updated", func(v *api.VariableMetadata) row {
			return row{v.Namespace, v.Path, stampNanos(v.ModifyTime)}
		})
	}
}

func varPurge(c *call) func() error {
	index := c.optionalFlag("check-index", "<index> Delete only if its modify index is still this")
	return func() (err error) {
		if index.value == nil {
			_, err = c.client.Variables().Delete(c.args[0], nil)
		} else {
			_, err = c.client.Variables().CheckedDelete(c.args[0], *index.value, nil)
		}
		return c.done(explainConflict(err, c.args[0]), "Successfully purged variable %q!", c.args[0])
	}
}
