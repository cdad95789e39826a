package nodeoperation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/model"
)

// standstill outlasts every timeout.
const standstill = 3 * time.Hour

// ending is what has become of a story.
type ending struct {
	history []model.Event
	// left has the operations that never ended, and stalled is true if one of them asks for a person.
	left    []v1.ShturvalNodeOperation
	stalled bool
}

func (e ending) String() string {
	var text strings.Builder
	for _, event := range e.history {
		fmt.Fprintln(&text, event)
	}
	for _, op := range e.left {
		fmt.Fprintf(&text, "%s is left in %s: %+v\n", op.Name, op.Status.Step, report.Of(op.Status.Conditions))
	}
	return text.String()
}

// stage has the real controller in a model cluster. The test plays the update and the administrator, who only begin and end operations.
type stage struct {
	story
	cluster *model.Cluster
	api     client.Client
	r       *reconciler
	nodes   toolscache.Store
	// waiting has the nodes that have had no operation yet.
	waiting []string
	swept   time.Time
}

// play needs a synctest bubble. Its rounds grow longer while nothing moves.
func (s story) play(ctx context.Context) (e ending, err error) {
	ctx = ctrl.LoggerInto(ctx, logr.Discard())
	st := &stage{story: s, cluster: model.Start(s.nodes, s.workloads, s.seed), waiting: s.nodes}
	if err := st.install(ctx); err != nil {
		return e, err
	}
	var latest string
	for moved := time.Now(); err == nil && time.Since(moved) < standstill; time.Sleep(time.Second + (time.Since(moved) / 2).Truncate(time.Second)) {
		st.cluster.Step()
		if e.left, err = st.round(ctx, e.left); len(e.left)+len(st.waiting) == 0 {
			break
		}
		if now := st.progress(e.left); now != latest {
			latest, moved = now, time.Now()
		}
	}
	e.history = st.cluster.History()
	e.stalled = slices.ContainsFunc(e.left, func(op v1.ShturvalNodeOperation) bool { return report.Of(op.Status.Conditions).IsStalled() })
	return e, errors.Join(err, st.cluster.Unserved())
}

// progress leaves out the pods that are not ready, which may come and go for ever.
func (st *stage) progress(operations []v1.ShturvalNodeOperation) (text string) {
	for _, op := range operations {
		text += fmt.Sprint(op.Name, op.Status.Step, op.Status.Cordoned)
	}
	for _, w := range st.workloads {
		text += fmt.Sprint(st.cluster.Ready(w.Name))
	}
	return text
}

func (st *stage) install(ctx context.Context) error {
	known, err := kubeclient.Scheme()
	if err != nil {
		return err
	}
	if st.api, err = client.New(st.cluster.Config(), client.Options{Scheme: known, Mapper: model.Mapper()}); err != nil {
		return err
	}
	ours, halfAnHour := metav1.ObjectMeta{Namespace: v1.Namespace, Name: v1.Name}, &metav1.Duration{Duration: 30 * time.Minute}
	hop := record.Record{Current: "2.14.0"}
	hop.Follow([]v1.Hop{{Version: "2.15.0"}}, metav1.Now())
	hop.Stages, hop.Prepared = []v1.Stage{{Name: v1.StageKubernetes}}, true
	return errors.Join(
		hop.Save(ctx, st.api),
		st.api.Create(ctx, &v1.ShturvalUpdate{ObjectMeta: ours, Spec: v1.ShturvalUpdateSpec{
			Nodes: v1.NodeSettings{Timeout: halfAnHour, Soak: &metav1.Duration{Duration: time.Minute}}, Drain: v1.DrainSettings{Timeout: halfAnHour},
		}}),
		st.api.Create(ctx, &v1.ShturvalUpdateChannel{ObjectMeta: ours}),
		st.api.Create(ctx, &v1.ShturvalNodePool{ObjectMeta: ours, Spec: v1.ShturvalNodePoolSpec{MaxUnavailable: new(intstr.FromInt(st.maxUnavailable))}}),
		st.api.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{"ClusterConfiguration": "kubernetesVersion: v" + model.New},
		}),
	)
}

// restart gives the updater a process that remembers nothing, and a cache that is never behind.
func (st *stage) restart() error {
	watch := toolscache.NewSharedInformer(&toolscache.ListWatch{}, &corev1.Node{}, 0)
	nodes, err := kubeadm.NewNodeLister(watch)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(st.cluster.Config())
	if err != nil {
		return err
	}
	// There is no mirror.
	release := func(context.Context, client.Client, *v1.ShturvalUpdateChannel, v1.Hop) (*bundle.Release, error) {
		return &bundle.Release{Kubernetes: &bundle.Kubernetes{Version: model.New, Programs: map[string]bundle.Artifact{model.Platform: {}}}}, nil
	}
	c, recorder := kubeadm.Client{Client: st.api, NodeLister: nodes}, &events.FakeRecorder{}
	st.nodes, st.r = watch.GetStore(), &reconciler{
		observer{live: c, cache: c, direct: st.api, clock: clock.RealClock{}, release: release},
		actor{live: c, cache: c, direct: st.api, nodes: nodes, clock: clock.RealClock{}, events: recorder, drainer: drain.New(clientset, c)},
		recorder,
	}
	return nil
}

// refresh brings the watch of the nodes up to date.
func (st *stage) refresh(ctx context.Context) error {
	if st.r == nil || st.forgetful {
		if err := st.restart(); err != nil {
			return err
		}
	}
	var nodes corev1.NodeList
	err := st.api.List(ctx, &nodes)
	for i := range nodes.Items {
		err = errors.Join(err, st.nodes.Update(&nodes.Items[i]))
	}
	return err
}

// round reconciles all operations side by side, and returns them as they are then.
func (st *stage) round(ctx context.Context, operations []v1.ShturvalNodeOperation) ([]v1.ShturvalNodeOperation, error) {
	if err := st.refresh(ctx); err != nil {
		return nil, err
	}
	// One more than may be admitted, so that the budget has to refuse it.
	for ; len(st.waiting) > 0 && len(operations) <= st.maxUnavailable; st.waiting = st.waiting[1:] {
		node := &corev1.Node{}
		if err := st.api.Get(ctx, client.ObjectKey{Name: st.waiting[0]}, node); err != nil {
			return nil, err
		}
		op := operation.New(kubeadm.Describe(node), st.reasons[node.Name])
		if err := operation.Start(ctx, st.api, op); err != nil {
			return nil, err
		}
		operations = append(operations, *op)
	}
	failures := parallel.Map(workers, operations, func(op v1.ShturvalNodeOperation) error { return st.attend(ctx, &op) })
	if time.Since(st.swept) >= time.Minute {
		st.swept, failures = time.Now(), append(failures, st.r.actor.drainer.SweepTurns(ctx, time.Now(), func() (bool, error) { return false, nil }))
	}
	var after v1.ShturvalNodeOperationList
	err := errors.Join(append(failures, st.api.List(ctx, &after))...)
	return after.Items, err
}

func (st *stage) attend(ctx context.Context, op *v1.ShturvalNodeOperation) error {
	switch {
	case op.Spec.Reason == v1.OperationUpdate && op.Status.Step == v1.StepCompleted && op.DeletionTimestamp == nil:
		return operation.End(ctx, st.api, op)
	case op.Spec.Reason == v1.OperationMaintenance && operation.Drained(op):
		st.cluster.Reboot(op.Name)
		if err := st.api.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: op.Name}}, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"unschedulable":false}}`))); err != nil {
			return err
		}
	}
	_, err := st.r.Reconcile(ctx, op)
	return err
}
