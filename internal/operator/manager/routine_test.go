package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/event"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// routineOf has one pool, and tells of each list that reaches the API server.
func routineOf(t *testing.T, nodes int) (_ *Routine, listed chan string) {
	t.Helper()
	known, err := kubeclient.Scheme()
	must(t, err)
	listed = make(chan string, 100)
	c := fake.NewClientBuilder().WithScheme(known).WithObjects(&v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: "web"}}).
		WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			listed <- fmt.Sprintf("%T", list)
			return c.List(ctx, list, opts...)
		}}).Build()
	informer := cache.NewSharedInformer(&cache.ListWatch{}, &corev1.Node{}, 0)
	for i := range nodes {
		must(t, informer.GetStore().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}))
	}
	lister, err := kubeadm.NewNodeLister(c, informer)
	must(t, err)
	_, err = kubeadm.NodeObjects(t.Context(), lister)
	must(t, err)
	return &Routine{NodeLister: lister}, listed
}

func TestRoutineSharesOnlyWhatItsWorkDoesNotChange(t *testing.T) {
	const operations, pools, schedules, pods = "*v1.ShturvalNodeOperationList", "*v1.ShturvalNodePoolList", "*v1.ShturvalUpdateScheduleList", "*v1.PodList"
	all := []string{pods, pods, operations, pools, pools, schedules}
	for _, tc := range []struct {
		nodes int
		after time.Duration
		want  []string
	}{
		{5000, 900 * time.Millisecond, []string{pods, operations, pools}},
		{5000, 2 * time.Second, all},
		{10, 10 * time.Millisecond, all},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, listed := routineOf(t, tc.nodes)
			look := func() (lists []string) {
				view, err := budget.Read(t.Context(), r)
				must(t, err)
				if len(view.Nodes) != tc.nodes || len(view.Pools) != 1 || view.Pools[0].Name != "web" {
					t.Fatalf("%d nodes, and the pools %+v", len(view.Nodes), view.Pools)
				}
				view.Pools[0].Name = "changed by a caller"
				must(t, r.List(t.Context(), &v1.ShturvalUpdateScheduleList{}, client.InNamespace(v1.Namespace)))
				must(t, r.List(t.Context(), &corev1.PodList{}, client.InNamespace(metav1.NamespaceSystem)))
				must(t, r.List(t.Context(), &v1.ShturvalNodePoolList{}, client.InNamespace(v1.Namespace), client.HasLabels{"team"}))
				for synctest.Wait(); len(listed) > 0; {
					lists = append(lists, <-listed)
				}
				return slices.Sorted(slices.Values(lists))
			}
			look()
			time.Sleep(tc.after)
			if got := look(); !slices.Equal(got, tc.want) {
				t.Errorf("with %d nodes, a look after %s lists %v, want %v", tc.nodes, tc.after, got, tc.want)
			}
		})
	}
}

func TestTheLookThatAChangeWakesSeesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := routineOf(t, 5000)
		count := func() int {
			var pools v1.ShturvalNodePoolList
			var schedules v1.ShturvalUpdateScheduleList
			must(t, errors.Join(r.List(t.Context(), &pools, client.InNamespace(v1.Namespace)), r.List(t.Context(), &schedules, client.InNamespace(v1.Namespace))))
			return len(pools.Items) + len(schedules.Items)
		}
		before, named := count(), metav1.ObjectMeta{Namespace: v1.Namespace, Name: "new"}
		pool := &v1.ShturvalNodePool{ObjectMeta: named}
		must(t, errors.Join(r.Create(t.Context(), pool), r.Create(t.Context(), &v1.ShturvalUpdateSchedule{ObjectMeta: named})))
		shared := count()

		q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
		defer q.ShutDown()
		EnqueueSingletonAfter(r.Forget).Create(t.Context(), event.CreateEvent{Object: pool}, q)
		if woken := count(); before != 1 || shared != 1 || woken != 3 || q.Len() != 1 {
			t.Errorf("%d objects before the change, %d after it, and %d after its event, which has queued %d looks", before, shared, woken, q.Len())
		}
	})
}
