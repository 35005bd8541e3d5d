package codec

import (
	"bytes"
	"maps"
	"reflect"
	"unsafe"
)

// tagMapChanges marks a map of texts that holds only what differs from another. A null removes a key.
const tagMapChanges = 6

// EncodeLike appends a struct as its differences from base. Both are pointers of one type.
// A list, map or pointer counts as the same only if it is the same memory, so nothing deep is compared.
func (e *Encoder) EncodeLike(v, base any) error {
	e.err = nil
	value, other := reflect.ValueOf(v).Elem(), reflect.ValueOf(base).Elem()
	s := shapeOf(value.Type())
	var differing []*field
	for i := range s.fields {
		if f := &s.fields[i]; !f.same(value.Addr().UnsafePointer(), other.Addr().UnsafePointer()) {
			differing = append(differing, f)
		}
	}
	e.head(majorMap, uint64(len(differing)))
	for _, f := range differing {
		e.text(f.name)
		now, _ := reflect.TypeAssert[map[string]string](f.of(value))
		before, _ := reflect.TypeAssert[map[string]string](f.of(other))
		if len(now) > 0 && len(before) > 0 {
			e.mapChanges(now, before)
		} else {
			e.value(f.shape, f.of(value))
		}
	}
	return e.err
}

func (f *field) same(one, other unsafe.Pointer) bool {
	if f.shape.kind == reflect.String {
		return f.text(one) == f.text(other)
	}
	return bytes.Equal(f.memory(one), f.memory(other))
}

func (e *Encoder) mapChanges(now, before map[string]string) {
	changes := map[string]any{}
	for key, value := range now {
		if old, had := before[key]; !had || old != value {
			changes[key] = value
		}
	}
	for key := range before {
		if _, kept := now[key]; !kept {
			changes[key] = nil
		}
	}
	e.head(majorTag, tagMapChanges)
	e.dynamic(changes)
}

// DecodeLike reads what EncodeLike wrote. The value shares with base all that is the same.
func (d *Decoder) DecodeLike(data []byte, v, base any) (rest []byte, err error) {
	target := reflect.ValueOf(v).Elem()
	target.Set(reflect.ValueOf(base).Elem())
	return d.read(data, func() {
		s := shapeOf(target.Type())
		for range d.length(majorMap) {
			f := d.fieldOf(s, target)
			value := f.of(target)
			before, isTexts := reflect.TypeAssert[map[string]string](value)
			value.SetZero()
			if isTexts && d.peek() == majorTag|tagMapChanges {
				value.Set(reflect.ValueOf(d.changedMap(before)))
			} else {
				d.value(f.shape, value)
			}
		}
	})
}

func (d *Decoder) changedMap(before map[string]string) map[string]string {
	d.take(1)
	now := make(map[string]string, len(before))
	maps.Copy(now, before)
	for range d.length(majorMap) {
		key := d.text()
		if d.peek() == simpleNull {
			d.take(1)
			delete(now, key)
		} else {
			now[key] = d.text()
		}
	}
	return now
}
