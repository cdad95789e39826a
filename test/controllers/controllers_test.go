package controllers

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

func TestControllers(t *testing.T) {
	c := cluster{asked: make(chan struct{}, 100), Cluster: barecluster.Start(t).For(t), t: t}
	leftovers := c.addLeftovers()
	c.run()
	t.Run("seed", func(t *testing.T) { c.in(t).testSeed() })
	t.Run("isolation", func(t *testing.T) {
		for _, object := range leftovers {
			c.in(t).awaitGone(object)
		}
	})
	for name, test := range map[string]func(cluster){
		"updateschedule": cluster.testSchedule, "nodepool and cycle": cluster.testPool, "repair": cluster.testRepair,
		"nodeoperation": cluster.testRequests, "update": cluster.testPauseDuringTheChecks, "errors": cluster.testErrorsAreCounted,
	} {
		t.Run(name, func(t *testing.T) { test(c.in(t)) })
	}
}

// addLeftovers adds an isolated pod that has ended, and the turn of a custom resource that is deleted. No drain looks after either.
func (c cluster) addLeftovers() []client.Object {
	pod := add(c, &corev1.Pod{}, `{metadata: {name: stray, namespace: default, labels: {%s: "true"}, annotations: {%[1]s: '{"drain": "over"}'}},
  spec: {containers: [{name: x, image: x}]}}`, workload.IsolatedLabel)
	pod.Status.Phase = corev1.PodSucceeded
	c.Must(c.Status().Update(c.t.Context(), pod))
	turn := add(c, &corev1.ConfigMap{ObjectMeta: barecluster.Named(v1.Name + "-turn.db")}, `{metadata: {labels: {update.shturval.dev/turn: "true"}}, data: {turn: '
  {"workload": {"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalNodePool", "namespace": "default", "name": "db", "uid": "db"}, "ready": 3, "since": %q}'}}`,
		time.Now().Format(time.RFC3339))
	return []client.Object{pod, turn}
}

func (c cluster) testSeed() {
	u := &v1.ShturvalUpdate{ObjectMeta: barecluster.Named(v1.Name)}
	c.await(u, "Idle 2.14.0", func() string { return string(u.Status.Phase) + " " + u.Status.CurrentVersion })
	ch := &v1.ShturvalUpdateChannel{ObjectMeta: barecluster.Named(v1.Name)}
	c.await(ch, "platform", func() string { return path.Base(ch.Spec.Repository) })
}

func (c cluster) testSchedule() {
	s := add(c, &v1.ShturvalUpdateSchedule{ObjectMeta: barecluster.Named("nightly")}, `spec: {schedule: %q, timeZone: UTC, windowDuration: 1h}`, barecluster.Closed())
	shows := func() string {
		return fmt.Sprint(s.Status.ObservedGeneration, " ", report.Of(s.Status.Conditions).Condition)
	}
	c.await(s, "1 Ready", shows)
	c.ChangeSchedule(s.Name, `{"schedule": "0 0 30 2 *"}`)
	c.await(s, "2 Stalled", shows)
	c.Must(c.Delete(c.t.Context(), s))
}

func (c cluster) testPool() {
	pool := c.addPool("web")
	shows := func() string {
		return fmt.Sprint(pool.Status.Nodes, " ", report.Of(pool.Status.Conditions).Reason, " ", ptr.Deref(pool.Status.Cycle, v1.CycleStatus{}).State)
	}
	c.await(pool, "0 Counted ", shows)
	c.addNode("web")
	c.await(pool, "1 Counted ", shows)
	c.Change(pool, `{"cycle": {"id": "one"}}`)
	c.await(pool, "1 NotReplaceable Failed", shows)
	c.Change(pool, `{"cycle": null}`)
	c.await(pool, "1 Counted Failed", shows)
}

func (c cluster) testRepair() {
	node, pool, u := c.addNode("sick"), c.addPool("sick"), &v1.ShturvalUpdate{ObjectMeta: barecluster.Named(v1.Name)}
	for _, tt := range []struct{ asked, want string }{{"true", "sick NoMachine"}, {"false", ""}} {
		node.Annotations = map[string]string{v1.RepairAnnotation: tt.asked}
		c.Must(c.Update(c.t.Context(), node))
		held := func(s v1.RepairStatus, conditions []metav1.Condition) (text string) {
			for _, h := range s.Held {
				text += h.Name + " " + h.Reason
			}
			return report.Of(conditions).Condition + ": " + text
		}
		c.await(pool, "Ready: "+tt.want, func() string { return held(pool.Status.Repairs, pool.Status.Conditions) })
		c.await(u, "Ready: "+tt.want, func() string { return held(u.Status.Repairs, u.Status.Conditions) })
	}
}

// testRequests plays a cycle that gives a node up, and takes that back.
func (c cluster) testRequests() {
	ctx, node := c.t.Context(), c.addNode("old")
	op, machine := operation.New(kubeadm.Describe(node), v1.OperationReplace), &clusterapi.Machine{
		Machine: &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "m", UID: "m"}},
		Node:    new(kubeadm.Describe(node)), Owner: &clusterapi.Owner{Deployment: &clusterv1.MachineDeployment{}},
	}
	step := func() string { return fmt.Sprint(op.Status.Step, " ", op.Status.Machine != nil) }
	giveUp := func(want bool) {
		view, err := budget.Read(ctx, c)
		c.Must(err)
		done, err := operation.GiveUp(ctx, c, view, view.Budget(nil), machine)
		if c.Must(err); done != want {
			c.t.Fatalf("in step %s, the machine may be deleted: %t", op.Status.Step, done)
		}
	}
	c.Must(operation.Start(ctx, c, op))
	c.await(op, "Drained false", step)
	giveUp(false)
	c.await(op, "DeletingMachine true", step)
	giveUp(true)
	c.Must(operation.Spare(ctx, c, op))
	c.await(op, "Drained false", step)
	// End does nothing to an operation that has changed since it was read, so a cycle repeats it.
	c.await(op, "gone", func() string { return fmt.Sprint(operation.End(ctx, c, op)) })
	c.await(node, "false", func() string { return strconv.FormatBool(node.Spec.Unschedulable) })
}

func (c cluster) testPauseDuringTheChecks() {
	c.ChangeUpdate(`{"version": "2.15.0"}`)
	<-c.asked
	c.ChangeUpdate(`{"paused": true}`)
	c.Await("UpdatePaused 2.15.0")
	c.ChangeUpdate(`{"version": null, "paused": false}`)
	c.Await("Idle")
}

func (c cluster) testErrorsAreCounted() {
	policy := add(c, &admissionv1.ValidatingAdmissionPolicy{}, `{metadata: {name: refuse}, spec: {validations: [{expression: "object.metadata.name != 'refused'"}],
  matchConstraints: {resourceRules: [{apiGroups: [update.shturval.dev], apiVersions: [v1], operations: [UPDATE], resources: [shturvalnodepools/status]}]}}}`)
	add(c, &admissionv1.ValidatingAdmissionPolicyBinding{}, `{metadata: {name: refuse}, spec: {policyName: refuse, validationActions: [Deny]}}`)
	pool, before := c.addPool("refused"), c.errorsOf("nodepool")
	c.Until(func() error {
		// The policy takes a moment to apply, and each change needs another write.
		if c.Change(pool, fmt.Sprintf(`{"maxUnavailable": %d}`, pool.Generation+1)); c.errorsOf("nodepool") == before {
			return errors.New("the refused write is not counted")
		}
		return nil
	})
	c.Must(c.Delete(c.t.Context(), policy))
	c.await(pool, "true", func() string { return strconv.FormatBool(pool.Status.ObservedGeneration == pool.Generation) })
}

func (c cluster) errorsOf(controller string) (count float64) {
	families, err := metrics.Registry.Gather()
	c.Must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "controller_runtime_reconcile_errors_total" && m.GetLabel()[0].GetValue() == controller {
				count += m.GetCounter().GetValue()
			}
		}
	}
	return count
}
