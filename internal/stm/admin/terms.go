package admin

import (
	"cmp"
	"context"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	headedFor   = "An update to %s is running or waiting"
	unscheduled = "The update would go on outside its window"
)

// Proposal is the plan of a start, with the terms that it rests on.
type Proposal struct {
	*preflight.Plan
	Terms Terms
	// Replaces is the target of another update, whose place this one takes, or "".
	Replaces string
}

// Recheck refuses a start whose plan no longer holds. It runs no pods. Start then guards the write itself.
func (c Cluster) Recheck(ctx context.Context, s Start) error {
	p, err := c.Preview(ctx, s.Version, s.Waive)
	if err != nil {
		return err
	}
	return s.Agreed.Covers(p.Terms)
}

func (s Start) stillAgreed(u *v1.ShturvalUpdate) error { return s.Agreed.Covers(StartTerms(u)) }

func propose(u *v1.ShturvalUpdate, plan *preflight.Plan) Proposal {
	p := Proposal{Plan: plan, Terms: append(StartTerms(u), planTerms(plan)...)}
	if target := u.Status.Target; target != nil && target.Version != plan.Target.Version {
		p.Replaces = target.Version
	}
	return p
}

// StartTerms are what a start relies on, or overwrites, in the ShturvalUpdate.
func StartTerms(u *v1.ShturvalUpdate) Terms {
	terms := TargetTerms(u)
	terms.add("Version %s is installed", u.Status.CurrentVersion)
	terms.either(u.Spec.Paused, "Updates are paused", "Updates are not paused")
	return terms
}

// TargetTerms say where a cluster is headed. They go by the spec too, which the status may not have answered yet.
func TargetTerms(u *v1.ShturvalUpdate) (terms Terms) {
	if target := u.Status.Target; target != nil {
		terms.add(headedFor, target.Version)
	} else {
		terms.add("No update is running or waiting")
	}
	if asked := bare(u.Spec.Version); versionmap.Older(u.Status.CurrentVersion, asked) {
		terms.add("Version %s is requested", asked)
	}
	if cancelled := bare(u.Spec.CancelVersion); versionmap.Older(u.Status.CurrentVersion, cancelled) {
		terms.add("The update to %s is cancelled", cancelled)
	}
	return terms
}

func bare(version string) string { return strings.TrimPrefix(version, "v") }

// Unscheduled is true if a resume has to lift a window or a freeze.
func (t Timetable) Unscheduled() bool {
	if !t.Update.Spec.Paused {
		return t.Update.Status.Phase == v1.PhasePaused && Answered(t.Update)
	}
	return t.read(t.Schedules).Course(t.Snapshot).Hold.Reason != ""
}

// Unannounced returns a target that the status does not have yet, as when a window has just opened, or "".
func (t Timetable) Unannounced() string {
	u := t.Update
	switch asked := bare(u.Spec.Version); {
	case u.Status.Target != nil:
		return ""
	case !Answered(u) && versionmap.Older(u.Status.CurrentVersion, asked) && asked != bare(u.Spec.CancelVersion):
		return asked
	}
	return t.read(t.Schedules).Course(t.Snapshot).Target.Version
}

// UpdatesOutdatedNodes is true if a window is open in which the outdated nodes would be drained.
func (t Timetable) UpdatesOutdatedNodes() bool {
	return t.read(t.Schedules).ForOutdatedNodes(t.Snapshot) != ""
}

// ResumeTerms say what a resume lets go on.
func (t Timetable) ResumeTerms() Terms {
	terms := TargetTerms(t.Update)
	if version := t.Unannounced(); version != "" {
		terms.add(headedFor, version)
	}
	if t.Unscheduled() {
		terms.add(unscheduled)
	}
	if t.UpdatesOutdatedNodes() {
		terms.add("The outdated nodes would be updated right now")
	}
	return terms
}

// planTerms leave out the nodes, which come and go with an autoscaler.
func planTerms(p *preflight.Plan) (terms Terms) {
	var route []string
	for _, hop := range p.Route {
		route = append(route, hop.Version)
		terms.add("Release %s has the digest %s", hop.Version, cmp.Or(hop.Digest, "unknown"))
		if k := hop.Kubernetes; k != nil {
			terms.add("Release %s changes nodes, to Kubernetes %s", hop.Version, k.To)
		}
		for _, s := range hop.Services {
			terms.add("Release %s, service %s: %s", hop.Version, s.Release, strings.Join(strings.Fields(string(s.Action)+" "+s.From+" "+s.To), " "))
		}
	}
	terms.add("The route to %s is %s", p.Target.Version, cmp.Or(strings.Join(route, ", "), "not known"))
	for _, pool := range p.Pools {
		if pool.Strategy == v1.StrategyRollingUpdate {
			terms.add("The nodes of pool %s are replaced, with at most %d more and %d unavailable", pool.Name, pool.MaxSurge, pool.MaxUnavailable)
		} else {
			terms.add("The nodes of pool %s go %d at a time", pool.Name, pool.MaxUnavailable)
		}
	}
	for _, check := range p.Checks {
		terms = append(terms, checkTerms(check)...)
	}
	return terms
}

// checkTerms name each problem, as a waiver is given for those that were seen. Notes count by their kind, as Jobs and pods come and go.
func checkTerms(check v1.Check) (terms Terms) {
	// Only a whole plan tries the pulls, so a preview that does not is no news.
	tried := check.Name != v1.CheckNodesPull
	if check.Result == v1.CheckFailed {
		terms.add("The check %s fails, and is not waived", check.Name)
	}
	for _, problem := range check.Problems {
		if problem.Reason != v1.ReasonCheckUnknown {
			terms.add("The check %s finds %s: %s", check.Name, problem.Reason, problem.Object)
		} else if tried {
			terms.add("The check %s cannot look everywhere", check.Name)
		}
	}
	for _, note := range check.Notes {
		if tried {
			terms.add("The check %s notes %s", check.Name, note.Reason)
		}
	}
	return terms
}

// PoolTerms are the request and the cycle of a pool, which a new request or a cancel overwrites.
func PoolTerms(pool *v1.ShturvalNodePool) (terms Terms) {
	if ask := pool.Spec.Cycle; ask != nil {
		terms.add("Pool %s has the request %s", pool.Name, ask.ID)
	} else {
		terms.add("Pool %s has no request", pool.Name)
	}
	if Cycling(pool) {
		terms.add("Pool %s is in the cycle %s", pool.Name, pool.Status.Cycle.ID)
	}
	return terms
}

// Terms are those of a request for this pool.
func (p CyclePreview) Terms(pool *v1.ShturvalNodePool) Terms {
	terms := append(PoolTerms(pool), p.Warnings...)
	terms.add("The pool has %d machines", p.Size)
	terms.add("At most %d are added, and %d unavailable", p.MaxSurge, p.MaxUnavailable)
	terms.either(p.Deferred, "The cycle waits for its update", "The cycle starts at once")
	if p.Unchecked != "" {
		terms.add("The request is left to the updater's checks")
	} else {
		terms.add("The machines of %s come from template %s, on Kubernetes %s", p.Owner, p.Template, p.Kubernetes)
	}
	return terms
}
