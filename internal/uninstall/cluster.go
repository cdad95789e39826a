package uninstall

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

var theOne = client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}

// ignoreAbsent also passes over a kind whose CRD is gone.
func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func (u *Uninstaller) operations(ctx context.Context) ([]v1.ShturvalNodeOperation, error) {
	var list v1.ShturvalNodeOperationList
	if err := u.client.List(ctx, &list, client.InNamespace(v1.Namespace)); ignoreAbsent(err) != nil {
		return nil, fmt.Errorf("list node operations: %w", err)
	}
	return list.Items, nil
}

func (u *Uninstaller) pods(ctx context.Context, which client.ListOption) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := u.client.List(ctx, &list, client.InNamespace(v1.Namespace), which); err != nil {
		return nil, fmt.Errorf("list the updater's pods: %w", err)
	}
	return list.Items, nil
}

// erase does not wait for a kubelet, which may be dead and would keep the namespace for ever.
func (u *Uninstaller) erase(ctx context.Context, pod *corev1.Pod) error {
	if err := u.client.Delete(ctx, pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

// machines is Cluster API's side. Its fleet is empty if there is none, or if it cannot be seen and Force is set.
type machines struct {
	*clusterapi.Fleet
	api    *clusterapi.API
	unseen error
	// givenUp names the nodes whose machines a cycle or a repair has decided to delete.
	givenUp []string
}

func (u *Uninstaller) machines(ctx context.Context) (m machines, err error) {
	update := &v1.ShturvalUpdate{}
	if err := u.client.Get(ctx, theOne, update); ignoreAbsent(err) != nil {
		return m, fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	nodes, err := kubeadm.Nodes(ctx, u.client)
	if err != nil {
		return m, err
	}
	operations, err := u.operations(ctx)
	if err != nil {
		return m, err
	}
	for _, op := range operations {
		if op.Status.Step.RemovesMachine() && slices.ContainsFunc(nodes, func(n kubeadm.Node) bool { return n.UID == op.Spec.NodeUID }) {
			m.givenUp = append(m.givenUp, op.Name)
		}
	}
	if m.api, m.Fleet, err = clusterapi.Look(ctx, u.config, u.client, update.Spec.ClusterAPI, nodes); err == nil {
		return m, nil
	}
	if m.Fleet = (&clusterapi.Fleet{}); !clusterapi.Unused(err) {
		m.unseen = err
	}
	if m.unseen != nil && !u.Force {
		return m, waiting{fmt.Sprintf("the Machines cannot be seen, and may have hooks: %v", err), "mend that, or leave them as they are with: stm uninstall --force"}
	}
	return m, nil
}

// doomed names the nodes whose machines are going, and which must take no pods.
func (m machines) doomed() map[string]bool {
	doomed := map[string]bool{}
	for _, name := range m.givenUp {
		doomed[name] = m.MachineOf(name) == nil
	}
	for _, machine := range m.Machines {
		if machine.Node != nil && machine.Deleting() {
			doomed[machine.Node.Name] = true
		}
	}
	return doomed
}
