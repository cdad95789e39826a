// Package readiness waits until a Helm release runs: its own objects, and the operands that it causes.
// What was broken before the upgrade holds nothing up, and is named. A failure names the pod and its cause.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
	// In a large cluster, a pause is this many times as long as the scan before it.
	pausePerScan = 3
	scanTimeout  = 5 * time.Minute

	// takeover covers the time in which a new operator waits for the old one's lease, which is mostly 15 s, and then acts.
	takeover = 30 * time.Second
	// reaction is for an operator that runs already.
	reaction = 3 * time.Second

	// Notes are stored, and an operator may have thousands of operands.
	maxNotes = 20
)

// Waiter waits for one release.
type Waiter struct {
	// Client must not be cached.
	Client  client.Client
	Before  Baseline
	Timeout time.Duration
	// Hide takes secrets out of Kubernetes' free text.
	Hide func(string) string
}

// reader returns what is waited for.
type reader func(context.Context, scan) ([]subject, error)

// Objects waits for the objects that a release has applied. Its notes say what is not as the release wants it, and was not waited for.
func (w Waiter) Objects(ctx context.Context, objects []Object) (notes []string, err error) {
	objects = waitedFor(objects)
	ended := map[operands.Ref]subject{}
	read := func(ctx context.Context, sc scan) ([]subject, error) {
		subjects, err := sc.own(ctx, objects)
		if err != nil {
			return nil, err
		}
		// Only workloads are read again once they are ready. A Job may soon be gone, and a CRD is large.
		var again []Object
		for i, s := range subjects {
			if s.lacks.Message != "" || s.Group == appsv1.GroupName || s.GroupKind == operands.Pod {
				again = append(again, objects[i])
			} else if s.left != "" {
				ended[s.Ref] = s
			}
		}
		objects = again
		for _, s := range ended {
			subjects = append(subjects, s)
		}
		return subjects, nil
	}
	return w.await(ctx, read, func() time.Duration { return 0 })
}

// Operands waits until what a release causes has been ready and still for a while, as an operator acts some time after it is ready itself.
// It keeps an eye on the workloads among the release's own objects, as an operator can also crash then.
func (w Waiter) Operands(ctx context.Context, release operands.Release, own []Object) (notes []string, err error) {
	own = slices.DeleteFunc(slices.Clone(own), func(o Object) bool {
		_, broken := w.Before.Broken[o.String()]
		return broken || o.Group != appsv1.GroupName
	})
	hasOperands := w.Before.Operands
	read := func(ctx context.Context, sc scan) ([]subject, error) {
		index := sc.index(release)
		caused, err := sc.operands(ctx, index)
		if err == nil {
			caused, err = w.Before.Counts.compare(ctx, caused, index.Intent)
		}
		if err != nil {
			return nil, err
		}
		if err := sc.askOwners(ctx, caused); err != nil {
			return nil, err
		}
		hasOperands = hasOperands || len(caused) > 0
		failing, err := sc.failing(ctx, own)
		return slices.Concat(failing, caused), err
	}
	return w.await(ctx, read, func() time.Duration {
		switch {
		case hasOperands, release.MakesPods():
			return min(takeover, w.Timeout/2)
		case release.Reaches():
			return min(reaction, w.Timeout/2)
		}
		return 0
	})
}

// await scans until nothing holds the wait up, and nothing has moved for the quiet time.
func (w Waiter) await(ctx context.Context, read reader, quiet func() time.Duration) ([]string, error) {
	start := time.Now()
	moves := movements{latest: start}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		over := began.Sub(start) >= w.Timeout
		sc, subjects, err := w.scan(ctx, read)
		if err == nil {
			moves.note(subjects, began)
			troubles, notes, replace := w.weigh(subjects, &moves, began, over, quiet())
			switch {
			case len(troubles) == 0 && (over || began.Sub(moves.latest) >= quiet()):
				return shortened(notes), nil
			case over, slices.ContainsFunc(troubles, func(t trouble) bool { return t.hopeless }):
				return nil, w.failure(ctx, sc, troubles)
			}
			err = w.delete(ctx, replace)
		}
		if err != nil && over {
			return nil, err
		}
		if ended := backOff(ctx, pause, began, start.Add(w.Timeout)); ended != nil {
			return nil, errors.Join(ended, err)
		}
	}
}

// backOff sleeps between two scans, for longer after a slow one, and not past the deadline.
func backOff(ctx context.Context, pause time.Duration, began, deadline time.Time) error {
	return parallel.Sleep(ctx, min(max(pause, pausePerScan*time.Since(began)), time.Until(deadline)))
}

func shortened(notes []string) []string {
	if more := len(notes) - maxNotes; more > 0 {
		return append(notes[:maxNotes], fmt.Sprintf("%d more are not waited for", more))
	}
	return notes
}

func (w Waiter) scan(ctx context.Context, read reader) (scan, []subject, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	sc, err := newScan(ctx, w.Client, w.Before.Down)
	if err != nil {
		return sc, nil, err
	}
	subjects, err := read(ctx, sc)
	return sc, subjects, err
}

// weigh sums up the verdicts of one scan.
func (w Waiter) weigh(subjects []subject, moves *movements, now time.Time, over bool, quiet time.Duration) (troubles []trouble, notes []string, replace []pod) {
	for _, s := range subjects {
		still := now.Sub(moves.of[s.Ref].since)
		v := judge(s, w.Before.Broken[s.String()], timing{still, w.Timeout, over})
		notes, replace = append(notes, v.notes...), append(replace, v.replace...)
		switch {
		case v.trouble == nil:
		case over && still < quiet && !v.trouble.definite() && len(s.stranded) == 0:
			// An operator sets its own pace, and a busy one always has some pod that is starting.
			notes = append(notes, fmt.Sprintf("%s is still being rolled out", s.Ref))
		default:
			troubles = append(troubles, *v.trouble)
		}
	}
	slices.Sort(notes)
	return troubles, slices.Compact(notes), replace
}

// delete does what a DaemonSet's controller would, but for the pods that are out of service.
func (w Waiter) delete(ctx context.Context, pods []pod) error {
	for _, p := range pods {
		err := w.Client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: p.name}}, client.Preconditions{UID: &p.uid})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("replace %s: %w", p.ref(), err)
		}
	}
	return nil
}

// movements remembers when each subject, and any, has last moved.
type movements struct {
	of     map[operands.Ref]movement
	latest time.Time
}

type movement struct {
	progress string
	since    time.Time
}

func (m *movements) note(subjects []subject, now time.Time) {
	next := make(map[operands.Ref]movement, len(subjects))
	for _, s := range subjects {
		last := m.of[s.Ref]
		if progress := s.progress(); progress != last.progress {
			last, m.latest = movement{progress, now}, now
		}
		next[s.Ref] = last
	}
	m.of = next
}
