package drain

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// midway is a drain of two replicas under a tight PDB, of which one is isolated and waits for its replacement.
func midway(then func(*site)) func(*site) {
	return func(s *site) {
		s.deploy(2)
		s.budget("web", atLeast("2"))
		s.isolateFirst(1)
		then(s)
	}
}

func (s *site) callOff() { s.ok(s.drainer.Release(s.Context(), s.job.Node, s.now())) }

func (s *site) deleteApp(propagation metav1.DeletionPropagation) {
	s.ok(s.Delete(s.Context(), &appsv1.Deployment{ObjectMeta: s.meta("web")}, client.PropagationPolicy(propagation)))
}

func (s *site) replaced() {
	s.speedUp()
	s.await("the replacement", func() bool { return s.count(serving) == 3 })
}

const rollOut = `{"spec":{"template":{"metadata":{"annotations":{"restart":"1"}}}}}`

var leakCases = map[string]func(*site){
	"called-off": midway(func(s *site) {
		s.callOff()
		s.settles(2)
		if s.kept(2, 1); s.count(s.onNode(0)) != 2 {
			s.Error("a pod has moved")
		}
		if s.count(func(p *corev1.Pod) bool { return len(p.Annotations) > 0 }) > 0 {
			s.Error("a pod has kept an annotation of ours")
		}
	}),
	"called-off-when-replaced": midway(func(s *site) {
		s.replaced()
		s.callOff()
		s.settles(2)
		s.kept(2, 1)
	}),
	"called-off-after-deletion": midway(func(s *site) {
		s.deleteApp(metav1.DeletePropagationForeground)
		s.await("the garbage collector", func() bool { return s.count(anyPod) == 1 })
		s.callOff()
		s.settles(0)
	}),
	"gone-while-called-off": midway(func(s *site) {
		pods, err := s.drainer.isolatedPods(s.Context(), "spec.nodeName="+s.job.Node)
		s.ok(err)
		s.await("the replacement's pod", func() bool { return s.count(anyPod) == 3 })
		s.ok(s.Delete(s.Context(), &pods[0], client.GracePeriodSeconds(0)))
		s.ok(s.drainer.release(s.Context(), pods, s.now()))
		s.speedUp()
		s.settles(2)
		if s.count(func(p *corev1.Pod) bool { return p.Annotations[corev1.PodDeletionCost] != "" }) > 0 {
			s.Error("a pod that has no successor is marked as the first to go")
		}
	}),
	"crash": midway(func(s *site) {
		s.drainer, s.job.Notes = New(s.box.Client, s.Client), nil
		s.speedUp()
		s.finish(2)
		s.kept(2, 1)
	}),
	"rollout": midway(func(s *site) {
		s.patchApp(rollOut)
		s.until("waits for the rollout")
		s.speedUp()
		s.finish(2)
		if s.fewest < 2 {
			s.Errorf("as few as %d pods served", s.fewest)
		}
	}),
	"called-off-after-rollout": midway(func(s *site) {
		s.patchApp(rollOut)
		s.speedUp()
		s.await("the rollout", func() bool {
			return s.count(func(p *corev1.Pod) bool { return serving(p) && p.Annotations["restart"] != "" }) == 2
		})
		s.callOff()
		s.settles(2)
	}),
	"scale-down": midway(func(s *site) {
		s.patch(&policyv1.PodDisruptionBudget{ObjectMeta: s.meta("web")}, `{"spec":{"minAvailable":1}}`)
		s.patchApp(`{"spec":{"replicas":1}}`)
		s.speedUp()
		s.finish(1)
		if s.fewest < 1 {
			s.Error("no pod served")
		}
	}),
	// The replicas that never came are given up, and must not count as a replacement.
	"scale-back": func(s *site) {
		s.deploy(1)
		s.box.SetStartup(s.name, kubelet.Slow)
		s.patchApp(`{"spec":{"replicas":3}}`)
		s.isolateFirst(1)
		s.patchApp(`{"spec":{"replicas":1}}`)
		s.await("the scaling", func() bool { return s.count(anyPod) == 2 })
		s.until("is isolated; the replacement")
		s.speedUp()
		s.finish(1)
		s.kept(1, 1)
	},
	"scale-to-zero": midway(func(s *site) {
		s.patchApp(`{"spec":{"replicas":0}}`)
		s.finish(0)
	}),
	"deletion": midway(func(s *site) {
		s.deleteApp(metav1.DeletePropagationBackground)
		s.finish(0)
	}),
	"deletion-with-orphans": midway(func(s *site) {
		s.deleteApp(metav1.DeletePropagationOrphan)
		s.until("only a Deployment", "cannot be evicted")
		s.speedUp()
		s.settles(2)
		if s.fewest < 2 {
			s.Errorf("as few as %d pods served", s.fewest)
		}
	}),
	"sweep": midway(func(s *site) {
		sweep := func(ownRuns bool) {
			// The other cases' drains are running.
			s.ok(s.drainer.Sweep(s.Context(), time.Now(), func() (drains []types.UID, err error) {
				var namespaces corev1.NamespaceList
				err = s.List(s.Context(), &namespaces)
				for _, n := range namespaces.Items {
					if n.Name != s.name || ownRuns {
						drains = append(drains, types.UID(n.Name))
					}
				}
				return append(drains, "other"), err
			}))
		}
		sweep(true)
		if pods, err := s.drainer.isolatedPods(s.Context(), "spec.nodeName="+s.job.Node); err != nil || len(pods) != 1 {
			s.Fatalf("the sweep has taken a running drain's pod: %v", err)
		}
		sweep(false)
		s.settles(2)
		s.kept(2, 1)
	}),
}
