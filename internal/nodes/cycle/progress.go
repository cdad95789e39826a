package cycle

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// watchOver keeps the counts and the deadlines, and has a cycle stop that cannot go on.
func (p *planner) watchOver(borrowed bool) {
	if p.Status.State = v1.CycleRunning; p.Hold {
		p.Status.State, p.Status.WaitingFor = v1.CyclePaused, "the update to go on"
	}
	var err error
	if borrowed {
		p.tally()
		err = p.failure()
	}
	if p.Now.Sub(p.Status.StartTime.Time) >= deadline {
		err = refuse(v1.ReasonCycleTimedOut, "the cycle is not done after 30 days, and was waiting for %s", cmp.Or(p.Pool.Status.Cycle.WaitingFor, "Cluster API"))
	}
	if problem, failed := errors.AsType[*report.Problem](err); failed {
		Stop(&p.Status, problem.Reason, problem.Message)
	}
}

// Stop has an active cycle give the pool its size back, and end. The first cause stands.
func Stop(c *v1.CycleStatus, reason, message string) {
	if c.State != v1.CycleStopping {
		c.State, c.Reason, c.Message, c.WaitingFor = v1.CycleStopping, reason, report.Clip(message), ""
		c.EstimatedEndTime, c.Pace, c.Awaited, c.Setback = nil, nil, nil, nil
	}
}

func (p *planner) failure() error {
	if what := p.Owner.Tampered(p.blueprint()); what != "" {
		return refuse(v1.ReasonChangedByOthers, "somebody else has changed the %s of %s; if a GitOps tool has, suspend it for the cycle", what, p.Owner)
	}
	// An update has moved the control plane on, past a cycle by hand.
	if p.Skew != "" && p.Status.Update == "" {
		return refuse(v1.ReasonVersionSkew, "%s", p.Skew)
	}
	for _, m := range p.Owner.Machines {
		if op := p.own(m); op != nil && op.DeletionTimestamp == nil {
			if outcome := report.Of(op.Status.Conditions); outcome.Reason == v1.ReasonDrainBlocked {
				cause, _, _ := strings.Cut(outcome.Message, ". Nothing is forced")
				return refuse(v1.ReasonDrainBlocked, "%s", cause)
			}
		}
	}
	if since := p.Status.Awaited; since != nil && p.Now.Sub(since.Time.Time) >= p.Timeout+p.Soak {
		return refuse(v1.ReasonMachinesNotComing, "no new node has come for %s: %s", p.Timeout, p.awaited())
	}
	for _, m := range p.old {
		if m.Node != nil && m.Node.Ahead(p.Status.Kubernetes) {
			return neverDown(p.Owner, p.Status.Kubernetes)
		}
	}
	return nil
}

// awaited says what is wrong with a new machine that should be in service, or returns "".
func (p *planner) awaited() string {
	if !p.known {
		return "Cluster API has not answered the change of " + p.Owner.String()
	}
	for _, m := range p.fresh {
		if flaw := p.flaw(m); flaw != "" && p.operation(m) == nil {
			return flaw
		}
	}
	if len(p.Owner.Machines) < p.Owner.Replicas() {
		return strings.TrimSuffix(p.Owner.String()+" has yet to create a machine: "+p.Owner.Complaint(), ": ")
	} else if p.Owner.ControlPlane != nil && len(p.old) > 0 && len(p.going) == 0 {
		return strings.TrimSuffix(p.Owner.String()+" has yet to take its next step: "+p.Owner.Complaint(), ": ")
	}
	return ""
}

// tally counts a node as done once it is gone, and a healthy one stands in its place.
func (p *planner) tally() {
	s, healthy, mark := &p.Status, count(p.fresh, p.healthy), func(nodes int) *v1.CycleMark { return &v1.CycleMark{Time: metav1.NewTime(p.Now), Nodes: nodes} }
	before := s.Done
	if p.known {
		s.Done = max(0, min(healthy, s.Size-len(p.old)-len(p.going)))
		s.Remaining = min(s.Size-s.Done, count(p.old, func(m *clusterapi.Machine) bool { return p.own(m) == nil }))
		s.InFlight = s.Size - s.Done - s.Remaining
	}
	switch {
	case p.Hold, p.Blocker != "", p.awaited() == "":
		s.Awaited = nil
	case s.Awaited == nil, healthy > s.Awaited.Nodes:
		s.Awaited = mark(healthy)
	}
	switch {
	case p.Hold:
		s.Pace, s.EstimatedEndTime = nil, nil
	case s.Pace == nil:
		s.Pace = mark(s.Done)
	case s.Done > before && s.Done > s.Pace.Nodes:
		each := p.Now.Sub(s.Pace.Time.Time) / time.Duration(s.Done-s.Pace.Nodes)
		s.EstimatedEndTime = new(metav1.NewTime(p.Now.Add(each * time.Duration(s.Size-s.Done))))
	}
}

// Outcome words a cycle for its pool's conditions, an update's stage and stm.
func Outcome(pool *v1.ShturvalNodePool, now time.Time) report.Outcome {
	c := pool.Status.Cycle
	counts := fmt.Sprintf("%d of %d nodes done, %d in flight, %d remaining", c.Done, c.Size, c.InFlight, c.Remaining)
	switch waiting := "; waiting for " + cmp.Or(c.WaitingFor, "the next step"); {
	case c.State == v1.CycleCompleted:
		return report.Ready(v1.ReasonCompleted, c.Message)
	case c.State == v1.CycleCancelled:
		return report.Ready(v1.ReasonCancelled, fmt.Sprintf("The cycle is called off, with %d of %d nodes done: %s", c.Done, c.Size, c.Message))
	case c.State == v1.CycleFailed && c.Owner == "":
		return report.Stalled(c.Reason, "The cycle is refused: "+c.Message)
	case c.State == v1.CycleFailed:
		return report.Stalled(c.Reason, fmt.Sprintf("The cycle has failed, with %d of %d nodes done: %s. To resume it: stm pool cycle %s", c.Done, c.Size, c.Message, pool.Name))
	case c.State == v1.CycleStopping:
		return report.Working(string(c.State), "The cycle is stopping: "+c.Message+waiting)
	case c.Setback != nil:
		return report.Stalled(c.Setback.Reason, counts+". "+c.Setback.Message)
	case c.EstimatedEndTime != nil && c.EstimatedEndTime.After(now):
		return report.Working(v1.ReasonCycling, fmt.Sprintf("%s, about %s left%s", counts, roughly(c.EstimatedEndTime.Sub(now)), waiting))
	default:
		return report.Working(v1.ReasonCycling, counts+waiting)
	}
}

func roughly(d time.Duration) string {
	if d < 90*time.Minute {
		return fmt.Sprintf("%d min", max(1, d.Round(time.Minute)/time.Minute))
	}
	return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
}
