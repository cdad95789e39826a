package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

var singleton = client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}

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

// machines is Cluster API's side. Its inventory is empty if there is none, or if it cannot be seen and Force is set.
type machines struct {
	*clusterapi.Inventory
	api    *clusterapi.API
	unseen error
	// givenUp names the nodes whose machines a cycle or a repair has decided to delete.
	givenUp []string
	// outOfService has the causes by node.
	outOfService map[string]string
}

func (u *Uninstaller) machines(ctx context.Context) (m machines, err error) {
	update := &v1.ShturvalUpdate{}
	if err := u.client.Get(ctx, singleton, update); ignoreAbsent(err) != nil {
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
	m.outOfService = map[string]string{}
	for _, op := range operations {
		if why := outOfService(op); why != "" {
			m.outOfService[op.Name] = why
		}
		if op.Status.Step.RemovesMachine() && slices.ContainsFunc(nodes, func(n kubeadm.Node) bool { return n.UID == op.Spec.NodeUID }) {
			m.givenUp = append(m.givenUp, op.Name)
		}
	}
	if m.api, m.Inventory, err = clusterapi.Observe(ctx, u.config, u.client, update.Spec.ClusterAPI, nodes); err == nil {
		return m, nil
	}
	if m.Inventory = (&clusterapi.Inventory{}); !clusterapi.Unused(err) {
		m.unseen = err
	}
	if m.unseen != nil && !u.Force {
		return m, waiting{fmt.Sprintf("the Machines cannot be seen, and may have hooks: %v", err), "fix that, or leave them as they are with: stm uninstall --force"}
	}
	return m, nil
}

// unfit says, for each node that must take no pods, why that is.
func (m machines) unfit() map[string]string {
	const going = "its machine is being deleted"
	unfit := maps.Clone(m.outOfService)
	for _, name := range m.givenUp {
		if m.MachineOf(name) == nil {
			unfit[name] = going
		}
	}
	for _, machine := range m.Machines {
		if machine.Node != nil && machine.Deleting() {
			unfit[machine.Node.Name] = going
		}
	}
	return unfit
}

// outOfService says why an operation's node cannot simply take pods again, or returns "".
func outOfService(op v1.ShturvalNodeOperation) string {
	switch {
	case op.Spec.Reason == v1.OperationMaintenance && op.Status.Step == v1.StepDrained:
		return "it is drained for maintenance"
	case op.Status.Step.ChangesHost() && !op.Status.Step.RemovesMachine() && report.Of(op.Status.Conditions).IsStalled():
		return "the work on it has failed"
	}
	return ""
}
