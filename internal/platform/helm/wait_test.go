package helm_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// A wait that is to fail takes brief, and one with operands half of its timeout.
const brief, ample = 8 * time.Second, 2 * time.Minute

func TestWait(t *testing.T) {
	t.Parallel()
	box := sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1, Workers: 3})
	own := newSite(t, box, v1.Namespace)
	own.push("app:1")
	own.push("app:2")
	own.push("app:3")
	own.ok(box.SetUnreachable(t.Context(), "worker-3"))
	// They mostly sleep, so all run at once, whatever the number of processors.
	var group sync.WaitGroup
	for namespace, test := range map[string]func(*site){
		"operand": testOperand, "broken-before": testBrokenBefore, "causes": testCauses, "hooks": testHooks,
		"left-old": testLeftOld, "jobs": testJobs, "dead-node": testDeadNode, "starting": testStarting,
	} {
		group.Go(func() { t.Run(namespace, func(t *testing.T) { test(newSite(t, box, namespace)) }) })
	}
	group.Wait()
}

func (s *site) push(image string) {
	ref, err := name.ParseReference(s.box.Mirror+"/"+image, name.Insecure)
	s.ok(err)
	s.ok(remote.Write(ref, empty.Image))
}

// podSpec has an image of the mirror. It runs on worker-1, which stays up.
func (s *site) podSpec(image, more string) string {
	return fmt.Sprintf(`{containers: [{name: c, image: "%s/%s", %s}], nodeSelector: {kubernetes.io/hostname: worker-1}`, s.box.Mirror, image, more)
}

func (s *site) workload(kind, name, image, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %s}}, %s}}\n---\n",
		kind, name, s.podSpec(image, ""), spec)
}

func (s *site) job(metadata, image, args, spec string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {%s}, spec: {backoffLimit: 0, template: {spec: %s, restartPolicy: Never}}, %s}}\n---\n",
		metadata, s.podSpec(image, "args: ["+args+"]"), spec)
}

func (s *site) ensure(c source, timeout time.Duration) (helm.Result, error) {
	w := s.step("app", c).Wanted
	w.NoWait, w.Timeout = false, timeout
	return s.helm.Ensure(s.Context(), w)
}

func (s *site) succeeds(c source, timeout time.Duration, notes ...string) {
	s.Helper()
	result, err := s.ensure(c, timeout)
	s.ok(err)
	s.want(result.Notes, notes...)
}

func (s *site) fails(c source, timeout time.Duration, pattern string) {
	s.Helper()
	_, err := s.ensure(c, timeout)
	s.want([]string{fmt.Sprint(err)}, pattern)
}

// until waits for a word in what kubectl prints.
func (s *site) until(word, command string) {
	s.Helper()
	var out string
	err := wait.PollUntilContextTimeout(s.Context(), 200*time.Millisecond, ample, true, func(ctx context.Context) (bool, error) {
		out, _ = s.box.Run(ctx, "kubectl", append([]string{"--namespace", s.namespace}, strings.Fields(command)...)...)
		return strings.Contains(out, word), nil
	})
	if err != nil {
		s.Fatalf("kubectl %s lacks %q:\n%s", command, word, out)
	}
}

// start makes a pod, as an operator would.
func (s *site) start(namespace, name, image string, owners ...metav1.OwnerReference) {
	s.ok(s.helm.Kube.Create(s.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: owners},
		Spec:       corev1.PodSpec{NodeName: "worker-1", Containers: []corev1.Container{{Name: "c", Image: s.box.Mirror + "/" + image}}},
	}))
}

func testOperand(s *site) {
	chart := func(version string) source {
		return source{version: version + ".0.0", template: s.workload("Deployment", "operator", "app:"+version, "") +
			`{apiVersion: wait.example.com/v1, kind: Engine, metadata: {name: main}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator}, rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]}`,
			crds: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: engines.wait.example.com}, spec: {group: wait.example.com,
  scope: Cluster, names: {kind: Engine, plural: engines}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`}
	}
	s.install("app", chart("1"), "--wait")
	engine := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "wait.example.com/v1", Kind: "Engine"}}
	s.ok(s.helm.Kube.Get(s.Context(), client.ObjectKey{Name: "main"}, engine))
	elsewhere := newSite(s.T, s.box, "operand-system")
	elsewhere.until("default", "get serviceaccounts")

	s.Log("The operator acts only once the revision is deployed.")
	const failure = "Pod operand-system/engine-0 of Engine main: image .../engine:2 cannot be pulled (ErrImagePull)"
	ended := make(chan error, 1)
	go func() {
		_, err := s.ensure(chart("2"), 3*brief)
		ended <- err
	}()
	s.until("app.v2", "get secrets -l status=deployed")
	s.start("operand-system", "engine-0", "engine:2", *metav1.NewControllerRef(engine, engine.GroupVersionKind()))
	s.want([]string{fmt.Sprint(<-ended)}, failure)

	s.Log("Neither a retry nor a later chart takes that for broken before.")
	s.fails(chart("2"), time.Second, failure)
	later := chart("2")
	later.version = "2.0.1"
	s.fails(later, brief, failure)

	s.push("engine:2")
	elsewhere.until("1/1", "get pod engine-0")
	s.succeeds(later, time.Second)
	s.want([]string{s.run("helm", "list", "-o", "json")}, `"revision":"3"..."status":"deployed"`)
	if left := s.run("kubectl", "get", "configmaps", "-A", "-o", "name"); strings.Contains(left, "before.operand.app") {
		s.Errorf("the attempt is left among:\n%s", left)
	}

	s.Log("The operator deletes its pod, and makes no other.")
	go func() {
		_, err := s.ensure(chart("3"), 2*brief)
		ended <- err
	}()
	s.until("app.v4", "get secrets -l status=deployed")
	s.ok(s.helm.Kube.Delete(s.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "operand-system", Name: "engine-0"}}, client.GracePeriodSeconds(0)))
	s.want([]string{fmt.Sprint(<-ended)}, "Engine main: it has 0 of the 1 pods that it had before")
	s.run("kubectl", "patch", "engine", "main", "--type", "merge", "-p", `{"spec": {"replicas": 0}}`)
	s.succeeds(chart("3"), time.Second, "Engine main was changed, and has 0 of the 1 pods")
}

func testBrokenBefore(s *site) {
	chart := func(version string) source {
		return source{version: version + ".0.0", template: s.workload("Deployment", "operator", "app:"+version, "") + s.workload("Deployment", "extra", "absent:1", "")}
	}
	s.install("app", chart("1"))
	s.until("ErrImagePull", "get pods")
	s.start(s.namespace, "beside", "absent:1")
	s.until("ErrImagePull", "get pod beside")
	notes := []string{"Deployment broken-before/extra was broken before: Pod broken-before/extra-...ErrImagePull", "Pod broken-before/beside was broken before"}
	s.succeeds(chart("2"), 3*brief, notes...)
	s.Log("A restart loses no note.")
	s.succeeds(chart("2"), time.Second, notes...)
}

// A pod that is starting when the upgrade begins does not excuse a successor that never runs.
func testStarting(s *site) {
	server := s.workload("StatefulSet", "server", "app:1", "")
	s.box.SetStartup(s.namespace, kubelet.Slow)
	s.install("app", source{version: "1.0.0", template: server})
	s.until("Running", "get pods")
	defer time.AfterFunc(brief, func() { s.box.SetStartup(s.namespace, kubelet.Quick) }).Stop()
	s.fails(source{version: "2.0.0", template: strings.Replace(server, "worker-1", "absent", 1)}, 3*brief, "Pod starting/server-0 of StatefulSet starting/server: it is Pending")
}

func testCauses(s *site) {
	chart := func(version, image string) source {
		return source{version: version, template: s.workload("Deployment", "server", image, "") + s.workload("StatefulSet", "store", image, "updateStrategy: {type: OnDelete}")}
	}
	s.install("app", source{version: "1.0.0", template: s.workload("Deployment", "server", "app:1", "")}, "--wait", "--set", "name=server")
	s.fails(chart("2.0.0", "absent:2"), 2*brief,
		"Pod causes/server-... of Deployment causes/server: image .../absent:2 cannot be pulled (ErrImagePull)...Pod causes/store-0 of StatefulSet causes/store: image")
}

func testHooks(s *site) {
	const hook = "name: migrate, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed}"
	s.install("app", first)
	s.fails(source{version: "2.0.0", template: s.job(hook, "app:1", `exit, "3"`, "")}, ample,
		"pre-upgrade hooks failed: Pod hooks/migrate-... of Job hooks/migrate: container c has ended with exit code 3")
	s.fails(source{version: "2.0.1", template: s.job(hook, "absent:1", "", "")}, 2*brief, "Pod hooks/migrate-...(ErrImagePull)")
}

func testLeftOld(s *site) {
	chart := func(version, paused string) source {
		image := "app:" + version
		return source{version: version + ".0.0", template: s.workload("DaemonSet", "agent", image, "updateStrategy: {type: OnDelete}") +
			s.workload("StatefulSet", "manual", image, "updateStrategy: {type: OnDelete}") +
			s.workload("StatefulSet", "staged", image, "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}") +
			s.workload("Deployment", "held", image, "paused: "+paused) +
			`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spare}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`}
	}
	s.succeeds(chart("1", "false"), ample)
	s.succeeds(chart("2", "true"), ample,
		"DaemonSet left-old/agent keeps old pods, as its update strategy is OnDelete: agent-", "Deployment left-old/held is paused, with 0 of its 1 pods updated",
		"StatefulSet left-old/manual keeps old pods, as its update strategy is OnDelete: manual-0", "StatefulSet left-old/staged keeps old pods, as its partition is 1: staged-0")
	s.want([]string{s.run("kubectl", "get", "pod", "staged-1", "-o", "jsonpath={.spec.containers[0].image}")}, "app:2")
}

func testJobs(s *site) {
	s.succeeds(source{version: "1.0.0", template: s.job("name: done", "app:1", `exit, "0"`, "") + s.job("name: later", "app:1", "", "suspend: true")},
		ample, "Job jobs/later is suspended")
	s.want([]string{s.run("kubectl", "get", "job", "done", "-o", "jsonpath={.status.succeeded}")}, "1")
	_, err := s.ensure(source{version: "2.0.0", template: s.job("name: brief", "app:1", `exit, "0"`, "ttlSecondsAfterFinished: 0")}, ample)
	s.ok(err)
	s.succeeds(source{version: "3.0.0", template: s.job("name: long", "app:1", "", "")}, 2*brief, "Job jobs/long is not waited for: it has not finished")
	s.fails(source{version: "4.0.0", template: s.job("name: bad", "app:1", `exit, "7"`, "")}, ample, "Pod jobs/bad-... of Job jobs/bad: container c has ended with exit code 7")
}

// With the default maxUnavailable of one pod, the DaemonSet's controller replaces none while a node is down.
func testDeadNode(s *site) {
	chart := func(version string) source {
		everywhere := strings.NewReplacer("nodeSelector: {kubernetes.io/hostname: worker-1}", "tolerations: [{operator: Exists}]")
		return source{version: version + ".0.0", template: everywhere.Replace(s.workload("DaemonSet", "plain", "app:"+version, "") +
			s.workload("DaemonSet", "surging", "app:"+version, "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))}
	}
	notes := []string{"DaemonSet dead-node/plain is not waited for on nodes that are down: worker-3", "DaemonSet dead-node/surging ...worker-3"}
	images := func() string {
		return s.run("kubectl", "get", "pods", "--field-selector", "spec.nodeName!=worker-3", "-o", "jsonpath={..spec.containers[0].image}")
	}
	s.succeeds(chart("1"), ample, notes...)
	s.succeeds(chart("2"), ample, notes...)
	if got := images(); strings.Count(got, "app:2") != 6 || strings.Contains(got, "app:1") {
		s.Errorf("the three live nodes run %s", got)
	}

	s.Log("A chart that does not start takes one pod out of service, and no more.")
	s.fails(chart("9"), 2*brief, "of DaemonSet dead-node/plain: image .../app:9 cannot be pulled")
	if got := images(); strings.Count(got, "app:2") != 5 {
		s.Errorf("the three live nodes run %s", got)
	}

	s.Log("A node that goes down during the upgrade may be its doing, and holds it up until it is waived.")
	s.ok(s.box.SetUnreachable(s.Context(), "worker-2"))
	s.fails(chart("3"), 2*brief, "DaemonSet dead-node/...its node worker-2 is not Ready")
	w := s.step("app", chart("3")).Wanted
	w.NoWait, w.Timeout, w.LeaveDownNodes = false, ample, true
	result, err := s.helm.Ensure(s.Context(), w)
	s.ok(err)
	s.want(result.Notes, "plain...down: worker-2, worker-3", "surging...down: worker-2, worker-3")
}
