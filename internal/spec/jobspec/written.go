package jobspec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// Written is a job before its defaults. Its JSON has null for an unset field
// wherever Nomad's has, since Nomad and its clients take an empty value at its word.
type Written struct{ *model.Job }

// MarshalJSON follows the pointers of the job type in Nomad's client.
func (w Written) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	err := writeLike(&out, reflect.ValueOf(w.Job), reflect.TypeFor[api.Job]())
	return out.Bytes(), err
}

// writeLike writes a value whose counterpart in Nomad's client has the given type, or has none.
func writeLike(out *bytes.Buffer, value reflect.Value, like reflect.Type) (err error) {
	if like != nil && like.Kind() == reflect.Pointer {
		like = like.Elem()
		if value.IsZero() {
			out.WriteString("null")
			return nil
		}
	}
	value = reflect.Indirect(value)
	switch {
	case !value.IsValid():
		out.WriteString("null")
	case like != nil && like.Kind() == reflect.Struct && value.Kind() == reflect.Struct:
		return writeFields(out, value, like)
	case like != nil && like.Kind() == reflect.Slice && value.Kind() == reflect.Slice && value.Len() > 0 &&
		like.Elem().Kind() != reflect.Uint8:
		separator := byte('[')
		for i := 0; i < value.Len() && err == nil; i++ {
			out.WriteByte(separator)
			separator, err = ',', writeLike(out, value.Index(i), like.Elem())
		}
		out.WriteByte(']')
	default:
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(value.Interface())
	}
	return err
}

func writeFields(out *bytes.Buffer, value reflect.Value, like reflect.Type) error {
	out.WriteByte('{')
	separator := ""
	for field, content := range value.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		theirs, isShared := like.FieldByName(field.Name)
		if !field.IsExported() || name == "-" || option != "" && content.IsZero() && !isShared {
			continue
		}
		if name == "" || strings.EqualFold(name, theirs.Name) && theirs.Tag.Get("json") == "" {
			name = field.Name
		}
		fmt.Fprintf(out, "%s%q:", separator, name)
		if err := writeLike(out, content, theirs.Type); err != nil {
			return err
		}
		separator = ","
	}
	out.WriteByte('}')
	return nil
}
