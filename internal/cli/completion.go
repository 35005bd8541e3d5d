package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

func completionCommands() []*command {
	return []*command{{
		name: "completion", args: "SHELL", local: true, setup: completion,
		summary: "Print the completion script for bash, zsh or fish",
		details: "It completes commands and flags, and the names of live jobs, allocations and nodes.",
		example: "completion bash > ~/.local/share/bash-completion/completions/caravan\ncompletion zsh > \"${fpath[1]}/_caravan\"\n" +
			"completion fish > ~/.config/fish/completions/caravan.fish",
	}, {
		// The scripts call this with the words so far, of which the last may be empty. No answer means files.
		name: "__complete", local: true, ownFlags: true, setup: complete,
	}}
}

func completion(c *call) func() error {
	scripts := map[string]string{
		"bash": `_PROGRAM() {
  local IFS=$'\n'
  COMPREPLY=($("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | while read -r word; do printf '%q\n' "$word"; done))
}
complete -o default -F _PROGRAM PROGRAM`,
		"zsh": `#compdef PROGRAM
_PROGRAM() {
  local -a found
  found=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ ${funcstack[1]} == _PROGRAM ]]; then _PROGRAM "$@"; else compdef _PROGRAM PROGRAM; fi`,
		"fish": `function __PROGRAM_complete
    set -l current (commandline -ct)
    set -l words (commandline -opc)
    set -l found ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c PROGRAM -f -a '(__PROGRAM_complete)'`,
	}
	return func() error {
		script, known := scripts[c.args[0]]
		if !known {
			return fmt.Errorf("the shell must be bash, zsh or fish, not %q", c.args[0])
		}
		return c.done(nil, "%s", strings.ReplaceAll(script, "PROGRAM", c.program))
	}
}

func complete(c *call) func() error {
	return func() error {
		if len(c.args) == 0 {
			return nil
		}
		ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
		defer cancel()
		words, current := c.args[:len(c.args)-1], c.args[len(c.args)-1]
		asked := &call{Process: c.Process, ctx: ctx, commands: c.commands}
		found := append(c.children(strings.Join(words, " ")), asked.candidates(words, current)...)
		slices.Sort(found)
		for _, word := range slices.Compact(found) {
			if strings.HasPrefix(word, current) && word == clean(word) {
				c.printf("%s", word)
			}
		}
		return nil
	}
}

// candidates returns the flags or the names that may follow a command's words.
func (c *call) candidates(words []string, current string) (found []string) {
	cmd, rest := c.find(words)
	if cmd == nil {
		return nil
	}
	c.prepare(cmd)
	if strings.HasPrefix(current, "-") {
		c.flags.VisitAll(func(f *flag.Flag) { found = append(found, "-"+f.Name) })
		return found
	}
	kinds := ""
	err := c.parse(cmd, rest)
	if names := strings.Fields(cmd.args); err != nil && strings.HasPrefix(err.Error(), "flag needs an argument") {
		kinds = strings.ToUpper(strings.TrimSuffix(strings.TrimLeft(rest[len(rest)-1], "-"), "-id"))
	} else if len(c.args) < len(names) || strings.Contains(cmd.args, "...") {
		kinds = strings.Trim(names[min(len(c.args), len(names)-1)], "[].")
	}
	if kinds == "ALLOC" && c.given("job") {
		kinds = "JOB"
	}
	if kinds == "SHELL" {
		return []string{"bash", "fish", "zsh"}
	} else if cmd.local || c.connect() != nil {
		return nil
	}
	for kind := range strings.SplitSeq(kinds, "|") {
		found = append(found, c.liveNames(kind, current)...)
	}
	return found
}

// liveNames asks the agent for the objects of a kind. An error gives none.
func (c *call) liveNames(kind, prefix string) (names []string) {
	if kind == "TASK" && len(c.args) > 0 {
		if alloc, err := c.findAlloc(c.args[0]); err == nil {
			return sortedKeys(alloc.TaskStates)
		}
	}
	path := map[string]string{
		"JOB": "jobs", "ALLOC": "allocations", "NODE": "nodes", "DEPLOYMENT": "deployments", "EVAL": "evaluations",
		"NAMESPACE": "namespaces", "POOL": "node/pools", "PATH": "vars", "SERVICE": "services",
	}[kind]
	if path == "" || kind == "PATH" && !strings.HasPrefix(c.flags.Name(), "var ") {
		return nil
	}
	hasUUID := slices.Contains([]string{"ALLOC", "NODE", "DEPLOYMENT", "EVAL"}, kind)
	asked := prefix
	if hasUUID {
		asked = prefix[:min(len(prefix)&^1, 8)]
	}
	objects, _ := get[[]struct {
		ID, Name, Path string
		Services       []struct{ ServiceName string }
	}](c, withQuery(route(path), "prefix", asked, "per_page", 500, "task_states", "false"))
	for _, o := range objects {
		for _, s := range o.Services {
			names = append(names, s.ServiceName)
		}
		if hasUUID && len(prefix) <= 8 {
			o.ID = c.id(o.ID)
		}
		if name := cmp.Or(o.ID, o.Name, o.Path); name != "" {
			names = append(names, name)
		}
	}
	return names
}
