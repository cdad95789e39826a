package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "1", Controller: new(true)}}
}

func TestOf(t *testing.T) {
	hash := map[string]string{"pod-template-hash": "5d9"}
	for _, tt := range []struct {
		name    string
		meta    metav1.ObjectMeta
		restart corev1.RestartPolicy
		want    string
	}{
		{"of a Deployment", metav1.ObjectMeta{Labels: hash, OwnerReferences: ownedBy("apps/v1", "ReplicaSet", "my-web-5d9")}, "", "Deployment shop/my-web"},
		{"isolated", metav1.ObjectMeta{Labels: map[string]string{IsolatedLabel: "true"}, GenerateName: "my-web-5d9-"}, "", "Deployment shop/my-web"},
		{"of a bare ReplicaSet", metav1.ObjectMeta{OwnerReferences: ownedBy("apps/v1", "ReplicaSet", "my-web")}, "", "ReplicaSet shop/my-web"},
		{"of an operator", metav1.ObjectMeta{OwnerReferences: ownedBy("core.strimzi.io/v1beta2", "StrimziPodSet", "kafka")}, "", "StrimziPodSet shop/kafka"},
		{"of a Job", metav1.ObjectMeta{OwnerReferences: ownedBy("batch/v1", "Job", "backup")}, corev1.RestartPolicyOnFailure, ""},
		{"static", metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "1"}, OwnerReferences: ownedBy("v1", "Node", "a")}, "", ""},
		{"bare", metav1.ObjectMeta{GenerateName: "my-web-"}, "", ""},
	} {
		tt.meta.Namespace = "shop"
		if ref, is := Of(&corev1.Pod{ObjectMeta: tt.meta, Spec: corev1.PodSpec{RestartPolicy: tt.restart}}); is != (tt.want != "") || is && ref.String() != tt.want {
			t.Errorf("a pod that is %s belongs to %q, want %q", tt.name, ref, tt.want)
		}
	}
}

func TestPodOf(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(noon.Add(-d)) }
	running := func(since time.Duration) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: "db", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: ago(since)}}}
	}
	restarted := func(since, lasted time.Duration, reason string) corev1.ContainerStatus {
		c := running(since)
		c.RestartCount, c.LastTerminationState.Terminated = 7, &corev1.ContainerStateTerminated{Reason: reason, StartedAt: ago(since + lasted), FinishedAt: ago(since)}
		return c
	}
	unset := corev1.ContainerStatus{Name: "db", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: "hunter2"}}}
	for _, tt := range []struct {
		name      string
		container corev1.ContainerStatus
		ready     corev1.ConditionStatus
		changed   time.Duration
		want      string
	}{
		{"Ready", running(time.Hour), "True", time.Hour, "true false false "},
		{"between two crashes", restarted(time.Second, 20*time.Second, "Error"), "True", time.Second, "false false true container db keeps restarting"},
		{"past its crashes", restarted(time.Minute, 20*time.Second, "Error"), "True", time.Minute, "true false false "},
		{"rebooted twice", restarted(time.Second, time.Minute, "Unknown"), "True", time.Second, "true false false "},
		{"starting", running(20 * time.Second), "False", 20 * time.Second, "false false false it is not Ready"},
		{"flapping", running(time.Hour), "False", 20 * time.Second, "false true false it is not Ready"},
		{"no longer Ready", running(time.Hour), "False", 2 * time.Minute, "false false false it is not Ready"},
		{"unable to start", unset, "False", time.Second, "false false true container db cannot start"},
	} {
		m := PodOf(&corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}, Status: corev1.PodStatus{
			Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{tt.container},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: tt.ready, LastTransitionTime: ago(tt.changed)}},
		}}, noon)
		if got := fmt.Sprintf("%t %t %t %s", m.Ready, m.Flapping, m.Failing, m.Cause); !strings.HasPrefix(got, tt.want) || strings.Contains(got, "hunter2") {
			t.Errorf("a pod that is %s is Ready, flapping and failing: %q, want %q", tt.name, got, tt.want)
		}
	}
}
