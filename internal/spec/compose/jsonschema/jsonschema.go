// Package jsonschema stands in, by a replace line in go.mod, for the library with which compose-go checks a file.
//
// That one compiles five meta-schemas when a program starts, which would add 7 ms to every command and every container's start.
// This one has only the calls that compose-go makes, and the keywords that the Compose schema has. It refuses a schema with any other.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"
)

// Schema says what a value may be.
type Schema struct {
	Ref                                         string             `json:"$ref"`
	Definitions                                 map[string]*Schema `json:"$defs"`
	Type                                        types
	Enum                                        []any
	Minimum, Maximum                            *float64
	Pattern                                     string
	Items                                       *Schema
	UniqueItems                                 bool
	Properties, PatternProperties               map[string]*Schema
	AdditionalProperties, UnevaluatedProperties *bool
	Required                                    []string
	AllOf, AnyOf, OneOf                         []*Schema

	// These say nothing about a value.
	Dialect                                 any `json:"$schema"`
	ID                                      any `json:"$id"`
	Title, Description, Default, Deprecated any

	patterns sync.Map // *regexp.Regexp by text, in the root
}

type types []string

func (t *types) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// Compiler holds one schema.
type Compiler struct{ text []byte }

// Format would check the keyword "format", which the schema does not have.
type Format struct {
	Name     string
	Validate func(any) error
}

// NewCompiler returns an empty one.
func NewCompiler() *Compiler { return &Compiler{} }

// UnmarshalJSON reads what AddResource takes.
func UnmarshalJSON(r io.Reader) (any, error) { return io.ReadAll(r) }

// AddResource gives the compiler its schema.
func (c *Compiler) AddResource(_ string, schema any) error {
	c.text = schema.([]byte)
	return nil
}

// RegisterFormat has nothing to do, since Compile refuses a schema that names a format.
func (c *Compiler) RegisterFormat(*Format) {}

// Compile returns the schema.
func (c *Compiler) Compile(string) (*Schema, error) {
	decoder, schema := json.NewDecoder(bytes.NewReader(c.text)), &Schema{}
	decoder.DisallowUnknownFields()
	return schema, decoder.Decode(schema)
}

// ValidationError is the first fault in a value.
type ValidationError struct {
	InstanceLocation []string
	ErrorKind        errorKind
	Causes           []*ValidationError
}

type errorKind interface {
	LocalizedString(*message.Printer) string
}

func (e *ValidationError) Error() string {
	return strings.Join(e.InstanceLocation, ".") + " " + e.ErrorKind.LocalizedString(nil)
}

// Validate checks a value as encoding/json gives it.
func (s *Schema) Validate(value any) error {
	if fault := s.check(s, value, nil); fault != nil {
		return fault
	}
	return nil
}

func faultAt(at []string, what errorKind) *ValidationError {
	return &ValidationError{InstanceLocation: slices.Clone(at), ErrorKind: what}
}

func (s *Schema) matches(pattern, text string) bool {
	compiled, known := s.patterns.Load(pattern)
	if !known {
		compiled, _ = s.patterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}

// parts returns the schemas that a value must also meet.
func (s *Schema) parts(root *Schema) []*Schema {
	if s.Ref == "" {
		return s.AllOf
	}
	return append(slices.Clip(s.AllOf), root.Definitions[strings.TrimPrefix(s.Ref, "#/$defs/")])
}

func (s *Schema) check(root *Schema, value any, at []string) *ValidationError {
	if len(s.Type) > 0 && !slices.ContainsFunc(s.Type, func(name string) bool { return isOfType(value, name) }) {
		return faultAt(at, &kind.Type{Want: slices.Clone(s.Type)})
	}
	if len(s.Enum) > 0 && !slices.Contains(s.Enum, value) {
		return faultAt(at, kind.Text(fmt.Sprintf("must be one of %q", s.Enum)))
	}
	for _, part := range s.parts(root) {
		if fault := part.check(root, value, at); fault != nil {
			return fault
		}
	}
	for _, choices := range [][]*Schema{s.AnyOf, s.OneOf} {
		if fault := checkChoices(root, choices, value, at); fault != nil {
			return fault
		}
	}
	switch v := value.(type) {
	case float64:
		if s.Minimum != nil && v < *s.Minimum {
			return faultAt(at, &kind.Minimum{Want: new(big.Rat).SetFloat64(*s.Minimum)})
		}
		if s.Maximum != nil && v > *s.Maximum {
			return faultAt(at, &kind.Maximum{Want: new(big.Rat).SetFloat64(*s.Maximum)})
		}
	case string:
		if s.Pattern != "" && !root.matches(s.Pattern, v) {
			return faultAt(at, kind.Text("must match "+s.Pattern))
		}
	case []any:
		return s.checkList(root, v, at)
	case map[string]any:
		return s.checkMapping(root, v, at)
	}
	return nil
}

func isOfType(value any, name string) bool {
	switch v := value.(type) {
	case nil:
		return name == "null"
	case bool:
		return name == "boolean"
	case float64:
		return name == "number" || name == "integer" && v == math.Trunc(v)
	case string:
		return name == "string"
	case []any:
		return name == "array"
	}
	return name == "object"
}

// checkChoices serves for oneOf too, whose choices in this schema differ by type. It gives the fault of the choice that has the value's type.
func checkChoices(root *Schema, choices []*Schema, value any, at []string) (nearest *ValidationError) {
	var wanted []string
	for _, choice := range choices {
		fault := choice.check(root, value, at)
		if fault == nil {
			return nil
		}
		if mismatch, ok := fault.ErrorKind.(*kind.Type); ok && len(fault.InstanceLocation) == len(at) {
			wanted = append(wanted, mismatch.Want...)
		} else {
			nearest = fault
		}
	}
	if nearest == nil && wanted != nil {
		return faultAt(at, &kind.Type{Want: wanted})
	}
	return nearest
}

func (s *Schema) checkList(root *Schema, items []any, at []string) *ValidationError {
	seen := map[string]bool{}
	for i, item := range items {
		here := append(at, strconv.Itoa(i))
		if s.UniqueItems {
			text, _ := json.Marshal(item)
			if seen[string(text)] {
				return faultAt(here, kind.Text("is in the list twice"))
			}
			seen[string(text)] = true
		}
		if s.Items == nil {
			continue
		}
		if fault := s.Items.check(root, item, here); fault != nil {
			return fault
		}
	}
	return nil
}

func (s *Schema) checkMapping(root *Schema, mapping map[string]any, at []string) *ValidationError {
	closed := s.AdditionalProperties != nil && !*s.AdditionalProperties || s.UnevaluatedProperties != nil && !*s.UnevaluatedProperties
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		here := append(at, key)
		if closed && !s.knows(root, key) {
			known := strings.Join(slices.Sorted(slices.Values(s.keys(root))), " ")
			return faultAt(here, &kind.AdditionalProperties{Text: kind.Text("is not a known key; there are: " + known)})
		}
		for _, rule := range s.rulesFor(root, key) {
			if fault := rule.check(root, mapping[key], here); fault != nil {
				return fault
			}
		}
	}
	for _, key := range s.Required {
		if _, has := mapping[key]; !has {
			return faultAt(at, kind.Text("needs the key "+key))
		}
	}
	return nil
}

func (s *Schema) rulesFor(root *Schema, key string) (rules []*Schema) {
	if rule := s.Properties[key]; rule != nil {
		rules = append(rules, rule)
	}
	for pattern, rule := range s.PatternProperties {
		if root.matches(pattern, key) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (s *Schema) knows(root *Schema, key string) bool {
	return len(s.rulesFor(root, key)) > 0 || slices.ContainsFunc(s.parts(root), func(part *Schema) bool { return part.knows(root, key) })
}

func (s *Schema) keys(root *Schema) []string {
	keys := slices.Collect(maps.Keys(s.Properties))
	for _, part := range s.parts(root) {
		keys = append(keys, part.keys(root)...)
	}
	return keys
}
