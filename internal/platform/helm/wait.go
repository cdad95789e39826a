package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/kube"

	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

const watchPause = time.Second

// waitingClient is Helm's client with our wait. Helm's own never ends for some objects that are fine, and names no pod.
type waitingClient struct {
	stayingClient
	wait func([]readiness.Object) error
	// explainHook returns nil if it finds no cause.
	explainHook func([]readiness.Object) *readiness.Failure
}

func (c waitingClient) GetWaiterWithOptions(strategy kube.WaitStrategy, options ...kube.WaitOption) (kube.Waiter, error) {
	plain, err := c.stayingClient.GetWaiterWithOptions(strategy, options...)
	return waiter{plain, c}, err
}

type waiter struct {
	kube.Waiter
	client waitingClient
}

func (w waiter) Wait(resources kube.ResourceList, _ time.Duration) error {
	return w.client.wait(applied(resources))
}

// WatchUntilReady looks for the cause before Helm deletes a hook that has failed.
func (w waiter) WatchUntilReady(resources kube.ResourceList, timeout time.Duration) error {
	end := time.Now().Add(timeout)
	err := w.Waiter.WatchUntilReady(resources, timeout)
	// An API server that has just restarted may refuse the watch. Another revision would run the hook again.
	for Passing(err) && time.Until(end) > 2*watchPause {
		time.Sleep(watchPause)
		err = w.Waiter.WatchUntilReady(resources, time.Until(end))
	}
	if err == nil || Passing(err) {
		return err
	}
	if failure := w.client.explainHook(applied(resources)); failure != nil {
		return failure
	}
	return err
}

// useOurWait takes a nil attempt for a release that is not waited for.
func (s *session) useOurWait(ctx context.Context, a *attempt, w Wanted) {
	staying, ok := s.config.KubeClient.(stayingClient)
	if !ok {
		return
	}
	s.config.KubeClient = waitingClient{
		stayingClient: staying,
		explainHook:   func(hook []readiness.Object) *readiness.Failure { return s.waiter(a, w).ExplainHook(ctx, hook) },
		wait: func(objects []readiness.Object) (err error) {
			if a == nil {
				return nil
			}
			if a.Notes, err = s.waiter(a, w).Objects(ctx, objects); err != nil {
				return unreadyError{err}
			}
			// After a rollback it is the old chart that is ready, and the new one's hooks must not follow.
			if now, err := s.open(s.name); err != nil {
				return err
			} else if now.nextRevision() != s.nextRevision()+1 {
				return errors.New("somebody has changed the release meanwhile")
			}
			return s.save(ctx, a)
		},
	}
}

func (s *session) waiter(a *attempt, w Wanted) readiness.Waiter {
	waiter := readiness.Waiter{Client: s.Kube, Timeout: w.Timeout, Hide: func(text string) string { return hide(text, stringsIn(s.valuesFor(w))) }}
	if a != nil {
		waiter.Before = a.Before
	}
	return waiter
}

// explainFailure adds the operands that newly fail, as the object or hook that was waited for may only be waiting for them.
func (s *session) explainFailure(ctx context.Context, a *attempt, w Wanted, err error) error {
	// A failure of the wait has hidden the values itself. Many of them are the names that it must give.
	if _, explained := errors.AsType[*readiness.Failure](err); !explained {
		return s.conceal(err)
	}
	now, openErr := s.open(s.name)
	if a == nil || openErr != nil || now.last() == nil {
		return err
	}
	objects, _ := objectsOf(now.last(), now.live().Manifest) // Helm has just applied them.
	if failure := s.waiter(a, w).ExplainOperands(ctx, footprint(now.last(), slices.Concat(objects, hookObjects(now.last())))); failure != nil {
		return fmt.Errorf("%w; %w", err, failure)
	}
	return err
}

func applied(resources kube.ResourceList) (objects []readiness.Object) {
	for _, info := range resources {
		objects = append(objects, readiness.Object{Ref: objectOfInfo(info).id(), Version: info.Mapping.GroupVersionKind.Version})
	}
	return objects
}

// awaited leaves out CRDs, which are large, and hold no pods that could be broken.
func awaited(manifest []object) (objects []readiness.Object) {
	for _, o := range flatten(manifest) {
		if o.Kind != crdKind && o.Name != "" {
			objects = append(objects, readiness.Object{Ref: o.id(), Version: o.GroupVersionKind().Version})
		}
	}
	return objects
}
