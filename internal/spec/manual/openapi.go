package manual

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Route is one method on one path of the HTTP API.
type Route struct {
	Method  string
	Path    string // with {name} or {name...} for each variable part
	Summary string
	Needs   string // the permission, in words
	// Query names the route's query parameters. Each has a line in sentences/query.txt.
	Query []string
	// Request and Answer are the types of the JSON bodies. Nil means that there is none.
	Request, Answer reflect.Type
}

type object = map[string]any

// parameters holds the query parameters by name, or as "name path" where one route gives a name a meaning of its own.
type parameters map[string]object

func readParameters() parameters {
	text, _ := sentences.ReadFile("sentences/query.txt") // without it, every parameter is reported as a fault
	all := parameters{}
	for line := range strings.Lines(string(text)) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " | ")
		kind, sentence, _ := strings.Cut(rest, " | ")
		kind, required := strings.CutSuffix(kind, ", required")
		name, _, _ := strings.Cut(key, " ")
		schema := object{"type": kind}
		if kind == "array" {
			schema["items"] = object{"type": "string"}
		}
		all[key] = object{"name": name, "in": "query", "required": required, "schema": schema, "description": sentence}
	}
	return all
}

// of returns a route's parameter, or nil if it has no line.
func (p parameters) of(route Route, name string) object {
	if own := p[name+" "+route.Path]; own != nil {
		return own
	}
	if p[name] == nil {
		return nil
	}
	return object{"$ref": "#/components/parameters/" + name}
}

// UndescribedParameters names each query parameter of the routes that lacks its sentence.
func UndescribedParameters(routes []Route) (faults []string) {
	known := readParameters()
	for _, route := range routes {
		for _, name := range route.Query {
			if known.of(route, name) == nil {
				faults = append(faults, fmt.Sprintf(`internal/spec/manual/sentences/query.txt: add a line "%s | type | What it does."`, name))
			}
		}
	}
	return faults
}

const openAPIHead = `# Generated from the declarations. CONTRIBUTING.md says how to change it.
openapi: 3.1.0
info:
  title: Caravan
  version: v1
  description: The HTTP API of a Caravan agent. Every route also takes region and pretty. For paging and filters, see ../api.md.
servers: [{"url": "http://127.0.0.1:4646"}]
security: [{}, {"token": []}]
`

// OpenAPI writes the routes as an OpenAPI document. It is YAML, with one line for each operation and each property.
func OpenAPI(routes []Route) string {
	var doc strings.Builder
	doc.WriteString(openAPIHead + "paths:\n")
	types, known := schemas{}, readParameters()
	paths := map[string]object{}
	for _, route := range routes {
		name := strings.ReplaceAll(route.Path, "...}", "}")
		if paths[name] == nil {
			paths[name] = object{}
		}
		paths[name][strings.ToLower(route.Method)] = types.operation(route, known)
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		fmt.Fprintf(&doc, "  %q:\n", name)
		writeEntries(&doc, "    ", paths[name])
	}

	doc.WriteString("components:\n  securitySchemes:\n")
	writeEntries(&doc, "    ", object{"token": object{"type": "apiKey", "in": "header", "name": "X-Nomad-Token"}})
	doc.WriteString("  parameters:\n")
	shared := object{}
	for key, parameter := range known {
		if !strings.Contains(key, " ") {
			shared[key] = parameter
		}
	}
	writeEntries(&doc, "    ", shared)
	doc.WriteString("  responses:\n")
	writeEntries(&doc, "    ", object{"error": object{
		"description": "The cause, as text: 400 for a bad request, 403 for a missing permission, 404 for no such object, " +
			"429 for too many requests, and 500 for other refusals and faults.",
		"content": object{"text/plain": object{"schema": object{"type": "string"}}},
	}})
	doc.WriteString("  schemas:\n")
	for _, name := range slices.Sorted(maps.Keys(types)) {
		fmt.Fprintf(&doc, "    %s:\n      type: object\n      properties:\n", name)
		writeEntries(&doc, "        ", types[name])
	}
	return doc.String()
}

func writeEntries(doc *strings.Builder, indent string, entries object) {
	encoder := json.NewEncoder(doc)
	encoder.SetEscapeHTML(false)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(doc, "%s%q: ", indent, name)
		_ = encoder.Encode(entries[name]) // maps, lists and strings always encode
	}
}

// schemas holds the properties of each named struct that a route mentions.
type schemas map[string]object

var pathVariable = regexp.MustCompile(`\{(\w+)(\.\.\.)?\}`)

func (s schemas) operation(route Route, known parameters) object {
	answer := object{"description": "Done."}
	if route.Answer != nil {
		answer["content"] = s.content(route.Answer)
	}
	responses := object{"200": answer, "default": object{"$ref": "#/components/responses/error"}}
	operation := object{"summary": route.Summary, "responses": responses}
	if route.Needs != "" {
		operation["description"] = "With ACLs on, it needs " + route.Needs + "."
	}
	if route.Request != nil {
		operation["requestBody"] = object{"content": s.content(route.Request)}
	}
	var parameters []object
	for _, match := range pathVariable.FindAllStringSubmatch(route.Path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range route.Query {
		parameters = append(parameters, known.of(route, name))
	}
	if parameters != nil {
		operation["parameters"] = parameters
	}
	return operation
}

func (s schemas) content(t reflect.Type) object {
	return object{"application/json": object{"schema": s.of(t)}}
}

func implements[T any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[T]())
}

// of returns the schema of a type as encoding/json writes it.
func (s schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return object{"anyOf": []object{s.of(t.Elem()), {"type": "null"}}}
	case t == durationType:
		return object{"type": "integer", "description": "nanoseconds"}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case implements[encoding.TextMarshaler](t), kind == reflect.String:
		return object{"type": "string"}
	case kind == reflect.Struct:
		return s.ofStruct(t)
	case kind == reflect.Interface, implements[json.Marshaler](t):
		return object{}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": []string{"string", "null"}, "contentEncoding": "base64"}
	case kind == reflect.Slice, kind == reflect.Array:
		return object{"type": []string{"array", "null"}, "items": s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": s.of(t.Elem())}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return object{"type": "number"}
	}
	return object{"type": "integer"}
}

func (s schemas) ofStruct(t reflect.Type) object {
	if t.Name() == "" || t.NumField() == 0 || strings.Contains(t.Name(), "[") {
		return object{"type": "object", "properties": s.properties(t)}
	}
	name := strings.TrimPrefix(path.Base(t.PkgPath())+"."+t.Name(), "model.")
	if _, known := s[name]; !known {
		s[name] = nil // a type may hold itself
		s[name] = s.properties(t)
	}
	if s[name] != nil && len(s[name]) == 0 {
		delete(s, name)
		return object{"type": "object"}
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) properties(t reflect.Type) object {
	properties := object{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		properties[cmp.Or(name, field.Name)] = s.of(field.Type)
	}
	return properties
}
