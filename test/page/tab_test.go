//go:build browser

// Package page tests the status page in Chromium. `make test-browser` runs it.
package page

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/browser"
)

var screenshots = flag.String("screenshots", "", "save pictures of the status page in this folder")

// statusPage is the status page in a browser.
type statusPage struct {
	*browser.Tab
	t *testing.T
}

// open also checks, at the test's end, that the page kept to its own server and broke no rule.
func open(t *testing.T, home string) statusPage {
	t.Helper()
	p := statusPage{browser.Open(t), t}
	p.IgnoreCertificateErrors()
	p.Emulate(1280, 800, "light")
	p.Visit(home)
	t.Cleanup(func() {
		for _, request := range p.Requests {
			if hostOf(request) != hostOf(home) && !strings.HasPrefix(request, "data:") {
				t.Errorf("the page asked for %s", request)
			}
		}
		if len(p.Requests) == 0 || len(p.Complaints) > 0 {
			t.Errorf("%d requests; the browser complained of %q", len(p.Requests), p.Complaints)
		}
	})
	return p
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}

func (p statusPage) awaitText(selector, want string) {
	p.t.Helper()
	await.Until(p.t, selector+" says "+want, func() error {
		if text := p.Eval(fmt.Sprintf("[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent)", selector)); !strings.Contains(text, want) {
			return fmt.Errorf("it says %q", text)
		}
		return nil
	})
}

func (p statusPage) awaitCount(selector string, want int) {
	p.t.Helper()
	await.Equal(p.t, "the number of "+selector, strconv.Itoa(want), func() string {
		return p.Eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector))
	})
}

// checkLayout fails if the page scrolls sideways or has faint text, on a phone or on a desktop.
func (p statusPage) checkLayout(name string) {
	p.t.Helper()
	for _, window := range []struct {
		width  int
		scheme string
	}{{360, "dark"}, {1280, "light"}} {
		p.Emulate(window.width, 800, window.scheme)
		if got := p.Eval("document.documentElement.scrollWidth"); got != strconv.Itoa(window.width) {
			p.t.Errorf("%s: the page is %s pixels wide in a window of %d", name, got, window.width)
		}
		p.want(faintText, "")
		if *screenshots == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(*screenshots, fmt.Sprint(name, "-", window.width, ".png")), p.Screenshot(), 0o644); err != nil {
			p.t.Fatal(err)
		}
	}
}

// want fails unless an expression has that value now.
func (p statusPage) want(expression, value string) {
	p.t.Helper()
	if got := p.Eval(expression); got != value {
		p.t.Errorf("%.200s is %q, want %q", expression, got, value)
	}
}

func (p statusPage) search(query string) {
	p.Eval(fmt.Sprintf("(search.value = %q, search.dispatchEvent(new Event('input')))", query))
}

// faintText lists the visible text whose contrast is under WCAG's 4.5, after every background, opacity and filter around it.
const faintText = `(() => {
  const pen = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const paint = (colour, alpha) => { pen.globalAlpha = alpha; pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); };
  const luminance = () => [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3).map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const hasText = (e) => e.checkVisibility() && [...e.childNodes].some((n) => n instanceof Text && n.data.trim());
  return [...document.body.querySelectorAll('*')].filter(hasText).flatMap((e) => {
    let [alpha, styles] = [1, []];
    pen.filter = 'none';
    for (let around = e; around; around = around.parentElement) styles.unshift(getComputedStyle(around));
    for (const style of styles) {
      if (style.filter !== 'none') pen.filter = style.filter;
      paint(style.backgroundColor, alpha *= style.opacity);
    }
    const ground = luminance();
    paint(styles.at(-1).color, alpha);
    const ratio = Math.max(ground / luminance(), luminance() / ground);
    return ratio < 4.5 ? [e.textContent + ': ' + ratio.toFixed(2)] : [];
  });
})()`
