package cycle

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func TestDecide(t *testing.T) {
	owner := &clusterapi.Owner{Deployment: &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}
	type change = func(*poolSnapshot)
	var (
		asked   = func(s *poolSnapshot) { s.request = &request{target: cycle.Target{Owner: owner, Size: 3}} }
		refused = func(s *poolSnapshot) {
			s.request = &request{refusal: &report.Problem{Reason: v1.ReasonNotReplaceable, Message: "it has no machines"}}
		}
		running = func(s *poolSnapshot) {
			s.pool.Status.Cycle = &v1.CycleStatus{State: v1.CycleRunning, Owner: owner.String()}
		}
		unseen  = func(s *poolSnapshot) { s.unseen = errors.New("connection refused") }
		removed = func(s *poolSnapshot) { s.pool.Spec.Cycle = nil }
	)
	for name, tt := range map[string]struct {
		changes []change
		// want has the state, the reason and the operations that end.
		want string
	}{
		"nothing is asked":                  {nil, ""},
		"a new cycle is only written down":  {[]change{asked}, "Running  []"},
		"an update finds no old machine":    {[]change{func(s *poolSnapshot) { s.request = &request{byUpdate: true} }}, "Completed  []"},
		"a refusal":                         {[]change{refused}, "Failed NotReplaceable []"},
		"is written once":                   {[]change{refused, func(s *poolSnapshot) { s.pool.Status.Cycle = decide(*s).status }}, ""},
		"a withdrawal is on record first":   {[]change{running, removed}, "Stopping Cancelled []"},
		"the machines cannot be seen":       {[]change{running, unseen}, "Running  []"},
		"then a stop ends only the drains":  {[]change{running, unseen, func(s *poolSnapshot) { s.pool.Status.Cycle.State = v1.CycleStopping }}, "Stopping  [draining]"},
		"the owner is deleted, and all end": {[]change{running}, "Running  [draining given-up]"},
		"before the cycle does":             {[]change{running, func(s *poolSnapshot) { s.Operations = s.Operations[2:] }}, "Failed ChangedByOthers []"},
	} {
		pool := &v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "web"}, Spec: v1.ShturvalNodePoolSpec{Cycle: &v1.CycleRequest{ID: "one"}}}
		ours := []metav1.OwnerReference{{UID: pool.UID, Controller: new(true)}}
		s := poolSnapshot{pool: cycle.Pool{ShturvalNodePool: pool}, snapshot: &snapshot{record: &record.Record{}, View: &budget.View{Operations: []v1.ShturvalNodeOperation{
			{ObjectMeta: metav1.ObjectMeta{Name: "draining", OwnerReferences: ours}},
			{ObjectMeta: metav1.ObjectMeta{Name: "given-up", OwnerReferences: ours}, Status: v1.ShturvalNodeOperationStatus{Machine: &v1.ReplacedMachine{}}},
			{ObjectMeta: metav1.ObjectMeta{Name: "another's"}},
		}}}}
		for _, change := range tt.changes {
			change(&s)
		}
		d, got, ended := decide(s), "", []string{}
		for _, op := range d.end {
			ended = append(ended, op.Name)
		}
		if d.status != nil {
			got = fmt.Sprint(d.status.State, " ", d.status.Reason, " ", ended)
		}
		if got != tt.want || d.step != nil {
			t.Errorf("%s: got %q and the step %+v, want %q", name, got, d.step, tt.want)
		}
	}
}

func TestOnlyTheSameOwnerDisplacesARunningCycle(t *testing.T) {
	named := func(name string) request {
		return request{target: cycle.Target{Owner: &clusterapi.Owner{Deployment: &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name}}}}}
	}
	running := &v1.CycleStatus{State: v1.CycleRunning, Owner: named("web").target.Owner.String()}
	if !named("db").displaces(nil) || !named("web").displaces(running) || named("db").displaces(running) || (request{refusal: &report.Problem{}}).displaces(running) {
		t.Error("a request takes the place of a cycle that it does not continue, or waits for one that it does")
	}
}
