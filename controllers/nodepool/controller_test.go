package nodepool

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

func TestDecide(t *testing.T) {
	type pool = v1.ShturvalNodePool
	failed := func(p *pool) {
		p.Status.Cycle = &v1.CycleStatus{ID: "one", State: v1.CycleFailed, Reason: v1.ReasonNotReplaceable, EndTime: &metav1.Time{}}
	}
	holds := func(reason string) func(*pool) {
		return func(p *pool) { p.Status.Repairs.Held = []v1.HeldRepair{{Reason: reason}} }
	}
	selects := func(role string) func(*pool) {
		return func(p *pool) { p.Spec.NodeSelector.MatchLabels = map[string]string{"role": role} }
	}
	nodes := []kubeadm.Node{
		{Name: "a", Ready: true, Labels: map[string]string{"role": "web"}},
		{Name: "b", Labels: map[string]string{"role": "down"}},
		{Name: "c", Ready: true, Labels: map[string]string{"role": "db"}},
	}
	for name, tt := range map[string]struct {
		change func(*pool)
		want   string
	}{
		"all is well":                {func(*pool) {}, "Ready Counted Every node"},
		"a node is down":             {selects("down"), "Ready Counted Unavailable: b"},
		"none matches":               {selects("none"), "Ready Counted No node"},
		"two pools share a node":     {selects("db"), "Stalled PoolsOverlap It shares c with pool db"},
		"a bad selector":             {selects("not a value"), "Stalled InvalidPool"},
		"a cycle is asked for":       {func(p *pool) { p.Spec.Cycle = &v1.CycleRequest{ID: "one"} }, "Reconciling Cycling"},
		"it has failed":              {func(p *pool) { failed(p); p.Spec.Cycle = &v1.CycleRequest{ID: "one"} }, "Stalled NotReplaceable"},
		"which is acknowledged":      {failed, "Ready Counted"},
		"repair waits for a person":  {holds(v1.ReasonQuorumAtRisk), "Stalled QuorumAtRisk"},
		"or only for the other work": {holds(v1.ReasonNodeBusy), "Ready Counted"},
	} {
		pools := []pool{{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, {ObjectMeta: metav1.ObjectMeta{Name: "web"}}}
		selects("db")(&pools[0])
		selects("web")(&pools[1])
		tt.change(&pools[1])
		b := budget.New(pools, nodes, nil)
		if o := decide(b, b.Pools[1], time.Time{}); !strings.HasPrefix(o.Condition+" "+o.Reason+" "+o.Message, tt.want) {
			t.Errorf("%s: got %+v, want %s", name, o, tt.want)
		}
	}
}
