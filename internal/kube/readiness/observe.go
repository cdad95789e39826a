package readiness

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// Observe takes the baseline of a release with these objects. The client must not be cached.
// It waits up to the timeout for what is only starting, as after a drain, since that must excuse no failure.
func Observe(ctx context.Context, c client.Client, release operands.Release, objects []Object, timeout time.Duration) (Baseline, error) {
	start, o := time.Now(), observation{timeout: timeout}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		b, subjects, err := observeOnce(ctx, c, release, objects)
		if err != nil {
			return b, err
		}
		if o.note(subjects, began, began.Sub(start) >= timeout); len(o.awaited) == 0 {
			b.Broken, b.own = o.broken, sets.KeySet(o.moves.of)
			return b, nil
		}
		if err := backOff(ctx, pause, began, start.Add(timeout)); err != nil {
			return b, err
		}
	}
}

// observeOnce leaves it to its caller to say what is broken.
func observeOnce(ctx context.Context, c client.Client, release operands.Release, objects []Object) (b Baseline, _ []subject, err error) {
	if b.Down, err = DownNodes(ctx, c); err != nil {
		return b, nil, err
	}
	sc, err := newScan(ctx, c, b.Down)
	if err != nil {
		return b, nil, err
	}
	own, err := parallel.Gather(ctx, parallelReads, waitedFor(objects), func(ctx context.Context, o Object) (subject, error) {
		s, err := sc.read(ctx, o)
		if err != nil && operands.Unserved(o.GroupKind, err) {
			return subject{}, nil
		}
		return s, err
	})
	if err != nil {
		return b, nil, err
	}
	index := sc.index(release)
	caused, err := sc.operands(ctx, index)
	if err != nil {
		return b, nil, err
	}
	b.Operands = len(caused) > 0
	b.Counts, err = countPods(ctx, caused, index.Intent)
	return b, slices.Concat(own, caused), err
}

// observation keeps the defects of each subject from the last scan at which it was at rest.
type observation struct {
	timeout time.Duration
	moves   movements
	broken  map[string]Defects
	// awaited have been starting at every scan. Those that begin later are not waited for, as a busy operator always has some.
	awaited sets.Set[operands.Ref]
}

func (o *observation) note(subjects []subject, now time.Time, over bool) {
	o.moves.note(subjects, now)
	awaited, broken := sets.New[operands.Ref](), map[string]Defects{}
	for _, s := range subjects {
		starting := !s.optedOut && s.starting(now, timing{still: now.Sub(o.moves.of[s.Ref].since), timeout: o.timeout})
		switch fromFirst := o.awaited == nil || o.awaited.Has(s.Ref); {
		case starting && !fromFirst:
			if earlier, was := o.broken[s.String()]; was {
				broken[s.String()] = earlier
			}
		case starting && !over:
			awaited.Insert(s.Ref)
		case len(s.faulty) > 0 || s.lacks.Message != "" || s.unseen:
			broken[s.String()] = defectsOf(s)
		}
	}
	o.awaited, o.broken = awaited, broken
}

// starting is true while a subject has a pod that may yet become Ready, or a roll that moves.
func (s *subject) starting(now time.Time, t timing) bool {
	if len(s.faulty) == 0 {
		return s.Group == appsv1.GroupName && (s.unseen || s.lacks.Message != "") && !t.stillFor(stalledAfter)
	}
	return slices.ContainsFunc(s.faulty, func(p pod) bool {
		switch {
		case !p.lasting:
			return false
		case p.Reason == notReady && p.scheduled:
			// It gets the time that its successor will.
			return now.Sub(p.unreadySince) < t.timeout
		}
		// It may be waiting for room, or for a database that was moved too.
		return (p.Reason == notReady || p.Reason == ReasonCrashLoop) && now.Sub(p.created) < min(stalledAfter, t.timeout/2)
	})
}
