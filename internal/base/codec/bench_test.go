package codec_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"caravan/internal/base/codec"
	"caravan/internal/base/cputime"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// placedAllocations returns rows as a large job leaves them: alike but for their names, nodes and times.
func placedAllocations() []*model.Allocation {
	resources := &model.AllocatedResources{
		Tasks: map[string]*model.AllocatedTaskResources{"server": {}}, Shared: model.AllocatedSharedResources{DiskMB: 300},
	}
	evaluation, rows := model.NewID(), make([]*model.Allocation, 5000)
	for i := range rows {
		rows[i] = &model.Allocation{
			ID: model.NewID(), Namespace: "default", EvalID: evaluation, Name: "web.web[1]", NodeID: model.NewID(), NodeName: "node",
			JobID: "web", TaskGroup: "web", AllocatedResources: resources, DesiredStatus: "run", ClientStatus: "pending",
			CreateTime: rand.Int64(), ModifyTime: rand.Int64(),
		}
	}
	return rows
}

// BenchmarkBesideTheLibrary reports processor time and bytes for each row, which a busy machine does not change.
func BenchmarkBesideTheLibrary(b *testing.B) {
	rows := placedAllocations()
	compare := func(name string, encode func(any) ([]byte, error), decode func([]byte, any) error) {
		encoded, decoded := make([][]byte, len(rows)), make([]*model.Allocation, len(rows))
		timed := func(b *testing.B, each func(i int) error) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			clock := cputime.OfThisThread()
			start := clock.Used()
			for range b.N {
				for i := range rows {
					if err := each(i); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(clock.Used()-start)/float64(b.N*len(rows)), "cpu-ns/row")
		}
		b.Run(name+"/encode", func(b *testing.B) {
			timed(b, func(i int) (err error) {
				encoded[i], err = encode(rows[i])
				return err
			})
			b.ReportMetric(float64(len(encoded[0])), "bytes/row")
		})
		b.Run(name+"/decode", func(b *testing.B) {
			clear(decoded)
			before := liveHeap()
			timed(b, func(i int) error {
				decoded[i] = new(model.Allocation)
				return decode(encoded[i], decoded[i])
			})
			b.ReportMetric(float64(liveHeap()-before)/float64(len(rows)), "heap-bytes/row")
			runtime.KeepAlive(decoded)
		})
	}
	encoder, decoder := codec.Encoder{Rows: true}, codec.NewDecoder(1024)
	compare("ours", func(v any) ([]byte, error) {
		encoder.Bytes = make([]byte, 0, 512)
		err := encoder.Encode(v)
		return encoder.Bytes, err
	}, func(data []byte, v any) error {
		_, err := decoder.Decode(data, v)
		return err
	})
	compare("library", cbor.Marshal, codec.UnmarshalStrict)

	// With omitzero on every field, the library would write what we do. This is how it would read that.
	data, err := codec.Marshal(rows[0])
	testkit.Must(b, err)
	compare("library-reading-ours", func(any) ([]byte, error) { return data, nil }, codec.UnmarshalStrict)
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
