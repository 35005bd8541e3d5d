package render

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	consultemplate "github.com/hashicorp/consul-template/template"
)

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

// maxDepth bounds the nesting of values, and of calls between templates.
const maxDepth = 200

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
	if g.depth++; g.depth > maxDepth {
		g.exceeded = errors.New("its templates call each other too deep")
	}
	return "", g.spend(0)
}

// weigh refuses a value that is too large once written out. Lists and maps may
// share their parts, or hold themselves, which would overflow the stack of a printer.
func (g *guard) weigh(v reflect.Value) error {
	if !v.IsValid() {
		return g.spend(0)
	}
	return g.fits(1, g.addSize(0, v.Interface(), 0))
}

// addSize stops at the limit. Only a template's own lists and maps can share parts, so others count by their length.
func (g *guard) addSize(size int, value any, depth int) int {
	const perItem = MaxOutput / maxItems
	if depth > maxDepth {
		g.exceeded = errors.New("it makes a value that holds itself, or is nested too deep")
	}
	if size > MaxOutput || g.exceeded != nil {
		return size
	}
	switch v := value.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size = g.addSize(size+perItem, item, depth+1)
		}
	case [][]any:
		for _, item := range v {
			size = g.addSize(size+perItem, item, depth+1)
		}
	case map[string]any:
		for key, item := range v {
			size = g.addSize(size+perItem+len(key), item, depth+1)
		}
	default:
		if other := reflect.ValueOf(value); other.Kind() == reflect.Slice || other.Kind() == reflect.Map {
			size += other.Len() * perItem
		}
	}
	return size
}

// scratch is the library's, but for letting a map hold itself unnoticed.
type scratch struct {
	*consultemplate.Scratch
	guard *guard
}

func (s scratch) MapSet(name, key string, value any) (string, error) {
	return s.set(s.Scratch.MapSet, name, key, value)
}

func (s scratch) MapSetX(name, key string, value any) (string, error) {
	return s.set(s.Scratch.MapSetX, name, key, value)
}

func (s scratch) set(into func(name, key string, value any) (string, error), name, key string, value any) (string, error) {
	if _, err := into(name, key, value); err != nil {
		return "", err
	}
	return "", s.guard.weigh(reflect.ValueOf(value))
}

func (g *guard) functions() template.FuncMap {
	indent := func(lead string) func(int, string) (string, error) {
		return func(spaces int, text string) (string, error) {
			if err := g.fits(strings.Count(text, "\n")+1, spaces); err != nil {
				return "", err
			}
			margin := strings.Repeat(" ", spaces)
			return lead + margin + strings.ReplaceAll(text, "\n", "\n"+margin), nil
		}
	}
	pad := scratch{new(consultemplate.Scratch), g}
	return template.FuncMap{
		"_step":   func() (string, error) { return "", g.spend(0) },
		"_enter":  g.enter,
		"_leave":  func() string { g.depth--; return "" },
		"_text":   func(i int) (string, error) { return g.texts[i], g.spend(len(g.texts[i])) },
		keep:      func(v reflect.Value) (reflect.Value, error) { return v, g.weigh(v) },
		"_emit":   g.emit,
		"scratch": func() scratch { return pad },

		// These can make much from little in one call.
		"loop": g.loop, "indent": g.indent, "replaceAll": g.replace, "regexReplaceAll": g.regexReplace,
		"sprig_replace": g.replace, "sprig_indent": indent(""), "sprig_nindent": indent("\n"),
		"sprig_regexReplaceAll":        func(pattern, text, with string) (string, error) { return g.regexReplace(pattern, with, text) },
		"sprig_mustRegexReplaceAll":    func(pattern, text, with string) (string, error) { return g.regexReplace(pattern, with, text) },
		"sprig_regexReplaceAllLiteral": g.regexReplaceLiteral, "sprig_mustRegexReplaceAllLiteral": g.regexReplaceLiteral,
		"printf": g.printf, "join": g.join, "sprig_join": g.joinAny, "sprig_wrapWith": g.wrapWith,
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

func (g *guard) emit(v reflect.Value) (reflect.Value, error) {
	if err := g.weigh(v); err != nil {
		return v, err
	}
	return v, g.spend(len(fmt.Sprint(v)))
}

// repeats matches the verbs that can make much from little: those with a width, or that name their argument.
var repeats = regexp.MustCompile(`%[^a-zA-Z%]*(\[|\*|\d{4})`)

func (g *guard) printf(format string, args ...any) (string, error) {
	const widest = 1e6 // fmt allows no more
	if count := len(repeats.FindAllStringIndex(format, maxItems)); count > 0 {
		size := len(fmt.Sprint(args...))
		if strings.Contains(format, "*") || wide.MatchString(format) {
			size += widest
		}
		if err := g.fits(count, size); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf(format, args...), nil
}

var wide = regexp.MustCompile(`%[^a-zA-Z%]*\d{4}`)

func (g *guard) join(separator string, parts []string) (string, error) {
	if err := g.fits(len(parts), len(separator)); err != nil {
		return "", err
	}
	return strings.Join(parts, separator), nil
}

var sprigFunctions = sync.OnceValue(sprig.HermeticTxtFuncMap)

func (g *guard) joinAny(separator string, list any) (string, error) {
	if v := reflect.ValueOf(list); v.Kind() == reflect.Slice && g.fits(v.Len(), len(separator)) != nil {
		return "", g.exceeded
	}
	return sprigFunctions()["join"].(func(string, any) string)(separator, list), nil
}

func (g *guard) wrapWith(width int, separator, text string) (string, error) {
	if err := g.fits(len(text)/max(width, 1), len(separator)); err != nil {
		return "", err
	}
	return sprigFunctions()["wrapWith"].(func(int, string, string) string)(width, separator, text), nil
}

func (g *guard) regexReplaceLiteral(pattern, text, with string) (string, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return "", err
	}
	if err := g.fits(len(compiled.FindAllStringIndex(text, maxItems)), len(with)); err != nil {
		return "", err
	}
	return compiled.ReplaceAllLiteralString(text, with), nil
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
