package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// patience only ends a test that hangs.
const patience = 3 * time.Minute

var appLabels = map[string]string{"app": "web"}

// site is a namespace and three nodes of its own in a sandbox, whose controller manager and scheduler are real.
// The application starts on the first node, and is drained from there.
type site struct {
	*testing.T
	client.Client
	box     *sandbox.Sandbox
	drainer Drainer
	name    string
	nodes   []string
	job     Job
	// later is how far the drain's clock is ahead.
	later time.Duration
	last  Result

	mu   sync.Mutex
	pods map[types.UID]*corev1.Pod
	// fewest is the lowest number of Ready pods since the drain began, and mostIsolated the highest of isolated ones.
	fewest, mostIsolated int
	// unevicted names the Ready pods of the drained node that were deleted in any other way.
	unevicted []string
}

func (s *site) ok(err error) {
	s.Helper()
	ok(s.T, err)
}

func (s *site) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s *site) create(object client.Object) {
	s.Helper()
	s.ok(s.Create(s.Context(), object))
}

func (s *site) patch(object client.Object, patch string) {
	s.Helper()
	s.ok(s.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *site) patchApp(patch string) { s.patch(&appsv1.Deployment{ObjectMeta: s.meta("web")}, patch) }

func (s *site) patchNode(i int, patch string) {
	s.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.nodes[i]}}, patch)
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	if wait.PollUntilContextTimeout(s.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		s.Fatalf("%s did not happen; the last pass gave %+v", what, s.last)
	}
}

func (s *site) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: appLabels}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{"site": s.name}, Containers: []corev1.Container{{Name: "web", Image: s.box.Mirror + "/web:1"}},
	}}
}

// deploy runs a Deployment on the first node.
func (s *site) deploy(replicas int32, changes ...func(*appsv1.Deployment)) {
	d := &appsv1.Deployment{ObjectMeta: s.meta("web"), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}}
	for _, change := range changes {
		change(d)
	}
	s.create(d)
	s.await("the rollout", func() bool {
		return s.Get(s.Context(), client.ObjectKeyFromObject(d), d) == nil && d.Status.AvailableReplicas == replicas
	})
	s.begin(int(replicas))
}

// begin opens the other nodes, and starts to count.
func (s *site) begin(replicas int) {
	s.await("the start of the pods", func() bool { return s.count(serving) == replicas })
	s.patchNode(1, `{"spec":{"unschedulable":false}}`)
	s.patchNode(2, `{"spec":{"unschedulable":false}}`)
	for _, name := range s.nodes[1:] {
		node := &corev1.Node{}
		s.await("the uncordon", func() bool {
			return s.Get(s.Context(), client.ObjectKey{Name: name}, node) == nil && len(node.Spec.Taints) == 0
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fewest = replicas
}

func (s *site) budget(name string, spec policyv1.PodDisruptionBudgetSpec) {
	if spec.Selector == nil {
		spec.Selector = &metav1.LabelSelector{MatchLabels: appLabels}
	}
	b := &policyv1.PodDisruptionBudget{ObjectMeta: s.meta(name), Spec: spec}
	s.create(b)
	s.await("the budget's status", func() bool {
		return s.Get(s.Context(), client.ObjectKeyFromObject(b), b) == nil && b.Status.CurrentHealthy > 0
	})
}

func atLeast(n string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.Parse(n))}
}

func atMost(n string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.Parse(n))}
}

func serving(pod *corev1.Pod) bool { return podutils.IsPodReady(pod) && pod.DeletionTimestamp == nil }

func isolated(pod *corev1.Pod) bool {
	return pod.Labels[workload.IsolatedLabel] != "" && pod.DeletionTimestamp == nil
}

func anyPod(*corev1.Pod) bool { return true }

func (s *site) onNode(i int) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Spec.NodeName == s.nodes[i] }
}

func (s *site) count(match func(*corev1.Pod) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.countLocked(match)
}

func (s *site) countLocked(match func(*corev1.Pod) bool) (n int) {
	for _, pod := range s.pods {
		if match(pod) {
			n++
		}
	}
	return n
}

// see takes each change of a pod, in the API server's order, so no dip goes unseen.
func (s *site) see(pod *corev1.Pod, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
	if before := s.pods[pod.UID]; before != nil && serving(before) && pod.DeletionTimestamp != nil && s.onNode(0)(pod) && !evicted {
		s.unevicted = append(s.unevicted, pod.Name)
	}
	if s.pods[pod.UID] = pod; deleted {
		delete(s.pods, pod.UID)
	}
	s.fewest, s.mostIsolated = min(s.fewest, s.countLocked(serving)), max(s.mostIsolated, s.countLocked(isolated))
}

func (s *site) now() time.Time { return time.Now().Add(s.later) }

// pass is one pass of the drain, and returns its blockers and notes as text.
func (s *site) pass() string {
	s.Helper()
	if s.job.Started.IsZero() {
		_, err := s.drainer.Cordon(s.Context(), s.job.Node)
		s.ok(err)
		s.job.Started = time.Now()
	}
	var err error
	s.job.Now = s.now()
	s.last, err = s.drainer.Pass(s.Context(), s.job)
	s.ok(err)
	s.job.Notes = s.last.Notes
	var lines []string
	for _, b := range s.last.Blockers {
		lines = append(lines, b.Cause)
	}
	for _, n := range s.last.Notes {
		lines = append(lines, fmt.Sprintf("%s %s: %s", n.Reason, n.Workload, n.Message))
	}
	return strings.Join(lines, "\n")
}

// until drains until a pass says all the words.
func (s *site) until(words ...string) {
	s.Helper()
	s.await(fmt.Sprintf("a pass with %q", words), func() bool {
		said := s.pass()
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(said, word) })
	})
}

// finish drains to the end, and waits until the application has its size again.
func (s *site) finish(replicas int) {
	s.Helper()
	s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
	s.settles(replicas)
}

func (s *site) settles(replicas int) {
	s.Helper()
	s.await(fmt.Sprintf("a steady %d pods, none isolated", replicas), func() bool {
		return s.count(anyPod) == replicas && s.count(serving) == replicas && s.count(isolated) == 0
	})
}

// kept wants the capacity kept, with every pod evicted and none merely deleted.
func (s *site) kept(fewest, mostIsolated int) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fewest < fewest || s.mostIsolated != mostIsolated || len(s.unevicted) > 0 {
		s.Errorf("as few as %d pods served, with up to %d isolated, and %v were not evicted; want %d and %d", s.fewest, s.mostIsolated, s.unevicted, fewest, mostIsolated)
	}
}

func (s *site) wantAction(action Action, words string) {
	s.Helper()
	prospects, err := s.drainer.Preview(s.Context(), s.job.Node, s.job.Options)
	if err != nil || len(prospects) == 0 || prospects[0].Action != action || !strings.Contains(prospects[0].Why, words) {
		s.Fatalf("the preview is %+v, %v; want %s with %q", prospects, err, action, words)
	}
}

func annotated(setting string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Annotations = map[string]string{v1.IsolationAnnotation: setting} }
}
