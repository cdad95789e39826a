package preflight

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

func TestNoServiceSkipsTheAdoptedChart(t *testing.T) {
	adopted := &bundle.Release{Version: "2.14.1", Services: []bundle.Service{{Name: "db", Namespace: "shop", Chart: bundle.Chart{Version: "3.1.2"}}}}
	spec := v1.ShturvalUpdateSpec{HelmTimeout: &metav1.Duration{Duration: time.Minute}}
	for name, tt := range map[string]struct {
		action   helm.Action
		from, to string
		want     v1.CheckResult
		notes    int
	}{
		"as adopted":             {helm.Upgrade, "3.1.2", "4.0.0", v1.CheckPassed, 0},
		"ahead":                  {helm.Upgrade, "3.2.0", "4.0.0", v1.CheckPassed, 0},
		"majors behind":          {helm.Upgrade, "1.0.0", "4.0.0", v1.CheckFailed, 0},
		"a minor behind":         {helm.Upgrade, "3.0.9", "3.2.0", v1.CheckFailed, 0},
		"a patch behind":         {helm.Upgrade, "3.1.0", "4.0.0", v1.CheckPassed, 1},
		"brought to that chart":  {helm.Upgrade, "1.0.0", "3.1.2", v1.CheckPassed, 0},
		"behind, and left alone": {helm.Keep, "1.0.0", "4.0.0", v1.CheckPassed, 0},
	} {
		found := skippedCharts(adopted, spec, []helm.Change{{Release: "shop/db", Action: tt.action, From: tt.from, To: tt.to}})
		if got, _ := found.Judge(v1.CheckHelmReleases); got.Result != tt.want || len(got.Notes) != tt.notes {
			t.Errorf("%s: the check is %+v", name, got)
		}
	}
}
