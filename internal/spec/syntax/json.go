package syntax

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// ParseJSON reads clean text that holds one JSON object.
func ParseJSON(name string, text []byte) (Body, Problems) {
	r := jsonReader{text: text, tokens: json.NewDecoder(bytes.NewReader(text)), at: Pos{name, 1, 1}}
	r.tokens.UseNumber()
	var body Body
	// Tokens give no reliable offset for an error; a whole parse does.
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		r.problems.Add(posAt(name, text, int(bad.Offset)-1), "invalid JSON: %s", explainJSON(text, bad))
	} else {
		body, _ = r.value(0).(Body)
	}
	if body == nil && r.problems == nil {
		r.problems.Add(r.at, "the file must hold a JSON object")
	}
	r.problems.Quote(name, text)
	r.problems.ExplainTypography()
	return body, r.problems
}

// explainJSON names the two habits from other languages that JSON does not allow.
func explainJSON(text []byte, bad *json.SyntaxError) string {
	before, rest := bytes.TrimSpace(text[:max(bad.Offset-1, 0)]), text[max(bad.Offset-1, 0):]
	switch {
	case len(rest) > 0 && (rest[0] == '/' || rest[0] == '#'):
		return "JSON has no comments; remove this one"
	case len(rest) > 0 && (rest[0] == '}' || rest[0] == ']') && bytes.HasSuffix(before, []byte(",")):
		return "remove the comma before this bracket"
	}
	return bad.Error()
}

type jsonReader struct {
	text     []byte
	tokens   *json.Decoder
	offset   int
	at       Pos // of offset
	problems Problems
}

// nextPos returns the place of the coming token.
func (r *jsonReader) nextPos() Pos {
	for end := int(r.tokens.InputOffset()); r.offset < len(r.text); r.offset++ {
		c := r.text[r.offset]
		if r.offset >= end && c > ' ' && c != ',' {
			break
		}
		if c == '\n' {
			r.at.Line, r.at.Column = r.at.Line+1, 1
		} else if utf8.RuneStart(c) {
			r.at.Column++
		}
	}
	return r.at
}

// value reads from text that is known to be valid.
func (r *jsonReader) value(depth int) any {
	if depth > MaxDepth {
		r.problems.Add(r.nextPos(), "nesting is deeper than the limit of %d", MaxDepth)
		return nil
	}
	token, _ := r.tokens.Token()
	switch token {
	case json.Delim('{'):
		body := Body{}
		for r.problems == nil && r.tokens.More() {
			item := &Item{Pos: r.nextPos(), Assigned: true}
			key, _ := r.tokens.Token()
			item.Key, _ = key.(string)
			item.Value = r.value(depth + 1)
			body = append(body, item)
		}
		_, _ = r.tokens.Token()
		return body
	case json.Delim('['):
		list := []any{}
		for r.problems == nil && r.tokens.More() {
			list = append(list, r.value(depth+1))
		}
		_, _ = r.tokens.Token()
		return list
	}
	number, isNumber := token.(json.Number)
	if !isNumber {
		return token
	}
	if whole, err := number.Int64(); err == nil {
		return whole
	}
	fraction, err := number.Float64()
	if err != nil {
		r.problems.Add(r.nextPos(), "the number %.30s is too large", number)
	}
	return fraction
}
