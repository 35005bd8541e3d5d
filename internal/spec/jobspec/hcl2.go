package jobspec

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

func parseHCL2Syntax(name string, text []byte) (*hclsyntax.Body, syntax.Problems) {
	file, diagnostics := hclsyntax.ParseConfig(append(text[:len(text):len(text)], '\n'), name, hcl.InitialPos)
	var problems syntax.Problems
	report(&problems, diagnostics)
	// After a string with no end, every later quote is read the wrong way round.
	at := slices.IndexFunc(problems, func(p syntax.Problem) bool { return strings.HasPrefix(p.Message, "Invalid multi-line string") })
	if at >= 0 {
		open := problems[at]
		open.Message = `a string on this line has no end: add the missing " or, for a text of several lines, use a heredoc (<<EOF)`
		problems = append(slices.DeleteFunc(problems, func(p syntax.Problem) bool { return p.Line >= open.Line }), open)
	}
	problems.Quote(name, text)
	problems.ExplainTypography()
	return file.Body.(*hclsyntax.Body), problems
}

func posOf(r hcl.Range) syntax.Pos {
	return syntax.Pos{File: r.Filename, Line: r.Start.Line, Column: r.Start.Column}
}

func report(problems *syntax.Problems, diagnostics hcl.Diagnostics) {
	for _, d := range diagnostics {
		if d.Severity != hcl.DiagError {
			continue
		}
		detail, _, _ := strings.Cut(d.Detail, "\n")
		problems.Add(posOf(model.Val(d.Subject)), "%s", strings.TrimSuffix(d.Summary+": "+detail, ": "))
	}
}

// evaluator turns the syntax of HCL2 into a tree of values.
type evaluator struct {
	source *Source
	// prepared holds the expressions met so far, and whether each computes anything.
	prepared map[hclsyntax.Expression]bool
	problems syntax.Problems
}

func evaluateHCL2(source *Source, body *hclsyntax.Body) (*File, syntax.Problems) {
	e := &evaluator{source: source, prepared: map[hclsyntax.Expression]bool{}}
	root := &hcl.EvalContext{Functions: functions(source), Variables: map[string]cty.Value{}}
	rest := &hclsyntax.Body{Attributes: body.Attributes}
	var declarations, locals []*hclsyntax.Block
	for _, block := range body.Blocks {
		switch block.Type {
		case "variable", "variables":
			declarations = append(declarations, block)
		case "locals":
			locals = append(locals, block)
		default:
			rest.Blocks = append(rest.Blocks, block)
		}
	}
	submission := &model.JobSubmission{Format: FormatHCL2}
	root.Variables["var"] = e.variables(declarations, root, submission)
	e.locals(locals, root)
	tree := e.body(rest, root)
	e.noteProgress(syntax.Pos{File: source.Name})
	file, problems := decodeJob(source.Name, tree, FormatHCL2)
	if e.problems != nil || file == nil {
		return nil, append(e.problems, problems...)
	}
	file.Submission = submission
	return file, problems
}

func (e *evaluator) body(body *hclsyntax.Body, scope *hcl.EvalContext) syntax.Body {
	tree := make(syntax.Body, 0, len(body.Attributes)+len(body.Blocks))
	for _, attribute := range inOrder(body.Attributes) {
		at := posOf(attribute.NameRange)
		if value := e.value(attribute.Expr, scope); !value.IsNull() && value.IsWhollyKnown() {
			tree = append(tree, &syntax.Item{Pos: at, Key: attribute.Name, Value: e.treeValue(value, at), Assigned: true})
		}
	}
	for _, block := range body.Blocks {
		if block.Type == "dynamic" {
			tree = append(tree, e.dynamic(block, scope)...)
		} else {
			tree = append(tree, &syntax.Item{
				Pos: posOf(block.TypeRange), Key: block.Type, Labels: block.Labels, Value: e.body(block.Body, scope),
			})
		}
	}
	return tree
}

func inOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
}

// dynamic returns one block for each element of for_each.
func (e *evaluator) dynamic(block *hclsyntax.Block, scope *hcl.EvalContext) syntax.Body {
	at, attributes := posOf(block.TypeRange), block.Body.Attributes
	e.allowOnly(block.Body, "for_each", "iterator", "labels", "content")
	if len(block.Labels) != 1 || attributes["for_each"] == nil || len(block.Body.Blocks) != 1 {
		e.problems.Add(at, `a dynamic block is written: dynamic "TYPE" { for_each = LIST  content { ... } }`)
		return nil
	}
	iterator := block.Labels[0]
	if named := attributes["iterator"]; named != nil {
		iterator = hcl.ExprAsKeyword(named.Expr)
		if iterator == "" {
			e.problems.Add(posOf(named.NameRange), "iterator must be a name, with no quotes")
			return nil
		}
	}
	collection := e.value(attributes["for_each"].Expr, scope)
	if !collection.IsWhollyKnown() {
		return nil
	}
	if collection.IsNull() || !collection.CanIterateElements() {
		e.problems.Add(posOf(attributes["for_each"].NameRange), "for_each must be a list, set or map")
		return nil
	}
	var blocks syntax.Body
	for key, value := range collection.Elements() {
		inner := scope.NewChild()
		inner.Variables = map[string]cty.Value{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		blocks = append(blocks, &syntax.Item{
			Pos: at, Key: block.Labels[0], Labels: e.labels(attributes["labels"], inner), Value: e.body(block.Body.Blocks[0].Body, inner),
		})
	}
	return blocks
}

func (e *evaluator) labels(attribute *hclsyntax.Attribute, scope *hcl.EvalContext) (labels []string) {
	if attribute == nil {
		return nil
	}
	list, err := convert.Convert(e.value(attribute.Expr, scope), cty.List(cty.String))
	if err == nil && !list.IsWhollyKnown() {
		return []string{"?"} // its error is already reported
	}
	if err != nil || list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
		e.problems.Add(posOf(attribute.NameRange), "labels must be a list of strings")
		return nil
	}
	for _, label := range list.AsValueSlice() {
		labels = append(labels, label.AsString())
	}
	return labels
}

func (e *evaluator) allowOnly(body *hclsyntax.Body, keys ...string) {
	check := func(key string, at hcl.Range) {
		if !slices.Contains(keys, key) {
			e.problems.Add(posOf(at), "unknown key %q%s", key, suggest.Hint(key, keys))
		}
	}
	for name, attribute := range body.Attributes {
		check(name, attribute.NameRange)
	}
	for _, block := range body.Blocks {
		check(block.Type, block.TypeRange)
	}
}

// value evaluates an expression. After reporting an error it returns an unknown value.
func (e *evaluator) value(expression hclsyntax.Expression, scope *hcl.EvalContext) cty.Value {
	if _, known := e.prepared[expression]; !known {
		e.prepared[expression] = computes(expression)
		e.keepRunTimeNames(expression, scope)
	}
	if e.prepared[expression] {
		e.noteProgress(posOf(expression.StartRange()))
	}
	value, diagnostics := expression.Value(scope)
	if diagnostics.HasErrors() {
		report(&e.problems, diagnostics)
		return cty.DynamicVal
	}
	return value
}

// computes reports whether an expression is more than a literal, a name or a plain text.
func computes(expression hclsyntax.Expression) bool {
	switch expression := expression.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.ScopeTraversalExpr:
		return false
	case *hclsyntax.TemplateExpr:
		return !expression.IsStringLiteral()
	}
	return true
}

// noteProgress notes the place that is to blame, if a limit now ends the process.
func (e *evaluator) noteProgress(at syntax.Pos) {
	if e.source.evaluating != nil {
		e.source.evaluating(at)
	}
}

// keepRunTimeNames makes each name that the file does not define, such as
// attr.kernel.name, stand for its own text, which a node fills in later.
func (e *evaluator) keepRunTimeNames(expression hclsyntax.Expression, scope *hcl.EvalContext) {
	free := map[int]bool{}
	for _, traversal := range expression.Variables() {
		free[traversal.SourceRange().Start.Byte] = true
	}
	root := scope
	for root.Parent() != nil {
		root = root.Parent()
	}
	var tried, typed hcl.Range // where a name may be missing, and where it is a type; a call is visited before its arguments
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			if (call.Name == "try" || call.Name == "can") && !tried.Overlaps(call.Range()) {
				tried = call.Range()
			} else if call.Name == "convert" && len(call.Args) == 2 {
				typed = call.Args[1].Range()
			}
		}
		name, ok := node.(*hclsyntax.ScopeTraversalExpr)
		if !ok || !free[name.SrcRange.Start.Byte] || typed.Overlaps(name.SrcRange) || name.SrcRange.Filename != e.source.Name {
			return nil
		}
		value := cty.StringVal(e.runTimeText(name.SrcRange))
		if defined, isDefined := lookUp(scope, name.Traversal.RootName()); isDefined {
			if tried.Overlaps(name.SrcRange) || e.isDeclared(name, defined) {
				return nil
			}
			value = cty.DynamicVal
		}
		alias := "\x00" + e.runTimeText(name.SrcRange)
		root.Variables[alias] = value
		name.Traversal = hcl.Traversal{hcl.TraverseRoot{Name: alias, SrcRange: name.SrcRange}}
		return nil
	})
}

// isDeclared reports a var.NAME or local.NAME that does not exist, with the nearest that does.
func (e *evaluator) isDeclared(name *hclsyntax.ScopeTraversalExpr, root cty.Value) bool {
	kind := map[string]string{"var": "variable", "local": "local"}[name.Traversal.RootName()]
	if kind == "" || len(name.Traversal) < 2 || !root.Type().IsObjectType() {
		return true
	}
	step, ok := name.Traversal[1].(hcl.TraverseAttr)
	if !ok || root.Type().HasAttribute(step.Name) {
		return true
	}
	known := slices.Collect(maps.Keys(root.Type().AttributeTypes()))
	e.problems.Add(posOf(name.SrcRange), "there is no %s %q%s", kind, step.Name, suggest.Hint(step.Name, known))
	return false
}

func lookUp(scope *hcl.EvalContext, name string) (cty.Value, bool) {
	for ; scope != nil; scope = scope.Parent() {
		if value, ok := scope.Variables[name]; ok {
			return value, true
		}
	}
	return cty.NilVal, false
}

// runTimeText returns "${name}", with the spaces that the file has inside the braces.
func (e *evaluator) runTimeText(r hcl.Range) string {
	text := e.source.Text
	start, end := r.Start.Byte, min(r.End.Byte, len(text))
	for start > 0 && text[start-1] == ' ' {
		start--
	}
	for end < len(text) && text[end] == ' ' {
		end++
	}
	if start >= 2 && string(text[start-2:start]) == "${" && end < len(text) && text[end] == '}' {
		return string(text[start-2 : end+1])
	}
	return "${" + string(r.SliceBytes(text)) + "}"
}

func (e *evaluator) treeValue(value cty.Value, at syntax.Pos) any {
	switch t := value.Type(); {
	case value.IsNull():
		return nil
	case t == cty.String:
		return value.AsString()
	case t == cty.Bool:
		return value.True()
	case t == cty.Number:
		if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return whole
		}
		fraction, _ := value.AsBigFloat().Float64()
		if math.IsInf(fraction, 0) {
			e.problems.Add(at, "the number is out of range")
			return nil
		}
		return fraction
	case t.IsObjectType() || t.IsMapType():
		body := syntax.Body{}
		for key, element := range value.Elements() {
			body = append(body, &syntax.Item{Pos: at, Key: key.AsString(), Value: e.treeValue(element, at), Assigned: true})
		}
		return body
	case value.CanIterateElements():
		list := []any{}
		for _, element := range value.Elements() {
			list = append(list, e.treeValue(element, at))
		}
		return list
	}
	return nil
}
