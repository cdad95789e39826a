package drain

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// stopped drains one replica whose replacement does not work, until the drain stops for that.
func stopped(why string, after time.Duration, breakIt, then func(*site)) func(*site) {
	return func(s *site) {
		s.deploy(1)
		breakIt(s)
		s.until("is isolated; the replacement web-", why)
		s.later = after
		s.until("is kept, as new pods of Deployment "+s.name+"/web do not work", why, "ReplacementFailed Deployment")
		if !s.last.Kept {
			s.Error("the drain has not stopped")
		}
		then(s)
	}
}

func starts(how kubelet.Startup) func(*site) { return func(s *site) { s.box.SetStartup(s.name, how) } }

func fixed(s *site) {
	s.later = 2 * time.Hour
	s.speedUp()
	s.finish(1)
	s.kept(1, 1)
}

const unpullable = `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"127.0.0.1:1/absent:1"}]}}}}`

func (s *site) replacements() (found []*corev1.Pod) {
	var pods corev1.PodList
	s.ok(s.List(s.Context(), &pods, client.InNamespace(s.name), client.HasLabels{hashLabel}))
	for i := range pods.Items {
		found = append(found, &pods.Items[i])
	}
	return found
}

var keepCases = map[string]func(*site){
	"crash-loop":  stopped("CrashLoopBackOff", blip, starts(kubelet.Crashing), fixed),
	"never-ready": stopped("is not available yet", 11*time.Minute, starts(kubelet.Slow), fixed),
	// Neither a restart, nor the sweep, nor a moment without any replacement gives the pod up.
	"kept-for-long": stopped("CrashLoopBackOff", time.Hour, starts(kubelet.Crashing), func(s *site) {
		s.drainer, s.job.Notes = New(s.box.Client, s.Client), nil
		pods, err := s.drainer.isolatedPods(s.Context(), "spec.nodeName="+s.job.Node)
		if s.ok(err); len(pods) != 1 || stray(&pods[0], []types.UID{s.job.ID}, s.now()) {
			s.Fatal("the sweep would take the pod")
		}
		s.patchNode(1, `{"spec":{"unschedulable":true}}`)
		s.patchNode(2, `{"spec":{"unschedulable":true}}`)
		s.ok(s.Delete(s.Context(), s.replacements()[0]))
		s.until("is kept", "cannot be scheduled")
		s.patchNode(1, `{"spec":{"unschedulable":false}}`)
		fixed(s)
	}),
	// The rollout ends the pod's ReplicaSet, and its own pod cannot pull.
	"kept-through-a-rollout": stopped("CrashLoopBackOff", time.Hour, starts(kubelet.Crashing), func(s *site) {
		s.patchApp(`{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}`)
		s.patchApp(unpullable)
		s.until("is kept", "is in ErrImagePull")
		s.await("the end of the old ReplicaSet", func() bool { return len(s.replacements()) == 1 })
		s.until("is kept")
		s.callOff()
		if pods, err := s.drainer.isolatedPods(s.Context(), "spec.nodeName="+s.job.Node); err != nil || len(pods) != 1 {
			s.Errorf("the only good pod is gone: %v", err)
		}
	}),
	"opted-out": stopped("CrashLoopBackOff", time.Hour, starts(kubelet.Crashing), func(s *site) {
		s.patchApp(`{"metadata":{"annotations":{"` + v1.WaitAnnotation + `":"off"}}}`)
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
	}),
	"crashing-all-along": func(s *site) {
		s.box.SetStartup(s.name, kubelet.Crashing)
		s.create(&appsv1.Deployment{ObjectMeta: s.meta("web"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template(),
		}})
		s.await("the crashes", func() bool { return s.count(func(p *corev1.Pod) bool { return failing(p, s.now()) }) == 2 })
		s.begin(0)
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		s.kept(0, 0)
	},
	"a-stop-evicts-nothing-else": func(s *site) {
		s.create(&appsv1.Deployment{ObjectMeta: s.meta("web"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}})
		s.create(s.database("db", 1))
		s.begin(2)
		s.box.SetStartup(s.name, kubelet.Crashing)
		s.until("is isolated", "CrashLoopBackOff")
		s.later = time.Hour
		if said := s.pass(); !s.last.Kept || !strings.Contains(said, "waits until the pods that can move without a gap have gone") {
			s.Errorf("the drain says: %s", said)
		}
		s.kept(2, 1)
	},
}
