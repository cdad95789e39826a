package health

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
)

func TestDecide(t *testing.T) {
	for _, tt := range []struct {
		result               v1.CheckResult
		failedBefore, failed bool
		reasons              []string
	}{
		{v1.CheckPassed, false, false, []string{reasonPassed}},
		{v1.CheckPassed, true, false, []string{reasonRecovered, reasonPassed}},
		{v1.CheckFailed, false, true, []string{reasonFailed}},
		{v1.CheckFailed, true, true, []string{reasonFailed}},
		{v1.CheckUnknown, false, false, []string{reasonIncomplete}},
		{v1.CheckUnknown, true, true, []string{reasonIncomplete}},
	} {
		check, before := v1.Check{Name: v1.CheckNodesReady, Result: tt.result, Problems: []v1.Problem{{}}}, sets.New[v1.CheckName]()
		if tt.failedBefore {
			before.Insert(check.Name)
		}
		events, failed := decide(health.Report{Healthy: tt.result != v1.CheckFailed, Checks: []v1.Check{check}}, before)
		var reasons []string
		for _, e := range events {
			reasons = append(reasons, e.reason)
		}
		if !slices.Equal(reasons, tt.reasons) || failed.Has(check.Name) != tt.failed {
			t.Errorf("%s, failed before %t: got %v and %v, want %v and %t", tt.result, tt.failedBefore, reasons, failed, tt.reasons, tt.failed)
		}
	}
}
