package seed

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestRecordOf(t *testing.T) {
	begun := &v1.Target{Version: "2.16.0", Schedule: "nightly", StartTime: &metav1.Time{}}
	for name, tt := range map[string]struct {
		status v1.ShturvalUpdateStatus
		// want has the installed version, the request that has been answered, and whether a schedule's update is under way.
		want string
	}{
		"a new cluster takes the chart's version": {v1.ShturvalUpdateStatus{}, "2.14.0  false"},
		"the status is newer than the chart":      {v1.ShturvalUpdateStatus{CurrentVersion: "2.15.0", ObservedGeneration: 1}, "2.15.0 2.14.1 false"},
		"a refused request stays refused":         {v1.ShturvalUpdateStatus{CurrentVersion: "2.15.0", ObservedGeneration: 1, Phase: v1.PhaseBlocked}, "2.15.0  false"},
		"a schedule's update keeps its window":    {v1.ShturvalUpdateStatus{CurrentVersion: "2.15.0", Target: begun}, "2.15.0  true"},
	} {
		rec := recordOf(&v1.ShturvalUpdate{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Spec: v1.ShturvalUpdateSpec{Version: "v2.14.1"}, Status: tt.status}, "2.14.0")
		if got := fmt.Sprint(rec.Current, " ", rec.Asked, " ", rec.Scheduled != nil); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
