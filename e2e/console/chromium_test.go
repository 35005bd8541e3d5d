package console

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// chromium is one tab, driven through the DevTools protocol.
type chromium struct{ ctx context.Context }

func newBrowser(t *testing.T, agent *harness.Agent) *browser {
	t.Helper()
	sealed.Need(t, "chromium")
	// Chromium drops its requests whenever the machine gains an address, as a new host does after about a second.
	testkit.Eventually(t, "the host's addresses to settle", func() error {
		tentative := harness.Must(t, "ip", "-6", "address", "show", "tentative", "up")
		return harness.Want(strings.TrimSpace(tentative) == "", "%s", tentative)
	})
	// A sealed host is root's, for whom Chromium has no sandbox. The flags keep it from calling home.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.UserDataDir(harness.Dir(t)), chromedp.WSURLReadTimeout(testkit.Patience), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("ignore-certificate-errors", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+agent.IP))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	return openTab(t, allocator, agent.URL)
}

// anotherTab opens one in the same Chromium, which shares its connections and its token.
func (b *browser) anotherTab() *browser { return openTab(b.t, b.tab.(chromium).ctx, b.base) }

func openTab(t *testing.T, parent context.Context, base string) *browser {
	ctx, closeTab := chromedp.NewContext(parent)
	t.Cleanup(closeTab)
	b := drive(t, chromium{ctx}, base)
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException) {
				b.noteError(message.URL + ": " + message.Text)
			}
		}
	}()
	b.resize(1440, 900)
	return b
}

func (c chromium) navigate(address string) error {
	return chromedp.Do(c.ctx, chromedp.Navigate(address))
}

func (c chromium) evaluate(expression string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.ctx, testkit.Patience) // a prompt of the browser's own would hold it for good
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[any](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

func (c chromium) resize(width, height int64) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(width, height))
}

func (c chromium) press(keys string) error { return chromedp.Do(c.ctx, chromedp.KeyEvent(keys)) }

func (c chromium) selectAll() error {
	return chromedp.Do(c.ctx, chromedp.KeyEvent("a", chromedp.KeyModifiers(kb.ModifierCtrl)))
}

func (c chromium) insert(text string) error {
	_, err := chromedp.Call(c.ctx, input.InsertText, input.InsertTextParams{Text: text})
	return err
}

// prefer sets the system's colour scheme.
func (c chromium) prefer(scheme string) error {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(c.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	return err
}
