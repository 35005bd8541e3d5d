package registrar

import (
	"encoding/json"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/check"
	"caravan/internal/testkit"
)

func TestARegistrationHoldsOnlyWhatIsSet(t *testing.T) {
	timed := func(kind string) model.ServiceCheck {
		return model.ServiceCheck{Name: kind, Type: kind, Interval: 5 * time.Second, Timeout: time.Second}
	}
	s := Service{
		ID: "i", Name: "web", Address: "192.0.2.1", Port: 80, Meta: map[string]string{nodeKey: "forged"},
		TaggedAddresses: map[string]string{"wan": "192.0.2.2:443"},
		Checks: []Check{
			{Spec: &check.Spec{ServiceCheck: timed("tcp"), ID: "c1", Address: "192.0.2.1:80"}},
			{Spec: &check.Spec{ServiceCheck: timed("script"), ID: "c2"}, Health: model.HealthPassing},
		},
	}
	got, err := json.Marshal(s.registration(map[string]string{nodeKey: "n1"}))
	testkit.Must(t, err)
	const want = `{"Address":"192.0.2.1","Checks":[` +
		`{"CheckID":"c1","Interval":"5s","Name":"tcp","Status":"critical","TCP":"192.0.2.1:80","Timeout":"1s"},` +
		`{"CheckID":"c2","Name":"script","Status":"passing","TTL":"1m5s"}],"ID":"i","Meta":{"caravan-node":"n1"},` +
		`"Name":"web","Port":80,"TaggedAddresses":{"wan":{"Address":"192.0.2.2","Port":443}},"Tags":null}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
