package manager

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/operator/recent"
)

// Routine is the reader for the update of workers, of which a large cluster begins several a second. The API server may take
// a tenth of a second to be sure that a list is current, so it shares those that such work does not change:
// the pools, the schedules and the control planes' pods. All else it reads as the NodeLister does.
type Routine struct {
	*kubeadm.NodeLister
	pools, schedules, staticPods recent.Value[client.ObjectList]
}

// Slack is how old a shared read may be: at most as long as a silent watch of the nodes is believed.
func (r *Routine) Slack() time.Duration { return min(r.Debounce(), kubeadm.CurrentFor) }

// Forget makes the next lists of pools and schedules fresh ones.
func (r *Routine) Forget() {
	r.pools.Forget()
	r.schedules.Forget()
}

// List fills list with a copy of its own.
func (r *Routine) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	shared := r.shared(list, new(client.ListOptions).ApplyOptions(opts))
	if shared == nil {
		return r.NodeLister.List(ctx, list, opts...)
	}
	fresh := list.DeepCopyObject().(client.ObjectList)
	latest, err := shared.Get(ctx, r.Slack(), func(ctx context.Context) (client.ObjectList, error) {
		return fresh, r.NodeLister.List(ctx, fresh, opts...)
	})
	if err != nil {
		return err
	}
	items, err := meta.ExtractList(latest.DeepCopyObject())
	if err != nil {
		return err
	}
	return meta.SetList(list, items)
}

func (r *Routine) shared(list client.ObjectList, o *client.ListOptions) *recent.Value[client.ObjectList] {
	asks := func(namespace, selector string) bool {
		raw := o.AsListOptions()
		return o.Namespace == namespace && *raw == metav1.ListOptions{LabelSelector: selector}
	}
	switch list.(type) {
	case *v1.ShturvalNodePoolList:
		if asks(v1.Namespace, "") {
			return &r.pools
		}
	case *v1.ShturvalUpdateScheduleList:
		if asks(v1.Namespace, "") {
			return &r.schedules
		}
	case *corev1.PodList:
		if asks(metav1.NamespaceSystem, kubeadm.StaticPodLabels.String()) {
			return &r.staticPods
		}
	}
	return nil
}
