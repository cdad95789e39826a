package clusterapi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
)

const kubeadmBootstrap = "KubeadmConfigTemplate"

// Obstacle says why Cluster API would not create a machine for an owner now, or returns "". Cluster API
// itself checks this only when it creates, so it would delete a machine that it cannot replace.
func (a *API) Obstacle(ctx context.Context, f *Fleet, o *Owner) (string, error) {
	if why := f.obstacle(o); why != "" {
		return why, nil
	}
	return a.Missing(ctx, o, o.Blueprint().Template)
}

func (f *Fleet) obstacle(o *Owner) string {
	object := o.fields().object
	switch pausedBy, paused := object.GetAnnotations()[clusterv1.PausedAnnotation]; {
	case f.cluster.DeletionTimestamp != nil, object.GetDeletionTimestamp() != nil:
		return o.String() + " is being deleted"
	case f.Paused():
		return "Cluster " + f.cluster.Name + " is paused"
	case meta.IsStatusConditionFalse(f.cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition):
		return "the management cluster cannot reach this one"
	case paused && pausedBy != ourPause, o.Deployment != nil && ptr.Deref(o.Deployment.Spec.Paused, false):
		return o.String() + " is paused"
	case o.Deployment == nil:
		return ""
	case f.upgrading():
		return "the control plane is being upgraded"
	}
	return f.Skew(o, o.Blueprint().Kubernetes)
}

func (f *Fleet) upgrading() bool {
	cp := f.controlPlane
	if cp == nil || cp.Spec.Version == "" {
		return false
	}
	running := cp.Status.Version //nolint:staticcheck // Some providers have only this field.
	if len(cp.Status.Versions) > 0 {
		running = cp.Status.Versions[0].Version
	}
	return running != "" && kubeadm.Below(running, cp.Spec.Version)
}

// Skew says why workers of a version cannot join under the control plane as it is now, or returns "".
func (f *Fleet) Skew(o *Owner, kubernetes string) string {
	worker, err := version.ParseSemantic(kubernetes)
	if err != nil || o.Deployment == nil {
		return ""
	} else if lagging := f.Lagging(kubernetes); lagging != "" && !slices.ContainsFunc(f.Nodes, func(n kubeadm.Node) bool { return n.ControlPlane && n.Behind(kubernetes) }) {
		return lagging
	}
	usesKubeadm := o.Deployment.Spec.Template.Spec.Bootstrap.ConfigRef.Kind == kubeadmBootstrap
	for _, cp := range f.controlPlaneVersions() {
		switch {
		case worker.GreaterThan(cp):
			return fmt.Sprintf("Kubernetes %s is newer than the control plane's %s", worker, cp)
		case usesKubeadm && worker.Minor() != cp.Minor():
			return fmt.Sprintf("kubeadm cannot join a machine of Kubernetes %s to a control plane of %s", worker, cp)
		case worker.Minor()+kubeadm.MaxKubeletLag < cp.Minor():
			return fmt.Sprintf("Kubernetes %s is more than %d minors behind the control plane's %s", worker, kubeadm.MaxKubeletLag, cp)
		}
	}
	return ""
}

// Lagging names a control plane object of another provider that is below a version, or returns "". We cannot raise that.
func (f *Fleet) Lagging(kubernetes string) string {
	if ref := f.cluster.Spec.ControlPlaneRef; f.controlPlane != nil && ref.Kind != KindControlPlane && kubeadm.Below(f.controlPlane.Spec.Version, kubernetes) {
		return fmt.Sprintf("Cluster API creates no worker of Kubernetes %s until the spec.version of %s %s is that too", kubernetes, ref.Kind, ref.Name)
	}
	return ""
}

// controlPlaneVersions has what the API servers run, and what Cluster API believes.
func (f *Fleet) controlPlaneVersions() (versions []*version.Version) {
	for _, n := range f.Nodes {
		if v := n.Pods["kube-apiserver"].Version; v != nil {
			versions = append(versions, v)
		}
	}
	if f.controlPlane != nil {
		if v, err := version.ParseSemantic(f.controlPlane.Spec.Version); err == nil {
			versions = append(versions, v)
		}
	}
	return versions
}

// Missing names a template that does not exist, of the given one and the owner's bootstrap template, or returns "".
func (a *API) Missing(ctx context.Context, o *Owner, template string) (string, error) {
	refs := []clusterv1.ContractVersionedObjectReference{*o.fields().template}
	if refs[0].Name = template; o.Deployment != nil && o.Deployment.Spec.Template.Spec.Bootstrap.ConfigRef.IsDefined() {
		refs = append(refs, o.Deployment.Spec.Template.Spec.Bootstrap.ConfigRef)
	}
	for _, ref := range refs {
		if err := a.get(ctx, ref, &metav1.PartialObjectMetadata{}); apierrors.IsNotFound(err) {
			return fmt.Sprintf("%s %s/%s does not exist", ref.Kind, a.cluster.Namespace, ref.Name), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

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

// TemplateTaints returns the keys of the taints that an owner's new nodes get.
func (a *API) TemplateTaints(ctx context.Context, o *Owner) (keys []string, err error) {
	var (
		config bootstrapv1.KubeadmConfigSpec
		own    []clusterv1.MachineTaint
	)
	if o.ControlPlane != nil {
		config, own = o.ControlPlane.Spec.KubeadmConfigSpec, o.ControlPlane.Spec.MachineTemplate.Spec.Taints
	} else if spec := o.Deployment.Spec.Template.Spec; spec.Bootstrap.ConfigRef.Kind != kubeadmBootstrap {
		own = spec.Taints
	} else {
		template := &bootstrapv1.KubeadmConfigTemplate{}
		err = a.get(ctx, spec.Bootstrap.ConfigRef, template)
		config, own = template.Spec.Template.Spec, spec.Taints
	}
	for _, taint := range own {
		keys = append(keys, taint.Key)
	}
	registration := config.JoinConfiguration.NodeRegistration
	for _, taint := range ptr.Deref(registration.Taints, []corev1.Taint{}) {
		keys = append(keys, taint.Key)
	}
	if i := slices.IndexFunc(registration.KubeletExtraArgs, func(arg bootstrapv1.Arg) bool { return arg.Name == "register-with-taints" }); i >= 0 {
		for taint := range strings.SplitSeq(ptr.Deref(registration.KubeletExtraArgs[i].Value, ""), ",") {
			keys = append(keys, taint[:max(strings.IndexAny(taint, "=:"), 0)])
		}
	}
	return keys, err
}

// Outdated names the owners that would create nodes on an older version than one of theirs runs, with their templates.
func (f *Fleet) Outdated() (owners []string) {
	for _, o := range f.Owners {
		blueprint := o.Blueprint()
		if slices.ContainsFunc(o.Machines, func(m *Machine) bool { return m.Node != nil && m.Node.Ahead(blueprint.Kubernetes) }) {
			owners = append(owners, fmt.Sprintf("%s (%s %s, Kubernetes %s)", o, o.fields().template.Kind, blueprint.Template, blueprint.Kubernetes))
		}
	}
	return owners
}
