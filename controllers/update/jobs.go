package update

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

const (
	jobsInFlight = 4
	// A revision's description in "helm history" has all of its notes.
	notesPerService = 3
)

// job is the work of a stage on one Helm release.
type job struct {
	// service is the name in the platform release, by which other jobs depend on this one.
	service   string
	dependsOn []string
	release   helm.Name
	excluded  bool
	// begun is true for an upgrade that an earlier try has left unfinished. It is read only once a job has failed.
	begun bool
	// spared has a note on each predecessor, for the case that it is excluded.
	spared []string
	key    background.Key
	step   helm.Step

	background.State[helm.Result]
}

// verbs words the progress of a stage.
type verbs struct{ doing, done, do string }

var (
	upgrading = verbs{"Updating", "Updated", "update"}
	removing  = verbs{"Removing", "Removed", "remove"}
)

// runJobs starts the stage's jobs that are due.
func (p *planner) runJobs(v verbs) progress {
	// A new spec may be the fix.
	if specs := fmt.Sprint(p.update.UID, p.update.Generation, p.channelObject.Generation); specs != p.specs {
		p.d.results.specs, p.d.hurryHelm, p.d.recheck = specs, true, atOnce
	}
	for _, i := range due(p.hop.jobs, p.now) {
		p.hop.jobs[i].Running, p.d.runHelm = true, append(p.d.runHelm, p.hop.jobs[i])
	}
	return summarize(p.hop.jobs, v)
}

// due picks the jobs to start. Independent ones go together. After a failure only those that have begun
// are tried: a retry or a restart forgets which have failed, and one of them may be the cause.
func due(jobs []job, now time.Time) []int {
	room := jobsInFlight
	unfinished := map[string]bool{}
	for _, j := range jobs {
		if j.Running {
			room--
		}
		unfinished[j.service] = unfinished[j.service] || !j.Done
	}
	waits := func(j job) bool {
		return slices.ContainsFunc(j.dependsOn, func(service string) bool { return unfinished[service] })
	}
	// A failed job that waits, as for a service that is no longer excluded, must not hold that one back.
	anyFailed := slices.ContainsFunc(jobs, func(j job) bool { return j.Err != nil && !waits(j) })
	var start []int
	for i, j := range jobs {
		switch {
		case j.Done, j.Running, waits(j), len(start) >= room:
		case j.Err == nil && anyFailed && !j.begun, j.Err != nil && now.Before(j.RetryAt):
		default:
			start = append(start, i)
		}
	}
	return start
}

func summarize(jobs []job, v verbs) progress {
	// This comes first, as a retry would undo it.
	for _, j := range jobs {
		if stop, ok := errors.AsType[*helm.Stop](j.Err); ok && stop.ByHand {
			return failed(v1.ReasonChangedByHand, fmt.Sprintf("Cannot %s Helm release %s: %v", v.do, j.release, j.Err))
		}
	}
	var active, changed, notes []string
	unfinished := 0
	for _, j := range jobs {
		switch _, stopped := errors.AsType[*helm.Stop](j.Err); {
		case stopped:
			return failed(v1.ReasonHelmFailed, fmt.Sprintf("Cannot %s Helm release %s: %v", v.do, j.release, j.Err))
		case j.Err != nil && !helm.Passing(j.Err):
			return failed(v1.ReasonHelmFailed, fmt.Sprintf("Cannot %s Helm release %s: %v. Fix the cause; it is tried again within 10 minutes", v.do, j.release, j.Err))
		case j.Err != nil:
			notes = append(notes, fmt.Sprintf("%s is tried again: %v", j.service, j.Err))
		case j.Running:
			active = append(active, j.service)
		case j.Result.Left != "":
			notes = append(notes, j.service+" "+j.Result.Left)
		case j.Result.Changed:
			changed = append(changed, j.service)
			if len(j.Result.Notes) > 0 {
				notes = append(notes, j.service+": "+report.FirstNames(j.Result.Notes, notesPerService))
			}
		}
		notes = append(notes, j.Result.Predecessors...)
		if !j.Done {
			unfinished++
		}
	}
	p := skipped("Nothing to " + v.do)
	switch {
	case unfinished > 0:
		p = running(strings.TrimSpace(v.doing+" "+report.Names(active)) + fmt.Sprintf(" (%d of %d done)", len(jobs)-unfinished, len(jobs)))
	case len(changed) > 0:
		p = progress{state: v1.StageCompleted, message: v.done + " " + report.Names(changed)}
	}
	p.message = strings.Join(append([]string{p.message}, notes...), "; ")
	return p
}
