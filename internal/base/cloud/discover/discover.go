// Package discover finds servers' addresses by asking a cloud provider, or by running a command.
//
// It reads the entries of retry_join that begin with "provider=" or "exec=", in the form that Nomad takes.
package discover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"caravan/internal/base/suggest"
)

const timeout = 30 * time.Second

// settings are the keys of one entry.
type settings map[string]string

type provider struct {
	// keys lists all that it takes, besides "provider" and "endpoint".
	keys  string
	check func(settings) error
	find  func(context.Context, settings) ([]string, error)
}

func providers() map[string]provider {
	return map[string]provider{"aws": aws(), "azure": azure(), "digitalocean": digitalOcean(), "gce": gce()}
}

// Source is one entry. It may hold secrets, which String leaves out.
type Source struct {
	name string
	find func(context.Context) ([]string, error)
}

func (s Source) String() string { return s.name }

// Asks reports whether an entry is one for this package, and not an address.
func Asks(entry string) bool {
	isPairs := strings.Contains(entry, "=") && !strings.Contains(entry, "{{") // no address has one, so this is a mistyped question
	return isPairs || strings.HasPrefix(strings.TrimSpace(entry), "exec=") || strings.Contains(entry, "provider=")
}

// Parse checks an entry, and contacts nobody. Its errors quote no value that could be a secret.
func Parse(entry string) (Source, error) {
	if command, isCommand := strings.CutPrefix(strings.TrimSpace(entry), "exec="); isCommand {
		return commandSource(command)
	}
	given, err := parseSettings(entry)
	if err != nil {
		return Source{}, err
	}
	name := given["provider"]
	if name == "" {
		return Source{}, errors.New("an entry is an address, or has provider=NAME, or begins with exec=")
	}
	p, known := providers()[name]
	if !known {
		return Source{}, fmt.Errorf("provider=%.40s is not built in: use one of %s, or exec= with a command that prints the addresses",
			name, strings.Join(slices.Sorted(maps.Keys(providers())), ", "))
	}
	keys := strings.Fields("provider endpoint " + p.keys)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(keys, key) {
			return Source{}, fmt.Errorf("provider=%s has no key %.24q: its keys are %s%s",
				name, key, strings.Join(keys[1:], ", "), suggest.Hint(key, keys))
		}
	}
	if endpoint := given["endpoint"]; endpoint != "" && !strings.HasPrefix(endpoint, "https://") && !strings.HasPrefix(endpoint, "http://") {
		return Source{}, fmt.Errorf("provider=%s needs an endpoint that begins with https:// or http://", name)
	}
	if err := p.check(given); err != nil {
		return Source{}, fmt.Errorf("provider=%s %w", name, err)
	}
	return Source{"provider=" + name, func(ctx context.Context) ([]string, error) { return p.find(ctx, given) }}, nil
}

// Find returns the addresses, which may lack a port. Finding none is an error.
func (s Source) Find(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := s.find(ctx)
	found = slices.DeleteFunc(found, func(address string) bool { return address == "" })
	if err == nil && len(found) == 0 {
		err = errors.New("found no server")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return slices.Compact(slices.Sorted(slices.Values(found))), nil
}

// parseSettings reads key=value pairs between spaces. A value with a space is in double quotes.
func parseSettings(text string) (settings, error) {
	given := settings{}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		key, rest, found := strings.Cut(text, "=")
		key = strings.TrimSpace(key)
		if !found || strings.ContainsFunc(key, unicode.IsSpace) {
			return nil, errors.New(`write key=value pairs between spaces, and put a value that has a space in double quotes`)
		}
		value, rest, err := cutValue(rest)
		if err != nil {
			return nil, fmt.Errorf("the quotes around the value of %.24s do not match", key)
		}
		if _, twice := given[key]; twice {
			return nil, fmt.Errorf("%.24s is given twice: write an entry for each", key)
		}
		given[key], text = value, rest
	}
	return given, nil
}

func cutValue(text string) (value, rest string, err error) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexFunc(text+" ", unicode.IsSpace)
		return text[:end], text[end:], nil
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", "", err
	}
	value, err = strconv.Unquote(quoted)
	return value, text[len(quoted):], err
}

// need refuses settings that lack one of the keys.
func (s settings) need(keys ...string) error {
	for _, key := range keys {
		if s[key] == "" {
			return fmt.Errorf("needs %s", strings.Join(keys, " and "))
		}
	}
	return nil
}
