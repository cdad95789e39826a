package helm

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const noLongerRendered = "the chart no longer renders it"

// keeper keeps one revision from destroying data, and from undoing what others have set. Helm calls it twice:
// as the post-renderer, and after the hooks, just before it applies the manifest. A retry decides anew, but for the counts that a hook has changed.
type keeper struct {
	// ctx is the caller's, as Helm hands none on.
	ctx     context.Context
	session *session
	wanted  Wanted

	cluster *cluster
	scaler  *scaler
	// beforeHooks holds the sizes as they were before any hook could scale or delete a workload.
	beforeHooks map[operands.Ref][]size
	hooksScale  bool
	// unsent are the release's own CRDs that stay in its manifest, and are not applied.
	unsent sets.Set[operands.Ref]
	// notes name the CRDs that it has left.
	notes []string
}

// Run gets the manifest and the hooks in one call. It pins images, takes out what Helm must not touch at all,
// and takes over what other releases have left.
func (k *keeper) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	text, err := k.session.pin(k.ctx, manifests.String(), k.wanted.pinImages())
	if err != nil {
		return nil, err
	}
	objects, err := parse(text, k.session.name.Namespace)
	if err != nil {
		return nil, err
	}
	if k.cluster, err = discover(k.ctx, k.session.Config); err != nil {
		return nil, err
	}
	omitted, err := k.prepare(flatten(objects))
	return bytes.NewBufferString(omit(text, objects, omitted)), err
}

func (k *keeper) prepare(objects []object) (omitted []object, err error) {
	s, manifest := k.session, slices.DeleteFunc(slices.Clone(objects), isHook)
	before, after := s.hookEvents()
	hooks := slices.Concat(hooksAt(before, objects), k.cluster.without(hooksAt(after, objects), hooksAt(before, objects)))
	if omitted, err = k.leaveCRDs(slices.Concat(manifest, hooks)); err != nil {
		return nil, err
	}
	if err := s.takeOver(k.ctx, k.cluster, k.cluster.without(manifest, omitted)); err != nil {
		return nil, err
	}
	if err := k.noteSizes(manifest, hooksAt(before, objects)); err != nil {
		return nil, err
	}
	stay, err := k.cluster.spareHooks(k.ctx, s.name, hooks)
	if err != nil {
		return nil, err
	}
	spared := slices.DeleteFunc(hooks, func(o object) bool { return !stay.has(k.cluster.idOf(o)) })
	return append(omitted, spared...), s.secure(k.ctx, stay)
}

// leaveCRDs judges the CRDs among the templates as those of the crds folder. It returns those that Helm would refuse to adopt.
func (k *keeper) leaveCRDs(objects []object) (omitted []object, err error) {
	k.unsent = sets.New[operands.Ref]()
	for _, o := range objects {
		live, why, err := k.session.leavesCRD(k.ctx, k.cluster, o)
		switch {
		case err != nil:
			return nil, fmt.Errorf("read %s %s: %w", o.Kind, o.Name, err)
		case why == "":
			continue
		case ownerOf(live) == k.session.name && !isHook(o):
			k.unsent.Insert(k.cluster.idOf(o))
		default:
			omitted = append(omitted, o)
		}
		k.notes = append(k.notes, leftCRD(o, why))
	}
	return omitted, nil
}

func (k *keeper) noteSizes(manifest, hooks []object) error {
	k.scaler, k.hooksScale, k.beforeHooks = newScaler(k.cluster, k.session.history, hooks, k.wanted), mayScale(hooks), map[operands.Ref][]size{}
	for _, o := range manifest {
		id := k.cluster.idOf(o)
		if len(hooks) == 0 || !hasSize(id.GroupKind) {
			continue
		}
		wanted, err := o.decode(id)
		if err != nil {
			return err
		}
		live, sizes, err := k.sizes(id, wanted)
		if err != nil {
			return err
		}
		k.beforeHooks[id] = k.session.attempt.keepCounts(id, live, sizes)
	}
	if a := k.session.attempt; a != nil && len(a.Counts) > 0 {
		return k.session.save(k.ctx, a)
	}
	return nil
}

func (k *keeper) sizes(id operands.Ref, wanted *unstructured.Unstructured) (live *unstructured.Unstructured, sizes []size, err error) {
	if id.Name == "" {
		return nil, nil, nil
	}
	live, err = readObject(k.ctx, k.cluster.reader, wanted.GroupVersionKind(), id.Key())
	if err != nil && !operands.Unserved(id.GroupKind, err) {
		return nil, nil, fmt.Errorf("read %s: %w", id, err)
	}
	sizes, err = k.scaler.kept(k.ctx, id, wanted, live)
	return live, sizes, err
}

// narrow returns what Helm may compare, apply and delete. It writes the sizes that stay into the targets.
func (k *keeper) narrow(originals, targets kube.ResourceList) (_, _ kube.ResourceList, err error) {
	var dropped []object
	for _, info := range originals.Difference(targets) {
		dropped = append(dropped, objectOfInfo(info))
	}
	stay, err := k.cluster.spare(k.ctx, k.session.name, dropped, noLongerRendered)
	if err != nil {
		return nil, nil, err
	}
	originals = originals.Filter(func(info *resource.Info) bool {
		id := k.cluster.idOf(objectOfInfo(info))
		return !k.unsent.Has(id) && (targets.Contains(info) || !stay.has(id) && !holdsData(id.Kind))
	})
	targets = targets.Filter(func(info *resource.Info) bool { return !k.unsent.Has(k.cluster.idOf(objectOfInfo(info))) })
	for _, info := range targets {
		more, err := k.resize(info)
		if err != nil {
			return nil, nil, err
		}
		stay = append(stay, more...)
	}
	return originals, targets, k.session.secure(k.ctx, stay)
}

func (k *keeper) resize(target *resource.Info) (survivors, error) {
	id := k.cluster.idOf(objectOfInfo(target))
	wanted, is := target.Object.(*unstructured.Unstructured)
	if !is || !hasSize(id.GroupKind) {
		return nil, nil
	}
	live, sizes, err := k.sizes(id, wanted)
	if err != nil {
		return nil, err
	}
	if live == nil || k.hooksScale {
		sizes = k.beforeHooks[id]
	}
	resize(wanted, sizes)
	return k.cluster.spareScaledDown(k.ctx, id, wanted, live)
}

func objectOfInfo(info *resource.Info) object {
	return objectNamed(info.Mapping.GroupVersionKind, info.Namespace, info.Name)
}
