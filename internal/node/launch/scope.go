package launch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"caravan/internal/model"
)

// Scope gives each ${...} name of one task, or of a group, its one value.
type Scope struct {
	// Env is the task's whole environment.
	Env     map[string]string
	node    *model.Node
	region  string
	secrets map[string]string
	// inserted counts the bytes that names have been replaced with.
	inserted atomic.Int64
}

// maxInserted bounds values that double at each step, or a large one that is named again and again.
// No system would pass such a command or environment on.
const maxInserted = 16 << 20

// insert is Lookup for a name in a text. Past the limit, no name has a value.
func (s *Scope) insert(name string) (string, bool) {
	value, ok := s.Lookup(name)
	return value, ok && s.inserted.Add(int64(len(value))) <= maxInserted
}

// Err says whether some text was left as it is, for the limit's sake.
func (s *Scope) Err() error {
	if s.inserted.Load() > maxInserted {
		return fmt.Errorf("the task's ${...} names stand for more than the limit of %d MiB in all: "+
			"look for variables that name each other", maxInserted>>20)
	}
	return nil
}

// Lookup returns the value of a variable, a node attribute or a secret.
func (s *Scope) Lookup(name string) (string, bool) {
	name = unindex(name)
	if value, ok := s.fact(name); ok {
		return value, true
	}
	if value, ok := s.Env[name]; ok {
		return value, true
	}
	// Ports and meta keys may be named as they were written.
	if strings.HasPrefix(name, "NOMAD_") && !strings.ContainsAny(name, ":#%/ ") {
		value, ok := s.Env[cleanName(name)]
		return value, ok
	}
	return "", false
}

// unindex turns env["a.b"] into a.b, and meta["a"] into meta.a.
func unindex(name string) string {
	name = strings.TrimSpace(name)
	if base, key, ok := strings.Cut(name, `["`); ok && strings.HasSuffix(key, `"]`) {
		return strings.TrimPrefix(base+"."+strings.TrimSuffix(key, `"]`), "env.")
	}
	return name
}

// fact returns a value that is not a variable.
func (s *Scope) fact(name string) (value string, ok bool) {
	switch kind, key, _ := strings.Cut(name, "."); kind {
	case "attr":
		value, ok = s.node.Attributes[key]
	case "meta":
		value, ok = s.node.Meta[key]
	case "secret":
		value, ok = s.secrets[key]
	case "node":
		value, ok = map[string]string{
			"unique.id": s.node.ID, "unique.name": s.node.Name, "datacenter": s.node.Datacenter,
			"region": s.region, "class": s.node.NodeClass, "pool": s.node.NodePool,
		}[key]
	}
	return value, ok
}

// Expand replaces each ${NAME} that has a value. Others stay, for a shell to read.
func (s *Scope) Expand(text string) string { return expand(text, false, s.insert) }

// ExpandAll expands each of the texts.
func (s *Scope) ExpandAll(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = s.Expand(text)
	}
	return out
}

// ExpandMap expands the keys and the values.
func (s *Scope) ExpandMap(texts map[string]string) map[string]string {
	if texts == nil {
		return nil
	}
	out := make(map[string]string, len(texts))
	for key, text := range texts {
		out[s.Expand(key)] = s.Expand(text)
	}
	return out
}

// ExpandConfig expands every string of a config block, where $${ is a literal ${.
func (s *Scope) ExpandConfig(config map[string]any) map[string]any {
	out := make(map[string]any, len(config))
	for key, value := range config {
		out[expand(key, true, s.insert)] = s.expandValue(value)
	}
	return out
}

func (s *Scope) expandValue(value any) any {
	switch v := value.(type) {
	case string:
		return expand(v, true, s.insert)
	case map[string]any:
		return s.ExpandConfig(v)
	case []any:
		return expandList(s, v)
	case []string:
		return expandList(s, v)
	case []map[string]any:
		return expandList(s, v)
	}
	return value
}

func expandList[T any](s *Scope, list []T) []any {
	out := make([]any, len(list))
	for i, item := range list {
		out[i] = s.expandValue(item)
	}
	return out
}

// expand never looks into a value that it has put in, so a secret may hold "${".
func expand(text string, escapes bool, lookup func(string) (string, bool)) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found && out.Len() == 0 {
			return text
		}
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if escapes && strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			text = rest
			continue
		}
		untilNext, _, _ := strings.Cut(rest, "${")
		if name, _, closed := strings.Cut(untilNext, "}"); closed {
			if value, ok := lookup(name); ok {
				out.WriteString(value)
				text = rest[len(name)+1:]
				continue
			}
		}
		out.WriteString("${")
		text = rest
	}
}

// Unresolved returns the names in a text that have no value.
func (s *Scope) Unresolved(text string) (names []string) {
	expand(text, true, func(name string) (string, bool) {
		if _, ok := s.Lookup(name); !ok {
			names = append(names, name)
		}
		return "", true
	})
	return names
}

// define adds variables whose values may name each other. A variable that names
// itself, as in PATH = "${PATH}:/opt/bin", gets the value it had before.
func (s *Scope) define(declared map[string]string) {
	written := make(map[string]string, len(declared))
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		written[cleanName(s.Expand(name))] = declared[name]
	}
	var resolve func(name string)
	resolve = func(name string) {
		text, waiting := written[name]
		if !waiting {
			return
		}
		delete(written, name)
		s.Env[name] = expand(text, false, func(other string) (string, bool) {
			resolve(unindex(other))
			return s.insert(other)
		})
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		resolve(name)
	}
}

// cleanName makes a text fit to name a variable.
func cleanName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}
