package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
)

// Listing is a list in an answer, whose entries are made and sent one by one. So a long one is never in memory as a whole.
type Listing struct {
	count int
	// at returns an entry, which is good until the next call.
	at func(i int) any
}

// ListingOf shows rows.
func ListingOf[T, S any](rows []T, show func(T) S) Listing {
	var entry S
	return Listing{len(rows), func(i int) any {
		entry = show(rows[i])
		return &entry
	}}
}

// longList is the length from which an answer is sent as it is encoded.
const longList = 1000

// asLongListing tells whether an answer is a long list.
func asLongListing(answer any) (Listing, bool) {
	list, _ := answer.(Listing)
	_, encodesItself := answer.(json.Marshaler)
	value := reflect.ValueOf(answer)
	if !encodesItself && value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8 {
		list = Listing{value.Len(), func(i int) any { return value.Index(i).Addr().Interface() }}
	}
	return list, list.count >= longList
}

// MarshalJSON serves an answer that is to be indented.
func (l Listing) MarshalJSON() ([]byte, error) {
	var all bytes.Buffer
	err := l.writeTo(&all)
	return all.Bytes(), err
}

func (l Listing) writeTo(out io.Writer) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	buffer.WriteByte('[')
	for i := range l.count {
		if i > 0 {
			buffer.WriteByte(',')
		}
		if err := encoder.Encode(l.at(i)); err != nil {
			return err
		}
		buffer.Truncate(buffer.Len() - 1) // the line end
		if buffer.Len() < writeChunk {
			continue
		}
		if _, err := buffer.WriteTo(out); err != nil {
			return err
		}
	}
	buffer.WriteByte(']')
	_, err := buffer.WriteTo(out)
	return err
}
