package syntax

import (
	"errors"
	"strconv"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	hclstrconv "github.com/hashicorp/hcl/hcl/strconv"
	"github.com/hashicorp/hcl/hcl/token"
)

// ParseHCL1 reads clean text in the first version of HCL.
func ParseHCL1(name string, text []byte) (Body, Problems) {
	r := hcl1Reader{name: name}
	text = append(text[:len(text):len(text)], '\n') // a heredoc needs one after its end
	r.checkTokens(text)
	var body Body
	if r.problems == nil {
		body = r.parse(text)
	}
	r.problems.Quote(name, text)
	r.problems.ExplainTypography()
	return body, r.problems
}

type hcl1Reader struct {
	name     string
	problems Problems
}

func (r *hcl1Reader) pos(p token.Pos) Pos { return Pos{r.name, p.Line, p.Column} }

// checkTokens finds what the parser would overflow its stack on, or pass over in silence.
func (r *hcl1Reader) checkTokens(text []byte) {
	s := scanner.New(text)
	s.Error = func(at token.Pos, message string) {
		if r.problems == nil {
			r.problems.Add(r.pos(at), "%s", message)
		}
	}
	var open []token.Token
	var last token.Token
	for t := s.Scan(); t.Type != token.EOF && r.problems == nil; t = s.Scan() {
		switch t.Type {
		case token.COMMENT:
			continue
		case token.LBRACE, token.LBRACK:
			open = append(open, t)
			if len(open) > MaxDepth {
				r.problems.Add(r.pos(t.Pos), "nesting is deeper than the limit of %d", MaxDepth)
			}
		case token.RBRACE, token.RBRACK:
			if last.Type == token.ASSIGN {
				r.problems.Add(r.pos(last.Pos), "a value must follow the equals sign")
			} else if len(open) == 0 {
				r.problems.Add(r.pos(t.Pos), "this %s closes nothing", t.Text)
			} else {
				open = open[:len(open)-1]
			}
		}
		last = t
	}
	if r.problems == nil && len(open) > 0 {
		bracket := open[len(open)-1]
		r.problems.Add(r.pos(last.Pos), "the file ends before the %s on line %d is closed", bracket.Text, bracket.Pos.Line)
	} else if r.problems == nil && last.Type == token.ASSIGN {
		r.problems.Add(r.pos(last.Pos), "a value must follow the equals sign")
	}
}

func (r *hcl1Reader) parse(text []byte) Body {
	file, err := parser.ParseDontErrorOnDuplicateKeys(text)
	if placed, ok := errors.AsType[*parser.PosError](err); ok {
		r.problems.Add(r.pos(placed.Pos), "%v", placed.Err)
	} else if err != nil {
		r.problems.Add(Pos{File: r.name}, "%v", err)
	} else if list, ok := file.Node.(*ast.ObjectList); ok {
		return r.body(list)
	}
	return nil
}

func (r *hcl1Reader) body(list *ast.ObjectList) Body {
	body := make(Body, 0, len(list.Items))
	for _, node := range list.Items {
		if len(node.Keys) == 0 {
			continue
		}
		item := &Item{Pos: r.pos(node.Pos()), Value: r.value(node.Val), Assigned: node.Assign.IsValid()}
		for _, key := range node.Keys {
			label, _ := r.literal(key.Token).(string)
			item.Labels = append(item.Labels, label)
		}
		item.Key, item.Labels = item.Labels[0], item.Labels[1:]
		body = append(body, item)
	}
	return body
}

func (r *hcl1Reader) value(node ast.Node) any {
	switch node := node.(type) {
	case *ast.ObjectType:
		return r.body(node.List)
	case *ast.ListType:
		list := make([]any, len(node.List))
		for i, element := range node.List {
			list[i] = r.value(element)
		}
		return list
	case *ast.LiteralType:
		return r.literal(node.Token)
	}
	return nil
}

// literal is token.Value without its panics.
func (r *hcl1Reader) literal(t token.Token) (value any) {
	var err error
	switch t.Type {
	case token.NUMBER:
		value, err = strconv.ParseInt(t.Text, 0, 64)
	case token.FLOAT:
		value, err = strconv.ParseFloat(t.Text, 64)
	case token.STRING:
		value, err = hclstrconv.Unquote(t.Text)
	default:
		value = t.Value()
	}
	if err != nil {
		r.problems.Add(r.pos(t.Pos), "%.60s is not a valid number or string", t.Text)
	}
	return value
}
