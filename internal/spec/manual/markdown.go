package manual

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Each key and flag takes one line of a page, and they are sorted, so that changes made side by side merge.

const generated = "<!-- Generated from the declarations. CONTRIBUTING.md says how to change it. -->\n\n"

// Page writes a reference as Markdown, with a section for each block. The introduction holds its title.
func (r Reference) Page(introduction string) string {
	var page strings.Builder
	page.WriteString(generated + introduction + "\n")
	writeTable(&page, r.Key)
	for key := range r.All() {
		if key.SameAs == "" && len(key.Keys) > 0 {
			fmt.Fprintf(&page, "\n## `%s`\n\n%s\n", key.Path, key.Sentence)
			writeTable(&page, key)
		}
	}
	return page.String()
}

// forEnvoy is the sentence of the keys that only Envoy would read. A block names them together, in place of a row each.
const forEnvoy = "Has no effect: no Envoy runs in Caravan's mesh."

func writeTable(page *strings.Builder, block *Key) {
	var rows []*Key
	var unused []string
	for _, key := range block.Keys {
		if key.Sentence == forEnvoy && len(key.Keys) == 0 {
			unused = append(unused, "`"+key.Name+"`")
		} else {
			rows = append(rows, key)
		}
	}
	if len(rows) > 0 {
		writeKeys(page, rows)
	}
	if len(unused) > 0 {
		fmt.Fprintf(page, "\nAccepted with no effect, since no Envoy runs in Caravan's mesh: %s.\n", strings.Join(unused, ", "))
	}
}

func writeKeys(page *strings.Builder, keys []*Key) {
	showsChange := slices.ContainsFunc(keys, func(k *Key) bool { return k.OnChange != "" })
	header := []string{"Key", "Type", "Default", "Meaning"}
	if showsChange {
		header = append(header, "After a change, allocations are")
	}
	writeHeader(page, header...)
	for _, key := range keys {
		name := "`" + key.Name + "`"
		if len(key.Keys) > 0 {
			name = fmt.Sprintf("[%s](#%s)", name, strings.ReplaceAll(cmp.Or(key.SameAs, key.Path), ".", ""))
		}
		cells := []string{name, key.Kind(), key.Default, key.Sentence, key.OnChange}
		writeRow(page, cells[:len(header)]...)
	}
}

func writeHeader(page *strings.Builder, names ...string) {
	page.WriteString("\n")
	writeRow(page, names...)
	writeRow(page, slices.Repeat([]string{"---"}, len(names))...)
}

func writeRow(page *strings.Builder, cells ...string) {
	for _, cell := range cells {
		page.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
	}
	page.WriteString("|\n")
}

// Command is a command of the caravan program.
type Command struct {
	Name, Usage      string
	Summary, Details string
	Aliases          []string
	Examples         []string
	Flags            []Flag
}

// Flag is a flag of a command.
type Flag struct {
	Name    string
	Value   string // what follows it, such as "<path>"; empty for a switch
	Default string
	Usage   string
}

// CommandsPage writes the commands as Markdown.
func CommandsPage(introduction string, commands []Command) string {
	var page strings.Builder
	page.WriteString(generated + introduction + "\n")
	commands = slices.SortedFunc(slices.Values(commands), func(a, b Command) int { return cmp.Compare(a.Name, b.Name) })
	plain := strings.NewReplacer("<", `\<`, "*", `\*`).Replace
	for _, c := range commands {
		fmt.Fprintf(&page, "\n## `%s`\n\n`%s`\n\n%s.", c.Name, c.Usage, plain(c.Summary))
		if c.Details != "" {
			page.WriteString(" " + plain(c.Details))
		}
		if len(c.Aliases) > 0 {
			fmt.Fprintf(&page, " Also called `%s`.", strings.Join(c.Aliases, "`, `"))
		}
		fmt.Fprintf(&page, "\n\n```sh\n%s\n```\n", strings.Join(c.Examples, "\n"))
		if len(c.Flags) > 0 {
			writeHeader(&page, "Flag", "Default", "Meaning")
		}
		for _, f := range c.Flags {
			writeRow(&page, "`"+strings.TrimSpace("-"+f.Name+" "+f.Value)+"`", f.Default, plain(f.Usage))
		}
	}
	return page.String()
}
