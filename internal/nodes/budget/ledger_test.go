package budget_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// frozen is a leader that stops between its decision and its write, while another takes over.
type frozen struct {
	client.Client
	meanwhile func()
}

func (f frozen) Create(ctx context.Context, o client.Object, options ...client.CreateOption) error {
	f.meanwhile()
	return f.Client.Create(ctx, o, options...)
}

func (f frozen) Update(ctx context.Context, o client.Object, options ...client.UpdateOption) error {
	f.meanwhile()
	return f.Client.Update(ctx, o, options...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waiting returns a cluster of Ready nodes, each with a maintenance that is not admitted.
func waiting(t *testing.T, nodes int) (client.Client, []*v1.ShturvalNodeOperation) {
	ctx, config := t.Context(), sandbox.StartAPIServer(t).Config
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"../../../charts/shturval-update/crds"}, ErrorIfPathMissing: true})
	must(t, err)
	known, err := kubeclient.Scheme()
	must(t, err)
	c, err := client.New(config, client.Options{Scheme: known})
	must(t, err)
	must(t, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	var operations []*v1.ShturvalNodeOperation
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		must(t, c.Create(ctx, node))
		operations = append(operations, &v1.ShturvalNodeOperation{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: node.Name},
			Spec:       v1.ShturvalNodeOperationSpec{NodeName: node.Name, NodeUID: node.UID, Reason: v1.OperationMaintenance},
		})
		must(t, c.Create(ctx, operations[i]))
	}
	return c, operations
}

// admit has a cache that has seen no operation at all, which must hide no admission.
func admit(t *testing.T, c client.Client, operations ...*v1.ShturvalNodeOperation) ([]budget.Wait, error) {
	view, err := budget.ReadBeside(t.Context(), c, fake.NewClientBuilder().WithScheme(c.Scheme()).Build())
	must(t, err)
	var claims []budget.Claim
	for _, op := range operations {
		claims = append(claims, budget.Claim{Operation: op})
	}
	return view.Admit(t.Context(), c, claims...)
}

func TestClaimsThatAreDecidedTogetherKeepToTheBudget(t *testing.T) {
	t.Parallel()
	c, operations := waiting(t, 6)
	must(t, c.Create(t.Context(), &v1.ShturvalNodePool{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: "all"}, Spec: v1.ShturvalNodePoolSpec{MaxUnavailable: new(intstr.FromInt32(3))},
	}))
	// Only the first round has no ledger, and so reads every operation.
	for _, round := range []struct{ from, to, admitted int }{{0, 1, 1}, {1, 6, 2}, {3, 6, 0}} {
		waits, err := admit(t, c, operations[round.from:round.to]...)
		must(t, err)
		for i, wait := range waits {
			if (wait.Why == "") != (i < round.admitted) {
				t.Errorf("in round %+v, claim %d gets %+v", round, i, wait)
			}
		}
	}
}

func TestOfTwoLeadersOnlyOneAdmits(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, operations := waiting(t, 3)
	// The first round creates the ledger, and the second changes it.
	for _, winner := range operations[1:] {
		old := frozen{c, func() {
			if wait, err := admit(t, c, winner); err != nil || wait[0].Why != "" {
				t.Fatalf("the new leader gets %+v, %v", wait, err)
			}
		}}
		if _, err := admit(t, old, operations[0]); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			t.Fatalf("the old leader's write gives %v", err)
		}
		// The winner's own status does not show its admission yet.
		if wait, err := admit(t, c, operations[0]); err != nil || !strings.Contains(wait[0].Why, winner.Name+" is in maintenance") {
			t.Fatalf("a second try gets %+v, %v", wait, err)
		}
		must(t, c.Delete(ctx, winner))
	}
}

func TestAnAdmissionConfirmsWhatTheCacheCannotKnow(t *testing.T) {
	t.Parallel()
	// More than 16 are listed, and fewer are read one by one.
	for _, nodes := range []int{4, 24} {
		ctx := t.Context()
		c, operations := waiting(t, nodes)
		must(t, c.Create(ctx, &v1.ShturvalNodePool{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: "all"}, Spec: v1.ShturvalNodePoolSpec{MaxUnavailable: new(intstr.FromString("100%"))},
		}))
		_, err := admit(t, c, operations...)
		must(t, err)
		over, left := operations[0], operations[1]
		cache := fake.NewClientBuilder().WithScheme(c.Scheme()).WithObjects(left.DeepCopy()).Build()
		must(t, c.Delete(ctx, over))
		must(t, c.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: left.Name}}))
		left.Status.Step = v1.StepDeletingMachine
		must(t, c.Status().Update(ctx, left))

		view, err := budget.ReadBeside(ctx, c, cache)
		must(t, err)
		if len(view.Operations) != nodes-1 || view.Operation(over.Name) != nil || view.Operation(left.Name).Status.Step != v1.StepDeletingMachine {
			t.Errorf("with %d nodes, the operations are %+v", nodes, view.Operations)
		}
	}
}
