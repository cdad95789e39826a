package readiness

import (
	"encoding/json"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

func TestWhatAWorkloadOwes(t *testing.T) {
	before := rosterEntry{Template: 7, Ready: 3}
	for name, tt := range map[string]struct {
		now  standing
		want int
	}{
		"what it had":                   {standing{template: 7, wanted: 3}, 3},
		"no more after it is scaled up": {standing{template: 7, wanted: 10}, 3},
		"less after it is scaled down":  {standing{template: 7, wanted: 2}, 2},
		"one pod in somebody's roll":    {standing{template: 8, wanted: 3}, 1},
		"nothing at zero":               {standing{template: 8}, 0},
		"nothing if it is exempt":       {standing{template: 7, wanted: 3, exempt: true}, 0},
	} {
		if got := tt.now.owed(before); got != tt.want {
			t.Errorf("%s: owed() = %d, want %d", name, got, tt.want)
		}
	}
	shrunk := standing{wanted: 9}
	for kind, want := range map[schema.GroupKind]int{operands.DaemonSet: 8, operands.StatefulSet: 8, operands.Deployment: 9} {
		if shrunk.GroupKind = kind; shrunk.owed(standing{ready: 9, wanted: 10}.entry()) != want {
			t.Errorf("a %s with one broken pod of 10 does not owe %d of 9", kind.Kind, want)
		}
	}
	if got := (standing{wanted: 3}).owed(rosterEntry{}); got != 0 {
		t.Errorf("a workload that is new, or was down, owes %d", got)
	}
}

func TestAFullRosterFitsBesideTheCounts(t *testing.T) {
	entries := map[uint32]rosterEntry{}
	for i := range uint32(maxRoster) {
		entries[i*100003] = rosterEntry{Key: i * 100003, Template: 1, Ready: 5000}
	}
	stored, err := json.Marshal(Baseline{Roster: rosterOf(entries)})
	if err != nil || len(stored)+countsBytes > 900<<10 {
		t.Fatalf("it takes %d bytes: %v", len(stored), err)
	}
	var read Baseline
	if err := json.Unmarshal(stored, &read); err != nil || !maps.Equal(read.Roster.entries(), entries) {
		t.Errorf("it is not read as it was written: %v", err)
	}
}
