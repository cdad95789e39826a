package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// feed says what a mirror watches, and what it keeps of each object. It is the store of a Reflector.
type feed[O client.Object, V any] struct {
	into    *mirror[V]
	list    client.ObjectList
	options []client.ListOption
	keep    func(O) V
}

func follow[O client.Object, V any](into *mirror[V], list client.ObjectList, options []client.ListOption, keep func(O) V) task {
	return feed[O, V]{into, list, slices.Clip(options), keep}.run
}

func whole[O client.Object](object O) O {
	object.SetManagedFields(nil)
	return object
}

// run forgets everything when it ends, as that would pass for current when it next starts.
func (f feed[O, V]) run(ctx context.Context, at *site) {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			list, err := kubeclient.Pages(at.watcher, f.list, f.options...)(ctx, page)
			// The Reflector holds all pages until the last has come.
			if nodes, many := list.(*corev1.NodeList); many {
				for i := range nodes.Items {
					kubeadm.Trim(&nodes.Items[i])
				}
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			changes, err := at.watcher.Watch(ctx, f.list, append(f.options, &client.ListOptions{Raw: &from})...)
			if err != nil {
				f.into.fail(err)
				err = errors.New("no watch") // The Reflector would wait out a refused connection by itself, and for too long.
			}
			return changes, err
		},
	}
	for ctx.Err() == nil {
		err := cache.NewReflector(listFirst{source}, nil, f, 0).ListAndWatchWithContext(logr.NewContext(ctx, logr.Discard()))
		if err = cmp.Or(errors.Unwrap(err), f.into.snapshot().err); err != nil {
			_ = parallel.Sleep(ctx, at.retryAfter(err, f.into.fail(err)))
		} else {
			_ = parallel.Sleep(ctx, retrySoon/5)
		}
	}
	f.into.change(func() { f.into.items, f.into.err = nil, nil })
}

// listFirst spares a cluster that is away a second request for each try.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }

func (f feed[O, V]) Add(object any) error { return f.Update(object) }

func (f feed[O, V]) Resync() error { return nil }

func (f feed[O, V]) Update(object any) error {
	kept := f.keep(object.(O))
	f.into.change(func() { f.into.items[object.(O).GetName()] = kept })
	return nil
}

func (f feed[O, V]) Delete(object any) error {
	f.into.change(func() { delete(f.into.items, object.(O).GetName()) })
	return nil
}

func (f feed[O, V]) Replace(objects []any, _ string) error {
	items := map[string]V{}
	for _, object := range objects {
		items[object.(O).GetName()] = f.keep(object.(O))
	}
	f.into.change(func() { f.into.items, f.into.err = items, nil })
	return nil
}
