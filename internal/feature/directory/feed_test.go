package directory_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"caravan/internal/link"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestANodeIsSentOnlyWhatHasChanged(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("worker", "dc1")
	register := func(name string) {
		rig.Put("/v1/agent/service/register", fmt.Sprintf(`{"Name": %q, "Port": 5432}`, name), nil)
	}
	for i := range 20 {
		register(fmt.Sprint("old", i))
	}
	stream := node.Open("GET", link.DirectoryFeedPath, nil).Body
	defer stream.Close()
	lines := json.NewDecoder(stream)
	next := func() (u link.Update) {
		testkit.Must(t, lines.Decode(&u))
		return u
	}
	const others = 2 // the head and the node
	if first := next(); !first.Full || len(first.Put) != 20+others {
		t.Errorf("the first line is %+v", first)
	}
	register("new")
	if added := next(); added.Full || len(added.Put) != 1 {
		t.Errorf("one new instance gave %+v", added)
	}
	rig.Put("/v1/agent/service/deregister/old7", nil, nil)
	if removed := next(); len(removed.Put) != 0 || len(removed.Removed) != 1 {
		t.Errorf("one instance less gave %+v", removed)
	}
}
