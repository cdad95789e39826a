package repair

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// outageMemory is how long the end of an outage is kept.
const outageMemory = 24 * time.Hour

// Outages says when the latest outage of each scope has ended. The time is zero while it lasts.
type Outages map[string]metav1.Time

// counts has the number of candidates of each group, of each zone, and of the cluster.
type counts map[string]struct{ all, failing int }

func scopes(candidate *Candidate) []string {
	if zone := candidate.zone(); zone != "" {
		return []string{candidate.group(), "zone " + zone, "the cluster"}
	}
	return []string{candidate.group(), "the cluster"}
}

// count takes a node as failing from its first moment, or an outage would be met before it shows. A machine that is still starting does not count.
func (p *planner) count() counts {
	c := counts{}
	for _, candidate := range p.Candidates {
		starting := (candidate.Cause == v1.CauseMachineNotStarted || candidate.Cause == v1.CauseNodeMissing && !candidate.Machine.Status.NodeRef.IsDefined()) && !candidate.Overdue(p.Now)
		op := p.operation(candidate)
		ours := op != nil && op.Spec.Reason != v1.OperationRepair && op.Status.Step.Admitted()
		for _, scope := range scopes(candidate) {
			n := c[scope]
			if n.all++; candidate.Cause != "" && !starting && !ours {
				n.failing++
			}
			c[scope] = n
		}
	}
	return c
}

func (c counts) outage(scope string) bool {
	return c[scope].failing > 1 && 3*c[scope].failing > c[scope].all
}

func (c counts) outages(before Outages, now time.Time) Outages {
	after := Outages{}
	for scope, end := range before {
		if end.IsZero() {
			after[scope] = metav1.NewTime(now)
		} else if now.Sub(end.Time) < outageMemory {
			after[scope] = end
		}
	}
	for scope := range c {
		if c.outage(scope) {
			after[scope] = metav1.Time{}
		}
	}
	return after
}

// outage holds where the cause is likely outside the machines, as in the network. Nodes come back from that one by one, so the last get their full time anew.
func (p *planner) outage(candidate *Candidate) (reason, why string) {
	for _, scope := range scopes(candidate) {
		if n := p.counts[scope]; p.counts.outage(scope) {
			return v1.ReasonTooManyUnhealthy, fmt.Sprintf("%d of the %d nodes of %s are unhealthy, which new machines are unlikely to fix%s", n.failing, n.all, scope, byHand)
		}
	}
	for _, scope := range scopes(candidate) {
		if until := p.Step.Outages[scope].Add(candidate.Due.Sub(candidate.Since)); p.Now.Before(until) {
			p.recheckAt(until)
			return v1.ReasonOutageEnding, fmt.Sprintf("the other nodes of %s have only just come back, so it has until %s%s", scope, until.UTC().Format("15:04 MST"), byHand)
		}
	}
	return "", ""
}
