package codec_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"caravan/internal/base/codec"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// The library is the judge of what the encoder writes, and of what the decoder should make of it.
func TestWhatIsEncodedComesBackUnchanged(t *testing.T) {
	decoder := codec.NewDecoder(64)
	for seed := range uint64(150) {
		for _, kind := range []any{
			model.Job{}, model.Allocation{}, model.Node{}, model.Evaluation{}, model.ACLAuthMethod{}, model.RootKey{},
			link.Report{}, link.Ack{},
		} {
			fresh := func() any { return reflect.New(reflect.TypeOf(kind)).Interface() }
			original, byLibrary, byDecoder := fresh(), fresh(), fresh()
			testkit.Fill(rand.New(rand.NewPCG(seed, 0)), original)
			data, err := codec.Marshal(original)
			testkit.Must(t, err)
			testkit.Must(t, codec.UnmarshalStrict(data, byLibrary))
			rest, err := decoder.Decode(append(data, 7), byDecoder)
			testkit.Must(t, err)
			if !reflect.DeepEqual(original, byLibrary) || !reflect.DeepEqual(original, byDecoder) || len(rest) != 1 {
				t.Fatalf("seed %d changes a %T:\n%+v\n%+v\n%+v", seed, kind, original, byLibrary, byDecoder)
			}
			asMessage := fresh()
			if err := codec.UnmarshalMessage(data, asMessage); err != nil || !reflect.DeepEqual(original, asMessage) {
				t.Fatalf("seed %d changes a %T as a message (%v):\n%+v\n%+v", seed, kind, err, original, asMessage)
			}
			if codec.UnmarshalMessage(append(data, 7), fresh()) == nil {
				t.Fatalf("seed %d: a %T with a byte after its end was read", seed, kind)
			}
			if _, err := decoder.Decode(data[:int(seed)%len(data)], fresh()); err == nil {
				t.Fatalf("seed %d: a %T that is cut short was read", seed, kind)
			}
		}
	}
}

func TestRowsShareWhatTheyHaveInCommon(t *testing.T) {
	data, err := codec.Marshal(model.Allocation{AllocatedResources: &model.AllocatedResources{Shared: model.AllocatedSharedResources{DiskMB: 5}}})
	testkit.Must(t, err)
	var rows [2]model.Allocation
	decoder := codec.NewDecoder(64)
	for i := range rows {
		_, err = decoder.Decode(data, &rows[i])
		testkit.Must(t, err)
	}
	if rows[0].AllocatedResources != rows[1].AllocatedResources || rows[1].AllocatedResources.Shared.DiskMB != 5 {
		t.Errorf("the rows hold %p and %p", rows[0].AllocatedResources, rows[1].AllocatedResources)
	}
}

func TestAnUnknownFieldIsRefusedInStoredDataOnly(t *testing.T) {
	data, err := codec.Marshal(struct{ Name, Later string }{"a", "b"})
	testkit.Must(t, err)
	var older struct{ Name string }
	if _, err := codec.NewDecoder(1).Decode(data, &older); err == nil || !strings.Contains(err.Error(), `"Later"`) {
		t.Errorf("a row gives %v", err)
	}
	for _, unmarshal := range []func([]byte, any) error{codec.Unmarshal, codec.UnmarshalMessage} {
		older.Name = ""
		if err := unmarshal(data, &older); err != nil || older.Name != "a" {
			t.Errorf("a message gives %+v, %v", older, err)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for seed := range uint64(8) {
		var alloc model.Allocation
		testkit.Fill(rand.New(rand.NewPCG(seed, 0)), &alloc)
		data, _ := codec.Marshal(alloc)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = codec.UnmarshalMessage(data, new(model.Allocation)) // it must not panic
		var alloc model.Allocation
		if _, err := codec.NewDecoder(8).Decode(data, &alloc); err == nil {
			_, err = codec.Marshal(alloc)
			testkit.Must(t, err)
		}
	})
}
