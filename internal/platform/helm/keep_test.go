package helm_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// TestKeep has the real garbage collector, and the real controller of StatefulSets.
func TestKeep(t *testing.T) {
	t.Parallel()
	box := sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1})
	// The garbage collector learns of new kinds only every 30 s, so these come first.
	own := newSite(t, box, "keep")
	own.run("kubectl", "apply", "-f", own.file(strings.Join([]string{openCRD("Database", "Namespaced"), openCRD("Shard", "Namespaced"), openCRD("Tenant", "Cluster")}, "\n---\n")))
	own.run("kubectl", "wait", "--for=condition=Established", "crds", "--all")
	var group sync.WaitGroup
	for namespace, test := range map[string]func(*site){
		"dropped": testDropped, "owners": testOwners, "operators": testOperators, "hook-data": testHookData, "handover": testHandover,
		"templated-crds": testTemplatedCRDs, "replicas": testReplicas, "scale-retries": testScaleRetries, "shrinking": testShrinking,
		"edits": testEdits, "unchanged": testUnchanged,
	} {
		group.Go(func() { t.Run(namespace, func(t *testing.T) { test(newSite(t, box, namespace)) }) })
	}
	group.Wait()
}

// openCRD takes any spec, and scales by its field "instances".
func openCRD(kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.com},
  spec: {group: example.com, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true,
  subresources: {scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}},
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind, scope)
}

func custom(kind, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
}

func volumeClaim(metadata string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {" + metadata + `}, spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Mi}}}}`
}

// volume binds only to the named claim.
func (s *site) volume(name, claim string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Mi},
  persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: %s, name: %s}, csi: {driver: example.com, volumeHandle: %[1]s}}}`, name, s.namespace, claim)
}

// statefulSet deletes its claims with it, and when it shrinks.
func statefulSet(name, metadata string, replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %[1]s, %[2]s}, spec: {replicas: %[3]d, podManagementPolicy: Parallel, selector: {matchLabels: {app: %[1]s}},
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
  template: {metadata: {labels: {app: %[1]s}}, spec: {schedulerName: none, containers: [{name: a, image: "example.com/app:1"}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Mi}}}}]}}`, name, metadata, replicas)
}

// scaled is a Deployment. It sets no count if that is negative.
func scaled(replicas int) string {
	if replicas < 0 {
		return deployment("app: a", "")
	}
	return strings.Replace(deployment("app: a", ""), "spec: {", fmt.Sprintf("spec: {replicas: %d, ", replicas), 1)
}

func (s *site) create(objects ...string) {
	s.Helper()
	s.run("kubectl", "create", "-f", s.file(strings.Join(objects, "\n---\n")))
}

func (s *site) get(object, path string) string {
	s.Helper()
	return s.run("kubectl", "get", object, "-o", "jsonpath="+path)
}

func (s *site) ownedBy(object string) string {
	s.Helper()
	return "ownerReferences: [{controller: true, " + s.get(object, "apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: {.metadata.uid}") + "}]"
}

// watch returns a check that the objects are the same ones, and are not being deleted.
func (s *site) watch(objects ...string) (stay func()) {
	s.Helper()
	state := func() string {
		s.Helper()
		return s.run("kubectl", slices.Concat([]string{"get", "--no-headers", "-o", "custom-columns=A:.metadata.name,B:.metadata.uid,C:.metadata.deletionTimestamp"}, objects)...)
	}
	before := state()
	return func() {
		s.Helper()
		if after := state(); after != before {
			s.Errorf("there was\n%s\nand there is\n%s", before, after)
		}
	}
}

func (s *site) gone(objects ...string) {
	s.Helper()
	s.run("kubectl", append([]string{"wait", "--for=delete", "--timeout=4m"}, objects...)...)
}

// collected waits until the garbage collector has judged an object, whose only owner is then the one that keeps it.
func (s *site) collected(objects ...string) {
	s.Helper()
	for _, object := range objects {
		s.until("<kube-system>", "get "+object+" -o jsonpath=<{.metadata.ownerReferences[*].name}>")
	}
}

// take expects the findings of a forecast of the steps, and then takes them.
func (s *site) take(steps []helm.Step, findings ...string) {
	s.Helper()
	_, found := s.forecast(helm.Hop{After: steps})
	s.want(found, findings...)
	s.bearOut(steps)
}

func (s *site) upgrade(c source, findings ...string) {
	s.Helper()
	s.take([]helm.Step{s.step("app", c)}, findings...)
}

func testDropped(s *site) {
	const (
		vault  = `{apiVersion: v1, kind: Namespace, metadata: {name: dropped-vault}}`
		extra  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}`
		moving = `{apiVersion: v1, kind: ConfigMap, metadata: {name: moving}}`
	)
	data := []string{note, vault, volumeClaim("name: data"), s.volume("dropped", "none"), crd("Cert", "", "v1"), crd("Issuer", "", "v1")}
	s.install("app", chartOf("1.0.0", append(data, extra, moving)...))
	s.install("ancient", chartOf("1.0.0", note, "{apiVersion: v1, kind: List, items: ["+volumeClaim("name: listed")+"]}"), helm3)
	s.run("kubectl", "annotate", "--overwrite", "configmap/moving", "meta.helm.sh/release-name=ancient")
	s.run("kubectl", "wait", "--for=condition=Established", "crd/certs.example.com")
	s.create("{apiVersion: example.com/v1, kind: Cert, metadata: {name: mine}}")
	stay := s.watch("namespace/dropped-vault", "pvc/data", "pvc/listed", "pv/dropped", "crd/certs.example.com", "crd/issuers.example.com", "certs.example.com/mine", "configmap/moving")

	next := chartOf("2.0.0", note)
	next.crds = crd("Cert", "", "v1 size: {type: integer}")
	s.take([]helm.Step{s.step("app", next), s.step("ancient", second)},
		"ChartObjects DataKept Namespace dropped-vault: stays, although the chart no longer renders it (Helm release dropped/app)",
		"DataKept ConfigMap dropped/moving: stays, as it now belongs to Helm release dropped/ancient",
		"DataKept PersistentVolume dropped:", "DataKept PersistentVolumeClaim dropped/data", "certs.example.com", "issuers.example.com", "dropped/listed")
	s.gone("configmap/extra")
	stay()

	s.Log("A later chart renders them again, and a removal leaves them too.")
	data[4] = next.crds
	s.upgrade(chartOf("3.0.0", data...))
	s.take([]helm.Step{s.removal("app")}, "DataKept Namespace dropped-vault: stays, although its release is removed", "Volume dropped", "dropped/data", "certs", "issuers")
	s.gone("configmap/app")
	stay()
}

func testOwners(s *site) {
	s.install("removed", chartOf("1.0.0", custom("Database", "name: removed", ""), custom("Tenant", "name: owners", "")))
	s.install("upgraded", chartOf("1.0.0", note, custom("Database", "name: upgraded", ""), statefulSet("plain", "", 1)), helm3)
	s.install("staying", chartOf("1.0.0", custom("Database", "name: staying", "")))
	s.create(custom("Shard", "name: shard, "+s.ownedBy("database/upgraded"), ""), volumeClaim("name: direct, "+s.ownedBy("database/removed")),
		volumeClaim("name: others, "+s.ownedBy("database/staying")), "{apiVersion: v1, kind: Namespace, metadata: {name: owners-tenant, "+s.ownedBy("tenant/owners")+"}}",
		`{apiVersion: v1, kind: Pod, metadata: {name: worker, `+s.ownedBy("database/removed")+`}, spec: {schedulerName: none, containers: [{name: a, image: a}],
  volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}}]}}`)
	s.create(statefulSet("deep", s.ownedBy("shard/shard"), 1))
	for _, claim := range []string{"data-deep-0", "data-plain-0", "worker-scratch"} {
		s.until("true", "get pvc "+claim+" -o jsonpath={.metadata.ownerReferences[0].controller}")
	}
	kept := []string{"pvc/direct", "pvc/data-deep-0", "pvc/data-plain-0", "namespace/owners-tenant"}
	stay := s.watch(kept...)

	s.take([]helm.Step{s.removal("removed"), s.step("upgraded", second)},
		"DataKept PersistentVolumeClaim owners/direct: stays, although Database owners/removed goes", "DataKept Namespace owners-tenant: stays, although Tenant owners goes",
		"owners/data-deep-0: stays, although Database owners/upgraded goes", "owners/data-plain-0: stays, although StatefulSet owners/plain goes")
	s.gone("database/removed", "database/upgraded", "statefulset/deep", "statefulset/plain", "pvc/worker-scratch")
	s.collected(kept...)
	stay()
	s.want([]string{s.get("pvc/others", "<{.metadata.ownerReferences[*].name}>")}, "<staying>")
}

// testOperators has custom resources whose operators delete claims themselves.
func testOperators(s *site) {
	s.install("app", chartOf("1.0.0", custom("Database", "name: finalized", ""), custom("Database", "name: labelled", ""), custom("Database", "name: topic", "")))
	for _, name := range []string{"finalized", "topic"} {
		s.run("kubectl", "patch", "database", name, "--type=merge", "-p", `{"metadata":{"finalizers":["example.com/delete-volumes"]}}`)
	}
	s.create(volumeClaim("name: first, "+s.ownedBy("database/finalized")), volumeClaim("name: second, labels: {cluster-name: labelled}"), s.volume("operators", "second"))
	s.until("Bound", "get pvc second")
	stay := s.watch("database/finalized", "database/topic", "pvc/first", "pvc/second")
	s.take([]helm.Step{s.removal("app")},
		"DataKept Database operators/finalized: stays, as the finalizer example.com/delete-volumes may delete its volumes; delete it yourself",
		"operators/first: stays, with Database operators/finalized", "operators/second: stays, although Database operators/labelled goes, and its volume is set to Retain",
		"DataKept Database operators/topic: stays, as the finalizer example.com/delete-volumes may delete what it stands for")
	stay()
	s.gone("database/labelled")
	s.want([]string{s.get("pv/operators", "{.spec.persistentVolumeReclaimPolicy}")}, "Retain")
}

func testHookData(s *site) {
	const always = `annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-delete"}`
	objects := []string{
		note, volumeClaim("name: backups, " + always), "{apiVersion: v1, kind: Namespace, metadata: {name: hook-data-vault, " + always + "}}",
		volumeClaim("name: scratch, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}"),
		custom("Database", "name: db, annotations: {helm.sh/hook: 'post-install,post-upgrade'}", ""),
		job("helm.sh/hook: post-delete", `image: "example.com/app:1", command: [sh, -c, "kubectl delete -n a pvc --all"]`),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts, annotations: {helm.sh/resource-policy: keep}}, data: {clean.sh: kubectl delete pv --all}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: clean, annotations: {helm.sh/hook: post-delete}}, spec: {template: {spec: {restartPolicy: Never,
  volumes: [{name: scripts, configMap: {name: scripts}}], containers: [{name: clean, image: "example.com/app:1", command: [sh, /scripts/clean.sh]}]}}}}`,
	}
	s.install("app", chartOf("1.0.0", objects...), helm3)
	s.create(volumeClaim("name: owned, " + s.ownedBy("database/db")))
	stay := s.watch("pvc/backups", "pvc/owned", "namespace/hook-data-vault")
	s.upgrade(chartOf("2.0.0", objects...),
		"DataKept Namespace hook-data-vault: stays, although it is a hook", "hook-data/backups", "hook-data/owned: stays, although Database hook-data/db goes")
	s.gone("pvc/scratch")
	s.collected("pvc/owned")
	s.take([]helm.Step{s.removal("app")}, `DataKept Helm release hook-data/app: its delete hook Job app-job is not run, as its command says "delete pvc"`,
		`its delete hook Job clean is not run, as its command says "delete pv"`)
	s.want(strings.Fields(s.run("kubectl", "get", "jobs", "-o", "name")))
	stay()
}

func testHandover(s *site) {
	moved, claim := crd("Moved", "", "v1"), volumeClaim("name: data")
	s.install("old", chartOf("1.0.0", claim))
	s.install("app", chartOf("1.0.0", note, moved, volumeClaim("name: used")))
	s.install("stranger", chartOf("1.0.0", volumeClaim("name: theirs, annotations: {helm.sh/resource-policy: keep}")))
	s.run("helm", "uninstall", "stranger")
	stay := s.watch("pvc/data", "pvc/used", "pvc/theirs", "crd/moveds.example.com")
	s.take([]helm.Step{
		s.removal("old"), s.step("successor", chartOf("1.0.0", claim)),
		s.step("app", chartOf("2.0.0", note, volumeClaim("name: used"))), s.step("app-crds", chartOf("1.0.0", crd("Moved", "", "v1 size: {type: integer}"))),
	}, "DataKept PersistentVolumeClaim handover/data", "DataKept CustomResourceDefinition moveds.example.com")
	const release = `{.metadata.annotations.meta\.helm\.sh/release-name}`
	s.want([]string{s.get("pvc/data", release), s.get("crd/moveds.example.com", release+" {..size.type}")}, "successor", "app-crds integer")

	s.Log("A claim that is in use, or that somebody else has left, is not taken.")
	steps := []helm.Step{s.step("rival", chartOf("1.0.0", volumeClaim("name: used"))), s.step("heir", chartOf("1.0.0", volumeClaim("name: theirs")))}
	_, found := s.forecast(helm.Hop{After: steps})
	s.want(found, "ObjectNotManaged...belongs to Helm release handover/app; if the service is to have it, label it...release-name=rival", "ObjectNotManaged...handover/theirs")
	s.bearOut(steps, "rival", "heir")
	stay()
}

func testTemplatedCRDs(s *site) {
	const (
		narrow = "v1 host: {type: string}"
		wide   = narrow + ", auth: {type: string}"
		flux   = "labels: {kustomize.toolkit.fluxcd.io/name: gateway}"
	)
	for _, one := range []struct{ kind, flag string }{{"Route", "--server-side=true"}, {"Gate", helm3}} {
		name, foreign, folder, own := strings.ToLower(one.kind), "New"+one.kind, "Folder"+one.kind, "Own"+one.kind
		s.install(name, chartOf("1.0.0", crd(one.kind, "", narrow), crd(own, "", narrow)), one.flag)
		s.run("kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "-f",
			s.file(strings.Join([]string{crd(one.kind, flux, wide), crd(foreign, flux, wide), crd(folder, flux, wide)}, "\n---\n")))
		next := chartOf("2.0.0", crd(one.kind, "", narrow), crd(foreign, "", narrow), crd(own, "", wide))
		next.crds = crd(folder, "", narrow)
		step := s.step(name, next)
		_, found := s.forecast(helm.Hop{After: []helm.Step{step}})
		s.want(found, "CRDLeftAlone CustomResourceDefinition new"+name+"s.example.com: is managed by Flux", "CRDLeftAlone CustomResourceDefinition "+name, "CRDLeftAlone...folder"+name)
		result, err := s.apply(step)
		s.ok(err)
		s.want(result.Notes, "CRD folder"+name, "CRD "+name+"s.example.com is left, as it is managed by Flux", "CRD new"+name)
		for _, kind := range []string{one.kind, foreign, folder, own} {
			s.want([]string{kind + s.get("crd/"+strings.ToLower(kind)+"s.example.com", ": {..auth.type}")}, kind+": string")
		}
	}
}

func testReplicas(s *site) {
	chart := func(version string, replicas int) source {
		return chartOf(version, scaled(replicas), custom("Database", `name: "{{ .Release.Name }}"`, fmt.Sprintf("instances: %d, proxy: {replicas: %[1]d}", max(1, replicas))))
	}
	counts := func(name string) string {
		return name + " " + s.get("deployment/"+name, "{.spec.replicas}") + s.get("database/"+name, " <{.spec.instances} {.spec.proxy.replicas}>")
	}
	for name, flag := range map[string]string{"new": "--server-side=true", "ancient": helm3} {
		untouched := name + "-untouched"
		s.install(name, chart("1.0.0", 1), flag)
		s.install(untouched, chart("1.0.0", 1), flag)
		s.run("kubectl", "scale", "deployment/"+name, "--replicas=3")
		s.run("kubectl", "patch", "database/"+name, "--subresource=scale", "--type=merge", "--field-manager=autoscaler", "-p", `{"spec":{"replicas":4}}`)
		s.run("kubectl", "patch", "database/"+name, "--type=merge", "-p", `{"spec":{"proxy":{"replicas":0}}}`)
		s.take([]helm.Step{s.step(name, chart("2.0.0", 1))}, "ChartObjects SizeKept Deployment replicas/"+name+": .spec.replicas stays at 3, where the chart says 1",
			"SizeKept Database...proxy.replicas stays at 0", "SizeKept Database...instances stays at 4")

		// The chart passes through the person's count, and then sets none.
		for i, tt := range []struct {
			chart     int
			untouched string
		}{{3, "3<3 3>"}, {2, "2<2 2>"}, {-1, "2<1 1>"}, {-1, "2<1 1>"}} {
			next := chart(fmt.Sprintf("%d.0.0", i+3), tt.chart)
			s.bearOut([]helm.Step{s.step(name, next), s.step(untouched, next)})
			s.want([]string{counts(name), counts(untouched)}, name+" 3<4 0>", untouched+" "+tt.untouched)
		}
	}
}

func testScaleRetries(s *site) {
	refused := `{apiVersion: example.com/v1, kind: Shard, metadata: {name: "No Name"}}`
	s.install("app", chartOf("1.0.0", scaled(1), volumeClaim("name: data")))
	stay := s.watch("pvc/data")
	s.bearOut([]helm.Step{s.step("app", chartOf("2.0.0", scaled(2), refused))}, "app")
	s.want([]string{s.get("deployment/app", "{.spec.replicas}")}, "2")

	s.Log("What a failed revision has set is no person's count.")
	s.upgrade(chartOf("3.0.0", scaled(4)), "DataKept PersistentVolumeClaim scale-retries/data")
	s.want([]string{s.get("deployment/app", "{.spec.replicas}")}, "4")
	stay()

	s.Log("Nor is what a hook has set, as it stops the workload for a migration.")
	s.run("kubectl", "scale", "deployment/app", "--replicas=5")
	hook := `{apiVersion: v1, kind: Pod, metadata: {name: stop, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {schedulerName: none, restartPolicy: Never, containers: [{name: a, image: a, args: [scale, deployment/app, --replicas=0]}]}}`
	step, done := s.step("app", chartOf("4.0.0", scaled(4), hook)), make(chan error, 1)
	step.Timeout = ample
	go func() {
		_, err := s.apply(step)
		done <- err
	}()
	s.until("stop", "get pod stop -o name")
	s.run("kubectl", "scale", "deployment/app", "--replicas=0")
	s.run("kubectl", "patch", "pod/stop", "--subresource=status", "-p", `{"status":{"phase":"Succeeded"}}`)
	s.ok(<-done)
	s.want([]string{s.get("deployment/app", "{.spec.replicas}")}, "5")
}

func testShrinking(s *site) {
	expandable := strings.NewReplacer(`storageClassName: ""`, "storageClassName: shrinking", "persistentVolumeReclaimPolicy", "storageClassName: shrinking, persistentVolumeReclaimPolicy")
	claim := expandable.Replace(volumeClaim("name: grown"))
	s.create("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: shrinking}, provisioner: example.com, allowVolumeExpansion: true}", expandable.Replace(s.volume("shrinking", "grown")))
	s.install("app", chartOf("1.0.0", claim, statefulSet("scaled", "", 1), statefulSet("shrunk", "", 2)))
	s.run("kubectl", "scale", "statefulset/scaled", "--replicas=3")
	s.until("Bound", "get pvc grown")
	s.run("kubectl", "patch", "pvc/grown", "-p", `{"spec":{"resources":{"requests":{"storage":"2Mi"}}}}`)
	s.until("scaled-2", "get pod scaled-2 -o name")
	s.until("shrunk-1", "get pod shrunk-1 -o name")
	stay := s.watch("pvc/data-scaled-2", "pod/scaled-2", "pvc/data-shrunk-1")
	s.upgrade(chartOf("2.0.0", claim, statefulSet("scaled", "", 1), statefulSet("shrunk", "", 1)),
		"SizeKept PersistentVolumeClaim shrinking/grown: .spec.resources.requests.storage stays at 2Mi, where the chart says 1Mi", "SizeKept StatefulSet shrinking/scaled",
		"DataKept PersistentVolumeClaim shrinking/data-shrunk-1: stays, although the chart scales StatefulSet shrinking/shrunk down")
	s.gone("pod/shrunk-1")
	s.collected("pvc/data-shrunk-1")
	stay()
	s.want([]string{s.get("statefulset/scaled", "{.spec.replicas}")}, "3")
}

func testEdits(s *site) {
	chart := func(version string) source {
		return chartOf(version, `{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}"}, stringData: {password: opensesame, user: a}}`,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {level: info, removed: a, version: "{{ .Chart.Version }}"}}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: "{{ .Release.Name }}"}}`, deployment("app: a", ""))
	}
	for name, flag := range map[string]string{"new": "--server-side=true", "ancient": helm3} {
		s.install(name, chart("1.0.0"), flag)
		step := s.step(name, chart("2.0.0"))
		s.want(s.dryRuns(helm.Hop{After: []helm.Step{step}}))
		s.run("kubectl", "patch", "secret", name, "-p", `{"data":{"password":"aHVudGVyMg=="}}`)
		s.run("kubectl", "patch", "configmap", name, "-p", `{"data":{"level":"debug","removed":null,"added":"a"}}`)
		s.run("kubectl", "delete", "serviceaccount", name)
		s.run("kubectl", "set", "image", "deployment/"+name, "a=example.com/app:fixed")
		s.run("kubectl", "set", "env", "deployment/"+name, "ADDED=a")
		found := s.dryRuns(helm.Hop{After: []helm.Step{step}})
		s.want(found, "EditOverwritten ServiceAccount edits/"+name+": has been deleted, and the chart creates it again",
			"EditOverwritten Secret...: the chart overwrites what kubectl-patch has set in .data.password; to keep that, put it in the values of Helm release edits/"+name,
			"ConfigMap...has set in .data.level;", "ConfigMap...puts back what has been removed from it: .data.removed;",
			`Deployment...what kubectl-set has set in .spec.template.spec.containers[name="a"].image;`)
		for _, value := range []string{"opensesame", "b3BlbnNlc2FtZQ", "hunter2", "aHVudGVyMg"} {
			if strings.Contains(fmt.Sprint(found), value) {
				s.Errorf("the plan shows a Secret's value: %s", found)
			}
		}
		s.bearOut([]helm.Step{step})
		var after corev1.ConfigMap
		s.ok(s.helm.Kube.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, &after))
		s.want([]string{fmt.Sprint(after.Data)}, "map[added:a level:info removed:a version:2.0.0]")
	}
}

func testUnchanged(s *site) {
	plain := chartOf("1.0.0", note, `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-hook", annotations: {helm.sh/hook: pre-upgrade}}}`)
	plain.crds = crd("Same", "", "v1 size: {type: integer}")
	stale := source{version: "1.0.0", template: note, crds: crd("Stale", "", "v1 size: {type: integer}")}
	pinned := chartOf("1.0.0", deployment("app: a", ""))
	charts := map[string]source{"plain": plain, "stale": stale, "pinned": pinned}
	for name, c := range charts {
		s.install(name, c)
	}
	s.run("kubectl", "replace", "-f", s.file(crd("Stale", "", "v1")))
	s.addImage("app", "1")
	s.addImage("turned-off", "1")

	// Each change is a new release.
	for i, tt := range []struct {
		change   func()
		upgraded []string
	}{
		{func() {}, []string{"pinned", "stale"}},
		{func() { s.addImage("toolbox", "1") }, nil},
		{func() { s.platform.Images[1].Digest = digest.FromString("rebuilt") }, nil},
		{func() { s.platform.Images[0].Digest = digest.FromString("rebuilt") }, []string{"pinned"}},
	} {
		s.platform = &bundle.Release{Version: fmt.Sprintf("2.15.%d", i), Images: slices.Clone(s.platform.Images)}
		tt.change()
		for name, c := range charts {
			step, want := s.step(name, c), slices.Contains(tt.upgraded, name)
			step.Chart.Images = []string{"example.com/app:1", "example.com/turned-off:1"}
			changes, _ := s.forecast(helm.Hop{After: []helm.Step{step}})
			if result, err := s.apply(step); err != nil || result.Changed != want || strings.Contains(changes[0], "Upgrade") != want {
				s.Errorf("release %d: forecast %q, and got %+v, %v", i, changes[0], result, err)
			}
		}
	}
	s.want(strings.Fields(s.run("kubectl", "get", "secrets", "-l", "name=plain", "-o", "name")), "plain.v1")
}
