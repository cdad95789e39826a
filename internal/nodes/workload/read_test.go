package workload_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// site is an API server without controllers. The reader may read pods, nodes and the kinds of apps, and nothing else.
type site struct {
	t             *testing.T
	admin, reader client.Client
	requests      atomic.Int32
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func newSite(t *testing.T) *site {
	s, config := &site{t: t}, sandbox.StartAPIServer(t).Config
	var err error
	s.admin, err = client.New(config, client.Options{})
	s.must(err)
	limited := rest.CopyConfig(config)
	limited.Impersonate.UserName = "reader"
	limited.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			s.requests.Add(1)
			return next.RoundTrip(r)
		})
	})
	s.reader, err = client.New(limited, client.Options{})
	s.must(err)
	s.create(
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods", "nodes"}, Verbs: []string{"get", "list"}},
			{APIGroups: []string{"apps"}, Resources: []string{"*"}, Verbs: []string{"get"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "reader"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"},
			Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}},
		},
		&corev1.ServiceAccount{ObjectMeta: meta("default")}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	s.must(wait.ExponentialBackoff(wait.Backoff{Duration: 100 * time.Millisecond, Steps: 600}, func() (bool, error) {
		return s.reader.List(t.Context(), &corev1.PodList{}) == nil, nil
	}))
	return s
}

func (s *site) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		s.must(s.admin.Create(s.t.Context(), object))
	}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}
}

// run makes a Ready pod. Its owner is such as "apps/v1 ReplicaSet web-1".
func (s *site) run(name, node, owner string) *corev1.Pod {
	s.t.Helper()
	app, _, _ := strings.Cut(name, "-")
	of, pod := strings.Fields(owner), &corev1.Pod{ObjectMeta: meta(name), Spec: template(app).Spec}
	_, hash, _ := strings.Cut(of[2], "-")
	pod.Labels, pod.Spec.NodeName = map[string]string{"app": app, appsv1.DefaultDeploymentUniqueLabelKey: hash}, node
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: of[0], Kind: of[1], Name: of[2], UID: "1", Controller: new(true)}}
	s.create(pod)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	s.must(s.admin.Status().Update(s.t.Context(), pod))
	return pod
}

func (s *site) waitsFor(note *v1.WorkloadNote, want string) {
	s.t.Helper()
	states, err := workload.After(s.t.Context(), s.reader, note, "a", time.Now(), 0)
	s.must(err)
	var names []string
	for _, w := range workload.Left(note, workload.Snapshot{Node: "a", Now: time.Now(), Timeout: time.Hour, States: states}).Items {
		names = append(names, w.Name)
	}
	if got := strings.Join(names, " "); got != want {
		s.t.Fatalf("the node waits for %q, want %q", got, want)
	}
}

func TestEveryKindIsReadFromTheCluster(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	agent := func(name string) *appsv1.DaemonSet {
		return &appsv1.DaemonSet{ObjectMeta: meta(name), Spec: appsv1.DaemonSetSpec{Selector: selector(name), Template: template(name)}}
	}
	web := &appsv1.Deployment{ObjectMeta: meta("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: selector("web"), Template: template("web")}}
	db := &appsv1.StatefulSet{ObjectMeta: meta("db"), Spec: appsv1.StatefulSetSpec{Selector: selector("db"), Template: template("db")}}
	bare := &appsv1.ReplicaSet{ObjectMeta: meta("bare"), Spec: appsv1.ReplicaSetSpec{Selector: selector("bare"), Template: template("bare")}}
	logs, net := agent("logs"), agent("net")
	s.create(web, db, bare, logs, net)
	s.run("web-b", "b", "apps/v1 ReplicaSet web-2")
	here := []*corev1.Pod{
		s.run("web-a", "a", "apps/v1 ReplicaSet web-1"), s.run("db-0", "a", "apps/v1 StatefulSet db"), s.run("bare-a", "a", "apps/v1 ReplicaSet bare"),
		s.run("logs-a", "a", "apps/v1 DaemonSet logs"), s.run("net-a", "a", "apps/v1 DaemonSet net"),
		// The reader has no permission to the first kind, and the cluster does not serve the second.
		s.run("secret-a", "a", "v1 ConfigMap secret"), s.run("kafka-0", "a", "core.strimzi.io/v1beta2 StrimziPodSet kafka"),
	}
	states, err := workload.Before(ctx, s.reader, "a", time.Now())
	s.must(err)
	note, noted := workload.Note(workload.Snapshot{Node: "a", Now: time.Now(), States: states}), ""
	for _, w := range note.Items {
		noted += fmt.Sprintf("%s %s=%d, ", w.Kind, w.Name, w.Ready)
	}
	if want := "DaemonSet logs=1, DaemonSet net=1, ReplicaSet bare=1, StatefulSet db=1, StrimziPodSet kafka=1, ConfigMap secret=1, Deployment web=2, "; noted != want {
		t.Fatalf("the note has %s\nwant %s", noted, want)
	}

	t.Log("A check takes one request for all DaemonSets, and two for each other workload.")
	s.requests.Store(0)
	if s.waitsFor(&v1.WorkloadNote{Items: note.Items[:4]}, ""); s.requests.Load() != 5 {
		t.Errorf("it has taken %d", s.requests.Load())
	}

	for _, pod := range here {
		s.must(s.admin.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	}
	s.waitsFor(note, "logs net bare db kafka secret web")
	s.run("web-c", "c", "apps/v1 ReplicaSet web-3")
	s.run("kafka-0", "c", "core.strimzi.io/v1beta2 StrimziPodSet kafka")
	s.run("secret-c", "c", "v1 ConfigMap secret")
	s.run("net-c", "c", "apps/v1 DaemonSet net")
	s.waitsFor(note, "logs net bare db")

	t.Log("What is no longer wanted is not waited for.")
	net.Spec.Template.Spec.NodeSelector, bare.Spec.Replicas = map[string]string{"gpu": "yes"}, new(int32(0))
	db.Spec.Template.Annotations = map[string]string{v1.WaitAnnotation: v1.WaitOff}
	for _, changed := range []client.Object{net, bare, db} {
		s.must(s.admin.Update(ctx, changed))
	}
	s.must(s.admin.Delete(ctx, logs))
	s.waitsFor(note, "")
}
