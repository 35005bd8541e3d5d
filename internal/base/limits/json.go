package limits

import "fmt"

// The limits on one JSON text. Three bytes of it can decode to a struct of several hundred.
const (
	MaxObjects = 250_000
	MaxValues  = 2_000_000
)

// CheckJSON refuses, before it is decoded, a text that would take far more memory than it has bytes.
func CheckJSON(data []byte) error {
	if len(data) < 2*MaxObjects {
		return nil
	}
	objects, values, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case quoted:
		case b == '{':
			objects++
		case b == ',', b == '[':
			values++
		}
	}
	if objects > MaxObjects || values > MaxValues {
		return fmt.Errorf("the request has %d objects and %d values, and the limits are %d and %d: split it",
			objects, values, MaxObjects, MaxValues)
	}
	return nil
}
