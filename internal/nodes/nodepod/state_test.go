package nodepod_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

func podIn(phase corev1.PodPhase, container corev1.ContainerState) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{State: container}}}}
}

func ended(phase corev1.PodPhase, code int32, reason, message string) *corev1.Pod {
	return podIn(phase, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}})
}

func TestStateOf(t *testing.T) {
	deleted := ended(corev1.PodFailed, 2, "Error", "")
	deleted.DeletionTimestamp = &metav1.Time{}
	noImage := podIn(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}})
	for name, tt := range map[string]struct {
		pod     *corev1.Pod
		phase   nodepod.Phase
		message string
	}{
		"no pod":                  {nil, nodepod.Absent, ""},
		"not seen by the kubelet": {&corev1.Pod{}, nodepod.Running, ""},
		"no image":                {noImage, nodepod.Running, "ErrImagePull: not found"},
		"succeeded":               {ended(corev1.PodSucceeded, 0, "Completed", ""), nodepod.Succeeded, "Completed"},
		"failed":                  {ended(corev1.PodFailed, 1, "Error", "etcd is full\n"), nodepod.Failed, "etcd is full"},
		"the runtime refused it":  {ended(corev1.PodFailed, 128, "StartError", ""), nodepod.Failed, "StartError"},
		"killed":                  {ended(corev1.PodFailed, 137, "OOMKilled", ""), nodepod.Lost, "OOMKilled"},
		"the host restarted":      {ended(corev1.PodFailed, 255, "Unknown", ""), nodepod.Lost, "Unknown"},
		"the kubelet refused it":  {&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, Message: "out of pods"}}, nodepod.Lost, "out of pods"},
		"a deletion is no result": {deleted, nodepod.Running, "Error"},
	} {
		if got := nodepod.StateOf(tt.pod); got.Phase != tt.phase || got.Message != tt.message || got.Stuck != (tt.pod == noImage) {
			t.Errorf("%s: StateOf() = %+v, want phase %d and %q", name, got, tt.phase, tt.message)
		}
	}
}
