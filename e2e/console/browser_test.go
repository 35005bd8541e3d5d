package console

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

type object = map[string]any

// tab is what the tests need of a browser.
type tab interface {
	navigate(address string) error
	// evaluate waits for an expression's value, and returns it as JSON.
	evaluate(expression string) ([]byte, error)
	resize(width, height int64) error
	press(keys string) error
	selectAll() error
	insert(text string) error
}

// starter starts one kind of browser.
type starter func(*testing.T, *harness.Agent) *browser

// browser drives one tab. Any error in its console fails the test, unless it was expected.
type browser struct {
	t    *testing.T
	tab  tab
	base string

	mu       sync.Mutex
	errors   []string
	expected []*regexp.Regexp
}

func drive(t *testing.T, tab tab, base string) *browser {
	b := &browser{t: t, tab: tab, base: base}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := tab.evaluate(`location.href + " " + document.body.innerText.slice(0, 3000)`)
			t.Logf("the page: %s", text)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, text := range slices.Compact(b.errors) {
			if !slices.ContainsFunc(b.expected, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) }) {
				t.Errorf("in the browser's console: %s", text)
			}
		}
	})
	return b
}

func (b *browser) noteError(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.errors = append(b.errors, text)
}

// expectError admits the line that a browser logs for a request that the test makes fail.
func (b *browser) expectError(pattern string) {
	b.expected = append(b.expected, regexp.MustCompile(pattern))
}

func (b *browser) must(err error) {
	b.t.Helper()
	testkit.Must(b.t, err)
}

func (b *browser) resize(width, height int64) { b.must(b.tab.resize(width, height)) }

// open loads an address, or a path under /ui/, and waits for the texts. It gives up any unsaved work.
func (b *browser) open(path string, texts ...string) {
	b.t.Helper()
	if !strings.HasPrefix(path, "http") {
		path = b.base + "/ui/" + path
	}
	b.await(`BeforeUnloadEvent.prototype.preventDefault = () => {}`)
	b.must(b.tab.navigate(path))
	b.await(noteMessages)
	b.see(texts...)
}

// visit is open by way of a link, which costs far less than loading the console again.
func (b *browser) visit(path string, texts ...string) {
	b.t.Helper()
	b.await(`(link => (link.click(), link.remove(), true))(document.body.appendChild(Object.assign(document.createElement("a"), {href: %s})))`,
		"/ui/"+path)
	evaluate[bool](b, `new Promise(done => requestAnimationFrame(() => done(true)))`) // by now the page before is gone
	b.see(texts...)
}

// noteMessages keeps what the buttons say that they did, since that is shown only for some seconds.
const noteMessages = `window.told ??= (new MutationObserver(() => told.add(document.querySelector(".toast")?.textContent ?? ""))
	.observe(document, {subtree: true, childList: true, characterData: true}), new Set())`

// told waits until a message has had a text, since the console was loaded.
func (b *browser) told(text string) {
	b.t.Helper()
	b.await(`[...told].some(message => message.includes(%s))`, text)
}

// script puts values into a script, as JSON.
func script(format string, values ...any) string {
	literals := make([]any, len(values))
	for i, value := range values {
		literals[i], _ = json.Marshal(value)
	}
	return fmt.Sprintf(format, literals...)
}

func evaluate[T any](b *browser, format string, values ...any) (result T) {
	b.t.Helper()
	text, err := b.tab.evaluate(script(format, values...))
	b.must(err)
	b.must(json.Unmarshal(text, &result))
	return result
}

// await waits until an expression is true in the page.
func (b *browser) await(format string, values ...any) {
	b.t.Helper()
	expression := script(format, values...)
	testkit.Eventually(b.t, expression, func() error {
		holds, err := b.tab.evaluate("Boolean(" + expression + ")")
		return harness.Want(string(holds) == "true", "it is not so (%v)", err)
	})
}

func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		// Lines of a log that are scrolled away are not laid out, and so are no part of innerText.
		b.await(`(document.body.innerText + document.querySelector(".log")?.textContent).includes(%s)`, text)
	}
}

// row waits for a row of a table that has all the texts.
func (b *browser) row(texts ...string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll("tr")].some(row => %s.every(text => row.textContent.includes(text)))`, texts)
}

// tick ticks the first box of a name.
func (b *browser) tick(name string) {
	b.t.Helper()
	b.await(`(e => e && (e.checked || e.click(), e.checked))(document.getElementsByName(%s)[0])`, name)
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

// clickAgain is the second click of a double click, which meets the control that the first has brought up.
func (b *browser) clickAgain(name string) {
	b.t.Helper()
	b.await(`(e => e && e.ariaDisabled !== "true" && e.dispatchEvent(new MouseEvent("click", {detail: 2})))(`+control+`)`, name)
}

// disabled waits until a control is off for a reason.
func (b *browser) disabled(name, reason string) {
	b.t.Helper()
	b.await(`(e => e?.ariaDisabled === "true" && e.title.includes(%s))(`+control+`)`, reason, name)
}

func (b *browser) keys(keys string) { b.must(b.tab.press(keys)) }

// fill replaces the text of a field or of the editor, as pasting does.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await("(e => (e?.focus(), e && e === document.activeElement))(document.querySelector(%s))", selector)
	b.must(b.tab.selectAll())
	b.must(b.tab.insert(text))
}

// enter types a line into the terminal.
func (b *browser) enter(line string) {
	b.t.Helper()
	b.await(`document.activeElement.matches(".xterm-helper-textarea")`)
	b.must(b.tab.insert(line))
	b.keys(kb.Enter)
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.await(`(e => e && (e.value = %[2]s, e.value === %[2]s && e.dispatchEvent(new Event("change"))))(document.querySelector(%[1]s))`, selector, value)
}
