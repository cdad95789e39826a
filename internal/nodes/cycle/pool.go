package cycle

import (
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// Pool is one with the names of its nodes.
type Pool struct {
	*v1.ShturvalNodePool
	Nodes []string
}

// Pools is several, sorted by name.
type Pools []Pool

// All returns the pools of a budget.
func All(b *budget.Budget) (pools Pools) {
	for _, pool := range b.Pools {
		pools = append(pools, Pool{pool.Object, pool.Nodes})
	}
	return pools
}

// Rolling returns the pools whose machines an update replaces.
func Rolling(b *budget.Budget) Pools {
	return slices.DeleteFunc(All(b), func(pool Pool) bool { return pool.Spec.Strategy != v1.StrategyRollingUpdate })
}

// Nodes names the nodes of all pools.
func (pools Pools) Nodes() (names []string) {
	for _, pool := range pools {
		names = append(names, pool.Nodes...)
	}
	return names
}

// Unclaimed refuses a KubeadmControlPlane that no rolling pool has. Updated in place, it would set its nodes' add-ons and successors back.
func Unclaimed(nodes []kubeadm.Node, rolling Pools) error {
	for _, n := range nodes {
		if clusterapi.UnderControlPlane(n) && !slices.Contains(rolling.Nodes(), n.Name) {
			return refuse(v1.ReasonTemplateMissing, "node %s is under a KubeadmControlPlane, which needs a machine template for each version; "+
				"make a pool of the control planes with the strategy RollingUpdate, and name the templates in its spec.clusterAPI.templates", n.Name)
		}
	}
	return nil
}

// Owed is true if the unfinished hop's cycle of a pool has failed, and the update still wants it.
func Owed(pool *v1.ShturvalNodePool, current, floor string, cancelled bool) bool {
	c := pool.Status.Cycle
	return c != nil && c.Update == floor && floor != current && !cancelled && pool.Spec.Strategy == v1.StrategyRollingUpdate &&
		(c.State == v1.CycleFailed || c.State == v1.CycleStopping)
}
