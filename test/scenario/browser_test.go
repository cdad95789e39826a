//go:build ui

package scenario

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"k8s.io/apimachinery/pkg/util/wait"
)

var screenshots = flag.String("screenshots", "", "folder for pictures of the dashboard, in light and dark")

// browser is a tab of headless Chromium, at a laptop's size. Its methods end the test on an error.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func openBrowser(t testing.TB, address string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WSURLReadTimeout(patience), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The page shows:\n%s", b.text("body"))
		}
		closeTab()
		stop()
	})
	// The first action starts the browser, which lives as long as that action's context.
	b.must(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	b.do(chromedp.Navigate(address))
	return b
}

func (b browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

// eval gives a script's result as text, or its error, as when the page is just being left.
func (b browser) eval(format string, args ...any) string {
	out, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String("+fmt.Sprintf(format, args...)+"))()", chromedp.EvalAwaitPromise))
	if err != nil {
		return err.Error()
	}
	return out
}

// text is what a person sees in the elements of a selector, with single spaces.
func (b browser) text(selector string) string {
	return strings.Join(strings.Fields(b.eval("[...document.querySelectorAll(%q)].map(e => e.innerText ?? e.textContent).join(' ')", selector)), " ")
}

func (b browser) until(read func() error) {
	b.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(b.ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) { last = read(); return last == nil, nil }) != nil {
		b.t.Fatal(last)
	}
}

// sees waits until the elements of a selector show all the words.
func (b browser) sees(selector string, words ...string) {
	b.t.Helper()
	b.until(func() error {
		if text := b.text(selector); slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) }) {
			return fmt.Errorf("%s shows %q, want %q", selector, text, words)
		}
		return nil
	})
}

// finds waits until a script gives a result.
func (b browser) finds(want, format string, args ...any) {
	b.t.Helper()
	b.until(func() error {
		if got := b.eval(format, args...); got != want {
			return fmt.Errorf("%s is %q, want %q", fmt.Sprintf(format, args...), got, want)
		}
		return nil
	})
}

// press goes by the keyboard, to the control that has this text or label. So whatever the tests do can be done without a mouse.
func (b browser) press(name string) {
	b.t.Helper()
	// A form that is being sent moves the focus when it ends, and a page that is still loading has no script yet.
	b.finds("0", `document.querySelectorAll("form[aria-busy]").length`)
	b.finds("true", `document.readyState === "complete" && (c => (c?.focus(), c !== undefined && c === document.activeElement))([...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, summary")]
		.find(c => [c.innerText, c.ariaLabel].includes(%q) && c.checkVisibility() && !c.disabled && !c.closest("[aria-busy]")))`, name)
	b.do(chromedp.KeyEvent("\r"))
}

// fill types over a field's text.
func (b browser) fill(name, text string) {
	b.t.Helper()
	b.finds("true", `(f => (f?.focus(), f?.select(), f === document.activeElement))(document.querySelector("[name=%s]"))`, name)
	b.do(chromedp.KeyEvent("\b" + text))
}

// tick presses the space bar on a check box or a radio button.
func (b browser) tick(selector string) {
	b.t.Helper()
	b.finds("true", `(c => (c?.focus(), c === document.activeElement && !c.closest("[aria-busy]")))(document.querySelector(%q))`, selector)
	b.do(chromedp.KeyEvent(" "))
}

// picture also checks that nothing is wider than the window.
func (b browser) picture(name string) {
	b.t.Helper()
	b.finds("false", `[document.documentElement, ...document.querySelectorAll("dialog[open], .card")].some(e => e.scrollWidth > e.clientWidth)`)
	for _, scheme := range []string{"dark", "light"} {
		if *screenshots == "" {
			return
		}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		b.must(err)
		shot := chromedp.FullScreenshot(100)
		if b.eval("dialog.open") == "true" {
			shot = chromedp.CaptureScreenshot()
		}
		image, err := chromedp.Run(b.ctx, shot)
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), image, 0o600))
	}
}
