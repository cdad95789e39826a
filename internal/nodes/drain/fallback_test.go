package drain

import (
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// evictedAsUsual wants a drain without isolation, which says why.
func evictedAsUsual(why string, setUp func(*site)) func(*site) {
	return func(s *site) {
		setUp(s)
		s.wantAction(Evict, why)
		s.until("NotIsolated", why)
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		s.kept(0, 0)
	}
}

func deployed(changes ...func(*appsv1.Deployment)) func(*site) {
	return func(s *site) { s.deploy(1, changes...) }
}

func (s *site) byHash() map[string]string {
	var pods corev1.PodList
	s.ok(s.List(s.Context(), &pods, client.InNamespace(s.name)))
	return map[string]string{hashLabel: pods.Items[0].Labels[hashLabel]}
}

func recreate(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

func (s *site) withClaim(mode corev1.PersistentVolumeAccessMode) {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}, []corev1.PersistentVolumeAccessMode{mode}
	s.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
	}})
	s.create(&corev1.PersistentVolumeClaim{ObjectMeta: s.meta("data"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: modes, VolumeName: s.name, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}})
	s.deploy(1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	})
}

var unsafeCases = map[string]func(*site){
	"statefulset": evictedAsUsual("a StatefulSet cannot", func(s *site) {
		s.create(&appsv1.StatefulSet{ObjectMeta: s.meta("web"), Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}})
		s.begin(1)
	}),
	"replicaset": evictedAsUsual("only a Deployment", func(s *site) {
		s.create(&appsv1.ReplicaSet{ObjectMeta: s.meta("web"), Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels}, Template: s.template()}})
		s.begin(1)
	}),
	"recreate": evictedAsUsual("Recreate", deployed(recreate)),
	"no-surge": evictedAsUsual("maxSurge of 0", deployed(func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
	})),
	"one-writer": evictedAsUsual("claim data is for one writer", func(s *site) { s.withClaim(corev1.ReadWriteOnce) }),
	"many-writers": func(s *site) {
		s.withClaim(corev1.ReadWriteMany)
		s.finish(1)
		s.kept(1, 1)
	},
	"service-on-hash": evictedAsUsual("Service blue selects on", func(s *site) {
		s.deploy(1)
		s.create(&corev1.Service{ObjectMeta: s.meta("blue"), Spec: corev1.ServiceSpec{Selector: s.byHash(), Ports: []corev1.ServicePort{{Port: 80}}}})
	}),
	"budget-on-hash": evictedAsUsual("PodDisruptionBudget blue selects on", func(s *site) {
		s.deploy(1)
		spec := atMost("1")
		spec.Selector = &metav1.LabelSelector{MatchLabels: s.byHash()}
		s.budget("blue", spec)
	}),
	"policy-on-hash": evictedAsUsual("NetworkPolicy blue selects on", func(s *site) {
		s.deploy(1)
		s.create(&networkingv1.NetworkPolicy{ObjectMeta: s.meta("blue"), Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: s.byHash()}}})
	}),
	"pinned": evictedAsUsual("no other node suits", func(s *site) {
		s.deploy(1, func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeSelector[corev1.LabelHostname] = s.nodes[0] })
	}),
	"required-and-pinned": func(s *site) {
		s.deploy(1, annotated("required"), func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeSelector[corev1.LabelHostname] = s.nodes[0] })
		s.wantAction(Block, "no other node suits")
	},
	"required-and-unsafe": func(s *site) {
		s.deploy(1, recreate, annotated("Required"))
		s.until("requires isolation, but its Deployment has the strategy Recreate")
		s.patchApp(`{"metadata":{"annotations":{"update.shturval.dev/isolation":"requierd"}}}`)
		s.until(`has "requierd" in the annotation`)
		s.kept(1, 0)
		s.patchApp(`{"metadata":{"annotations":{"update.shturval.dev/isolation":"off"}}}`)
		s.finish(1)
	},
}

// putBack wants the pod isolated until its deadline, then back under its PDB, and evicted once that allows it.
func putBack(why string, setUp func(*site), changes ...func(*appsv1.Deployment)) func(*site) {
	return func(s *site) {
		s.deploy(1, changes...)
		s.budget("web", atLeast("1"))
		setUp(s)
		s.until("is isolated", why)
		s.later = 11 * time.Minute
		s.until("IsolationFailed Deployment "+s.name+"/web", why, "cannot be evicted: The disruption budget web")
		s.settles(1)
		s.kept(1, 1)
		s.patch(&policyv1.PodDisruptionBudget{ObjectMeta: s.meta("web")}, `{"spec":{"minAvailable":0}}`)
		s.await("the end of the drain", func() bool { s.pass(); return len(s.last.Blockers) == 0 })
		s.kept(0, 1)
	}
}

var stuckCases = map[string]func(*site){
	"quota": putBack("exceeded quota", func(s *site) {
		quota := &corev1.ResourceQuota{ObjectMeta: s.meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}}}
		s.create(quota)
		s.await("the quota's status", func() bool {
			return s.Get(s.Context(), client.ObjectKeyFromObject(quota), quota) == nil && len(quota.Status.Used) > 0
		})
	}),
	"no-room": putBack("Insufficient cpu", func(s *site) {
		for _, name := range s.nodes[1:] {
			s.ok(s.Status().Patch(s.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"allocatable":{"cpu":"1"}}}`))))
		}
	}, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	}),
	"required-and-stuck": func(s *site) {
		s.deploy(1, annotated("required"))
		s.isolateFirst(1)
		s.later = 11 * time.Minute
		s.until("requires isolation, and that has failed")
		s.settles(1)
		s.speedUp()
		s.later += requiredRetry
		s.finish(1)
		s.kept(1, 1)
	},
	// The replacement is as Ready as the pod, and the ReplicaSet must not choose between them.
	"budget-above-replicas": func(s *site) {
		s.deploy(2)
		s.budget("web", atLeast("9"))
		s.wantAction(Block, "allows no disruption")
		s.until("even with a replacement it cannot be evicted")
		s.later = 11 * time.Minute
		s.until("IsolationFailed")
		s.settles(2)
		s.kept(2, 1)
	},
	"two-budgets": func(s *site) {
		s.deploy(1)
		s.budget("first", atMost("1"))
		s.budget("second", atMost("1"))
		s.wantAction(Block, "select the same pods")
		s.until("more than one PodDisruptionBudget")
		s.kept(1, 0)
	},
	"labels-are-guarded": func(s *site) {
		s.deploy(1)
		s.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			Validations: []admissionv1.Validation{{Expression: "object.metadata.labels == oldObject.metadata.labels"}},
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.name}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Update}, Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
				}}},
			},
		}})
		s.create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: s.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
		pods, err := s.drainer.podsOn(s.Context(), s.job.Node)
		s.ok(err)
		s.await("the policy", func() bool {
			return s.Patch(s.Context(), &pods[0], client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"labels":{"a":"b"}}}`)), client.DryRunAll) != nil
		})
		s.until("IsolationFailed", "the cluster refuses it")
		s.finish(1)
		s.kept(0, 0)
	},
	"roles-not-read-yet": func(s *site) {
		s.deploy(1)
		s.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Rules: []rbacv1.PolicyRule{
			{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
			{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"pods/eviction"}},
		}})
		s.create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: s.name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: s.name}},
		})
		config := rest.CopyConfig(s.box.Config)
		config.Impersonate.UserName = s.name
		denied := New(kubernetes.NewForConfigOrDie(config), s.Client)
		_, err := s.drainer.Cordon(s.Context(), s.job.Node)
		s.ok(err)
		s.job.Started = time.Now()
		s.await("the refusal to isolate", func() bool {
			s.job.Now = s.now()
			s.last, err = denied.Pass(s.Context(), s.job)
			s.job.Notes = s.last.Notes
			return strings.Contains(fmt.Sprint(err, s.last), `cannot patch resource "pods"`)
		})
		s.finish(1)
		s.kept(1, 1)
	},
	"admission": func(s *site) {
		s.deploy(1)
		rule := admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}}
		s.create(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "guard.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig:      admissionv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://%s/", s.box.Registry.Host))},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.name}},
			Rules:             []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: rule}},
		}}})
		pods, err := s.drainer.podsOn(s.Context(), s.job.Node)
		s.ok(err)
		s.await("the webhook", func() bool { return s.drainer.askEviction(s.Context(), &pods[0], 0, true).refusal != "" })
		s.until("cannot be evicted", "guard.example.com")
		s.kept(1, 0)
	},
}
