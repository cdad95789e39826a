package termview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// ANSI colours. Each state also has its word, so nothing is lost without them.
const (
	green  = "32"
	yellow = "33"
	grey   = "90"
	red    = "31"
)

var stageColors = map[v1.StageState]string{
	v1.StageCompleted: green, v1.StageRunning: yellow, v1.StageNotStarted: grey, v1.StageSkipped: grey, v1.StageFailed: red,
}

var phaseColors = map[v1.Phase]string{
	v1.PhaseIdle: green, v1.PhaseUpdating: yellow, v1.PhasePaused: yellow, v1.PhaseCancelled: grey, v1.PhaseBlocked: red, v1.PhaseFailed: red,
}

// View draws an update.
type View struct {
	Color bool
}

// Render returns the whole status, in lines.
func (v View) Render(u *v1.ShturvalUpdate, now time.Time) string {
	var b strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%-10s %s\n", name+":", strings.ReplaceAll(value, "\n", "\n           "))
		}
	}
	s := u.Status
	field("Version", safetext.Printable(s.CurrentVersion))
	if s.Target != nil {
		field("Target", safetext.Printable(s.Target.Version+stops(s)))
		field("Schedule", safetext.Printable(s.Target.Schedule))
	}
	field("Phase", v.paint(phaseColors[s.Phase], safetext.Printable(string(s.Phase))))
	field("Message", safetext.Printable(notice(u)))
	if s.Nodes != nil && s.Floor != s.CurrentVersion {
		field("Nodes", fmt.Sprintf("%d of %d updated", s.Nodes.Updated, s.Nodes.Total))
	}
	if s.LateNodes != nil {
		field("Late", safetext.Printable(s.LateNodes.Message))
	}
	if len(s.EtcdSnapshots) > 0 {
		field("Snapshot", safetext.Printable(fmt.Sprintf("%s on node %s", s.EtcdSnapshots[0].Path, s.EtcdSnapshots[0].Node)))
	}
	if c := meta.FindStatusCondition(s.Conditions, v1.ConditionTemplatesOutdated); c != nil {
		field("Templates", safetext.Printable(c.Message))
	}
	// These stay after a window in which a scheduled update could not start.
	if p := s.Preflight; p != nil && versionmap.Older(s.CurrentVersion, p.Version) && v.Checks(p.Checks) != "" {
		fmt.Fprintf(&b, "\nChecks for %s, as of %s:\n%s", safetext.OneLine(p.Version), p.Time.UTC().Format(time.RFC3339), v.Checks(p.Checks))
	}
	if len(s.Stages) > 0 && len(s.History) > 0 {
		fmt.Fprintf(&b, "\nStages from %s to %s:\n", safetext.OneLine(s.History[0].From), safetext.OneLine(s.History[0].Version))
	}
	for _, stage := range s.Stages {
		fmt.Fprintf(&b, "  %s\n", v.stage(stage, now))
	}
	return b.String()
}

// stops names the versions that are still to come before the target.
func stops(s v1.ShturvalUpdateStatus) string {
	var ahead []string
	for _, hop := range s.Route {
		switch hop.Version {
		case s.CurrentVersion:
			ahead = nil
		case s.Target.Version:
			if len(ahead) > 0 {
				return ", through " + strings.Join(ahead, ", ")
			}
		default:
			ahead = append(ahead, hop.Version)
		}
	}
	return ""
}

// notice is what the stages do not say.
func notice(u *v1.ShturvalUpdate) string {
	outcome := report.Of(u.Status.Conditions)
	switch {
	case u.Status.ObservedGeneration < u.Generation:
		return "Waiting for the updater to answer"
	case outcome.IsStalled(), outcome.Reason == v1.ReasonRetrying, u.Status.Phase == v1.PhasePaused, u.Status.Phase == v1.PhaseCancelled:
		return outcome.Reason + ": " + outcome.Message
	case u.Spec.Paused:
		return "Updates are paused, so none starts"
	default:
		return ""
	}
}

func (v View) stage(s v1.Stage, now time.Time) string {
	took := ""
	if s.CompletionTime != nil {
		now = s.CompletionTime.Time
	}
	if s.StartTime != nil {
		took = duration.HumanDuration(max(0, now.Sub(s.StartTime.Time)))
	}
	message, _, _ := strings.Cut(s.Message, "\n")
	state := v.paint(cmp.Or(stageColors[s.State], grey), fmt.Sprintf("%-14s  %-10s", safetext.OneLine(string(s.Name)), safetext.OneLine(string(s.State))))
	return strings.TrimRight(fmt.Sprintf("%s  %6s  %s", state, took, safetext.Printable(message)), " ")
}

func (v View) paint(color, text string) string {
	if !v.Color || color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}
