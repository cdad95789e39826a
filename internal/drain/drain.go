// Package drain empties a node through the eviction API, one non-blocking pass at a time.
// It keeps no state: each pass lists the node's pods afresh.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

const (
	evictionsInFlight = 8
	evictionTimeout   = 15 * time.Second
)

// Drainer drains nodes.
type Drainer struct {
	Client corev1client.CoreV1Interface
}

// Pass asks once for the eviction of each pod that must leave a node that was cordoned at the given time.
// It returns the pods that are still there, those that refuse to leave first. None means that the node is drained.
func (d Drainer) Pass(ctx context.Context, node string, cordoned time.Time) ([]v1.DrainBlocker, error) {
	list, err := d.Client.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	pods := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return stays(&p, cordoned) })
	// While the drain cannot finish anyway, evicting the others would cost capacity for nothing.
	if blockers := unmanaged(pods); len(blockers) > 0 {
		return blockers, nil
	}
	blockers := make([]v1.DrainBlocker, len(pods))
	var group errgroup.Group
	group.SetLimit(evictionsInFlight)
	for i := range pods {
		group.Go(func() error {
			blockers[i] = blocker(&pods[i], d.evict(ctx, &pods[i]))
			return nil
		})
	}
	err = group.Wait()
	slices.SortStableFunc(blockers, func(a, b v1.DrainBlocker) int { return cmp.Compare(leavingRank(a), leavingRank(b)) })
	return blockers, err
}

const causeLeaving = "is shutting down"

func leavingRank(b v1.DrainBlocker) int {
	if b.Cause == causeLeaving {
		return 1
	}
	return 0
}

// evict returns why the pod is still there. It sets no grace period, so the pod's own applies.
func (d Drainer) evict(ctx context.Context, pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		if len(pod.Finalizers) > 0 {
			return fmt.Sprintf("%s, and waits for the finalizers %s", causeLeaving, report.Names(pod.Finalizers))
		}
		return causeLeaving
	}
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's pod may be back under the same name, on another node.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	// By default the client would sleep through ten Retry-After answers.
	err := d.Client.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Timeout(evictionTimeout).Body(eviction).Do(ctx).Error()
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return causeLeaving
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return "cannot be evicted: " + cause.Message
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return "cannot be evicted: " + status.ErrStatus.Message
	}
	return "cannot be evicted: " + err.Error()
}

func unmanaged(pods []corev1.Pod) []v1.DrainBlocker {
	var blockers []v1.DrainBlocker
	for i := range pods {
		if pod := &pods[i]; pod.DeletionTimestamp == nil && metav1.GetControllerOf(pod) == nil {
			blockers = append(blockers, blocker(pod, "has no controller, so nothing would replace it; move or delete it"))
		}
	}
	return blockers
}

func blocker(pod *corev1.Pod, cause string) v1.DrainBlocker {
	return v1.DrainBlocker{Namespace: pod.Namespace, Name: pod.Name, Cause: report.Clip(cause)}
}
