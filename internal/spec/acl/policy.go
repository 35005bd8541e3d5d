package acl

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/token"

	"caravan/internal/base/suggest"
)

// Limits on a policy's text, well above real use.
const (
	maxPolicyBytes = 1 << 20
	maxPolicyDepth = 64
)

var validLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_*-]{1,128}$`) })

// Policy is a parsed set of rules.
type Policy struct{ rules []rule }

type rule struct {
	kind string
	// name is the rule's label, and path that of a variables or job rule within it.
	name, path   string
	capabilities []Capability
	// word is the rule's "policy", as written.
	word string
}

type parser struct {
	kinds  map[string]ruleKind
	policy Policy
	errs   []error
}

// Parse reads a policy in HCL or JSON. Its error lists every fault, by line.
func Parse(text string) (policy *Policy, err error) {
	if len(text) > maxPolicyBytes {
		return nil, fmt.Errorf("the policy has %d bytes, and the limit is %d: split it", len(text), maxPolicyBytes)
	}
	if tooDeep(text) {
		return nil, fmt.Errorf("the policy nests over %d levels deep", maxPolicyDepth)
	}
	defer func() {
		if r := recover(); r != nil { // the HCL 1 parser panics on some malformed text
			policy, err = nil, fmt.Errorf("the policy is malformed: %v", r)
		}
	}()
	file, err := hcl.Parse(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return nil, err
	}
	p := parser{kinds: ruleKinds()}
	for _, item := range file.Node.(*ast.ObjectList).Items {
		p.block(item)
	}
	if len(p.errs) == 0 && len(p.policy.rules) == 0 {
		return nil, errors.New(`the policy has no rules: add one, such as namespace "default" { policy = "read" }`)
	}
	if len(p.errs) > 0 {
		return nil, errors.Join(p.errs...)
	}
	return &p.policy, nil
}

func tooDeep(text string) bool {
	depth := 0
	for _, c := range []byte(text) {
		switch c {
		case '{', '[':
			depth++
			if depth > maxPolicyDepth {
				return true
			}
		case '}', ']':
			depth = max(0, depth-1)
		}
	}
	return false
}

func (p *parser) fail(at token.Pos, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if at.Line > 0 { // JSON keeps no lines
		message = fmt.Sprintf("line %d: %s", at.Line, message)
	}
	p.errs = append(p.errs, errors.New(message))
}

func (p *parser) unknown(at token.Pos, what, name string, known []string) {
	if nearest := suggest.Nearest(name, known); nearest != "" {
		p.fail(at, "%s %q is not known: did you mean %q?", what, name, nearest)
	} else {
		p.fail(at, "%s %q is not known: use one of %s", what, name, strings.Join(known, ", "))
	}
}

func keyText(key *ast.ObjectKey) string {
	text, _ := key.Token.Value().(string)
	return text
}

// inner returns the items inside an item. "a b { }" is read as "a { b { } }",
// which is also how JSON writes it.
func (p *parser) inner(item *ast.ObjectItem) []*ast.ObjectItem {
	if len(item.Keys) > 1 {
		return []*ast.ObjectItem{{Keys: item.Keys[1:], Val: item.Val}}
	}
	if object, ok := item.Val.(*ast.ObjectType); ok {
		return object.List.Items
	}
	p.fail(item.Pos(), "%s must be a block", keyText(item.Keys[0]))
	return nil
}

func (p *parser) block(item *ast.ObjectItem) {
	name := keyText(item.Keys[0])
	kind, ok := p.kinds[name]
	if name == ruleJob {
		p.fail(item.Pos(), `a job rule belongs inside a namespace rule, as in namespace "default" { job "web-*" { ... } }`)
		return
	}
	if !ok || name == ruleVariables {
		known := slices.DeleteFunc(slices.Sorted(maps.Keys(p.kinds)), func(k string) bool { return k == ruleVariables || k == ruleJob })
		p.unknown(item.Pos(), "the rule", name, known)
		return
	}
	items := p.inner(item)
	unlabelled := len(items) == 0 || slices.ContainsFunc(items, func(i *ast.ObjectItem) bool {
		_, isBlock := i.Val.(*ast.ObjectType)
		return !isBlock || p.isJobRule(i)
	})
	switch {
	case !kind.labelled:
		p.rule(rule{kind: name}, item.Pos(), items)
	case unlabelled && name == ruleNamespace:
		p.rule(rule{kind: name, name: "default"}, item.Pos(), items)
	case unlabelled:
		p.fail(item.Pos(), `%s needs a name, as in %s "*" { ... }`, name, name)
	default:
		for _, labelled := range items {
			label := keyText(labelled.Keys[0])
			if !validLabel().MatchString(label) && !slices.Contains([]string{ruleKey, ruleIntention, ruleSession, ruleService}, name) {
				p.fail(labelled.Pos(), "%s name %q may hold only letters, digits, -, _ and *", name, label)
			}
			if name == ruleService && label != "*" && !strings.Contains(label, "/") {
				label = "default/" + label // so that "web*" does not match the namespace "webshop"
			}
			p.rule(rule{kind: name, name: label}, labelled.Pos(), p.inner(labelled))
		}
	}
}

func (p *parser) rule(r rule, at token.Pos, items []*ast.ObjectItem) {
	kind := p.kinds[r.kind]
	var settings []string
	if kind.policies != nil {
		settings = append(settings, "policy")
	}
	if !kind.fixed {
		settings = append(settings, "capabilities")
	}
	if r.kind == ruleNamespace {
		settings = append(settings, ruleVariables, ruleJob)
	}
	if len(items) == 0 {
		p.fail(at, "the %s rule is empty: give it %s", r.kind, strings.Join(settings, " or "))
	}
	for _, item := range items {
		switch key := keyText(item.Keys[0]); {
		case !slices.Contains(settings, key):
			p.unknown(item.Pos(), "the "+r.kind+" setting", key, settings)
		case key == ruleVariables:
			p.variables(r.name, item)
		case key == ruleJob:
			p.jobs(r.name, item)
		case key == "policy":
			word, capabilities := p.policyWord(r.kind, item.Val)
			r.word, r.capabilities = word, append(r.capabilities, capabilities...)
		default:
			r.capabilities = append(r.capabilities, p.capabilityList(r.kind, item.Val)...)
		}
	}
	for _, c := range r.capabilities {
		r.capabilities = append(r.capabilities, kind.implies[c]...)
	}
	// A block of job rules alone says nothing of the namespace's other jobs, so a looser rule goes on governing them.
	if slices.ContainsFunc(items, func(item *ast.ObjectItem) bool { return keyText(item.Keys[0]) != ruleJob }) {
		p.policy.rules = append(p.policy.rules, r)
	}
}

// isJobRule tells job "web" { policy = ... } from the block of a namespace that is named "job".
func (p *parser) isJobRule(item *ast.ObjectItem) bool {
	return keyText(item.Keys[0]) == ruleJob && len(item.Keys) == 2 && !slices.Contains([]string{ruleVariables, ruleJob}, keyText(item.Keys[1]))
}

func (p *parser) jobs(namespace string, block *ast.ObjectItem) {
	items := p.inner(block)
	for _, labelled := range items {
		_, isBlock := labelled.Val.(*ast.ObjectType)
		name := keyText(labelled.Keys[0])
		if !isBlock || name == "" {
			items = nil
			break
		}
		p.rule(rule{kind: ruleJob, name: namespace, path: name}, labelled.Pos(), p.inner(labelled))
	}
	if len(items) == 0 {
		p.fail(block.Pos(), `job needs a name, as in job "web-*" { ... }`)
	}
}

func (p *parser) variables(namespace string, block *ast.ObjectItem) {
	for _, item := range p.inner(block) {
		if key := keyText(item.Keys[0]); key != "path" {
			p.unknown(item.Pos(), "the variables setting", key, []string{"path"})
			continue
		}
		for _, labelled := range p.inner(item) {
			path := keyText(labelled.Keys[0])
			if path == "" || path[0] == '/' {
				p.fail(labelled.Pos(), "variable path %q can match nothing: write it with no leading slash", path)
			}
			p.rule(rule{kind: ruleVariables, name: namespace, path: path}, labelled.Pos(), p.inner(labelled))
		}
	}
}

func (p *parser) text(node ast.Node) (string, bool) {
	if literal, ok := node.(*ast.LiteralType); ok && literal.Token.Type == token.STRING {
		text, _ := literal.Token.Value().(string)
		return text, true
	}
	p.fail(node.Pos(), "a word in quotes is needed here")
	return "", false
}

func (p *parser) policyWord(kind string, node ast.Node) (string, []Capability) {
	word, ok := p.text(node)
	if word == string(Deny) {
		return word, []Capability{Deny}
	}
	policies := p.kinds[kind].policies
	if ok && word != "" && policies[word] == nil {
		p.unknown(node.Pos(), "the "+kind+" policy", word, append(slices.Sorted(maps.Keys(policies)), string(Deny)))
	}
	return word, policies[word]
}

func (p *parser) capabilityList(kind string, node ast.Node) (found []Capability) {
	list, ok := node.(*ast.ListType)
	if !ok {
		p.fail(node.Pos(), `capabilities must be a list, as in ["deny"]`)
		return nil
	}
	known := p.kinds[kind].capabilities()
	for _, element := range list.List {
		word, ok := p.text(element)
		if kind == ruleJob && !ofJobs(Capability(word)) {
			p.fail(element.Pos(), "%s does not concern single jobs: give it in the namespace rule", word)
		} else if ok && !slices.Contains(known, word) {
			p.unknown(element.Pos(), "the "+kind+" capability", word, known)
		}
		found = append(found, Capability(word))
	}
	return found
}
