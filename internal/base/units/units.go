// Package units reads and prints sizes in bytes.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseBytes reads a size such as "512", "100MB" (powers of 1,000), or "1.5GiB" and "64m" (powers of 1,024).
func ParseBytes(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(lower, "kmgtib ")
	unit := strings.TrimSpace(lower[len(digits):])
	n, err := strconv.ParseFloat(digits, 64)
	if unit != "" && unit != "b" {
		power := float64(strings.IndexByte("kmgt", unit[0]) + 1)
		switch rest := unit[1:]; {
		case power > 0 && rest == "b":
			n *= math.Pow(1000, power)
		case power > 0 && (rest == "" || rest == "i" || rest == "ib"):
			n *= math.Pow(1024, power)
		default:
			n = -1
		}
	}
	if err != nil || n < 0 || n >= math.MaxInt64 || math.IsNaN(n) {
		return 0, fmt.Errorf(`%q is not a size such as "100MB" or "1GiB"`, text)
	}
	return int64(n), nil
}

// FormatBytes prints a size with two or three digits, such as "1.5 GiB" or "300 MiB".
func FormatBytes(bytes uint64) string {
	n, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if n < 1024 {
			break
		}
		n, unit = n/1024, larger
	}
	if n < 10 && unit != "B" {
		return fmt.Sprintf("%.1f %s", n, unit)
	}
	return fmt.Sprintf("%.0f %s", n, unit)
}
