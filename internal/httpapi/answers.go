package httpapi

import (
	"fmt"
	"strings"

	"caravan/internal/base/fault"
)

// QueryMeta is what Nomad repeats of its headers in some bodies.
type QueryMeta struct {
	KnownLeader bool
	LastContact int64
	NextToken   string
}

// IndexAnswer gives the index of a write in its body.
type IndexAnswer struct{ Index uint64 }

// JoinProblems lists errors in the form that Nomad's clients show.
func JoinProblems(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	var list strings.Builder
	for _, problem := range problems {
		fmt.Fprintf(&list, "\t* %s\n", problem)
	}
	return fault.Failed("%s occurred:\n%s\n", Counted(len(problems), "error"), list.String())
}

// Counted writes a number with its noun.
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
