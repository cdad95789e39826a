package termview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

const namedNodes = 20

// WritePlan writes the plan, with its verdict last.
func WritePlan(w io.Writer, view View, p *preflight.Plan, now time.Time) {
	if p.Installed.Version == p.Target.Version && !p.Blocked {
		fmt.Fprintf(w, "Version %s is installed, so there is nothing to plan.\n", safetext.OneLine(p.Target.Version))
		return
	}
	field(w, "", "Route", cmp.Or(Route(p), p.Installed.Version+" -> ? -> "+p.Target.Version))
	field(w, "", "Support", support(p.Installed, now)+"; "+support(p.Target, now))
	field(w, "", "Window", window(p))
	if len(p.Pools) > 0 {
		field(w, "", "Pools", pools(p.Pools))
	}
	for _, hop := range p.Route {
		writeHop(w, hop)
	}
	var shown []string
	for _, section := range sections {
		fmt.Fprint(w, notesUnder(p.Checks, section.heading, func(reason string) bool { return slices.Contains(section.reasons, reason) }))
		shown = append(shown, section.reasons...)
	}
	fmt.Fprintf(w, "\n%s", view.AllChecks(p.Checks, shown...))
	fmt.Fprintf(w, "\nThere is no rollback, so back up the cluster and its volumes first.\n%s\n", verdict(p))
	if p.Paused {
		fmt.Fprintln(w, "Updates are paused, so none starts, by hand or by a schedule, before: stm update resume")
	}
}

// Route gives "2.14.0 -> 2.14.2 -> 2.15.0", or "" for a plan without hops.
func Route(p *preflight.Plan) string {
	if len(p.Route) == 0 {
		return ""
	}
	route := []string{p.Installed.Version}
	for _, hop := range p.Route {
		route = append(route, hop.Version)
	}
	return strings.Join(route, " -> ")
}

// sections gives the notes of some reasons a heading of their own.
var sections = []struct {
	heading string
	reasons []string
}{
	{"Not updated", []string{v1.ReasonInstalledElsewhere, v1.ReasonNotCovered, v1.ReasonCRDLeftAlone, v1.ReasonJobKept}},
	{"Kept", []string{v1.ReasonDataKept, v1.ReasonSizeKept}},
	{"Edits that are overwritten", []string{v1.ReasonEditOverwritten}},
}

func field(w io.Writer, indent, name, value string) {
	value = strings.ReplaceAll(safetext.Printable(value), "\n", "\n"+indent+strings.Repeat(" ", 13))
	for line := range strings.Lines(fmt.Sprintf("%s%-12s %s", indent, name+":", value)) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func support(v preflight.Version, now time.Time) string {
	switch ended, _ := health.SupportEnds(v.SupportedUntil, now); {
	case v.SupportedUntil == "":
		return v.Version + " has no stated end"
	case ended:
		return v.Version + " ended on " + v.SupportedUntil
	}
	return v.Version + " until " + v.SupportedUntil
}

func window(p *preflight.Plan) string {
	w := p.NextWindow
	if p.Paused {
		return "none counts while updates are paused"
	} else if w == nil {
		return "no schedule has one; an update by hand starts at once"
	}
	start, end := "open now", "never closes"
	if w.Start != nil {
		start = "opens " + schedule.FormatIn(w.Start.Time, w.TimeZone)
	}
	if w.End != nil {
		end = "closes " + schedule.FormatIn(w.End.Time, w.TimeZone)
	}
	return fmt.Sprintf("%s, %s\nIts schedule %s would install %s. An update by hand starts at once", start, end, w.Schedule, cmp.Or(w.WouldInstall, "nothing"))
}

func pools(all []preflight.Pool) string {
	var lines []string
	for _, p := range all {
		lines = append(lines, p.Name+": "+p.Pace())
	}
	return strings.Join(append(lines, "Pools go side by side, after the control planes. Nodes in no pool go one at a time"), "\n")
}

func writeHop(w io.Writer, hop preflight.Hop) {
	const indent = "  "
	fmt.Fprintf(w, "\nRelease %s\n", safetext.OneLine(hop.Version))
	if notes := strings.TrimSpace(strings.ReplaceAll(hop.Notes, "\r\n", "\n")); notes != "" {
		field(w, indent, "Notes", notes)
	}
	if k := hop.Kubernetes; k != nil {
		field(w, indent, "Kubernetes", strings.TrimPrefix(strings.TrimPrefix(k.From+" -> "+k.To, k.To), " -> "))
		field(w, indent, "Node order", fmt.Sprintf("control planes: %s\nthen kubelets: %s", nodes(k.ControlPlanes), nodes(k.Kubelets)))
		if k.Host != "" {
			field(w, indent, "Hosts", k.Host)
		}
	} else {
		field(w, indent, "Kubernetes", "no node changes")
	}
	if hop.Digest == "" {
		field(w, indent, "Services", "unknown, as the release cannot be read")
	} else {
		field(w, indent, "Services", cmp.Or(services(hop.Services), "none"))
	}
}

func nodes(names []string) string { return cmp.Or(report.FirstNames(names, namedNodes), "none") }

func services(changes []helm.Change) string {
	width := 0
	for _, c := range changes {
		width = max(width, len(c.Release))
	}
	var lines []string
	for _, c := range changes {
		versions := strings.Trim(c.From+" -> "+c.To, " ->")
		switch {
		case c.Action == helm.Keep:
			versions = strings.TrimSpace(c.From + " " + c.Note)
		case c.Action == helm.Remove:
			versions = strings.TrimSpace(versions + " " + c.Note)
		case c.Action == helm.Unknown && c.To == "":
			versions = "is removed, if it is installed"
		}
		lines = append(lines, safetext.OneLine(fmt.Sprintf("%-*s  %-7s  %s", width, c.Release, c.Action, versions)))
	}
	return strings.Join(lines, "\n")
}

func verdict(p *preflight.Plan) string {
	failed, unknown := report.ChecksThatAre(v1.CheckFailed, p.Checks), report.ChecksThatAre(v1.CheckUnknown, p.Checks)
	var waivers []string
	for _, c := range p.Checks {
		if c.Result == v1.CheckFailed && c.Waivable {
			waivers = append(waivers, string(c.Name))
		}
	}
	switch {
	case len(waivers) > 0:
		return fmt.Sprintf("The update would be blocked by %s.\nFix each problem or, where you accept it, waive its check: --waive %s", strings.Join(failed, ", "), strings.Join(waivers, ","))
	case len(failed) > 0:
		return fmt.Sprintf("The update would be blocked by %s.", strings.Join(failed, ", "))
	case len(unknown) > 0:
		return fmt.Sprintf("No problem was found, but these checks could not run in full from here: %s.\nThe updater runs all checks itself before it starts.", strings.Join(unknown, ", "))
	case p.Paused:
		return "The checks have found no problem."
	}
	return "Nothing blocks the update."
}
