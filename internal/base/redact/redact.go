// Package redact takes out of Caravan's own messages what may be secret, before they leave the cluster.
package redact

import (
	"regexp"
	"sync"
)

// Hidden stands for what was taken out.
const Hidden = "[redacted]"

type rule struct {
	pattern     *regexp.Regexp
	replacement string
}

var rules = sync.OnceValue(func() []rule {
	return []rule{
		// A check's command and its output.
		{regexp.MustCompile(`(?s)(check ".*?") \(.*?\) gives: (?:(HTTP \d+)$|.*)`), "$1 fails: $2"},
		{regexp.MustCompile(`(check ".*?" of service ".*?" [a-z ]+): (?:(https?://\S*[^\s,]|[\w.\[\]:-]+:\d+)( answered \d+)?)?.*`), "$1: $2$3"},
		// The login and the query of a URL.
		{regexp.MustCompile(`(\w://)[^/\s"]*@`), "$1" + Hidden + "@"},
		{regexp.MustCompile(`(\w://[^\s"?]*)\?[^\s"]*[^\s":,.;)]`), "$1?" + Hidden},
		// Signed tokens.
		{regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+`), Hidden},
		{regexp.MustCompile(`:? +$`), ""},
	}
})

// Message returns a message without logins, queries, signed tokens, and the commands and output of checks.
func Message(text string) string {
	for _, r := range rules() {
		text = r.pattern.ReplaceAllString(text, r.replacement)
	}
	return text
}
