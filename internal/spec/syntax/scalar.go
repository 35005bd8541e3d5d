package syntax

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Setter is a type that reads itself from text.
type Setter interface{ Set(text string) error }

// Text returns a single value as text. It reports false for a list, a block or nil.
func Text(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

func describe(value any) string {
	switch value := value.(type) {
	case Body:
		return "a block"
	case []any:
		return "a list"
	case string:
		return fmt.Sprintf("%.60q", value)
	}
	return fmt.Sprint(value)
}

// scalar returns an error that reads on from the key's name.
func (d *Decoder) scalar(value any, into reflect.Value) error {
	text, ok := Text(value)
	if !ok {
		return fmt.Errorf("must be a single value, not %s", describe(value))
	}
	if setter, ok := into.Addr().Interface().(Setter); ok {
		if err := setter.Set(text); err != nil {
			return fmt.Errorf("is wrong: %w", err)
		}
		return nil
	}
	if into.Kind() == reflect.String {
		into.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	wrong := func(want string) error { return fmt.Errorf("must be %s, not %s", want, describe(value)) }
	switch {
	case d.Placeholders && strings.Contains(text, "${"):
	case into.Type() == reflect.TypeFor[time.Duration]():
		if nanoseconds, err := strconv.ParseInt(text, 10, 64); err == nil && (d.GoNames || nanoseconds >= int64(time.Millisecond)) {
			into.SetInt(nanoseconds)
			return nil
		}
		duration, err := time.ParseDuration(text)
		if err != nil && text != "" {
			return wrong(`a duration with its unit, such as "30s", "5m" or "24h"`)
		}
		into.SetInt(int64(duration))
	case into.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			return wrong("true or false")
		}
		into.SetBool(b)
	case into.CanInt():
		n, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return wrong(fmt.Sprintf("a whole number no larger than %d", int64(1)<<(into.Type().Bits()-1)-1))
		} else if err != nil {
			return wrong("a whole number")
		}
		into.SetInt(n)
	case into.CanUint():
		n, err := strconv.ParseUint(text, 10, into.Type().Bits())
		if err != nil {
			return wrong(fmt.Sprintf("a whole number from 0 to %d", uint64(1)<<into.Type().Bits()-1))
		}
		into.SetUint(n)
	default:
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return wrong("a number")
		}
		into.SetFloat(n)
	}
	return nil
}
