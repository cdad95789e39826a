package clusterapi

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ReadHealthChecks finds the MachineHealthCheck that covers each machine. Without the permission to list them,
// it goes by the condition that one leaves on its Machines, which outlasts it.
func (a *API) ReadHealthChecks(ctx context.Context, f *Inventory) error {
	var checks clusterv1.MachineHealthCheckList
	switch err := a.client.List(ctx, &checks, client.InNamespace(a.cluster.Namespace)); {
	case apierrors.IsForbidden(err):
		for _, m := range f.Machines {
			if m.Condition(clusterv1.MachineHealthCheckSucceededCondition).Type != "" {
				m.HealthCheck = "a MachineHealthCheck (which the updater may not list)"
			}
		}
	case err != nil && !meta.IsNoMatchError(err):
		return fmt.Errorf("list the MachineHealthChecks: %w", err)
	}
	for _, check := range checks.Items {
		// Cluster API skips one whose selector is not valid.
		selector, err := metav1.LabelSelectorAsSelector(&check.Spec.Selector)
		if err != nil || check.Spec.ClusterName != a.cluster.Name {
			continue
		}
		for _, m := range f.Machines {
			if selector.Matches(labels.Set(m.Labels)) {
				m.HealthCheck = "MachineHealthCheck " + check.Name
			}
		}
	}
	return nil
}
