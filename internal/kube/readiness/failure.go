package readiness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// A failure tells of this many objects, and counts the rest.
const maxTold = 3

// Failure says what does not run, and why. It holds none of a chart's values but names and images.
type Failure struct{ told []string }

func (f *Failure) Error() string { return strings.Join(f.told, "; ") }

// definite is false for what may only be slow.
func (f Fault) definite() bool { return f.Reason != "" && f.Reason != notReady }

func (t trouble) definite() bool { return t.hopeless || t.lacks.Message == "" && t.pod.definite() }

func (w Waiter) failure(ctx context.Context, sc scan, troubles []trouble) *Failure {
	troubles = slices.Concat(
		slices.DeleteFunc(slices.Clone(troubles), func(t trouble) bool { return !t.definite() }),
		slices.DeleteFunc(slices.Clone(troubles), trouble.definite),
	)
	f := &Failure{}
	for _, t := range troubles[:min(len(troubles), maxTold)] {
		f.told = append(f.told, w.tell(ctx, sc, t))
	}
	if more := len(troubles) - maxTold; more > 0 {
		f.told = append(f.told, fmt.Sprintf("%d more are not ready", more))
	}
	return f
}

func (w Waiter) tell(ctx context.Context, sc scan, t trouble) string {
	switch p := t.pod; {
	case p.name == "":
		return t.subject.String() + ": " + w.cause(ctx, sc, t.subject, t.lacks)
	case t.lacks.Message != "":
		return fmt.Sprintf("%s: %s; %s", t.subject, WithDetail(t.lacks.Message, w.Hide(t.lacks.Detail)), within(p.ref(), t.subject, w.podCause(ctx, sc, p)))
	case p.ref() == t.subject:
		return t.subject.String() + ": " + w.podCause(ctx, sc, p)
	default:
		return fmt.Sprintf("%s of %s: %s", p.ref(), t.subject, w.podCause(ctx, sc, p))
	}
}

// podCause blames a node that has gone down during the upgrade, as its pods' status then says nothing.
func (w Waiter) podCause(ctx context.Context, sc scan, p pod) string {
	if node := (&corev1.Node{}); p.node != "" && sc.client.Get(ctx, client.ObjectKey{Name: p.node}, node) == nil && isDown(node) {
		return fmt.Sprintf("its node %s is not Ready; bring it back, or remove it", p.node)
	}
	return w.cause(ctx, sc, p.ref(), p.Fault)
}

func (w Waiter) cause(ctx context.Context, sc scan, about operands.Ref, f Fault) string {
	text := WithDetail(f.Message, w.Hide(f.Detail))
	// Only an event tells of a volume that cannot be mounted, a probe that fails, or a pod that is refused.
	if !f.definite() {
		if event := sc.lastEvent(ctx, about, client.MatchingFields{"type": corev1.EventTypeWarning}); event.Message != "" && event.Message != f.Detail {
			text += " (" + WithDetail(event.Reason, w.Hide(event.Message)) + ")"
		}
	}
	if f.Remedy != "" {
		text += "; " + f.Remedy
	}
	return text
}

// ExplainHook says why a hook has not succeeded. It returns nil if the cluster does not show that.
func (w Waiter) ExplainHook(ctx context.Context, objects []Object) *Failure {
	w.Before = Baseline{}
	return w.explain(ctx, func(ctx context.Context, sc scan) ([]subject, error) {
		subjects, err := sc.own(ctx, waitedFor(objects))
		for i, s := range subjects {
			// A hook must end, where another Job or pod may run on.
			if subjects[i].busy = false; s.lacks.Message == "" && (s.ready > 0 || s.left != "") {
				subjects[i].lacks.Message = unfinished
			}
		}
		return subjects, err
	}, func(trouble) bool { return true })
}

// ExplainOperands names the operands that newly fail, for which an object of the release may be waiting. It returns nil if there is none.
func (w Waiter) ExplainOperands(ctx context.Context, release operands.Release) *Failure {
	return w.explain(ctx, func(ctx context.Context, sc scan) ([]subject, error) { return sc.operands(ctx, sc.index(release)) }, trouble.definite)
}

func (w Waiter) explain(ctx context.Context, read reader, matters func(trouble) bool) *Failure {
	sc, subjects, err := w.scan(ctx, read)
	if err != nil {
		return nil //nolint:nilerr // The failure that was to be explained stands.
	}
	var troubles []trouble
	for _, s := range subjects {
		if v := judge(s, w.Before.Broken[s.String()], timing{over: true}); v.trouble != nil && matters(*v.trouble) {
			troubles = append(troubles, *v.trouble)
		}
	}
	if len(troubles) == 0 {
		return nil
	}
	return w.failure(ctx, sc, troubles)
}
