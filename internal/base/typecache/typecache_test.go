package typecache

import (
	"reflect"
	"slices"
	"testing"
)

func TestEachTypeIsBuiltOnce(t *testing.T) {
	var cache Cache[string]
	var built []string
	build := func(t reflect.Type) string {
		built = append(built, t.Name())
		return t.Name()
	}
	for _, v := range []any{1, "a", 2, "b"} {
		if got := cache.Get(reflect.TypeOf(v), build); got != reflect.TypeOf(v).Name() {
			t.Errorf("%T gives %s", v, got)
		}
	}
	if !slices.Equal(built, []string{"int", "string"}) {
		t.Errorf("built %v", built)
	}
}
