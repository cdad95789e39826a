package clusterapi

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// get reads an object of a provider's kind, in the version that its CRD prefers.
func (a *API) get(ctx context.Context, ref clusterv1.ContractVersionedObjectReference, into client.Object) error {
	mapping, err := a.client.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.APIGroup, Kind: ref.Kind})
	if err == nil {
		into.GetObjectKind().SetGroupVersionKind(mapping.GroupVersionKind)
		err = a.client.Get(ctx, client.ObjectKey{Namespace: a.cluster.Namespace, Name: ref.Name}, into)
	}
	if err != nil {
		return fmt.Errorf("read %s %s: %w", ref.Kind, ref.Name, err)
	}
	return nil
}

func (a *API) readControlPlane(ctx context.Context, ref clusterv1.ContractVersionedObjectReference) (*controlplanev1.KubeadmControlPlane, error) {
	cp := &controlplanev1.KubeadmControlPlane{}
	if !ref.IsDefined() {
		return nil, nil
	} else if ref.Kind == KindControlPlane {
		return cp, a.get(ctx, ref, cp)
	}
	// Another provider's kind has no Go type here. Cluster API's contract fixes these fields.
	var (
		other    unstructured.Unstructured
		contract struct {
			Spec   struct{ Version *string }
			Status struct {
				Version  *string
				Versions *[]clusterv1.StatusVersion
			}
		}
	)
	if err := a.get(ctx, ref, &other); err != nil {
		return nil, err
	}
	contract.Spec.Version, contract.Status.Versions = &cp.Spec.Version, &cp.Status.Versions
	contract.Status.Version = &cp.Status.Version //nolint:staticcheck // Some providers have only this field.
	data, err := other.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &contract)
	}
	return cp, err
}
