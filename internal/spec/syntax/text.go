package syntax

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"unicode/utf8"

	"caravan/internal/base/textfile"
)

// MaxFileSize bounds a job, variable or configuration file.
const MaxFileSize = 4 << 20

// ReadFile reads a file, and stops early if it is larger than MaxFileSize.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(name, file)
}

// Read is ReadFile for a stream.
func Read(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err == nil && len(data) > MaxFileSize {
		err = fmt.Errorf("%s: the file is larger than the limit of %d MiB", name, MaxFileSize>>20)
	}
	return data, err
}

// Clean returns a file as UTF-8 with Unix line ends. It is UTF-8 unless a byte order mark says UTF-16.
func Clean(name string, data []byte) ([]byte, Problems) {
	var problems Problems
	if len(data) > MaxFileSize {
		problems.Add(Pos{File: name}, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return nil, problems
	}
	text, err := textfile.Decode(data)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	switch at := firstNonText(text); {
	case err != nil:
		problems.Add(Pos{File: name}, "%v; save the file as UTF-8", err)
	case at >= 0:
		problems.Add(posAt(name, text, at), "the byte 0x%02x is not UTF-8 text; save the file as UTF-8", text[at])
	case bytes.ContainsRune(firstLine, '\r'): // a comment there would hide the whole file
		problems.Add(Pos{File: name}, "a line ends with a carriage return alone; save the file with Unix or Windows line ends")
	default:
		return trimHeredocMarks(text), nil
	}
	problems.Quote(name, text)
	return nil, problems
}

// firstNonText returns the offset of the first byte that is zero or no part of a character, or -1.
func firstNonText(text []byte) int {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return at
		}
		at += size
	}
	return -1
}

var heredocOpening = regexp.MustCompile(`<<-?([\pL_][\pL\d_-]*)[ \t]*\n$`)

// trimHeredocMarks drops the unseen spaces after the words that open and close a heredoc, which both dialects trip over.
func trimHeredocMarks(text []byte) []byte {
	if !bytes.Contains(text, []byte("<<")) {
		return text
	}
	trimmed := make([]byte, 0, len(text))
	var mark []byte // of the heredoc that the line is in
	for line := range bytes.Lines(text) {
		isMark := mark != nil && bytes.Equal(bytes.TrimSpace(line), mark)
		if isMark {
			mark = nil
		} else if mark == nil && bytes.Contains(line, []byte("<<")) {
			if opening := heredocOpening.FindSubmatch(line); opening != nil {
				isMark, mark = true, opening[1]
			}
		}
		if content, ended := bytes.CutSuffix(line, []byte("\n")); isMark && ended {
			trimmed = append(append(trimmed, bytes.TrimRight(content, " \t")...), '\n')
		} else {
			trimmed = append(trimmed, line...)
		}
	}
	return trimmed
}

func posAt(name string, text []byte, offset int) Pos {
	before := text[:min(max(offset, 0), len(text))]
	return Pos{name, bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1}
}

// IsJSON reports whether clean text is JSON rather than HCL.
func IsJSON(text []byte) bool {
	for line := range bytes.Lines(text) { // JSON has no comments, but saying so is the JSON reader's job
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("//")) {
			return line[0] == '{'
		}
	}
	return false
}

// Parse reads clean text that is either HCL1 or JSON.
func Parse(name string, text []byte) (Body, Problems) {
	if IsJSON(text) {
		return ParseJSON(name, text)
	}
	return ParseHCL1(name, text)
}

// Unmarshal fills a struct from a file in HCL1 or JSON. A key is a field's hcl tag or its Go name.
func Unmarshal(name string, data []byte, into any) error {
	text, problems := Clean(name, data)
	if problems != nil {
		return problems
	}
	body, problems := Parse(name, text)
	if problems == nil {
		d := Decoder{GoNames: true}
		d.Decode(body, into)
		problems = d.Problems
	}
	problems.Quote(name, text)
	return problems.Err()
}
