package compose

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"caravan/internal/spec/syntax"
)

// block is a block of the job file, and the place in the project that it stands for.
type block struct {
	header, comment string
	at              syntax.Pos
	attributes      []string
	blocks          []*block
	// optional blocks are left out while they are empty.
	optional bool
	// interpolated says that a node would fill in a ${...} in its texts, and takes $${ for a literal one.
	interpolated bool
}

// expression is written as it is.
type expression string

func (b *block) add(kind string, labels ...string) *block {
	inner := &block{header: kind, at: b.at, interpolated: b.interpolated}
	for _, label := range labels {
		inner.header += " " + quote(label)
	}
	b.blocks = append(b.blocks, inner)
	return inner
}

// part returns the one block of a kind, which is written only if it gets any content.
func (b *block) part(kind string) *block {
	if at := slices.IndexFunc(b.blocks, func(inner *block) bool { return inner.header == kind }); at >= 0 {
		return b.blocks[at]
	}
	inner := b.add(kind)
	inner.optional = true
	return inner
}

// set writes a value unless it is empty.
func (b *block) set(key string, value any) *block {
	v := reflect.ValueOf(value)
	if v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
		return b
	}
	return b.put(key, value)
}

func (b *block) put(key string, value any) *block {
	b.attributes = append(b.attributes, key+" = "+b.spell(value))
	return b
}

func (b *block) spell(value any) string {
	switch v := value.(type) {
	case string:
		if b.interpolated {
			v = strings.ReplaceAll(v, "${", "$${")
		}
		return quote(v)
	case time.Duration:
		return quote(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(v.String()))
	case []string:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = b.spell(item)
		}
		if line := strings.Join(items, ", "); len(line) <= 90 {
			return "[" + line + "]"
		}
		return "[\n" + strings.Join(items, ",\n") + ",\n]"
	case map[string]string:
		text := "{\n"
		for _, key := range slices.Sorted(maps.Keys(v)) {
			name := key
			if !isBareKey(key) {
				name = b.spell(key)
			}
			text += name + " = " + b.spell(v[key]) + "\n"
		}
		return text + "}"
	}
	return fmt.Sprint(value)
}

func isBareKey(key string) bool {
	return hclsyntax.ValidIdentifier(key) && !slices.Contains([]string{"for", "null", "true", "false"}, key)
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// lines spells a file's text as a heredoc, if that gives it back exactly.
func lines(text string) expression {
	unseen := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	if !strings.HasSuffix(text, "\n") || strings.ContainsFunc(text, unseen) || strings.Contains(text, "EOT") {
		return expression(quote(text))
	}
	return expression("<<EOT\n" + strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text) + "EOT")
}

func (b *block) empty() bool {
	return len(b.attributes) == 0 && !slices.ContainsFunc(b.blocks, func(inner *block) bool { return !inner.optional || !inner.empty() })
}

// render returns the text, and the origin of each of its lines.
func (b *block) render() (text []byte, origins []syntax.Pos) {
	var out bytes.Buffer
	var write func(b *block)
	write = func(b *block) {
		line := func(text string) {
			out.WriteString(text + "\n")
			origins = append(origins, slices.Repeat([]syntax.Pos{b.at}, 1+strings.Count(text, "\n"))...)
		}
		for comment := range strings.Lines(b.comment) {
			line("# " + strings.TrimSpace(comment))
		}
		line(b.header + " {")
		for _, attribute := range b.attributes {
			line(attribute)
		}
		first := len(b.attributes) == 0
		for _, inner := range b.blocks {
			if inner.optional && inner.empty() {
				continue
			}
			if !first {
				line("")
			}
			first = false
			write(inner)
		}
		line("}")
	}
	write(b)
	return hclwrite.Format(out.Bytes()), origins
}
