// Package codec is the CBOR encoding of all that Caravan stores or sends
// between agents. Whatever it encodes, it decodes again unchanged.
package codec

import (
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is already encoded.
type Raw = cbor.RawMessage

var encoding = sync.OnceValue(func() cbor.EncMode {
	return must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode())
})

var sorted = sync.OnceValue(func() cbor.EncMode {
	return must(cbor.EncOptions{
		Time: cbor.TimeRFC3339NanoUTC, Sort: cbor.SortBytewiseLexical, NilContainers: cbor.NilContainerAsEmpty,
	}.EncMode())
})

var (
	lenient = sync.OnceValue(func() cbor.DecMode { return decoding(cbor.ExtraDecErrorNone) })
	strict  = sync.OnceValue(func() cbor.DecMode { return decoding(cbor.ExtraDecErrorUnknownField) })
)

func decoding(errors cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		DefaultMapType:    reflect.TypeFor[map[string]any](),
		IntDec:            cbor.IntDecConvertSignedOrBigInt,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		MaxNestedLevels:   math.MaxUint16, // deeper than any JSON that Go accepts
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		ExtraReturnErrors: errors,
	}.DecMode())
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err) // the options are constants
	}
	return mode
}

// Marshal encodes v.
func Marshal(v any) ([]byte, error) {
	e := Encoder{Bytes: make([]byte, 0, 512)}
	err := e.Encode(v)
	return e.Bytes, err
}

// MarshalSorted encodes v so that equal values give equal bytes.
func MarshalSorted(v any) ([]byte, error) { return sorted().Marshal(v) }

// Unmarshal decodes a message into a zero value, passing over fields that a newer sender added.
func Unmarshal(data []byte, v any) error { return lenient().Unmarshal(data, v) }

// UnmarshalStrict decodes stored data. An unknown field is an error, since
// writing the value back would lose it.
func UnmarshalStrict(data []byte, v any) error { return strict().Unmarshal(data, v) }
