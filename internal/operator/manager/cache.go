package manager

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// cached has the kinds of Manager.Cache, besides the Nodes.
var cached = []client.Object{
	&v1.ShturvalUpdate{}, &v1.ShturvalUpdateChannel{}, &v1.ShturvalUpdateSchedule{}, &v1.ShturvalNodePool{}, &v1.ShturvalNodeOperation{},
	&corev1.ConfigMap{}, &corev1.Pod{},
}

func cacheOptions() (cache.Options, error) {
	named := func(name string) cache.Config {
		return cache.Config{FieldSelector: fields.OneTermEqualSelector("metadata.name", name)}
	}
	nodePods, err := labels.Parse(nodepod.ActionLabel)
	return cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultNamespaces:           map[string]cache.Config{v1.Namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&v1.ShturvalNodeOperation{}: {Transform: cache.TransformStripManagedFields()},
			&corev1.Node{}:              {Transform: trimNode},
			&corev1.ConfigMap{}:         {Namespaces: map[string]cache.Config{v1.Namespace: named(record.Name), metav1.NamespaceSystem: named(kubeadm.ConfigName)}},
			&corev1.Pod{}: {Namespaces: map[string]cache.Config{
				v1.Namespace:           {LabelSelector: nodePods, Transform: trimPod},
				metav1.NamespaceSystem: {LabelSelector: kubeadm.StaticPodLabels.AsSelector()},
			}},
		},
	}, err
}

func newNodeLister(ctx context.Context, m ctrl.Manager) (*kubeadm.NodeLister, error) {
	informer, err := m.GetCache().GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return nil, err
	}
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return nil, fmt.Errorf("the informer is a %T, which has no store", informer)
	}
	return kubeadm.NewNodeLister(shared)
}

func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		kubeadm.Trim(node)
	}
	return object, nil
}

// trimPod keeps what nodepod.StateOf reads, as there is a staging pod for every node.
func trimPod(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields, pod.Spec, pod.Status.Conditions = nil, corev1.PodSpec{}, nil
	}
	return object, nil
}
