// Package drain empties a node without costing applications any capacity, one non-blocking pass at a time.
//
// A Deployment's pod is first isolated: without its pod-template-hash label it leaves its ReplicaSet, which starts
// a replacement, and stays in its Services. It is evicted once that replacement is available. Other pods are evicted
// after that, one replica of a workload at a time. Each pass reads the cluster afresh, and what it must remember is
// on the pods, in the notes, and in a ConfigMap for each workload that has a replica out.
package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const (
	podsInFlight = 8
	podsInPage   = 500
)

// Drainer drains nodes. All drains of a cluster must share one, which is safe for concurrent use.
type Drainer struct {
	client kubernetes.Interface
	cache  client.Reader
	locks  locks
}

// New returns a Drainer. Its reader of nodes may be cached.
func New(c kubernetes.Interface, nodes client.Reader) Drainer {
	return Drainer{client: c, cache: nodes, locks: newLocks()}
}

// Job is one drain, at one moment.
type Job struct {
	Options
	Node string
	ID   types.UID
	// Started is when the node was cordoned.
	Started, Now time.Time
	// Notes are those of the pass before.
	Notes []v1.DrainNote
	// OnNote, if set, learns of each new note, with a pod that it is about.
	OnNote func(*corev1.Pod, v1.DrainNote)
}

// Result is what a pass leaves.
type Result struct {
	// Blockers are the pods that are still there, those that refuse to leave first. None means that the node is drained.
	Blockers []v1.DrainBlocker
	// Leaving is true if all of them are shutting down.
	Leaving bool
	// Kept is true if the first is its workload's only good pod, as its replacement does not work.
	Kept bool
	// Awaited is when the drain last waited by design, for a pod to finish or for a turn. Its timeout counts from then.
	Awaited time.Time
	Notes   []v1.DrainNote
	// Evicted are the Ready replicas that this pass has taken without a replacement first.
	Evicted []workload.Eviction
}

// Pass moves each pod that must leave a cordoned node one step on. Its notes count even if it fails.
func (d Drainer) Pass(ctx context.Context, job Job) (Result, error) {
	job.Notes = slices.Clone(job.Notes)
	p := &pass{Job: job, reader: d.newReader(ctx)}
	pods, err := p.podsToMove(ctx)
	if err != nil {
		return Result{Notes: p.Notes}, err
	}
	outcomes := p.move(ctx, pods)
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.rank, b.rank) })
	result := Result{Notes: p.Notes, Leaving: len(outcomes) == 0 || outcomes[0].rank >= rankLeaving, Kept: len(outcomes) > 0 && outcomes[0].rank == rankKept}
	for _, n := range p.Notes {
		if n.Reason == v1.ReasonAwaited && n.Time.After(result.Awaited) {
			result.Awaited = n.Time.Time
		}
	}
	for _, o := range outcomes {
		if o.evicted != nil {
			result.Evicted = append(result.Evicted, *o.evicted)
		}
		if o.rank != rankGone {
			result.Blockers = append(result.Blockers, v1.DrainBlocker{Namespace: o.pod.Namespace, Name: o.pod.Name, Cause: report.Clip(o.cause)})
		}
	}
	return result, nil
}

func (d Drainer) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := d.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	return list.Items, nil
}

// eachPod holds one page of pods at a time.
func (d Drainer) eachPod(ctx context.Context, namespace string, options metav1.ListOptions, visit func(*corev1.Pod)) error {
	for options.Limit = podsInPage; ; {
		page, err := d.client.CoreV1().Pods(namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list pods: %w", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}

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
