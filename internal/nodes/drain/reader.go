package drain

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// reader is one snapshot of the cluster. It lists each kind at most once for a namespace, and only if that is asked for.
type reader struct {
	Drainer
	nodes      func() ([]*corev1.Node, error)
	nodesNamed func() (map[string]*corev1.Node, error)

	mu         sync.Mutex
	namespaces map[string]*namespace
}

type namespace struct {
	replicaSets func() (*appsv1.ReplicaSetList, error)
	deployments func() (*appsv1.DeploymentList, error)
	jobs        func() (*batchv1.JobList, error)
	services    func() (*corev1.ServiceList, error)
	claims      func() (*corev1.PersistentVolumeClaimList, error)
	budgets     func() (*policyv1.PodDisruptionBudgetList, error)
	policies    func() (*networkingv1.NetworkPolicyList, error)

	mu      sync.Mutex
	tallies map[tallyKey]map[string]int
}

func (d Drainer) newReader(ctx context.Context) *reader {
	r := &reader{Drainer: d, namespaces: map[string]*namespace{}, nodes: sync.OnceValues(func() ([]*corev1.Node, error) { return kubeadm.NodeObjects(ctx, d.cache) })}
	r.nodesNamed = sync.OnceValues(func() (map[string]*corev1.Node, error) {
		nodes, err := r.nodes()
		named := make(map[string]*corev1.Node, len(nodes))
		for _, node := range nodes {
			named[node.Name] = node
		}
		return named, err
	})
	return r
}

func lazily[T metav1.ListInterface](ctx context.Context, list func(context.Context, metav1.ListOptions) (T, error)) func() (T, error) {
	return sync.OnceValues(func() (T, error) { return list(ctx, metav1.ListOptions{}) })
}

func (r *reader) in(ctx context.Context, name string) *namespace {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.client; r.namespaces[name] == nil {
		r.namespaces[name] = &namespace{
			replicaSets: lazily(ctx, c.AppsV1().ReplicaSets(name).List),
			deployments: lazily(ctx, c.AppsV1().Deployments(name).List),
			jobs:        lazily(ctx, c.BatchV1().Jobs(name).List),
			services:    lazily(ctx, c.CoreV1().Services(name).List),
			claims:      lazily(ctx, c.CoreV1().PersistentVolumeClaims(name).List),
			budgets:     lazily(ctx, c.PolicyV1().PodDisruptionBudgets(name).List),
			policies:    lazily(ctx, c.NetworkingV1().NetworkPolicies(name).List),
			tallies:     map[tallyKey]map[string]int{},
		}
	}
	return r.namespaces[name]
}

// lineage is what a pod belongs to, or belonged to until it was isolated. Each is nil if it is gone or going.
type lineage struct {
	set        *appsv1.ReplicaSet
	deployment *appsv1.Deployment
	// sets holds all ReplicaSets of the namespace.
	sets []appsv1.ReplicaSet
}

func (r *reader) lineageOf(ctx context.Context, pod *corev1.Pod) (l lineage, err error) {
	mark, isolated := markOf(pod)
	if owner := metav1.GetControllerOf(pod); !isolated && (owner == nil || owner.Kind != "ReplicaSet") {
		return l, nil
	} else if !isolated {
		mark.ReplicaSet = owner.UID
	}
	ns := r.in(ctx, pod.Namespace)
	sets, err := ns.replicaSets()
	if err != nil {
		return l, fmt.Errorf("list ReplicaSets: %w", err)
	}
	deployments, err := ns.deployments()
	if err != nil {
		return l, fmt.Errorf("list Deployments: %w", err)
	}
	if l.sets, l.set = sets.Items, living(sets.Items, mark.ReplicaSet); l.set != nil {
		mark.Deployment = controllerUID(l.set)
	}
	l.deployment = living(deployments.Items, mark.Deployment)
	return l, nil
}

func living[T appsv1.ReplicaSet | appsv1.Deployment | batchv1.Job, P interface {
	*T
	metav1.Object
}](items []T, uid types.UID) P {
	for i := range items {
		if object := P(&items[i]); object.GetUID() == uid && object.GetDeletionTimestamp() == nil {
			return object
		}
	}
	return nil
}

func controllerUID(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

// ownSets returns the Deployment's ReplicaSets.
func (l lineage) ownSets() []appsv1.ReplicaSet {
	return slices.DeleteFunc(slices.Clone(l.sets), func(set appsv1.ReplicaSet) bool { return controllerUID(&set) != l.deployment.UID })
}

// workload names what a user knows the pod by.
func (l lineage) workload(pod *corev1.Pod) string {
	kind, name := "Pod", pod.Name
	if l.deployment != nil {
		kind, name = "Deployment", l.deployment.Name
	} else if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	return kind + " " + pod.Namespace + "/" + name
}
