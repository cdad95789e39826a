// Package uncovered finds the add-ons that were applied without Helm, and that an update therefore leaves behind.
// An application is no add-on: that takes a place in kube-system, a system priority, the node itself, or permissions in the whole cluster.
package uncovered

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// ofKubeadm go with Kubernetes, whose checks say where they do not.
var ofKubeadm = []operands.Ref{
	{GroupKind: operands.DaemonSet, Namespace: metav1.NamespaceSystem, Name: "kube-proxy"},
	{GroupKind: operands.Deployment, Namespace: metav1.NamespaceSystem, Name: "coredns"},
}

// AddOn is a workload or, with the kind Pod, a static pod under the name that it has in its file.
type AddOn struct {
	operands.Ref
	// Image is that of its first container.
	Image string
}

// AddOns returns what looks like an add-on, is not Helm's, and is not the work of an operator among the releases.
// The client must not be cached.
func AddOns(ctx context.Context, c client.Client, releases []operands.Release) ([]AddOn, error) {
	candidates, err := workloads(ctx, c)
	if err != nil {
		return nil, err
	}
	var found []AddOn
	index := operands.NewIndex(c, releases)
	for _, one := range candidates {
		owner := metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: one.Kind, Name: one.Name}
		causes, err := index.Causes(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: one.Namespace, OwnerReferences: []metav1.OwnerReference{owner}}})
		if err != nil {
			return nil, err
		}
		if len(causes) == 0 {
			found = append(found, one)
		}
	}
	static, err := staticPods(ctx, c)
	return append(found, static...), err
}

func workloads(ctx context.Context, c client.Reader) (found []AddOn, err error) {
	accounts, err := clusterWide(ctx, c)
	if err != nil {
		return nil, err
	}
	visit := func(kind schema.GroupKind, o metav1.ObjectMeta, pod corev1.PodSpec) {
		ref := operands.Ref{GroupKind: kind, Namespace: o.Namespace, Name: o.Name}
		account := types.NamespacedName{Namespace: o.Namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}
		addOn := o.Namespace == metav1.NamespaceSystem || accounts.Has(account) || strings.HasPrefix(pod.PriorityClassName, "system-") || kind == operands.DaemonSet && usesNode(pod)
		if addOn && o.Namespace != v1.Namespace && !metav1.HasAnnotation(o, "meta.helm.sh/release-name") && !slices.Contains(ofKubeadm, ref) {
			found = append(found, AddOn{ref, pod.Containers[0].Image})
		}
	}
	if err := kubeclient.Each(ctx, c, &appsv1.DaemonSetList{}, func(d *appsv1.DaemonSet) error {
		visit(operands.DaemonSet, d.ObjectMeta, d.Spec.Template.Spec)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("list DaemonSets: %w", err)
	}
	// A cluster may have thousands of Deployments, and nearly all are elsewhere.
	namespaces := sets.New(metav1.NamespaceSystem)
	for account := range accounts {
		namespaces.Insert(account.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		if err := cmp.Or(kubeclient.Each(ctx, c, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) error {
			visit(operands.Deployment, d.ObjectMeta, d.Spec.Template.Spec)
			return nil
		}, client.InNamespace(namespace)), kubeclient.Each(ctx, c, &appsv1.StatefulSetList{}, func(s *appsv1.StatefulSet) error {
			visit(operands.StatefulSet, s.ObjectMeta, s.Spec.Template.Spec)
			return nil
		}, client.InNamespace(namespace))); err != nil {
			return nil, fmt.Errorf("list the workloads of %s: %w", namespace, err)
		}
	}
	return found, nil
}

// clusterWide returns the ServiceAccounts that have permissions in every namespace. Applications have auth-delegator, to check tokens.
func clusterWide(ctx context.Context, c client.Reader) (sets.Set[types.NamespacedName], error) {
	accounts := sets.New[types.NamespacedName]()
	err := kubeclient.Each(ctx, c, &rbacv1.ClusterRoleBindingList{}, func(binding *rbacv1.ClusterRoleBinding) error {
		for _, s := range binding.Subjects {
			if s.Kind == rbacv1.ServiceAccountKind && s.Namespace != "" && binding.RoleRef.Name != "system:auth-delegator" {
				accounts.Insert(types.NamespacedName{Namespace: s.Namespace, Name: s.Name})
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list ClusterRoleBindings: %w", err)
	}
	return accounts, nil
}

func usesNode(pod corev1.PodSpec) bool {
	return pod.HostNetwork || pod.HostPID || slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
}

// staticPods finds those beside kubeadm's, such as kube-vip, each once for all nodes.
func staticPods(ctx context.Context, c client.Reader) (found []AddOn, err error) {
	// The API server then leaves out the pods of workloads, of which each node has several.
	selector, err := labels.Parse("!pod-template-hash,!controller-revision-hash,tier!=control-plane")
	if err != nil {
		return nil, err
	}
	err = kubeclient.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		ref := operands.Ref{GroupKind: operands.Pod, Namespace: pod.Namespace, Name: strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)}
		if metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) && !slices.ContainsFunc(found, func(a AddOn) bool { return a.Ref == ref }) {
			found = append(found, AddOn{ref, pod.Spec.Containers[0].Image})
		}
		return nil
	}, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", metav1.NamespaceSystem, err)
	}
	return found, nil
}
