//go:build linux

package tasklogs

import (
	"bytes"
	"encoding/binary"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// matcher finds the lines that a regular expression matches. Go's engine is slow on long texts,
// so it sees only the lines that hold one of the words without which nothing can match.
type matcher struct {
	pattern *regexp.Regexp
	words   []word
}

type word struct {
	text []byte
	// folded says that text is in lower case, and stands for any.
	folded bool
}

const mostWords = 16

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &matcher{compiled, neededWords(tree)}, nil
}

// neededWords returns some words, of which every match holds one. It is nil if there are none such.
func neededWords(tree *syntax.Regexp) (words []word) {
	switch tree.Op {
	case syntax.OpLiteral:
		text, folded := string(tree.Rune), tree.Flags&syntax.FoldCase != 0
		if strings.ContainsRune(text, utf8.RuneError) || folded && len(text) != len(tree.Rune) {
			return nil // it matches other bytes than its own
		}
		if folded {
			text = strings.ToLower(text)
		}
		return []word{{[]byte(text), folded}}
	case syntax.OpCapture, syntax.OpPlus:
		return neededWords(tree.Sub[0])
	case syntax.OpRepeat:
		if tree.Min > 0 {
			return neededWords(tree.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if others := neededWords(part); shortest(others) > shortest(words) {
				words = others
			}
		}
	case syntax.OpAlternate:
		for _, part := range tree.Sub {
			others := neededWords(part)
			words = append(words, others...)
			if others == nil || len(words) > mostWords {
				return nil
			}
		}
	}
	return words
}

func shortest(words []word) int {
	if len(words) == 0 {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b word) int { return len(a.text) - len(b.text) }).text)
}

func (m *matcher) matches(line []byte) bool {
	return m.pattern.Match(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))
}

// lines yields where each matching line of a text of whole lines begins and ends. A nil matcher yields the text as one.
func (m *matcher) lines(text []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if m == nil {
			yield(0, len(text))
			return
		}
		next := m.candidates(text)
		for end := 0; end < len(text); {
			found := next(end)
			if found >= len(text) {
				return
			}
			start := bytes.LastIndexByte(text[:found], '\n') + 1
			end = found + bytes.IndexByte(text[found:], '\n') + 1
			if m.matches(text[start:end]) && !yield(start, end) {
				return
			}
		}
	}
}

// candidates returns a function that finds the next place, from an index on, in a line that may match.
func (m *matcher) candidates(text []byte) func(from int) int {
	var lower []byte
	if slices.ContainsFunc(m.words, func(w word) bool { return w.folded }) {
		// Unicode has a third k and s.
		if bytes.Contains(text, []byte("\u212a")) || bytes.Contains(text, []byte("\u017f")) {
			return func(from int) int { return from }
		}
		lower = lowerASCII(text)
	}
	found := slices.Repeat([]int{-1}, len(m.words))
	return func(from int) int {
		if len(found) == 0 {
			return from
		}
		for i, w := range m.words {
			if found[i] >= from {
				continue
			}
			within := text
			if w.folded {
				within = lower
			}
			found[i] = len(text)
			if at := bytes.Index(within[from:], w.text); at >= 0 {
				found[i] = from + at
			}
		}
		return slices.Min(found)
	}
}

// lowerASCII returns a copy in lower case. It works on eight bytes at a time, and leaves every offset as it is.
func lowerASCII(text []byte) []byte {
	const each, highBits = 0x0101010101010101, 0x8080808080808080
	lower := make([]byte, len(text)+8)
	copy(lower, text)
	for rest := lower; len(rest) >= 8; rest = rest[8:] {
		eight := binary.LittleEndian.Uint64(rest)
		low := eight &^ highBits
		upper := (low + each*(0x80-'A')) &^ (low + each*(0x7f-'Z')) &^ eight & highBits
		binary.LittleEndian.PutUint64(rest, eight|upper>>2)
	}
	return lower[:len(text)]
}
