package testkit

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"
)

// Fill gives random values to the stored fields of what v points to, leaving some of them zero or empty.
func Fill(random *rand.Rand, v any) { fill(random, reflect.ValueOf(v).Elem(), 0) }

func fill(random *rand.Rand, v reflect.Value, depth int) {
	if depth > 12 || depth > 0 && random.IntN(5) == 0 {
		return
	}
	number := int64(random.Uint64()) >> random.IntN(64)
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(0, number).UTC()))
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if tag := field.Tag; field.IsExported() && tag.Get("cbor") != "-" && (tag.Get("cbor") != "" || tag.Get("json") != "-") {
				fill(random, value, depth+1)
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if elem := v.Elem().Kind(); elem == reflect.Struct {
			fill(random, v.Elem(), depth+1)
		} else if random.IntN(2) == 0 {
			fill(random, v.Elem(), 0)
		}
	case kind == reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(random, v.Index(i), depth+1)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range random.IntN(3) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(random, key, depth+1)
			fill(random, value, depth+1)
			v.SetMapIndex(key, value)
		}
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf([]any{"text", number, 0.5, true, []any{"a", int64(1)}, map[string]any{"k": nil}}[random.IntN(6)]))
	case kind == reflect.String:
		v.SetString(fmt.Sprintf("é\xff%x", number))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(number)
	case v.CanUint():
		v.SetUint(uint64(number))
	case v.CanFloat():
		v.SetFloat(float64(number) / 8)
	}
}
