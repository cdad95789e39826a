package nodeoperation

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

func leftBehind(s *snapshot) { s.task.LeftBehind = true }
func halfDone(s *snapshot)   { s.rollout.Nodes[1].Unfinished = v1.UnfinishedKubelet }
func drainedOff(s *snapshot) { s.rollout.Nodes[1].Cordoned = true }
func retry(s *snapshot)      { s.retry, s.asksRetry = "now", true }

func TestAFailedTaskIsRemembered(t *testing.T) {
	const (
		updating, checking = v1.StepUpdatingKubelet, v1.StepVerifyingKubelet
		kubelet            = v1.UnfinishedKubelet
	)
	failed, deadline := pod(nodepod.Failed, "it broke"), after(30*time.Minute)
	for name, tt := range map[string]struct {
		s          snapshot
		step       v1.Step
		unfinished string
		retries    int
	}{
		"a task that runs":                   {at(updating, pod(nodepod.Running, "")), updating, "", 0},
		"one that fails":                     {at(updating, failed), updating, kubelet, 0},
		"one that only changes the host":     {at(updating, failed, updated, func(s *snapshot) { s.task.KeepsKubelet = true }), updating, v1.UnfinishedHost, 0},
		"one that never ends":                {at(updating, pod(nodepod.Running, ""), updated, deadline), updating, kubelet, 0},
		"and is then given more time":        {at(updating, pod(nodepod.Running, ""), updated, halfDone), updating, kubelet, 0},
		"a node that does not come back":     {at(checking, updated, workerDown, deadline), checking, kubelet, 0},
		"and then does":                      {at(checking, updated, halfDone, deadline), checking, "", 0},
		"a new operation runs the task":      {at(v1.StepPending, updated, halfDone), v1.StepDraining, kubelet, 0},
		"which succeeds":                     {at(updating, pod(nodepod.Succeeded, ""), updated, halfDone), checking, "", 0},
		"or fails on the new kubelet":        {at(updating, failed, updated, halfDone), updating, kubelet, 0},
		"a control plane's work clears none": {at(v1.StepVerifyingControlPlane, controlPlaneOn(target), func(s *snapshot) { s.soak, s.rollout.Nodes[0].Unfinished = 0, kubelet }), v1.StepCompleted, kubelet, 0},
		"nor does a wait for workloads":      {at(v1.StepAwaitingWorkloads, updated, halfDone), v1.StepCompleted, kubelet, 0},

		"a retry":                         {at(updating, failed, drainedOff, leftBehind, retry), updating, kubelet, 1},
		"of a task that has done nothing": {at(checking, deadline, drainedOff, retry), updating, kubelet, 1},
		"on a node that takes pods again": {at(updating, failed, retry), v1.StepDraining, kubelet, 1},
		"of a control plane":              {at(v1.StepUpgradingControlPlane, failed, retry), v1.StepUpgradingControlPlane, v1.UnfinishedControlPlane, 1},
		"of one that still runs":          {at(updating, pod(nodepod.Running, ""), retry), updating, "", 0},
		"of a blocked drain":              {at(v1.StepDraining, blocked, after(time.Hour), retry), v1.StepDraining, "", 0},
	} {
		d := tt.s.remember(next(tt.s))
		if d.step != tt.step || d.unfinished != tt.unfinished || d.task.Retries != tt.retries || d.task.LastHandledRetry != tt.s.retry {
			t.Errorf("%s: decided on %s, with the node marked %q and the task %+v", name, d.step, d.unfinished, d.task)
		}
		if tt.retries > 0 && (d.outcome.IsStalled() || !d.anew || d.task.LeftBehind) {
			t.Errorf("%s: the new attempt begins with %+v", name, d)
		}
	}
}

func TestOnlyANodeThatWasBehindCanBeFinishedByHand(t *testing.T) {
	failed := pod(nodepod.Failed, "")
	for name, tt := range map[string]struct {
		s    snapshot
		want bool
	}{
		"on the former kubelet":     {at(v1.StepUpdatingKubelet, failed), true},
		"on a new one that crashes": {at(v1.StepUpdatingKubelet, failed, updated, workerDown), false},
		"while the task runs":       {at(v1.StepUpdatingKubelet, pod(nodepod.Running, "")), false},
	} {
		if got := tt.s.remember(next(tt.s)).task.LeftBehind; got != tt.want {
			t.Errorf("%s: left behind is %t", name, got)
		}
	}
}

func TestARetryRepeatsKubeadmUpgradeApply(t *testing.T) {
	s := at(v1.StepSavingSnapshot, controlPlaneOn(old), onCP, func(s *snapshot) { s.noSnapshot = true })
	task := s.remember(next(s)).task
	s = at(v1.StepUpgradingControlPlane, controlPlaneOn(target), pod(nodepod.Failed, "addon/coredns"), retry, func(s *snapshot) { s.task = task })
	if task = s.remember(next(s)).task; !task.FirstControlPlane || task.Retries != 1 {
		t.Errorf("the task is %+v", task)
	}
	marked := func(n *snapshot) { n.rollout.Nodes[0].Unfinished, n.noSnapshot = s.remember(next(s)).unfinished, true }
	if d := next(at(v1.StepPending, onCP, marked)); d.step != v1.StepSavingSnapshot {
		t.Errorf("a new operation goes to %s", d.step)
	}
	anew := at(v1.StepSavingSnapshot, onCP, marked)
	if task = anew.remember(next(anew)).task; !task.FirstControlPlane {
		t.Errorf("a new operation's task is %+v", task)
	}
}

func TestAnOutdatedNodeWaitsForItsChecks(t *testing.T) {
	for want, verdict := range map[string]report.Outcome{
		"Pending Checking":     {},
		"Pending DiskSpaceLow": report.Stalled(v1.ReasonDiskSpaceLow, "it is full"),
		"Preparing Preparing":  report.Ready(string(v1.CheckPassed), ""),
	} {
		d := next(at(v1.StepPending, func(s *snapshot) { s.outdated, s.checks = true, verdict }))
		if got := strings.Join([]string{string(d.step), d.outcome.Reason}, " "); got != want {
			t.Errorf("with the verdict %+v: %s, want %s", verdict, got, want)
		}
	}
}
