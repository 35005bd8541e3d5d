package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"

	"caravan/internal/base/textfile"
	"caravan/internal/spec/syntax"
)

// call is one run of a command.
type call struct {
	Process
	ctx      context.Context
	program  string
	commands []*command
	flags    *flag.FlagSet
	args     []string

	noColor, forceColor bool
	verbose             bool
	asJSON              bool
	template            string

	config api.Config
	client *api.Client
	// contextName is that of -context, and addresses are those of the context in use.
	contextName string
	addresses   []string
}

// arg returns an argument, or "" if there are not that many.
func (c *call) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

func (c *call) getenv(name string) string {
	for i := len(c.Environ) - 1; i >= 0; i-- {
		if value, ok := strings.CutPrefix(c.Environ[i], name+"="); ok {
			return value
		}
	}
	return ""
}

// setting reads CARAVAN_NAME, or else NOMAD_NAME.
func (c *call) setting(name string) string {
	if value := c.getenv("CARAVAN_" + name); value != "" {
		return value
	}
	return c.getenv("NOMAD_" + name)
}

// A flag's usage starts with the name of its value in angle brackets, if it has one.
// A flag with no usage is left out of help.

func (c *call) textFlag(name, usage string) *string { return c.flags.String(name, "", usage) }
func (c *call) boolFlag(name, usage string) *bool   { return c.flags.Bool(name, false, usage) }

func (c *call) listFlag(name, usage string) *[]string {
	var list []string
	c.flags.Func(name, usage+"; may repeat", func(value string) error {
		list = append(list, value)
		return nil
	})
	return &list
}

// optional is a number that a flag may not have been given.
type optional struct{ value *uint64 }

func (c *call) optionalFlag(name, usage string) *optional {
	var o optional
	c.flags.Func(name, usage, func(text string) error {
		n, err := strconv.ParseUint(text, 10, 64)
		o.value = &n
		if err != nil {
			return errors.New("it must be a whole number")
		}
		return nil
	})
	return &o
}

func (c *call) pairsFlag(name, usage string) map[string]string {
	pairs := map[string]string{}
	c.flags.Func(name, "<key=value> "+usage+"; may repeat", func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		pairs[key] = value
		if !ok {
			return errors.New("write it as key=value")
		}
		return nil
	})
	return pairs
}

func (c *call) verboseFlag() {
	c.flags.BoolVar(&c.verbose, "verbose", false, "Show whole IDs and more detail")
}

// formatFlags declares -json, -t and -verbose.
func (c *call) formatFlags() {
	c.verboseFlag()
	c.flags.BoolVar(&c.asJSON, "json", false, "Print JSON")
	c.flags.StringVar(&c.template, "t", "", "<template> Print by a Go template")
}

// given reports whether a flag is on the command line.
func (c *call) given(name string) (found bool) {
	c.flags.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

// readInput reads a file, or standard input for "-".
func (c *call) readInput(name string) ([]byte, error) {
	if name == "-" {
		return syntax.Read("stdin", c.Stdin)
	}
	return syntax.ReadFile(name)
}

// readText is readInput for a token, a key or a certificate.
func (c *call) readText(name string) ([]byte, error) {
	data, err := c.readInput(name)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func isTerminal(stream any) bool {
	_, ok := terminal(stream)
	return ok
}

// ask puts a question and returns the line that answers it.
func (c *call) ask(question string) string {
	fmt.Fprint(c.Stderr, question+" ")
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) { // unbuffered, so that the next question gets its line
		if _, err := io.ReadFull(c.Stdin, b); err != nil || b[0] == '\n' {
			return textfile.Token(string(line))
		}
	}
}

func (c *call) confirm(question string) error {
	if answer := strings.ToLower(c.ask(question + " [y/N]")); answer != "y" && answer != "yes" {
		return errors.New("cancelled; -yes answers such questions")
	}
	return nil
}
