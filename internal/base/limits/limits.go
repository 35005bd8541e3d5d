// Package limits bounds the size of whatever a caller sends, whatever its type.
//
// The limits follow from a field's kind and name, so a new field has one from the start.
// They are far above real use. What is stored is not checked again, so it stays usable past them.
package limits

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"

	"caravan/internal/base/typecache"
)

// The limits on one value.
const (
	MaxName     = 512
	MaxKey      = 4 << 10
	MaxRemark   = 64 << 10
	MaxText     = 8 << 20
	MaxItems    = 65_536
	MaxDepth    = 100
	MaxNumber   = 1<<31 - 1
	MaxDuration = 100 * 366 * 24 * time.Hour
)

// ShortenedID is how much of a job's ID is enough to name it in a path.
const ShortenedID = 2 << 10

// class says what the texts in a field are.
type class int

const (
	text class = iota
	name
	// jobName is a name that may hold a line feed, as in Nomad, whose Go client's tests count on it.
	jobName
	remark
)

func classOf(owner, field string) class {
	if field == "JobID" || owner == "Job" && (field == "ID" || field == "Name") {
		return jobName
	}
	switch field {
	case "ID", "Name", "Namespace", "Region", "Datacenter", "Datacenters", "NodePool", "Driver", "Type", "Label", "PortLabel",
		"AccessorID", "NodeID", "TaskName", "PluginID", "IdPrefixTemplate", "SourceName", "DestinationName":
		return name
	case "Description", "Message":
		return remark
	}
	return text
}

// Error is a value past its limit.
type Error struct {
	// Path leads to the value, such as "TaskGroups[0].Name".
	Path    string
	Problem string
}

func (e *Error) Error() string { return strings.TrimPrefix(e.Path, ".") + " " + e.Problem }

func over(format string, args ...any) *Error { return &Error{Problem: fmt.Sprintf(format, args...)} }

func (e *Error) within(step string) *Error {
	e.Path = step + e.Path
	return e
}

// Check returns the first value in v that is past its limit, or nil.
func Check(v any) error {
	if err := check(reflect.ValueOf(v), text, 0); err != nil {
		return err
	}
	return nil
}

func check(v reflect.Value, c class, depth int) *Error {
	switch v.Kind() {
	case reflect.String:
		return checkText(v.String(), c)
	case reflect.Int:
		if n := v.Int(); n > MaxNumber || n < -MaxNumber {
			return over("is %d, and the limit is %d", n, MaxNumber)
		}
	case reflect.Int64:
		if d := time.Duration(v.Int()); v.Type() == reflect.TypeFor[time.Duration]() && d.Abs() > MaxDuration {
			return over("is %s, and the limit is 100 years", d)
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return check(v.Elem(), c, depth)
		}
	case reflect.Struct:
		for _, f := range fieldsByType.Get(v.Type(), fieldsOf) {
			if err := check(v.Field(f.index), f.class, depth+1); err != nil {
				return err.within(f.step)
			}
		}
	case reflect.Slice, reflect.Map:
		return checkItems(v, c, depth)
	}
	return nil
}

func checkText(value string, c class) *Error {
	limit := [...]int{text: MaxText, name: MaxName, jobName: MaxName, remark: MaxRemark}[c]
	if len(value) > limit {
		return over("has %d bytes, and the limit is %d: shorten it", len(value), limit)
	}
	if c == name && strings.ContainsFunc(value, unicode.IsControl) {
		return over("is %q, and a name must not hold a line break or another control character", value)
	}
	if c == jobName && strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
		return over("is %q, and a job's name must not hold a control character", value)
	}
	return nil
}

func checkItems(v reflect.Value, c class, depth int) *Error {
	switch {
	case v.Len() == 0:
		return nil
	case v.Type().Elem().Kind() == reflect.Uint8:
		if v.Len() > MaxText {
			return over("has %d bytes, and the limit is %d: shorten it", v.Len(), MaxText)
		}
		return nil
	case v.Len() > MaxItems:
		return over("has %d items, and the limit is %d: split it", v.Len(), MaxItems)
	case depth > MaxDepth:
		return over("is nested deeper than the limit of %d", MaxDepth)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if err := check(v.Index(i), c, depth+1); err != nil {
				return err.within("[" + strconv.Itoa(i) + "]")
			}
		}
		return nil
	}
	for key, item := range v.Seq2() {
		if key.Kind() == reflect.String && key.Len() > MaxKey {
			return over("has a key of %d bytes, and the limit is %d: shorten it", key.Len(), MaxKey)
		}
		if err := check(item, c, depth+1); err != nil {
			return err.within(fmt.Sprintf("[%.60q]", key))
		}
	}
	return nil
}

type field struct {
	index int
	step  string
	class class
}

var fieldsByType typecache.Cache[[]field]

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		if f.Anonymous {
			fields = append(fields, field{index: f.Index[0]})
		} else if f.IsExported() {
			fields = append(fields, field{f.Index[0], "." + f.Name, classOf(t.Name(), f.Name)})
		}
	}
	return fields
}
