package helm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	defaultAccount = "default"
	// nobodysUID stands for the owner of a pod that is never stored.
	nobodysUID = "00000000-0000-0000-0000-000000000000"
)

// podTrial is the dry run of a pod that a workload will start. Admission judges it only once its controller asks,
// so a refusal would show as an upgrade that never becomes ready.
type podTrial struct {
	err error
	// absent is what the pod refers to and today's cluster lacks. The pod was then tried without.
	absent []error
	// likeToday is true if a pod of today's template gets the same answer.
	likeToday bool
}

// mayOweToStandIn reports whether the answer may be to what createPod has altered. A policy can go by anything, and a quota by the priority class.
func (p *podTrial) mayOweToStandIn() bool {
	return slices.ContainsFunc(p.absent, func(err error) bool {
		id, _ := missingIn(err)
		return isDenial(p.err) || id.Kind == priorityKind && says(p.err, byQuota)
	})
}

// tryPod returns the zero podTrial if the object starts no pod.
func (c *cluster) tryPod(ctx context.Context, t *trial) (p podTrial) {
	pod, today := podOf(cmp.Or(t.result, t.wanted)), podOf(t.live)
	if pod == nil || equality.Semantic.DeepEqual(pod, today) || t.id.Kind == "DaemonSet" && !c.hasNodeFor(ctx, pod) {
		return p
	}
	if p.absent, p.err = c.createPod(ctx, pod); isDenial(p.err) && today != nil {
		_, err := c.createPod(ctx, today)
		p.likeToday = err != nil && err.Error() == p.err.Error()
	}
	return p
}

// createPod leaves out what does not exist yet, as admission stops at that before it has judged the rest.
func (c *cluster) createPod(ctx context.Context, pod *corev1.Pod) (absent []error, err error) {
	for {
		err = c.dryRun.Create(ctx, pod.DeepCopy())
		switch id, _ := missingIn(err); {
		case id.Kind == accountKind && id.Name != defaultAccount && pod.Spec.ServiceAccountName != defaultAccount:
			pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = defaultAccount, ""
		case id.Kind == priorityKind && pod.Spec.PriorityClassName != "":
			pod.Spec.PriorityClassName = ""
		case id.Kind == runtimeKind && pod.Spec.RuntimeClassName != nil:
			pod.Spec.RuntimeClassName = nil
		case id.Name == defaultAccount, apierrors.IsAlreadyExists(err):
			return absent, nil
		default:
			return absent, err
		}
		absent = append(absent, err)
	}
}

// hasNodeFor is true where that cannot be seen.
func (c *cluster) hasNodeFor(ctx context.Context, pod *corev1.Pod) bool {
	nodes := metadataOf(corev1.SchemeGroupVersion.WithKind("NodeList"))
	err := c.reader.List(ctx, nodes, client.MatchingLabels(pod.Spec.NodeSelector), client.Limit(1))
	return err != nil || len(nodes.Items) > 0 || nodes.Continue != ""
}

// podOf returns a pod like those of a workload's controller, or nil if it makes none.
func podOf(o *unstructured.Unstructured) *corev1.Pod {
	if o == nil {
		return nil
	}
	template, owner := templateOf(o)
	if template == nil {
		return nil
	}
	name := strings.TrimRight(cmp.Or(o.GetName(), o.GetGenerateName()), "-")
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace = name+"-dry-run", o.GetNamespace()
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: o.GetAPIVersion(), Kind: owner, Name: name, UID: nobodysUID, Controller: ptr.To(true)}}
	return pod
}

// templateOf also returns the kind that owns the pods. What does not fit its Go type is refused in its own trial.
func templateOf(o *unstructured.Unstructured) (*corev1.PodTemplateSpec, string) {
	switch kind := o.GetKind(); o.GroupVersionKind() {
	case appsv1.SchemeGroupVersion.WithKind("Deployment"):
		if d, err := typed[appsv1.Deployment](o); err == nil && ptr.Deref(d.Spec.Replicas, 1) > 0 && !d.Spec.Paused {
			return &d.Spec.Template, "ReplicaSet"
		}
	case appsv1.SchemeGroupVersion.WithKind("DaemonSet"):
		if d, err := typed[appsv1.DaemonSet](o); err == nil {
			return &d.Spec.Template, kind
		}
	case appsv1.SchemeGroupVersion.WithKind("StatefulSet"):
		if s, err := typed[appsv1.StatefulSet](o); err == nil && ptr.Deref(s.Spec.Replicas, 1) > 0 {
			return withClaims(s), kind
		}
	case batchv1.SchemeGroupVersion.WithKind("Job"):
		if j, err := typed[batchv1.Job](o); err == nil && !ptr.Deref(j.Spec.Suspend, false) {
			return &j.Spec.Template, kind
		}
	}
	return nil, ""
}

func withClaims(s *appsv1.StatefulSet) *corev1.PodTemplateSpec {
	spec := &s.Spec.Template.Spec
	for _, claim := range s.Spec.VolumeClaimTemplates {
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + s.Name + "-0"},
		}})
	}
	return &s.Spec.Template
}
