package events_test

import (
	"encoding/json"
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestASubscriberGetsOnlyWhatItMayRead(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	member := rig.Grant(`namespace "team" { policy = "read" }`)
	member.Expect("GET", "/v1/event/stream?topic=ACLToken&namespace=team", nil, 403, "Permission denied")
	stream := json.NewDecoder(member.Open("GET", "/v1/event/stream?namespace=*", nil).Body)
	own := apitest.Job("own")
	own.Namespace = "team"
	rig.Submit(apitest.Job("foreign"))
	rig.Submit(own)
	for found := false; !found; {
		var line struct {
			Events []struct{ Type, Namespace string }
		}
		testkit.Must(t, stream.Decode(&line))
		for _, e := range line.Events {
			found = found || e.Type == "JobRegistered"
			if e.Namespace != "team" {
				t.Errorf("it got %+v", e)
			}
		}
	}
}
