package model

import "strings"

// Command writes a command line that can be pasted. It names the namespace, whichever one its reader's shell is set to.
func Command(namespace, verb string, args ...string) string {
	words := []string{"caravan", verb, "-namespace", ShellWord(namespace)}
	for _, arg := range args {
		words = append(words, ShellWord(arg))
	}
	return strings.Join(words, " ")
}

// ShellWord quotes a text, if a shell would not take it as one plain word.
func ShellWord(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n\"'`$\\|&;<>()[]{}*?!#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
