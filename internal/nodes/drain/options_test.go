package drain

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestAPoolOverridesOnlyWhatItSets(t *testing.T) {
	minutes := func(n time.Duration) *metav1.Duration { return &metav1.Duration{Duration: n * time.Minute} }
	cluster := v1.DrainSettings{Timeout: minutes(30), DrainOptions: v1.DrainOptions{Isolation: new(false), GracePeriod: minutes(1), OnTimeout: v1.TimeoutForce}}
	pool := v1.PoolDrainSettings{Timeout: minutes(5), DrainOptions: v1.DrainOptions{Isolation: new(true), LocalData: v1.PodsBlock, OnTimeout: v1.TimeoutStop}}
	for _, tt := range []struct{ got, want Options }{
		{OptionsOf(v1.DrainSettings{Timeout: minutes(30)}, v1.PoolDrainSettings{}), Options{Timeout: 30 * time.Minute}},
		{OptionsOf(cluster, v1.PoolDrainSettings{}), Options{Timeout: 30 * time.Minute, GracePeriod: time.Minute, NoIsolation: true, Force: true}},
		{OptionsOf(cluster, pool), Options{Timeout: 5 * time.Minute, GracePeriod: time.Minute, KeepLocalData: true}},
	} {
		if tt.got != tt.want {
			t.Errorf("got %+v, want %+v", tt.got, tt.want)
		}
	}
}

func (s *site) dryRunReasons() (reasons []string) {
	for _, f := range s.drainer.DryRun(s.Context(), map[string]Options{s.job.Node: s.job.Options}) {
		if f.Harmless {
			f.Reason = "note " + f.Reason
		}
		reasons = append(reasons, f.Reason)
	}
	return reasons
}

func (s *site) wantPlanned(want ...string) {
	s.Helper()
	if got := s.dryRunReasons(); !slices.Equal(got, want) {
		s.Errorf("the plan finds %q, want %q", got, want)
	}
}

var optionCases = map[string]func(*site){
	"off-for-the-pool": func(s *site) {
		s.deploy(2)
		s.budget("web", atLeast("2"))
		s.wantPlanned("note SolvedByIsolation")
		s.job.NoIsolation = true
		s.wantPlanned("BudgetExhausted")
		s.until("The disruption budget web needs 2 healthy pods")
		s.kept(2, 0)
		s.job.Force = true
		s.wantPlanned("note Forced")
		s.until("The disruption budget web needs 2 healthy pods")
		s.later = s.job.Timeout
		s.until("Forced Deployment")
		s.finish(2)
	},
	"local-data": func(s *site) {
		s.deploy(2, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		})
		s.job.KeepLocalData = true
		s.wantPlanned("LocalData")
		s.until("would lose the emptyDir cache")
		s.kept(2, 0)
		s.job.KeepLocalData = false
		s.wantPlanned("note LocalData")
		s.finish(2)
	},
	"unmanaged": func(s *site) {
		s.create(&corev1.Pod{ObjectMeta: s.meta("debug"), Spec: s.template().Spec})
		s.begin(1)
		s.wantPlanned("NoController")
		s.until("has no controller")
		s.job.EvictUnmanaged = true
		s.wantPlanned()
		s.finish(0)
		s.kept(0, 0)
	},
	"force-moves-the-others-first": func(s *site) {
		s.create(&corev1.Pod{ObjectMeta: s.meta("debug"), Spec: s.template().Spec})
		s.create(&appsv1.Deployment{ObjectMeta: s.meta("web"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}})
		s.begin(2)
		s.job.Force, s.job.Timeout = true, 8*time.Minute
		s.isolateFirst(1)
		s.later = 6 * time.Minute
		s.await("the eviction", func() bool { s.pass(); return len(s.last.Blockers) == 1 && s.last.Blockers[0].Name == "debug" })
		s.kept(1, 1)
	},
	"returning": func(s *site) {
		s.deploy(1, func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeName = s.nodes[0] })
		s.await("a cordon that is later than the pod", func() bool { return s.pass() != "" })
		s.job.Started = s.job.Started.Add(-schedulerLag)
		s.until("PodReturned", "in spite of the cordon")
		s.finish(1)
	},
	"dead-node": func(s *site) {
		s.deploy(2)
		s.budget("web", atLeast("2"))
		s.ok(s.box.SetReady(s.Context(), s.job.Node, false))
		s.await("the end of the drain", func() bool {
			// No kubelet confirms the end of a pod, so the drain only waits out its grace period.
			if s.pass(); s.count(func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil }) > 0 {
				s.later = 2 * time.Minute
			}
			return len(s.last.Blockers) == 0
		})
		s.await("both replacements", func() bool { return s.count(s.onNode(1))+s.count(s.onNode(2)) == 2 })
	},
}
