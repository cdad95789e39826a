package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const gracePeriod = 30 * time.Second

func (r request) decode(into runtime.Object) error {
	_, _, err := codecs.UniversalDeserializer().Decode(r.body, nil, into)
	return err
}

func (r request) conflict() error {
	return apierrors.NewConflict(r.groupResource(), r.key.Name, errors.New("the object has been modified"))
}

func (c *Cluster) create(r request) (runtime.Object, error) {
	object := r.empty()
	if err := r.decode(object); err != nil {
		return nil, err
	}
	if object.SetNamespace(r.key.Namespace); c.objects[r.resource][client.ObjectKeyFromObject(object)] != nil {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), object.GetName())
	}
	c.put(object)
	return object, nil
}

func (c *Cluster) update(r request, stored client.Object) (runtime.Object, error) {
	object, err := r.applyTo(stored)
	if err != nil {
		return nil, err
	}
	if object.GetResourceVersion() != "" && object.GetResourceVersion() != stored.GetResourceVersion() {
		return nil, r.conflict()
	}
	object.SetNamespace(stored.GetNamespace())
	object.SetUID(stored.GetUID())
	if _, isPod := object.(*corev1.Pod); !isPod && object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		c.remove(stored)
	} else {
		c.put(object)
	}
	return object, nil
}

func (r request) applyTo(stored client.Object) (client.Object, error) {
	object := r.empty()
	if r.Method == http.MethodPut {
		return object, r.decode(object)
	} else if r.Header.Get("Content-Type") != string(types.MergePatchType) {
		return nil, errors.ErrUnsupported
	}
	text, err := json.Marshal(stored)
	if err == nil {
		text, err = jsonpatch.MergePatch(text, r.body)
	}
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(text, object)
}

func (r request) check(stored client.Object, options *metav1.DeleteOptions) error {
	if options == nil || options.Preconditions == nil {
		return nil
	}
	if p := options.Preconditions; p.UID != nil && *p.UID != stored.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != stored.GetResourceVersion() {
		return r.conflict()
	}
	return nil
}

func (c *Cluster) deleteOnRequest(r request, stored client.Object) error {
	options := &metav1.DeleteOptions{}
	if err := r.decode(options); err != nil {
		return err
	}
	if err := r.check(stored, options); err != nil {
		return err
	}
	c.delete(stored)
	return nil
}

// delete leaves a running pod to its kubelet, and an object with finalizers to their owners.
func (c *Cluster) delete(object client.Object) {
	end := time.Now()
	if pod, is := object.(*corev1.Pod); is && pod.Spec.NodeName != "" && !pod.Spec.HostPID {
		end = end.Add(gracePeriod)
	} else if len(object.GetFinalizers()) == 0 {
		c.remove(object)
		return
	}
	if object.GetDeletionTimestamp() == nil {
		edit(c, object, func(o client.Object) { o.SetDeletionTimestamp(&metav1.Time{Time: end}) })
	}
}

// evict goes by the budget's status, as the API server does.
func (c *Cluster) evict(r request, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{}
	if err := r.decode(eviction); err != nil {
		return err
	}
	if err := r.check(pod, eviction.DeleteOptions); err != nil {
		return err
	}
	dryRun := r.URL.Query().Has("dryRun")
	for _, budget := range all[*policyv1.PodDisruptionBudget](c, pod.Namespace) {
		switch s := budget.Status; {
		case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodPending, !serves(pod) && s.CurrentHealthy >= s.DesiredHealthy && s.DesiredHealthy > 0:
		case s.DisruptionsAllowed == 0:
			refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
			refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause,
				Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, s.DesiredHealthy, s.CurrentHealthy)}}
			return refusal
		case !dryRun:
			edit(c, budget, func(b *policyv1.PodDisruptionBudget) { b.Status.DisruptionsAllowed-- })
		}
	}
	if !dryRun {
		c.delete(pod)
	}
	return nil
}
