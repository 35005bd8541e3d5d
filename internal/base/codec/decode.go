package codec

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// Decoder reads stored rows, whose checksum has been verified. Equal texts and
// shared values come out as one copy, so that a replica is no larger than the
// leader that made them. An unknown field is an error, since writing the row
// back would lose it. UnmarshalMessage reads what comes over a link with one too, so no input may make it panic.
type Decoder struct {
	data   []byte
	seed   maphash.Seed
	texts  []string
	shared []decodedValue
	key    string // of the map entry at hand
	// message passes over unknown fields, and shares nothing but short texts.
	message bool
}

// NewDecoder returns a decoder that remembers about so many texts.
func NewDecoder(texts int) *Decoder {
	return &Decoder{seed: maphash.MakeSeed(), texts: make([]string, max(1, texts))}
}

// longestSharedText keeps a message's decoder from holding on to a template or a log.
const longestSharedText = 128

var messageDecoders = sync.Pool{New: func() any {
	return &Decoder{seed: maphash.MakeSeed(), texts: make([]string, 512), message: true}
}}

// UnmarshalMessage is a quicker Unmarshal, for what an Encoder wrote of a type that does not contain itself.
func UnmarshalMessage(data []byte, v any) error {
	d := messageDecoders.Get().(*Decoder)
	defer messageDecoders.Put(d)
	rest, err := d.Decode(data, v)
	d.data = nil
	if len(rest) > 0 {
		return errors.New("more follows the end of the message")
	}
	return err
}

type malformed struct{ error }

// Decode reads the first value of data into the zero value that v points to. It returns the rest.
func (d *Decoder) Decode(data []byte, v any) (rest []byte, err error) {
	target := reflect.ValueOf(v).Elem()
	return d.read(data, func() { d.value(shapeOf(target.Type()), target) })
}

// read runs decode on data, and turns its complaint into an error.
func (d *Decoder) read(data []byte, decode func()) (rest []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			failure, ok := r.(malformed)
			if !ok {
				panic(r)
			}
			err = failure.error
		}
	}()
	d.data = data
	decode()
	return d.data, nil
}

func (d *Decoder) peek() byte {
	d.need(1)
	return d.data[0]
}

func (d *Decoder) need(n uint64) {
	if n > uint64(len(d.data)) {
		panic(malformed{errors.New("a value is cut short")})
	}
}

func (d *Decoder) take(n uint64) (taken []byte) {
	d.need(n)
	taken, d.data = d.data[:n], d.data[n:]
	return taken
}

func (d *Decoder) head() (major byte, n uint64) {
	first := d.take(1)[0]
	major, n = first&0xe0, uint64(first&31)
	if n < 24 {
		return major, n
	}
	size := uint64(1) << (n - 24)
	n = 0
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return major, n
}

// length reads the head of a text, an array or a map.
func (d *Decoder) length(want byte) uint64 {
	major, n := d.head()
	if major != want {
		panic(malformed{fmt.Errorf("a value has CBOR type %d in place of %d", major>>5, want>>5)})
	}
	d.need(n)
	return n
}

// raw passes over a value, and returns its bytes.
func (d *Decoder) raw() []byte {
	start := d.data
	for left := uint64(1); left > 0; left-- {
		switch major, n := d.head(); major {
		case majorBytes, majorText:
			d.take(n)
		case majorArray, majorMap:
			d.need(n)
			if major == majorMap {
				n *= 2
			}
			left += n
		case majorTag:
			left++
		}
	}
	return start[:len(start)-len(d.data)]
}

func (d *Decoder) text() string {
	text := d.take(d.length(majorText))
	if d.message && len(text) > longestSharedText {
		return string(text)
	}
	slot := &d.texts[maphash.Bytes(d.seed, text)%uint64(len(d.texts))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}

func (d *Decoder) value(s *shape, v reflect.Value) {
	switch first := d.peek(); {
	case s.kind == reflect.Interface && first&0xe0 == majorText:
		v.Set(reflect.ValueOf(d.text()))
	case s.foreign && v.Type() == reflect.TypeFor[Raw]():
		v.SetBytes(bytes.Clone(d.raw()))
	case s.foreign:
		d.byLibrary(v)
	case first == simpleNull:
		d.take(1)
	case s.kind == reflect.String:
		v.SetString(d.text())
	case s.isTime:
		if err := v.Addr().Interface().(*time.Time).UnmarshalText(d.take(d.length(majorText))); err != nil {
			panic(malformed{err})
		}
	case s.kind == reflect.Struct:
		d.structure(s, v)
	case s.elem == nil:
		d.scalar(first, v)
	case s.kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(s.elem, v.Elem())
	case s.kind == reflect.Slice:
		n := int(d.length(majorArray))
		v.SetZero()
		if n == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		v.Grow(n)
		v.SetLen(n)
		v.SetCap(n)
		for i := range n {
			d.value(s.elem, v.Index(i))
		}
	default:
		d.entries(s, v)
	}
}

func (d *Decoder) entries(s *shape, v reflect.Value) {
	n := int(d.length(majorMap))
	v.Set(reflect.MakeMapWithSize(v.Type(), n))
	key, elem := reflect.ValueOf(&d.key).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range n {
		name := d.text()
		elem.SetZero()
		d.value(s.elem, elem)
		d.key = name // not sooner, since the value may hold maps too
		v.SetMapIndex(key, elem)
	}
}

func (d *Decoder) byLibrary(v reflect.Value) {
	mode := strict
	if d.message {
		mode = lenient
	}
	if err := mode().Unmarshal(d.raw(), v.Addr().Interface()); err != nil {
		panic(malformed{err})
	}
}

func (d *Decoder) scalar(first byte, v reflect.Value) {
	before := d.data
	switch major, n := d.head(); {
	case major == majorUint && v.CanUint() && !v.OverflowUint(n):
		v.SetUint(n)
	case major == majorUint && v.CanInt() && n <= math.MaxInt64 && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case (first == simpleTrue || first == simpleFalse) && v.Kind() == reflect.Bool:
		v.SetBool(first == simpleTrue)
	default:
		d.data = before
		d.byLibrary(v)
	}
}

// fieldOf reads the name of one of a struct's fields. In a message, an unknown one is nil.
func (d *Decoder) fieldOf(s *shape, v reflect.Value) *field {
	name := d.take(d.length(majorText))
	f := s.byName[string(name)]
	if f == nil && !d.message {
		panic(malformed{fmt.Errorf("%s has a field %.100q that this version of Caravan does not know", v.Type(), name)})
	}
	return f
}

// nextField is fieldOf for fields that come in their struct's order, as an Encoder writes them.
// It also returns those that follow.
func (d *Decoder) nextField(s *shape, v reflect.Value, expected []field) (*field, []field) {
	if len(d.data) > 1 {
		for i := range expected {
			label := expected[i].label
			if label[0] == d.data[0] && bytes.HasPrefix(d.data, label) {
				d.data = d.data[len(label):]
				return &expected[i], expected[i+1:]
			}
		}
	}
	return d.fieldOf(s, v), expected
}

func (d *Decoder) structure(s *shape, v reflect.Value) {
	base, expected := v.Addr().UnsafePointer(), s.fields
	for range d.length(majorMap) {
		var f *field
		f, expected = d.nextField(s, v, expected)
		switch {
		case f == nil:
			d.raw()
		case f.shared && !d.message:
			d.once(f, f.of(v))
		case f.shape.kind == reflect.String && !f.shape.foreign && d.peek() != simpleNull:
			*(*string)(unsafe.Add(base, f.offset)) = d.text()
		default:
			d.value(f.shape, f.of(v))
		}
	}
}

// decodedValue is a shared value that was read lately.
type decodedValue struct {
	field   *field
	bytes   []byte
	pointer any
}

func (d *Decoder) once(f *field, pointer reflect.Value) {
	if d.shared == nil {
		d.shared = make([]decodedValue, sharedSlots)
	}
	before := d.data
	raw := d.raw()
	slot := &d.shared[maphash.Bytes(d.seed, raw)%sharedSlots]
	if slot.field == f && bytes.Equal(slot.bytes, raw) {
		pointer.Set(reflect.ValueOf(slot.pointer))
		return
	}
	d.data = before
	d.value(f.shape, pointer)
	*slot = decodedValue{f, append(slot.bytes[:0], raw...), pointer.Interface()}
}
