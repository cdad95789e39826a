package drain

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func apartBy(key string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: d.Spec.Selector, TopologyKey: key}},
		}}
	}
}

func onPort(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

func spread(change func(*corev1.TopologySpreadConstraint)) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		c := corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.Spec.Selector}
		change(&c)
		d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{c}
	}
}

func (s *site) openAll() {
	s.patchNode(1, `{"spec":{"unschedulable":false}}`)
	s.patchNode(2, `{"spec":{"unschedulable":false}}`)
}

// onePerNode wants the plan to promise no isolation, and the drain not to wait for one. Its clock stands still, so no deadline helps.
func onePerNode(why string, change func(*appsv1.Deployment)) func(*site) {
	return func(s *site) {
		s.openAll()
		s.deploy(3, change)
		s.budget("web", atLeast("3"))
		s.wantAction(Block, "isolation cannot help, as no other node can take a replacement, for its "+why)
		s.wantPlanned("BudgetExhausted")
		s.patch(&policyv1.PodDisruptionBudget{ObjectMeta: s.meta("web")}, `{"spec":{"minAvailable":2}}`)
		s.await("a plan without findings", func() bool { return len(s.dryRunReasons()) == 0 })
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		s.kept(2, 0)
		s.await("the scheduler to agree", func() bool { return s.count(unschedulable) == 1 })
	}
}

// hasPlace is the other side: the real scheduler places the replacement that the plan has promised.
func hasPlace(replicas int, change func(*appsv1.Deployment)) func(*site) {
	return func(s *site) {
		if replicas == 3 {
			s.openAll()
		}
		s.deploy(int32(replicas), change)
		s.wantAction(Isolate, "")
		s.wantPlanned()
		s.finish(replicas)
		s.kept(replicas, 1)
	}
}

var roomCases = map[string]func(*site){
	"apart-on-each-node": onePerNode("anti-affinity", apartBy(corev1.LabelHostname)),
	"port-on-each-node":  onePerNode("hostPort", onPort),
	"spread-by-hash":     onePerNode("topology spread", spread(func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{hashLabel} })),
	"spread-min-domains": onePerNode("topology spread", spread(func(c *corev1.TopologySpreadConstraint) {
		c.NodeTaintsPolicy, c.MinDomains = new(corev1.NodeInclusionPolicyHonor), new(int32(3))
	})),
	"apart-with-a-spare": hasPlace(1, apartBy(corev1.LabelHostname)),
	"port-with-a-spare":  hasPlace(1, onPort),
	"spread-with-slack":  hasPlace(3, spread(func(*corev1.TopologySpreadConstraint) {})),
	"apart-by-zone": evictedAsUsual("for its anti-affinity", func(s *site) {
		s.deploy(1, apartBy("site"))
		s.wantPlanned("note WhollyDown")
	}),
	"port-of-another": func(s *site) {
		s.deploy(1, onPort)
		for _, node := range s.nodes[1:] {
			d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: s.template()}}
			onPort(d)
			d.Spec.Template.Spec.NodeName = node
			s.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: node}, Spec: d.Spec.Template.Spec})
		}
		s.wantAction(Evict, "for its hostPort")
	},
	// Both pods are isolated for the one place that is free.
	"the-last-place-goes": func(s *site) {
		s.patchNode(2, `{"metadata":{"labels":{"site":null}}}`)
		s.deploy(2, spread(func(c *corev1.TopologySpreadConstraint) { c.MaxSkew, c.MinDomains = 2, new(int32(9)) }))
		s.patchApp(`{"spec":{"replicas":3,"strategy":{"rollingUpdate":{"maxSurge":2}}}}`)
		s.await("the third pod", func() bool { return s.count(serving) == 3 })
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		if s.kept(2, 2); !slices.Contains(s.noteReasons(), "IsolationFailed") {
			s.Errorf("the notes are %v", s.last.Notes)
		}
	},
}

func (s *site) noteReasons() (reasons []string) {
	for _, n := range s.last.Notes {
		reasons = append(reasons, n.Reason)
	}
	return reasons
}
