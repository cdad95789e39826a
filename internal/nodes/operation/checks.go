package operation

import (
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Checks returns the verdict on an outdated node: Ready, Stalled, or zero while there is none.
func Checks(op *v1.ShturvalNodeOperation) report.Outcome {
	text := op.Annotations[v1.ChecksAnnotation]
	if text == string(v1.CheckPassed) {
		return report.Ready(text, "")
	} else if reason, message, blocked := strings.Cut(text, ": "); blocked {
		return report.Stalled(reason, message)
	}
	return report.Outcome{}
}

// Waives reports whether an outdated node's operation lifts a check.
func Waives(op *v1.ShturvalNodeOperation, check v1.CheckName) bool {
	return slices.ContainsFunc(strings.Split(op.Annotations[v1.WaiveAnnotation], ","), func(name string) bool { return strings.TrimSpace(name) == string(check) })
}

// Verdict is the value of v1.ChecksAnnotation. obstacle is nil for a node that has passed.
func Verdict(blocker *report.Problem) string {
	if blocker == nil {
		return string(v1.CheckPassed)
	}
	return blocker.Reason + ": " + report.Clip(blocker.Message)
}
