package update

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

const (
	// preparingAtOnce spares the mirror. A large cluster goes beyond it, so as to need no more than preparingRounds.
	preparingAtOnce, preparingRounds = 10, 50
	// Preparing changes nothing that runs, so a failure is simply tried again.
	prepareRetry = 30 * time.Second
)

// unprepared returns all pending nodes at first, and then those that have joined since, such as a repair's replacement.
func unprepared(rec *record.Record, rollout kubeadm.Rollout, operations []v1.ShturvalNodeOperation) []kubeadm.Node {
	var nodes []kubeadm.Node
	taken := byNode(operations)
	for _, n := range rollout.Nodes {
		if rec.Covers(n.UID, n.Created) || rollout.Work(n) == kubeadm.NoWork {
			continue
		}
		if op := taken[n.Name]; op == nil || op.Spec.Reason != v1.OperationRepair && op.Spec.Reason != v1.OperationReplace {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// prepareNodes stages binaries and images on all nodes before the first is touched,
// so that a node that cannot pull, or a mirror that goes down, does not strand a half-updated cluster.
func (p *planner) prepareNodes(template nodepod.Template, nodes []kubeadm.Node) (progress, error) {
	template.SkipTrial = p.update.Spec.Waives(v1.CheckBinaryTrial, p.record.Target())
	pods := map[string]*corev1.Pod{}
	for i := range p.preparePods {
		pods[p.preparePods[i].Name] = &p.preparePods[i]
	}
	attempt := func(n kubeadm.Node) string { return p.hop.Digest + "-" + string(n.UID) }
	podOf := func(n kubeadm.Node) *corev1.Pod { return pods[nodepod.Name(hosttask.Prepare, n.Name, attempt(n))] }
	step := nextPrepareStep(nodes, func(n kubeadm.Node) nodepod.State { return nodepod.StateOf(podOf(n)) }, p.update.Spec.Nodes.Timeout.Duration, p.now)
	for _, n := range step.remove {
		p.d.deletePods = append(p.d.deletePods, *podOf(n))
	}
	for _, n := range step.start {
		pod, err := template.Pod(hosttask.Prepare, n, attempt(n))
		if err != nil {
			return progress{}, err
		}
		p.d.createPods = append(p.d.createPods, pod)
	}
	if !step.done {
		return step.progress, p.podRefusal
	}
	p.record.Prepared = true
	for _, n := range nodes {
		p.record.NotePrepared(n.UID, n.Created)
		if untried := nodepod.StateOf(podOf(n)).Untried(); untried != "" {
			p.announce(corev1.EventTypeWarning, v1.ReasonBinariesNotTried, fmt.Sprintf("On node %s this could not be tried: %s", n.Name, untried))
		}
	}
	return step.progress, nil
}

// prepareStep names the nodes whose pods are to be deleted and created.
type prepareStep struct {
	progress
	remove, start []kubeadm.Node
	done          bool
}

func nextPrepareStep(nodes []kubeadm.Node, podOf func(kubeadm.Node) nodepod.State, timeout time.Duration, now time.Time) prepareStep {
	var (
		step             prepareStep
		prepared, active int
		detail           string
	)
	for _, n := range nodes {
		switch pod := podOf(n); pod.Phase {
		case nodepod.Succeeded:
			prepared++
		case nodepod.Absent:
			step.start = append(step.start, n)
		case nodepod.Running:
			active++
			if pod.Message != "" {
				detail = fmt.Sprintf("; node %s: %s", n.Name, pod.Advised())
			}
			if now.Sub(pod.Created) >= timeout {
				step.progress = failed(v1.ReasonNodeTimedOut, strings.TrimSuffix(
					fmt.Sprintf("Node %s is not prepared after %s: %s", n.Name, timeout, strings.Trim(n.Trouble()+"; "+pod.Advised(), "; ")), ": "))
			}
		case nodepod.Failed, nodepod.Lost:
			active++
			step.progress = failed(v1.ReasonHostTaskFailed, fmt.Sprintf("Node %s cannot be prepared: %s. Fix the cause; it is tried again by itself", n.Name, pod.Message))
			if now.Sub(pod.Created) >= prepareRetry && now.Sub(pod.Ended) >= prepareRetry {
				step.remove = append(step.remove, n)
			}
		}
	}
	step.start, step.done = step.start[:max(0, min(len(step.start), max(preparingAtOnce, len(nodes)/preparingRounds)-active))], prepared == len(nodes)
	if step.state == "" {
		step.progress = running(fmt.Sprintf("Staging binaries and images (%d of %d nodes done)%s", prepared, len(nodes), detail))
	}
	return step
}

// prepares is false for an outdated node's pod, which belongs to its operation.
func prepares(pod client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return pod.GetLabels()[nodepod.ActionLabel] == string(hosttask.Prepare) && (owner == nil || owner.Kind != "ShturvalNodeOperation")
}
