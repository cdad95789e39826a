package health

import (
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// snapshot is what several checks need, each part with the error of reading it. It does not change once the checks run.
type snapshot struct {
	Input
	server server

	nodes    []*corev1.Node
	nodesErr error
	// down holds the names of the nodes that are not Ready.
	down       map[string]bool
	cluster    *kubeadm.Cluster
	clusterErr error

	// operations is by the name of the node.
	operations    map[string]v1.ShturvalNodeOperation
	operationsErr error

	channel    v1.ShturvalUpdateChannel
	channelErr error

	platform platform
}

func (s *snapshot) observe(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { s.observeNodes(ctx) })
	group.Go(func() { s.observeOperations(ctx) })
	group.Go(func() {
		s.channelErr = s.Client.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}, &s.channel)
	})
	group.Go(func() { s.platform = observePlatform(ctx, s.Input) })
	group.Wait()
}

func (s *snapshot) observeNodes(ctx context.Context) {
	s.nodes, s.nodesErr = kubeadm.NodeObjects(ctx, s.Client)
	slices.SortFunc(s.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	s.down = map[string]bool{}
	for _, node := range s.nodes {
		s.down[node.Name] = readyCondition(node).Status != corev1.ConditionTrue
	}
	if s.clusterErr = s.nodesErr; s.nodesErr == nil {
		s.cluster, s.clusterErr = kubeadm.ObserveControlPlanes(ctx, s.Client)
	}
}

func (s *snapshot) observeOperations(ctx context.Context) {
	s.operations = map[string]v1.ShturvalNodeOperation{}
	err := kubeclient.Each(ctx, s.Client, &v1.ShturvalNodeOperationList{}, func(op *v1.ShturvalNodeOperation) error {
		s.operations[op.Spec.NodeName] = *op
		return nil
	}, client.InNamespace(v1.Namespace))
	if !absent(err) {
		s.operationsErr = err
	}
}

// absent also holds where the updater's CRDs are not installed.
func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
