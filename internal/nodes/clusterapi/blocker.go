package clusterapi

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

const kubeadmBootstrap = "KubeadmConfigTemplate"

// Blocker says why Cluster API would not create a machine for an owner now, or returns "". Cluster API
// itself checks this only when it creates, so it would delete a machine that it cannot replace.
func (a *API) Blocker(ctx context.Context, f *Inventory, o *Owner) (string, error) {
	if why := f.blocker(o); why != "" {
		return why, nil
	}
	return a.Missing(ctx, o, o.Blueprint().Template)
}

func (f *Inventory) blocker(o *Owner) string {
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

func (f *Inventory) upgrading() bool {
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
func (f *Inventory) Skew(o *Owner, kubernetes string) string {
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
func (f *Inventory) Lagging(kubernetes string) string {
	if ref := f.cluster.Spec.ControlPlaneRef; f.controlPlane != nil && ref.Kind != KindControlPlane && kubeadm.Below(f.controlPlane.Spec.Version, kubernetes) {
		return fmt.Sprintf("Cluster API creates no worker of Kubernetes %s until the spec.version of %s %s is that too", kubernetes, ref.Kind, ref.Name)
	}
	return ""
}

// controlPlaneVersions has what the API servers run, and what Cluster API believes.
func (f *Inventory) controlPlaneVersions() (versions []*version.Version) {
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
