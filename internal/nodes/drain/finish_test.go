package drain

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFailsOnEviction(t *testing.T) {
	tries := func(limit int32, rules ...batchv1.PodFailurePolicyRule) batchv1.JobSpec {
		return batchv1.JobSpec{BackoffLimit: &limit, PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: rules}}
	}
	onDisruption := func(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}}
	}
	failOn := func(operator batchv1.PodFailurePolicyOnExitCodesOperator) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{
			Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: []int32{42}},
		}
	}
	for name, tt := range map[string]struct {
		job  batchv1.Job
		want bool
	}{
		"no retry":                {batchv1.Job{Spec: tries(0)}, true},
		"a retry":                 {batchv1.Job{Spec: tries(1)}, false},
		"the last try":            {batchv1.Job{Spec: tries(2), Status: batchv1.JobStatus{Failed: 2}}, true},
		"more pods than retries":  {batchv1.Job{Spec: tries(2), Status: batchv1.JobStatus{Active: 3}}, true},
		"no retry for the index":  {batchv1.Job{Spec: batchv1.JobSpec{BackoffLimitPerIndex: new(int32(0))}}, true},
		"evictions are ignored":   {batchv1.Job{Spec: tries(0, onDisruption(batchv1.PodFailurePolicyActionIgnore))}, false},
		"evictions count":         {batchv1.Job{Spec: tries(0, onDisruption(batchv1.PodFailurePolicyActionCount))}, true},
		"evictions are fatal":     {batchv1.Job{Spec: tries(6, onDisruption(batchv1.PodFailurePolicyActionFailJob))}, true},
		"another code is fatal":   {batchv1.Job{Spec: tries(6, failOn(batchv1.PodFailurePolicyOnExitCodesOpIn))}, false},
		"all but a code is fatal": {batchv1.Job{Spec: tries(6, failOn(batchv1.PodFailurePolicyOnExitCodesOpNotIn))}, true},
	} {
		if got := failsOnEviction(&tt.job, &corev1.Pod{}); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestProtection(t *testing.T) {
	for setting, want := range map[[2]string]bool{
		{safeToEvict, "false"}: true, {safeToEvict, "true"}: false,
		{doNotDisrupt, "true"}: true, {doNotDisrupt, "false"}: false, {doNotDisrupt, "2h"}: true, {doNotDisrupt, "30m"}: false, {doNotDisrupt, "soon"}: false,
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{setting[0]: setting[1]}, CreationTimestamp: metav1.NewTime(noon.Add(-time.Hour))}}
		if got := protection(pod, noon); (got != "") != want {
			t.Errorf("%v: got %q", setting, got)
		}
	}
}
