package syntax

import (
	"encoding/base64"
	"reflect"
	"strings"
)

// Decoder fills structs from a tree, by their hcl tags. It is as loose as
// Nomad's files are: a block may be written as an object or a list of objects,
// and a number or boolean in quotes.
//
// The tag ",label" marks the field that takes a block's label, alias:"name" gives a key a second name, and
// merge:"append" marks a list to which a later setting adds.
type Decoder struct {
	// GoNames also accepts a field's Go name, in any case, and nanoseconds for a duration.
	GoNames bool
	// Overlay lets a block be given again, to change what it said before.
	Overlay bool
	// LoneItems lets one value stand for a list of it, as HCL1 does.
	LoneItems bool
	// Placeholders lets a text with "${" stand for a number or boolean, which is then left zero.
	Placeholders bool
	// Special, if set, sees each item first, with a pointer to the struct it is in.
	// It reports whether it has dealt with the item.
	Special func(item *Item, into any) bool
	// Unknown, if set, is asked in the same way about keys that match no field.
	Unknown func(item *Item, into any) bool
	// Root is a pointer to the outermost struct, in which a misplaced key's home is sought.
	Root any
	// RootName names the block that fills Root, if that is not the file itself.
	RootName string

	// Blocks maps a pointer to each struct or map that was filled to the block that filled it.
	Blocks map[any]*Item
	// AssignedBlocks counts the structs that were written with an equals sign.
	AssignedBlocks int
	Problems       Problems
}

// Decode fills the struct that into points to.
func (d *Decoder) Decode(body Body, into any) {
	if d.Root == nil {
		d.Root = into
	}
	d.fields("", body, reflect.ValueOf(into).Elem())
}

// Value reads one item into what into points to, whatever its type.
func (d *Decoder) Value(item *Item, into any) { d.value(item, reflect.ValueOf(into).Elem()) }

func (d *Decoder) fields(block string, body Body, into reflect.Value) {
	schema, pointer := schemaOf(into.Type()), into.Addr().Interface()
	for _, item := range body {
		if d.Special != nil && d.Special(item, pointer) {
			continue
		}
		field, known := schema.byKey[item.Key]
		if !known && d.GoNames {
			field, known = schema.byGoName[strings.ToLower(item.Key)]
		}
		if !known {
			if d.Unknown == nil || !d.Unknown(item, pointer) {
				d.Problems.Add(item.Pos, "%s", d.DescribeUnknown(block, item, pointer))
			}
			continue
		}
		target := into.Field(field.Index[0])
		if target.Kind() == reflect.Slice && !isStruct(target.Type().Elem()) && field.Tag.Get("merge") != "append" && item.Value != nil {
			target.SetZero()
		}
		d.value(item, target)
	}
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

func (d *Decoder) value(item *Item, into reflect.Value) {
	switch t := into.Type(); {
	case item.Value == nil:
	case isStruct(t):
		for _, block := range d.blocks(item, t) {
			if !d.Overlay && d.Blocks[address(into)] != nil {
				d.Problems.Add(block.Pos, "only one %s block is allowed here; the first is on line %d",
					item.Key, d.Blocks[address(into)].Line)
				continue
			}
			d.block(block, into)
		}
	case t.Kind() == reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		d.value(item, into.Elem())
	case t.Kind() == reflect.Map:
		d.mapping(item, into)
	case t.Kind() == reflect.Slice && isStruct(t.Elem()):
		d.blockList(item, into)
	case t.Kind() == reflect.Slice:
		d.list(item, into)
	case t.Kind() == reflect.Interface:
		into.Set(reflect.ValueOf(Plain(item.Value)))
	default:
		if err := d.scalar(item.Value, into); err != nil {
			d.Problems.Add(item.Pos, "%s %v", item.Key, err)
		}
	}
}

// address returns a pointer to a struct, given the struct or a pointer to it.
func address(v reflect.Value) any {
	if v.Kind() == reflect.Pointer {
		return v.Interface()
	}
	return v.Addr().Interface()
}

// blocks returns the blocks that an item gives for a struct type or a map.
func (d *Decoder) blocks(item *Item, t reflect.Type) []*Item {
	blocks, ok := item.Blocks()
	if isStruct(t) && item.Assigned {
		d.AssignedBlocks++
	}
	if isStruct(t) && schemaOf(t).label >= 0 && !d.GoNames {
		blocks, ok = item.Labelled()
	}
	if !ok {
		d.Problems.Add(item.Pos, "%s must be a block, such as %s { ... }, not %s", item.Key, item.Key, describe(item.Value))
	}
	return blocks
}

func (d *Decoder) block(item *Item, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		into = into.Elem()
	}
	switch schema := schemaOf(into.Type()); {
	case len(item.Labels) > 0 && schema.label < 0:
		d.Problems.Add(item.Pos, "a %s block takes no label, but has %q", item.Key, item.Labels[0])
	case len(item.Labels) > 1:
		d.Problems.Add(item.Pos, "a %s block takes one label, but has %d", item.Key, len(item.Labels))
	case len(item.Labels) == 1:
		into.Field(schema.label).SetString(item.Labels[0])
	case schema.label >= 0 && !schema.labelOptional && !d.GoNames:
		d.Problems.Add(item.Pos, `a %s block needs a label, as in %s "name" { ... }`, item.Key, item.Key)
	}
	d.place(into, item)
	d.fields(item.Key, item.Body(), into)
}

func (d *Decoder) place(v reflect.Value, item *Item) {
	if d.Blocks == nil {
		d.Blocks = map[any]*Item{}
	}
	if v.Type().Size() > 0 { // values of no size share one address
		d.Blocks[address(v)] = item
	}
}

func (d *Decoder) blockList(item *Item, into reflect.Value) {
	t := into.Type().Elem()
	for _, block := range d.blocks(item, t) {
		if label := schemaOf(t).label; d.Overlay && label >= 0 && len(block.Labels) == 1 {
			for i := range into.Len() {
				if reflect.Indirect(into.Index(i)).Field(label).String() == block.Labels[0] {
					into.Set(reflect.AppendSlice(into.Slice(0, i), into.Slice(i+1, into.Len())))
					break
				}
			}
		}
		element := reflect.New(t).Elem()
		d.block(block, element)
		into.Set(reflect.Append(into, element))
	}
}

func (d *Decoder) list(item *Item, into reflect.Value) {
	if text, isText := item.Value.(string); isText && into.Type().Elem().Kind() == reflect.Uint8 {
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			d.Problems.Add(item.Pos, "%s must be base64", item.Key)
		}
		into.SetBytes(data)
		return
	}
	elements, isList := item.Value.([]any)
	if _, isScalar := Text(item.Value); isScalar && d.LoneItems {
		elements, isList = []any{item.Value}, true
	}
	if !isList {
		d.Problems.Add(item.Pos, `%s must be a list, such as ["a", "b"], not %s`, item.Key, describe(item.Value))
		return
	}
	if into.IsNil() {
		into.Set(reflect.MakeSlice(into.Type(), 0, len(elements)))
	}
	for _, value := range elements {
		element := reflect.New(into.Type().Elem()).Elem()
		d.value(item.With("each item of "+item.Key, value), element)
		into.Set(reflect.Append(into, element))
	}
}

func (d *Decoder) mapping(item *Item, into reflect.Value) {
	if into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	d.place(into, item)
	t := into.Type().Elem()
	set := func(key string, value reflect.Value) { into.SetMapIndex(reflect.ValueOf(key), value) }
	if isStruct(t) && !d.GoNames {
		for _, block := range d.blocks(item, t) {
			element, name := reflect.New(t).Elem(), strings.Join(block.Labels, " ")
			if into.MapIndex(reflect.ValueOf(name)).IsValid() && !d.Overlay {
				d.Problems.Add(block.Pos, "there is already a %s named %q", item.Key, name)
			}
			d.block(block, element)
			set(name, element)
		}
		return
	}
	for _, block := range d.blocks(item, into.Type()) {
		if len(block.Labels) > 0 {
			d.Problems.Add(item.Pos, "a %s block takes no label, but has %q", item.Key, block.Labels[0])
		}
		if t.Kind() == reflect.Interface {
			for key, value := range Plain(block.Value).(map[string]any) {
				set(key, reflect.ValueOf(&value).Elem())
			}
			continue
		}
		for _, entry := range block.Body() {
			element := reflect.New(t).Elem()
			d.value(entry, element)
			if !isStruct(t) || !element.IsZero() {
				set(entry.Key, element)
			}
		}
	}
}
