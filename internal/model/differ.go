package model

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// What a difference does to allocations.
const (
	AnnotationCreate  = "forces create"
	AnnotationDestroy = "forces destroy"
	AnnotationInPlace = "forces in-place update"
	AnnotationReplace = "forces create/destroy update"
)

// DiffJobs compares two versions of a job; either may be nil. With contextual,
// an edited block also lists its unchanged fields.
func DiffJobs(from, to *Job, contextual bool) *JobDiff {
	d := differ{contextual}
	diff := &JobDiff{ID: Val(cmp.Or(to, from)).ID}
	diff.Fields, diff.Objects = d.members(blockOf(from), blockOf(to), false, "ID", "TaskGroups", "Update", "Payload")
	changed := len(diff.Fields)+len(diff.Objects) > 0
	for _, name := range namesIn(func(g *TaskGroup) string { return g.Name }, Val(from).TaskGroups, Val(to).TaskGroups) {
		group := d.group(name, from.Group(name), to.Group(name))
		changed = changed || group.Type != DiffNone
		diff.TaskGroups = append(diff.TaskGroups, group)
	}
	diff.Type = diffType(from != nil, to != nil, changed)
	return diff
}

type differ struct{ contextual bool }

func (d differ) group(name string, from, to *TaskGroup) *TaskGroupDiff {
	diff := &TaskGroupDiff{Name: name}
	diff.Fields, diff.Objects = d.members(blockOf(from), blockOf(to), false, "Name", "Tasks")
	for _, field := range diff.Fields {
		if field.Name != "Count" {
			continue
		}
		if before, after := Val(Val(from).Count), Val(Val(to).Count); after > before {
			field.Annotations = []string{AnnotationCreate}
		} else if after < before {
			field.Annotations = []string{AnnotationDestroy}
		}
	}
	changed := len(diff.Fields)+len(diff.Objects) > 0
	for _, name := range namesIn(func(t *Task) string { return t.Name }, Val(from).Tasks, Val(to).Tasks) {
		task := d.task(name, from.Task(name), to.Task(name), from != nil && to != nil)
		changed = changed || task.Type != DiffNone
		diff.Tasks = append(diff.Tasks, task)
	}
	diff.Type = diffType(from != nil, to != nil, changed)
	return diff
}

func (d differ) task(name string, from, to *Task, groupStays bool) *TaskDiff {
	diff := &TaskDiff{Name: name}
	diff.Fields, diff.Objects = d.members(blockOf(from), blockOf(to), false, "Name")
	diff.Type = diffType(from != nil, to != nil, len(diff.Fields)+len(diff.Objects) > 0)
	switch {
	case diff.Type == DiffNone:
	case !groupStays && from == nil:
		diff.Annotations = []string{AnnotationCreate}
	case !groupStays:
		diff.Annotations = []string{AnnotationDestroy}
	case replaces(reflect.ValueOf(from), reflect.ValueOf(to)):
		diff.Annotations = []string{AnnotationReplace}
	default:
		diff.Annotations = []string{AnnotationInPlace}
	}
	return diff
}

// members compares two structs field by field. An invalid value is an absent block.
func (d differ) members(a, b reflect.Value, context bool, skip ...string) ([]*FieldDiff, []*ObjectDiff) {
	present := either(a, b)
	if !present.IsValid() {
		return nil, nil
	}
	before, after := map[string]string{}, map[string]string{}
	var objects []*ObjectDiff
	for _, f := range shapeOf(present.Type()) {
		if f.change == changeServer || slices.Contains(skip, f.name) {
			continue
		}
		x, y := fieldOf(a, f.index), fieldOf(b, f.index)
		switch t := present.Field(f.index).Type(); {
		case f.format > 1 && isUnset(x) && isUnset(y): // a key that Nomad lacks shows only where it is used
		case isBlock(t):
			objects = append(objects, d.object(blockName(f.name), reflect.Indirect(x), reflect.Indirect(y))...)
		case (t.Kind() == reflect.Slice || t.Kind() == reflect.Map) && isBlock(t.Elem()):
			objects = append(objects, d.objects(blockName(f.name), blocksIn(x), blocksIn(y))...)
		case t.Kind() == reflect.Slice || t.Kind() == reflect.Map && t.Elem().Kind() != reflect.String:
			objects = append(objects, d.collection(f.name, x, y)...)
		default:
			flatten(f.name, x, before)
			flatten(f.name, y, after)
		}
	}
	return diffFields(before, after, context), objects
}

func isUnset(v reflect.Value) bool { return !v.IsValid() || v.IsZero() }

// object gives no diff for equal blocks, and otherwise one.
func (d differ) object(name string, a, b reflect.Value) []*ObjectDiff {
	if a.IsValid() == b.IsValid() && (!a.IsValid() || equalValues(a, b)) {
		return nil
	}
	diff := &ObjectDiff{Type: diffType(a.IsValid(), b.IsValid(), true), Name: name}
	diff.Fields, diff.Objects = d.members(a, b, d.contextual)
	return []*ObjectDiff{diff}
}

// objects sets equal blocks aside, then pairs the rest by what identifies them.
func (d differ) objects(name string, from, to []reflect.Value) []*ObjectDiff {
	unchanged := indexBlocks(to, contentKey)
	from = slices.DeleteFunc(from, func(a reflect.Value) bool { return unchanged.take(a, equalValues).IsValid() })
	edited := indexBlocks(unchanged.left(), identityKey)
	var diffs []*ObjectDiff
	for _, a := range from {
		diffs = append(diffs, d.object(name, a, edited.take(a, func(_, _ reflect.Value) bool { return true }))...)
	}
	for _, b := range edited.left() {
		diffs = append(diffs, d.object(name, reflect.Value{}, b)...)
	}
	return diffs
}

// collection compares a free-form map, or a list of plain values.
func (d differ) collection(name string, a, b reflect.Value) []*ObjectDiff {
	hasA, hasB := a.IsValid() && a.Len() > 0, b.IsValid() && b.Len() > 0
	if hasA == hasB && (!hasA || equalValues(a, b)) {
		return nil
	}
	diff := &ObjectDiff{Type: diffType(hasA, hasB, true), Name: name}
	before, after := map[string]string{}, map[string]string{}
	flatten("", a, before)
	flatten("", b, after)
	if either(a, b).Kind() == reflect.Map {
		diff.Fields = diffFields(before, after, d.contextual)
		return []*ObjectDiff{diff}
	}
	// Members of a list are shown as added or deleted, unless only their order changed.
	diff.Fields = diffFields(valueSet(before), valueSet(after), false)
	if len(diff.Fields) == 0 {
		diff.Fields = diffFields(before, after, false)
	} else if d.contextual {
		diff.Fields = diffFields(valueSet(before), valueSet(after), true)
	}
	for _, field := range diff.Fields {
		field.Name = name
	}
	return []*ObjectDiff{diff}
}

func valueSet(flat map[string]string) map[string]string {
	set := map[string]string{}
	for _, value := range flat {
		set[value] = value
	}
	return set
}

func diffFields(before, after map[string]string, context bool) []*FieldDiff {
	both := maps.Clone(before)
	maps.Copy(both, after)
	var fields []*FieldDiff
	for _, name := range slices.Sorted(maps.Keys(both)) {
		field := &FieldDiff{Type: DiffNone, Name: name, Old: before[name], New: after[name]}
		if field.Old != field.New {
			field.Type = diffType(field.Old != "", field.New != "", true)
		}
		if context || field.Type != DiffNone {
			fields = append(fields, field)
		}
	}
	return fields
}

// flatten writes each plain value in v under a name such as Meta[key] or args[0].
func flatten(name string, v reflect.Value, into map[string]string) {
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		flatten(name, v.Elem(), into)
	case reflect.Slice:
		for i := range v.Len() {
			flatten(fmt.Sprintf("%s[%d]", name, i), v.Index(i), into)
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			if name == "" {
				flatten(fmt.Sprint(key), item, into)
			} else {
				flatten(fmt.Sprintf("%s[%v]", name, key), item, into)
			}
		}
	case reflect.Int64: // durations too, which Nomad shows in nanoseconds
		into[name] = strconv.FormatInt(v.Int(), 10)
	case reflect.Float64:
		into[name] = strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		into[name] = fmt.Sprint(v)
	}
}

// blockName gives the name that Nomad's diffs use for a field's blocks.
func blockName(field string) string {
	switch field {
	case "ReservedPorts":
		return "Static Port"
	case "DynamicPorts":
		return "Dynamic Port"
	case "Connect", "Upstreams":
		return "Consul" + field
	case "DNS", "Resources", "Weights":
		return field
	}
	if stem, ok := strings.CutSuffix(field, "ies"); ok {
		return stem + "y"
	}
	return strings.TrimSuffix(field, "s")
}

func diffType(before, after, changed bool) string {
	switch {
	case after && !before:
		return DiffAdded
	case before && !after:
		return DiffDeleted
	case changed:
		return DiffEdited
	}
	return DiffNone
}

func isBlock(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

func blockOf[T any](p *T) reflect.Value { return reflect.ValueOf(p).Elem() }

func either(a, b reflect.Value) reflect.Value {
	if a.IsValid() {
		return a
	}
	return b
}

func fieldOf(block reflect.Value, index int) reflect.Value {
	if !block.IsValid() {
		return block
	}
	return block.Field(index)
}

func blocksIn(v reflect.Value) []reflect.Value {
	var blocks []reflect.Value
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			blocks = append(blocks, reflect.Indirect(v.Index(i)))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			blocks = append(blocks, reflect.Indirect(v.MapIndex(key)))
		}
	}
	return blocks
}

func namesIn[T any](name func(T) string, lists ...[]T) []string {
	var names []string
	for _, item := range slices.Concat(lists...) {
		names = append(names, name(item))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
