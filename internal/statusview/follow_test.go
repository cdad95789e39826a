package statusview_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
)

var errAway = errors.New("connection\nrefused")

func TestALogGetsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	f := statusview.Follower{Out: &out}
	stale := failed("a failure of the update before")
	stale.Generation++
	f.Show(stale, nil, noon)
	for i, err := range []error{nil, nil, errAway, errAway, nil} {
		f.Show(running(), err, noon.Add(time.Duration(i)*time.Second))
	}
	f.Show(in(running(), v1.PhaseUpdating, report.Working(v1.ReasonRetrying, "list nodes: timeout")), nil, noon)
	f.End(failed("disk full"), noon.Add(time.Minute))
	golden(t, "log", out.String())
}

func TestARedrawErasesJustWhatItDrew(t *testing.T) {
	var out strings.Builder
	f := statusview.Follower{Out: &out, Redraw: true}
	erase := ""
	for _, err := range []error{nil, errAway, nil} {
		out.Reset()
		f.Show(failed("two\nlines"), err, noon)
		frame := out.String()
		if !strings.HasPrefix(frame, erase+"\x1b[?7lVersion:") || !strings.HasSuffix(frame, "\n\x1b[?7h") || strings.Contains(frame, "No answer") != (err != nil) {
			t.Errorf("after %q, got the frame %q", erase, frame)
		}
		erase = fmt.Sprintf("\x1b[%dF\x1b[J", strings.Count(frame, "\n"))
	}
	out.Reset()
	if f.End(running(), noon); out.String() != erase {
		t.Errorf("End wrote %q, want %q", out.String(), erase)
	}
}
