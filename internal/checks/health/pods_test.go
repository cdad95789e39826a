package health

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

type podChange func(*corev1.Pod)

// pod runs, and has not been Ready since it was created.
func pod(age time.Duration, changes ...podChange) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", CreationTimestamp: ago(age)},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "c"}}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func phase(phase corev1.PodPhase) podChange { return func(p *corev1.Pod) { p.Status.Phase = phase } }

func on(node string) podChange { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

func ready(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func waits(reason string) podChange {
	return func(p *corev1.Pod) {
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
}

// restarted has just started again, after a run of the given length.
func restarted(run time.Duration) podChange {
	return func(p *corev1.Pod) {
		c := &p.Status.ContainerStatuses[0]
		c.RestartCount, c.State.Running = 9, &corev1.ContainerStateRunning{StartedAt: ago(time.Second)}
		c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, StartedAt: ago(time.Minute + run), FinishedAt: ago(time.Minute)}
	}
}

func TestPods(t *testing.T) {
	for _, tt := range []struct {
		name string
		pod  *corev1.Pod
		want string
	}{
		{"ready", pod(day, ready), ""},
		{"just started", pod(startGrace - time.Second), ""},
		{"not ready", pod(startGrace), "PodNotReady"},
		{"just created", pod(time.Minute, phase(corev1.PodPending), waits("ContainerCreating")), ""},
		{"long pending", pod(time.Hour, phase(corev1.PodPending)), "PodPending"},
		{"image", pod(time.Minute, waits("ImagePullBackOff")), "ImagePullFailed"},
		{"crash loop", pod(time.Minute, waits("CrashLoopBackOff")), "CrashLoop"},
		{"between two crashes", pod(day, restarted(time.Second)), "CrashLoop"},
		{"after a reboot", pod(90*day, restarted(day)), ""},
		{"finished", pod(day, phase(corev1.PodSucceeded)), ""},
		{"evicted", pod(day, phase(corev1.PodFailed)), ""},
		{"of a job", pod(day, func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }), ""},
		{"ending", pod(day, func(p *corev1.Pod) { p.DeletionTimestamp = new(ago(0)) }), ""},
		{"on a node that is being updated", pod(day, on("updating")), ""},
		{"on a node that is down", pod(day, on("down")), ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got, bad := testSnapshot().judgePod(tt.pod); got.Reason != tt.want || bad != (tt.want != "") {
				t.Errorf("judgePod() = %+v, %t, want %q", got, bad, tt.want)
			}
		})
	}
}

func TestWorkloadThatIsShortOfPods(t *testing.T) {
	good := pod(day, ready)
	for _, tt := range []struct {
		name      string
		available int32
		pods      []*corev1.Pod
		want      string
	}{
		{"one starts", 1, []*corev1.Pod{good, pod(time.Minute)}, "note WorkloadUnavailable: starting"},
		{"they start in turn", 0, []*corev1.Pod{pod(time.Minute)}, "note WorkloadUnavailable: starting"},
		{"one crashes", 1, []*corev1.Pod{good, pod(day, waits("CrashLoopBackOff"))}, "WorkloadUnavailable: 1 of 2 pods are available; Pod ns/p: container init keeps crashing"},
		{"one is never created", 1, []*corev1.Pod{good}, "WorkloadUnavailable: quota"},
		{"one node is down", 1, []*corev1.Pod{good, pod(day, on("down"))}, "note WorkloadUnavailable: a node is not Ready"},
		{"all nodes are down", 0, []*corev1.Pod{pod(day, on("down")), pod(day, on("down"))}, "WorkloadUnavailable: their nodes"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, seen := testSnapshot(), podTally{}
			for _, p := range tt.pods {
				s.count(&seen, p)
			}
			w := workload{Workload: helm.Workload{Kind: "Deployment"}, created: ago(day), wanted: 2, available: tt.available}
			expect(t, s.judgeShortage(w, seen), tt.want)
		})
	}
}
