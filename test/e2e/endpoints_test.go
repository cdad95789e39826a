//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
)

const relistInterval = 100 * time.Millisecond

// sliceWatch hands every state of a Service's EndpointSlices to a history.
//
// An API server that has restarted cannot resume a watch, so each gap ends with a new list. A slice's
// generation counts its changes, and thus shows whether a state came and went within the gap.
type sliceWatch struct {
	history
	api     discoveryclient.EndpointSliceInterface
	service string
	slices  map[types.UID]discoveryv1.EndpointSlice
	gaps    int
	unseen  error
}

func (w *sliceWatch) options(resourceVersion string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + w.service, ResourceVersion: resourceVersion}
}

// run follows the slices from a list's resource version until ctx ends.
func (w *sliceWatch) run(ctx context.Context, from string) {
	for w.stream(ctx, from); ctx.Err() == nil; time.Sleep(relistInterval) {
		if from, err := w.list(ctx); err == nil {
			w.gaps++
			w.stream(ctx, from)
		}
	}
}

func (w *sliceWatch) list(ctx context.Context) (resourceVersion string, err error) {
	list, err := w.api.List(ctx, w.options(""))
	if err != nil {
		return "", err
	}
	listed := map[types.UID]discoveryv1.EndpointSlice{}
	for _, slice := range list.Items {
		w.checkFollows(&slice)
		listed[slice.UID] = slice
	}
	for uid, slice := range w.slices {
		if _, ok := listed[uid]; !ok {
			w.unseen = errors.Join(w.unseen, fmt.Errorf("the deletion of EndpointSlice %s went unseen", slice.Name))
		}
	}
	w.slices = listed
	w.record(time.Now(), w.endpoints())
	return list.ResourceVersion, nil
}

// stream returns when the watch ends, for whatever cause.
func (w *sliceWatch) stream(ctx context.Context, from string) {
	events, err := w.api.Watch(ctx, w.options(from))
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		slice, ok := event.Object.(*discoveryv1.EndpointSlice)
		if !ok {
			return
		}
		w.checkFollows(slice)
		if w.slices[slice.UID] = *slice; event.Type == watch.Deleted {
			delete(w.slices, slice.UID)
		}
		w.record(time.Now(), w.endpoints())
	}
}

func (w *sliceWatch) checkFollows(slice *discoveryv1.EndpointSlice) {
	if last := w.slices[slice.UID].Generation; w.slices != nil && slice.Generation > last+1 {
		w.unseen = errors.Join(w.unseen, fmt.Errorf("EndpointSlice %s went from generation %d to %d unseen", slice.Name, last, slice.Generation))
	}
}

func (w *sliceWatch) endpoints() (all []discoveryv1.Endpoint) {
	for _, uid := range slices.Sorted(maps.Keys(w.slices)) {
		all = append(all, w.slices[uid].Endpoints...)
	}
	return all
}
