package termview

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
)

func TestWhatIsNotUpdatedIsListedOnce(t *testing.T) {
	plan := &preflight.Plan{Target: preflight.Version{Version: "2.15.0"}, Checks: []v1.Check{
		{Name: v1.CheckHelmReleases, Result: v1.CheckPassed, Notes: []v1.Problem{{Reason: v1.ReasonNotCovered, Object: "DaemonSet kube-system/cni", Message: "stays"}}},
		{Name: v1.CheckChartObjects, Result: v1.CheckPassed, Notes: []v1.Problem{
			{Reason: v1.ReasonNotTried, Object: "Helm release a/b", Message: "comes later"}, {Reason: v1.ReasonJobKept, Object: "Job a/b", Message: "exists"},
			{Reason: v1.ReasonEditOverwritten, Object: "Secret a/b", Message: "is reset"}, {Reason: v1.ReasonDataKept, Object: "Namespace a", Message: "stays"},
		}},
	}}
	var out strings.Builder
	WritePlan(&out, View{}, plan, time.Time{})
	_, checks, listed := strings.Cut(out.String(), "\nNot updated\n  DaemonSet kube-system/cni: stays\n  Job a/b: exists\n"+
		"\nKept\n  Namespace a: stays\n\nEdits that are overwritten\n  Secret a/b: is reset\n\nChecks\n")
	if !listed || strings.Contains(checks, "cni") || !strings.Contains(checks, "comes later") || !strings.Contains(checks, "Nothing blocks") {
		t.Errorf("the plan reads:\n%s", &out)
	}
}
