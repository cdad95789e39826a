package update

import (
	"context"
	"sync"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/parallel"
	"github.com/shturval-updater/shturval-updater/internal/repair"
	"github.com/shturval-updater/shturval-updater/internal/source"
)

// survey is what a hop reads of the cluster in one look. Each part is read when it is first asked for.
type survey struct {
	channel func() (*v1.ShturvalUpdateChannel, error)
	view    func() (*budget.View, error)
	config  func() (kubeadm.Config, error)
	repairs func() (*repair.Ledger, error)
}

func (r *reconciler) survey(ctx context.Context) *survey {
	return &survey{
		channel: sync.OnceValues(func() (*v1.ShturvalUpdateChannel, error) { return source.Channel(ctx, r.client) }),
		view:    sync.OnceValues(func() (*budget.View, error) { return r.Budget.Glance(ctx, r.client, r.GetCache()) }),
		config:  sync.OnceValues(func() (kubeadm.Config, error) { return kubeadm.ReadConfig(ctx, r.client) }),
		repairs: sync.OnceValues(func() (*repair.Ledger, error) { return repair.Load(ctx, r.client) }),
	}
}

// readAhead asks for all parts at once, as a place in the budget may be idle until they are there.
func (s *survey) readAhead() {
	parallel.Ahead(s.channel)
	parallel.Ahead(s.view)
	parallel.Ahead(s.config)
	parallel.Ahead(s.repairs)
}
