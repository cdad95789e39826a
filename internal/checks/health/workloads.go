package health

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// workload is what Deployments, StatefulSets and DaemonSets have in common.
type workload struct {
	helm.Workload
	created           metav1.Time
	wanted, available int32
	selector          *metav1.LabelSelector
	// rolling is true while it has both old pods and new ones.
	rolling bool
}

// short is also true during a roll, as old pods that serve can hide new ones that cannot start.
func (w workload) short() bool { return w.available < w.wanted || w.rolling }

func (w workload) object() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

func (s *snapshot) checkWorkloads(ctx context.Context, of service) (found report.Findings) {
	for _, name := range of.Workloads {
		w, err := s.readWorkload(ctx, name)
		switch {
		case absent(err) && (of.Pending || of.Failed): // The release has not got that far, and is reported itself.
		case absent(err):
			var missing report.Findings
			missing.Add(Services, "WorkloadMissing", w.object(), of.object()+" has it, and it does not exist",
				fmt.Sprintf("restore it: helm -n %s get manifest %s | kubectl -n %[1]s apply -f -", of.Namespace, of.Name.Name))
			found = append(found, s.platform.duringHop(missing)...)
		case err != nil:
			found.Unread(w.object(), err, Services)
		case w.wanted == 0 && of.updater:
			found.Add(Services, "UpdaterStopped", w.object(), "it is scaled to zero, so nothing is updated or repaired",
				fmt.Sprintf("run: kubectl -n %s scale deployment %s --replicas 1", w.Namespace, w.Name))
		case w.wanted == 0 && w.Kind != "DaemonSet":
			found.Note(Services, "ScaledToZero", w.object(), "it is scaled to zero")
		case w.short():
			found = append(found, s.explainShortage(ctx, w)...)
		}
	}
	return found
}

func (s *snapshot) readWorkload(ctx context.Context, name helm.Workload) (workload, error) {
	apps, err := appsclient.NewForConfig(s.Config)
	if err != nil {
		return workload{Workload: name}, err
	}
	switch name.Kind {
	case "Deployment":
		d, err := apps.Deployments(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		return workload{name, d.CreationTimestamp, ptr.Deref(d.Spec.Replicas, 1), d.Status.AvailableReplicas, d.Spec.Selector, d.Status.UpdatedReplicas < d.Status.Replicas}, err
	case "StatefulSet":
		set, err := apps.StatefulSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		return workload{name, set.CreationTimestamp, ptr.Deref(set.Spec.Replicas, 1), set.Status.AvailableReplicas, set.Spec.Selector, false}, err
	default:
		set, err := apps.DaemonSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		rolling := set.Status.UpdatedNumberScheduled < set.Status.DesiredNumberScheduled
		return workload{name, set.CreationTimestamp, set.Status.DesiredNumberScheduled, set.Status.NumberAvailable, set.Spec.Selector, rolling}, err
	}
}

// explainShortage asks the pods, as a workload's status does not tell a slow start from a failure.
func (s *snapshot) explainShortage(ctx context.Context, w workload) (found report.Findings) {
	var seen podTally
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err == nil {
		err = kubeclient.Each(ctx, s.Client, &corev1.PodList{}, func(pod *corev1.Pod) error {
			s.count(&seen, pod)
			return nil
		}, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: selector}, operands.Unfinished)
	}
	if err != nil {
		found.Unread("The pods of "+w.object(), err, Services)
		return found
	}
	return s.judgeShortage(w, seen)
}

// podTally sums up the pods of a workload.
type podTally struct {
	// stranded pods are on a node that is down for no work of ours. changing ones are starting or ending.
	pods, stranded, changing int32
	// trouble is that of the first pod that has any.
	trouble v1.Problem
}

func (s *snapshot) count(c *podTally, pod *corev1.Pod) {
	c.pods++
	switch p, bad := s.judgePod(pod); {
	case bad:
		c.trouble = cmp.Or(c.trouble, p)
	case s.down[pod.Spec.NodeName] && s.workOn(pod.Spec.NodeName) == "":
		c.stranded++
	case pod.DeletionTimestamp != nil, readiness.Condition(pod, corev1.PodReady).Status != corev1.ConditionTrue:
		c.changing++
	}
}

func (s *snapshot) judgeShortage(w workload, seen podTally) (found report.Findings) {
	const reason = "WorkloadUnavailable"
	short := fmt.Sprintf("%d of %d pods are available", w.available, w.wanted)
	switch {
	case seen.trouble.Reason != "":
		found.Add(Services, reason, w.object(), fmt.Sprintf("%s; %s: %s", short, seen.trouble.Object, seen.trouble.Message), seen.trouble.Remedy)
	case w.available >= w.wanted:
	case seen.stranded > 0 && w.available == 0:
		found.Add(Services, reason, w.object(), short+", as their nodes are not Ready", "fix the nodes")
	case seen.stranded > 0:
		found.Note(Services, reason, w.object(), short+", as a node is not Ready")
	case seen.pods < w.wanted && seen.changing == 0 && s.Now.Sub(w.created.Time) >= startGrace:
		found.Add(Services, reason, w.object(), short+", and the others are not being created",
			fmt.Sprintf("look for a quota or a webhook that refuses them: kubectl -n %s get events --field-selector reason=FailedCreate", w.Namespace))
	default:
		found.Note(Services, reason, w.object(), short+", and the others are starting")
	}
	return found
}
