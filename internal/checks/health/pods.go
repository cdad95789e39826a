package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func (s *snapshot) checkSystemPods(ctx context.Context) (found report.Findings) {
	for _, namespace := range []string{metav1.NamespaceSystem, v1.Namespace} {
		err := kubeclient.Each(ctx, s.Client, &corev1.PodList{}, func(pod *corev1.Pod) error {
			if p, bad := s.judgePod(pod); bad {
				found = append(found, report.Finding{Check: SystemPods, Problem: p})
			}
			return nil
		}, client.InNamespace(namespace), operands.Unfinished)
		if err != nil {
			found.Unread("The pods of "+namespace, err, SystemPods)
		}
	}
	return found
}

// judgePod passes over the pods of a node that is down or being worked on, as the Nodes check tells of that once.
func (s *snapshot) judgePod(pod *corev1.Pod) (p v1.Problem, bad bool) {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if finished || pod.DeletionTimestamp != nil || s.down[pod.Spec.NodeName] || s.operations[pod.Spec.NodeName].Status.Step.ChangesHost() {
		return p, false
	}
	if fault := readiness.Failing(pod, s.Now); fault.Reason != "" {
		p = v1.Problem{Reason: fault.Reason, Message: readiness.WithDetail(fault.Message, fault.Detail), Remedy: fault.Remedy}
	} else {
		p = slowStart(pod, s.Now)
	}
	p.Object = "Pod " + pod.Namespace + "/" + pod.Name
	return p, p.Reason != ""
}

// slowStart finds a pod that has had its time to start.
func slowStart(pod *corev1.Pod, now time.Time) v1.Problem {
	remedy := fmt.Sprintf("see: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	ready, since := readiness.Condition(pod, corev1.PodReady), lastStart(pod)
	switch {
	case ready.Status == corev1.ConditionTrue, now.Sub(since) < startGrace:
		return v1.Problem{}
	case pod.Status.Phase == corev1.PodPending:
		return v1.Problem{Reason: "PodPending", Message: readiness.WithDetail("it is Pending since "+stamp(pod.CreationTimestamp.Time), readiness.WhyPending(pod)), Remedy: remedy}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways: // A Job's pod is not Ready once one of its containers is done.
		return v1.Problem{}
	}
	return v1.Problem{Reason: "PodNotReady", Message: readiness.WithDetail("it is not Ready since "+stamp(since), ready.Message), Remedy: remedy}
}

// lastStart is when the pod was created, stopped being Ready or started a container, whichever came last.
func lastStart(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, readiness.Condition(pod, corev1.PodReady).LastTransitionTime.Time}
	for _, c := range readiness.Containers(pod) {
		if c.State.Running != nil {
			times = append(times, c.State.Running.StartedAt.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
