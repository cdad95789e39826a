package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
)

// Pool reads one.
func (c Cluster) Pool(ctx context.Context, name string) (*v1.ShturvalNodePool, error) {
	pool := &v1.ShturvalNodePool{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: name}, pool); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no pool %q; see: stm pool list", name)
	} else if err != nil {
		return nil, fmt.Errorf("read pool %s: %w", name, err)
	}
	return pool, nil
}

// setCycle writes a pool's request, or removes it.
func (c Cluster) setCycle(ctx context.Context, pool *v1.ShturvalNodePool, ask *v1.CycleRequest, options ...client.PatchOption) error {
	read := pool.DeepCopy()
	pool.Spec.Cycle = ask
	return c.replace(ctx, "change pool "+pool.Name, read, pool, options...)
}

// onPool reads a pool again for each attempt, and leaves it as the last one has.
func (c Cluster) onPool(ctx context.Context, pool *v1.ShturvalNodePool, agreed Agreement, attempt func() error) error {
	return locked(func() error {
		latest, err := c.Pool(ctx, pool.Name)
		if err != nil {
			return err
		} else if err := agreed.Covers(PoolTerms(latest)); err != nil {
			return err
		}
		*pool = *latest
		return attempt()
	})
}

// SetCycle writes the request of a preview, unless the pool has got another request or cycle since it was read.
func (c Cluster) SetCycle(ctx context.Context, pool *v1.ShturvalNodePool, ask *v1.CycleRequest, options ...client.PatchOption) error {
	return c.onPool(ctx, pool, PoolTerms(pool).Agree(), func() error { return c.setCycle(ctx, pool, ask, options...) })
}

// RecheckCycle makes the preview of a request again, and refuses if its terms are new.
func (c Cluster) RecheckCycle(ctx context.Context, name string, ask v1.CycleRequest, agreed Agreement) (pool *v1.ShturvalNodePool, p CyclePreview, err error) {
	if pool, err = c.Pool(ctx, name); err != nil {
		return nil, p, err
	} else if err := agreed.Covers(PoolTerms(pool)); err != nil {
		return nil, p, err
	} else if p, err = c.PrepareCycle(ctx, pool, ask); err != nil {
		return nil, p, err
	}
	return pool, p, agreed.Covers(p.Terms(pool))
}

var limitSyntax = regexp.MustCompile(`^([0-9]{1,9}|(100|[1-9]?[0-9])%)$`)

// ParseLimit reads maxSurge or maxUnavailable as it is typed.
func ParseLimit(text string) (*intstr.IntOrString, error) {
	if !limitSyntax.MatchString(text) {
		return nil, errors.New("use a number from 0, or a percentage from 0% to 100%")
	}
	return new(intstr.Parse(text)), nil
}

// Cycling is true while a pool takes no new request.
func Cycling(pool *v1.ShturvalNodePool) bool {
	return pool.Status.Cycle.Active() && pool.Status.Cycle.State != v1.CycleStopping
}

// CancelCycle removes a pool's request. Its terms are PoolTerms.
func (c Cluster) CancelCycle(ctx context.Context, pool *v1.ShturvalNodePool, agreed Agreement) error {
	return c.onPool(ctx, pool, agreed, func() error {
		if running := pool.Status.Cycle; running.Active() && running.Update != "" {
			return fmt.Errorf("the update to %s has asked for this cycle; use: stm update pause, or: stm update cancel", running.Update)
		} else if pool.Spec.Cycle == nil && !running.Active() {
			return fmt.Errorf("pool %s has no cycle to call off", pool.Name)
		}
		return c.setCycle(ctx, pool, nil)
	})
}

// CyclePreview is a request that can be made. Its JSON is the output of "stm pool cycle --dry-run".
type CyclePreview struct {
	Owner string `json:"owner"`
	clusterapi.Blueprint
	Size           int      `json:"size"`
	MaxSurge       int      `json:"maxSurge"`
	MaxUnavailable int      `json:"maxUnavailable"`
	Warnings       []string `json:"warnings,omitempty"`

	// Request is for SetCycle.
	Request v1.CycleRequest `json:"-"`
	// Deferred is true if the cycle belongs to an update that is not running now.
	Deferred bool `json:"-"`
	// Unchecked says why the checks are left to the updater, as when the management cluster is out of the user's reach. The numbers then go by the pool's nodes.
	Unchecked string `json:"-"`
}

// PrepareCycle runs the updater's own checks, and changes nothing. An empty request resumes a cycle that has failed.
func (c Cluster) PrepareCycle(ctx context.Context, pool *v1.ShturvalNodePool, ask v1.CycleRequest) (p CyclePreview, err error) {
	last, plain := pool.Status.Cycle, ask == v1.CycleRequest{}
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return p, err
	}
	owed := cycle.Owed(pool, u.Status.CurrentVersion, u.Status.Floor, u.Status.Target == nil)
	switch {
	case Cycling(pool):
		return p, fmt.Errorf("pool %s is being cycled; follow that with --wait, or end it with --cancel", pool.Name)
	case owed && !plain:
		return p, fmt.Errorf("the update to %s waits for this pool, and goes by the pool's spec; change that, or resume with: stm pool cycle %s", last.Update, pool.Name)
	case plain && pool.Spec.Cycle != nil && last != nil && last.State != v1.CycleCompleted && last.Update == "" && last.Owner != "":
		ask = *pool.Spec.Cycle
	}
	ask.ID = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	if err := c.SetCycle(ctx, pool.DeepCopy(), &ask, client.DryRunAll); err != nil {
		return p, err
	}
	p, err = c.checkCycle(ctx, u, pool.Name, func(api *clusterapi.API, inventory *clusterapi.Inventory, pool cycle.Pool) (cycle.Target, error) {
		if owed {
			return cycle.ForUpdate(ctx, api, inventory, pool, cmp.Or(last.Kubernetes, u.Status.History[0].Kubernetes))
		}
		return cycle.ByHand(ctx, api, inventory, pool, ask)
	})
	if report.IsProblem(err) {
		return p, err
	} else if err != nil {
		p = CyclePreview{Size: pool.Status.Nodes, Unchecked: err.Error()}
		p.MaxSurge, p.MaxUnavailable = cycle.Limits(cmp.Or(ask.MaxSurge, pool.Spec.MaxSurge), cmp.Or(ask.MaxUnavailable, pool.Spec.MaxUnavailable), p.Size)
	}
	p.Request, p.Deferred = ask, owed && (u.Status.Phase == v1.PhasePaused || u.Status.Phase == v1.PhaseBlocked)
	return p, nil
}

type resolver func(*clusterapi.API, *clusterapi.Inventory, cycle.Pool) (cycle.Target, error)

func (c Cluster) checkCycle(ctx context.Context, u *v1.ShturvalUpdate, name string, resolve resolver) (p CyclePreview, err error) {
	view, err := budget.Read(ctx, c)
	if err != nil {
		return p, err
	}
	pools := cycle.All(view.Budget(nil))
	i := slices.IndexFunc(pools, func(pool cycle.Pool) bool { return pool.Name == name })
	if i < 0 {
		return p, fmt.Errorf("pool %s is deleted", name)
	}
	api, inventory, err := clusterapi.Observe(ctx, c.Config, c, u.Spec.ClusterAPI, view.Nodes)
	if err != nil {
		return p, cycle.Unreachable(name, err)
	}
	if err := inventory.ReadVolumes(ctx, c); err != nil {
		return p, err
	}
	t, err := resolve(api, inventory, pools[i])
	if err != nil || t.Owner == nil {
		return p, err
	}
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return p, err
	}
	p = CyclePreview{Owner: t.Owner.String(), Blueprint: t.Blueprint, Size: t.Size, MaxSurge: t.MaxSurge, MaxUnavailable: t.MaxUnavailable}
	losses, err := cycle.Losses(ctx, clientset, api, pools[i], t.Owner)
	p.Warnings = append(cycle.Holds(t.Owner), losses...)
	return p, err
}
