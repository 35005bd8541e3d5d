package jobcheck

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualListsEveryTemplateFunction(t *testing.T) {
	page, err := os.ReadFile("../../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	text := string(page)
	for name := range templateFunctions() {
		isListed := strings.Contains(text, "`"+name+"`") || strings.Contains(text, "`"+name+" ")
		if !isListed && !strings.HasPrefix(name, "sprig_") {
			t.Errorf("docs/functions.md lacks %s", name)
		}
	}
}
