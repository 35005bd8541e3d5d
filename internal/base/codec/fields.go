package codec

import (
	"cmp"
	encodings "encoding"
	"encoding/binary"
	"hash/maphash"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/fxamacker/cbor/v2"

	"caravan/internal/base/typecache"
)

// CBOR's major types, and its simple values.
const (
	majorUint = iota << 5
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
	majorSimple

	simpleFalse   = majorSimple | 20
	simpleTrue    = majorSimple | 21
	simpleNull    = majorSimple | 22
	simpleFloat64 = majorSimple | 27
)

// shape says how the values of one type are written.
type shape struct {
	kind reflect.Kind
	// foreign types are left to the library.
	foreign, isTime bool
	elem            *shape
	fields          []field
	byName          map[string]*field
}

type field struct {
	name string
	// label is the name as it is written.
	label []byte
	index []int
	shape *shape
	// offset and size place the field in its struct's memory.
	offset, size uintptr
	// shared, the tag option, marks a pointer to what many rows have in common and none changes.
	shared bool
	// format is the first that has the field, from its format tag.
	format int
}

var shapes typecache.Cache[*shape]

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Known(t); ok {
		return known
	}
	made := map[reflect.Type]*shape{}
	s := makeShape(t, made)
	for inner, finished := range made {
		shapes.Get(inner, func(reflect.Type) *shape { return finished })
	}
	return s
}

// makeShape keeps the shapes that it has begun in made, since a type may hold itself.
func makeShape(t reflect.Type, made map[reflect.Type]*shape) *shape {
	if known, ok := shapes.Known(t); ok {
		return known
	}
	if made[t] != nil {
		return made[t]
	}
	s := &shape{kind: t.Kind(), isTime: t == reflect.TypeFor[time.Time]()}
	made[t] = s
	switch pointer := reflect.PointerTo(t); {
	case s.isTime:
	case pointer.Implements(reflect.TypeFor[cbor.Marshaler]()), pointer.Implements(reflect.TypeFor[encodings.BinaryMarshaler]()):
		s.foreign = true
	case s.kind == reflect.Struct:
		s.byName = map[string]*field{}
		s.foreign = !s.addFields(t, nil, 0, made) || len(s.fields) > math.MaxUint8
		for i, f := range s.fields {
			s.foreign = s.foreign || s.byName[f.name] != nil
			s.byName[f.name] = &s.fields[i]
		}
	case s.kind == reflect.Pointer, s.kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8,
		s.kind == reflect.Map && t.Key() == reflect.TypeFor[string]():
		s.elem = makeShape(t.Elem(), made)
	default:
		s.foreign = s.kind != reflect.String && s.kind != reflect.Float64 && s.kind > reflect.Uint64
	}
	return s
}

// addFields names fields as the library does. It returns false for a struct that needs its rarer rules.
func (s *shape) addFields(t reflect.Type, within []int, offset uintptr, made map[reflect.Type]*shape) bool {
	for f := range t.Fields() {
		tag := cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json"))
		name, options, _ := strings.Cut(tag, ",")
		index := slices.Concat(within, f.Index)
		switch {
		case strings.Contains(options, "toarray") || strings.Contains(options, "keyasint"):
			return false
		case tag == "-":
		case f.Anonymous:
			if name != "" || f.Type.Kind() != reflect.Struct || !s.addFields(f.Type, index, offset+f.Offset, made) {
				return false
			}
		case f.IsExported():
			var label Encoder
			name = cmp.Or(name, f.Name)
			label.text(name)
			s.fields = append(s.fields, field{
				name: name, label: label.Bytes, index: index, shape: makeShape(f.Type, made), offset: offset + f.Offset, size: f.Type.Size(),
				shared: options == "shared" && f.Type.Kind() == reflect.Pointer, format: formatOf(f),
			})
		}
	}
	return true
}

func (f *field) of(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		v = v.Field(i)
	}
	return v
}

func (f *field) text(base unsafe.Pointer) string { return *(*string)(unsafe.Add(base, f.offset)) }

// isWord reports whether the field is a whole number of 64 bits. One that is not negative is then the same, signed or not.
func (f *field) isWord() bool {
	kind := f.shape.kind
	return f.size == 8 && (kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Uint64)
}

func (f *field) word(base unsafe.Pointer) *uint64 { return (*uint64)(unsafe.Add(base, f.offset)) }

func (f *field) memory(base unsafe.Pointer) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(base, f.offset)), f.size)
}

// blank reports whether the field is zero, in the struct at base. Most
// fields do, and this finds out several times sooner than reflection.
func (f *field) blank(base unsafe.Pointer) bool {
	if f.shape.kind == reflect.String {
		return f.text(base) == ""
	}
	memory := f.memory(base)
	for ; len(memory) >= 8; memory = memory[8:] {
		if binary.NativeEndian.Uint64(memory) != 0 {
			return false
		}
	}
	for _, b := range memory {
		if b != 0 {
			return false
		}
	}
	return true
}

// sharedSlots is how many shared values an Encoder or a Decoder remembers. Each has one slot, by its hash.
const sharedSlots = 8192

var slotSeed = sync.OnceValue(maphash.MakeSeed)
