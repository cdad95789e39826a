package update

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// snapshot is what a hop reads of the cluster in one look. Each part is read when it is first asked for.
type snapshot struct {
	// reader is for the lists that a look makes besides.
	reader  client.Reader
	source  func() (*source.Source, error)
	view    func() (*budget.View, error)
	config  func() (kubeadm.Config, error)
	repairs func() (*repair.Ledger, error)
}

// snapshot shares reads with the looks before it while only workers are left.
func (r *reconciler) snapshot(ctx context.Context) *snapshot {
	reader, slack := client.Reader(r.client), time.Duration(0)
	if r.rollingOut && r.onWorkers {
		reader, slack = r.shared, r.shared.Slack()
	}
	open := func(ctx context.Context) (*source.Source, error) { return source.Open(ctx, r.client) }
	return &snapshot{
		reader:  reader,
		source:  sync.OnceValues(func() (*source.Source, error) { return r.source.Get(ctx, slack, open) }),
		view:    sync.OnceValues(func() (*budget.View, error) { return r.ledger.ReadCached(ctx, reader, r.cache) }),
		config:  sync.OnceValues(func() (kubeadm.Config, error) { return kubeadm.ReadConfig(ctx, r.client) }),
		repairs: sync.OnceValues(func() (*repair.Ledger, error) { return repair.Load(ctx, r.client) }),
	}
}

// readAhead asks for all parts at once, as a place in the budget may be idle until they are there.
func (s *snapshot) readAhead() {
	parallel.Ahead(s.source)
	parallel.Ahead(s.view)
	parallel.Ahead(s.config)
	parallel.Ahead(s.repairs)
}
