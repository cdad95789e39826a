package report

import (
	"context"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

// Finding is a problem that a check has found, or something that it could not look at.
type Finding struct {
	Check v1.CheckName
	v1.Problem
	// Unread marks an unknown for which the API server or the mirror gave no answer. The updater waits for one.
	Unread bool
	// Harmless marks a note.
	Harmless bool
	// Undecided marks an unknown for which all was seen, and that only the update itself can settle. It hides no failure.
	Undecided bool
	// Nodes names all those that the object stands for, where that is several.
	Nodes []string
}

// Findings collects findings. A check without any has passed. It is not safe for concurrent use.
type Findings []Finding

// Together runs the checks at once, and returns their findings in the order of the checks.
func Together(ctx context.Context, checks ...func(context.Context) Findings) Findings {
	return slices.Concat(parallel.Map(len(checks), checks, func(check func(context.Context) Findings) Findings { return check(ctx) })...)
}

// Add notes a problem. The object reads like "Pod shop/cart-0", and neither message nor remedy ends in a full stop.
func (l *Findings) Add(check v1.CheckName, reason, object, message, remedy string) {
	*l = append(*l, Finding{Check: check, Problem: v1.Problem{Reason: reason, Object: object, Message: redact.Text(message), Remedy: remedy}})
}

// Note adds what is worth knowing and blocks nothing.
func (l *Findings) Note(check v1.CheckName, reason, object, message string) {
	*l = append(*l, Finding{Check: check, Problem: v1.Problem{Reason: reason, Object: object, Message: redact.Text(message)}, Harmless: true})
}

// Unknown notes what a check cannot see, and would not on a second try.
func (l *Findings) Unknown(check v1.CheckName, object, message string) {
	l.Add(check, v1.ReasonCheckUnknown, object, message, "")
}

// Unread notes that checks have failed to read something from the API server or the mirror.
func (l *Findings) Unread(object string, err error, checks ...v1.CheckName) {
	for _, check := range checks {
		l.Unknown(check, object, "cannot be read from here: "+err.Error())
		(*l)[len(*l)-1].Unread = true
	}
}

// Judge returns one check as Passed, Failed or Unknown, and whether a read that it needs has failed.
func (l Findings) Judge(name v1.CheckName) (check v1.Check, hasUnread bool) {
	check = v1.Check{Name: name, Result: v1.CheckPassed}
	var unknown, unread []v1.Problem
	for _, f := range l {
		switch {
		case f.Check != name:
		case f.Harmless:
			check.Notes = append(check.Notes, f.Problem)
		case f.Reason != v1.ReasonCheckUnknown:
			check.Problems = append(check.Problems, f.Problem)
		case f.Unread:
			unread = append(unread, f.Problem)
		default:
			unknown = append(unknown, f.Problem)
		}
	}
	if len(check.Problems) > 0 {
		check.Result = v1.CheckFailed
	} else if len(unread)+len(unknown) > 0 {
		check.Result = v1.CheckUnknown
	}
	check.Problems = slices.Concat(check.Problems, unread, unknown)
	return check, len(unread) > 0
}

// ChecksThatAre names those that have a result.
func ChecksThatAre(result v1.CheckResult, checks []v1.Check) (names []string) {
	for _, check := range checks {
		if check.Result == result {
			names = append(names, string(check.Name))
		}
	}
	return names
}
