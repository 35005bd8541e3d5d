package model

import (
	"encoding/json"
	"fmt"
	"time"
)

// DurationText is a duration whose JSON is text such as "1h30m". A number of
// nanoseconds is read too.
type DurationText time.Duration

// MarshalJSON writes the duration as text.
func (d DurationText) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// DurationNumber is read as DurationText is, and written as nanoseconds.
type DurationNumber time.Duration

// UnmarshalJSON reads text or nanoseconds.
func (d *DurationNumber) UnmarshalJSON(data []byte) error {
	return (*DurationText)(d).UnmarshalJSON(data)
}

// UnmarshalJSON reads text or nanoseconds.
func (d *DurationText) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(d))
	}
	if text == "" {
		*d = 0
		return nil
	}
	parsed, err := time.ParseDuration(text)
	if err != nil {
		return fmt.Errorf("%q is not a duration (write one like 30s or 1h)", text)
	}
	*d = DurationText(parsed)
	return nil
}
