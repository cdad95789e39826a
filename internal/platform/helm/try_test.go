package helm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

func TestTry(t *testing.T) {
	t.Parallel()
	box := sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1, Workers: 1})
	own := newSite(t, box, v1.Namespace)
	own.push("app:1")
	own.push("app:2")
	// A retry is for the whole cluster, and so is the check of other workloads. So these take turns.
	var group sync.WaitGroup
	for _, tests := range [][]struct {
		namespace string
		run       func(*site)
	}{
		{{"rollback", testRollback}, {"by-hand", testByHand}, {"bounded", testBounded}, {"killing", testUpgradeThatEndsTheUpdater}, {"late", testReadyTooLate}, {"successor", testSuccessor}},
		{{"stranger", testStranger}, {"removal", testRemovalOfAStranger}, {"no-successor", testSuccessorThatCannotCome}, {"opt-out", testOwnOptOut}, {"migration", testCountOutlastsAFailedHook}, {"early-rollback", testRollbackDuringTheWait}},
	} {
		group.Go(func() {
			for _, test := range tests {
				t.Run(test.namespace, func(t *testing.T) { test.run(newSite(t, box, test.namespace)) })
			}
		})
	}
	group.Wait()
	t.Run("bystanders", func(t *testing.T) { testBystanders(newSite(t, box, "network")) })
}

// refusedByServer makes a revision that fails at once.
var refusedByServer = source{version: "2.0.0", template: note + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: No_Name}}"}

func (s *site) wanted(name string, c source) helm.Wanted {
	w := s.step(name, c).Wanted
	w.NoWait, w.Timeout = false, ample
	return w
}

// try matches the error, or else what the result says.
func (s *site) try(w helm.Wanted, pattern string) {
	s.Helper()
	s.want([]string{outcome(s.helm.Try(s.Context(), w))}, pattern)
}

func outcome(result helm.Result, err error) string {
	if stop, ok := errors.AsType[*helm.Stop](err); ok && stop.ByHand {
		return "by hand: " + err.Error()
	} else if err != nil {
		return "failed: " + err.Error()
	}
	return fmt.Sprintf("changed=%t %s %s %s", result.Changed, result.Left, result.Notes, result.Predecessors)
}

// releases has a line for each, with its revision and chart.
func (s *site) releases() (lines []string) {
	for line := range strings.Lines(s.run("helm", "list", "--no-headers")) {
		fields := strings.Split(line, "\t")
		lines = append(lines, strings.Join(strings.Fields(fields[0]+" "+fields[2]+" "+fields[4]+" "+fields[5]), " "))
	}
	return lines
}

func (s *site) upgradeByHand(name string, c source, flags ...string) {
	s.Helper()
	file := filepath.Join(s.TempDir(), "app.tgz")
	s.ok(os.WriteFile(file, s.pack(c), 0o600))
	s.run("helm", append([]string{"upgrade", name, file}, flags...)...)
}

func testRollback(s *site) {
	s.install("app", source{version: "1.0.0", template: note})
	w := s.wanted("app", refusedByServer)
	s.try(w, "failed: ...No_Name")

	s.Log("A retry that came before the rollback does not cover it.")
	s.ok(s.helm.Retry(s.Context(), s.platform.Version))
	s.run("helm", "rollback", "app", "1")
	const stands = "by hand: somebody has rolled it back to chart 1.0.0 (revision 3)...stm update retry"
	s.try(w, stands)
	s.try(w, stands)

	s.Log("Nor does a later platform release with the same chart.")
	w.Platform = &bundle.Release{Version: "2.15.1"}
	s.try(w, stands)
	s.want(s.releases(), "app 3 deployed app-1.0.0")

	s.Log("Nor a retry under another, which has yet to come to this service.")
	s.ok(s.helm.Retry(s.Context(), "2.15.9"))
	s.try(w, stands)

	s.ok(s.helm.Retry(s.Context(), w.Platform.Version))
	s.try(w, "failed: ...No_Name")
	s.run("helm", "uninstall", "app")
	s.try(w, "by hand: somebody has uninstalled it")
	s.install("app", source{version: "1.0.0", template: note})
	s.try(w, "by hand: somebody has made revision 1, with chart 1.0.0")

	s.Log("A release with another chart is a new request. A rollback stands after a success too.")
	w = s.wanted("app", source{version: "2.0.1", template: note + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}"})
	w.Platform = &bundle.Release{Version: "2.15.2"}
	s.try(w, "changed=true")
	s.run("helm", "rollback", "app", "1")
	s.ok(s.helm.Retry(s.Context(), w.Platform.Version))
	s.try(w, "by hand: somebody has rolled it back")

	s.Log("A later platform release with that chart leaves the service alone, and its plan says so.")
	w.Platform = &bundle.Release{Version: "2.15.3"}
	const undone = "was rolled back from this very chart; to have it again: helm -n rollback rollback app 2"
	changes, _ := s.forecast(helm.Hop{After: []helm.Step{{Service: "app", Wanted: w}}})
	s.want(changes, "app: Keep 1.0.0> "+undone)
	s.try(w, "changed=false "+undone)
	s.want(s.releases(), "app 3 deployed app-1.0.0")
}

func testRollbackDuringTheWait(s *site) {
	s.install("app", source{version: "1.0.0", template: s.workload("Deployment", "server", "app:1", "")}, "--wait")
	const hook = "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: migrated, annotations: {helm.sh/hook: post-upgrade}}}"
	w := s.wanted("app", source{version: "2.0.0", template: s.workload("Deployment", "server", "absent:1", "") + hook})
	ended := make(chan string, 1)
	go func() { ended <- outcome(s.helm.Try(s.Context(), w)) }()
	s.until("absent:1", "get deployment server -o wide")
	s.run("helm", "rollback", "app", "1")
	s.want([]string{<-ended}, "by hand: somebody has rolled it back to chart 1.0.0 (revision 3)")
	if maps := s.run("kubectl", "get", "configmaps"); strings.Contains(maps, "migrated") {
		s.Errorf("the new chart's hook has run:\n%s", maps)
	}
	s.want(s.releases(), "app 3 deployed app-1.0.0")
}

func testByHand(s *site) {
	chart := source{version: "2.0.0", values: "name: No_Name", template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Values.name }}'}}"}
	s.install("app", source{version: "1.0.0", template: note})

	s.Log("What a person does before the first revision of ours holds nothing up.")
	s.try(s.wanted("app", source{version: "2.0.0", template: "{{ fail `no` }}"}), "failed: ")
	s.upgradeByHand("app", source{version: "1.0.0", template: note})
	s.try(s.wanted("app", chart), "failed: ...No_Name")

	s.Log("An upgrade by hand to the wanted chart fixes the update, and stays.")
	s.upgradeByHand("app", chart, "--set", "name=good")
	s.try(s.wanted("app", chart), "changed=true...stays on revision 4, which somebody has made by hand")
	s.want(s.releases(), "app 4 deployed app-2.0.0")

	s.Log("The next platform release upgrades it as ever.")
	next := s.wanted("app", source{version: "3.0.0", template: note})
	next.Platform = &bundle.Release{Version: "2.16.0"}
	s.try(next, "changed=true")
	s.want(s.releases(), "app 5 deployed app-3.0.0")
}

func testBounded(s *site) {
	s.install("app", source{version: "1.0.0", template: note})
	w := s.wanted("app", refusedByServer)
	s.try(w, "failed: ...No_Name")
	s.try(w, "failed: ...No_Name")
	for range 3 {
		s.try(w, "failed: ...No_Name...After 3 tries...stm update retry")
	}
	s.want(s.releases(), "app 4 failed app-2.0.0")
	s.ok(s.helm.Retry(s.Context(), s.platform.Version))
	s.try(w, "failed: ...No_Name")
	s.want(s.releases(), "app 5 failed app-2.0.0")
}

func testUpgradeThatEndsTheUpdater(s *site) {
	s.install("app", source{version: "1.0.0", template: note})
	w := s.wanted("app", refusedByServer)
	s.try(w, "failed: ...No_Name")
	_, err := s.box.Run(s.Context(), "kubectl", "--namespace", v1.Namespace, "patch", "configmap", v1.Name+"-tries", "-p",
		fmt.Sprintf(`{"data":{"killing.app":"{\"platform\":\"%s\",\"tried\":true,\"mishaps\":29}"}}`, s.platform.Version))
	s.ok(err)
	s.store("app", 3, common.StatusPendingUpgrade, refusedByServer, map[string]string{"update.shturval.dev/revision": "3"})
	s.try(w, "failed: ...After 30 tries...stm update retry")
	s.want(s.releases(), "app 3 failed")
}

func testReadyTooLate(s *site) {
	w := s.wanted("app", source{version: "1.0.0", template: s.workload("Deployment", "server", "late:1", "")})
	w.Timeout = time.Second
	for range 2 {
		s.try(w, "failed: ...Deployment late/server")
	}
	for range 2 {
		s.try(w, "failed: ...Deployment late/server...After 3 tries...goes on once that is ready")
	}
	s.want(s.releases(), "app 3 failed")
	s.push("late:1")
	s.until("1/1", "get deployment server")
	w.Timeout = ample
	s.try(w, "changed=true")
	s.want(s.releases(), "app 4 deployed")
}

// Here the test is the hook, which stops the workload for a migration.
func testCountOutlastsAFailedHook(s *site) {
	const hook = `
---
{apiVersion: v1, kind: Pod, metadata: {name: stop, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {schedulerName: none, restartPolicy: Never, containers: [{name: a, image: a, args: [scale, deployment/server, --replicas=0]}]}}`
	server := s.workload("Deployment", "server", "app:1", "replicas: 1,")
	s.install("app", source{version: "1.0.0", template: server})
	s.run("kubectl", "scale", "deployment/server", "--replicas=3")
	s.until("3/3", "get deployment server")
	w := s.wanted("app", source{version: "2.0.0", template: server + hook})
	for _, try := range []struct{ phase, want string }{{"Failed", "failed: ...stop"}, {"Succeeded", "changed=true"}} {
		ended := make(chan string, 1)
		go func() { ended <- outcome(s.helm.Try(s.Context(), w)) }()
		s.until("Pending", "get pods --field-selector metadata.name=stop")
		s.run("kubectl", "scale", "deployment/server", "--replicas=0")
		s.run("kubectl", "patch", "pod/stop", "--subresource=status", "-p", `{"status":{"phase":"`+try.phase+`"}}`)
		s.want([]string{<-ended}, try.want)
	}
	s.want([]string{s.run("kubectl", "get", "deployment/server", "-o", "jsonpath={.spec.replicas}")}, "3")
}

func testStranger(s *site) {
	s.install("cache", source{name: "postgresql", version: "16.0.0", template: note})
	step := s.step("cache", source{name: "memcached", version: "2.0.0", template: note})
	const cause = "it is of the chart postgresql, and the service of that name has the chart memcached; ...exclude...chart: postgresql"
	changes, findings := s.forecast(helm.Hop{After: []helm.Step{step}})
	s.want(changes, "cache: Keep 16.0.0> is of the chart postgresql")
	s.want(findings, "HelmReleases OtherChart Helm release stranger/cache: "+cause)
	s.try(step.Wanted, "failed: "+cause)

	s.Log("What Flux manages is left, whatever its chart.")
	s.run("kubectl", "label", "configmap", "cache", "helm.toolkit.fluxcd.io/name=cache")
	_, findings = s.forecast(helm.Hop{After: []helm.Step{step}})
	s.want(findings)
	s.try(step.Wanted, "changed=false is managed by Flux")
	s.run("kubectl", "label", "configmap", "cache", "helm.toolkit.fluxcd.io/name-")
	s.want(s.releases(), "cache 1 deployed postgresql-16.0.0")

	step.Replaces = []string{"redis", "postgresql"}
	changes, findings = s.forecast(helm.Hop{After: []helm.Step{step}})
	s.want(changes, "cache: Upgrade 16.0.0>2.0.0")
	s.want(findings)
	s.try(step.Wanted, "changed=true")
	s.want(s.releases(), "cache 2 deployed memcached-2.0.0")
}

func testRemovalOfAStranger(s *site) {
	s.install("logs", source{name: "audit-archive", version: "7.0.0", template: note})
	s.install("olddb", source{name: "olddb", version: "1.0.0", template: note})
	s.try(s.wanted("deployed", source{version: "1.0.0", template: note}), "changed=true")
	for _, tt := range []struct{ name, chart, allowed, problem string }{
		{"logs", "loki", "", "the service that is to be removed has the chart loki; ...{name: logs, exclude: true}...{name: logs, chart: audit-archive}"},
		{"logs", "", "", "it is of the chart audit-archive, and nothing shows"},
		{"olddb", "mysql", "", "it is of the chart olddb"},
		{"logs", "loki", "audit-archive", ""},
		{"olddb", "", "", ""},
		{"deployed", "", "", ""},
	} {
		step := s.removal(tt.name)
		step.Chart.Name, step.Replaces = tt.chart, strings.Fields(tt.allowed)
		_, findings := s.forecast(helm.Hop{Before: []helm.Step{step}})
		got := []string{outcome(s.helm.Retire(s.Context(), step))}
		if tt.problem == "" {
			s.want(findings)
			s.want(got, "changed=true")
		} else {
			s.want(findings, "HelmReleases OtherChart Helm release removal/"+tt.name+"..."+tt.problem)
			s.want(got, "failed: ..."+tt.problem)
		}
	}
	s.want(s.releases())
}

// shared is an object that a chart and its successor both have.
const shared = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {of: '{{ .Release.Name }}'}}"

// succession returns the steps of a stage in which "new" follows "old".
func (s *site) succession(template string) []helm.Step {
	old, next := s.removal("old"), s.step("new", source{name: "next", version: "1.0.0", template: template})
	old.Successor = "new"
	next.Predecessors, next.NoWait, next.Optional = []helm.Step{old}, false, true
	return []helm.Step{old, next}
}

func testSuccessor(s *site) {
	steps := s.succession(shared)
	s.try(steps[1].Wanted, "changed=false is not installed")

	s.install("old", source{version: "1.0.0", template: shared})
	changes, findings := s.forecast(helm.Hop{After: steps})
	s.want(changes, "old: Remove 1.0.0> just before new comes", "new: Install >1.0.0")
	s.want(findings)

	s.Log("The successor fails, and a person brings the old one back.")
	hook := s.job("name: check, annotations: {helm.sh/hook: pre-install}", "app:1", `exit, "1"`, "")
	s.addImage("app", "1")
	failing := s.succession(hook + shared)[1].Wanted
	s.try(failing, "failed: ...Job successor/check")
	s.install("old", source{version: "1.0.0", template: shared})
	s.try(steps[1].Wanted, "by hand: its predecessor successor/old: somebody has installed it again")
	s.want(s.releases(), "new 1 failed", "old 1 deployed")

	s.ok(s.helm.Retry(s.Context(), s.platform.Version))
	s.try(steps[1].Wanted, "changed=true...its predecessor successor/old is removed")
	s.want(s.releases(), "new 2 deployed next-1.0.0")
	s.want([]string{s.run("kubectl", "get", "configmap", "shared", "-o", "jsonpath={.data.of}")}, "new")
}

func testSuccessorThatCannotCome(s *site) {
	s.install("old", source{version: "1.0.0", template: shared})
	s.run("kubectl", "create", "configmap", "taken")
	for template, cause := range map[string]string{
		"{{ fail `no licence` }}":                                    "no licence",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}": "Helm does not manage it",
		refusedByServer.template:                                     "No_Name",
	} {
		s.try(s.succession(template)[1].Wanted, "failed: ..."+cause+"...Its predecessor no-successor/old stays")
	}
	absent := s.succession(shared)[1].Wanted
	absent.Chart.Digest = s.addImage("absent", "1").Digest
	s.try(absent, "failed: ")

	steps := s.succession(shared)
	steps[1].Excluded = true
	changes, _ := s.forecast(helm.Hop{After: steps})
	s.want(changes, "old: Keep 1.0.0> stays, as its successor new is excluded", "new: Keep")

	s.run("kubectl", "annotate", "configmap", "taken", "argocd.argoproj.io/instance=new")
	byArgo := s.succession("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}")[1].Wanted
	s.try(byArgo, "changed=false...old stays, as its successor new is managed by Argo CD")
	s.want(s.releases(), "old 1 deployed")
}

func testOwnOptOut(s *site) {
	template := strings.Replace(s.workload("Deployment", "extra", "absent:1", ""), "{name: extra}", `{name: extra, annotations: {update.shturval.dev/wait: "off"}}`, 1)
	s.try(s.wanted("app", source{version: "1.0.0", template: template}), "changed=true...Deployment opt-out/extra is not ready, and has opted out")
}

// Here the test is the network that an upgrade breaks: the pods of the shop start anew, and crash.
func testBystanders(s *site) {
	shop := newSite(s.T, s.box, "shop")
	shop.until("default", "get serviceaccounts")
	var all string
	for _, name := range []string{"cart", "deleted", "scaled"} {
		all += shop.workload("Deployment", name, "app:1", "")
	}
	shop.install("shop", source{version: "1.0.0", template: all + shop.workload("StatefulSet", "db", "app:1", ""), crds: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: queues.try.example.com}, spec: {group: try.example.com, scope: Namespaced, names: {kind: Queue, plural: queues},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`}, "--wait")
	queue := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "try.example.com/v1", Kind: "Queue"}, ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	shop.install("queue", source{version: "1.0.0", template: "{apiVersion: try.example.com/v1, kind: Queue, metadata: {name: orders}}"})
	s.ok(json.Unmarshal([]byte(shop.run("kubectl", "get", "queue", "orders", "-o", "json")), queue))
	startQueue := func() {
		shop.start("shop", "orders-0", "app:1", *metav1.NewControllerRef(queue, queue.GroupVersionKind()))
	}
	startQueue()
	shop.until("1/1", "get pod orders-0")
	shop.run("kubectl", "create", "deployment", "never", "--image", s.box.Mirror+"/absent:1")

	// The first try fails for its own pod, and has noted how the shop stood.
	s.install("cni", source{version: "1.0.0", template: s.workload("DaemonSet", "agent", "app:1", "")}, "--wait")
	s.box.SetStartup(s.namespace, kubelet.Slow)
	cni, next := s.wanted("cni", source{version: "2.0.0", template: s.workload("DaemonSet", "agent", "app:2", "")}), s.wanted("next", source{version: "1.0.0", template: note})
	cni.Soak, next.Soak, next.Beside = new(time.Duration), new(time.Duration), []helm.Name{cni.Name}
	cni.Timeout = time.Second
	s.try(cni, "failed: ...DaemonSet network/agent")
	s.box.SetStartup("shop", kubelet.Crashing)
	shop.run("kubectl", "delete", "pods", "--all", "--now")
	startQueue()
	shop.run("kubectl", "delete", "deployment", "deleted")
	shop.run("kubectl", "scale", "deployment", "scaled", "--replicas", "0")
	shop.until("0/1", "get deployment cart")
	shop.until("0/1", "get statefulset db")
	shop.until("CrashLoopBackOff", "get pod db-0")
	shop.until("CrashLoopBackOff", "get pod orders-0")
	shop.until("CrashLoopBackOff", "get pods -l app=cart")
	s.box.SetStartup(s.namespace, kubelet.Quick)
	s.run("kubectl", "rollout", "status", "daemonset/agent")

	s.try(next, "failed: it waits for StatefulSet shop/db")
	begun, err := s.helm.Begun(s.Context())
	if s.ok(err); !slices.Contains(begun, cni.Name) || slices.Contains(begun, next.Name) {
		s.Errorf("these have begun: %v", begun)
	}
	const db, cart, orders = "StatefulSet shop/db: it has 0 of the 1 Ready pods that it had; Pod shop/db-0: container c keeps crashing", "Deployment shop/cart", "Queue shop/orders"
	s.try(cni, "failed: what ran before no longer does: "+db+"..."+cart+"..."+orders+"...--previous. The update goes on by itself")

	s.Log("A retry takes nothing for broken before. A workload can opt out, whatever its kind.")
	s.ok(s.helm.Retry(s.Context(), s.platform.Version))
	s.try(cni, db)
	shop.run("kubectl", "annotate", "statefulset/db", "queue/orders", v1.WaitAnnotation+"="+v1.WaitOff)
	s.try(cni, "no longer does: "+cart+"...--previous. The update")
	if got := outcome(s.helm.Try(s.Context(), cni)); strings.Contains(got, orders) {
		s.Errorf("the queue has opted out, and yet: %s", got)
	}

	s.box.SetStartup("shop", kubelet.Quick)
	shop.until("1/1", "get deployment cart")
	s.try(cni, "changed=true")
	s.try(next, "changed=true")
	s.want(s.releases(), "cni 3 deployed", "next 1 deployed")

	s.Log("Two attempts that rollbacks have ended do not wait for each other.")
	pair := []helm.Wanted{s.wanted("left", refusedByServer), s.wanted("right", refusedByServer)}
	for i := range pair {
		pair[i].Soak, pair[i].Beside = new(time.Duration), []helm.Name{pair[1-i].Name}
		s.install(pair[i].Name.Name, source{version: "1.0.0", template: note})
		s.try(pair[i], "failed: ...No_Name")
		s.run("helm", "rollback", pair[i].Name.Name, "1")
	}
	s.box.SetStartup("shop", kubelet.Crashing)
	shop.run("kubectl", "delete", "pods", "--now", "-l", "app=cart")
	shop.until("CrashLoopBackOff", "get pods -l app=cart")
	shop.until("0/1", "get deployment cart")
	s.ok(s.helm.Retry(s.Context(), s.platform.Version))
	s.try(pair[0], "failed: it waits for "+cart)
	s.try(pair[1], "failed: ...No_Name")
	s.run("helm", "uninstall", "left", "right")
	s.box.SetStartup("shop", kubelet.Quick)
	shop.until("1/1", "get deployment cart")

	s.Log("A removal is held to the same, also once the release is gone.")
	removal := s.removal("cni")
	removal.Chart.Name, removal.Soak, removal.Timeout = "app", new(time.Hour), time.Second
	soaking, restart := context.WithCancel(s.Context())
	var removing sync.WaitGroup
	removing.Go(func() { _, _ = s.helm.Retire(soaking, removal) })
	s.until(`"removed":true`, "--namespace "+v1.Namespace+" get configmap "+v1.Name+`-tries -o jsonpath={.data.network\.cni}`)
	restart()
	removing.Wait()
	s.box.SetStartup("shop", kubelet.Crashing)
	shop.run("kubectl", "delete", "pods", "--now", "-l", "app=cart")
	shop.until("CrashLoopBackOff", "get pods -l app=cart")
	shop.until("0/1", "get deployment cart")
	removal.Soak = new(time.Duration)
	s.want([]string{outcome(s.helm.Retire(s.Context(), removal))}, "failed: what ran before no longer does: "+cart)
	s.box.SetStartup("shop", kubelet.Quick)
	shop.until("1/1", "get deployment cart")
	s.want([]string{outcome(s.helm.Retire(s.Context(), removal))}, "changed=true")
	s.want(s.releases(), "next 1 deployed")
}
