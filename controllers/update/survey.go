package update

import (
	"context"

	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/parallel"
	"github.com/shturval-updater/shturval-updater/internal/repair"
)

// survey is what the Kubernetes stage reads of the cluster. A place in the budget may be idle for as long as that takes,
// so all of it is asked for at once, and in the middle of a rollout even before the specs say that it goes on.
type survey struct {
	view    func() (*budget.View, error)
	config  func() (kubeadm.Config, error)
	repairs func() (*repair.Ledger, error)
}

func (r *reconciler) survey(ctx context.Context) *survey {
	return &survey{
		view:    parallel.Ahead(func() (*budget.View, error) { return budget.Glance(ctx, r.client, r.GetCache()) }),
		config:  parallel.Ahead(func() (kubeadm.Config, error) { return kubeadm.ReadConfig(ctx, r.client) }),
		repairs: parallel.Ahead(func() (*repair.Ledger, error) { return repair.Load(ctx, r.client) }),
	}
}
