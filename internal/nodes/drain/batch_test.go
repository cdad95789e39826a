package drain

import (
	"fmt"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

func (s *site) database(name string, replicas int) *appsv1.StatefulSet {
	template := s.template()
	template.Labels = map[string]string{"app": name}
	return &appsv1.StatefulSet{ObjectMeta: s.meta(name), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(replicas)), PodManagementPolicy: appsv1.ParallelPodManagement, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
}

// onLocalVolumes runs a StatefulSet whose replicas are tied to the given nodes.
func (s *site) onLocalVolumes(name string, nodes ...int) {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim := corev1.PersistentVolumeClaimSpec{AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}}
	for i, node := range nodes {
		claimName, bound := fmt.Sprintf("data-%s-%d", name, i), claim
		bound.VolumeName = s.name + "-" + claimName
		s.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: bound.VolumeName}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{s.nodes[node]}}},
			}}}},
		}})
		s.create(&corev1.PersistentVolumeClaim{ObjectMeta: s.meta(claimName), Spec: bound})
	}
	set := s.database(name, len(nodes))
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: claim}}
	s.create(set)
}

// drainAll cordons every node, drains them side by side, and returns each to service once it is empty.
func (s *site) drainAll(drainer func() Drainer) {
	var drains sync.WaitGroup
	for _, node := range s.nodes {
		_, err := s.drainer.Cordon(s.Context(), node)
		s.ok(err)
	}
	for _, node := range s.nodes {
		drains.Go(func() {
			job := Job{Node: node, ID: types.UID(s.name), Options: s.job.Options, Started: time.Now()}
			for ; ; time.Sleep(200 * time.Millisecond) {
				job.Now = time.Now()
				result, err := drainer().Pass(s.Context(), job)
				if job.Notes = result.Notes; err != nil || job.Now.Sub(job.Started) > patience {
					s.Errorf("the drain of %s has not ended: %v, %v", node, result.Blockers, err)
					return
				} else if len(result.Blockers) == 0 {
					break
				}
			}
			if err := s.drainer.Uncordon(s.Context(), node); err != nil {
				s.Error(err)
			}
		})
	}
	drains.Wait()
}

// crossed has two workloads with a replica on each node. No node may take one's turn and wait for the other's.
func crossed(budgeted bool) func(*site) {
	return func(s *site) {
		s.openAll()
		s.onLocalVolumes("web", 0, 1, 2)
		s.onLocalVolumes("db", 2, 1, 0)
		if s.begin(6); budgeted {
			spec := atMost("1")
			s.budget("web", spec)
			spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}
			s.budget("db", spec)
		}
		s.drainAll(func() Drainer { return s.drainer })
		s.settles(6)
		s.kept(4, 0)
	}
}

var replicaCases = map[string]func(*site){
	"crossed":          crossed(false),
	"crossed-budgeted": crossed(true),
	// No two passes share any memory.
	"restarts": func(s *site) {
		s.openAll()
		s.onLocalVolumes("db", 0, 1, 2)
		s.begin(3)
		s.drainAll(func() Drainer { return New(s.box.Client, s.Client) })
		s.settles(3)
		s.kept(2, 0)
	},
	"lax-budget": func(s *site) {
		s.openAll()
		s.onLocalVolumes("web", 0, 1, 2)
		s.begin(3)
		s.budget("web", atMost("100%"))
		s.drainAll(func() Drainer { return s.drainer })
		s.settles(3)
		s.kept(1, 0)
	},
	"members-move-in-turn": func(s *site) {
		s.create(s.database("db", 3))
		s.begin(3)
		s.wantPlanned()
		s.box.SetStartup(s.name, kubelet.Crashing)
		s.until("StatefulSet "+s.name+"/db loses one replica at a time", "db-0 is in CrashLoopBackOff")
		s.later = 24 * time.Hour
		s.until("db-0 is in CrashLoopBackOff")
		s.speedUp()
		s.finish(3)
		s.kept(2, 0)
	},
	"two-tied-to-the-node": func(s *site) {
		s.openAll()
		s.onLocalVolumes("web", 0, 0, 1)
		s.begin(3)
		s.wantPlanned("note DownTogether")
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		s.kept(1, 0)
	},
	"two-tied-under-a-budget": func(s *site) {
		s.openAll()
		s.onLocalVolumes("web", 0, 0, 1)
		s.begin(3)
		s.budget("web", atMost("1"))
		s.await("the plan to block", func() bool { return strings.Join(s.dryRunReasons(), " ") == "BudgetExhausted" })
		s.wantAction(Block, "2 of its 3 ready pods can run only on node")
	},
	"all-tied-to-the-node": func(s *site) {
		s.onLocalVolumes("db", 0, 0)
		s.begin(2)
		s.wantPlanned("note WhollyDown")
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
	},
	// The first drain brings both replicas together, and the second has nowhere to put them.
	"gathered": func(s *site) {
		s.patchNode(2, `{"metadata":{"labels":{"site":null}}}`)
		s.openAll()
		s.deploy(2, spread(func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }))
		s.await("a pod on each node", func() bool { return s.count(s.onNode(0)) == 1 })
		s.finish(2)
		s.job.Node, s.job.Started, s.job.Notes = s.nodes[1], time.Time{}, nil
		s.until("is isolated", "cannot be scheduled")
		s.later = 11 * time.Minute
		s.until("it is the last ready replica", "cannot be scheduled")
		s.later = 24 * time.Hour
		s.until("it is the last ready replica")
		s.ok(s.drainer.Uncordon(s.Context(), s.nodes[0]))
		s.finish(2)
		s.kept(1, 1)
	},
}
