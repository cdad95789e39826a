// Package cycle decides how the machines of a pool are replaced: whether a request can be met, and what happens next.
// The updater, its checks and stm all go by it.
package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

const useInPlace = "such nodes are updated where they are, with the strategy InPlace"

// Target is a request that can be met.
type Target struct {
	Owner *clusterapi.Owner
	clusterapi.Blueprint
	Size, MaxSurge, MaxUnavailable int
}

func refuse(reason, format string, args ...any) error {
	return &report.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Unreachable turns the failure to find any machines into the refusal of a pool. Other errors pass.
func Unreachable(pool string, err error) error {
	switch {
	case errors.Is(err, clusterapi.ErrAbsent):
		return refuse(v1.ReasonNotReplaceable, "pool %s has no machines that can be replaced, as %v; %s", pool, err, useInPlace)
	case errors.Is(err, clusterapi.ErrElsewhere):
		return refuse(v1.ReasonClusterAPIUnreachable, "%v", err)
	}
	return err
}

// Topology refuses a cluster whose versions and templates Cluster API would set back.
func Topology(f *clusterapi.Inventory) error {
	if class := f.ClusterClass(); class != "" {
		return refuse(v1.ReasonManagedByTopology, "the cluster is under ClusterClass %s, which would undo any change of its machines' version or template; "+
			"change the Cluster's spec.topology yourself", class)
	}
	return nil
}

// ByHand checks a pool's spec.cycle, or one that is about to be written. A refusal is a *report.Problem.
func ByHand(ctx context.Context, api *clusterapi.API, f *clusterapi.Inventory, pool Pool, ask v1.CycleRequest) (Target, error) {
	owner, err := ownerOf(f, pool)
	if err != nil {
		return Target{}, err
	}
	t, err := resolve(owner, pool, ask)
	if err == nil {
		err = t.suits(f)
	}
	if err == nil {
		err = cmp.Or(t.exists(ctx, api), t.keepsData())
	}
	return t, err
}

// ForUpdate checks that an update can bring a pool to a version. Owner is nil if the pool is there already.
func ForUpdate(ctx context.Context, api *clusterapi.API, f *clusterapi.Inventory, pool Pool, kubernetes string) (Target, error) {
	if len(pool.Nodes) == 0 && pool.Spec.ClusterAPI.MachineDeployment == "" && len(pool.Status.Owners) == 0 {
		return Target{}, nil
	}
	owner, err := ownerOf(f, pool)
	if err != nil || !due(owner, kubernetes) {
		return Target{}, err
	}
	ask := v1.CycleRequest{Kubernetes: kubernetes, Template: templateFor(pool, kubernetes)}
	if ask.Template == "" {
		return Target{}, noTemplate(pool, kubernetes)
	}
	t, err := resolve(owner, pool, ask)
	if err == nil {
		err = cmp.Or(t.exists(ctx, api), t.keepsData())
	}
	return t, err
}

func due(o *clusterapi.Owner, kubernetes string) bool {
	return kubeadm.Below(o.Blueprint().Kubernetes, kubernetes) || slices.ContainsFunc(o.Machines, func(m *clusterapi.Machine) bool {
		return kubeadm.Below(m.Spec.Version, kubernetes) || m.Node != nil && m.Node.Behind(kubernetes)
	})
}

// ownerOf wants one owner for all of the pool's nodes, and no node of that owner outside the pool, whose budget would not count it.
func ownerOf(f *clusterapi.Inventory, pool Pool) (*clusterapi.Owner, error) {
	if err := Topology(f); err != nil {
		return nil, err
	}
	var owner *clusterapi.Owner
	if name := pool.Spec.ClusterAPI.MachineDeployment; name != "" {
		if owner = f.Owner(clusterapi.KindDeployment + " " + name); owner == nil {
			return nil, refuse(v1.ReasonNotReplaceable, "the cluster has no MachineDeployment %s; correct spec.clusterAPI.machineDeployment of pool %s", name, pool.Name)
		}
	}
	members := map[string]bool{}
	for _, node := range pool.Nodes {
		m := f.MachineOf(node)
		if m == nil || m.Owner == nil {
			return nil, refuse(v1.ReasonNotReplaceable, "node %s of pool %s has no machine of a MachineDeployment or KubeadmControlPlane, so nothing would replace it; %s", node, pool.Name, useInPlace)
		}
		if owner, members[node] = cmp.Or(owner, m.Owner), true; m.Owner != owner {
			return nil, refuse(v1.ReasonNotReplaceable, "pool %s has nodes of both %s and %s; make a pool for each", pool.Name, owner, m.Owner)
		}
	}
	if known := pool.Status.Owners; owner == nil && len(known) == 1 {
		owner = f.Owner(known[0])
	}
	if owner == nil {
		return nil, refuse(v1.ReasonNotReplaceable, "pool %s has no nodes; correct its nodeSelector, or set its spec.clusterAPI.machineDeployment", pool.Name)
	}
	for _, m := range owner.Machines {
		if m.Node != nil && !members[m.Node.Name] {
			return nil, refuse(v1.ReasonNotReplaceable, "node %s of %s is not in pool %s, and would be replaced with it; correct the pool's nodeSelector", m.Node.Name, owner, pool.Name)
		}
	}
	return owner, nil
}

func bare(version string) string { return strings.TrimPrefix(version, "v") }

func templateFor(pool Pool, kubernetes string) string {
	for _, t := range pool.Spec.ClusterAPI.Templates {
		if bare(t.Kubernetes) == kubernetes {
			return t.Name
		}
	}
	return ""
}

func noTemplate(pool Pool, kubernetes string) error {
	return refuse(v1.ReasonTemplateMissing, "pool %s names no machine template for Kubernetes %s; add {kubernetes: %[2]s, name: TEMPLATE} to its spec.clusterAPI.templates", pool.Name, kubernetes)
}

func resolve(owner *clusterapi.Owner, pool Pool, ask v1.CycleRequest) (Target, error) {
	now := owner.Blueprint()
	t := Target{Owner: owner, Size: owner.Size(), Blueprint: clusterapi.Blueprint{Template: ask.Template, Kubernetes: cmp.Or(bare(ask.Kubernetes), now.Kubernetes)}}
	if kubeadm.Below(t.Kubernetes, now.Kubernetes) {
		return t, refuse(v1.ReasonDowngradeRefused, "%s is on Kubernetes %s, and cannot go down to %s; ask for %[2]s or later", owner, now.Kubernetes, t.Kubernetes)
	}
	if err := neverDown(owner, t.Kubernetes); err != nil {
		return t, err
	}
	if t.Kubernetes == now.Kubernetes {
		t.Template = cmp.Or(t.Template, now.Template)
	} else if t.Template = cmp.Or(t.Template, templateFor(pool, t.Kubernetes)); t.Template == "" {
		return t, noTemplate(pool, t.Kubernetes)
	}
	return t, t.limit(cmp.Or(ask.MaxSurge, pool.Spec.MaxSurge), cmp.Or(ask.MaxUnavailable, pool.Spec.MaxUnavailable))
}

// neverDown is for nodes that were updated in place, past their owner's version.
func neverDown(owner *clusterapi.Owner, kubernetes string) error {
	for _, m := range owner.Machines {
		if m.Node != nil && m.Node.Ahead(kubernetes) {
			return refuse(v1.ReasonDowngradeRefused, "node %s runs Kubernetes %s, and its replacement would run %s; ask for %[2]s or later", m.Node.Name, m.Node.Kubelet, kubernetes)
		}
	}
	return nil
}

// Limits gives each that is nil its default, and rounds both up.
func Limits(surge, unavailable *intstr.IntOrString, size int) (maxSurge, maxUnavailable int) {
	// The API server has checked the percentages.
	maxSurge, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(surge, new(intstr.FromInt(1))), size, true)
	maxUnavailable, _ = intstr.GetScaledValueFromIntOrPercent(unavailable, size, true)
	return maxSurge, maxUnavailable
}

// limit refuses what cannot work. A KubeadmControlPlane paces itself.
func (t *Target) limit(surge, unavailable *intstr.IntOrString) error {
	if cp := t.Owner.ControlPlane; cp != nil {
		t.MaxSurge = cmp.Or(cp.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, new(intstr.FromInt(1))).IntValue()
		t.MaxUnavailable = 1 - t.MaxSurge
		return nil
	}
	if t.Size == 0 {
		return nil
	}
	t.MaxSurge, t.MaxUnavailable = Limits(surge, unavailable, t.Size)
	switch {
	case t.MaxSurge == 0 && t.MaxUnavailable == 0:
		return refuse(v1.ReasonInvalidLimits, "maxSurge and maxUnavailable are both 0, so no node could be replaced; raise one of them")
	case t.MaxSurge > t.Size:
		return refuse(v1.ReasonInvalidLimits, "maxSurge is %d, and the pool's size only %d; lower it", t.MaxSurge, t.Size)
	case t.MaxUnavailable > t.Size:
		return refuse(v1.ReasonInvalidLimits, "maxUnavailable is %d, and the pool's size only %d; lower it", t.MaxUnavailable, t.Size)
	}
	return nil
}

func (t Target) suits(f *clusterapi.Inventory) error {
	if t.Owner.ControlPlane != nil {
		if t.Kubernetes != t.Owner.Blueprint().Kubernetes {
			return refuse(v1.ReasonVersionSkew, "a control plane changes its version only in an update; see: stm update list")
		}
	} else if skew := f.Skew(t.Owner, t.Kubernetes); skew != "" {
		return refuse(v1.ReasonVersionSkew, "%s; ask for the control plane's version", skew)
	}
	return nil
}

func (t Target) exists(ctx context.Context, api *clusterapi.API) error {
	missing, err := api.Missing(ctx, t.Owner, t.Template)
	if missing != "" {
		return refuse(v1.ReasonTemplateMissing, "%s; create it in the management cluster", missing)
	}
	return err
}
