package termview_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

var errAway = errors.New("connection\nrefused")

func TestALogGetsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	f := termview.Follower{Out: &out}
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
	f := termview.Follower{Out: &out, Width: 500}
	erase := ""
	for _, err := range []error{nil, errAway, nil} {
		out.Reset()
		f.Show(failed("two\nlines"), err, noon)
		frame := out.String()
		if !strings.HasPrefix(frame, erase+"Version:") || !strings.HasSuffix(frame, "\n") || strings.Contains(frame, "No answer") != (err != nil) {
			t.Errorf("after %q, got the frame %q", erase, frame)
		}
		erase = fmt.Sprintf("\x1b[%dF\x1b[J", strings.Count(frame, "\n"))
	}
	out.Reset()
	if f.End(running(), noon); out.String() != erase {
		t.Errorf("End wrote %q, want %q", out.String(), erase)
	}
}

func TestARedrawCountsWrappedLines(t *testing.T) {
	u := &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{Phase: v1.PhaseUpdating}}
	for width, rows := range map[int]int{20: 1, 19: 1, 18: 2, 9: 3} { // "Phase:     Updating" has 19 characters.
		var out strings.Builder
		f := termview.Follower{View: termview.View{Color: true}, Out: &out, Width: width}
		f.Show(u, nil, noon)
		if f.End(u, noon); !strings.HasSuffix(out.String(), fmt.Sprintf("\x1b[%dF\x1b[J", rows)) {
			t.Errorf("at width %d, got %q, want %d rows erased", width, out.String(), rows)
		}
	}
}

// An API server answers 403 until it has read its roles.
func TestOnlyARefusedLoginIsBlamedOnTheLogin(t *testing.T) {
	for err, want := range map[error]string{
		apierrors.NewUnauthorized("expired"):                         "your login",
		apierrors.NewForbidden(schema.GroupResource{}, "u", errAway): "after its restart; still trying to read the update: forbidden: connection refused",
		errAway: "No answer",
	} {
		if got := termview.Away(fmt.Errorf("read the update: %w", err)); !strings.Contains(got, want) {
			t.Errorf("Away(%v) = %q, want %q in it", err, got, want)
		}
	}
}
