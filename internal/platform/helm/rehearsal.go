package helm

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// rehearsal is the dry run of one step.
type rehearsal struct {
	name  Name
	chart string
	// secrets holds what no message may show.
	secrets map[string]any
	// refused lists what today's cluster does not take. The rest of the stage decides what that means.
	refused []refusal
	// stalled holds the error of a webhook that does not answer, by kind, so that each does not wait for it.
	stalled sync.Map
}

// refusal is an error for an object or, with pod, for its pods.
type refusal struct {
	*trial
	err error
	pod *podTrial
	// earlier is what the route does to the object before this step.
	earlier plannedAction
}

// rehearse sends a draft's objects to the API server as dry runs. The draft's images are pinned.
func (f *forecast) rehearse(ctx context.Context, t *tracked, s Step, d *draft) {
	r := &rehearsal{name: t.name, chart: s.chartName()}
	before, _ := t.hookEvents()
	t.preHooks = append(t.preHooks, hooksAt(before, d.hooks)...)
	trials, err := f.trials(ctx, t, d)
	if err != nil {
		f.unseen(t.name.object(), err, v1.CheckChartObjects)
		return
	}
	parallel.Do(parallelReads, trials, func(one *trial) { f.cluster.readLive(ctx, one) })
	trials = slices.DeleteFunc(trials, func(one *trial) bool { return f.leftOut(ctx, t, one) })
	trials = f.keepHooks(ctx, t, d, trials)
	f.keepSizes(ctx, t, s, d, trials)
	for _, one := range trials {
		one.outgrows = f.outgrowsCRD(one)
	}
	pods := parallel.Map(parallelReads, trials, func(one *trial) podTrial { return r.try(ctx, f.cluster, one) })
	var data []any
	for i, one := range trials {
		r.collect(one, &pods[i], f.ahead[one.id])
		f.noteEdits(t, one)
		f.ahead.record(one, r)
		data = slices.Concat(data, secretData(one.wanted), secretData(one.live))
	}
	r.secrets = map[string]any{"values": t.valuesFor(s.Wanted), "data": data}
	f.noteDropped(ctx, t, flatten(d.objects), r)
	if namespace := f.cluster.id(schema.GroupKind{Kind: namespaceKind}, "", t.name.Namespace); t.last() == nil {
		f.ahead.ensure(namespace)
	}
	f.rehearsals = append(f.rehearsals, r)
}

// trials lists what Ensure sends.
func (f *forecast) trials(ctx context.Context, t *tracked, d *draft) ([]*trial, error) {
	objects, err := f.keepFrozen(ctx, t, d)
	if err != nil {
		return nil, err
	}
	stored := map[operands.Ref]*object{}
	for _, o := range flatten(manifestOf(t.today)) {
		stored[f.cluster.idOf(o)] = &o
	}
	trials := parallel.Map(parallelReads, flatten(objects), func(o object) *trial {
		one := f.newTrial(o, fromManifest, t.serverSide())
		if one.stored = stored[one.id]; one.err == nil {
			claim(one.wanted, t.name)
		}
		return one
	})
	trials = append(trials, parallel.Map(parallelReads, flatten(d.crds), func(o object) *trial { return f.newTrial(o, fromCRDFolder, true) })...)
	hooks, err := parse(d.running, t.name.Namespace)
	for _, o := range hooks {
		one := f.newTrial(o, fromHook, t.serverSide())
		one.fresh = one.fresh || deletedFirst(o)
		trials = append(trials, one)
	}
	return trials, err
}

func (f *forecast) newTrial(o object, from origin, serverSide bool) *trial {
	one := &trial{id: f.cluster.idOf(o), origin: from, serverSide: serverSide}
	one.fresh = f.ahead[one.id].replaces()
	if one.wanted, one.err = o.decode(one.id); one.err != nil {
		one.wanted = &unstructured.Unstructured{}
	}
	return one
}

// claim adds the marks by which Helm knows a release's objects.
func claim(o metav1.Object, name Name) {
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{managedByLabel: "Helm"}))
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{releaseNameMark: name.Name, releaseNamespaceMark: name.Namespace}))
}

// leftOut is true for a CRD that Ensure leaves alone, and for an object in the way, which another check names.
func (f *forecast) leftOut(ctx context.Context, t *tracked, one *trial) bool {
	switch {
	case one.live == nil:
		return false
	case f.leavesCRD(ctx, t, one):
		return true
	case one.origin != fromManifest || one.stored != nil || ownerOf(one.live) == t.name:
		return false
	}
	live := objectNamed(one.live.GroupVersionKind(), one.id.Namespace, one.id.Name)
	live.Labels, live.Annotations = one.live.GetLabels(), one.live.GetAnnotations()
	abandoned, _ := f.cluster.abandoned(ctx, live) // That check has met the same error.
	return !abandoned
}

func (r *rehearsal) try(ctx context.Context, c *cluster, t *trial) (pod podTrial) {
	if t.err != nil {
		return pod
	}
	t.err = r.unlessStalled(t.id.GroupKind, t.id.Namespace, func() error {
		c.send(ctx, t)
		return t.err
	})
	if t.err == nil || t.isImmutable(t.err) {
		pod.err = r.unlessStalled(schema.GroupKind{Kind: "Pod"}, t.id.Namespace+"/"+t.id.Kind, func() error {
			pod = c.tryPod(ctx, t)
			return pod.err
		})
	}
	return pod
}

func (r *rehearsal) unlessStalled(kind schema.GroupKind, scope string, request func() error) error {
	key := kind.String() + "/" + scope
	if known, is := r.stalled.Load(key); is {
		return known.(error)
	}
	err := request()
	if says(err, deadWebhook) {
		r.stalled.Store(key, err)
	}
	return err
}

func (r *rehearsal) collect(t *trial, pod *podTrial, earlier plannedAction) {
	if t.err != nil {
		r.refused = append(r.refused, refusal{trial: t, err: t.err, earlier: earlier})
	}
	for _, err := range append(pod.absent, pod.err) {
		if err != nil {
			r.refused = append(r.refused, refusal{trial: t, err: err, pod: pod})
		}
	}
}

// isImmutable is true if the error is about the change, and the same object could be created anew.
func (t *trial) isImmutable(err error) bool {
	return t.live != nil && isInvalid(err) && immutable.MatchString(withoutValues(subject.ReplaceAllString(err.Error(), "")))
}

// changes reports whether the trial alters more of an object than the metadata that every new chart alters.
func (t *trial) changes() bool {
	return t.result == nil || !reflect.DeepEqual(substance(t.live), substance(t.result))
}

// substance includes the labels of a namespace, by which admission goes.
func substance(o *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(o.Object)
	delete(fields, "metadata")
	delete(fields, "status")
	if o.GetKind() == namespaceKind {
		marks := o.GetLabels()
		delete(marks, "helm.sh/chart")
		delete(marks, "app.kubernetes.io/version")
		fields["labels"] = marks
	}
	return fields
}

// serverSide reports how Helm applies the next revision, which is as it did the last.
func (h history) serverSide() bool {
	return h.last() == nil || h.last().ApplyMethod == string(release.ApplyMethodServerSideApply)
}
