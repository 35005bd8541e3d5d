package jobspec

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"caravan/internal/syntax"
)

// A file pays for what it makes, in bytes, so that a small one cannot expand without end.
const (
	totalBudget   = 256 << 20
	valueCost     = 128  // so about two million values
	iterationCost = 1024 // so about 200,000 turns of for expressions
	blockCost     = 4096 // so about 60,000 blocks

	maxOperators = 20_000 // a chain of them is parsed by recursion
	maxExponent  = 1023   // of a number, in bits: printing a larger one takes long
)

// checkShape refuses, by its tokens alone, a file that would overflow the parser's stack.
func checkShape(name string, text []byte) (problems syntax.Problems) {
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos)
	depth, operators := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			depth++
		case hclsyntax.TokenTemplateControl:
			depth++
			operators++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp,
			hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		case hclsyntax.TokenNumberLit:
			if len(token.Bytes) > 400 {
				problems.Add(posOf(token.Range), "the number has too many digits")
			}
		}
		if depth > syntax.MaxDepth {
			problems.Add(posOf(token.Range), "nesting is deeper than the limit of %d", syntax.MaxDepth)
		} else if operators > maxOperators {
			problems.Add(posOf(token.Range), "the file has more than the limit of %d operators", maxOperators)
		}
		if problems != nil {
			break
		}
	}
	return problems
}

// budget is what a file may still make. Once it has an error, evaluation unwinds.
type budget struct {
	left int
	err  *syntax.Problem
}

func newBudget() *budget { return &budget{left: totalBudget} }

func (b *budget) fail(at hcl.Range, message string) {
	if b.err == nil {
		b.err = &syntax.Problem{Pos: posOf(at), Message: message}
	}
}

func (b *budget) spend(cost int, at hcl.Range) bool {
	if b.left -= cost; b.left < 0 {
		b.fail(at, fmt.Sprintf("the file expands past the limit: its loops, functions and dynamic blocks may make %d MiB of values in all", totalBudget>>20))
	}
	return b.err == nil
}

func (b *budget) spendOn(value cty.Value, at hcl.Range, depth int) bool {
	switch {
	case !b.spend(valueCost, at) || !value.IsKnown() || value.IsNull():
	case depth > syntax.MaxDepth:
		b.fail(at, fmt.Sprintf("the value is nested deeper than the limit of %d", syntax.MaxDepth))
	case value.Type() == cty.String:
		b.spend(len(value.AsString()), at)
	case value.Type() == cty.Number:
		if exponent := value.AsBigFloat().MantExp(nil); exponent > maxExponent || exponent < -maxExponent || value.AsBigFloat().IsInf() {
			b.fail(at, "the number is out of range")
		}
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			if !b.spendOn(element, at, depth+1) {
				break
			}
		}
	}
	return b.err == nil
}

// metered is an expression that pays for its value.
type metered struct {
	hclsyntax.Expression
	budget *budget
	extra  int
}

func (m metered) Value(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if !m.budget.spend(m.extra, m.StartRange()) {
		return cty.DynamicVal, nil
	}
	value, diagnostics := m.Expression.Value(scope)
	if len(diagnostics) > 10 {
		diagnostics = diagnostics[:10]
	}
	if !m.budget.spendOn(value, m.StartRange(), 0) {
		return cty.DynamicVal, nil
	}
	return value, diagnostics
}

// meter makes the parts of an expression that can repeat or grow pay as they go.
func (b *budget) meter(expression hclsyntax.Expression) {
	var parts, loops []*hclsyntax.Expression
	each := func(list []hclsyntax.Expression) {
		for i := range list {
			if _, isText := list[i].(*hclsyntax.LiteralValueExpr); !isText || len(list) > 1 {
				parts = append(parts, &list[i])
			}
		}
	}
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ForExpr:
			parts, loops = append(parts, &node.CollExpr, &node.KeyExpr), append(loops, &node.ValExpr, &node.CondExpr)
		case *hclsyntax.TemplateExpr:
			each(node.Parts)
		case *hclsyntax.BinaryOpExpr:
			parts = append(parts, &node.LHS, &node.RHS)
		case *hclsyntax.ConditionalExpr:
			parts = append(parts, &node.TrueResult, &node.FalseResult)
		case *hclsyntax.FunctionCallExpr:
			if slices.Contains([]string{"list", "set", "map", "object", "tuple"}, node.Name) { // types, which are never evaluated
				break
			}
			for i := range node.Args {
				if isType := node.Name == "convert" && i == 1; !isType {
					parts = append(parts, &node.Args[i])
				}
			}
		}
		return nil
	})
	for extra, list := range map[int][]*hclsyntax.Expression{0: parts, iterationCost: loops} {
		for _, part := range list {
			if *part != nil {
				*part = metered{*part, b, extra}
			}
		}
	}
}
