package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// files finds where in a project something was written. compose-go keeps no lines.
type files struct {
	all   []*document // the one that wins comes last
	first string
}

type document struct {
	name string
	text []byte
	root yaml.Node
}

func (f *files) add(name string, text []byte) (problems syntax.Problems) {
	doc := &document{name: name, text: text}
	f.all = append(f.all, doc)
	if f.first == "" {
		f.first = name
	}
	if err := yaml.Unmarshal(text, &doc.root); err != nil {
		at, message := syntax.Pos{File: name}, strings.TrimPrefix(err.Error(), "yaml: ")
		if _, err := fmt.Sscanf(message, "line %d:", &at.Line); err == nil {
			_, message, _ = strings.Cut(message, ": ")
		}
		if tabbed := f.search(regexp.MustCompile(`^ *\t`)); tabbed.File == name && tabbed.Line > 0 && tabbed.Line <= at.Line+1 {
			at, message = tabbed, "it is indented with a tab, and YAML takes only spaces"
		}
		problems.Add(at, "this is not YAML: %s", message)
	}
	return problems
}

// addBeneath adds a file that the others win over. compose-go reports what is wrong with it.
func (f *files) addBeneath(path string) {
	if slices.ContainsFunc(f.all, func(doc *document) bool { return doc.name == path }) {
		return
	}
	doc := &document{name: path}
	doc.text, _ = syntax.ReadFile(path)
	_ = yaml.Unmarshal(doc.text, &doc.root)
	f.all = slices.Insert(f.all, 0, doc)
}

func (f *files) quote(problems syntax.Problems) {
	for _, doc := range f.all {
		problems.Quote(doc.name, doc.text)
	}
	problems.ExplainTypography()
}

// at returns the place of a key, or of the nearest above it. In a list, a step is an index, or a text that the item holds.
func (f *files) at(path ...string) syntax.Pos {
	best, depth := f.deepest(path)
	for hops := 0; depth < len(path) && len(path) > 2 && path[0] == "services" && hops < 8; hops++ {
		base := f.extended(path[1])
		if base == "" {
			break
		}
		path = slices.Concat([]string{"services", base}, path[2:])
		if inherited, deeper := f.deepest(path); deeper > depth {
			best, depth = inherited, deeper
		}
	}
	return best
}

func (f *files) deepest(path []string) (best syntax.Pos, depth int) {
	best = syntax.Pos{File: f.first}
	for _, doc := range slices.Backward(f.all) {
		if key, _, reached := doc.follow(path); reached > depth {
			best, depth = syntax.Pos{File: doc.name, Line: key.Line}, reached
		}
	}
	return best, depth
}

func (f *files) extended(service string) string {
	for _, doc := range slices.Backward(f.all) {
		if _, value, reached := doc.follow([]string{"services", service, "extends", "service"}); reached >= 3 {
			return value.Value
		}
	}
	return ""
}

func (d *document) follow(path []string) (key, value *yaml.Node, reached int) {
	if len(d.root.Content) == 0 {
		return nil, nil, 0
	}
	value = d.root.Content[0]
	for _, step := range path {
		nextKey, next := child(value, step, 8)
		if next == nil {
			break
		}
		key, value, reached = nextKey, next, reached+1
	}
	return key, value, reached
}

// child looks through so many aliases and merges.
func child(node *yaml.Node, step string, hops int) (key, value *yaml.Node) {
	switch {
	case hops == 0:
	case node.Kind == yaml.AliasNode:
		return child(node.Alias, step, hops-1)
	case node.Kind == yaml.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
		holds := func(n *yaml.Node) bool { return strings.Contains(n.Value, strings.TrimPrefix(step, "=")) }
		for _, item := range node.Content {
			if holds(item) || slices.ContainsFunc(item.Content, holds) {
				return item, item
			}
		}
	case node.Kind == yaml.MappingNode:
		var merged []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			switch pair[0].Value {
			case step:
				return pair[0], pair[1]
			case "<<":
				merged = append([]*yaml.Node{pair[1]}, pair[1].Content...)
			}
		}
		for _, from := range merged {
			if from.Kind == yaml.AliasNode && value == nil {
				key, value = child(from, step, hops-1)
			}
		}
	}
	return key, value
}

// search returns the first line that matches.
func (f *files) search(pattern *regexp.Regexp) syntax.Pos {
	for _, doc := range slices.Backward(f.all) {
		if line := slices.IndexFunc(strings.Split(string(doc.text), "\n"), pattern.MatchString); line >= 0 {
			return syntax.Pos{File: doc.name, Line: line + 1}
		}
	}
	return syntax.Pos{File: f.first}
}

// explain finds the place that one of compose-go's errors speaks of.
func (f *files) explain(err error) (syntax.Pos, string) {
	message := regexp.MustCompile(`^validating .*?: |^decoding failed[^\n]*\n+|: invalid compose project$`).ReplaceAllString(err.Error(), "")
	if path, known, isUnknown := strings.Cut(message, " is not a known key; there are: "); isUnknown {
		steps := strings.Split(path, ".")
		hint := suggest.Hint(steps[len(steps)-1], strings.Fields(known))
		if len(steps) == 1 && hint == "" {
			hint = `; the services of a Compose file go under "services:"`
		}
		return f.at(steps...), path + " is not a key of Compose" + hint
	}
	find := func(pattern string) []string { return regexp.MustCompile(pattern).FindStringSubmatch(message) }
	if found := find(`service "([^"]+)" (?:depends on|refers to) undefined (\w+) "?([^" ]+)`); found != nil {
		key, cure := found[2]+"s", fmt.Sprintf("; declare it under the top-level %ss", found[2])
		if found[2] == "service" {
			key, cure = "depends_on", "; correct the name, or choose its profile"
		}
		return f.at("services", found[1], key, found[3]), message + cure
	}
	if find(`(?:interval|timeout|period|delay) must be a string`) != nil {
		message += " with a unit, such as 10s"
	} else if find(`cannot override`) != nil {
		message += ": it must be a list, or a mapping, in both files"
	}
	if found := find(`\b(?:services|volumes|networks|secrets|configs)[.\[][\w.\[\]-]+`); found != nil {
		return f.at(strings.FieldsFunc(found[0], func(r rune) bool { return strings.ContainsRune(".[]", r) })...), message
	}
	if found := find(`line (\d+)`); found != nil {
		line, _ := strconv.Atoi(found[1])
		return syntax.Pos{File: f.first, Line: line}, message
	}
	if found := find(`service "([^"]+)"|cycle detected: ([\w.-]+)`); found != nil {
		return f.at("services", found[1]+found[2]), message
	}
	if found := find(`"([^"]+)"|: (\S+)$`); found != nil {
		return f.search(regexp.MustCompile(regexp.QuoteMeta(found[1] + found[2]))), message
	}
	return syntax.Pos{File: f.first}, message
}
