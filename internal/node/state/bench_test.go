//go:build linux

package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"caravan/internal/testkit"
)

// BenchmarkAgainstBolt stores what one start of a task does: four values of 1 KiB, and then waits for the disk.
// Each value must survive the agent's death at once, which in bolt takes a commit.
func BenchmarkAgainstBolt(b *testing.B) {
	value := make([]byte, 1024)
	measure := func(b *testing.B, put func(key string) error, sync func() error) {
		before := written(b)
		for i := 0; b.Loop(); i++ {
			for range 4 {
				testkit.Must(b, put(fmt.Sprint("history/", i%500)))
			}
			testkit.Must(b, sync())
		}
		b.ReportMetric((written(b)-before)/float64(b.N), "written-B/op")
	}
	b.Run("log", func(b *testing.B) {
		s, err := Open(b.TempDir(), nil)
		testkit.Must(b, err)
		defer s.Close()
		measure(b, func(key string) error { return s.Put(key, value) }, s.Sync)
	})
	b.Run("bolt", func(b *testing.B) {
		db, err := bbolt.Open(filepath.Join(b.TempDir(), "db"), 0o600, &bbolt.Options{NoFreelistSync: true})
		testkit.Must(b, err)
		defer db.Close()
		put := func(key string) error {
			return db.Update(func(tx *bbolt.Tx) error {
				bucket, err := tx.CreateBucketIfNotExists([]byte("b"))
				if err != nil {
					return err
				}
				return bucket.Put([]byte(key), value)
			})
		}
		measure(b, put, func() error { return nil })
	})
}

// written returns the bytes that the process has passed to the kernel.
func written(b *testing.B) (bytes float64) {
	text, err := os.ReadFile("/proc/self/io")
	testkit.Must(b, err)
	_, err = fmt.Sscanf(string(text), "rchar: %f\nwchar: %f", new(float64), &bytes)
	testkit.Must(b, err)
	return bytes
}
