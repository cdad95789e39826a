package update

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// state is where the update stands after a reconcile. The zero state leaves the status as it is.
type state struct {
	phase v1.Phase
	report.Outcome
}

func blocked(reason, message string) state {
	return state{v1.PhaseBlocked, report.Stalled(reason, message)}
}

func updating(message string) state {
	return state{v1.PhaseUpdating, report.Working(v1.ReasonProgressing, message)}
}

// decision is what a reconcile saves, does and reports, in that order. So a hop is on record before it changes anything.
type decision struct {
	// record is nil if it could not be read.
	record *record.Record
	actions
	// update has the new status, but for the state. It is zero if the object is deleted.
	update *v1.ShturvalUpdate
	before v1.ShturvalUpdateStatus
	state  state
	now    time.Time
	events []announcement
	// err is what a retry may fix.
	err     error
	recheck time.Duration
	// onWorkers is true if a rollout goes on, and only workers are left.
	onWorkers bool
}

// actions are what the actor does, once the record is saved.
type actions struct {
	// results replaces what the next snapshot has of earlier actions.
	results results
	// retry gives the Helm releases the update's spec.retry.
	retry bool
	// hurryHelm cuts short the pause of each Helm release that has failed.
	hurryHelm bool
	// stopRedirects comes before redirects, which is nil where the nodes are left alone.
	stopRedirects bool
	redirects     *pullcheck.Duty
	deletePods    []corev1.Pod
	createPods    []*corev1.Pod
	// outdated names the nodes that are to be tainted, and no others are. If it is nil, the taints stay.
	outdated map[string]bool
	handOver []v1.ShturvalNodeOperation
	verdicts []verdict
	start    []v1.ShturvalNodeOperation
	end      []v1.ShturvalNodeOperation
	runHelm  []job
	// forgetChecks drops a result that has been seen.
	forgetChecks bool
	runChecks    *checkRequest
}

type announcement struct{ kind, reason, message string }

// planner builds a decision.
type planner struct {
	snapshot
	d decision
}

// decide reads no client and no clock. It uses the snapshot up.
func decide(s snapshot) decision {
	p := &planner{s, decision{record: s.record, update: s.update, now: s.now, before: *s.update.Status.DeepCopy(), actions: actions{results: s.results}}}
	now, err := state{}, s.unread
	if err == nil {
		now, err = p.advance()
		p.tidy()
		p.project()
	}
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		now, err = blocked(problem.Reason, problem.Message), nil
	}
	p.d.state, p.d.err = now, err
	switch {
	case now.IsReady(), p.d.recheck == atOnce, p.d.recheck == poll:
	case now.phase == v1.PhaseUpdating, now.phase == v1.PhaseFailed:
		p.d.recheck = poll
	default:
		p.d.recheck = blockedPoll
	}
	return p.d
}

func (p *planner) advance() (state, error) {
	if p.checks.Done {
		p.record.Failures, p.d.forgetChecks = p.checks.Result.failures, true
	}
	// A request is taken at once, in whatever phase, so that it never covers what a person does later.
	if spec := p.update.Spec; spec.AsksRetry(p.record.Retried) {
		// A retry for a node must not undo the rollback of a service.
		if p.d.retry = spec.Retry != p.retried; p.d.retry {
			p.d.recheck = atOnce
			return state{}, nil
		}
		p.record.Retried = spec.Retry
	}
	p.note()
	req := p.classify()
	if why := p.withdrawnSinceChecked(p.versions); why != "" && req.action == runHop {
		req = request{standStill, req.target, checking(fmt.Sprintf("Release %s has been withdrawn (%s), so the update stops", p.record.Floor(), why))}
	}
	busy, err := p.catchUp(req)
	switch p.keepRedirects(req); {
	case err != nil:
		return state{}, err
	case req.action == runHop:
		return p.runHop()
	case req.action == planRoute && len(busy) > 0:
		return waitingFor([]string{"node " + report.Names(busy)}), nil
	case req.action == planRoute:
		return p.plan(req.target)
	default:
		return p.stop(req), nil
	}
}

// tidy removes what only a running Kubernetes stage needs.
func (p *planner) tidy() {
	if stage := p.record.Stage(); p.record.Stopped || stage == nil || stage.Name != v1.StageKubernetes {
		p.d.deletePods, p.d.outdated = p.preparePods, map[string]bool{}
	}
}

// project copies the record into the status. Without a record, the status keeps the last copy of it.
func (p *planner) project() {
	s, rec := &p.update.Status, p.record
	s.CurrentVersion, s.Floor, s.Target = rec.Current, rec.Floor(), nil
	s.Route, s.Stages, s.Nodes, s.History = rec.Route, rec.Stages, rec.Nodes, rec.History
	s.EtcdSnapshots, s.Cancelled = rec.Snapshots, rec.Cancelled
	if target := p.classify().target; target.Version != "" {
		s.Target = &target
	}
}

func (p *planner) announce(kind, reason, message string) {
	p.d.events = append(p.d.events, announcement{kind, reason, message})
}
