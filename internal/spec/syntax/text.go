package syntax

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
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

// Clean returns a file as UTF-8 with Unix line ends, however an editor saved it.
func Clean(name string, data []byte) ([]byte, Problems) {
	if len(data) > MaxFileSize {
		return nil, Problems{{Pos: Pos{File: name}, Message: fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20)}}
	}
	if order, isUTF16 := byteOrder(data); isUTF16 {
		if decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.TrimSuffix(data, []byte("\x1a")) // the end-of-file mark of DOS
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		if bytes.IndexByte(data, '\n') < 0 {
			data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
		}
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")) {
		return nil, Problems{{Pos: posAt(name, data, bytes.IndexByte(data, '`')), Message: "the file is wrapped in a Markdown code fence; remove the lines with ```"}}
	}
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return trimHeredocMarks(data), nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRune(data[offset:])
		if r == 0 || (r == utf8.RuneError && size <= 1) {
			break
		}
		offset += size
	}
	problems := Problems{{Pos: posAt(name, data, offset), Message: fmt.Sprintf("the byte 0x%02x is not UTF-8 text; save the file as UTF-8", data[offset])}}
	problems.Quote(name, data)
	return nil, problems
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

// byteOrder knows UTF-16 by its mark, or by the zero half of its first character.
func byteOrder(data []byte) (order unicode.Endianness, isUTF16 bool) {
	if len(data) < 2 {
		return order, false
	}
	switch a, b := data[0], data[1]; {
	case a == 0xff && b == 0xfe, a != 0 && b == 0:
		return unicode.LittleEndian, true
	case a == 0xfe && b == 0xff, a == 0 && b != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

func posAt(name string, text []byte, offset int) Pos {
	before := text[:min(max(offset, 0), len(text))]
	return Pos{name, bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1}
}

// ExplainTypography adds the likely cause to syntax errors on lines that a word processor or web page has touched.
func (ps Problems) ExplainTypography() {
	for i, p := range ps {
		if strings.ContainsAny(p.Text, "“”‘’„") && !strings.Contains(p.Message, "Curly") {
			ps[i].Message += ` (the line has curly quotes; use straight ones: ")`
		} else if strings.ContainsAny(p.Text, "\u00a0\u200b\u202f\ufeff") {
			ps[i].Message += " (the line has a non-breaking or zero-width space; retype it)"
		}
	}
}

// IsJSON reports whether clean text is JSON rather than HCL.
func IsJSON(text []byte) bool {
	for line := range bytes.Lines(text) { // JSON has no comments, but saying so is the JSON reader's job
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("//")) {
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
