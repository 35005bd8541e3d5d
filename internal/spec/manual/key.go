// Package manual describes what users write: the keys of job files and of the agent's configuration, commands and routes.
//
// Names, types and defaults are read from the declarations. The sentence for each key is a line in
// sentences/*.txt, as "path | sentence", or as "path | default | sentence" where the default needs words.
// A block that may stand in several places is described at one of them, and the others refer to it.
package manual

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
)

// Key is an attribute or a block. Default and Sentence are Markdown, with no markup but code spans.
type Key struct {
	Name     string
	Path     string // where it is described, such as "group.update.canary"
	Type     string // "block", or such as "duration" or "list of strings"
	Labelled bool   `json:",omitempty"` // a block that takes a label
	Repeats  bool   `json:",omitempty"` // a block that may be given more than once
	Default  string `json:",omitempty"`
	OnChange string `json:",omitempty"` // what a new value does to running allocations
	Sentence string
	Keys     []*Key `json:",omitempty"` // of a block, sorted by name
	SameAs   string `json:",omitempty"` // the path of the block whose Keys these are
}

const typeBlock = "block"

// Kind is Type, with all that is to be said of a block.
func (k *Key) Kind() string {
	kind := k.Type
	if k.Labelled {
		kind = "labelled " + kind
	}
	if k.Repeats {
		kind += ", may repeat"
	}
	return kind
}

// Names returns the names of a block's keys.
func (k *Key) Names() []string {
	names := make([]string, len(k.Keys))
	for i, key := range k.Keys {
		names[i] = key.Name
	}
	return names
}

// All yields each key below a block once, at the place where it is described.
func (k *Key) All() iter.Seq[*Key] {
	return func(yield func(*Key) bool) { k.walk(yield) }
}

func (k *Key) walk(yield func(*Key) bool) bool {
	if k.SameAs != "" {
		return true
	}
	for _, key := range k.Keys {
		if !yield(key) || !key.walk(yield) {
			return false
		}
	}
	return true
}

// follow goes down by names as far as it can, and returns those that are left.
func (k *Key) follow(names []string) (*Key, []string) {
	for _, key := range k.Keys {
		if len(names) > 0 && key.Name == names[0] {
			return key.follow(names[1:])
		}
	}
	return k, names
}

// Find returns the key at a path such as "group.task.resources.cpu".
// The path may leave out its start, as in "resources.cpu", if that can mean only one key.
func (k *Key) Find(path string) (*Key, error) {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '.' })
	reached, rest := k.follow(names)
	if len(rest) == 0 {
		return reached, nil
	}
	var found *Key
	var paths, known []string
	for start := range k.All() {
		known = append(known, start.Name)
		if start.Name != names[0] {
			continue
		}
		key, left := start.follow(names[1:])
		switch {
		case len(left) == 0 && key != found:
			found = key
			paths = append(paths, strings.Join(append([]string{start.Path}, names[1:]...), "."))
		case len(left) < len(rest):
			reached, rest = key, left
		}
	}
	switch {
	case len(paths) == 1:
		return found, nil
	case len(paths) > 1:
		return nil, fmt.Errorf("%q can mean several keys; name one of:\n  %s", path, strings.Join(paths, "\n  "))
	case reached == k:
		return nil, fmt.Errorf("there is no key %.64q%s", rest[0], suggest.Hint(rest[0], known))
	}
	return nil, fmt.Errorf("%s has no key %.64q%s", reached.Path, rest[0], reached.hintFor(rest[0]))
}

// hintFor names the blocks of k that have such a key, or else a key of k that is like it.
func (k *Key) hintFor(name string) string {
	var paths []string
	for _, block := range k.Keys {
		if slices.Contains(block.Names(), name) {
			paths = append(paths, block.Name+"."+name)
		}
	}
	if len(paths) > 0 {
		return "; try " + strings.Join(paths, " or ")
	}
	return suggest.Hint(name, k.Names())
}
