package sealed

import (
	"os"
	"testing"
)

func TestSealedHostHasItsOwnName(t *testing.T) {
	if !Enter(t) {
		return
	}
	if name, _ := os.Hostname(); name != "sealed" {
		t.Fatalf("hostname is %q, want sealed", name)
	}
}
