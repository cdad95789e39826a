package drain

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func controlledBy(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)}}
}

func TestStays(t *testing.T) {
	cordoned := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	came := func(after time.Duration, tolerations ...corev1.Toleration) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.CreationTimestamp, p.Spec.Tolerations = metav1.NewTime(cordoned.Add(after)), tolerations
		}
	}
	ours, anyTaint := map[string]string{"app.kubernetes.io/name": v1.Name}, corev1.Toleration{Operator: corev1.TolerationOpExists}
	for name, tt := range map[string]struct {
		change func(*corev1.Pod)
		want   bool
	}{
		"an application":                  {func(*corev1.Pod) {}, false},
		"a static pod":                    {func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }, true},
		"a DaemonSet's":                   {func(p *corev1.Pod) { p.OwnerReferences = controlledBy("DaemonSet") }, true},
		"succeeded":                       {func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, true},
		"failed":                          {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, true},
		"the updater":                     {func(p *corev1.Pod) { p.Namespace, p.Labels = v1.Namespace, ours }, true},
		"the updater's label elsewhere":   {func(p *corev1.Pod) { p.Labels = ours }, false},
		"another pod in our namespace":    {func(p *corev1.Pod) { p.Namespace = v1.Namespace }, false},
		"tolerant, and there before":      {came(-time.Second, anyTaint), false},
		"tolerant, and back":              {came(time.Second, anyTaint), true},
		"tolerates the cordon, and back":  {came(time.Second, corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}), true},
		"tolerates only NoExecute":        {came(time.Second, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}), false},
		"placed by a scheduler that lags": {came(schedulerLag), false},
		"placed without the scheduler":    {came(schedulerLag + time.Second), true},
		"late, and shutting down":         {func(p *corev1.Pod) { came(time.Hour)(p); p.DeletionTimestamp = &p.CreationTimestamp }, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", OwnerReferences: controlledBy("ReplicaSet")}}
		tt.change(pod)
		if got := whyStay(pod, Options{}) != "" || ignoredCordon(pod, cordoned); got != tt.want {
			t.Errorf("%s: it stays: %t", name, got)
		}
	}
}
