package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const claimKind, volumeKind = "PersistentVolumeClaim", "PersistentVolume"

func holdsData(kind string) bool {
	return slices.ContainsFunc(dataKinds, func(data schema.GroupVersionKind) bool { return data.Kind == kind })
}

func hasKeepPolicy(o object) bool { return o.Annotations[kube.ResourcePolicyAnno] == kube.KeepPolicy }

// survivor is an object that outlasts a deletion.
type survivor struct {
	id operands.Ref
	// why continues "stays, ".
	why string
	// anchor is set for one that the garbage collector would take along with its owner.
	anchor *object
	// retain is true for a claim that an operator may delete all the same, once its custom resource goes.
	retain bool
}

type survivors []survivor

func (list survivors) has(id operands.Ref) bool {
	return slices.ContainsFunc(list, func(s survivor) bool { return s.id == id })
}

// spare decides what stays of the objects that Helm is about to delete, and of what they own. It changes nothing.
// although tells why Helm would delete them.
func (c *cluster) spare(ctx context.Context, name Name, doomed []object, although string) (stay survivors, err error) {
	existing, err := c.existing(ctx, doomed)
	if err != nil {
		return nil, err
	}
	var going []object
	for _, o := range existing {
		switch id, other := c.idOf(o), ownerOf(&o); {
		case stay.has(id):
		case other.Name != "" && other != name:
			stay = append(stay, survivor{id: id, why: "as it now belongs to Helm release " + other.String()})
		case holdsData(o.Kind):
			if o.DeletionTimestamp == nil {
				stay = append(stay, survivor{id: id, why: "although " + although})
			}
		case hasKeepPolicy(o) && !isHook(o):
			stay = append(stay, survivor{id: id, why: "as its annotation " + kube.ResourcePolicyAnno + " asks"})
		default:
			going = append(going, o)
		}
	}
	held, err := c.holdings(ctx, going)
	stay = c.withHoldings(stay, held)
	// A topic, a bucket or a cloud's database has no claim to show for it.
	for _, o := range going {
		if finalizer := finalizerOf(o.GroupVersionKind().GroupKind(), &o.ObjectMeta); finalizer != "" && !isHook(o) && !stay.has(c.idOf(o)) {
			stay = append(stay, survivor{id: c.idOf(o), why: fmt.Sprintf("as the finalizer %s may delete what it stands for; delete it yourself once that is not needed", finalizer)})
		}
	}
	return stay, err
}

func (c *cluster) withHoldings(stay survivors, held []holding) survivors {
	for _, h := range held {
		if from := c.idOf(*h.from); h.finalizer != "" && h.Kind == claimKind && !stay.has(from) {
			stay = append(stay, survivor{id: from, why: fmt.Sprintf("as the finalizer %s may delete its volumes; delete it yourself once their data is not needed", h.finalizer)})
		}
	}
	for _, h := range held {
		from := c.idOf(*h.from)
		s := survivor{id: c.idOf(h.object), why: "although " + from.String() + " goes"}
		if stay.has(from) {
			s.why = "with " + from.String()
		} else if s.retain = isCustom(*h.from) && h.Kind == claimKind; s.retain {
			s.why += ", and its volume is set to Retain"
		}
		if h.owned {
			s.anchor = &h.object
		}
		stay = append(slices.DeleteFunc(stay, func(other survivor) bool { return other.id == s.id }), s)
	}
	return stay
}

// spareScaledDown finds the claims that a StatefulSet would delete as it shrinks to the wanted size. live may be nil.
func (c *cluster) spareScaledDown(ctx context.Context, id operands.Ref, wanted, live *unstructured.Unstructured) (stay survivors, err error) {
	if id.GroupKind != statefulSetGVK.GroupKind() {
		return nil, nil
	}
	set, err := typed[appsv1.StatefulSet](wanted)
	if err != nil {
		return nil, nil //nolint:nilerr // The API server says what is wrong with it.
	}
	if !deletesWhenScaled(wanted) && !deletesWhenScaled(live) {
		return nil, nil
	}
	if _, sets := countAt(wanted, replicasPath); !sets && live != nil {
		count, _ := countAt(live, replicasPath)
		set.Spec.Replicas = ptr.To(int32(count))
	}
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	end := first + int(ptr.Deref(set.Spec.Replicas, 1))
	claims, err := c.listMetadata(ctx, claimGVK, id.Namespace)
	if err != nil {
		return nil, unreadError{fmt.Errorf("look for the claims of %s: %w", id, err)}
	}
	for _, o := range slices.DeleteFunc(claims, isPassing) {
		if stem, ordinal := cutOrdinal(o.Name); slices.Contains(claimStems(set), stem) && (ordinal < first || ordinal >= end) && !isAnchored(o) {
			stay = append(stay, survivor{id: c.idOf(o), why: "although the chart scales " + id.String() + " down", anchor: &o})
		}
	}
	return stay, nil
}

func deletesWhenScaled(set *unstructured.Unstructured) bool {
	if set == nil {
		return false
	}
	policy, _, _ := unstructured.NestedString(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	return policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

func isAnchored(o object) bool {
	return slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Kind == namespaceKind && ref.Name == metav1.NamespaceSystem
	})
}

// secure makes the survivors outlast what is about to be deleted.
func (s *session) secure(ctx context.Context, stay survivors) error {
	for _, one := range stay {
		var err error
		if one.anchor != nil && !isAnchored(*one.anchor) {
			err = s.anchor(ctx, *one.anchor)
		}
		if one.retain && err == nil {
			err = s.retainVolume(ctx, one.id.Key())
		}
		if err != nil {
			return fmt.Errorf("keep %s: %w", one.id, err)
		}
	}
	return nil
}

// anchor gives an object one more owner, which cannot be deleted. The garbage collector takes only what has lost
// all its owners. Taking the other reference away would not do, as its controller puts that back.
func (s *session) anchor(ctx context.Context, o object) error {
	var system corev1.Namespace
	if err := s.Kube.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		OwnerReferences: []metav1.OwnerReference{{APIVersion: namespaceGVK.Version, Kind: namespaceKind, Name: system.Name, UID: system.UID}},
	}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(s.Kube.Patch(ctx, o.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch), client.FieldOwner(v1.Name)))
}

func (s *session) retainVolume(ctx context.Context, key client.ObjectKey) error {
	var claim corev1.PersistentVolumeClaim
	if err := s.Kube.Get(ctx, key, &claim); err != nil || claim.Spec.VolumeName == "" {
		return client.IgnoreNotFound(err)
	}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
	patch := client.MergeFrom(volume.DeepCopy())
	volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return client.IgnoreNotFound(s.Kube.Patch(ctx, volume, patch, client.FieldOwner(v1.Name)))
}

// spareHooks decides about the hooks that Helm would delete, before it creates them again or after they have run.
// It passes over the kinds that own no data in practice, as a chart may have dozens of hooks.
func (c *cluster) spareHooks(ctx context.Context, name Name, hooks []object) (survivors, error) {
	doomed := slices.DeleteFunc(slices.Clone(hooks), func(o object) bool {
		return o.Kind == crdKind || !holdsData(o.Kind) && !isCustom(o) && o.Kind != statefulSetGVK.Kind
	})
	return c.spare(ctx, name, doomed, "it is a hook, which Helm would delete")
}

// without returns the objects that are not among others.
func (c *cluster) without(objects, others []object) []object {
	left := c.idsOf(others)
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return left.Has(c.idOf(o)) })
}
