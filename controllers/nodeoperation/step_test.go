package nodeoperation

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

var (
	began       = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	old, target = version.MustParseSemantic("1.33.4"), version.MustParseSemantic("1.34.3")
)

func awaited(until time.Duration) func(*snapshot) {
	return func(s *snapshot) { s.drained.Awaited = began.Add(until) }
}

// at is a snapshot of a cluster of the nodes cp and worker, at the start of a step.
// The steps of a control plane are cp's. The others are the worker's, with the control plane upgraded.
func at(step v1.Step, changes ...func(*snapshot)) snapshot {
	cluster := &kubeadm.Cluster{Nodes: []kubeadm.Node{
		{Name: "cp", Ready: true, Kubelet: old, ControlPlane: true},
		{Name: "worker", Ready: true, Kubelet: old},
	}}
	s := snapshot{
		now: began, step: step, stepStart: began, timeout: 30 * time.Minute, soak: time.Minute,
		results: results{admission: &budget.Wait{}, drained: &drained{Options: drain.Options{Timeout: time.Hour}}},
		rollout: kubeadm.Rollout{Cluster: cluster, Target: target}, node: cluster.Nodes[1],
	}
	controlPlaneOn(target)(&s)
	if step == v1.StepUpgradingControlPlane || step == v1.StepVerifyingControlPlane {
		controlPlaneOn(old)(&s)
		onCP(&s)
	}
	for _, change := range changes {
		change(&s)
	}
	s.node, _ = cluster.Node(s.node.Name)
	return s
}

func controlPlaneOn(v *version.Version) func(*snapshot) {
	return func(s *snapshot) {
		pod := kubeadm.StaticPod{Version: v, Ready: true}
		s.rollout.Config.KubernetesVersion = v.String()
		s.rollout.Nodes[0].Pods = map[string]kubeadm.StaticPod{"kube-apiserver": pod, "kube-controller-manager": pod, "kube-scheduler": pod}
	}
}

func after(d time.Duration) func(*snapshot) { return func(s *snapshot) { s.now = began.Add(d) } }

func pod(phase nodepod.Phase, message string) func(*snapshot) {
	return func(s *snapshot) { s.pod = nodepod.State{Phase: phase, Message: message} }
}

func onCP(s *snapshot)       { s.node = s.rollout.Nodes[0] }
func cpDown(s *snapshot)     { s.admission.Why = "node cp is not Ready" }
func workerDown(s *snapshot) { s.rollout.Nodes[1].Ready = false }
func updated(s *snapshot)    { s.rollout.Nodes[1].Kubelet = target }
func rival(s *snapshot)      { s.admission = &budget.Wait{Why: "node cp is being worked on", Passing: true} }
func blocked(s *snapshot) {
	s.drained.Blockers = []v1.DrainBlocker{{Namespace: "shop", Name: "db-0", Cause: "cannot be evicted."}, {Name: "web"}}
}

func forced(leaving bool) func(*snapshot) {
	return func(s *snapshot) { s.drained.Force, s.drained.Leaving = true, leaving }
}

func TestNext(t *testing.T) {
	const (
		pending, draining, completed = v1.StepPending, v1.StepDraining, v1.StepCompleted
		upgrading, checkingCP        = v1.StepUpgradingControlPlane, v1.StepVerifyingControlPlane
		updating, checking           = v1.StepUpdatingKubelet, v1.StepVerifyingKubelet
	)
	deadline := after(30 * time.Minute)
	for _, tt := range []struct {
		name string
		s    snapshot
		step v1.Step
		// stalled is the reason, if a person must act.
		stalled, words string
	}{
		{"a control plane is not drained", at(pending, controlPlaneOn(old), onCP), v1.StepSavingSnapshot, "", "cp"},
		{"a kubelet is drained first", at(pending), draining, "", "worker"},
		{"nothing to do", at(pending, updated, rival), completed, "", "done"},
		{"a kubelet waits for the control plane", at(pending, controlPlaneOn(old)), pending, "", "cp is not on 1.34.3"},
		{"a rival has its own deadline", at(pending, rival, deadline), pending, "", "cp is being worked on"},
		{"another node is down", at(pending, cpDown), pending, "", "cp is not Ready"},
		{"another node stays down", at(pending, cpDown, deadline), pending, v1.ReasonNodeNotReady, "cp is not Ready"},
		{"it came back late", at(pending, deadline), draining, "", ""},

		{"a drain has its own timeout", at(draining, blocked, deadline), draining, "", "pod shop/db-0 cannot be evicted (and 1 more)"},
		{"a drain is blocked", at(draining, blocked, after(time.Hour)), draining, v1.ReasonDrainBlocked, "shop/db-0"},
		{"a wait by design is no part of the timeout", at(draining, blocked, after(time.Hour), awaited(time.Minute)), draining, "", "shop/db-0"},
		{"but a queue that stands still is", at(draining, blocked, after(2*time.Hour), awaited(time.Hour)), draining, v1.ReasonDrainBlocked, "shop/db-0"},
		{"the only good pod stops a drain at once", at(draining, blocked, func(s *snapshot) { s.drained.Kept = true }), draining, v1.ReasonReplacementFailed, v1.WaitAnnotation},
		{"forced pods get their grace", at(draining, blocked, after(time.Hour), forced(true)), draining, "", "shop/db-0"},
		{"even force is refused", at(draining, blocked, after(time.Hour), forced(false)), draining, v1.ReasonDrainBlocked, "even by force"},
		{"a late drain goes on", at(draining, after(2*time.Hour)), updating, "", ""},

		{"a pod that cannot start", at(updating, pod(nodepod.Running, "ErrImagePull")), updating, "", "ErrImagePull"},
		{"a pod that never starts", at(updating, pod(nodepod.Running, "ErrImagePull"), deadline), updating, v1.ReasonNodeTimedOut, "ErrImagePull"},
		{"a pod that never ends", at(updating, pod(nodepod.Running, ""), updated, deadline), updating, v1.ReasonNodeTimedOut, "its pod has not ended"},
		{"a late success is checked", at(updating, pod(nodepod.Succeeded, ""), deadline), checking, "", ""},
		{"a pod was lost after its work", at(updating, pod(nodepod.Lost, "Unknown"), updated, deadline), checking, "", ""},
		{"a pod keeps getting lost", at(updating, pod(nodepod.Lost, "Unknown"), deadline, func(s *snapshot) { s.pod.Created = s.now }), updating, v1.ReasonNodeTimedOut, "Unknown"},
		{"a task fails", at(upgrading, pod(nodepod.Failed, "etcd is full")), upgrading, v1.ReasonHostTaskFailed, "etcd is full"},
		{"a failure says how to retry", at(updating, pod(nodepod.Failed, "")), updating, v1.ReasonHostTaskFailed, "stm update retry"},
		{"a failed task was finished by hand", at(updating, pod(nodepod.Failed, ""), updated, leftBehind), checking, "", ""},
		{"a failed task has left its new kubelet", at(updating, pod(nodepod.Failed, "it does not stay up"), updated), updating, v1.ReasonHostTaskFailed, "does not stay up"},
		{"kubeadm fails after the static pods", at(upgrading, pod(nodepod.Failed, "addon/coredns"), controlPlaneOn(target)), upgrading, v1.ReasonHostTaskFailed, "addon/coredns"},

		{"an old kubelet gets time", at(checking, after(30*time.Minute-time.Second)), checking, "", "reports 1.33.4"},
		{"a kubelet stays old", at(checking, deadline), checking, v1.ReasonNodeTimedOut, "should be on 1.34.3, and reports 1.33.4"},
		{"a new kubelet stays down", at(checking, updated, workerDown, deadline), checking, v1.ReasonNodeTimedOut, "not Ready"},
		{"a control plane stays old", at(checkingCP, deadline), checkingCP, v1.ReasonNodeTimedOut, "should be on 1.34.3, and runs 1.33.4"},
		{"an outdated node soaks too", at(checking, updated, deadline), checking, "", "stay Ready for 1m"},
		{"no soak", at(checking, updated, func(s *snapshot) { s.soak = 0 }), completed, "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d, stalled := next(tt.s), ""
			if d.outcome.IsStalled() {
				stalled = d.outcome.Reason
			}
			if d.step != tt.step || stalled != tt.stalled || !strings.Contains(d.outcome.Message, tt.words) || d.outcome.IsReady() != (tt.step == completed) {
				t.Errorf("next() = %s, %+v; want %s, stalled %q, with %q", d.step, d.outcome, tt.step, tt.stalled, tt.words)
			}
			if d.createPod || d.deletePod {
				t.Errorf("next() = %+v, want the pod left alone", d)
			}
		})
	}
}

func TestOnlyAnAbsentOrLostPodIsReplaced(t *testing.T) {
	for _, step := range []v1.Step{v1.StepUpgradingControlPlane, v1.StepUpdatingKubelet} {
		for _, phase := range []nodepod.Phase{nodepod.Absent, nodepod.Running, nodepod.Succeeded, nodepod.Failed, nodepod.Lost} {
			if d := next(at(step, pod(phase, ""))); d.createPod != (phase == nodepod.Absent) || d.deletePod != (phase == nodepod.Lost) {
				t.Errorf("%s with a pod in phase %d: next() = %+v", step, phase, d)
			}
		}
	}
}

func TestTheControlPlaneWaitsForItsSnapshot(t *testing.T) {
	const saving, upgrading = v1.StepSavingSnapshot, v1.StepUpgradingControlPlane
	ended := func(s *snapshot) { s.pod.Created, s.pod.Ended = began, began }
	waived := func(s *snapshot) { s.noSnapshot = true }
	for name, tt := range map[string]struct {
		s                      snapshot
		step                   v1.Step
		create, again, stalled bool
		path                   string
	}{
		"no pod yet":                 {s: at(saving), step: saving, create: true},
		"saving":                     {s: at(saving, pod(nodepod.Running, ""), ended), step: saving},
		"saved":                      {s: at(saving, onCP, pod(nodepod.Succeeded, `{"path":"/a.db"}`)), step: upgrading, path: "cp:/a.db"},
		"success without a snapshot": {s: at(saving, pod(nodepod.Succeeded, "Completed"), ended), step: saving, stalled: true},
		"failed":                     {s: at(saving, pod(nodepod.Failed, "full"), ended), step: saving, stalled: true},
		"failed a while ago":         {s: at(saving, pod(nodepod.Failed, "full"), ended, after(repeatAfter)), step: saving, stalled: true, again: true},
		"never ends":                 {s: at(saving, pod(nodepod.Running, ""), ended, after(time.Hour)), step: saving, stalled: true},
		"waived":                     {s: at(saving, waived), step: upgrading},
		"waived after a failure":     {s: at(saving, pod(nodepod.Failed, "full"), waived), step: upgrading},
	} {
		d, path := next(tt.s), ""
		if d.snapshot != nil {
			path = d.snapshot.Node + ":" + d.snapshot.Path
		}
		if d.step != tt.step || d.createPod != tt.create || d.deletePod != tt.again || d.outcome.IsStalled() != tt.stalled || path != tt.path {
			t.Errorf("%s: next() = %+v", name, d)
		}
	}
}

func TestALostPodIsReplacedOncePastTheDeadline(t *testing.T) {
	for age, want := range map[time.Duration]bool{time.Minute: true, 31 * time.Minute: false} {
		created := func(s *snapshot) { s.pod.Created = began.Add(age) }
		if d := next(at(v1.StepUpdatingKubelet, pod(nodepod.Lost, ""), after(30*time.Minute), created)); d.deletePod != want {
			t.Errorf("a pod from %s into the step is replaced: %t, want %t", age, d.deletePod, want)
		}
	}
}

func TestAPodThatWasRefusedIsCreatedPastTheDeadline(t *testing.T) {
	if d := next(at(v1.StepUpdatingKubelet, after(time.Hour))); !d.createPod || !d.outcome.IsStalled() {
		t.Errorf("next() = %+v", d)
	}
}

func TestTheSoakIsUnbroken(t *testing.T) {
	readyChanged := func(d time.Duration) func(*snapshot) {
		return func(s *snapshot) { s.rollout.Nodes[1].ReadyChanged = began.Add(d) }
	}
	for _, tt := range []struct {
		name      string
		now       time.Duration
		change    func(*snapshot)
		completed bool
		since     time.Time
	}{
		{"in its last second", 59 * time.Second, updated, false, began},
		{"over", time.Minute, updated, true, time.Time{}},
		{"seen down", time.Minute, workerDown, false, time.Time{}},
		{"down between two looks", time.Minute, readyChanged(30 * time.Second), false, began.Add(time.Minute)},
		{"the node's clock is ahead", time.Minute, readyChanged(time.Hour), true, time.Time{}},
	} {
		s := at(v1.StepVerifyingKubelet, updated, after(tt.now), tt.change)
		s.healthySince = began
		if d := next(s); (d.step == v1.StepCompleted) != tt.completed || !d.healthySince.Equal(tt.since) {
			t.Errorf("%s: next() = %s, healthy since %s", tt.name, d.step, d.healthySince)
		}
	}
}

func TestAnOutdatedNodeThatCannotPullIsSentToInstall(t *testing.T) {
	for message, want := range map[string]bool{"ErrImagePull: x509": true, "ImagePullBackOff: x509": true, "CreateContainerConfigError: Image": false} {
		for _, waited := range []time.Duration{0, time.Hour} {
			s := at(v1.StepPreparing, after(waited))
			s.pod = nodepod.State{Phase: nodepod.Running, Stuck: true, Message: message, Created: began}
			if got := next(s).outcome.Message; !strings.Contains(got, message) || strings.Contains(got, "run stm install again") != want {
				t.Errorf("after %s: %s", waited, got)
			}
		}
	}
}
