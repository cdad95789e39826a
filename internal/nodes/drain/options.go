package drain

import (
	"cmp"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Options are the settings in force for one node.
type Options struct {
	Timeout time.Duration
	// IsolationTimeout and GracePeriod are 0 where the Deployment's and the pod's own apply.
	IsolationTimeout, GracePeriod time.Duration
	// Settle is how long a new pod without a readiness probe must run before another leaves for it.
	Settle time.Duration

	NoIsolation, KeepLocalData, EvictUnmanaged, Force bool
	// SpareHostData and SpareServing limit Force in a repair, which nobody has asked for.
	SpareHostData, SpareServing bool
	// MoveUpdater is for a node that may be switched off. An update in place leaves the updater where it is.
	MoveUpdater bool
}

// unforced leaves the last quarter of a drain that ends in force to ordinary evictions, which keep to the PDBs.
func (o Options) unforced() time.Duration { return o.Timeout * 3 / 4 }

// OptionsOf lays a pool's settings over the cluster's.
func OptionsOf(cluster v1.DrainSettings, pool v1.PoolDrainSettings) Options {
	o := Options{
		Timeout:        cmp.Or(pool.Timeout, cluster.Timeout).Duration,
		NoIsolation:    !*cmp.Or(pool.Isolation, cluster.Isolation, new(true)),
		KeepLocalData:  cmp.Or(pool.LocalData, cluster.LocalData) == v1.PodsBlock,
		EvictUnmanaged: cmp.Or(pool.UnmanagedPods, cluster.UnmanagedPods) == v1.PodsEvict,
		Force:          cmp.Or(pool.OnTimeout, cluster.OnTimeout) == v1.TimeoutForce,
	}
	if d := cmp.Or(pool.IsolationTimeout, cluster.IsolationTimeout); d != nil {
		o.IsolationTimeout = d.Duration
	}
	if d := cmp.Or(pool.GracePeriod, cluster.GracePeriod); d != nil {
		o.GracePeriod = d.Duration
	}
	return o
}
