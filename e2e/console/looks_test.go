package console

import (
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"

	"caravan/internal/testkit/sealed"
)

// shotsVar names a folder into which the tests put a screenshot of each page. With it, axe-core checks the dark theme too.
const shotsVar = "CARAVAN_SCREENSHOTS"

const axeFile = "../../web/node_modules/axe-core/axe.min.js"

// inspect has axe-core check the page, and saves it in both themes if screenshots are asked for.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.await(`!document.querySelector(".skeleton")`)
	b.checkAccessibility(name)
	b.photograph(name, b.checkAccessibility)
}

// inspectAtBothWidths is inspect, and then tries the page on a phone.
func (b *browser) inspectAtBothWidths(name string) {
	b.t.Helper()
	b.inspect(name)
	b.resize(390, 800)
	b.fitsAPhone(name)
	b.photograph("phone-" + name)
	b.resize(1440, 900)
}

func (b *browser) checkAccessibility(name string) {
	b.t.Helper()
	axe, err := os.ReadFile(axeFile)
	if err != nil {
		sealed.Skip(b.t, "needs axe-core: run npm ci in web/")
	}
	if !evaluate[bool](b, `"axe" in window`) {
		_, err = b.tab.evaluate("(() => {" + string(axe) + "\n; return true })()")
		b.must(err)
	}
	// A message fades in, and has less contrast meanwhile.
	for _, fault := range evaluate[[]string](b, `(document.getAnimations().forEach(a => a.finish()), axe.run({preload: false, resultTypes: ["violations"]}))
		.then(found => found.violations.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html.slice(0, 150) + " " + n.failureSummary)))`) {
		b.t.Errorf("%s: %s", name, fault)
	}
}

// photograph saves the page in both themes, if screenshots are asked for.
func (b *browser) photograph(name string, inTheDark ...func(name string)) {
	b.t.Helper()
	folder := os.Getenv(shotsVar)
	tab, isChromium := b.tab.(chromium)
	if folder == "" || !isChromium {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.must(tab.prefer(scheme))
		b.await("document.documentElement.dataset.theme === %s", scheme)
		evaluate[bool](b, "document.fonts.ready.then(() => new Promise(done => setTimeout(done, 100, true)))")
		image, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), image, 0o644))
		for _, check := range inTheDark {
			check(name + ", in the dark")
		}
		inTheDark = nil
	}
}

// fitsAPhone waits until the page, and each table and dialog in it, is no wider than the 390 px that it has.
func (b *browser) fitsAPhone(name string) {
	b.t.Helper()
	b.await(`/* %s fits a phone */ document.documentElement.scrollWidth <= 390 &&
		[...document.querySelectorAll(".table, .card, .graph, dialog, .toast")].every(e => e.scrollWidth <= e.clientWidth + 1)`, name)
}
