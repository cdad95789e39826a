package budget_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/kinds"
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

func TestOfTwoLeadersOnlyOneAdmits(t *testing.T) {
	ctx, config := t.Context(), sandbox.StartAPIServer(t).Config
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"../../charts/shturval-update/crds"}, ErrorIfPathMissing: true})
	ok(err)
	known, err := kinds.Scheme()
	ok(err)
	c, err := client.New(config, client.Options{Scheme: known})
	ok(err)
	ok(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	var operations []*v1.ShturvalNodeOperation
	for i := range 3 {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		ok(c.Create(ctx, node))
		operations = append(operations, &v1.ShturvalNodeOperation{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: node.Name},
			Spec:       v1.ShturvalNodeOperationSpec{NodeName: node.Name, NodeUID: node.UID, Reason: v1.OperationMaintenance},
		})
		ok(c.Create(ctx, operations[i]))
	}
	// A cache that has seen no operation at all must not hide the winner.
	admit := func(c client.Client, op *v1.ShturvalNodeOperation) (budget.Wait, error) {
		view, err := budget.Glance(ctx, c, fake.NewClientBuilder().WithScheme(known).Build())
		ok(err)
		return view.Admit(ctx, c, op, nil)
	}
	// The first round creates the ledger, and the second changes it.
	for _, winner := range operations[1:] {
		old := frozen{c, func() {
			if wait, err := admit(c, winner); err != nil || wait.Why != "" {
				t.Fatalf("the new leader gets %+v, %v", wait, err)
			}
		}}
		if _, err := admit(old, operations[0]); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			t.Fatalf("the old leader's write gives %v", err)
		}
		// The winner's own status does not show its admission yet.
		if wait, err := admit(c, operations[0]); err != nil || !strings.Contains(wait.Why, winner.Name+" is in maintenance") {
			t.Fatalf("a second try gets %+v, %v", wait, err)
		}
		ok(c.Delete(ctx, winner))
	}
}
