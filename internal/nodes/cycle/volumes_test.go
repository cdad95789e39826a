package cycle

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// putData gives a volume to some of the nodes that are in service, and to at least one.
func (r trial) putData() {
	var serving []string
	for _, m := range r.inventory().Machines {
		if m.Node != nil && !m.Deleting() && r.Operation(m.Name) == nil {
			serving = append(serving, m.Name)
		}
	}
	if len(serving) > 0 {
		r.data = rapid.SliceOfNDistinct(rapid.SampledFrom(serving), 1, len(serving), rapid.ID).Draw(r.t, "data")
	}
}

func (r trial) wantData() {
	for _, name := range r.data {
		kept := slices.ContainsFunc(r.Machines, func(m clusterv1.Machine) bool { return m.Name == name && m.DeletionTimestamp == nil })
		if !kept || r.Operation(name) != nil {
			r.t.Fatalf("machine %s has data, and is deleted or drained: %+v", name, r.status())
		}
	}
}

func TestACycleReplacesTheOthersAndWaitsAtMachinesWithData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawTrial(t)
		r.putData()
		r.ask("new", r.surge, r.unavailable)
		r.jumble()
		for r.hold = false; r.now.Sub(r.status().StartTime.Time) < 3*time.Hour; r.now = r.now.Add(2 * time.Minute) {
			r.reconcileCycle(allWrites)
			r.reconcileOperations()
			r.settle()
			r.check()
		}
		r.wantData()
		if s := r.status(); r.oldNodes() != len(r.data) || s.State != v1.CycleRunning || !strings.Contains(s.WaitingFor, "only copy of PersistentVolume data") {
			t.Fatalf("%d old nodes are left, of which %d have data: %+v", r.oldNodes(), len(r.data), s)
		}
		for i := range r.Nodes {
			r.Nodes[i].Annotations = map[string]string{v1.AllowVolumeLossAnnotation: "true"}
		}
		r.finish(v1.CycleCompleted)
		r.wantState("new", "RollingUpdate")
	})
}

func TestACycleThatIsCalledOffDeletesNoMachineWithData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawTrial(t)
		r.ask("new", r.surge, r.unavailable)
		if r.jumble(); !r.status().Active() {
			return
		}
		r.putData()
		Stop(r.status(), v1.ReasonCancelled, "the test says so")
		r.jumble()
		r.finish(v1.CycleCancelled)
		r.wantData()
	})
}
