package drain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// scene is two nodes and a namespace of one test, which plays every controller itself.
type scene struct {
	*testing.T
	cluster
	name  string
	job   Job
	pods  int
	later time.Duration
	last  Result
}

func (c cluster) scene(test func(*scene)) func(*testing.T) {
	return func(t *testing.T) {
		_, name, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(t.Name(), "_", "-")), "/")
		s := &scene{T: t, cluster: c, name: name, job: Job{Node: name + "-1", Options: Options{Timeout: time.Hour}}}
		ok(t, c.api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		for i := range 2 {
			ok(t, c.api.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i+1)}}))
		}
		test(s)
	}
}

func (s *scene) own(apiVersion, kind string, object client.Object) metav1.OwnerReference {
	object.SetNamespace(s.name)
	object.SetName("db")
	ok(s.T, s.api.Create(s.Context(), object))
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: "db", UID: object.GetUID(), Controller: new(true)}
}

// custom makes an owner of a kind that tells neither its size nor its selector.
func (s *scene) custom() metav1.OwnerReference { return s.own("v1", "ConfigMap", &corev1.ConfigMap{}) }

func (s *scene) pod(node int, owner metav1.OwnerReference, changes ...func(*corev1.Pod)) *corev1.Pod {
	s.pods++
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: fmt.Sprint("db-", s.pods), Labels: map[string]string{"node": fmt.Sprint(node)}, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: fmt.Sprint(s.name, "-", node), Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}},
	}
	for _, change := range changes {
		change(pod)
	}
	ok(s.T, s.api.Create(s.Context(), pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	ok(s.T, s.api.Status().Update(s.Context(), pod))
	return pod
}

// pin leaves a pod no other node.
func (s *scene) pin(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"disk": s.name} }

// batch starts a Job's pod on the first node.
func (s *scene) batch(retries int32, annotations map[string]string) *corev1.Pod {
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}}
	owner := s.own("batch/v1", "Job", &batchv1.Job{Spec: batchv1.JobSpec{BackoffLimit: &retries, Template: corev1.PodTemplateSpec{Spec: spec}}})
	return s.pod(1, owner, func(p *corev1.Pod) { p.Spec.RestartPolicy, p.Annotations = spec.RestartPolicy, annotations })
}

// closed gives the first node's pods a PDB that allows nothing.
func (s *scene) closed(healthy int32, reason, message string, owners ...metav1.OwnerReference) *policyv1.PodDisruptionBudget {
	spec := atLeast("1")
	spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"node": "1"}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "primary", OwnerReferences: owners}, Spec: spec}
	ok(s.T, s.api.Create(s.Context(), budget))
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, CurrentHealthy: healthy, DesiredHealthy: 1, Conditions: []metav1.Condition{{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
	}}}
	ok(s.T, s.api.Status().Update(s.Context(), budget))
	return budget
}

func (s *scene) contains(what, got string, words []string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			s.Errorf("%s says %q, want %q", what, got, word)
		}
	}
}

// says makes a pass on a node, with a Drainer that remembers nothing.
func (s *scene) says(node int, words ...string) {
	s.Helper()
	if s.job.Started.IsZero() {
		s.job.Started = time.Now()
	}
	s.job.Node, s.job.Now = fmt.Sprint(s.name, "-", node), s.job.Started.Add(s.later)
	var err error
	s.last, err = New(s.client, s.api).Pass(s.Context(), s.job)
	ok(s.T, err)
	s.job.Notes = s.last.Notes
	s.contains("the drain", fmt.Sprint(s.last.Blockers, s.last.Notes), words)
}

// plans wants the words from the plan and, unless it blocks, from the dry run too.
func (s *scene) plans(blocks bool, reason string, words ...string) {
	s.Helper()
	found := s.DryRun(s.Context(), map[string]Options{s.name + "-1": s.job.Options})
	if check, _ := found.Judge(v1.CheckDrains); (check.Result == v1.CheckFailed) != blocks {
		s.Errorf("the check is %+v", check)
	}
	s.contains("the plan", fmt.Sprint(found), append(words, reason))
	prospects, err := s.Preview(s.Context(), s.name+"-1", s.job.Options)
	ok(s.T, err)
	s.contains("the dry run", prospects[0].Why+prospects[0].Remedy+prospects[0].Warning, words)
}

func (s *scene) patchNode(patch string, status bool) {
	node, change := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name + "-1"}}, client.RawPatch(types.MergePatchType, []byte(patch))
	if status {
		ok(s.T, s.api.Status().Patch(s.Context(), node, change))
	} else {
		ok(s.T, s.api.Patch(s.Context(), node, change))
	}
}

func (s *scene) kill() {
	s.patchNode(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`, true)
}

func (s *scene) wantEvicted(pod *corev1.Pod, want bool) {
	s.Helper()
	if got := s.evicted(s.T, pod); got != want {
		s.Fatalf("pod %s is evicted: %t; the drain says %v", pod.Name, got, s.last.Blockers)
	}
}

// turnLasts sweeps, and reports whether the owner's turn is still stored.
func (s *scene) turnLasts(of metav1.OwnerReference, idle bool) bool {
	ok(s.T, s.SweepTurns(s.Context(), time.Now().Add(s.later), func() (bool, error) { return idle, nil }))
	stored, err := s.readTurn(s.Context(), owner{UID: of.UID})
	ok(s.T, err)
	return stored.revision != ""
}

// cnpg is an owner whose kind the API server does not serve.
func (s *scene) cnpg() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "postgresql.cnpg.io/v1", Kind: "Cluster", Name: "db", UID: types.UID(s.name), Controller: new(true)}
}

var scenes = map[string]func(*scene){
	"any kind loses one replica at a time": func(s *scene) {
		db := s.custom()
		first, second := s.pod(1, db), s.pod(2, db)
		s.says(1, "is shutting down")
		s.remove(s.T, first)
		s.later = 24 * time.Hour
		s.says(2, "it is the last ready replica, and db-1 from node", v1.WaitAnnotation)
		if s.wantEvicted(second, false); !s.turnLasts(db, false) {
			s.Fatal("the sweep has ended a turn that is not over")
		}
		s.pod(1, db)
		if s.turnLasts(db, false) {
			s.Error("the sweep has left a turn that is over")
		}
		s.says(2)
		s.wantEvicted(second, true)
		if s.later = 0; !s.turnLasts(db, true) {
			s.Error("a gap between two operations has ended the turn")
		}
		if s.later = 48 * time.Hour; s.turnLasts(db, true) {
			s.Error("the turn has outlived all work")
		}
	},
	"a member that is given up holds no node": func(s *scene) {
		db := s.custom()
		first, second := s.pod(1, db), s.pod(2, db)
		s.says(1, "is shutting down")
		s.remove(s.T, first)
		s.later = time.Hour
		ok(s.T, s.ForgetTurns(s.Context(), s.name+"-2"))
		s.says(2, "is not back")
		ok(s.T, s.ForgetTurns(s.Context(), s.name+"-1"))
		s.says(2)
		s.wantEvicted(second, true)
	},
	"an owner that cannot be read takes turns": func(s *scene) {
		s.pod(1, s.cnpg())
		second := s.pod(2, s.cnpg())
		s.says(1, "is shutting down")
		s.says(2, "it is the last ready replica")
		s.wantEvicted(second, false)
	},
	"a pinned member goes last": func(s *scene) {
		pinned, first, second := s.pod(1, s.custom(), s.pin), s.pod(1, s.cnpg()), s.pod(1, s.cnpg())
		s.says(1, "can run only on this node")
		s.remove(s.T, first)
		s.says(1, "can run only on this node")
		s.wantEvicted(pinned, false)
		s.pod(2, s.cnpg())
		s.says(1)
		s.wantEvicted(second, true)
		s.wantEvicted(pinned, true)
	},
	"and not while a budget refuses": func(s *scene) {
		pinned := s.pod(1, s.custom(), s.pin, func(p *corev1.Pod) { p.Labels = nil })
		s.pod(1, s.cnpg())
		s.closed(1, policyv1.InsufficientPodsReason, "", s.cnpg())
		s.says(1, "can run only on this node")
		s.wantEvicted(pinned, false)
	},
	"a pinned member behind a cordon blocks": func(s *scene) {
		s.pod(1, s.custom(), s.pin)
		s.patchNode(`{"spec":{"unschedulable":true}}`, false)
		s.plans(true, v1.ReasonWouldNotReturn)
	},
	"as does one behind a broken ordinal": func(s *scene) {
		labels := map[string]string{"app": "db"}
		db := s.own("apps/v1", "StatefulSet", &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}}},
		}})
		labelled := func(p *corev1.Pod) { p.Labels = labels }
		broken, good := s.pod(2, db, labelled), s.pod(1, db, labelled)
		for _, other := range podsFrom("x:crashing x:unready") {
			broken.Status = other.Status
			ok(s.T, s.api.Status().Update(s.Context(), broken))
			s.plans(true, v1.ReasonWouldNotReturn, "db-2 would not come back while db-1 is not ready")
			s.says(1, "would not be created again")
			s.wantEvicted(good, false)
		}
	},
	"a turn in the queue is no timeout": func(s *scene) {
		db := s.custom()
		s.pod(1, db)
		s.pod(2, db)
		s.later = 3 * time.Hour
		s.says(1)
		if s.says(2, "Awaited"); s.job.Now.Sub(s.last.Awaited) > time.Second {
			s.Errorf("the timeout counts from %s", s.last.Awaited)
		}
	},
	"an owner opts out": func(s *scene) {
		db := s.own("v1", "ConfigMap", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1.WaitAnnotation: v1.WaitOff}}})
		s.pod(1, db)
		second := s.pod(2, db)
		s.says(1)
		s.says(2)
		s.wantEvicted(second, true)
	},
	"a dead node waits for no turn and no job": func(s *scene) {
		db := s.custom()
		replica, job := s.pod(1, db), s.batch(0, nil)
		s.pod(2, db)
		s.says(2, "is shutting down")
		s.kill()
		s.says(1)
		s.wantEvicted(replica, true)
		s.wantEvicted(job, true)
	},
	"a single member is named": func(s *scene) {
		s.pod(1, s.custom())
		s.plans(false, v1.ReasonWhollyDown, "ConfigMap "+s.name+"/db", "down for a moment")
	},
	"a job without a retry finishes": func(s *scene) {
		job, other := s.batch(0, nil), s.pod(1, s.custom())
		s.plans(false, v1.ReasonJobRunning, "Job "+s.name+"/db", "fail it for good", "up to 1h0m0s")
		s.later = 59 * time.Minute
		s.says(1, "may finish until")
		if s.wantEvicted(other, false); s.job.Now.Sub(s.last.Awaited) > 5*time.Minute {
			s.Errorf("the timeout counts from %s", s.last.Awaited)
		}
		job.Status.Phase = corev1.PodSucceeded
		ok(s.T, s.api.Status().Update(s.Context(), job))
		s.says(1)
		s.wantEvicted(job, false)
		s.wantEvicted(other, true)
	},
	"a protected job finishes": func(s *scene) {
		job := s.batch(0, map[string]string{safeToEvict: "false"})
		s.plans(false, v1.ReasonDoNotDisrupt, "Job "+s.name+"/db", safeToEvict)
		s.later = 59 * time.Minute
		s.says(1, "may finish until")
		s.wantEvicted(job, false)
	},
	"a job that never ends goes at the timeout": func(s *scene) {
		job := s.batch(0, nil)
		s.later = time.Hour
		s.says(1, "Interrupted", "has not finished within 1h")
		s.wantEvicted(job, true)
	},
	"a job with retries gets the timeout too": func(s *scene) {
		job := s.batch(6, nil)
		s.plans(false, v1.ReasonJobRunning, "its progress", "up to 1h0m0s")
		s.job.Started, s.later = job.CreationTimestamp.Time, 59*time.Minute
		s.says(1, "may finish until")
		s.wantEvicted(job, false)
		s.later = time.Hour
		s.says(1, "has not finished within 1h")
		s.wantEvicted(job, true)
	},
	"a step of a pipeline finishes": func(s *scene) {
		once := func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }
		step, endless := s.pod(1, s.custom(), once, func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(7200)) }), s.pod(1, s.cnpg(), once)
		s.later = 59 * time.Minute
		s.says(1, "may finish until", endless.Name+" has not finished within 30s")
		s.wantEvicted(step, false)
	},
	"room is awaited for a third of the timeout": func(s *scene) {
		db := s.custom()
		first, second := s.pod(1, db), s.pod(1, db)
		s.pod(2, db)
		s.says(1, "is shutting down")
		s.remove(s.T, first)
		homeless := s.pod(2, db, func(p *corev1.Pod) { p.Spec.NodeName = "" })
		homeless.Status = podsFrom("x:homeless")[0].Status
		ok(s.T, s.api.Status().Update(s.Context(), homeless))
		s.later = 19 * time.Minute
		s.says(1, "cannot be scheduled")
		s.wantEvicted(second, false)
		s.later = 20 * time.Minute
		s.says(1)
		s.wantEvicted(second, true)
	},
	"a job that is safe to evict goes at once": func(s *scene) {
		job := s.batch(0, map[string]string{safeToEvict: "true"})
		s.says(1)
		s.wantEvicted(job, true)
	},
	"an annotated pod goes at the timeout": func(s *scene) {
		pod := s.pod(1, s.custom(), func(p *corev1.Pod) { p.Annotations = map[string]string{doNotDisrupt: "true"} })
		s.plans(false, v1.ReasonDoNotDisrupt, doNotDisrupt)
		s.later = 59 * time.Minute
		s.says(1, "may finish until")
		s.later = time.Hour
		s.says(1, "Interrupted")
		s.wantEvicted(pod, true)
	},
	"the budget of an operator is tried": func(s *scene) {
		primary := s.pod(1, s.cnpg())
		budget := s.closed(1, policyv1.InsufficientPodsReason, "", s.cnpg())
		s.plans(false, v1.ReasonOperatorBudget, "belongs to Cluster "+s.name+"/db")
		s.says(1, "cannot be evicted", "whose operator has yet to open it")
		ok(s.T, s.api.Delete(s.Context(), budget))
		s.says(1)
		s.wantEvicted(primary, true)
	},
	"and so is that of longhorn": func(s *scene) {
		s.pod(1, metav1.OwnerReference{APIVersion: "longhorn.io/v1beta2", Kind: "InstanceManager", Name: "im", UID: "im", Controller: new(true)})
		s.closed(1, policyv1.InsufficientPodsReason, "")
		s.plans(false, v1.ReasonOperatorBudget, "belongs to InstanceManager")
	},
	"but not where no other node could help": func(s *scene) {
		budget := s.closed(1, policyv1.InsufficientPodsReason, "", s.cnpg())
		p := Prospect{Action: Evict}
		if p.meet(*budget, s.pod(1, s.cnpg()), true); p.Action != Block || !strings.Contains(p.Remedy, "add a node") {
			s.Errorf("the prospect is %+v", p)
		}
	},
	"but not one that lacks pods": func(s *scene) {
		s.pod(1, s.cnpg())
		s.closed(0, policyv1.InsufficientPodsReason, "", s.cnpg())
		s.plans(true, v1.ReasonBudgetExhausted, "fix the pods of Cluster")
	},
	"any other budget gives its reason": func(s *scene) {
		s.pod(1, s.cnpg())
		s.closed(1, policyv1.InsufficientPodsReason, "")
		s.plans(true, v1.ReasonBudgetExhausted, "(InsufficientPods)")
	},
	"as one that cannot count": func(s *scene) {
		s.pod(1, s.cnpg())
		s.closed(1, policyv1.SyncFailedReason, "clusters does not implement the scale subresource")
		s.plans(true, v1.ReasonBudgetExhausted, "SyncFailed: clusters does not implement the scale subresource", "minAvailable")
	},
	"a repair spares a pod that serves": func(s *scene) {
		pod := s.pod(1, s.cnpg())
		s.closed(1, policyv1.InsufficientPodsReason, "")
		s.job.Force, s.job.SpareServing, s.later = true, true, time.Hour
		s.says(1, "it is not forced, as it still serves")
		s.kill()
		s.says(1, "Forced")
		s.wantEvicted(pod, true)
	},
	"and data on the host": func(s *scene) {
		pod := s.pod(1, s.cnpg(), func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}}}
			p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "disk", MountPath: "/data"}}
		})
		s.closed(1, policyv1.InsufficientPodsReason, "")
		s.kill()
		s.job.Force, s.job.SpareHostData, s.later = true, true, time.Hour
		s.says(1, v1.AllowVolumeLossAnnotation)
		s.wantEvicted(pod, false)
		s.patchNode(`{"metadata":{"annotations":{"`+v1.AllowVolumeLossAnnotation+`":"True"}}}`, false)
		s.says(1, "Forced")
		s.wantEvicted(pod, true)
	},
}
