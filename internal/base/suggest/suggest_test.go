package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"image", "docker", "run", "status", "stop", "ports"}
	for word, want := range map[string]string{
		"imgae": "image", "dokcer": "docker", "rnu": "run", "Status": "status", "port": "ports",
		"x": "", "banana": "", "": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
