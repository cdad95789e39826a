package nodeoperation

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// snapshot is all that the next step depends on.
type snapshot struct {
	now          time.Time
	step         v1.Step
	stepStart    time.Time
	healthySince time.Time

	timeout, soak time.Duration
	drainSettings v1.DrainSettings

	node   kubeadm.Node
	reason v1.OperationReason
	// repair holds the cluster's settings for that.
	repair v1.AutoRepair
	// gone is true if the node has left, and idle if no update wants it to be worked on now.
	gone, idle bool
	// cordoned is true while our cordon is on record. note, machine and request are the operation's too.
	cordoned bool
	note     *v1.WorkloadNote
	machine  *v1.ReplacedMachine
	request  *operation.Request
	// template, rollout, leftOut and noSnapshot belong to an update. The last two come from waivers.
	template   nodepod.Template
	rollout    kubeadm.Rollout
	leftOut    []string
	noSnapshot bool
	// outdated is true between updates. retried is true once a person has run the failed task again from the host's shell.
	outdated, retried bool
	// checks is the verdict on an outdated node. It is zero until there is one.
	checks report.Outcome
	// retry is the update's spec.retry, and asksRetry is true if the operation has not seen that yet.
	task      v1.HostTask
	retry     string
	asksRetry bool

	pod nodepod.State
	results
}

// results are what this reconcile's needs have brought. Each is nil until a decision has needed it.
type results struct {
	admission *budget.Wait
	drained   *drained
	workloads *workload.Snapshot
}

// need is what a decision cannot be made without.
type need int

const (
	nothing need = iota
	admission
	drainPass
	workloadsBefore
	workloadsAfter
)

// decision is the step to be in, and what to do about the node pod.
type decision struct {
	// With a need, nothing else is set.
	needs        need
	step         v1.Step
	outcome      report.Outcome
	healthySince time.Time
	snapshot     *v1.EtcdSnapshot
	createPod    bool
	deletePod    bool
	// host is what the host has after its task, if that has changed.
	host     kubeadm.HostState
	sawRetry bool
	// backInService undoes the work's traces, the cordon among them, before the operation is over.
	backInService bool
	// task and unfinished are what the operation and the node are to remember. anew begins another attempt.
	task       v1.HostTask
	unfinished string
	anew       bool
	// note and machine are for the operation too.
	note    *v1.WorkloadNote
	machine *v1.ReplacedMachine
	// recheck is how long no reconcile is needed unless a watch brings one. Zero asks for the usual poll.
	recheck time.Duration
}

// waits is true for a decision that changes nothing but the operation's message and timers.
func (d decision) waits(s snapshot) bool {
	return d.step == s.step && !d.outcome.IsStalled() && !d.createPod && !d.deletePod && !d.sawRetry && !d.backInService &&
		d.task == s.task && d.unfinished == s.node.Unfinished
}

func (s snapshot) atWork() bool { return !s.idle && !s.gone }

// decide says what an operation does now. It reads no client and no clock.
func decide(s snapshot) decision {
	var d decision
	switch r, replaces := s.request, s.reason == v1.OperationReplace || s.reason == v1.OperationRepair; {
	// A node that somebody has returned to service is drained again before it is given up.
	case r != nil && (s.machine != nil || s.gone || s.node.Cordoned):
		d = s.unchanged(r.Step, r.Outcome)
		d.machine = r.Machine
		return d
	case s.idle:
		return s.unchanged(s.step, report.Working(v1.ReasonWaiting, "No update is upgrading Kubernetes now"))
	case s.gone:
		// A cycle or a repair follows the machine from here. But an autoscaler removes a node that a drain has emptied, whatever has become of its pods.
		if d = s.unchanged(v1.StepCompleted, report.Ready(v1.ReasonCompleted, "The node has left the cluster")); replaces {
			return d
		}
	case s.step == v1.StepDraining && s.callsOffOnUncordon() && !s.node.Cordoned && s.drained == nil:
		d = s.remember(s.enter(v1.StepCompleted))
	default:
		if d = next(s); d.needs != nothing {
			return d
		}
		d = s.remember(d)
	}
	return s.watchWorkloads(d)
}

func (s snapshot) unchanged(step v1.Step, outcome report.Outcome) decision {
	return decision{step: step, outcome: outcome, healthySince: s.healthySince, task: s.task, unfinished: s.node.Unfinished, note: s.note, machine: s.machine}
}

// next is the decision of the operation's step, before its workloads are heeded.
// An operation that has stalled is still decided on, so it goes on once the cause is fixed.
func next(s snapshot) decision {
	switch s.step {
	case v1.StepPreparing:
		return s.prepare()
	case v1.StepSavingSnapshot:
		return s.saveSnapshot()
	case v1.StepUpgradingControlPlane:
		return s.runTask(kubeadm.ControlPlaneWork, v1.StepVerifyingControlPlane)
	case v1.StepVerifyingControlPlane:
		return s.verify(kubeadm.ControlPlaneWork)
	case v1.StepDraining:
		return s.drain()
	case v1.StepDrained:
		return s.hold()
	case v1.StepUpdatingKubelet:
		return s.runTask(kubeadm.KubeletWork, v1.StepVerifyingKubelet)
	case v1.StepVerifyingKubelet:
		return s.verify(kubeadm.KubeletWork)
	// Whatever would complete an operation is held against its workloads.
	case v1.StepAwaitingWorkloads:
		return s.enter(v1.StepCompleted)
	default:
		return s.admit()
	}
}

func (s snapshot) runTask(work kubeadm.Work, then v1.Step) decision {
	lack := s.rollout.Lacks(s.node, work)
	switch {
	case s.pod.Phase == nodepod.Succeeded:
		d := s.enter(then)
		d.sawRetry = s.retried
		if work == kubeadm.KubeletWork {
			d.host = s.rollout.HostAfter(s.node)
		}
		return d
	// A new pod fetches the result from the host, so the node's word counts for nothing.
	case (s.pod.Phase == nodepod.Failed || s.pod.Phase == nodepod.Lost) && s.retried:
		d := s.wait("it was run again on the host")
		d.deletePod, d.sawRetry = true, true
		return d
	// An administrator may have finished a failed task by hand. A new kubelet that the task itself has left may be why it failed,
	// and kubeadm has more to do after the static pods than a control plane shows.
	case s.pod.Phase == nodepod.Failed && lack == "" && work == kubeadm.KubeletWork && s.task.LeftBehind:
		return s.enter(then)
	case s.pod.Phase == nodepod.Failed:
		return s.stall(v1.ReasonHostTaskFailed, fmt.Sprintf("The task on node %s failed: %s\n%s", s.node.Name, s.pod.Message, howToRetry))
	case s.overdue(s.timeout) && s.pod.Phase == nodepod.Lost && lack == "":
		return s.enter(then)
	case s.overdue(s.timeout):
		// A pod that was refused so far is still wanted, and so is one more after a reboot that has outlasted the deadline.
		// One that keeps getting lost may be taking its host down.
		d := s.timedOut(strings.Trim(lack+"; "+s.pod.Message, "; "))
		d.createPod, d.deletePod = s.pod.Phase == nodepod.Absent, s.pod.Phase == nodepod.Lost && s.pod.Created.Sub(s.stepStart) < s.timeout
		return d
	}
	d := s.wait(s.pod.Message)
	d.createPod, d.deletePod = s.pod.Phase == nodepod.Absent, s.pod.Phase == nodepod.Lost
	return d
}

// verify believes only the node. A pod that reports success proves nothing.
func (s snapshot) verify(work kubeadm.Work) decision {
	if lack := s.rollout.Lacks(s.node, work); lack != "" && s.overdue(s.timeout) {
		return s.timedOut(lack)
	} else if lack != "" {
		return s.wait(lack)
	}
	since := s.healthySince
	// The node may have been down between two reconciles.
	if changed := s.node.ReadyChanged; since.IsZero() || changed.After(since) && !changed.After(s.now) {
		since = s.now
	}
	if s.now.Sub(since) >= s.soak {
		return s.enter(v1.StepCompleted)
	}
	d := s.wait(fmt.Sprintf("it must stay Ready for %s", s.soak))
	d.healthySince, d.recheck = since, min(cmp.Or(d.recheck, poll), s.soak-s.now.Sub(since))
	return d
}

// onlyDrains is true for all work but an update. That ends with an empty node, which whoever asked for it then has.
func (s snapshot) onlyDrains() bool {
	return s.reason == v1.OperationMaintenance || s.reason == v1.OperationReplace || s.reason == v1.OperationRepair
}

func (s snapshot) overdue(limit time.Duration) bool { return s.now.Sub(s.stepStart) >= limit }

func (s snapshot) enter(step v1.Step) decision {
	s.step = step
	switch step {
	case v1.StepDrained:
		s.node.Cordoned = true
		return s.hold()
	case v1.StepCompleted:
		return decision{step: step, outcome: report.Ready(v1.ReasonCompleted, fmt.Sprintf("Node %s is done", s.node.Name))}
	default:
		return s.wait("")
	}
}

var activities = map[v1.Step]string{
	v1.StepPreparing:             "Staging binaries and images on node %s",
	v1.StepSavingSnapshot:        "Saving a snapshot of etcd on node %s",
	v1.StepUpgradingControlPlane: "Upgrading the control plane of node %s",
	v1.StepVerifyingControlPlane: "Checking the control plane of node %s",
	v1.StepDraining:              "Draining node %s",
	v1.StepUpdatingKubelet:       "Updating the kubelet of node %s",
	v1.StepVerifyingKubelet:      "Checking node %s",
}

func (s snapshot) wait(detail string) decision {
	message := fmt.Sprintf(activities[s.step], s.node.Name)
	if detail != "" {
		message += ": " + detail
	}
	d := decision{step: s.step, outcome: report.Working(string(s.step), message)}
	// A control plane's static pods are not watched.
	if !s.node.ControlPlane {
		d.recheck = max(min(watchedPoll, s.timeout-s.now.Sub(s.stepStart)), poll)
	}
	return d
}

func (s snapshot) stall(reason, message string) decision {
	return decision{step: s.step, outcome: report.Stalled(reason, message)}
}

func (s snapshot) timedOut(detail string) decision {
	if detail == "" {
		detail = "its pod has not ended"
	}
	return s.stall(v1.ReasonNodeTimedOut, fmt.Sprintf("Node %s is not done after %s: %s. %s", s.node.Name, s.timeout, detail, howToRetry))
}

// A task that failed halfway is not repeated unasked: each run of kubeadm restarts the control plane.
const howToRetry = "Fix the cause; to run the task again: stm update retry"
