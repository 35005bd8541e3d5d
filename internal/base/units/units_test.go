package units

import "testing"

func TestSizesAreReadByTheirUnit(t *testing.T) {
	for text, want := range map[string]int64{"512": 512, "7 B": 7, "100MB": 100e6, "1.5GiB": 3 << 29, "64m": 64 << 20, " 2 ki ": 2048} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "MB", "-1", "1,000", "1ib", "1 PB", "1e30", "nan"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func TestSizesArePrintedBriefly(t *testing.T) {
	for size, want := range map[uint64]string{5: "5 B", 1023: "1023 B", 3 << 29: "1.5 GiB", 300 << 20: "300 MiB"} {
		if got := FormatBytes(size); got != want {
			t.Errorf("%d gives %s", size, got)
		}
	}
}
