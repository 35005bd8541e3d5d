//go:build linux

package allocnet

import "testing"

func TestDefaultHostnameIsNeverANumber(t *testing.T) {
	for id, want := range map[string]string{
		"9229812f-15e1-f2f2-5019-4e4ab3fa15e1": "9229812f", "92298127-1521-f2f2-5019-4e4ab3fa15e1": "92298127-1521",
	} {
		if got := defaultHostname(id); got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
}
