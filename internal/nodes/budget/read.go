package budget

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// Read reads the cluster. The ledger is read first, so that each of its operations is seen, or is over.
// The nodes are read last, so that one which an operation has left broken is seen as down.
func Read(ctx context.Context, c client.Reader) (*View, error) { return ReadBeside(ctx, c, nil) }

// ReadBeside is Read for admissions, each of which would otherwise list hundreds of operations. It takes those from a cache, and only
// the ones from c that the ledger shows the cache to be unsure of. So it counts no fewer nodes as out than Read would.
// The caller must not change them.
func ReadBeside(ctx context.Context, c, cache client.Reader) (*View, error) {
	ledger := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: ledgerName}}
	err := client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(ledger), ledger))
	if ledger.ResourceVersion == "" {
		cache = nil
	}
	view, pools := &View{Ledger: *ledger}, v1.ShturvalNodePoolList{}
	if err == nil {
		// The API server may take a tenth of a second to be sure that its answer to a list is current.
		var both errgroup.Group
		both.Go(func() error { return c.List(ctx, &pools, client.InNamespace(v1.Namespace)) })
		both.Go(func() error { return view.observe(ctx, c, cache) })
		err = both.Wait()
	}
	if err != nil {
		return nil, fmt.Errorf("read the node budget: %w", err)
	}
	view.Pools = pools.Items
	return view, nil
}

func (v *View) observe(ctx context.Context, c, cache client.Reader) (err error) {
	if err := v.list(ctx, cmp.Or(cache, c)); err != nil {
		return err
	}
	nodes := parallel.Ahead(func() ([]kubeadm.Node, error) { return kubeadm.Nodes(ctx, c) })
	if cache != nil {
		if err := v.confirm(ctx, c, v.unseen()); err != nil {
			return err
		}
	}
	if v.Nodes, err = nodes(); err == nil && cache != nil {
		// Only the latest status of its operation keeps the place of a node that has left.
		err = v.confirm(ctx, c, v.nodeless())
	}
	slices.SortFunc(v.Operations, func(a, b v1.ShturvalNodeOperation) int { return cmp.Compare(a.Name, b.Name) })
	return err
}

func (v *View) list(ctx context.Context, c client.Reader) error {
	var operations v1.ShturvalNodeOperationList
	err := c.List(ctx, &operations, client.InNamespace(v1.Namespace), client.UnsafeDisableDeepCopy)
	v.Operations = operations.Items
	return err
}

// unseen names the ledger's operations that the view lacks.
func (v *View) unseen() sets.Set[string] {
	names := sets.KeySet(v.Ledger.Data)
	for i := range v.Operations {
		if op := &v.Operations[i]; v.Ledger.Data[op.Name] == string(op.UID) {
			names.Delete(op.Name)
		}
	}
	return names
}

// nodeless names the ledger's operations that the view has, and whose node has left.
func (v *View) nodeless() sets.Set[string] {
	names := sets.KeySet(v.Ledger.Data).Difference(v.unseen())
	for i := range v.Nodes {
		delete(names, v.Nodes[i].Name)
	}
	return names
}

// confirm reads some operations afresh.
func (v *View) confirm(ctx context.Context, c client.Reader, names sets.Set[string]) error {
	const singly = 16
	if len(names) > singly {
		return v.list(ctx, c)
	}
	fresh, err := parallel.Gather(ctx, singly, names.UnsortedList(), func(ctx context.Context, name string) (op v1.ShturvalNodeOperation, err error) {
		err = c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: name}, &op)
		return op, client.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	v.Operations = append(
		slices.DeleteFunc(v.Operations, func(op v1.ShturvalNodeOperation) bool { return names.Has(op.Name) }),
		slices.DeleteFunc(fresh, func(op v1.ShturvalNodeOperation) bool { return op.Name == "" })...)
	return nil
}
