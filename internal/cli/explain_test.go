package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"caravan/internal/spec/manual"
	"caravan/internal/testkit"
)

func TestExplainPrintsTheReference(t *testing.T) {
	for line, want := range map[string]string{
		"job explain group.update":       "healthy_deadline (duration; default: \"5m\")\n    An allocation that is not healthy",
		"job explain job.group.count":    "group.count (number; default: 1; after a change, allocations are updated in place)",
		"job explain docker.image":       "docker.image (string; required)",
		"job explain job":                "datacenters (list of strings",
		"job explain":                    "datacenters (list of strings",
		"config explain client.reserved": "reserved_ports (string)",
	} {
		stdout, stderr, code := execute("", nil, strings.Fields(line)...)
		if code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("%s: want %q, got code %d and\n%s%s", line, want, code, stdout, stderr)
		}
	}
	_, stderr, code := execute("", nil, "job", "explain", "group.udpate")
	if code != 1 || !strings.Contains(stderr, `did you mean "update"?`) {
		t.Errorf("a slip gave code %d and %s", code, stderr)
	}
}

func TestExplainGivesTheWholeTreeAsJSON(t *testing.T) {
	stdout, _, _ := execute("", nil, "job", "explain", "-json")
	var root manual.Key
	testkit.Must(t, json.Unmarshal([]byte(stdout), &root))
	key, err := root.Find("group.task.config.exec.command")
	if err != nil || key.Type != "string" {
		t.Errorf("got %+v, %v", key, err)
	}
}
