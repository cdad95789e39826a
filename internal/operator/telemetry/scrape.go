package telemetry

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// scrape turns statuses into samples.
type scrape struct {
	out chan<- prometheus.Metric
	now time.Time
}

func (s scrape) set(desc *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func setEach[Label ~string](s scrape, desc *prometheus.Desc, values map[Label]float64) {
	for label, value := range values {
		s.set(desc, value, string(label))
	}
}

// seconds counts up to now while there is no end.
func (s scrape) seconds(start metav1.Time, end *metav1.Time) float64 {
	return max(0, ptr.Deref(end, metav1.NewTime(s.now)).Sub(start.Time).Seconds())
}

func (s scrape) condition(kind, name string, conditions []metav1.Condition) {
	if outcome := report.Of(conditions); outcome.Condition != "" {
		s.set(condition, 1, kind, name, outcome.Condition, outcome.Reason)
	}
}

func (s scrape) update(u v1.ShturvalUpdateStatus) {
	s.set(versionInfo, 1, u.CurrentVersion, u.Floor, ptr.Deref(u.Target, v1.Target{}).Version, buildinfo.Version)
	phases := map[v1.Phase]float64{v1.PhaseIdle: 0, v1.PhaseBlocked: 0, v1.PhaseUpdating: 0, v1.PhasePaused: 0, v1.PhaseCancelled: 0, v1.PhaseFailed: 0}
	if u.Phase != "" {
		phases[u.Phase] = 1
	}
	setEach(s, phase, phases)
	s.set(lateNodes, float64(ptr.Deref(u.LateNodes, v1.LateNodes{}).Count))
	s.hop(u)
	s.repairs(u.Repairs)
}

// health passes over the result that stays in the status once the checks are turned off.
func (s scrape) health(u *v1.ShturvalUpdate) {
	if u.Status.Health != nil && u.Spec.HealthChecksOn() {
		for _, check := range u.Status.Health.Failed {
			s.set(failedChecks, 1, check)
		}
	}
}

func (s scrape) hop(u v1.ShturvalUpdateStatus) {
	if len(u.History) > 0 {
		s.set(hopDuration, s.seconds(u.History[0].StartTime, u.History[0].EndTime))
	}
	for _, stage := range u.Stages {
		s.set(stageState, 1, string(stage.Name), string(stage.State))
		if stage.StartTime != nil {
			s.set(stageDuration, s.seconds(*stage.StartTime, stage.CompletionTime), string(stage.Name))
		}
	}
	if n := u.Nodes; n != nil {
		s.set(nodes, float64(n.Updated), "Updated")
		s.set(nodes, float64(n.Total-n.Updated), "Pending")
	}
}

func (s scrape) repairs(status v1.RepairStatus) {
	states := map[v1.RepairState]float64{v1.RepairRunning: 0, v1.RepairCompleted: 0, v1.RepairFailed: 0, v1.RepairCalledOff: 0}
	for _, repair := range status.Recent {
		states[repair.State]++
	}
	setEach(s, repairs, states)
	reasons := map[string]float64{}
	for _, held := range status.Held {
		reasons[held.Reason]++
	}
	setEach(s, heldRepairs, reasons)
}

func (s scrape) channel(ch *v1.ShturvalUpdateChannel) {
	if last := ch.Status.LastSyncTime; last != nil {
		s.set(channelAge, s.seconds(*last, nil))
	}
	overdue := 0.0
	if health.SyncOverdue(ch, s.now) {
		overdue = 1
	}
	s.set(channelOverdue, overdue)
	s.set(channelAvailable, float64(len(ch.Status.Available)))
	s.set(channelRevision, float64(ch.Status.MapRevision))
}

func (s scrape) operations(operations []v1.ShturvalNodeOperation) {
	counts, blocked := map[[2]string]float64{}, 0.0
	for _, op := range operations {
		counts[[2]string{string(op.Spec.Reason), string(cmp.Or(op.Status.Step, v1.StepPending))}]++
		if report.Of(op.Status.Conditions).Reason == v1.ReasonDrainBlocked {
			blocked++
		}
	}
	for labels, count := range counts {
		s.set(nodeOperations, count, labels[:]...)
	}
	s.set(blockedDrains, blocked)
}

// gauges holds those below, by name. No label may name a node, a machine or a pod.
var gauges = map[string]*prometheus.Desc{}

var (
	versionInfo = gauge("version_info", "The installed platform version, the floor, the target, and the version of the updater.", "current", "floor", "target", "updater")
	phase       = gauge("phase", "1 for the phase of the update, 0 for the others.", "phase")
	condition   = gauge("condition", "1 for the condition that is true of an object: Ready, Reconciling or Stalled.", "kind", "name", "condition", "reason")

	hopDuration   = gauge("hop_duration_seconds", "How long the running hop has taken, or the latest one took.")
	stageState    = gauge("stage_state", "1 for the state of each stage of that hop.", "stage", "state")
	stageDuration = gauge("stage_duration_seconds", "How long each stage that has begun has taken, or took.", "stage")
	nodes         = gauge("nodes", "The nodes that are on that hop's Kubernetes version, and those that are not yet.", "state")
	lateNodes     = gauge("late_nodes", "The nodes that are behind the installed release between updates.")

	channelAge       = gauge("channel_age_seconds", "The time since the latest poll of the channel, whatever its result.")
	channelOverdue   = gauge("channel_overdue", "1 if a poll is more than ten minutes late.")
	channelAvailable = gauge("channel_available_versions", "The versions that can be installed.")
	channelRevision  = gauge("channel_map_revision", "The highest revision of the version map that the cluster has accepted.")

	nodeOperations = gauge("node_operations", "The node operations, by their reason and step.", "reason", "step")
	blockedDrains  = gauge("blocked_drains", "The drains that have passed their timeout and still wait for a pod.")
	repairs        = gauge("repairs", "The latest 20 repairs, by state.", "state")
	heldRepairs    = gauge("held_repairs", "The first 20 nodes that are due for a repair and do not get it now, by reason.", "reason")
	failedChecks   = gauge("health_check_failed", "1 for each health check that has found a problem in its latest run.", "check")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	name = "shturval_update_" + name
	gauges[name] = prometheus.NewDesc(name, help, labels, nil)
	return gauges[name]
}
