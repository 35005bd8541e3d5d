//go:build long

package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestInFirefoxAJobIsRunUpdatedInspectedAndMoved(t *testing.T) {
	if harness.Enter(t) {
		runUpdateInspectAndMove(t, newFirefox)
	}
}

func TestInFirefoxJobsAreSteered(t *testing.T) {
	if harness.Enter(t) {
		steerJobs(t, newFirefox)
	}
}

func TestInFirefoxEditsAreKept(t *testing.T) {
	if harness.Enter(t) {
		keepEdits(t, newFirefox)
	}
}

// firefox is one tab, driven through WebDriver BiDi.
type firefox struct {
	socket  *websocket.Conn
	context string
	lastID  int
	onError func(string)
}

func newFirefox(t *testing.T, agent *harness.Agent) *browser {
	sealed.Need(t, "firefox-esr")
	home := harness.Dir(t)
	process := harness.Spawn(t, append(os.Environ(), "HOME="+home), "firefox-esr", "--headless", "--profile", home, "--remote-debugging-port", "0")
	process.WaitLog("WebDriver BiDi listening on")
	socket, _, err := websocket.Dial(t.Context(), regexp.MustCompile(`ws://\S+`).FindString(process.Log())+"/session", nil)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	f := &firefox{socket: socket}
	var tree struct{ Contexts []struct{ Context string } }
	testkit.Must(t, f.call("session.new", object{"capabilities": object{}}, nil))
	testkit.Must(t, f.call("browsingContext.getTree", object{}, &tree))
	f.context = tree.Contexts[0].Context
	b := drive(t, f, agent.URL)
	f.onError = b.noteError
	testkit.Must(t, f.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	b.resize(1440, 900)
	return b
}

// call also takes the events that have come since the last one.
func (f *firefox) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	f.lastID++
	err := wsjson.Write(ctx, f.socket, object{"id": f.lastID, "method": method, "params": params})
	for err == nil {
		var message struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
			Params         struct{ Level, Text string }
		}
		err = wsjson.Read(ctx, f.socket, &message)
		switch {
		case message.Params.Level == "error":
			f.onError(message.Params.Text)
		case message.ID != f.lastID:
		case message.Error != "":
			return fmt.Errorf("%s: %s: %s", method, message.Error, message.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
	return err
}

func (f *firefox) navigate(address string) error {
	return f.call("browsingContext.navigate", object{"context": f.context, "url": address, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) ([]byte, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails struct{ Text string }
	}
	asJSON := "Promise.resolve(" + expression + ").then(JSON.stringify)"
	err := f.call("script.evaluate", object{"expression": asJSON, "target": object{"context": f.context}, "awaitPromise": true}, &answer)
	if answer.ExceptionDetails.Text != "" {
		err = errors.New(answer.ExceptionDetails.Text)
	}
	return []byte(answer.Result.Value), err
}

func (f *firefox) resize(width, height int64) error {
	return f.call("browsingContext.setViewport", object{"context": f.context, "viewport": object{"width": width, "height": height}}, nil)
}

// WebDriver's codes of keys.
const enterKey, controlKey = "\ue006", "\ue009"

func (f *firefox) act(actions ...object) error {
	keyboard := object{"type": "key", "id": "keyboard", "actions": actions}
	return f.call("input.performActions", object{"context": f.context, "actions": []object{keyboard}}, nil)
}

func down(key string) object { return object{"type": "keyDown", "value": key} }
func up(key string) object   { return object{"type": "keyUp", "value": key} }

func (f *firefox) press(keys string) error {
	var actions []object
	for _, key := range strings.NewReplacer(kb.Enter, enterKey, "\n", enterKey).Replace(keys) {
		actions = append(actions, down(string(key)), up(string(key)))
	}
	return f.act(actions...)
}

func (f *firefox) selectAll() error {
	return f.act(down(controlKey), down("a"), up("a"), up(controlKey))
}

// insert pastes into the editor and the terminal, which handle that themselves, and types anywhere else.
func (f *firefox) insert(text string) error {
	pasted, err := f.evaluate(script(`document.activeElement.matches(".cm-content, .xterm-helper-textarea") && (document.activeElement.dispatchEvent(
		Object.assign(new Event("paste", {bubbles: true, cancelable: true}), {clipboardData: {getData: () => %s}})), true)`, text))
	if err != nil || string(pasted) == "true" {
		return err
	}
	return f.press(text)
}
