package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

var (
	claimGVK       = corev1.SchemeGroupVersion.WithKind(claimKind)
	crdGVK         = apiextensionsv1.SchemeGroupVersion.WithKind(crdKind)
	namespaceGVK   = corev1.SchemeGroupVersion.WithKind(namespaceKind)
	statefulSetGVK = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	// dataKinds hold data, and claims come first. A Namespace would take its volumes with it.
	dataKinds = []schema.GroupVersionKind{claimGVK, corev1.SchemeGroupVersion.WithKind(volumeKind), crdGVK, namespaceGVK}
)

// holding is an object with data that descends from one that is to be deleted.
type holding struct {
	object
	descent
	// owned is false for a claim that the garbage collector would leave.
	owned bool
}

// descent is where a chain of owners leads.
type descent struct {
	from *object
	// finalizer is that of a custom resource on the way, if any.
	finalizer string
}

// lineage follows owner references upwards, in one namespace or, without one, in the whole cluster.
type lineage struct {
	cluster   *cluster
	namespace string
	going     []object
	// owners has one list for each kind that was met. That of a kind that cannot be read is nil.
	owners map[schema.GroupKind]map[types.UID]*metav1.ObjectMeta
}

// holdings finds the data that descends from objects with live metadata, through any chain of owners.
func (c *cluster) holdings(ctx context.Context, going []object) (found []holding, err error) {
	namespaces := sets.New[string]()
	for _, o := range going {
		namespaces.Insert(o.Namespace)
	}
	if namespaces.Has(metav1.NamespaceAll) {
		namespaces = sets.New(metav1.NamespaceAll)
	}
	for _, namespace := range sets.List(namespaces) {
		l := lineage{c, namespace, going, map[schema.GroupKind]map[types.UID]*metav1.ObjectMeta{}}
		more, err := l.holdings(ctx)
		if err != nil {
			return nil, unreadError{fmt.Errorf("look for the data of what is to be deleted: %w", err)}
		}
		found = append(found, more...)
	}
	return found, nil
}

func (l lineage) holdings(ctx context.Context) (found []holding, err error) {
	kinds := dataKinds
	if l.namespace != metav1.NamespaceAll {
		kinds = kinds[:1] // What is in a namespace owns nothing outside it.
	}
	makers, err := l.claimMakers(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		candidates, err := l.cluster.listMetadata(ctx, kind, l.namespace)
		if err != nil {
			return nil, err
		}
		for _, o := range slices.DeleteFunc(candidates, isPassing) {
			h, err := l.holding(ctx, o, makers)
			if err != nil {
				return nil, err
			}
			if h.from != nil {
				found = append(found, h)
			}
		}
	}
	return found, nil
}

// holding has no descent if the object has nothing to do with those that go.
func (l lineage) holding(ctx context.Context, o object, makers map[types.NamespacedName]claimMaker) (h holding, err error) {
	h = holding{object: o, owned: true}
	if h.descent, err = l.descent(ctx, o.OwnerReferences, sets.New[types.UID]()); err != nil || h.from != nil || o.Kind != claimKind {
		return h, err
	}
	stem, _ := cutOrdinal(o.Name)
	maker, made := makers[types.NamespacedName{Namespace: o.Namespace, Name: stem}]
	// The StatefulSet's controller may be about to add its reference.
	h.owned = maker.deletes
	if made {
		h.descent, err = l.descent(ctx, []metav1.OwnerReference{maker.OwnerReference}, sets.New[types.UID]())
	}
	if h.from == nil && !maker.accounted && !isAccounted(&o.ObjectMeta) {
		h.descent = l.labelledBy(o)
	}
	return h, err
}

// isAccounted reports whether an object says where it comes from.
func isAccounted(o *metav1.ObjectMeta) bool {
	return len(o.OwnerReferences) > 0 || o.Labels[managedByLabel] == "Helm"
}

// labelledBy finds the custom resource of an operator that sets no owner references, and knows its claims by a label with that name.
func (l lineage) labelledBy(claim object) descent {
	for i, o := range l.going {
		if isCustom(o) && o.Namespace == claim.Namespace && slices.Contains(slices.Collect(maps.Values(claim.Labels)), o.Name) {
			return descent{&l.going[i], finalizerOf(o.GroupVersionKind().GroupKind(), &o.ObjectMeta)}
		}
	}
	return descent{}
}

// isPassing is true of what is being deleted already, and of the claim of a pod's ephemeral volume.
func isPassing(o object) bool {
	pod := metav1.GetControllerOfNoCopy(&o)
	return o.DeletionTimestamp != nil || pod != nil && pod.Kind == "Pod" && strings.HasPrefix(o.Name, pod.Name+"-")
}

// claimMaker is a StatefulSet. deletes is true if its claims are to go with it.
type claimMaker struct {
	metav1.OwnerReference
	deletes, accounted bool
}

// claimMakers goes by the names of the claims, less their ordinals.
func (l lineage) claimMakers(ctx context.Context) (map[types.NamespacedName]claimMaker, error) {
	makers := map[types.NamespacedName]claimMaker{}
	err := kubeclient.Each(ctx, l.cluster.reader, &appsv1.StatefulSetList{}, func(set *appsv1.StatefulSet) error {
		policy := set.Spec.PersistentVolumeClaimRetentionPolicy
		for _, stem := range claimStems(set) {
			makers[types.NamespacedName{Namespace: set.Namespace, Name: stem}] = claimMaker{
				*metav1.NewControllerRef(set, statefulSetGVK), policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
				isAccounted(&set.ObjectMeta),
			}
		}
		return nil
	}, client.InNamespace(l.namespace))
	return makers, err
}

func claimStems(set *appsv1.StatefulSet) (stems []string) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		stems = append(stems, template.Name+"-"+set.Name)
	}
	return stems
}

// cutOrdinal returns no stem for a name without an ordinal.
func cutOrdinal(name string) (stem string, ordinal int) {
	dash := strings.LastIndex(name, "-")
	ordinal, err := strconv.Atoi(name[dash+1:])
	if dash < 0 || err != nil {
		return "", 0
	}
	return name[:dash], ordinal
}

// descent returns the zero value if no owner leads to an object that goes.
func (l lineage) descent(ctx context.Context, owners []metav1.OwnerReference, seen sets.Set[types.UID]) (descent, error) {
	for _, ref := range owners {
		if seen.Has(ref.UID) {
			continue
		}
		seen.Insert(ref.UID)
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		if i := slices.IndexFunc(l.going, func(o object) bool { return o.UID == ref.UID }); i >= 0 {
			return descent{&l.going[i], finalizerOf(kind, &l.going[i].ObjectMeta)}, nil
		}
		known, err := l.ofKind(ctx, kind)
		if err != nil {
			return descent{}, err
		}
		// An owner that cannot be read may well belong to a custom resource that goes.
		if i := slices.IndexFunc(l.going, isCustom); known == nil && i >= 0 {
			return descent{from: &l.going[i]}, nil
		}
		if known[ref.UID] == nil {
			continue
		}
		d, err := l.descent(ctx, known[ref.UID].OwnerReferences, seen)
		if d.finalizer == "" {
			d.finalizer = finalizerOf(kind, known[ref.UID])
		}
		if d.from != nil || err != nil {
			return d, err
		}
	}
	return descent{}, nil
}

func isCustom(o object) bool { return !isBuiltIn(o.GroupVersionKind().Group) }

// finalizerOf names a finalizer by which an operator acts on the deletion of its custom resource.
func finalizerOf(kind schema.GroupKind, o *metav1.ObjectMeta) string {
	for _, finalizer := range o.Finalizers {
		if !isBuiltIn(kind.Group) && o.DeletionTimestamp == nil && finalizer != metav1.FinalizerDeleteDependents && finalizer != metav1.FinalizerOrphanDependents {
			return finalizer
		}
	}
	return ""
}

func (l lineage) ofKind(ctx context.Context, kind schema.GroupKind) (map[types.UID]*metav1.ObjectMeta, error) {
	if known, listed := l.owners[kind]; listed {
		return known, nil
	}
	var objects []object
	mapping, err := l.cluster.mapper.RESTMapping(kind)
	if err == nil {
		objects, err = l.cluster.listMetadata(ctx, mapping.GroupVersionKind, l.namespace)
	}
	switch {
	case err == nil, meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		l.owners[kind] = map[types.UID]*metav1.ObjectMeta{}
	case operands.Unserved(kind, err):
		l.owners[kind] = nil
	default:
		return nil, err
	}
	for i, o := range objects {
		l.owners[kind][o.UID] = &objects[i].ObjectMeta
	}
	return l.owners[kind], nil
}

// listMetadata leaves out annotations and managed fields, which are most of the size.
func (c *cluster) listMetadata(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]object, error) {
	var objects []object
	err := kubeclient.Each(ctx, c.reader, metadataOf(kind.GroupVersion().WithKind(kind.Kind+"List")), func(item *metav1.PartialObjectMetadata) error {
		item.Annotations, item.ManagedFields = nil, nil
		item.SetGroupVersionKind(kind)
		objects = append(objects, object{PartialObjectMetadata: *item})
		return nil
	}, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	return objects, nil
}
