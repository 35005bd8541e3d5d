package render

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/hashicorp/go-envparse"
)

const quotingCure = "pass the value through toJSON, as in NAME={{ .value | toJSON }}"

var (
	assignment = regexp.MustCompile(`^\s*(?:export )?([A-Za-z_][\w./]*)\s*=\s*(.*?)\s*$`)
	// wellQuoted is one quoted string, and perhaps a comment.
	wellQuoted = regexp.MustCompile(`^("(?:[^"\\]|\\.)*"|'[^']*')(\s+#.*)?$`)
)

// ParseEnv reads the output of an env template. Its warnings name the variables
// whose values the format has altered. source is the template, whose own comments
// and quotes are meant. Neither warnings nor errors hold a value.
func ParseEnv(output, source string) (env map[string]string, warnings []string, err error) {
	env = map[string]string{}
	previous, number := "", 0
	for line := range strings.Lines(output) {
		number++
		parsed, err := envparse.Parse(strings.NewReader(line))
		parts := assignment.FindStringSubmatch(line)
		switch {
		case err != nil && parts == nil && previous != "":
			return nil, nil, fmt.Errorf("line %d of its output is not NAME=value; if the value of %s has several lines, %s",
				number, previous, quotingCure)
		case err != nil && parts == nil:
			return nil, nil, fmt.Errorf("line %d of its output is not NAME=value", number)
		case err != nil && len(line) >= 64<<10:
			return nil, nil, fmt.Errorf("the value of %s is over the limit of 64 KiB; render it to a file of its own", parts[1])
		case err != nil:
			return nil, nil, fmt.Errorf("the value of %s has a lone quote, a bad escape or a control character; %s", parts[1], quotingCure)
		case parts == nil:
			continue
		}
		maps.Copy(env, parsed)
		previous = parts[1]
		if how := alteration(parts[2], parsed[previous], source); how != "" {
			warnings = append(warnings, fmt.Sprintf("the value of %s %s; %s", previous, how, quotingCure))
		}
	}
	return env, warnings, nil
}

// alteration says what reading did to a value that its author cannot have meant.
func alteration(written, read, source string) string {
	if written == read || wellQuoted.MatchString(written) || strings.Contains(source, written) {
		return ""
	}
	value, comment, cut := strings.Cut(written, "#")
	switch {
	case cut && !strings.Contains(read, "#") && (comment == "" || !strings.Contains(source, "#"+comment)):
		return `was cut at a "#", which begins a comment`
	case strings.ContainsAny(value, `"'`):
		return "has lost its quotes"
	}
	return ""
}
