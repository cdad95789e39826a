package drain

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// sitesAtOnce is more than the processors, as a site mostly waits.
const sitesAtOnce = 8

// TestWithRealControllers shares one sandbox, in which each case has nodes of its own.
func TestWithRealControllers(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*site){
		"no-budget": underBudget(5, nil), "min-5": underBudget(5, new(atLeast("5"))), "min-all": underBudget(5, new(atLeast("100%"))),
		"max-0": underBudget(5, new(atMost("0"))), "max-1": underBudget(5, new(atMost("1"))),
		"one-min-1": underBudget(1, new(atLeast("1"))), "one-max-0": underBudget(1, new(atMost("0"))),
		"two-nodes": sharedSurge, "two-deployments": parallelDeployments, "min-ready": minReady, "no-probe": noProbe, "degraded": degraded, "autoscaler": autoscaler,
	}
	for _, more := range []map[string]func(*site){unsafeCases, stuckCases, leakCases, optionCases, keepCases, roomCases, replicaCases} {
		maps.Copy(cases, more)
	}
	box := sandbox.Start(t, sandbox.Options{Bare: true, Workers: 3 * len(cases)})
	ok(t, crane.Push(empty.Image, box.Mirror+"/web:1"))
	api, err := client.New(box.Config, client.Options{})
	ok(t, err)
	ok(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	var running sync.WaitGroup
	drainer, places := New(box.Client, api), make(chan struct{}, sitesAtOnce)
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) {
				s := &site{T: t, Client: api, box: box, drainer: drainer, name: name, pods: map[types.UID]*corev1.Pod{}}
				s.open(3*i + 1)
				cases[name](s)
			})
		})
	}
	running.Wait()
}

func (s *site) open(firstWorker int) {
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})
	for i := range 3 {
		s.nodes = append(s.nodes, fmt.Sprint("worker-", firstWorker+i))
		s.patchNode(i, fmt.Sprintf(`{"metadata":{"labels":{"site":%q}},"spec":{"unschedulable":%t}}`, s.name, i > 0))
	}
	s.await("the ServiceAccount", func() bool {
		return s.Get(s.Context(), client.ObjectKey{Namespace: s.name, Name: "default"}, &corev1.ServiceAccount{}) == nil
	})
	s.job = Job{Node: s.nodes[0], ID: types.UID(s.name), Options: Options{Timeout: time.Hour}}
	watcher, err := s.box.Client.CoreV1().Pods(s.name).Watch(s.Context(), metav1.ListOptions{ResourceVersion: "0"})
	s.ok(err)
	s.Cleanup(watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				s.see(pod, event.Type == watch.Deleted)
			}
		}
	}()
}

// isolateFirst makes replacements slow, and drains until the given number of pods wait for theirs.
func (s *site) isolateFirst(pods int) {
	s.Helper()
	s.box.SetStartup(s.name, kubelet.Slow)
	s.await("the isolation", func() bool {
		s.pass()
		return s.count(isolated) == pods && s.count(func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning && !podutils.IsPodReady(p) }) >= pods
	})
}

func (s *site) speedUp() { s.box.SetStartup(s.name, kubelet.Quick) }

func underBudget(replicas int, budget *policyv1.PodDisruptionBudgetSpec) func(*site) {
	return func(s *site) {
		s.deploy(int32(replicas))
		if budget != nil {
			s.budget("web", *budget)
		}
		s.wantAction(Isolate, "")
		surge := (replicas + 3) / 4
		s.isolateFirst(surge)
		// With maxUnavailable 1 the PDB would allow an eviction now, and the drain must not ask.
		s.until("is isolated; the replacement web-", "is not available yet")
		s.speedUp()
		s.finish(replicas)
		s.kept(replicas, surge)
		d := &appsv1.Deployment{}
		if s.ok(s.Get(s.Context(), client.ObjectKey{Namespace: s.name, Name: "web"}, d)); d.Generation != 1 || len(s.last.Notes) > 0 {
			s.Errorf("the Deployment has generation %d, and the notes are %v", d.Generation, s.last.Notes)
		}
	}
}

func sharedSurge(s *site) {
	s.patchNode(1, `{"spec":{"unschedulable":false}}`)
	s.deploy(4, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.Spec.Selector,
			NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
		}}
	})
	s.await("pods on both nodes", func() bool { return s.count(s.onNode(0)) > 0 && s.count(s.onNode(1)) > 0 })
	_, err := s.drainer.Cordon(s.Context(), s.nodes[1])
	s.ok(err)
	other, ended := Job{Node: s.nodes[1], ID: "other", Options: s.job.Options, Started: time.Now()}, make(chan error)
	s.pass()
	go func() {
		for {
			other.Now = time.Now()
			if result, err := s.drainer.Pass(s.Context(), other); err != nil || len(result.Blockers) == 0 {
				ended <- err
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	}()
	s.await("the end of the first drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
	s.ok(<-ended)
	s.settles(4)
	s.kept(4, 1)
}

func parallelDeployments(s *site) {
	other := map[string]string{"app": "other"}
	template := s.template()
	template.Labels = other
	s.create(&appsv1.Deployment{ObjectMeta: s.meta("other"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: other}, Template: template}})
	s.create(&appsv1.Deployment{ObjectMeta: s.meta("web"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}})
	s.begin(2)
	s.isolateFirst(2)
	s.speedUp()
	s.finish(2)
	s.kept(2, 2)
}

func minReady(s *site) {
	s.deploy(1)
	s.patchApp(`{"spec":{"minReadySeconds":500}}`)
	s.provesReplacement()
}

func noProbe(s *site) {
	s.deploy(1)
	s.job.Settle = 500 * time.Second
	s.provesReplacement()
}

// provesReplacement wants the old pod kept until the new one has been Ready for 500 seconds.
func (s *site) provesReplacement() {
	s.later = 501 * time.Second
	s.isolateFirst(1)
	s.later = 0
	s.speedUp()
	s.await("a Ready replacement", func() bool { return s.count(serving) == 2 })
	s.until("is not available yet")
	s.later = 501 * time.Second
	s.finish(1)
	s.kept(1, 1)
}

// degraded has a replica that never comes, which the drain must not wait for.
func degraded(s *site) {
	s.deploy(1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	})
	s.patchNode(1, `{"spec":{"unschedulable":true}}`)
	s.patchNode(2, `{"spec":{"unschedulable":true}}`)
	s.patchApp(`{"spec":{"replicas":2}}`)
	s.until("is isolated")
	s.patchNode(1, `{"spec":{"unschedulable":false}}`)
	s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
	s.kept(1, 1)
}

// autoscaler needs no metrics to keep the Deployment within its bounds.
func autoscaler(s *site) {
	s.deploy(4)
	s.budget("web", atLeast("100%"))
	s.isolateFirst(1)
	scaler := &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: s.meta("web"), Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MinReplicas: new(int32(7)), MaxReplicas: 9,
	}}
	s.create(scaler)
	s.await("the autoscaler", func() bool { s.pass(); return s.count(anyPod) >= 8 })
	s.speedUp()
	s.finish(7)
	s.kept(4, 2)
	if slices.ContainsFunc(s.last.Notes, func(n v1.DrainNote) bool { return n.Reason != "" }) {
		s.Errorf("the notes are %v", s.last.Notes)
	}
}
