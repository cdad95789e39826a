package termview

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// listedBlockers is how many pods an operation lists. In a full list, one that is missing may only have been crowded out.
const listedBlockers = 20

// Log shows work as it goes on, with one line for each change.
type Log struct {
	Out io.Writer

	said map[string]string
}

// Say prints a line, unless it is the last that was said on its topic.
func (l *Log) Say(topic, line string, elapsed time.Duration) {
	if l.said == nil {
		l.said = map[string]string{}
	}
	if l.said[topic] != line {
		l.said[topic] = line
		fmt.Fprintf(l.Out, "%6s  %s\n", elapsed.Round(time.Second), safetext.OneLine(line))
	}
}

// DrainLog is the Log of a drain.
type DrainLog struct {
	Log

	pods sets.Set[string]
}

// Show prints what has changed since the last call.
func (l *DrainLog) Show(op *v1.ShturvalNodeOperation, elapsed time.Duration) {
	say := func(topic, line string) { l.Say(topic, line, elapsed) }
	switch outcome := report.Of(op.Status.Conditions); {
	case op.Status.Step == v1.StepPending, outcome.Reason == v1.ReasonRetrying:
		say("", outcome.Message)
	case op.Status.Step == v1.StepDraining:
		say("", "Draining node "+op.Name)
	case op.Status.Step == v1.StepPreparing, op.Status.Step == v1.StepUpdatingKubelet, op.Status.Step == v1.StepVerifyingKubelet,
		op.Status.Step == v1.StepAwaitingWorkloads:
		say("", outcome.Message)
	}
	for _, n := range op.Status.DrainNotes {
		say(n.Workload+n.Reason, fmt.Sprintf("%s: %s: %s", n.Workload, n.Reason, n.Message))
	}
	listed := sets.New[string]()
	for _, b := range op.Status.Blockers {
		pod := b.Namespace + "/" + b.Name
		listed.Insert(pod)
		say(pod, pod+" "+b.Cause)
	}
	l.pods = l.pods.Union(listed)
	if len(listed) < listedBlockers {
		for _, pod := range sets.List(l.pods.Difference(listed)) {
			say(pod, pod+" has left")
		}
	}
}
