package manager

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Repeating reconciles by a look that says when the next is due, and repeats one that fails after retry.
// It never returns an error: the backoff would grow to minutes while the API server is being upgraded.
func Repeating(retry time.Duration, look func(context.Context) (again time.Duration, err error)) reconcile.Func {
	return func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		again, err := look(ctx)
		if err != nil {
			ctrl.LoggerFrom(ctx).Info("The step has to be repeated", "error", err.Error())
			again = retry
		}
		return ctrl.Result{RequeueAfter: again}, nil
	}
}
