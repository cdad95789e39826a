package termview

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

var resultColors = map[v1.CheckResult]string{
	v1.CheckPassed: green, v1.CheckFailed: red, v1.CheckWaived: yellow, v1.CheckUnknown: yellow, v1.CheckSkipped: grey,
}

// Checks lists the checks that have found something, the failed ones first.
func (v View) Checks(checks []v1.Check) string {
	var b strings.Builder
	for _, result := range []v1.CheckResult{v1.CheckFailed, v1.CheckWaived, v1.CheckUnknown} {
		for _, group := range alike(checks, result) {
			fmt.Fprintf(&b, "  %s %s\n", v.result(result), safetext.OneLine(group.names))
			b.WriteString(group.text)
		}
	}
	return b.String()
}

type checkGroup struct{ names, text string }

// alike joins the checks that have the same to say, as many are unknown for one cause.
func alike(checks []v1.Check, result v1.CheckResult) (groups []checkGroup) {
	index := map[string]int{}
	for _, c := range checks {
		text := problems(c)
		if i, seen := index[text]; c.Result == result && seen {
			groups[i].names += ", " + string(c.Name)
		} else if c.Result == result {
			index[text], groups = len(groups), append(groups, checkGroup{string(c.Name), text})
		}
	}
	return groups
}

func problems(c v1.Check) string {
	const indent = "           "
	var b strings.Builder
	for _, p := range c.Problems {
		if p.Reason == v1.ReasonCheckUnknown {
			fmt.Fprintf(&b, "%s%s: %s\n", indent, safetext.OneLine(p.Object), safetext.OneLine(p.Message))
			continue
		}
		fmt.Fprintf(&b, "%s%s (%s)\n%[1]s  Cause:  %[4]s\n", indent, safetext.OneLine(p.Object), safetext.OneLine(p.Reason), safetext.OneLine(p.Message))
		if p.Remedy != "" {
			fmt.Fprintf(&b, "%s  Remedy: %s\n", indent, safetext.OneLine(p.Remedy))
		}
	}
	if c.Omitted > 0 {
		fmt.Fprintf(&b, "%sand %d more\n", indent, c.Omitted)
	}
	return b.String()
}

// passed names the checks that have found nothing.
func (v View) passed(checks []v1.Check) string {
	const perLine = 6
	var b strings.Builder
	for _, result := range []v1.CheckResult{v1.CheckPassed, v1.CheckSkipped} {
		var lines []string
		for names := range slices.Chunk(report.ChecksThatAre(result, checks), perLine) {
			lines = append(lines, safetext.OneLine(strings.Join(names, ", ")))
		}
		if len(lines) > 0 {
			fmt.Fprintf(&b, "  %s %s\n", v.result(result), strings.Join(lines, ",\n           "))
		}
	}
	return b.String()
}

// AllChecks lists every check, and what they find worth knowing. It leaves out the notes of the reasons that are shown elsewhere.
func (v View) AllChecks(checks []v1.Check, shown ...string) string {
	others := notesUnder(checks, "Worth knowing", func(reason string) bool { return !slices.Contains(shown, reason) })
	return "Checks\n" + v.Checks(checks) + v.passed(checks) + others
}

// notesUnder lists the notes that belong under a heading. It is empty if there is none.
func notesUnder(checks []v1.Check, heading string, belongs func(reason string) bool) string {
	var b strings.Builder
	heading = "\n" + heading + "\n"
	for _, c := range checks {
		for _, note := range c.Notes {
			if belongs(note.Reason) {
				fmt.Fprintf(&b, "%s  %s\n", heading, safetext.OneLine(note.Object+": "+note.Message))
				heading = ""
			}
		}
	}
	return b.String()
}

func (v View) result(r v1.CheckResult) string {
	return v.paint(resultColors[r], fmt.Sprintf("%-8s", r))
}
