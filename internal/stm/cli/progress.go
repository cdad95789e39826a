package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// progressView shows the steps of a transfer: with a bar on a terminal, and as a few lines in a log.
type progressView struct {
	out      io.Writer
	terminal bool

	mu   sync.Mutex
	last bundle.Progress
	bars *mpb.Progress
	bar  *mpb.Bar
	// said holds when each cause of a retry was last shown.
	said map[string]time.Time
}

func newProgressView(out io.Writer) *progressView {
	return &progressView{out: out, terminal: isTerminal(out), said: map[string]time.Time{}}
}

// A step in a log gets a line for each quarter, unless it is small enough to be over in moments.
const (
	loggedParts   = 4
	loggedMinimum = 256 << 20
)

func (v *progressView) show(p bundle.Progress) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case p.Done == 0:
		v.begin(p)
	case v.bar != nil:
		v.bar.SetCurrent(p.Done)
	case p.Total >= loggedMinimum && p.Done*loggedParts/p.Total > v.last.Done*loggedParts/p.Total:
		fmt.Fprintf(v.out, "  %s of %s\n", byteSize(p.Done), byteSize(p.Total))
	}
	v.last = p
}

func (v *progressView) begin(p bundle.Progress) {
	v.endBar()
	if p.Total == 0 {
		fmt.Fprintln(v.out, p.Step)
		return
	}
	fmt.Fprintf(v.out, "%s (%s)\n", p.Step, byteSize(p.Total))
	if !v.terminal {
		return
	}
	v.bars = mpb.New(mpb.WithOutput(v.out), mpb.WithWidth(40))
	v.bar = v.bars.AddBar(p.Total,
		mpb.PrependDecorators(decor.Percentage(decor.WC{W: 7})),
		mpb.AppendDecorators(
			decor.Current(decor.SizeB1024(0), "% .1f"),
			decor.AverageSpeed(decor.SizeB1024(0), "  % .1f  "),
			decor.OnComplete(decor.AverageETA(decor.ET_STYLE_GO), ""),
		),
	)
}

// retrying shows why a request is repeated. One fault hits all requests in flight, and is shown once.
func (v *progressView) retrying(cause error, wait time.Duration) {
	const quiet = 10 * time.Second
	v.mu.Lock()
	defer v.mu.Unlock()
	text := safetext.OneLine(cause.Error())
	if time.Since(v.said[text]) < quiet {
		return
	}
	v.said[text] = time.Now()
	line := fmt.Sprintf("  Retrying in %s: %s\n", wait.Round(100*time.Millisecond), text)
	// A bar prints the line above itself, unless it has ended.
	if v.bar != nil && !v.bar.Completed() {
		fmt.Fprint(v.bars, line)
	} else {
		fmt.Fprint(v.out, line)
	}
}

// stop ends the bar where it is, so that what is printed next starts on a line of its own.
func (v *progressView) stop() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endBar()
}

func (v *progressView) endBar() {
	if v.bar != nil {
		v.bar.Abort(false)
		v.bars.Wait()
		v.bar = nil
	}
}
