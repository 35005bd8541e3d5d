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

func TestAWordThatLacksItsEndIsCompleted(t *testing.T) {
	names := []string{"capability", "capacity_min", "capacity_max", "ports", "port_map", "plugin_id"}
	for word, want := range map[string]string{"capacity": `"capacity_max" or "capacity_min"`, "plugin": `"plugin_id"`, "port": `"ports"`} {
		if got := Hint(word, names); got != "; did you mean "+want+"?" {
			t.Errorf("the hint for %q is %s", word, got)
		}
	}
}
