package manual

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

//go:embed sentences
var sentences embed.FS

// Reference is a tree of keys.
type Reference struct {
	*Key
	// Faults names each key that lacks its sentence, and each sentence that has no key.
	Faults []string `json:"-"`
}

// entry is a line of a file of sentences.
type entry struct{ defaultText, sentence string }

// describer builds a Reference from structs with hcl tags.
type describer struct {
	file    string
	entries map[string]entry // by path; each is removed once it is used
	blocks  map[string]bool  // the paths below which there are entries
	// variant names the case in which a block's second value holds the defaults, such as "in batch jobs".
	variant string
	// extras holds, for a struct, another one with the keys that its reader takes although they are no fields.
	extras map[reflect.Type]reflect.Type

	homes   map[reflect.Type]*Key
	waiting []block // those that are described elsewhere, or not at all
	faults  []string
}

// block is a struct at one place. Its values hold the defaults: the usual ones, and then the variant's.
type block struct {
	key    *Key
	values []reflect.Value
}

func newDescriber(file string) *describer {
	d := &describer{file: file, entries: map[string]entry{}, blocks: map[string]bool{}, homes: map[reflect.Type]*Key{}}
	text, err := sentences.ReadFile("sentences/" + file)
	if err != nil {
		d.fault("%v", err)
	}
	for line := range strings.Lines(string(text)) {
		parts := strings.Split(strings.TrimSpace(line), " | ")
		path, e := parts[0], entry{sentence: parts[len(parts)-1]}
		if len(parts) == 3 {
			e.defaultText = parts[1]
		}
		_, repeated := d.entries[path]
		switch {
		case len(parts) < 2 || len(parts) > 3 || !strings.HasSuffix(e.sentence, "."):
			d.fault(`write %q as "path | Sentence." or "path | default | Sentence."`, line)
		case repeated:
			d.fault("%s has two lines; keep one", path)
		}
		d.entries[path] = e
		d.blocks[path[:max(strings.LastIndexByte(path, '.'), 0)]] = true
	}
	return d
}

func (d *describer) fault(format string, args ...any) {
	d.faults = append(d.faults, "internal/spec/manual/sentences/"+d.file+": "+fmt.Sprintf(format, args...))
}

// newKey makes a key with its sentence. One that has no line gets the fallback.
func (d *describer) newKey(parent *Key, name, fallback string) *Key {
	path := strings.TrimPrefix(parent.Path+"."+name, ".")
	e := d.entries[path]
	delete(d.entries, path)
	key := &Key{Name: name, Path: path, Default: e.defaultText, Sentence: cmp.Or(e.sentence, fallback)}
	if key.Sentence == "" {
		d.fault(`add a line "%s | What it does."`, path)
	}
	parent.Keys = append(parent.Keys, key)
	return key
}

// visit describes a block here if its sentences are here.
func (d *describer) visit(b block) {
	if d.blocks[b.key.Path] {
		d.describe(b)
	} else {
		d.waiting = append(d.waiting, b)
	}
}

func (d *describer) describe(b block) {
	t := b.values[0].Type()
	if d.homes[t] == nil {
		d.homes[t] = b.key
	}
	d.addFields(b.key, b.values)
	if extra := d.extras[t]; extra != nil {
		d.addFields(b.key, []reflect.Value{reflect.Zero(extra)})
	}
	slices.SortFunc(b.key.Keys, func(a, b *Key) int { return cmp.Compare(a.Name, b.Name) })
}

func (d *describer) addFields(parent *Key, structs []reflect.Value) {
	for field := range structs[0].Type().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		if name == "" {
			continue
		}
		values := make([]reflect.Value, len(structs))
		for i, value := range structs {
			values[i] = value.Field(field.Index[0])
		}
		d.addField(parent, name, field, values)
	}
}

func (d *describer) addField(parent *Key, name string, field reflect.StructField, values []reflect.Value) {
	fallback := ""
	if field.Tag.Get("ignored") != "" {
		fallback = "Has no effect. It is accepted so that existing jobs load."
	}
	key := d.newKey(parent, name, fallback)
	if alias := field.Tag.Get("alias"); alias != "" {
		key.Sentence += " Also spelled `" + alias + "`."
	}
	key.OnChange = map[string]string{"replace": "replaced", "inplace": "updated in place"}[field.Tag.Get("change")]

	inner, repeats := blockType(field.Type)
	if inner == nil {
		key.Type = typeName(field.Type)
		key.Default = cmp.Or(key.Default, d.defaultOf(values))
		return
	}
	key.Type, key.Repeats, key.Labelled = typeBlock, repeats, labelField(inner) >= 0
	for i := range values {
		values[i] = firstStruct(values[i], inner)
	}
	d.visit(block{key, values})
}

func (d *describer) defaultOf(values []reflect.Value) string {
	usual, other := literal(values[0]), literal(values[len(values)-1])
	if other == usual {
		return usual
	}
	return cmp.Or(usual, "none") + "; " + d.variant + ", " + cmp.Or(other, "none")
}

// finish lets the blocks that have no sentences of their own refer to those that do.
func (d *describer) finish(root *Key) Reference {
	for len(d.waiting) > 0 {
		b := d.waiting[0]
		d.waiting = d.waiting[1:]
		if home := d.homes[b.values[0].Type()]; home != nil {
			b.key.SameAs, b.key.Keys = home.Path, home.Keys
		} else {
			d.describe(b)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(d.entries)) {
		d.fault("there is no key %s; remove its line", path)
	}
	return Reference{root, d.faults}
}
