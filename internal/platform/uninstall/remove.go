package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// chartKinds finds the chart's objects where Helm's record of them is lost, and a hook that has failed.
var chartKinds = []schema.GroupVersionKind{
	batchv1.SchemeGroupVersion.WithKind("Job"),
	appsv1.SchemeGroupVersion.WithKind("Deployment"),
	coordinationv1.SchemeGroupVersion.WithKind("Lease"),
	corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"),
}

func (u *Uninstaller) removeChart(ctx context.Context) error {
	releases, _, err := u.helm.OfChart(ctx, v1.Namespace, v1.Name)
	if err != nil {
		return err
	}
	for _, name := range releases {
		if err := u.helm.Uninstall(name); err != nil {
			return err
		}
	}
	for _, kind := range chartKinds {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		err := u.client.DeleteAllOf(ctx, object, client.InNamespace(v1.Namespace), client.MatchingLabels{nameLabel: v1.Name},
			client.PropagationPolicy(metav1.DeletePropagationBackground))
		if err != nil {
			return fmt.Errorf("delete the updater's %s: %w", kind.Kind, err)
		}
	}
	return nil
}

func (u *Uninstaller) removeCRDs(ctx context.Context) error {
	var crds metav1.PartialObjectMetadataList
	crds.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	if err := u.client.List(ctx, &crds); err != nil {
		return fmt.Errorf("list CRDs: %w", err)
	}
	var left []string
	for _, crd := range crds.Items {
		if _, group, _ := strings.Cut(crd.Name, "."); group != v1.GroupVersion.Group {
			continue
		}
		if err := u.client.Delete(ctx, &crd); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete CRD %s: %w", crd.Name, err)
		}
		left = append(left, crd.Name)
	}
	if len(left) == 0 {
		return nil
	}
	return waiting{"these are being deleted: " + report.Names(left), "look for another controller's finalizer on them or on their objects, and run this again"}
}

func (u *Uninstaller) removeNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{}
	err := u.client.Get(ctx, client.ObjectKey{Name: v1.Namespace}, namespace)
	if err == nil && namespace.DeletionTimestamp == nil {
		err = u.client.Delete(ctx, namespace)
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	causes := []string{"namespace " + v1.Namespace + " is being deleted"}
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue && !slices.Contains(causes, c.Message) {
			causes = append(causes, c.Message)
		}
	}
	return waiting{strings.Join(causes, ": "), "Kubernetes removes it once that is fixed"}
}
