package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"maps"
	"reflect"

	"caravan/internal/base/suggest"
	"caravan/internal/base/units"
	"caravan/internal/spec/syntax"
)

// Set reads a size such as "100MB".
func (b *Bytes) Set(text string) error {
	n, err := units.ParseBytes(text)
	*b = Bytes(n)
	return err
}

// loader lays files and flags over an Agent.
type loader struct {
	agent   *Agent
	decoder syntax.Decoder
	// vaultsOff holds the vault blocks that say enabled = false.
	vaultsOff map[*Vault]bool
	// receivers holds where the file in hand has each notify block.
	receivers map[string]syntax.Pos
}

func newLoader(agent *Agent) *loader {
	l := &loader{agent: agent, vaultsOff: map[*Vault]bool{}}
	l.decoder = syntax.Decoder{Overlay: true, Special: l.special, Unknown: l.unknown, Root: agent}
	return l
}

// path reads a file, or a folder's *.hcl and *.json files in order of name.
func (l *loader) path(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return l.file(path)
	}
	var errs []error
	before := len(l.agent.Files)
	l.agent.Folders = append(l.agent.Folders, path)
	for _, entry := range entries {
		name := entry.Name()
		isScratch := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#")
		if extension := filepath.Ext(name); !entry.IsDir() && !isScratch && (extension == ".hcl" || extension == ".json") {
			errs = append(errs, l.file(filepath.Join(path, name)))
		}
	}
	if len(l.agent.Files) == before {
		l.note(syntax.Pos{File: path}, "the folder has no .hcl or .json file")
	}
	return errors.Join(errs...)
}

func (l *loader) file(name string) error {
	l.agent.Files = append(l.agent.Files, name)
	data, err := syntax.ReadFile(name)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	return l.text(name, data)
}

func (l *loader) text(name string, data []byte) error {
	text, problems := syntax.Clean(name, data)
	if problems != nil {
		return problems
	}
	body, problems := syntax.Parse(name, text)
	if problems != nil {
		return problems
	}
	l.decoder.Problems, l.receivers = nil, map[string]syntax.Pos{}
	l.decoder.Decode(body, l.agent)
	l.decoder.Problems.Quote(name, text)
	return l.decoder.Problems.Err()
}

func (l *loader) note(at syntax.Pos, format string, args ...any) {
	at.Column = 0
	note := at.String() + ": " + fmt.Sprintf(format, args...)
	if !slices.Contains(l.agent.Notes, note) {
		l.agent.Notes = append(l.agent.Notes, note)
	}
}

// special takes the keys that are not where their fields are.
func (l *loader) special(item *syntax.Item, into any) bool {
	switch into := into.(type) {
	case *Agent:
		switch item.Key {
		case "plugin":
			l.plugins(item)
			return true
		case "consul", "vault":
			return l.takeNamedClusters(item)
		case "keyring":
			l.keyrings(item)
			return true
		}
	case *Server:
		if item.Key == "notify" {
			l.refuseSecondReceiver(item)
		}
		if slices.Contains([]string{"retry_join", "start_join", "retry_max", "retry_interval"}, item.Key) {
			l.decoder.Decode(syntax.Body{item}, &into.ServerJoin)
			return true
		}
	case *Client:
		if item.Key == "options" {
			l.options(item)
		}
	case *Template:
		if item.Key == "function_blacklist" {
			item.Key = "function_denylist"
		}
	case *Vault:
		if item.Key == "enabled" {
			l.decoder.Value(item, &into.Enabled)
			l.vaultsOff[into] = !into.Enabled
			return true
		}
	case *Audit:
		if item.Key == "enabled" {
			l.decoder.Value(item, &into.Enabled)
			into.declined = !into.Enabled
			return true
		}
		if item.Key == "sink" {
			sinks, _ := item.Labelled()
			for _, sink := range sinks {
				l.decoder.Decode(sink.Body(), into)
			}
			return true
		}
	case *Reserved:
		listAsText(item)
	}
	return false
}

// listAsText lets reserved cores and ports be written as a list.
func listAsText(item *syntax.Item) {
	if list, isList := item.Value.([]any); isList && (item.Key == "cores" || item.Key == "reserved_ports") {
		parts := make([]string, len(list))
		for i, value := range list {
			parts[i], _ = syntax.Text(value)
		}
		item.Value = strings.Join(parts, ",")
	}
}

func (l *loader) plugins(item *syntax.Item) {
	builtin := map[string]any{}
	for field, value := range reflect.ValueOf(&l.agent.Plugins).Elem().Fields() {
		builtin[field.Tag.Get("hcl")] = value.Addr().Interface()
	}
	blocks, ok := item.Labelled()
	for _, block := range blocks {
		ok = len(block.Labels) == 1
		if !ok {
			break
		}
		name := strings.TrimPrefix(strings.TrimPrefix(block.Labels[0], "nomad-driver-"), "nomad-device-")
		if name == "nvidia-gpu" { // as it was once called
			name = "nvidia"
		}
		into, isBuiltin := builtin[name]
		if !isBuiltin {
			names := slices.Sorted(maps.Keys(builtin))
			if hint := suggest.Hint(name, names); hint != "" {
				l.decoder.Problems.Add(block.Pos, "there is no plugin %q%s", name, hint)
			} else {
				l.note(block.Pos, "Caravan loads no plugins, so plugin %q has no effect", block.Labels[0])
			}
			continue
		}
		for _, inner := range block.Body() {
			switch inner.Key {
			case "config":
				l.decoder.Value(inner, into)
			case "args":
				l.note(inner.Pos, "args has no effect, since the %s driver is built in", name)
			default:
				hint := suggest.Hint(inner.Key, []string{"config"})
				if hint == "" {
					hint = fmt.Sprintf("; it belongs inside config: plugin %q { config { %s ... } }", name, inner.Key)
				}
				l.decoder.Problems.Add(inner.Pos, "%q cannot stand directly in plugin %q%s", inner.Key, name, hint)
			}
		}
	}
	if !ok {
		l.decoder.Problems.Add(item.Pos, `a plugin block needs one label, as in plugin "docker" { ... }`)
	}
}
