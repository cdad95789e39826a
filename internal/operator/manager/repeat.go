package manager

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// RetryWithin caps a controller's backoff after an error. The default would grow to minutes while the API server is being upgraded.
func RetryWithin(limit time.Duration) controller.Options {
	return controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](min(time.Second, limit), limit)}
}

// Repeating makes a reconciler of a function that says when it is due again.
func Repeating(do func(context.Context) (again time.Duration, err error)) reconcile.Func {
	return func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		again, err := do(ctx)
		if err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{RequeueAfter: again}, nil
	}
}
