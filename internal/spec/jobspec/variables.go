package jobspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

// variable is an input of the job file.
type variable struct {
	name        string
	at          syntax.Pos
	kind        cty.Type // what a given value is converted to
	defaults    *typeexpr.Defaults
	isText      bool // -var gives its value as it stands, not as an expression
	value       cty.Value
	validations []*hclsyntax.Block
}

// inputs holds a file's variables while they get their values.
type inputs struct {
	*evaluator
	scope  *hcl.EvalContext
	byName map[string]*variable
}

// variables returns the value of "var", and records in the submission what was given.
func (e *evaluator) variables(blocks []*hclsyntax.Block, root *hcl.EvalContext, submission *model.JobSubmission) cty.Value {
	in := &inputs{evaluator: e, scope: root, byName: map[string]*variable{}}
	for _, block := range blocks {
		in.declare(block)
	}
	submission.VariableFlags = map[string]string{}
	for _, prefix := range []string{"NOMAD_VAR_", "CARAVAN_VAR_"} {
		for _, pair := range e.source.Environ {
			pair, isVariable := strings.CutPrefix(pair, prefix)
			if name, text, _ := strings.Cut(pair, "="); isVariable && in.byName[name] != nil {
				in.setText(in.byName[name], text, prefix+name)
				submission.VariableFlags[name] = text
			}
		}
	}
	for _, file := range append(slices.Clip(e.source.VarFiles), VarFile{"variables", []byte(e.source.Variables)}) {
		in.readFile(file, submission)
	}
	for _, pair := range e.source.Vars {
		name, text, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			e.problems.Add(syntax.Pos{File: "-var " + name}, "write it as name=value")
		} else if v := in.find(name, syntax.Pos{File: "-var " + name}); v != nil {
			in.setText(v, text, "-var "+name)
			submission.VariableFlags[name] = text
		}
	}
	values := map[string]cty.Value{}
	for name, v := range in.byName {
		values[name] = v.value
		if v.value == cty.NilVal {
			e.problems.Add(v.at, "the variable %q has no default, so it needs a value: give -var %s=VALUE, -var-file or NOMAD_VAR_%[2]s",
				name, name)
			values[name] = cty.DynamicVal
		}
	}
	root.Variables["var"] = cty.ObjectVal(values)
	for _, name := range slices.Sorted(maps.Keys(in.byName)) {
		in.validate(in.byName[name])
	}
	return root.Variables["var"]
}

func (in *inputs) add(name string, at hcl.Range) *variable {
	if earlier := in.byName[name]; earlier != nil {
		in.problems.Add(posOf(at), "the variable %q is already declared on line %d", name, earlier.at.Line)
	}
	in.byName[name] = &variable{name: name, at: posOf(at), kind: cty.DynamicPseudoType, isText: true}
	return in.byName[name]
}

func (in *inputs) declare(block *hclsyntax.Block) {
	if block.Type == "variables" {
		for _, attribute := range inOrder(block.Body.Attributes) {
			in.setDefault(in.add(attribute.Name, attribute.NameRange), attribute)
		}
		return
	}
	if len(block.Labels) != 1 {
		in.problems.Add(posOf(block.TypeRange), `a variable block needs one label, as in variable "name" { ... }`)
		return
	}
	in.allowOnly(block.Body, "type", "default", "description", "validation", "sensitive")
	v := in.add(block.Labels[0], block.TypeRange)
	v.validations = block.Body.Blocks
	if declared := block.Body.Attributes["type"]; declared != nil {
		var diagnostics hcl.Diagnostics
		v.kind, v.defaults, diagnostics = typeexpr.TypeConstraintWithDefaults(declared.Expr)
		if diagnostics.HasErrors() {
			report(&in.problems, diagnostics)
			v.kind, v.defaults = cty.DynamicPseudoType, nil
		}
		v.isText = v.kind.IsPrimitiveType() || v.kind == cty.DynamicPseudoType
	}
	if attribute := block.Body.Attributes["default"]; attribute != nil {
		in.setDefault(v, attribute)
	}
}

func (in *inputs) setDefault(v *variable, attribute *hclsyntax.Attribute) {
	for _, name := range attribute.Expr.Variables() {
		if root := name.RootName(); root == "var" || root == "local" {
			in.problems.Add(posOf(name.SourceRange()), "a variable's default cannot use %s; compute the value in a locals block", root)
		}
	}
	in.set(v, in.value(attribute.Expr, in.scope), posOf(attribute.NameRange))
	if t := v.value.Type(); v.kind == cty.DynamicPseudoType && !v.value.IsNull() && v.value.IsKnown() {
		v.isText = t.IsPrimitiveType()
		if v.isText {
			v.kind = t
		}
	}
}

func (in *inputs) set(v *variable, value cty.Value, at syntax.Pos) {
	if v.defaults != nil && !value.IsNull() {
		value = v.defaults.Apply(value)
	}
	converted, err := convert.Convert(value, v.kind)
	if err != nil {
		in.problems.Add(at, "the variable %q must be of type %s: %v", v.name, typeexpr.TypeString(v.kind), err)
		converted = cty.DynamicVal
	}
	v.value = converted
}

func (in *inputs) setText(v *variable, text, origin string) {
	if v.isText {
		in.set(v, cty.StringVal(text), syntax.Pos{File: origin})
		return
	}
	body, problems := parseHCL2Syntax(origin, []byte("value = "+text))
	if problems != nil || len(body.Attributes) != 1 {
		in.problems.Add(syntax.Pos{File: origin}, `the variable %q takes an expression, such as ["a", "b"] or {a = 1}, not %q`,
			v.name, text)
		v.value = cty.DynamicVal
		return
	}
	in.set(v, in.value(body.Attributes["value"].Expr, in.scope), syntax.Pos{File: origin})
}

func (in *inputs) find(name string, at syntax.Pos) *variable {
	v := in.byName[name]
	if v == nil && !in.source.Lenient {
		in.problems.Add(at, "the job declares no variable %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(in.byName))))
	}
	return v
}

func (in *inputs) readFile(file VarFile, submission *model.JobSubmission) {
	text, problems := syntax.Clean(file.Name, file.Text)
	in.problems = append(in.problems, problems...)
	if len(text) == 0 {
		return
	}
	submission.Variables += string(text) + "\n"
	assign := func(name string, at syntax.Pos, value func() cty.Value) {
		if v := in.find(name, at); v != nil {
			in.set(v, value(), at)
			delete(submission.VariableFlags, name)
		}
	}
	if syntax.IsJSON(text) {
		var body syntax.Body
		body, problems = syntax.ParseJSON(file.Name, text)
		for _, item := range body {
			assign(item.Key, item.Pos, func() cty.Value { return ctyValue(item.Value) })
		}
	} else if body, faults := parseHCL2Syntax(file.Name, text); faults != nil {
		problems = faults
	} else {
		for _, block := range body.Blocks {
			problems.Add(posOf(block.TypeRange), "a variable file holds only lines such as name = value; declare variables in the job file")
		}
		for _, attribute := range inOrder(body.Attributes) {
			assign(attribute.Name, posOf(attribute.NameRange), func() cty.Value { return in.value(attribute.Expr, in.scope) })
		}
	}
	in.problems = append(in.problems, problems...)
	in.problems.Quote(file.Name, text)
}

func ctyValue(value any) cty.Value {
	switch value := value.(type) {
	case string:
		return cty.StringVal(value)
	case bool:
		return cty.BoolVal(value)
	case int64:
		return cty.NumberIntVal(value)
	case float64:
		return cty.NumberFloatVal(value)
	case []any:
		elements := make([]cty.Value, len(value))
		for i, element := range value {
			elements[i] = ctyValue(element)
		}
		return cty.TupleVal(elements)
	case syntax.Body:
		attributes := map[string]cty.Value{}
		for _, item := range value {
			attributes[item.Key] = ctyValue(item.Value)
		}
		return cty.ObjectVal(attributes)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

func (in *inputs) validate(v *variable) {
	for _, block := range v.validations {
		in.allowOnly(block.Body, "condition", "error_message")
		condition, message := block.Body.Attributes["condition"], block.Body.Attributes["error_message"]
		if condition == nil || message == nil {
			in.problems.Add(posOf(block.TypeRange), "a validation block needs condition and error_message")
			continue
		}
		at := posOf(condition.NameRange)
		switch holds, err := convert.Convert(in.value(condition.Expr, in.scope), cty.Bool); {
		case err != nil || holds.IsNull():
			in.problems.Add(at, "condition must be true or false")
		case holds.IsKnown() && holds.False():
			text := "its condition does not hold"
			if given := in.value(message.Expr, in.scope); given.IsKnown() && !given.IsNull() && given.Type() == cty.String {
				text = given.AsString()
			}
			in.problems.Add(at, "the variable %q is invalid: %s", v.name, text)
		}
	}
}

// locals evaluates each local after those that it uses, and sets "local".
func (e *evaluator) locals(blocks []*hclsyntax.Block, root *hcl.EvalContext) {
	declared, values := map[string]*hclsyntax.Attribute{}, map[string]cty.Value{}
	for _, block := range blocks {
		for _, inner := range block.Body.Blocks {
			e.problems.Add(posOf(inner.TypeRange), "a local needs an equals sign: %s = { ... }", inner.Type)
		}
		for name, attribute := range block.Body.Attributes {
			if earlier := declared[name]; earlier != nil {
				e.problems.Add(posOf(attribute.NameRange), "the local %q is already set on line %d", name, earlier.NameRange.Start.Line)
			}
			declared[name], values[name] = attribute, cty.DynamicVal
		}
	}
	finished := map[string]bool{} // false while under way
	var resolve func(name string)
	resolve = func(name string) {
		attribute := declared[name]
		if done, seen := finished[name]; seen || attribute == nil {
			if seen && !done {
				e.problems.Add(posOf(attribute.NameRange), "the local %q depends on itself", name)
			}
			return
		}
		finished[name] = false
		for _, used := range attribute.Expr.Variables() {
			if used.RootName() != "local" || len(used) < 2 {
				continue
			}
			switch step := used[1].(type) {
			case hcl.TraverseAttr:
				resolve(step.Name)
			case hcl.TraverseIndex:
				if step.Key.Type() == cty.String {
					resolve(step.Key.AsString())
				}
			}
		}
		root.Variables["local"] = cty.ObjectVal(values)
		values[name] = e.value(attribute.Expr, root)
		finished[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		resolve(name)
	}
	root.Variables["local"] = cty.ObjectVal(values)
}
