package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// shotsVar names a folder into which the tests put a screenshot of each page.
const shotsVar = "CARAVAN_SCREENSHOTS"

// browser is one tab. Any error in its console fails the test, unless it was expected.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu       sync.Mutex
	errors   []string
	expected []*regexp.Regexp
}

func newBrowser(t *testing.T, agent *harness.Agent) *browser {
	t.Helper()
	sealed.Need(t, "chromium")
	// A sealed host is root's, for whom Chromium has no sandbox. The flags keep it from calling home.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.UserDataDir(harness.Dir(t)), chromedp.WSURLReadTimeout(testkit.Patience), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+agent.IP))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, base: agent.URL}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException) {
				b.mu.Lock()
				b.errors = append(b.errors, message.URL+": "+message.Text)
				b.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText.slice(0, 3000)`))
			t.Logf("the page:\n%s", text)
		}
		closeTab()
		stopBrowser()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, text := range slices.Compact(b.errors) {
			if !slices.ContainsFunc(b.expected, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) }) {
				t.Errorf("in the browser's console: %s", text)
			}
		}
	})
	b.resize(1440, 900)
	return b
}

// expectError admits the line that Chromium logs for a request that the test makes fail.
func (b *browser) expectError(pattern string) {
	b.expected = append(b.expected, regexp.MustCompile(pattern))
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

// prefer sets the system's colour scheme.
func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	testkit.Must(b.t, err)
	b.await("document.documentElement.dataset.theme === %s", scheme)
}

// open loads an address, or a path under /ui/, and waits for the texts.
func (b *browser) open(path string, texts ...string) {
	b.t.Helper()
	if !strings.HasPrefix(path, "http") {
		path = b.base + "/ui/" + path
	}
	b.do(chromedp.Navigate(path))
	b.see(texts...)
}

// script puts values into a script, as JSON.
func script(format string, values ...any) string {
	literals := make([]any, len(values))
	for i, value := range values {
		literals[i], _ = json.Marshal(value)
	}
	return fmt.Sprintf(format, literals...)
}

func evaluate[T any](b *browser, format string, values ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, values...), chromedp.EvalAwaitPromise))
	testkit.Must(b.t, err)
	return result
}

// await waits until an expression is true in the page.
func (b *browser) await(format string, values ...any) {
	b.t.Helper()
	expression := script(format, values...)
	testkit.Eventually(b.t, expression, func() error {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return harness.Want(holds, "it is not so (%v)", err)
	})
}

func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		// Lines of a log that are scrolled away are not laid out, and so are no part of innerText.
		b.await(`(document.body.innerText + document.querySelector(".log")?.textContent).includes(%s)`, text)
	}
}

func (b *browser) seeNo(text string) {
	b.t.Helper()
	b.await("!document.body.textContent.includes(%s)", text)
}

// control finds the first link or button with a name: in the open dialog, or else in the page, or else around it.
const control = `["dialog[open]", "main", "body"].flatMap(scope => [...document.querySelectorAll(scope + " :is(a, button, summary)")])
	.find(e => (e.ariaLabel ?? e.textContent.trim()) === %s)`

// click waits until a control is enabled and not covered, and presses it. The two are one step, since a live page moves.
func (b *browser) click(name string) {
	b.t.Helper()
	b.await(`(e => {
		if (!e || e.disabled || e.ariaDisabled === "true") return false;
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return box && e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) && (e.focus(), e.click(), true);
	})(`+control+`)`, name)
}

// answer presses the open dialog's button, and waits for the dialog to close.
func (b *browser) answer(name string) {
	b.t.Helper()
	b.await(`document.querySelector("dialog[open]")`)
	b.click(name)
	b.await(`!document.querySelector("dialog[open]")`)
}

// confirm presses a button that asks first, and says yes.
func (b *browser) confirm(name string) {
	b.t.Helper()
	b.click(name)
	b.answer(name)
}

// disabled waits until a control is off for a reason.
func (b *browser) disabled(name, reason string) {
	b.t.Helper()
	b.await(`(e => e?.ariaDisabled === "true" && e.title.includes(%s))(`+control+`)`, reason, name)
}

func (b *browser) keys(keys string) { b.do(chromedp.KeyEvent(keys)) }

// fill replaces the text of a field or of the editor, as pasting does.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await("(e => (e?.focus(), e && e === document.activeElement))(document.querySelector(%s))", selector)
	b.do(chromedp.KeyEvent("a", chromedp.KeyModifiers(kb.ModifierCtrl)))
	b.insert(text)
}

// enter types a line into the terminal.
func (b *browser) enter(line string) {
	b.t.Helper()
	b.await(`document.activeElement.matches(".xterm-helper-textarea")`)
	b.insert(line)
	b.keys(kb.Enter)
}

func (b *browser) insert(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	testkit.Must(b.t, err)
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.await(`(e => e && (e.value = %[2]s, e.value === %[2]s && e.dispatchEvent(new Event("change"))))(document.querySelector(%[1]s))`, selector, value)
}

// photograph saves the page in both themes, if screenshots are asked for.
func (b *browser) photograph(name string) {
	b.t.Helper()
	folder := os.Getenv(shotsVar)
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		evaluate[bool](b, "document.fonts.ready.then(() => new Promise(done => setTimeout(done, 100, true)))")
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		testkit.Must(b.t, err)
		testkit.Must(b.t, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), image, 0o644))
	}
}
