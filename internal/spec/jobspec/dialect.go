package jobspec

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"caravan/internal/spec/syntax"
)

// parseEitherHCL falls back on HCL1 for a file that is not HCL2 syntax and uses none of its features.
func parseEitherHCL(source *Source) (*File, syntax.Problems) {
	body, problems := parseHCL2Syntax(source.Name, source.Text)
	if problems == nil {
		return evaluateHCL2(source, body)
	}
	if source.Format == FormatHCL2 || usesHCL2(source.Text) {
		return nil, problems
	}
	_, older := syntax.ParseHCL1(source.Name, source.Text)
	switch {
	case older == nil:
		return parseHCL1(source)
	case older[0].Line > problems[0].Line: // the dialect that got further is the likelier
		return nil, older
	}
	return nil, problems
}

// usesHCL2 reports whether a file has what only HCL2 evaluates: a variable, a local, a dynamic block or a call.
// It looks at tokens, so it works on a file that does not parse, and is not misled by comments and strings.
func usesHCL2(text []byte) bool {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	blocks, templates := 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace:
			blocks++
		case hclsyntax.TokenCBrace:
			blocks--
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			templates++
		case hclsyntax.TokenTemplateSeqEnd:
			templates--
		case hclsyntax.TokenIdent:
			// The last token is always the end of the file.
			if templates == 0 && opensHCL2(token, tokens[i+1].Type, blocks) {
				return true
			}
		}
	}
	return false
}

func opensHCL2(name hclsyntax.Token, next hclsyntax.TokenType, depth int) bool {
	// After a brace that was left open, the margin still shows what was meant to stand outside the job.
	outside := depth <= 0 || name.Range.Start.Column == 1
	switch string(name.Bytes) {
	case "variable":
		return outside && next != hclsyntax.TokenEqual
	case "variables", "locals":
		return outside && next == hclsyntax.TokenOBrace
	case "dynamic":
		return next == hclsyntax.TokenOQuote
	}
	return next == hclsyntax.TokenOParen
}
