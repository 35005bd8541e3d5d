package syntax

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/base/typecache"
)

// schema is what the tags of a struct type say.
type schema struct {
	byKey, byGoName map[string]reflect.StructField
	label           int  // the index of the field that takes the label, or -1
	labelOptional   bool // the field can be set as an attribute too
}

// schemas caches each struct type's schema.
var schemas typecache.Cache[*schema]

func schemaOf(t reflect.Type) *schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return schemas.Get(t, makeSchema)
}

func makeSchema(t reflect.Type) *schema {
	s := &schema{byKey: map[string]reflect.StructField{}, byGoName: map[string]reflect.StructField{}, label: -1}
	for field := range t.Fields() {
		if !field.IsExported() {
			continue
		}
		s.byGoName[strings.ToLower(field.Name)] = field
		key, option, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		if option == "label" {
			s.label, s.labelOptional = field.Index[0], key != ""
		}
		if key != "" {
			s.byKey[key] = field
		}
		if alias := field.Tag.Get("alias"); alias != "" {
			s.byKey[alias] = field
		}
	}
	return s
}

// Fields returns the fields of a struct by their keys, given a pointer to it. The map must not be changed.
func Fields(block any) map[string]reflect.StructField { return schemaOf(reflect.TypeOf(block)).byKey }

// DescribeUnknown says that a key has no place in a block, and names the nearest right key or place.
func (d *Decoder) DescribeUnknown(block string, item *Item, into any) string {
	message := fmt.Sprintf("unknown key %.64q", item.Key)
	if !item.Assigned {
		message = fmt.Sprintf("unknown block %.64q", item.Key)
	}
	if block != "" {
		message += " in " + block
	}
	if len(d.Problems) >= maxProblems {
		return message
	}
	t := reflect.TypeOf(into)
	keys := slices.Collect(maps.Keys(schemaOf(t).byKey))
	if d.GoNames && item.Key != strings.ToLower(item.Key) {
		keys = nil
		for _, field := range schemaOf(t).byGoName {
			keys = append(keys, field.Name)
		}
	}
	hint := suggest.Hint(item.Key, keys)
	home, found := homeOf(item.Key, t)
	if d.Root != nil && (!found || strings.Contains(home, ">")) {
		if outer, ok := homeOf(item.Key, reflect.TypeOf(d.Root)); ok {
			home, found = strings.Trim(d.RootName+" > "+outer, " >"), true
		}
	}
	home = "in " + home
	if home == "in " {
		home = "at the top level"
	}
	switch {
	case hint != "" && strings.Count(home, ">") > 2: // too far away to be meant
	case found && hint != "":
		return message + hint + " Otherwise it belongs " + home
	case found:
		return message + "; it belongs " + home
	}
	return message + hint
}

// homeOf returns the shallowest block at or under root that has the key, such as "group > network".
func homeOf(key string, root reflect.Type) (string, bool) {
	type place struct {
		t    reflect.Type
		path string
	}
	seen := map[*schema]bool{} // a block may hold its own kind
	for queue := []place{{root, ""}}; len(queue) > 0; queue = queue[1:] {
		s := schemaOf(queue[0].t)
		if seen[s] {
			continue
		}
		seen[s] = true
		keys := s.byKey
		if _, found := keys[key]; found {
			return strings.TrimPrefix(queue[0].path, " > "), true
		}
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			t := keys[name].Type
			if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
				t = t.Elem()
			}
			if isStruct(t) {
				queue = append(queue, place{t, queue[0].path + " > " + name})
			}
		}
	}
	return "", false
}
