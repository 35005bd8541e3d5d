package suggest

import (
	"flag"
	"fmt"
	"strings"
)

// FlagError adds the nearest right name to the error of a flag that a set does not have.
func FlagError(flags *flag.FlagSet, err error) error {
	name, isUnknown := strings.CutPrefix(err.Error(), "flag provided but not defined: ")
	if !isUnknown {
		return err
	}
	var known []string
	flags.VisitAll(func(f *flag.Flag) { known = append(known, "-"+f.Name) })
	return fmt.Errorf("%w%s", err, Hint(name, known))
}
