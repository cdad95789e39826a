package operands

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

const (
	// After this many objects of a kind have been read one by one, the rest come in a list.
	singleReads = 50
	// maxOwners ends a circle of owners.
	maxOwners = 12
)

// link is the little that is kept of an object.
type link struct {
	Ref
	// owner is zero at the top. It has the object's namespace, whether or not its kind has any.
	owner Ref
	// helm is the release that the object's annotations name. gitOps is true if it has the marks of Flux or Argo CD.
	helm   types.NamespacedName
	gitOps bool
	// spec is its UID and generation. It is empty for an object that is gone, or going.
	spec string
}

func linkOf(kind schema.GroupKind, o *metav1.ObjectMeta) link {
	spec := ""
	if o.DeletionTimestamp == nil {
		spec = fmt.Sprintf("%s/%d", o.UID, o.Generation)
	}
	return link{
		Ref: Ref{kind, o.Namespace, o.Name}, spec: spec, owner: OwnerOf(o), gitOps: hasGitOpsKey(o.Labels) || hasGitOpsKey(o.Annotations),
		helm: types.NamespacedName{Namespace: o.Annotations["meta.helm.sh/release-namespace"], Name: o.Annotations["meta.helm.sh/release-name"]},
	}
}

func hasGitOpsKey(marks map[string]string) bool {
	for key := range marks {
		if strings.HasPrefix(key, "argocd.argoproj.io/") || strings.Contains(key, ".toolkit.fluxcd.io/") {
			return true
		}
	}
	return false
}

// OwnerOf is zero for an object without an owner, and prefers the controller. It steps over a Deployment's ReplicaSet, of which a cluster has very many.
func OwnerOf(o *metav1.ObjectMeta) Ref {
	if len(o.OwnerReferences) == 0 {
		return Ref{}
	}
	owner := &o.OwnerReferences[0]
	if controller := metav1.GetControllerOfNoCopy(o); controller != nil {
		owner = controller
	}
	ref := Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), o.Namespace, owner.Name}
	if name, is := strings.CutSuffix(ref.Name, "-"+o.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); is && ref.GroupKind == ReplicaSet {
		return Ref{Deployment, o.Namespace, name}
	}
	return ref
}

// owners reads the metadata of owners, each once.
type owners struct {
	client client.Client
	kinds  map[schema.GroupKind]*ownerKind
}

type ownerKind struct {
	// mapping is nil for a kind that the cluster does not serve.
	mapping *meta.RESTMapping
	known   map[Ref]link
	listed  bool
}

func (o *owners) kind(kind schema.GroupKind) (*ownerKind, error) {
	if o.kinds[kind] == nil {
		mapping, err := o.client.RESTMapper().RESTMapping(kind)
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		o.kinds[kind] = &ownerKind{mapping: mapping, known: map[Ref]link{}, listed: mapping == nil}
	}
	return o.kinds[kind], nil
}

// chain returns an object and its owners, upwards.
func (o *owners) chain(ctx context.Context, first link) ([]link, error) {
	chain := []link{first}
	for next := first.owner; next.Name != "" && len(chain) <= maxOwners; next = chain[len(chain)-1].owner {
		found, err := o.read(ctx, next)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", next, err)
		}
		chain = append(chain, found)
	}
	return chain, nil
}

// read returns a link without an owner for an object that is gone.
func (o *owners) read(ctx context.Context, ref Ref) (link, error) {
	k, err := o.kind(ref.GroupKind)
	if err != nil {
		return link{}, err
	}
	if k.mapping != nil && k.mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	}
	switch _, known := k.known[ref]; {
	case known, k.listed:
	case len(k.known) >= singleReads:
		err = o.list(ctx, k)
	default:
		err = o.get(ctx, k, ref)
	}
	if err != nil && !Unserved(ref.GroupKind, err) {
		return link{}, err
	}
	if _, known := k.known[ref]; !known {
		k.known[ref] = link{Ref: ref}
	}
	return k.known[ref], nil
}

// Unserved reports whether an error means that there is nothing to read.
// That includes a custom resource whose conversion webhook is down. That must not bar the upgrade that fixes it.
func Unserved(kind schema.GroupKind, err error) bool {
	return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || Custom(kind) && (apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err))
}

func (o *owners) get(ctx context.Context, k *ownerKind, ref Ref) error {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(k.mapping.GroupVersionKind)
	err := o.client.Get(ctx, ref.Key(), object)
	if err == nil {
		k.known[ref] = linkOf(ref.GroupKind, &object.ObjectMeta)
	}
	return err
}

func (o *owners) list(ctx context.Context, k *ownerKind) error {
	kind := k.mapping.GroupVersionKind
	err := eachMetadata(ctx, o.client, kind, func(object *metav1.ObjectMeta) error {
		found := linkOf(kind.GroupKind(), object)
		k.known[found.Ref] = found
		return nil
	})
	k.listed = err == nil || Unserved(kind.GroupKind(), err)
	return err
}

func eachMetadata(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, visit func(*metav1.ObjectMeta) error, options ...client.ListOption) error {
	empty := &metav1.PartialObjectMetadataList{}
	empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return kubeclient.Each(ctx, c, empty, func(object *metav1.PartialObjectMetadata) error { return visit(&object.ObjectMeta) }, options...)
}

// OptedOut reports whether any of these annotations, of a pod, a pod template or a workload, turns the wait off.
func OptedOut(annotations ...map[string]string) bool {
	for _, a := range annotations {
		// YAML reads a bare off as false, which some tools then write as text.
		if setting := strings.ToLower(strings.TrimSpace(a[v1.WaitAnnotation])); setting == v1.WaitOff || setting == "false" {
			return true
		}
	}
	return false
}
