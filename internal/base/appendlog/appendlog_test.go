package appendlog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func TestTheChecksumIsTheOneThatReleasesStored(t *testing.T) {
	sum := make([]byte, 4)
	PutSum(sum, []byte("123456789"))
	if string(sum) != "\xcb\xf4\x39\x26" || !HasSum(sum, []byte("123456789")) || HasSum(sum, []byte("123456780")) {
		t.Errorf("the sum is %x", sum)
	}
}

func TestOnlyAKnownFormatPasses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	testkit.Must(t, CheckFormat(path, "log %d\n", 2))
	for text, want := range map[string]string{
		"log 1\nrecords": "<nil>", "log 2\n": "<nil>", "log 3\n": "run the newer version", "log 0\n": "no format", "": "no format",
	} {
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		if got := fmt.Sprint(CheckFormat(path, "log %d\n", 2)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestARewriteThatFailsLeavesTheOldLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	rewrite := func(text string, failure error) (*os.File, error) {
		return Rewrite(path, true, func(w io.Writer) error {
			fmt.Fprint(w, text)
			return failure
		})
	}
	file, err := rewrite("one", nil)
	testkit.Must(t, err)
	defer file.Close()
	if _, err := rewrite("lost", io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("the failure gives %v", err)
	}
	fmt.Fprint(file, " two")
	text, _ := os.ReadFile(path)
	files, _ := filepath.Glob(path + "*")
	if string(text) != "one two" || len(files) != 1 {
		t.Errorf("the log holds %q, beside %v", text, files)
	}
}
