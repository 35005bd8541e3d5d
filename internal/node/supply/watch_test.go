package supply

import (
	"fmt"
	"testing"
	"time"

	"caravan/internal/spec/config"
)

func TestPausesDoubleFromBackoffToMaxBackoff(t *testing.T) {
	for want, retry := range map[string]config.Retry{
		"[250ms 500ms 1s 2s 4s 5s]": {},
		"[3s 6s 12s 24s 40s 40s]":   {Backoff: 3 * time.Second, MaxBackoff: 40 * time.Second},
	} {
		var pauses []time.Duration
		var last time.Duration
		for range 6 {
			last = nextBackoff(last, retry)
			pauses = append(pauses, last)
		}
		if got := fmt.Sprint(pauses); got != want {
			t.Errorf("%+v gives %s, want %s", retry, got, want)
		}
	}
}
