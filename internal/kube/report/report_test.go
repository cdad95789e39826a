package report_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestExactlyOneConditionIsTrue(t *testing.T) {
	var conditions []metav1.Condition
	for i, step := range []struct {
		outcome report.Outcome
		// want holds the status of Ready, Reconciling and Stalled, and the step at which each last changed.
		want string
	}{
		{report.Working("Progressing", "first"), "False 0, True 0, False 0, "},
		{report.Working("Retrying", "second"), "False 0, True 0, False 0, "},
		{report.Stalled("HelmFailed", "third"), "False 0, False 2, True 2, "},
		{report.Ready("UpToDate", "fourth"), "True 3, False 2, False 3, "},
	} {
		step.outcome.Set(&conditions, int64(i), metav1.NewTime(time.Unix(int64(i), 0)))
		got := ""
		for _, c := range conditions {
			got += fmt.Sprintf("%s %d, ", c.Status, c.LastTransitionTime.Unix())
			if c.Reason != step.outcome.Reason || c.Message != step.outcome.Message || c.ObservedGeneration != int64(i) {
				t.Errorf("step %d leaves %+v", i, c)
			}
		}
		if got != step.want || report.Of(conditions) != step.outcome {
			t.Errorf("step %d: got %q, which reads as %+v; want %q", i, got, report.Of(conditions), step.want)
		}
	}
}

func TestOnlyAChangeOfKindIsAnnounced(t *testing.T) {
	before := report.Working("Progressing", "1 of 3")
	for outcome, want := range map[report.Outcome]string{
		report.Working("Progressing", "2 of 3"):      "",
		report.Working("Retrying", "no answer"):      "Normal Retrying no answer",
		report.Stalled("HelmFailed", "is 100% full"): "Warning HelmFailed is 100% full",
	} {
		recorder := events.NewFakeRecorder(1)
		outcome.Announce(recorder, &v1.ShturvalUpdate{}, before)
		close(recorder.Events)
		if got := <-recorder.Events; got != want {
			t.Errorf("%+v is announced as %q, want %q", outcome, got, want)
		}
	}
}

func TestClipKeepsCauseAndRemedy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := "cause" + strings.Repeat(rapid.StringN(1, 3, -1).Draw(t, "text"), rapid.IntRange(0, 5000).Draw(t, "times")) + "remedy"
		got := report.Clip(message)
		if len(got) > 4096 || !utf8.ValidString(got) || !strings.HasPrefix(got, "cause") || !strings.HasSuffix(got, "remedy") || len(message) <= 4096 && got != message {
			t.Fatalf("%d bytes are clipped to %d: %q", len(message), len(got), got)
		}
	})
}

func TestNames(t *testing.T) {
	for names, want := range map[string]string{"": "", "a b c d e": "a, b, c, d, e", "a b c d e f g": "a, b, c, d, e and 2 more"} {
		if got := report.Names(strings.Fields(names)); got != want {
			t.Errorf("Names(%s) = %q, want %q", names, got, want)
		}
	}
}

func TestOnlyAProblemStalls(t *testing.T) {
	for err, want := range map[error]report.Outcome{
		fmt.Errorf("check: %w", &report.Problem{Reason: "NoRoute", Message: "load it"}): report.Stalled("NoRoute", "load it"),
		errors.New("no answer"): report.Working(v1.ReasonRetrying, "no answer"),
	} {
		if got := report.AsOutcome(err); got != want {
			t.Errorf("AsOutcome(%v) = %+v, want %+v", err, got, want)
		}
	}
}
