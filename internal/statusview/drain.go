package statusview

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// listedBlockers is how many pods an operation lists. In a full list, one that is missing may only have been crowded out.
const listedBlockers = 20

// DrainLog shows a drain as it goes on, with one line for each change.
type DrainLog struct {
	Out io.Writer

	said, pods map[string]string
}

// Show prints what has changed since the last call.
func (l *DrainLog) Show(op *v1.ShturvalNodeOperation, elapsed time.Duration) {
	if l.said == nil {
		l.said, l.pods = map[string]string{}, map[string]string{}
	}
	say := func(known map[string]string, topic, line string) {
		if known[topic] != line {
			known[topic] = line
			fmt.Fprintf(l.Out, "%6s  %s\n", elapsed.Round(time.Second), OneLine(line))
		}
	}
	switch outcome := report.Of(op.Status.Conditions); {
	case op.Status.Step == v1.StepPending, outcome.Reason == v1.ReasonRetrying:
		say(l.said, "", outcome.Message)
	case op.Status.Step == v1.StepDraining:
		say(l.said, "", "Draining node "+op.Name)
	}
	for _, n := range op.Status.DrainNotes {
		say(l.said, n.Workload+n.Reason, fmt.Sprintf("%s: %s: %s", n.Workload, n.Reason, n.Message))
	}
	listed := map[string]bool{}
	for _, b := range op.Status.Blockers {
		pod := b.Namespace + "/" + b.Name
		listed[pod] = true
		say(l.pods, pod, pod+" "+b.Cause)
	}
	for _, pod := range slices.Sorted(maps.Keys(l.pods)) {
		if !listed[pod] && len(listed) < listedBlockers {
			say(l.pods, pod, pod+" has left")
		}
	}
}
