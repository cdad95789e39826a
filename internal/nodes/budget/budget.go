// Package budget decides which nodes may be taken out of service. Every cause shares it: a node is
// unavailable while it is down or has an admitted operation, and counts once.
package budget

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Pool is a group of nodes with a limit.
type Pool struct {
	// Name is empty for the nodes that are in no pool, and for the control planes.
	Name string
	// Object is nil for those too.
	Object *v1.ShturvalNodePool
	// Err says why the selector selects nothing.
	Err   error
	Nodes []string
	Max   int
	// Out names the nodes that are unavailable.
	Out []string

	rule string
	// quorum marks the control planes, whose limit binds a node that is down too.
	quorum bool
	// cycle is the running one, or nil. gone counts the nodes in Out that have left the cluster.
	cycle *v1.CycleStatus
	gone  int
	// alone is shared by the nodes that are in no other pool.
	alone []*Pool
}

// room is how many nodes may be out. A cycle counts from the pool's size, so its surge adds room, and a node that it has yet to bring takes some.
func (p *Pool) room(reason v1.OperationReason) int {
	if p.cycle == nil {
		return p.Max
	}
	limit := p.cycle.MaxUnavailable
	if reason != v1.OperationReplace {
		limit = max(limit, p.Max)
	}
	return limit + len(p.Nodes) + p.gone - p.cycle.Size
}

// Budget is the pools at one moment. It reads no client and no clock.
type Budget struct {
	// Pools is sorted by name.
	Pools []*Pool

	rest, controlPlanes *Pool

	poolsOf map[string][]*Pool
	out     map[string]absence
}

type absence struct {
	why string
	// passing means that the updater itself will bring the node back.
	passing bool
}

// New counts the nodes that are down, but for the excused ones.
func New(pools []v1.ShturvalNodePool, nodes []kubeadm.Node, excused []string) *Budget {
	b := &Budget{poolsOf: make(map[string][]*Pool, len(nodes)), out: map[string]absence{}}
	for _, spec := range slices.SortedFunc(slices.Values(pools), func(a, b v1.ShturvalNodePool) int { return cmp.Compare(a.Name, b.Name) }) {
		b.Pools = append(b.Pools, b.newPool(spec, nodes))
	}
	b.rest = &Pool{Max: 1, rule: "the nodes that are in no pool go one at a time"}
	b.controlPlanes = &Pool{Max: 1, rule: "only one control plane may be out", quorum: true}
	for _, n := range nodes {
		if len(b.poolsOf[n.Name]) == 0 {
			b.join(b.rest, n.Name)
		}
		if n.ControlPlane {
			b.join(b.controlPlanes, n.Name)
		}
		if trouble := n.Trouble(); trouble != "" && (n.ControlPlane || !slices.Contains(excused, n.Name)) {
			b.take(n.Name, absence{why: trouble})
		}
	}
	return b
}

func (b *Budget) newPool(spec v1.ShturvalNodePool, nodes []kubeadm.Node) *Pool {
	pool := &Pool{Name: spec.Name, Object: &spec}
	selector, err := metav1.LabelSelectorAsSelector(&spec.Spec.NodeSelector)
	for _, n := range nodes {
		if err == nil && selector.Matches(labels.Set(n.Labels)) {
			b.join(pool, n.Name)
		}
	}
	size := len(pool.Nodes)
	if c := spec.Status.Cycle; c.Active() && c.Owner != "" {
		pool.cycle, size = c, c.Size
	}
	limit, _ := intstr.GetScaledValueFromIntOrPercent(spec.Spec.MaxUnavailable, size, true) // Without one, it is 0.
	pool.Err, pool.Max = err, max(limit, 1)
	if pool.rule = fmt.Sprintf("pool %s allows %d unavailable", pool.Name, pool.Max); pool.cycle != nil {
		pool.rule = fmt.Sprintf("the cycle of pool %s leaves no room", pool.Name)
	}
	return pool
}

func (b *Budget) join(pool *Pool, node string) {
	if pool.alone == nil {
		pool.alone = []*Pool{pool}
	}
	pools := pool.alone
	if before := b.poolsOf[node]; before != nil {
		pools = slices.Concat(before, pools)
	}
	pool.Nodes, b.poolsOf[node] = append(pool.Nodes, node), pools
}

// Take counts a node as out for an operation.
func (b *Budget) Take(node string, reason v1.OperationReason) {
	b.take(node, absence{why: Busy(node, reason), passing: reason != v1.OperationMaintenance})
}

// Busy says what an operation does to its node.
func Busy(node string, reason v1.OperationReason) string {
	doing := map[v1.OperationReason]string{
		v1.OperationMaintenance: "in maintenance", v1.OperationReplace: "being replaced", v1.OperationRepair: "being repaired",
	}
	return "node " + node + " is " + cmp.Or(doing[reason], "being worked on")
}

// miss keeps a node that has left in the pools that it was in, until its work is over. Once it is replaced, it adds nothing to their size.
func (b *Budget) miss(node string, m *v1.ReplacedMachine, replaced bool) {
	if _, present := b.poolsOf[node]; present {
		return
	}
	pools := slices.DeleteFunc(slices.Clone(b.Pools), func(pool *Pool) bool { return !slices.Contains(m.Pools, pool.Name) })
	if len(pools) == 0 {
		pools = append(pools, b.rest)
	}
	if m.ControlPlane {
		pools = append(pools, b.controlPlanes)
	}
	for _, pool := range pools {
		if !replaced {
			pool.gone++
		}
	}
	b.poolsOf[node] = pools
}

func (b *Budget) take(node string, a absence) {
	if _, counted := b.out[node]; !counted {
		for _, pool := range b.poolsOf[node] {
			pool.Out = append(pool.Out, node)
		}
	}
	b.out[node] = a
}

// Wait says why work on a node must not start.
type Wait struct {
	// Why is empty if it may.
	Why string
	// Passing is true if one of the nodes that it waits for is being worked on.
	Passing bool
}

// Blocker applies the limit of each of the node's pools. Work on a node that is down already costs nothing, but
// never starts beside another control plane that is out: the node's etcd may be what keeps the quorum.
func (b *Budget) Blocker(node string, reason v1.OperationReason) Wait {
	pool := b.full(node, reason)
	if pool == nil {
		return Wait{}
	}
	var (
		wait   Wait
		causes []string
	)
	for _, name := range pool.Out {
		if name != node {
			causes, wait.Passing = append(causes, b.out[name].why), wait.Passing || b.out[name].passing
		}
	}
	if len(causes) == 0 {
		return Wait{Why: fmt.Sprintf("pool %s waits for a new node", pool.Name), Passing: true}
	}
	wait.Why = report.Names(causes) + ", and " + pool.rule
	return wait
}

// Fits is true if there is no Blocker.
func (b *Budget) Fits(node string, reason v1.OperationReason) bool {
	return b.full(node, reason) == nil
}

func (b *Budget) full(node string, reason v1.OperationReason) *Pool {
	_, free := b.out[node]
	for _, pool := range b.poolsOf[node] {
		others := len(pool.Out)
		if free && slices.Contains(pool.Out, node) {
			others--
		}
		// A KubeadmControlPlane adds no machine while one waits for its drain.
		held := reason == v1.OperationReplace && others == 0 && slices.Contains(b.poolsOf[node], b.controlPlanes)
		if (!free || pool.quorum) && !held && others >= pool.room(reason) {
			return pool
		}
	}
	return nil
}

// Exhausted reports whether a node that is out shares a full pool with another of the given nodes.
func (b *Budget) Exhausted(node string, others []kubeadm.Node) bool {
	return slices.ContainsFunc(b.poolsOf[node], func(pool *Pool) bool {
		return len(pool.Out) >= pool.Max && slices.ContainsFunc(others, func(n kubeadm.Node) bool { return n.Name != node && slices.Contains(b.poolsOf[n.Name], pool) })
	})
}

// PoolsOf names the node's pools, sorted.
func (b *Budget) PoolsOf(node string) (names []string) {
	for _, pool := range b.poolsOf[node] {
		if pool.Name != "" {
			names = append(names, pool.Name)
		}
	}
	return names
}

// First returns the pool whose settings apply to a node, or nil.
func (b *Budget) First(node string) *v1.ShturvalNodePool {
	if pools := b.poolsOf[node]; len(pools) > 0 {
		return pools[0].Object
	}
	return nil
}

// Drain returns the drain settings of the node's first pool.
func (b *Budget) Drain(node string) v1.PoolDrainSettings {
	return cmp.Or(b.First(node), &v1.ShturvalNodePool{}).Spec.Drain
}

// Overlap names the pool's nodes that are in another pool too, and those pools.
func (b *Budget) Overlap(pool *Pool) (nodes, others []string) {
	for _, node := range pool.Nodes {
		shared := false
		for _, other := range b.poolsOf[node] {
			if other != pool && other.Name != "" {
				shared, others = true, append(others, other.Name)
			}
		}
		if shared {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(others)
	return nodes, slices.Compact(others)
}
