package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

var now = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// testSnapshot has maintenance on the node "busy" and an update on "updating", and the node "down" is not Ready.
func testSnapshot() *snapshot {
	return &snapshot{Input: Input{Now: now}, down: map[string]bool{"down": true}, operations: map[string]v1.ShturvalNodeOperation{
		"updating": {Status: v1.ShturvalNodeOperationStatus{Step: v1.StepUpdatingKubelet}},
		"busy":     {Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationMaintenance}, Status: v1.ShturvalNodeOperationStatus{Step: v1.StepDrained}},
	}}
}

func node(name string, ready corev1.ConditionStatus, pressures ...corev1.NodeConditionType) corev1.Node {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: ago(day)}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: ago(time.Minute)}}
	for _, kind := range pressures {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	return n
}

// expect takes each finding as "REASON" or "REASON: words of its message", with "note " before a note.
func expect(t *testing.T, found report.Findings, want ...string) {
	t.Helper()
	if len(found) != len(want) {
		t.Fatalf("found %+v, want %q", found, want)
	}
	for i, f := range found {
		got := f.Reason
		if f.Harmless {
			got = "note " + got
		} else if f.Reason != v1.ReasonCheckUnknown && (f.Object == "" || f.Remedy == "") {
			t.Errorf("%+v lacks its object or its remedy", f)
		}
		if reason, words, _ := strings.Cut(want[i], ": "); got != reason || !strings.Contains(fmt.Sprint(f.Problem), words) {
			t.Errorf("found %s %+v, want %q", got, f.Problem, want[i])
		}
	}
}
