package cycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// world is a model of one MachineDeployment under Cluster API, whose controllers each move only when they are told to.
// The tests against the real controller cannot try so many orders of events.
type world struct {
	now time.Time
	budget.View
	clusterapi.Objects
	hold bool
	// noting gives each node workloads, which do not come back while workloadsAway is true.
	noting, workloadsAway bool
	// made counts the machines ever created. chosen names those with a node that Cluster API itself has picked for deletion.
	made   int
	chosen []string
	// data names the machines that have the only copy of a volume.
	data []string
}

const badTemplate = "bad"

func newWorld(size int) *world {
	w := &world{now: time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)}
	md := clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "web", Annotations: map[string]string{clusterv1.AutoscalerMaxSizeAnnotation: "20"}}}
	md.Spec.Replicas, md.Spec.Rollout.Strategy.Type = new(int32(size)), clusterv1.RollingUpdateMachineDeploymentStrategyType
	md.Spec.Template.Spec.Version, md.Spec.Template.Spec.InfrastructureRef.Name = "v1.33.4", "old"
	w.Cluster, w.Deployments = &clusterv1.Cluster{}, []clusterv1.MachineDeployment{md}
	w.Pools = []v1.ShturvalNodePool{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}
	w.settle()
	return w
}

func (w *world) md() *clusterv1.MachineDeployment { return &w.Deployments[0] }

func (w *world) status() *v1.CycleStatus { return w.Pools[0].Status.Cycle }

func (w *world) inventory() *clusterapi.Inventory {
	f := clusterapi.NewInventory(w.Objects, w.Nodes)
	for _, m := range f.Machines {
		if slices.Contains(w.data, m.Name) {
			m.Volumes = []string{"PersistentVolume data"}
		}
	}
	return f
}

func (w *world) pool() Pool { return All(w.Budget(nil))[0] }

func (w *world) meta(name string, owner types.UID) metav1.ObjectMeta {
	w.now = w.now.Add(time.Second)
	return metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now), Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{{Name: string(owner), UID: owner, Controller: new(true)}},
	}
}

func (w *world) settle() {
	for range 3 {
		w.reconcileDeployment()
		w.reconcileSets()
		for i := len(w.Machines) - 1; i >= 0; i-- {
			w.reconcileMachine(i)
		}
	}
}

// reconcileDeployment follows the strategy OnDelete.
func (w *world) reconcileDeployment() {
	md := w.md()
	_, paused := md.Annotations[clusterv1.PausedAnnotation]
	if md.Status.Conditions = nil; paused {
		md.Status.Conditions = []metav1.Condition{{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue, ObservedGeneration: md.Generation}}
		return
	}
	current, asked, occupied := w.currentSet(), int32(0), int32(0)
	for _, set := range w.Sets {
		asked, occupied = asked+*set.Spec.Replicas, occupied+max(*set.Spec.Replicas, *set.Status.Replicas)
	}
	excess := asked - *md.Spec.Replicas
	scale := func(set *clusterv1.MachineSet, by int32) {
		if excess += by; by != 0 {
			set.Spec.Replicas, set.Generation = new(*set.Spec.Replicas+by), set.Generation+1
		}
	}
	scale(current, max(0, *md.Spec.Replicas-occupied))
	for _, cut := range []func(*clusterv1.MachineSet) int32{
		func(set *clusterv1.MachineSet) int32 { return *set.Spec.Replicas - *set.Status.Replicas },
		func(set *clusterv1.MachineSet) int32 { return min(*set.Spec.Replicas, excess) },
	} {
		for i := range w.Sets {
			if set := &w.Sets[i]; set != current {
				scale(set, -max(0, cut(set)))
			}
		}
	}
	scale(current, -max(0, min(excess, *current.Spec.Replicas)))
	md.Status.ObservedGeneration, md.Annotations[clusterv1.RevisionAnnotation] = md.Generation, current.Name
}

func (w *world) currentSet() (current *clusterv1.MachineSet) {
	md := w.md()
	for i, set := range w.Sets {
		matches := set.Spec.Template.Spec.InfrastructureRef == md.Spec.Template.Spec.InfrastructureRef && !set.CreationTimestamp.Before(&md.Spec.Rollout.After)
		if matches && (current == nil || *set.Spec.Replicas > *current.Spec.Replicas) {
			current = &w.Sets[i]
		}
	}
	if current != nil {
		return current
	}
	set := clusterv1.MachineSet{ObjectMeta: w.meta(fmt.Sprint("set", len(w.Sets)), md.UID)}
	set.Annotations[clusterv1.RevisionAnnotation] = set.Name
	set.Spec.Template, set.Spec.Replicas, set.Status.Replicas = md.Spec.Template, new(int32), new(int32)
	w.Sets = append(w.Sets, set)
	return &w.Sets[len(w.Sets)-1]
}

func (w *world) reconcileSets() {
	for i := range w.Sets {
		set := &w.Sets[i]
		machines := slices.DeleteFunc(w.inventory().Machines, func(m *clusterapi.Machine) bool { return m.Set != set.Name })
		slices.SortStableFunc(machines, func(a, b *clusterapi.Machine) int {
			return 2*compareBool(b.Deleting(), a.Deleting()) + compareBool(a.Node != nil, b.Node != nil)
		})
		for _, m := range machines[:max(0, len(machines)-int(*set.Spec.Replicas))] {
			if !m.Deleting() && m.Node != nil {
				w.chosen = append(w.chosen, m.Name)
			}
			m.DeletionTimestamp = new(metav1.NewTime(w.now))
		}
		count := int32(len(machines))
		for ; count < *set.Spec.Replicas && set.Name == w.md().Annotations[clusterv1.RevisionAnnotation]; count++ {
			w.made++
			m := clusterv1.Machine{ObjectMeta: w.meta(fmt.Sprintf("m%03d", w.made), set.UID), Spec: set.Spec.Template.Spec}
			m.Spec.ProviderID, w.Machines = m.Name, slices.Clone(w.Machines)
			w.Machines = append(w.Machines, m)
		}
		set.Status.Replicas, set.Status.ObservedGeneration = &count, set.Generation
	}
}

// reconcileMachine boots a machine, or finishes its deletion.
func (w *world) reconcileMachine(i int) {
	switch m := &w.Machines[i]; {
	case m.DeletionTimestamp != nil:
		w.Nodes = slices.DeleteFunc(w.Nodes, func(n kubeadm.Node) bool { return n.Name == m.Name })
		w.Machines = slices.Delete(w.Machines, i, i+1)
	case len(m.Status.Conditions) == 0 && m.Spec.InfrastructureRef.Name != badTemplate:
		m.Status.Initialization.InfrastructureProvisioned = new(true)
		m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
		w.Nodes = append(w.Nodes, kubeadm.Node{Name: m.Name, UID: m.UID, ProviderID: m.Name, Ready: true, Kubelet: version.MustParseSemantic(m.Spec.Version)})
	}
}

// reconcileOperations admits through the real budget, and drains at once.
func (w *world) reconcileOperations() {
	w.Operations = slices.DeleteFunc(w.Operations, func(op v1.ShturvalNodeOperation) bool {
		return op.Status.Step == v1.StepAwaitingWorkloads && !w.workloadsAway
	})
	for i := range w.Operations {
		switch op := &w.Operations[i]; {
		case op.Status.Step == v1.StepDraining:
			op.Status.Step = v1.StepDrained
		case op.Status.Step == "" && w.Wait(op, nil).Why == "":
			if op.Status.Step = v1.StepDraining; w.noting {
				op.Status.Workloads = &v1.WorkloadNote{Items: []v1.NotedWorkload{{Name: "db"}}}
			}
		}
	}
}

// reconcileCycle makes no more than so many of a step's writes, as before a crash.
func (w *world) reconcileCycle(writes int) {
	if !w.status().Active() {
		return
	}
	owner := w.inventory().Owners[0]
	step := Next(Snapshot{Now: w.now, Timeout: time.Hour, Hold: w.hold, Pool: w.pool(), Owner: owner, Operations: slices.Clone(w.Operations)})
	if step.Status.Reason != w.status().Reason {
		Stop(w.status(), step.Status.Reason, step.Status.Message)
		return
	}
	write := func(do func()) {
		if writes--; writes >= 0 {
			do()
		}
	}
	for _, op := range step.End {
		write(func() {
			w.Operations = slices.DeleteFunc(w.Operations, func(o v1.ShturvalNodeOperation) bool { return o.Name == op.Name })
		})
	}
	for _, h := range step.Handovers {
		write(func() {
			op := w.Operation(h.Operation.Name)
			if op.Status.Step = v1.StepAwaitingReplacement; h.Due {
				op.Status.Step, op.Status.Machine.Successor = v1.StepAwaitingWorkloads, h.Successor
			}
		})
	}
	for _, m := range step.Remove {
		if op := w.Operation(m.Name); op != nil && op.Status.Step == v1.StepDrained {
			write(func() {
				op.Status.Step, op.Status.Machine = v1.StepDeletingMachine, &v1.ReplacedMachine{UID: m.UID, Owner: owner.String(), Pools: []string{"web"}}
			})
		}
		write(func() { m.DeletionTimestamp = new(metav1.NewTime(w.now)) })
	}
	for _, set := range owner.Sets {
		if replicas, trim := step.Trim[set]; trim {
			write(func() { set.Spec.Replicas, set.Generation = new(int32(replicas)), set.Generation+1 })
		}
	}
	if before := fmt.Sprint(owner.Replicas(), owner.Blueprint(), w.md().Spec.Rollout); step.Change != nil {
		write(func() {
			if step.Change(owner); before != fmt.Sprint(owner.Replicas(), owner.Blueprint(), w.md().Spec.Rollout) {
				w.md().Generation++
			}
		})
	}
	for _, m := range step.Drain {
		write(func() {
			w.Operations = append(w.Operations, v1.ShturvalNodeOperation{ObjectMeta: metav1.ObjectMeta{Name: m.Name}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationReplace}})
		})
	}
	write(func() { w.Pools[0].Status.Cycle = &step.Status })
}

func (w *world) ask(template string, surge, unavailable int) {
	w.now = w.now.Add(time.Second)
	size := w.inventory().Owners[0].Size()
	w.Pools[0].Status.Cycle = &v1.CycleStatus{
		State: v1.CycleRunning, Owner: "MachineDeployment web", Template: template, Kubernetes: "1.33.4", StartTime: metav1.NewTime(w.now),
		Size: size, Remaining: size, MaxSurge: surge, MaxUnavailable: unavailable,
	}
}

// state is what a cycle must give back.
func (w *world) state() string {
	md, o := w.md(), w.inventory().Owners[0]
	_, paused := md.Annotations[clusterv1.PausedAnnotation]
	return fmt.Sprintf("%d replicas, %d nodes, %d operations, %s, %s, autoscaler %s, paused %t",
		o.Replicas(), len(w.Nodes), len(w.Operations), o.Blueprint().Template, md.Spec.Rollout.Strategy.Type, md.Annotations[clusterv1.AutoscalerMaxSizeAnnotation], paused)
}
