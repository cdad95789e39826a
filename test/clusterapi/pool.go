package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PoolOptions describe a pool.
type PoolOptions struct {
	// Template names one that AddTemplate has made. Without it, the pool gets a new one named POOL-1.
	Template string
	// KubeadmBootstrap gives the pool a KubeadmConfigTemplate of its name, and so core's check KubeadmVersionSkew.
	KubeadmBootstrap bool
	// Zones are given to new nodes in turn.
	Zones []string
}

// AddTemplate creates a StubMachineTemplate.
func (r *Rig) AddTemplate(name string, spec TemplateSpec) {
	r.t.Helper()
	template := &StubMachineTemplate{ObjectMeta: named(name)}
	template.Spec.Template.Spec = spec
	r.create(template)
}

// AddPool creates a MachineDeployment on the sandbox's Kubernetes version, and waits until its Machines are
// Available. Its strategy is a RollingUpdate with maxSurge 2 and maxUnavailable 1, which no default would restore.
func (r *Rig) AddPool(name string, replicas int, opts PoolOptions) {
	r.t.Helper()
	if opts.Template == "" {
		opts.Template = name + "-1"
		r.AddTemplate(opts.Template, TemplateSpec{})
	}
	r.provider.set(func(p *provider) { p.zones[name] = opts.Zones })
	pool := &clusterv1.MachineDeployment{ObjectMeta: named(name), Spec: clusterv1.MachineDeploymentSpec{
		ClusterName: ClusterName,
		Replicas:    new(int32(replicas)),
		Template:    clusterv1.MachineTemplateSpec{Spec: machineSpec(r.version(), TemplateRef(opts.Template))},
	}}
	pool.Spec.Rollout.Strategy = clusterv1.MachineDeploymentRolloutStrategy{
		Type:          clusterv1.RollingUpdateMachineDeploymentStrategyType,
		RollingUpdate: clusterv1.MachineDeploymentRolloutStrategyRollingUpdate{MaxSurge: new(intstr.FromInt32(2)), MaxUnavailable: new(intstr.FromInt32(1))},
	}
	if opts.KubeadmBootstrap {
		pool.Spec.Template.Spec.Bootstrap = r.addBootstrapTemplate(name)
	}
	r.create(pool)
	r.AwaitMachines(name, replicas)
}

func (r *Rig) addBootstrapTemplate(pool string) clusterv1.Bootstrap {
	r.t.Helper()
	template := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: named(pool)}
	template.Spec.Template.Spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs = []bootstrapv1.Arg{
		{Name: "node-labels", Value: new(PoolLabel + "=" + pool)},
	}
	r.create(template)
	return clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
		APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfigTemplate", Name: pool,
	}}
}

// Machines returns the Machines of a pool, or of ControlPlaneName, oldest first. It includes those being deleted.
func (r *Rig) Machines(pool string) (machines []clusterv1.Machine) {
	r.t.Helper()
	r.await("the API server", func(ctx context.Context) (err error) {
		machines, err = listMachines(ctx, r.Client, pool)
		return err
	})
	return machines
}

// AwaitMachines waits until a pool, or ControlPlaneName, has exactly count Machines, all Available and none being deleted.
func (r *Rig) AwaitMachines(pool string, count int) {
	r.t.Helper()
	r.await("the Machines of "+pool, func(ctx context.Context) error {
		machines, err := listMachines(ctx, r.Client, pool)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(machines, unavailable); i >= 0 {
			return fmt.Errorf("%s is %s: %v", machines[i].Name, machines[i].Status.Phase, machines[i].Status.Conditions)
		}
		if len(machines) != count {
			return fmt.Errorf("there are %d, want %d", len(machines), count)
		}
		return nil
	})
}

func listMachines(ctx context.Context, c client.Client, pool string) ([]clusterv1.Machine, error) {
	label := clusterv1.MachineDeploymentNameLabel
	if pool == ControlPlaneName {
		label = clusterv1.MachineControlPlaneNameLabel
	}
	var list clusterv1.MachineList
	err := c.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels{label: pool})
	slices.SortFunc(list.Items, func(a, b clusterv1.Machine) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

func unavailable(m clusterv1.Machine) bool {
	return deleting(m) || allTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition) != nil
}

func deleting(m clusterv1.Machine) bool {
	return m.DeletionTimestamp != nil
}

func machineSpec(version string, infrastructure clusterv1.ContractVersionedObjectReference) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName:       ClusterName,
		Version:           version,
		InfrastructureRef: infrastructure,
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new(bootstrapSecret)},
	}
}
