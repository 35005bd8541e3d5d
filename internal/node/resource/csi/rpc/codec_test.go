package rpc

import (
	"errors"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"caravan/internal/testkit"
)

// file and field have some of the numbers of protobuf's own descriptors, which the library can then read and write.
type file struct {
	Name       string   `pb:"1"`
	Imports    []string `pb:"3"`
	Extensions []field  `pb:"7"`
}

type field struct {
	Number   int32 `pb:"3"`
	Optional bool  `pb:"17"`
}

func TestMessagesAreThoseOfTheProtobufLibrary(t *testing.T) {
	ours := file{Name: "é", Imports: []string{"a", ""}, Extensions: []field{{Number: -1, Optional: true}, {Number: 300}}}
	theirs := &descriptorpb.FileDescriptorProto{
		Name: new("é"), Dependency: []string{"a", ""},
		Extension: []*descriptorpb.FieldDescriptorProto{{Number: new(int32(-1)), Proto3Optional: new(true)}, {Number: new(int32(300))}},
	}
	var read descriptorpb.FileDescriptorProto
	testkit.Must(t, proto.Unmarshal(encode(nil, reflect.ValueOf(ours)), &read))
	if !proto.Equal(&read, theirs) {
		t.Errorf("the library reads %v", &read)
	}

	theirs.Package = new("a field that ours lacks")
	data, err := proto.Marshal(theirs)
	testkit.Must(t, err)
	var got file
	testkit.Must(t, decode(data, reflect.ValueOf(&got).Elem()))
	if !reflect.DeepEqual(got, ours) {
		t.Errorf("we read %+v", got)
	}
}

func TestAMalformedAnswerIsAnError(t *testing.T) {
	for name, data := range map[string]string{
		"text that is cut short": "\x0a\x05ab", "a number for text": "\x08\x01", "text for a number": "\x3a\x03\x1a\x01a", "a page": "<html>",
	} {
		err := decode([]byte(data), reflect.ValueOf(&file{}).Elem())
		if !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
