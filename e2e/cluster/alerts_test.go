package cluster

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/model/history"
	"caravan/internal/testkit"
)

// receivers keeps what is posted to each path. It refuses the first post to each.
type receivers struct {
	mu     sync.Mutex
	bodies map[string][]string
}

func (rs *receivers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	name := r.URL.Path[1:] + r.Header.Get("X-Team")
	if _, tried := rs.bodies[name]; !tried {
		rs.bodies[name] = nil
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	rs.bodies[name] = append(rs.bodies[name], string(body))
}

func (rs *receivers) with(name, text string) []string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(rs.bodies[name]), func(body string) bool { return !strings.Contains(body, text) })
}

func (rs *receivers) await(t *testing.T, name, text string) (first string) {
	t.Helper()
	testkit.Eventually(t, name+" to be told "+text, func() error {
		return harness.Want(len(rs.with(name, text)) > 0, "it has %q", rs.with(name, ""))
	})
	return rs.with(name, text)[0]
}

func TestALostRackAndALostLeaderAreOneAlertEach(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	told := &receivers{bodies: map[string][]string{}}
	hook := httptest.NewTLSServer(told)
	defer hook.Close()
	authority := harness.File(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})))
	// An election that the test did not cause may repeat a post.
	config := quickPilot + quickHeartbeats + "\nserver {\nalert_after = \"2s\"\nrecovery_after = \"1s\"\nraft_multiplier = 3\n"
	for name, more := range map[string]string{
		"all": "", "chat": "format = \"slack\"\ninclude_logs = true\nheaders = { X-Team = \"-ops\" }", "manager": `format = "alertmanager"`,
		"other": `namespaces = ["shop-*"]`,
	} {
		config += fmt.Sprintf("notify %q {\nurl = %q\nca_file = %q\n%s\n}\n", name, hook.URL+"/"+name, authority, more)
	}
	first := harness.Start(t, harness.Options{ServerOnly: true, Config: config + "}"})
	all := servers{first}
	for range 2 {
		all = append(all, harness.Start(t, harness.Options{ServerOnly: true, Join: servers{first}, Config: config + "}"}))
	}
	rack := harness.Spawn(t, nil, harness.Binary(), "simulate", "-servers", first.RPC, "-nodes", "6")
	waitNodes(t, first, "ready", 6)
	for i := range 5 {
		first.Submit(sleepers(fmt.Sprint("web", i), 1, "/dev/null"))
		first.WaitRunning(fmt.Sprint("web", i), 1)
	}
	rack.Kill()
	harness.Contains(t, told.await(t, "all", `"Kind":"node"`), "Machines are lost", "web0", "web4", "caravan node purge")
	harness.Contains(t, told.await(t, "chat-ops", "Machines are lost"), `{"text":`, "Jobs that ran there (5)")
	harness.Contains(t, told.await(t, "manager", "CaravanNode"), `[{"annotations":`, `"endsAt"`)

	harness.Start(t, harness.Options{ClientOnly: true, Join: all})
	first.Submit(strings.NewReplacer("echo started; exec sleep 86400", "echo my secret line; exit 3", `group "g" {`,
		"type = \"batch\"\ngroup \"g\" {\nrestart { attempts = 0 }\nreschedule { attempts = 0 }").Replace(sleepers("once", 1, "/dev/null")))
	harness.Contains(t, told.await(t, "chat-ops", "once"), "my secret line")
	testkit.Eventually(t, "every delivery to be noted", func() error {
		alerts := first.Do("GET", "/v1/alerts?namespace=*", nil).Body
		return harness.Want(strings.Count(alerts, `"Told":"firing"`) == 6, "the alerts are %s", alerts)
	})
	all.waitVoters(t)
	leader := all.leader(t)
	leader.Kill()
	harness.Contains(t, told.await(t, "all", `"Kind":"server"`), leader.Name+" is lost")
	awaitEvent := func(text string) {
		testkit.Eventually(t, "the event", func() error {
			got := all.without(leader)[0].Run("events", "-kind", "server").Output()
			return harness.Want(strings.Contains(got, leader.Name) && strings.Contains(got, text), "they are %s", got)
		})
	}
	awaitEvent("is lost")
	leader.Launch()
	awaitEvent("is back")
	told.await(t, "all", `"Status":"resolved","Kind":"server"`)
	if firing := told.with("all", `"Status":"firing"`); len(firing) != 3 || len(told.with("all", "my secret line")) > 0 {
		t.Errorf("the alerts are:\n%s", strings.Join(firing, "\n"))
	}
	if got := told.with("other", ""); len(got) > 0 {
		t.Errorf("another namespace's receiver has %q", got)
	}
	var lost []history.Event
	testkit.Must(t, json.Unmarshal([]byte(all.without(leader)[0].Must("events", "-kind", "node", "-json")), &lost))
	lost = slices.DeleteFunc(lost, func(e history.Event) bool { return !strings.Contains(e.Message, "lost") })
	if len(lost) != 6 {
		t.Errorf("the timeline has these losses: %+v", lost)
	}
}
