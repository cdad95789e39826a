package telemetry

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func ago(minutes time.Duration) *metav1.Time {
	return &metav1.Time{Time: noon.Add(-minutes * time.Minute)}
}

// samples returns the lines that Prometheus would read, without the prefix of the names.
func samples(t *testing.T, collect func(scrape)) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(scrape{out, noon}) }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	return regexp.MustCompile(`(?m)^(#.*\n|shturval_update_)`).ReplaceAllString(text.String(), "")
}

func TestTheNumbersOfAStatus(t *testing.T) {
	u := &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{
		History: []v1.HistoryEntry{{StartTime: *ago(10)}, {StartTime: *ago(90), EndTime: ago(60)}},
		Stages: []v1.Stage{
			{Name: v1.StageUpdater, State: v1.StageCompleted, StartTime: ago(10), CompletionTime: ago(9)},
			{Name: v1.StageKubernetes, State: v1.StageRunning, StartTime: ago(9)},
		},
		LateNodes: &v1.LateNodes{Count: 70},
		Health:    &v1.Health{Failed: []string{"Certificates"}},
		Repairs: v1.RepairStatus{
			Recent: []v1.Repair{{State: v1.RepairFailed}, {State: v1.RepairCompleted}, {State: v1.RepairCompleted}},
			Held:   []v1.HeldRepair{{Reason: v1.ReasonTooManyUnhealthy}, {Reason: v1.ReasonTooManyUnhealthy}},
		},
	}}
	ch := &v1.ShturvalUpdateChannel{Status: v1.ShturvalUpdateChannelStatus{Conditions: []metav1.Condition{{}}, LastSyncTime: ago(71), NextSyncTime: ago(11), MapRevision: 7}}
	got := strings.Split(samples(t, func(s scrape) { s.update(u.Status); s.health(u); s.channel(ch) }), "\n")
	for _, want := range []string{
		`hop_duration_seconds 600`, `stage_duration_seconds{stage="Updater"} 60`, `stage_duration_seconds{stage="Kubernetes"} 540`,
		`late_nodes 70`, `health_check_failed{check="Certificates"} 1`, `held_repairs{reason="TooManyUnhealthy"} 2`,
		`repairs{state="Completed"} 2`, `repairs{state="Failed"} 1`, `repairs{state="Running"} 0`,
		`channel_age_seconds 4260`, `channel_overdue 1`, `channel_map_revision 7`,
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%s is missing from %q", want, got)
		}
	}
	u.Spec.AutoRepair.Enabled = new(false)
	if got := samples(t, func(s scrape) { s.health(u); s.hop(v1.ShturvalUpdateStatus{}) }); got != "" {
		t.Errorf("with the checks off and before any hop, got %s", got)
	}
}

func TestMoreNodesMakeNoMoreSeries(t *testing.T) {
	operations := make([]v1.ShturvalNodeOperation, 5000)
	for i := range operations {
		op := &operations[i]
		op.Name, op.Spec.Reason = fmt.Sprint("worker-", i), v1.OperationUpdate
		if i%10 == 0 {
			op.Status.Step = v1.StepDraining
			report.Stalled(v1.ReasonDrainBlocked, op.Name).Set(&op.Status.Conditions, 1, *ago(0))
		}
	}
	const want = `blocked_drains 500
node_operations{reason="Update",step="Draining"} 500
node_operations{reason="Update",step="Pending"} 4500
`
	if got := samples(t, func(s scrape) { s.operations(operations) }); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTheRulesAndTheDocsNameRealMetrics(t *testing.T) {
	named := map[string]bool{}
	for _, file := range []string{"../../../charts/shturval-update/alerts.yaml", "../../../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		clear(named)
		for _, use := range regexp.MustCompile(`(shturval_update_\w+)(\{.*?\})?`).FindAllStringSubmatch(string(text), -1) {
			desc, exists := gauges[use[1]]
			if named[use[1]] = true; !exists {
				t.Errorf("%s names %s, which does not exist", file, use[1])
				continue
			}
			_, labels, _ := strings.Cut(desc.String(), "variableLabels")
			for _, label := range regexp.MustCompile(`[{,] *(\w+)`).FindAllStringSubmatch(use[2], -1) {
				if !regexp.MustCompile(`\b` + label[1] + `\b`).MatchString(labels) {
					t.Errorf("%s: %s has no label %s", file, use[1], label[1])
				}
			}
		}
	}
	if len(named) != len(gauges) {
		t.Errorf("the docs name %v, of %v", slices.Sorted(maps.Keys(named)), slices.Sorted(maps.Keys(gauges)))
	}
}
