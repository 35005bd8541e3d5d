package consul

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"caravan/internal/base/fault"
)

// decodeConsul reads an object into a struct as Consul does, with keys in any case and with or
// without underscores. A key that the struct lacks is refused unless it is empty, so none goes unheeded.
func decodeConsul(data []byte, limit int, into any) error {
	if len(data) > limit {
		return fault.New(http.StatusRequestEntityTooLarge, "the request has %d bytes, and the limit is %d", len(data), limit)
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		return fault.Invalid("Request decode failed: %w", err)
	}
	target := reflect.ValueOf(into).Elem()
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field := target.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(key, "_", "")) })
		if field.CanSet() {
			if err := json.Unmarshal(object[key], field.Addr().Interface()); err != nil {
				return fault.Invalid("Request decode failed: %s: %w", key, err)
			}
			continue
		}
		var value any
		_ = json.Unmarshal(object[key], &value) // it is part of valid JSON
		if !isEmpty(value) {
			return fault.Invalid("Request decode failed: Caravan does not support %q here; see docs/data.md", key)
		}
	}
	return nil
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}
