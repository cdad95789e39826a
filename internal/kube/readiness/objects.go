package readiness

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const unfinished = "it has not finished"

func (sc scan) job(ctx context.Context, ref operands.Ref, job *batchv1.Job) (subject, error) {
	s := subjectOf(ref, job)
	s.lacks.Message = unfinished
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return subjectOf(ref, job), nil
		case c.Type == batchv1.JobFailed:
			s.lacks, s.failed = Fault{Message: "it has failed (" + c.Reason + ")", Detail: c.Message}, true
		}
	}
	if !s.failed && ptr.Deref(job.Spec.Suspend, false) {
		s.lacks, s.left = Fault{}, "is suspended"
		return s, nil
	}
	err := sc.eachPod(ctx, ref, job.Spec.Selector, func(p *corev1.Pod) {
		// A Job makes up for a pod that has failed, until it fails itself.
		if p.Status.Phase != corev1.PodSucceeded && (s.failed || p.Status.Phase != corev1.PodFailed) {
			s.count(p, sc)
		}
	})
	if s.failed {
		s.faulty = slices.DeleteFunc(s.faulty, func(p pod) bool { return p.Reason == notReady })
	}
	s.busy = !s.failed && s.ready > 0
	return s, err
}

// removedJob asks the events how a Job has ended, as ttlSecondsAfterFinished can remove it between two scans.
func (sc scan) removedJob(ctx context.Context, ref operands.Ref) subject {
	s := subject{Ref: ref}
	switch event := sc.lastEvent(ctx, ref, nil); event.Reason {
	case "Completed":
	case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy, batchv1.JobReasonFailedIndexes, batchv1.JobReasonMaxFailedIndexesExceeded:
		s.lacks, s.failed = Fault{Message: "it has failed (" + event.Reason + "), and was removed", Detail: event.Message}, true
	default:
		s.left = "was removed before its result was seen"
	}
	return s
}

// lastEvent is zero where there is none, or none can be read.
func (sc scan) lastEvent(ctx context.Context, about operands.Ref, fields client.MatchingFields) (last corev1.Event) {
	where := client.MatchingFields{"involvedObject.kind": about.Kind, "involvedObject.name": about.Name}
	maps.Copy(where, fields)
	var events corev1.EventList
	if sc.client.List(ctx, &events, client.InNamespace(about.Namespace), where) != nil {
		return last
	}
	for _, event := range events.Items {
		if !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	return last
}

func (sc scan) pod(_ context.Context, ref operands.Ref, p *corev1.Pod) (subject, error) {
	s := subjectOf(ref, p)
	s.count(p, sc)
	s.failed = p.Status.Phase == corev1.PodFailed
	return s, nil
}

func (sc scan) claim(ctx context.Context, ref operands.Ref, claim *corev1.PersistentVolumeClaim) (subject, error) {
	s, name := subjectOf(ref, claim), volume.GetPersistentVolumeClaimClass(claim)
	if claim.Status.Phase == corev1.ClaimBound {
		return s, nil
	}
	s.lacks.Message = fmt.Sprintf("it is %s", claim.Status.Phase)
	if name == "" || claim.Spec.VolumeName != "" || metav1.HasAnnotation(claim.ObjectMeta, volume.AnnSelectedNode) {
		return s, nil
	}
	var class storagev1.StorageClass
	err := sc.client.Get(ctx, client.ObjectKey{Name: name}, &class)
	if apierrors.IsNotFound(err) {
		s.lacks.Message += ", and its StorageClass " + name + " does not exist"
	} else if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		// It is bound once a pod needs it, and that pod is waited for.
		s.lacks = Fault{}
	}
	return s, client.IgnoreNotFound(err)
}

// other judges by the conventions of a status, as Helm does.
func (sc scan) other(_ context.Context, ref operands.Ref, o *unstructured.Unstructured) (subject, error) {
	s := subjectOf(ref, o)
	switch result, err := status.Compute(o); {
	case err != nil:
		s.lacks = Fault{Message: "its status is not understood", Detail: err.Error()}
	case result.Status != status.CurrentStatus:
		s.lacks = Fault{Message: "it is not ready", Detail: result.Message}
	}
	return s, nil
}
