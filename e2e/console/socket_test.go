package console

import (
	"context"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestEachReadOnTheSocketIsJudgedByItsOwnToken(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true, Config: "acl { enabled = true }"})
	root := agent.Bootstrap()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	foreign := &websocket.DialOptions{HTTPHeader: map[string][]string{"Origin": {"http://elsewhere.test"}}}
	if _, _, err := websocket.Dial(ctx, agent.URL+"/v1/live", foreign); err == nil {
		t.Error("a page of another origin opened the socket")
	}
	socket, _, err := websocket.Dial(ctx, agent.URL+"/v1/live", nil)
	testkit.Must(t, err)
	defer func() { _ = socket.CloseNow() }()
	send := func(id uint32, path, token string) {
		testkit.Must(t, wsjson.Write(ctx, socket, object{"ID": id, "Path": path, "Token": token}))
	}
	const end = 3
	answer := func(id uint32) string {
		var all strings.Builder
		for {
			_, message, err := socket.Read(ctx)
			testkit.Must(t, err)
			if binary.BigEndian.Uint32(message) != id {
				continue
			}
			if message[4] == end {
				return all.String()
			}
			all.Write(message[5:])
		}
	}
	for i, c := range []struct{ path, token, want string }{
		{"/v1/jobs", root, `"Status":200}[]`},
		{"/v1/jobs", "", "Permission denied"},
		{"/v1/live", root, `"Status":400`},
		{"/ui/", root, `"Status":400`},
	} {
		send(uint32(i+1), c.path, c.token)
		harness.Contains(t, answer(uint32(i+1)), c.want)
	}

	// Streams count against the socket's limit until they are ended.
	for id := uint32(100); id <= 164; id++ {
		send(id, "/v1/event/stream", root)
	}
	harness.Contains(t, answer(164), `"Status":429`)
	send(100, "", "")
	answer(100)
	send(200, "/v1/jobs", root)
	harness.Contains(t, answer(200), `"Status":200`)
}
