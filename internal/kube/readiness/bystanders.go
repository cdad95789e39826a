package readiness

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// maxSuspects is how many workloads that are down have their pods read, each time.
const maxSuspects = 10

// AddBystanders notes the workloads that the release does not answer for itself. If one is short of what it had
// in one of the other baselines, it names that instead.
func (b *Baseline) AddBystanders(ctx context.Context, c client.Client, others []Baseline) (down string, err error) {
	entries, earlier, short := map[uint32]rosterEntry{}, make([]map[uint32]rosterEntry, len(others)), make([][]Object, len(others))
	for i, other := range others {
		earlier[i] = other.Roster.entries()
	}
	whole, err := eachStanding(ctx, c, func(s standing) {
		for i := range others {
			if s.ready < s.owed(earlier[i][s.key]) {
				short[i] = append(short[i], s.Object)
			}
		}
		if s.ready > 0 && s.wanted > 0 && !b.own.Has(s.Ref) && len(entries) < maxRoster {
			entries[s.key] = s.entry()
		}
	})
	if err != nil {
		return "", err
	}
	for i, other := range others {
		if _, troubles, _, err := (Waiter{Client: c, Before: other}).examine(ctx, earlier[i], short[i]); err != nil {
			return "", err
		} else if len(troubles) > 0 {
			return troubles[0].subject.String(), nil
		}
	}
	b.Roster, b.Partial = rosterOf(entries), !whole || len(entries) == maxRoster
	return "", nil
}

// Bystanders waits until a time, and then until each workload of the roster that is short of pods has had them again.
// One that falls short later is not waited for, as a busy cluster always has some. down holds the first of those that stay so.
func (w Waiter) Bystanders(ctx context.Context, from time.Time) (notes []string, down []Object, err error) {
	before := w.Before.Roster.entries()
	if len(before) == 0 {
		return nil, nil, nil
	}
	if err := parallel.Sleep(ctx, time.Until(from)); err != nil {
		return nil, nil, err
	}
	start := time.Now()
	suspects, err := w.short(ctx, before, nil)
	for pause := firstPause; err == nil && len(suspects) > 0; pause = min(2*pause, longestPause) {
		began := time.Now()
		if suspects, err = w.stillShort(ctx, before, suspects, began.Sub(start) >= w.Timeout); err != nil || len(suspects) == 0 {
			break
		}
		err = backOff(ctx, pause, began, start.Add(w.Timeout))
		if err == nil && len(suspects) > maxSuspects {
			suspects, err = w.short(ctx, before, suspects)
		}
	}
	if w.Before.Partial {
		notes = append(notes, "the cluster is too large for all of its other workloads to be watched")
	}
	return notes, suspects[:min(len(suspects), maxSuspects)], err
}

// StillDown checks once what Bystanders has failed for, and fails in the same way unless all of that is back.
func (w Waiter) StillDown(ctx context.Context, down []Object) error {
	_, err := w.stillShort(ctx, w.Before.Roster.entries(), down, true)
	return err
}

// short lists the workloads whose status shows fewer Ready pods than they owe: all, or those among some.
func (w Waiter) short(ctx context.Context, before map[uint32]rosterEntry, among []Object) (short []Object, err error) {
	suspected := sets.New(among...)
	_, err = eachStanding(ctx, w.Client, func(s standing) {
		if s.ready < s.owed(before[s.key]) && (among == nil || suspected.Has(s.Object)) {
			short = append(short, s.Object)
		}
	})
	return short, err
}

// stillShort drops the suspects that are back. At the last scan, any other is a Failure.
func (w Waiter) stillShort(ctx context.Context, before map[uint32]rosterEntry, suspects []Object, last bool) ([]Object, error) {
	sc, troubles, left, err := w.examine(ctx, before, suspects)
	if err != nil || len(troubles) == 0 || !last {
		return left, err
	}
	// Those that were not examined are only counted.
	return left, w.failure(ctx, sc, append(troubles, make([]trouble, len(left)-len(troubles))...))
}

// examine reads the suspects' pods, until it has found enough troubles. left holds their workloads, and then the rest.
func (w Waiter) examine(ctx context.Context, before map[uint32]rosterEntry, suspects []Object) (sc scan, troubles []trouble, left []Object, err error) {
	if len(suspects) == 0 {
		return sc, nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	if sc, err = newScan(ctx, w.Client, w.Before.Down); err != nil {
		return sc, nil, nil, err
	}
	for i, o := range suspects {
		if len(troubles) == maxSuspects {
			return sc, troubles, append(left, suspects[i:]...), nil
		}
		now, pods, err := sc.bystander(ctx, o)
		if err != nil && !operands.Unserved(o.GroupKind, err) {
			return sc, nil, nil, fmt.Errorf("read %s: %w", o.Ref, err)
		}
		if t := shortfall(pods, now.owed(before[now.key])); err == nil && t != nil {
			troubles, left = append(troubles, *t), append(left, o)
		}
	}
	return sc, troubles, left, nil
}

// shortfall is nil for a workload that has the pods which it owes. Those on a node that was down before count as there.
func shortfall(s subject, owed int) *trouble {
	if s.ready+len(s.stranded) >= owed {
		return nil
	}
	t := &trouble{subject: s.Ref, lacks: Fault{Message: fmt.Sprintf("it has %d of the %d Ready pods that it had", s.ready, owed), Detail: s.lacks.Detail}}
	if len(s.faulty) > 0 {
		t.pod = worstFirst(s.faulty)[0]
	}
	return t
}

// bystander reads a workload and its pods.
func (sc scan) bystander(ctx context.Context, o Object) (now standing, s subject, err error) {
	object, told := map[schema.GroupKind]client.Object{
		operands.Deployment: &appsv1.Deployment{}, operands.StatefulSet: &appsv1.StatefulSet{}, operands.DaemonSet: &appsv1.DaemonSet{},
	}[o.GroupKind]
	if !told {
		object = &metav1.PartialObjectMetadata{}
		object.GetObjectKind().SetGroupVersionKind(o.WithVersion(o.Version))
	}
	if err := sc.client.Get(ctx, o.Key(), object); err != nil {
		return now, s, err
	}
	s.Ref = o.Ref
	if d, is := object.(*appsv1.Deployment); is {
		s.lacks.Detail = replicaFailure(d)
	}
	if told {
		now = standingOf(object)
		err = sc.eachPod(ctx, o.Ref, now.selector, func(p *corev1.Pod) { s.count(p, sc) }, operands.Unfinished)
		return now, s, err
	}
	now = standing{key: checksum(string(object.GetUID())), exempt: object.GetDeletionTimestamp() != nil || operands.OptedOut(object.GetAnnotations())}
	err = kubeclient.Each(ctx, sc.client, &corev1.PodList{}, func(p *corev1.Pod) error {
		if owner, is := customOwner(p); is && owner.key == now.key {
			now.add(p)
			s.count(p, sc)
		}
		return nil
	}, client.InNamespace(o.Namespace), operands.Unfinished)
	return now, s, err
}
