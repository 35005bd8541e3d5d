package codec

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"reflect"
	"time"
	"unsafe"
)

// Encoder appends values to Bytes. It leaves out every field that is zero,
// which the library can do only by a tag on each. The zero value is ready.
type Encoder struct {
	Bytes []byte
	// Rows says that many rows follow, so that what they share is worth remembering.
	Rows   bool
	shared []encodedValue
	key    string // of the map entry at hand
	err    error
}

// Encode appends one value.
func (e *Encoder) Encode(v any) error {
	e.err = nil
	e.dynamic(v)
	return e.err
}

func (e *Encoder) dynamic(v any) {
	if v == nil {
		e.Bytes = append(e.Bytes, simpleNull)
		return
	}
	e.value(shapeOf(reflect.TypeOf(v)), reflect.ValueOf(v))
}

func (e *Encoder) head(major byte, n uint64) {
	switch {
	case n < 24:
		e.Bytes = append(e.Bytes, major|byte(n))
	case n <= math.MaxUint8:
		e.Bytes = append(e.Bytes, major|24, byte(n))
	case n <= math.MaxUint16:
		e.Bytes = binary.BigEndian.AppendUint16(append(e.Bytes, major|25), uint16(n))
	case n <= math.MaxUint32:
		e.Bytes = binary.BigEndian.AppendUint32(append(e.Bytes, major|26), uint32(n))
	default:
		e.Bytes = binary.BigEndian.AppendUint64(append(e.Bytes, major|27), n)
	}
}

func (e *Encoder) text(text string) {
	e.head(majorText, uint64(len(text)))
	e.Bytes = append(e.Bytes, text...)
}

func (e *Encoder) value(s *shape, v reflect.Value) {
	switch {
	case s.kind == reflect.String && !s.foreign:
		e.text(v.String())
	case s.kind == reflect.Interface:
		e.dynamic(v.Interface())
	case s.foreign && v.Type() == reflect.TypeFor[Raw]() && v.Len() > 0:
		e.Bytes = append(e.Bytes, v.Bytes()...)
	case s.foreign:
		data, err := encoding().Marshal(v.Interface())
		e.Bytes = append(e.Bytes, data...)
		if err != nil {
			e.err = err
		}
	case s.isTime:
		at, _ := reflect.TypeAssert[time.Time](v)
		var room [40]byte
		text := at.AppendFormat(room[:0], time.RFC3339Nano)
		e.head(majorText, uint64(len(text)))
		e.Bytes = append(e.Bytes, text...)
	case s.kind == reflect.Struct:
		e.structure(s, v)
	case s.elem == nil:
		e.scalar(v)
	case v.IsNil():
		e.Bytes = append(e.Bytes, simpleNull)
	case s.kind == reflect.Pointer:
		e.value(s.elem, v.Elem())
	case s.kind == reflect.Slice:
		e.head(majorArray, uint64(v.Len()))
		for i := range v.Len() {
			e.value(s.elem, v.Index(i))
		}
	default:
		e.head(majorMap, uint64(v.Len()))
		e.entries(s, v)
	}
}

func (e *Encoder) entries(s *shape, v reflect.Value) {
	if texts, isTexts := reflect.TypeAssert[map[string]string](v); isTexts {
		for key, text := range texts {
			e.text(key)
			e.text(text)
		}
		return
	}
	key := reflect.ValueOf(&e.key).Elem()
	for entries := v.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		e.text(e.key)
		e.value(s.elem, entries.Value())
	}
}

func (e *Encoder) scalar(v reflect.Value) {
	switch {
	case v.CanUint():
		e.head(majorUint, v.Uint())
	case v.CanInt() && v.Int() >= 0:
		e.head(majorUint, uint64(v.Int()))
	case v.CanInt():
		e.head(majorNegative, uint64(^v.Int()))
	case v.CanFloat():
		e.Bytes = binary.BigEndian.AppendUint64(append(e.Bytes, simpleFloat64), math.Float64bits(v.Float()))
	case v.Bool():
		e.Bytes = append(e.Bytes, simpleTrue)
	default:
		e.Bytes = append(e.Bytes, simpleFalse)
	}
}

func (e *Encoder) structure(s *shape, v reflect.Value) {
	e.head(majorMap, uint64(len(s.fields)))
	count := len(e.Bytes) - 1 // the head's last byte, which counts down with each field that is left out
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	base := unsafe.Pointer(v.UnsafeAddr())
	for i := range s.fields {
		f := &s.fields[i]
		if f.blank(base) {
			e.Bytes[count]--
			continue
		}
		e.Bytes = append(e.Bytes, f.label...)
		switch {
		case f.shape.foreign:
			e.value(f.shape, f.of(v))
		case f.shape.kind == reflect.String:
			e.text(f.text(base))
		case f.isWord() && *f.word(base) <= math.MaxInt64:
			e.head(majorUint, *f.word(base))
		case f.shared && e.Rows:
			e.once(f.shape, f.of(v))
		default:
			e.value(f.shape, f.of(v))
		}
	}
}

// encodedValue is a shared value that was written lately.
type encodedValue struct {
	pointer any
	bytes   []byte
}

// once gives a shared value the same bytes each time, by which a Decoder knows it again.
func (e *Encoder) once(s *shape, pointer reflect.Value) {
	if e.shared == nil {
		e.shared = make([]encodedValue, sharedSlots)
	}
	slot := &e.shared[maphash.Comparable(slotSeed(), pointer.UnsafePointer())%sharedSlots]
	if slot.pointer == pointer.Interface() {
		e.Bytes = append(e.Bytes, slot.bytes...)
		return
	}
	start := len(e.Bytes)
	e.value(s, pointer)
	slot.pointer, slot.bytes = pointer.Interface(), append(slot.bytes[:0], e.Bytes[start:]...)
}
