package rpc

import (
	"errors"
	"reflect"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is a struct whose fields have their numbers in the tag "pb". A field may be text, a truth value,
// a whole number, a map of texts, a message or a pointer to one, or a list of texts or messages.

// pair is an entry of a map.
type pair struct {
	Key   string `pb:"1"`
	Value string `pb:"2"`
}

func numberOf(field reflect.StructField) protowire.Number {
	number, _ := strconv.Atoi(field.Tag.Get("pb"))
	return protowire.Number(number)
}

func encode(data []byte, message reflect.Value) []byte {
	for field, value := range message.Fields() {
		if !value.IsZero() {
			data = encodeField(data, numberOf(field), value)
		}
	}
	return data
}

func encodeField(data []byte, number protowire.Number, value reflect.Value) []byte {
	switch value.Kind() {
	case reflect.Bool:
		return protowire.AppendVarint(protowire.AppendTag(data, number, protowire.VarintType), protowire.EncodeBool(value.Bool()))
	case reflect.Int32, reflect.Int64:
		return protowire.AppendVarint(protowire.AppendTag(data, number, protowire.VarintType), uint64(value.Int()))
	case reflect.String:
		return protowire.AppendString(protowire.AppendTag(data, number, protowire.BytesType), value.String())
	case reflect.Slice:
		for _, item := range value.Seq2() {
			data = encodeField(data, number, item)
		}
		return data
	case reflect.Map:
		for key, item := range value.Seq2() {
			data = encodeField(data, number, reflect.ValueOf(pair{key.String(), item.String()}))
		}
		return data
	}
	return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), encode(nil, reflect.Indirect(value)))
}

var errMalformed = errors.New("its answer is not one of the CSI protocol")

// decode passes over the fields that the message lacks.
func decode(data []byte, message reflect.Value) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return errMalformed
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		for field, value := range message.Fields() {
			if numberOf(field) != number {
				continue
			}
			if err := decodeField(data[tagSize:size], kind, value); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

func decodeField(data []byte, kind protowire.Type, into reflect.Value) error {
	isNumber := into.Kind() == reflect.Bool || into.CanInt()
	if isNumber && kind != protowire.VarintType || !isNumber && kind != protowire.BytesType {
		return errMalformed
	}
	number, _ := protowire.ConsumeVarint(data)
	content, _ := protowire.ConsumeBytes(data)
	switch into.Kind() {
	case reflect.Bool:
		into.SetBool(number != 0)
	case reflect.Int32, reflect.Int64:
		into.SetInt(int64(number))
	case reflect.String:
		into.SetString(string(content))
	case reflect.Slice:
		into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
		return decodeField(data, kind, into.Index(into.Len()-1))
	case reflect.Map:
		var entry pair
		err := decode(content, reflect.ValueOf(&entry).Elem())
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		into.SetMapIndex(reflect.ValueOf(entry.Key), reflect.ValueOf(entry.Value))
		return err
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(content, into.Elem())
	default:
		return decode(content, into)
	}
	return nil
}
