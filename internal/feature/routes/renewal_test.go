package routes

import (
	"testing"
	"time"
)

func TestWhenACertificateIsDue(t *testing.T) {
	day := func(n int) time.Time { return time.Unix(0, 0).AddDate(0, 0, n) }
	for rule, c := range map[string]struct {
		have Certificate
		want time.Time
	}{
		"after two thirds of its life":   {Certificate{Issuer: "a", From: day(0), Until: day(90)}, day(60)},
		"a failed renewal waits":         {Certificate{Issuer: "a", From: day(0), Until: day(90), Trying: "a", NextTry: day(61)}, day(61)},
		"at once from another authority": {Certificate{Issuer: "b", From: day(0), Until: day(90), Trying: "b", NextTry: day(61)}, time.Time{}},
	} {
		if got, _ := c.have.dueAt(wish{source: "acme", issuer: "a"}); !got.Equal(c.want) {
			t.Errorf("%s: got %v", rule, got)
		}
	}
}
