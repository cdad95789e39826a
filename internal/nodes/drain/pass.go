package drain

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubectl/pkg/util/podutils"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const maxNotes = 256 // the bound in the CRD

// outcome is where a pod stands after its step.
type outcome struct {
	judged
	rank    int
	cause   string
	evicted *workload.Eviction
}

const (
	rankKept = iota
	rankRefused
	rankWaiting
	// rankDue is for a pod that is to be evicted without a replacement first, and rankBehind for one that others hold up.
	rankDue
	rankBehind
	rankLeaving
	rankGone
)

var (
	leaving = outcome{rank: rankLeaving, cause: "is shutting down"}
	due     = outcome{rank: rankDue}
)

func (o *outcome) set(to outcome) { o.rank, o.cause = to.rank, to.cause }

func tryAgain(err error) outcome { return refused("is tried again: " + err.Error()) }

func refused(cause string) outcome { return outcome{rank: rankRefused, cause: cause} }

func waiting(cause string) outcome { return outcome{rank: rankWaiting, cause: cause} }

type pass struct {
	Job
	*reader
	// health is the status of the node's Ready condition.
	health corev1.ConditionStatus
	// volumesMayGo is true where a person has given up the node's data.
	volumesMayGo bool
	// held is true while a pod blocks the drain outright. Moving the others would then be for nothing, unless force is to come.
	held bool

	notesMu sync.Mutex
}

// lost is true for a node that is down. Its pods serve nobody, whatever their status says.
func (p *pass) lost() bool {
	return p.health == corev1.ConditionFalse || p.health == corev1.ConditionUnknown
}

func (p *pass) serves(pod *corev1.Pod) bool { return podutils.IsPodReady(pod) && !p.lost() }

type judged struct {
	pod     *corev1.Pod
	verdict verdict
}

// podsToMove returns the pods that must leave.
func (p *pass) podsToMove(ctx context.Context) (pods []judged, err error) {
	node, err := p.client.CoreV1().Nodes().Get(ctx, p.Node, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", p.Node, err)
	}
	if _, c := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); c != nil {
		p.health = c.Status
	}
	p.volumesMayGo = kubeadm.AllowsVolumeLoss(node.Annotations)
	all, err := p.podsOn(ctx, p.Node)
	if err != nil {
		return nil, err
	}
	for _, pod := range all {
		if !isIsolated(&pod) && whyStay(&pod, p.Options) != "" {
			continue
		}
		v, err := p.judge(ctx, &pod, p.Options, p.Now)
		if err != nil {
			return nil, err
		}
		if ignoredCordon(&pod, p.Started) {
			p.note(&pod, v.workload(&pod), v1.ReasonPodReturned, fmt.Sprintf("pod %s has come to the node in spite of the cordon, and is left there", pod.Name))
			continue
		}
		pods = append(pods, judged{&pod, v})
		p.held = p.held || v.action == Block && pod.DeletionTimestamp == nil && !p.Force
	}
	return pods, nil
}

// move does what costs no capacity first. So no replica is out while the drain waits for something else, or stops.
func (p *pass) move(ctx context.Context, pods []judged) []outcome {
	outcomes := parallel.Map(podsInFlight, pods, func(j judged) outcome {
		o := p.step(ctx, j.pod, j.verdict)
		o.judged = j
		return o
	})
	early := !p.lost() && slices.ContainsFunc(outcomes, func(o outcome) bool { return o.rank == rankKept || o.rank == rankWaiting })
	var evictions []*outcome
	for i := range outcomes {
		if o := &outcomes[i]; o.rank == rankDue && early {
			o.set(outcome{rank: rankBehind, cause: "waits until the pods that can move without a gap have gone"})
		} else if o.rank == rankDue {
			evictions = append(evictions, o)
		}
	}
	if len(evictions) > 0 {
		p.evictAll(ctx, evictions)
	}
	for _, o := range evictions {
		if p.forced() && o.rank < rankDue {
			o.cause += "; " + p.spared(o.pod)
		}
	}
	return outcomes
}

func (p *pass) step(ctx context.Context, pod *corev1.Pod, v verdict) outcome {
	var (
		result outcome
		err    error
	)
	switch {
	case pod.DeletionTimestamp != nil:
		result = p.shuttingDown(pod)
	case finished(pod):
		result, err = leaving, p.delete(ctx, pod, 0)
	case p.forced() && p.spared(pod) == "":
		p.note(pod, v.workload(pod), v1.ReasonForced, fmt.Sprintf("pod %s is deleted, as the drain has taken %s", pod.Name, p.Timeout))
		result, err = leaving, p.delete(ctx, pod, p.GracePeriod)
	case isIsolated(pod):
		result, err = p.followIsolation(ctx, pod, v)
	case p.forced():
		return due
	case v.action == Block:
		result = refused(v.why + "; " + v.remedy)
	case p.held:
		result = waiting("waits until no other pod blocks the drain")
	default:
		if hold, holds := p.letFinish(pod, v); holds {
			return hold
		} else if v.action != Isolate {
			return due
		}
		result, err = p.beginIsolation(ctx, pod, v)
	}
	if err != nil {
		return tryAgain(err)
	}
	return result
}

// shuttingDown does not wait for a kubelet that is not there to confirm the pod's end.
func (p *pass) shuttingDown(pod *corev1.Pod) outcome {
	switch expired := p.Now.After(pod.DeletionTimestamp.Time); {
	case p.health == corev1.ConditionUnknown, expired && (p.health == corev1.ConditionFalse || p.forced()):
		return outcome{rank: rankGone}
	case len(pod.Finalizers) > 0:
		return outcome{rank: rankLeaving, cause: leaving.cause + ", and waits for the finalizers " + report.Names(pod.Finalizers)}
	}
	return leaving
}

func (p *pass) ask(ctx context.Context, pod *corev1.Pod, dryRun bool) answer {
	return p.askEviction(ctx, pod, p.GracePeriod, dryRun)
}

func (p *pass) noted(workload, reason string) (v1.DrainNote, bool) {
	p.notesMu.Lock()
	defer p.notesMu.Unlock()
	if i := p.noteIndex(workload, reason); i >= 0 {
		return p.Notes[i], true
	}
	return v1.DrainNote{}, false
}

func (p *pass) noteIndex(workload, reason string) int {
	return slices.IndexFunc(p.Notes, func(n v1.DrainNote) bool { return n.Workload == workload && n.Reason == reason })
}

// note keeps one note for each workload and reason. A failed isolation is what the next pass acts on, so it makes room for itself.
func (p *pass) note(pod *corev1.Pod, workload, reason, message string) {
	p.notesMu.Lock()
	defer p.notesMu.Unlock()
	n, i := v1.DrainNote{Workload: workload, Reason: reason, Message: report.Brief(message), Time: metav1.NewTime(p.Now)}, p.noteIndex(workload, reason)
	switch {
	case reason != v1.ReasonIsolationFailed && (i >= 0 || len(p.Notes) >= maxNotes):
		return
	case i >= 0:
		p.Notes[i] = n
	default:
		p.Notes = append(p.Notes[max(0, len(p.Notes)+1-maxNotes):], n)
	}
	if p.OnNote != nil {
		p.OnNote(pod, n)
	}
}

// await notes a wait that is by design, which was still going on at the given time. The drain's timeout counts from there.
func (p *pass) await(workload, message string, at time.Time) {
	p.notesMu.Lock()
	defer p.notesMu.Unlock()
	n := v1.DrainNote{Workload: workload, Reason: v1.ReasonAwaited, Message: report.Brief(message), Time: metav1.NewTime(at.Truncate(time.Second))}
	if i := p.noteIndex(workload, n.Reason); i < 0 && len(p.Notes) < maxNotes {
		p.Notes = append(p.Notes, n)
	} else if i >= 0 && n.Time.After(p.Notes[i].Time.Time) {
		p.Notes[i] = n
	}
}
