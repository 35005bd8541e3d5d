package history

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	zone := time.FixedZone("east", 2*3600)
	now := time.Date(2027, 1, 31, 9, 30, 0, 0, zone)
	for text, want := range map[string]string{
		"8h": "01-31 01:30", "1d12h": "01-29 21:30", "0.5d": "01-30 21:30", "03:00": "01-31 03:00", "3:05": "01-31 03:05",
		"23:00": "01-30 23:00", "2027-01-02": "01-02 00:00", "2027-01-02 03:04": "01-02 03:04", "2027-01-02T03:04:05Z": "01-02 05:04",
		"-1h": "", "8": "", "yesterday": "", "1e300d": "", "NaNd": "", "9999-01-01": "",
	} {
		at, err := ParseTime(text, now)
		if got := at.In(zone).Format("01-02 15:04"); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %s (%v), want %q", text, got, err, want)
		}
	}
	if span, err := ParseSpan("09:25", "09:35", now); err != nil || !span.Meets(now.UnixNano(), now.UnixNano()) {
		t.Errorf("a span around now is %+v: %v", span, err)
	}
	if _, err := ParseSpan("1h", "2h", now); err == nil {
		t.Error("a span that ends before it begins was taken")
	}
}

func TestACursorShowsEachLineOnceThroughAReplay(t *testing.T) {
	var cursor LogCursor
	var shown strings.Builder
	feed := func(frames ...LogFrame) {
		for _, f := range frames {
			if cursor.Admit(&f) {
				shown.Write(f.Lines())
			}
		}
	}
	feed(LogFrame{Time: 1, Text: "a\n"}, LogFrame{Time: 2, Text: "b\nc\n"})
	cursor.Replay()
	feed(LogFrame{Time: 1, Text: "a\n"}, LogFrame{Time: 2, Text: "b\n"}, LogFrame{Time: 2, Text: "c\nd\n"})
	feed(LogFrame{Time: 4, Text: "e\n"}, LogFrame{Time: 3, Text: "late\n"})
	if got := shown.String(); got != "a\nb\nc\nd\ne\nlate\n" {
		t.Errorf("got %q", got)
	}
}

func TestAMissingPointIsNull(t *testing.T) {
	points := Unknown(3)
	points[1] = 1.5
	text, _ := json.Marshal(points)
	var back Points
	if err := json.Unmarshal(text, &back); err != nil || string(text) != "[null,1.5,null]" || back.Known(0) || back[1] != 1.5 {
		t.Errorf("got %s, and back %v: %v", text, back, err)
	}
}
