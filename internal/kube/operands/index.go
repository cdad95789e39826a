package operands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Link says how a release causes a pod. A lower one is stronger.
type Link int

const (
	// Own pods are those of a workload or a hook of the release.
	Own Link = iota
	// Made pods are an operator's work for an object of the release.
	Made
	// Operated pods belong to anybody's custom resource, of a kind that the release operates.
	Operated
	// Beside the release, in a namespace of its own, run the pods that nobody else claims.
	Beside
)

// Cause is a release that causes a pod.
type Cause struct {
	Release types.NamespacedName
	Link    Link
}

// Index answers for some releases. It remembers what it has read, and so serves one scan of a cluster. It is not safe for concurrent use.
type Index struct {
	releases []Release
	owners
	hosted map[Ref]bool
	// tenants holds the names of all Helm releases, by namespace.
	tenants map[string]sets.Set[string]
}

// NewIndex reads nothing yet. The client must not be cached.
func NewIndex(c client.Client, releases []Release) *Index {
	return &Index{
		releases: releases, owners: owners{c, map[schema.GroupKind]*ownerKind{}},
		hosted: map[Ref]bool{}, tenants: map[string]sets.Set[string]{},
	}
}

// Causes returns the releases that cause a pod, strongest first.
func (x *Index) Causes(ctx context.Context, pod *corev1.Pod) ([]Cause, error) {
	chain, err := x.chain(ctx, linkOf(Pod, &pod.ObjectMeta))
	if err != nil {
		return nil, err
	}
	return x.causes(ctx, chain)
}

// Intent changes when somebody changes what a custom resource is to run. It goes by the highest custom resource among its owners, as an
// operator rewrites the lower ones itself. It is empty if any of them is gone or going, or if the releases would not cause its pods.
func (x *Index) Intent(ctx context.Context, owner Ref) (intent string, err error) {
	chain, err := x.chain(ctx, link{Ref: Ref{GroupKind: Pod, Namespace: owner.Namespace}, owner: owner})
	if err != nil {
		return "", err
	}
	if causes, err := x.causes(ctx, chain); err != nil || len(causes) == 0 {
		return "", err
	}
	for _, l := range chain[1:] {
		if l.spec == "" {
			return "", nil
		}
		if Custom(l.GroupKind) {
			intent = l.spec
		}
	}
	return intent, nil
}

func (x *Index) causes(ctx context.Context, chain []link) ([]Cause, error) {
	var causes []Cause
	for i := range x.releases {
		link, linked, err := x.byOwners(ctx, &x.releases[i], chain)
		if err != nil {
			return nil, err
		}
		if linked {
			causes = append(causes, Cause{x.releases[i].Name, link})
		}
	}
	if len(causes) == 0 {
		return x.byNamespace(ctx, chain)
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(a.Link, b.Link) })
	return causes, nil
}

func (x *Index) byOwners(ctx context.Context, r *Release, chain []link) (_ Link, linked bool, _ error) {
	if i := slices.IndexFunc(chain, func(l link) bool { return r.objects.Has(l.Ref) }); i >= 0 {
		if direct(chain[:i+1]) {
			return Own, true, nil
		}
		return Made, true, nil
	}
	// The highest one is the user's. Those below it are the operator's own work.
	for _, l := range slices.Backward(chain) {
		if k := x.kinds[l.GroupKind]; Custom(l.GroupKind) && k.mapping != nil && r.operates(k.mapping.Resource.GroupResource()) {
			hosted, err := x.isHosted(ctx, l.Ref)
			return Operated, !hosted, err
		}
	}
	return 0, false, nil
}

// direct reports whether Kubernetes' own controllers have made a chain from its top.
func direct(chain []link) bool {
	top := chain[len(chain)-1].GroupKind
	switch len(chain) {
	case 1:
		return true
	case 2:
		return chain[0].GroupKind == Pod && top != Pod && slices.Contains(workloadKinds, top)
	}
	return top == CronJob
}

// byNamespace finds the operators that set no owner on what they make.
func (x *Index) byNamespace(ctx context.Context, chain []link) (causes []Cause, err error) {
	namespace, top := chain[0].Namespace, chain[len(chain)-1]
	if namespace == metav1.NamespaceDefault || strings.HasPrefix(namespace, "kube-") || top.gitOps {
		return nil, nil
	}
	for i := range x.releases {
		r := &x.releases[i]
		if !r.runsIn.Has(namespace) || top.helm.Name != "" && top.helm != r.Name {
			continue
		}
		beside := r.makesPods
		if !beside {
			if beside, err = x.alone(ctx, r.Name, namespace); err != nil {
				return nil, err
			}
		}
		if beside {
			causes = append(causes, Cause{r.Name, Beside})
		}
	}
	if len(causes) > 0 && Custom(top.GroupKind) {
		if hosted, err := x.isHosted(ctx, top.Ref); hosted || err != nil {
			return nil, err
		}
	}
	return causes, nil
}

// alone reports whether a release is at home in a namespace, and no other is.
func (x *Index) alone(ctx context.Context, release types.NamespacedName, namespace string) (bool, error) {
	if release.Namespace != namespace {
		return false, nil
	}
	if x.tenants[namespace] == nil {
		names := sets.New[string]()
		err := eachMetadata(ctx, x.client, corev1.SchemeGroupVersion.WithKind("Secret"), func(secret *metav1.ObjectMeta) error {
			names.Insert(secret.Labels["name"])
			return nil
		}, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm"})
		if err != nil {
			return false, fmt.Errorf("list the Helm releases of %s: %w", namespace, err)
		}
		x.tenants[namespace] = names
	}
	return sets.New(release.Name).IsSuperset(x.tenants[namespace]), nil
}
