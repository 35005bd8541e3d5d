package render

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
	"time"
)

// Parse reads a template, and rewrites it so that every output, assignment and
// turn of a loop passes a guard. The library offers no other way to stop one.
// Each action keeps its line.
func Parse(source, left, right string) (*Template, error) {
	trees, tree := map[string]*parse.Tree{}, parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, left, right, trees); err != nil {
		return nil, explain("parse: "+err.Error(), false)
	}
	w := &rewriter{source: source, line: 1}
	w.action(0, "_step")
	w.list(tree.Root)
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		if name != "" {
			w.action(0, "define "+strconv.Quote(name))
			w.action(0, "_enter")
			w.list(trees[name].Root)
			w.action(0, "_leave")
			w.action(0, "end")
		}
	}
	return &Template{Source: source, guarded: w.out.String(), texts: w.texts}, nil
}

type rewriter struct {
	source  string
	out     strings.Builder
	texts   []string
	line    int // of out
	scanned int // how much of source has been looked at
	newline int // line breaks in that part
}

// action writes an action on the line that a position of the source has, or a later one.
func (w *rewriter) action(at parse.Pos, text string) {
	if int(at) > w.scanned {
		w.newline, w.scanned = w.newline+strings.Count(w.source[w.scanned:at], "\n"), int(at)
	}
	behind := max(0, w.newline+1-w.line)
	w.out.WriteString("{{" + strings.Repeat("\n", behind) + " " + text + " }}")
	w.line += behind + strings.Count(text, "\n")
}

func (w *rewriter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			w.action(0, "_text "+strconv.Itoa(len(w.texts)))
			w.texts = append(w.texts, string(n.Text))
		case *parse.ActionNode:
			if len(n.Pipe.Decl) > 0 {
				w.action(n.Pos, n.Pipe.String()+" | _keep")
			} else {
				w.action(n.Pos, n.Pipe.String()+" | _emit")
			}
		case *parse.IfNode:
			w.branch("if", &n.BranchNode)
		case *parse.WithNode:
			w.branch("with", &n.BranchNode)
		case *parse.RangeNode:
			w.branch("range", &n.BranchNode)
		case *parse.TemplateNode:
			call := "template " + strconv.Quote(n.Name)
			if n.Pipe != nil {
				call += " " + n.Pipe.String() + " | _keep"
			}
			w.action(n.Pos, call)
		case *parse.BreakNode:
			w.action(n.Pos, "break")
		case *parse.ContinueNode:
			w.action(n.Pos, "continue")
		}
	}
}

func (w *rewriter) branch(keyword string, n *parse.BranchNode) {
	if w.action(n.Pos, keyword+" "+n.Pipe.String()); keyword == "range" {
		w.action(0, "_step")
	}
	if w.list(n.List); n.ElseList != nil {
		w.action(0, "else")
		w.list(n.ElseList)
	}
	w.action(0, "end")
}

// guard counts what one rendering uses.
type guard struct {
	texts    []string
	deadline time.Time
	output   int
	depth    int
	exceeded error
}

// maxItems bounds the lists that a template can make from a number.
const maxItems = 1 << 20

func (g *guard) spend(size int) error {
	if g.output += size; g.output > MaxOutput {
		g.exceeded = fmt.Errorf("its output is over the limit of %d MiB", MaxOutput>>20)
	} else if time.Now().After(g.deadline) {
		g.exceeded = fmt.Errorf("it renders for longer than the limit of %s", MaxTime)
	}
	return g.exceeded
}

// fits refuses a value, of count parts of a size, before it is made.
func (g *guard) fits(count, size int) error {
	if count > 0 && size > MaxOutput/count {
		g.exceeded = fmt.Errorf("it makes a value over the limit of %d MiB", MaxOutput>>20)
	}
	return g.spend(0)
}

// enter bounds the calls between templates, which through executeTemplate could overflow the stack.
func (g *guard) enter() (string, error) {
	if g.depth++; g.depth > 200 {
		g.exceeded = errors.New("its templates call each other too deep")
	}
	return "", g.spend(0)
}

func sizeOf(v reflect.Value) int {
	for v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice, reflect.Map:
		return v.Len() * (MaxOutput / maxItems)
	}
	return 0
}

func (g *guard) functions() template.FuncMap {
	indent := func(pad string) func(int, string) (string, error) {
		return func(spaces int, text string) (string, error) {
			if err := g.fits(strings.Count(text, "\n")+1, spaces); err != nil {
				return "", err
			}
			margin := strings.Repeat(" ", spaces)
			return pad + margin + strings.ReplaceAll(text, "\n", "\n"+margin), nil
		}
	}
	return template.FuncMap{
		"_step":  func() (string, error) { return "", g.spend(0) },
		"_enter": g.enter,
		"_leave": func() string { g.depth--; return "" },
		"_text":  func(i int) (string, error) { return g.texts[i], g.spend(len(g.texts[i])) },
		"_keep":  func(v reflect.Value) (reflect.Value, error) { return v, g.fits(1, sizeOf(v)) },
		"_emit":  func(v reflect.Value) (reflect.Value, error) { return v, g.spend(len(fmt.Sprint(v))) },

		// These can make much from little in one call.
		"loop": g.loop, "indent": g.indent, "replaceAll": g.replace, "regexReplaceAll": g.regexReplace,
		"sprig_replace": g.replace, "sprig_indent": indent(""), "sprig_nindent": indent("\n"),
		"sprig_regexReplaceAll": func(pattern, text, with string) (string, error) { return g.regexReplace(pattern, with, text) },
		"sprig_repeat": func(count int, text string) (string, error) {
			if err := g.fits(count, len(text)); err != nil {
				return "", err
			}
			return strings.Repeat(text, count), nil
		},
		"sprig_until":     func(count int) ([]int, error) { return g.steps(0, count, direction(0, count)) },
		"sprig_untilStep": g.steps,
		"sprig_seq":       g.sequence,
	}
}

func (g *guard) replace(old, with, text string) (string, error) {
	if err := g.fits(strings.Count(text, old), len(with)); err != nil {
		return "", err
	}
	return strings.ReplaceAll(text, old, with), nil
}

func (g *guard) regexReplace(pattern, with, text string) (string, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return "", err
	}
	matches := len(compiled.FindAllStringIndex(text, maxItems))
	if g.fits(matches, len(with)) != nil || g.fits(strings.Count(with, "$"), len(text)) != nil {
		return "", g.exceeded
	}
	return compiled.ReplaceAllString(text, with), nil
}

// indent leaves empty lines empty, unlike sprig's.
func (g *guard) indent(spaces int, text string) (string, error) {
	if spaces < 0 {
		return "", Refuse("indent value must be a positive integer")
	}
	if err := g.fits(strings.Count(text, "\n")+1, spaces); err != nil {
		return "", err
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString(strings.Repeat(" ", spaces))
		}
		out.WriteString(line)
	}
	return out.String(), nil
}

func direction(from, to int) int {
	if to < from {
		return -1
	}
	return 1
}

func (g *guard) steps(from, to, step int) ([]int, error) {
	list := []int{}
	for i := from; step > 0 && i < to || step < 0 && i > to; i += step {
		if list = append(list, i); len(list) > maxItems {
			return nil, g.fits(1, MaxOutput+1)
		}
	}
	return list, nil
}

// sequence counts as the seq command does: to LAST, FIRST to LAST, or FIRST by STEP to LAST.
func (g *guard) sequence(numbers ...int) (string, error) {
	if len(numbers) == 0 || len(numbers) > 3 {
		return "", nil
	}
	first, last := 1, numbers[len(numbers)-1]
	if len(numbers) > 1 {
		first = numbers[0]
	}
	step := direction(first, last)
	if len(numbers) == 3 {
		step = numbers[1]
	}
	list, err := g.steps(first, last+direction(first, last), step)
	return strings.Trim(fmt.Sprint(list), "[]"), err
}

// loop gives the numbers up to, and without, its last argument. The library's leaves a goroutine behind when stopped.
func (g *guard) loop(bounds ...any) ([]int64, error) {
	if len(bounds) == 1 {
		bounds = []any{0, bounds[0]}
	}
	if len(bounds) != 2 {
		return nil, Refuse("loop takes one or two numbers")
	}
	from, errFrom := strconv.Atoi(fmt.Sprint(bounds[0]))
	to, errTo := strconv.Atoi(fmt.Sprint(bounds[1]))
	if errFrom != nil || errTo != nil {
		return nil, Refuse("loop takes whole numbers")
	}
	steps, err := g.steps(from, to, 1)
	numbers := make([]int64, len(steps))
	for i, step := range steps {
		numbers[i] = int64(step)
	}
	return numbers, err
}
