package jobspec

import (
	"reflect"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"caravan/internal/spec/syntax"
)

func formatText(name string, data []byte) ([]byte, syntax.Problems) {
	text, problems := syntax.Clean(name, data)
	if problems != nil {
		return nil, problems
	}
	_, problems = parseHCL2Syntax(name, text)
	if problems == nil {
		return hclwrite.Format(text), nil
	}
	before, older := syntax.ParseHCL1(name, text)
	if older != nil || usesHCL2(text) {
		return nil, problems
	}
	// The two dialects end strings and heredocs in other places, so the layout must prove harmless.
	formatted := hclwrite.Format(text)
	if after, broken := syntax.ParseHCL1(name, formatted); broken != nil || !reflect.DeepEqual(syntax.Plain(before), syntax.Plain(after)) {
		return text, nil
	}
	return formatted, nil
}
