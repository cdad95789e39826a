package nodepod

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Create creates a node pod that goes away with its owner. An admission policy's refusal is a *report.Problem.
func Create(ctx context.Context, c client.Client, pod *corev1.Pod, owner client.Object, options ...client.CreateOption) error {
	if err := controllerutil.SetControllerReference(owner, pod, c.Scheme()); err != nil {
		return err
	}
	err := client.IgnoreAlreadyExists(c.Create(ctx, pod, options...))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return &report.Problem{Reason: v1.ReasonNodePodRefused, Message: fmt.Sprintf(
			"the cluster refuses the pod that updates node %s: %v; allow privileged pods in namespace %s", pod.Spec.NodeName, err, v1.Namespace)}
	}
	if err != nil {
		return fmt.Errorf("create the pod for node %s: %w", pod.Spec.NodeName, err)
	}
	return nil
}
