package feature

import (
	"fmt"
	"iter"
	"strings"
)

// Remains are the things of one kind that keep a namespace from being deleted,
// since a later namespace of that name may have other owners.
type Remains struct {
	// What names the kind, and Cure says how to remove them.
	What, Cure string
	Names      []string
}

// NamesOf lists the names of the rows that count.
func NamesOf[T any](rows iter.Seq[T], name func(T) (text string, counts bool)) (names []string) {
	for row := range rows {
		text, counts := name(row)
		if counts {
			names = append(names, text)
		}
	}
	return names
}

// The limits on the name and description of a pool or a namespace.
const (
	maxScopeName        = 128
	maxScopeDescription = 256
)

// CheckScope checks the name, of letters, digits and the given signs, and the description of a pool or a namespace.
func CheckScope(name, signs, description string) (problems []error) {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(signs, r)
	}
	if name == "" || len(name) > maxScopeName || strings.ContainsFunc(name, odd) {
		problems = append(problems, fmt.Errorf("invalid name %q. Must match regex ^[a-zA-Z0-9%s]{1,%d}$", name, signs, maxScopeName))
	}
	if len(description) > maxScopeDescription {
		problems = append(problems, fmt.Errorf("description longer than %d", maxScopeDescription))
	}
	return problems
}
