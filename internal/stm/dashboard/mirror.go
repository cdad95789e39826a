package dashboard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// mirror keeps what a page needs of each object of one kind. While the cluster is away, it keeps what it last saw.
type mirror[V any] struct {
	mu    sync.Mutex
	items map[string]V
	err   error
	// failing is when the errors began.
	failing time.Time
	sorted  []V
}

// snapshot is a mirror at one moment. Its items are sorted by name, and must not be changed.
type snapshot[V any] struct {
	items  []V
	loaded bool
	err    error
	// failingFor is how long the errors have lasted.
	failingFor time.Duration
}

func (m *mirror[V]) snapshot() snapshot[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sorted == nil {
		for _, name := range slices.Sorted(maps.Keys(m.items)) {
			m.sorted = append(m.sorted, m.items[name])
		}
	}
	s := snapshot[V]{items: m.sorted, loaded: m.items != nil, err: m.err}
	if m.err != nil {
		s.failingFor = time.Since(m.failing)
	}
	return s
}

// one is for a mirror of a single object. It returns the zero value if there is none.
func (s snapshot[V]) one() (item V) {
	if len(s.items) > 0 {
		return s.items[0]
	}
	return item
}

func (m *mirror[V]) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	m.sorted = nil
}

// fail notes an error, and returns how long the errors have lasted.
func (m *mirror[V]) fail(err error) (lasted time.Duration) {
	m.change(func() {
		if m.err == nil {
			m.failing = time.Now()
		}
		m.err, lasted = err, time.Since(m.failing)
	})
	return lasted
}

// feed says what a mirror watches, and what it keeps of each object.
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
	for ctx.Err() == nil {
		revision, err := f.load(ctx, at.watcher)
		for err == nil && ctx.Err() == nil {
			revision, err = f.watch(ctx, at.watcher, revision)
		}
		if !apierrors.IsResourceExpired(err) {
			sleep(ctx, at.retryAfter(err, f.into.fail(err)))
		}
	}
	f.into.change(func() { f.into.items, f.into.err = nil, nil })
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (f feed[O, V]) load(ctx context.Context, c client.Reader) (revision string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	items := map[string]V{}
	revision, err = kubeclient.EachItem(ctx, c, f.list, func(item O) error {
		items[item.GetName()] = f.keep(item)
		return nil
	}, f.options...)
	if err == nil {
		f.into.change(func() { f.into.items, f.into.err = items, nil })
	}
	return revision, err
}

// watch returns the revision to go on from, when the API server ends it.
func (f feed[O, V]) watch(ctx context.Context, c client.WithWatch, revision string) (string, error) {
	changes, err := c.Watch(ctx, f.list, append(f.options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: revision, AllowWatchBookmarks: true}})...)
	if err != nil {
		return "", err
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		object, ok := event.Object.(O)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if revision = object.GetResourceVersion(); event.Type == watch.Deleted {
			f.into.change(func() { delete(f.into.items, object.GetName()) })
		} else if event.Type != watch.Bookmark {
			kept := f.keep(object)
			f.into.change(func() { f.into.items[object.GetName()] = kept })
		}
	}
	// client-go answers a connection that breaks at once with a watch that is empty.
	sleep(ctx, retrySoon/5)
	return revision, nil
}
