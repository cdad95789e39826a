package clusterapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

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
func (f *Inventory) Outdated() (owners []string) {
	for _, o := range f.Owners {
		blueprint := o.Blueprint()
		if slices.ContainsFunc(o.Machines, func(m *Machine) bool { return m.Node != nil && m.Node.Ahead(blueprint.Kubernetes) }) {
			owners = append(owners, fmt.Sprintf("%s (%s %s, Kubernetes %s)", o, o.fields().template.Kind, blueprint.Template, blueprint.Kubernetes))
		}
	}
	return owners
}
