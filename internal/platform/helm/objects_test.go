package helm_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

const helm3 = "--server-side=false"

func chartOf(version string, objects ...string) source {
	return source{version: version, template: strings.Join(objects, "\n---\n")}
}

// deployment has pods that no node takes, and no image to pull.
func deployment(labels, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .Release.Name }}"}, spec: {selector: {matchLabels: {%[1]s}},
  template: {metadata: {labels: {%[1]s}}, spec: {schedulerName: none, containers: [{name: a, image: "example.com/app:1"}], %s}}}}`, labels, pod)
}

func job(annotations, container string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .Release.Name }}-job", annotations: {%s}},
  spec: {template: {spec: {schedulerName: none, restartPolicy: Never, containers: [{name: a, %s}]}}}}`, annotations, container)
}

func crd(kind, metadata string, versions ...string) string {
	for i, version := range versions {
		name, fields, _ := strings.Cut(version, " ")
		versions[i] = fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}", name, i == 0, fields)
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.com, %[3]s},
  spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss}, versions: [%[4]s]}}`, strings.ToLower(kind), kind, metadata, strings.Join(versions, ", "))
}

func (s *site) file(text string) string {
	name := filepath.Join(s.TempDir(), "objects.yaml")
	s.ok(os.WriteFile(name, []byte("---\n"+text), 0o600))
	return name
}

// await waits for admission to see what was applied.
func (s *site) await(refusal, object string) {
	s.Helper()
	name := s.file(object)
	s.ok(wait.PollUntilContextTimeout(s.Context(), 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		out, err := s.box.Run(ctx, "kubectl", "create", "--dry-run=server", "--namespace", s.namespace, "-f", name)
		return strings.Contains(fmt.Sprint(out, err), refusal), nil
	}))
}

// dryRuns returns the findings of the check ChartObjects.
func (s *site) dryRuns(hops ...helm.Hop) []string {
	_, found := s.forecast(hops...)
	return slices.DeleteFunc(found, func(line string) bool { return !strings.HasPrefix(line, "ChartObjects ") })
}

// bearOut takes the steps, and expects just those of some services to fail.
func (s *site) bearOut(steps []helm.Step, failing ...string) {
	s.Helper()
	for _, step := range steps {
		if _, err := s.apply(step); (err != nil) != slices.Contains(failing, step.Service) {
			s.Errorf("the real step on %s gave: %v", step.Service, err)
		}
	}
}

func testImmutable(s *site) {
	narrow, wide := deployment("app: a", ""), deployment("app: a, part: b", "")
	sealed := `{apiVersion: v1, kind: Secret, metadata: {name: sealed}, immutable: true, stringData: {a: "{{ .Chart.Version }}-opensesame"}}`
	typo := `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, dta: {a: b}}`
	for _, name := range []string{"grows", "hooked", "late", "returns"} {
		s.install(name, chartOf("1.0.0", narrow))
	}
	s.install("shrinks", chartOf("1.0.0", wide), helm3)
	s.install("same", chartOf("1.0.0", wide), helm3)
	s.install("sealed", chartOf("1.0.0", sealed))
	s.install("strict", first)
	s.install("lax", first, helm3)
	steps := []helm.Step{
		s.step("grows", chartOf("2.0.0", wide)), s.step("shrinks", chartOf("2.0.0", narrow)), s.step("same", chartOf("2.0.0", wide)),
		s.step("sealed", chartOf("2.0.0", sealed)), s.step("strict", chartOf("2.0.0", typo)), s.step("lax", chartOf("2.0.0", typo)),
		s.step("late", chartOf("2.0.0", narrow)), s.step("returns", second),
	}
	later := []helm.Step{s.step("late", chartOf("3.0.0", wide)), s.step("returns", chartOf("3.0.0", wide))}
	hooked := s.step("hooked", chartOf("2.0.0", wide, job("helm.sh/hook: pre-upgrade", `image: "example.com/app:1", args: [delete, deploy/hooked]`)))

	const versions = "jsonpath={..generation} {..data}"
	before := s.run("kubectl", "get", "deployments,jobs,configmaps", "-o", versions)
	found := s.dryRuns(helm.Hop{After: append(steps, hooked)}, helm.Hop{After: later})
	s.want(found,
		"ImmutableField Helm release immutable/grows: with chart app 2.0.0, the API server refuses Deployment immutable/grows: spec.selector: Invalid value: field is immutable; "+
			"...kubectl -n immutable delete deployment grows",
		"ImmutableField Helm release immutable/shrinks", "ImmutableField Helm release immutable/sealed: ...Secret immutable/sealed...as it is, or exclude",
		"ObjectRefused Helm release immutable/strict: ....dta: field not declared",
		"CheckUnknown Helm release immutable/hooked: ...a hook may delete it first", "ImmutableField Helm release immutable/late: with chart app 3.0.0")
	if after := s.run("kubectl", "get", "deployments,jobs,configmaps", "-o", versions); after != before || strings.Contains(fmt.Sprint(found), "opensesame") {
		s.Errorf("the forecast has changed %s to %s, or shows a secret: %s", before, after, found)
	}
	_, selector := s.helm.Forecast(s.Context(), []helm.Hop{{After: steps[:1]}})
	if check, _ := selector.Judge(v1.CheckChartObjects); check.Result != v1.CheckFailed {
		s.Errorf("the check is %+v", check)
	}
	s.bearOut(steps, "grows", "shrinks", "sealed", "strict")
	s.bearOut(later, "late")
}

func policy(name, namespace, resource, expression string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {validations: [{expression: %[4]q,
  messageExpression: "has(object.data) ? 'holds ' + object.data.a.substring(1) : 'no'"}], matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}},
  resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%[3]s]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`,
		name, namespace, resource, expression)
}

func testAdmission(s *site) {
	const (
		secret  = `{apiVersion: v1, kind: Secret, metadata: {name: banned}, stringData: {a: opensesame}}`
		account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: banned}}`
		claim   = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
		own     = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: "{{ .Release.Name }}"}}`
	)
	onHost := deployment("app: a", `hostNetwork: true, serviceAccountName: "{{ .Release.Name }}"`)
	s.install("untouched", chartOf("1.0.0", own, onHost))
	s.install("old-rules", chartOf("1.0.0", policy("old-rule", s.namespace, "serviceaccounts", "object.metadata.name != 'banned'")))
	s.run("kubectl", "apply", "-f", s.file(policy("house-rule", s.namespace, "secrets", "object.metadata.name != 'banned'")))
	s.run("kubectl", "create", "quota", "disks", "--hard=persistentvolumeclaims=0")
	s.run("kubectl", "label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=baseline")
	s.await("house-rule", secret)
	s.await("old-rule", account)
	s.await("exceeded quota", claim)
	s.await("PodSecurity", `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostNetwork: true, containers: [{name: a, image: a}]}}`)
	windows := strings.Replace(deployment("app: a", "hostNetwork: true, nodeSelector: {kubernetes.io/os: windows}"), "Deployment", "DaemonSet", 1)

	found := s.dryRuns(helm.Hop{Before: []helm.Step{s.removal("old-rules")}, After: []helm.Step{
		s.step("secret", chartOf("2.0.0", secret, claim)), s.step("on-host", chartOf("2.0.0", own, onHost)), s.step("untouched", chartOf("2.0.0", own, onHost)),
		s.step("windows", chartOf("2.0.0", windows)), s.step("nameless", chartOf("2.0.0", deployment("app: a", "serviceAccountName: nobody"))),
		s.step("freed", chartOf("2.0.0", account)),
	}})
	s.want(found,
		"ObjectRefused Helm release admission/secret: ...Secret admission/banned: ValidatingAdmissionPolicy 'house-rule' with binding 'house-rule' denied request; make an exception",
		"ObjectRefused Helm release admission/secret: ...PersistentVolumeClaim admission/data: exceeded quota: disks...raise the quota",
		`PodsRefused Helm release admission/on-host: ...the pods of Deployment admission/on-host: violates PodSecurity "baseline:latest"...hostNetwork`,
		`PodsRefused Helm release admission/nameless: ..."nobody" not found; create it`,
		"CheckUnknown Helm release admission/freed: ...the update changes that policy")
}

// testStandIns has pods that comply, and that can be tried only without their ServiceAccount or their class.
func testStandIns(s *site) {
	const (
		account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: "{{ .Release.Name }}", annotations: {helm.sh/hook: pre-install}}}`
		class   = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: stand-ins}, value: 1}`
	)
	s.run("kubectl", "create", "serviceaccount", "present")
	s.run("kubectl", "apply", "-f", s.file(policy("named-pods", s.namespace, "pods", "object.spec.serviceAccountName != 'default' && has(object.spec.priorityClassName)")))
	s.await("named-pods", `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}`)
	hook := strings.Replace(job("helm.sh/hook: pre-install", `image: "example.com/app:1"`), "restartPolicy", `serviceAccountName: hooked, priorityClassName: system-node-critical, restartPolicy`, 1)
	s.want(s.dryRuns(helm.Hop{After: []helm.Step{
		s.step("hooked", chartOf("2.0.0", account, hook)),
		s.step("classed", chartOf("2.0.0", class, deployment("app: a", "serviceAccountName: present, priorityClassName: stand-ins"))),
		s.step("plain", chartOf("2.0.0", deployment("app: a", ""))),
	}}),
		"CheckUnknown Helm release stand-ins/hooked: ...named-pods...tried without", "CheckUnknown Helm release stand-ins/classed: ...named-pods...tried without",
		"PodsRefused Helm release stand-ins/plain: ...named-pods")
}

// testBrought has steps that today's cluster refuses, and that the route makes possible.
func testBrought(s *site) {
	const (
		port  = `{apiVersion: v1, kind: Service, metadata: {name: "{{ .Release.Name }}"}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}`
		class = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: brought}, value: 1}`
		hook  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, immutable: true, data: {a: "{{ .Chart.Version }}"}}`
	)
	s.install("operator", source{version: "1.0.0", template: note, crds: crd("Cog", "", "v1")})
	s.install("hook", chartOf("1.0.0", hook), helm3)
	s.install("leaving", chartOf("1.0.0", fmt.Sprintf(port, 30071)))
	s.install("staying", chartOf("1.0.0", fmt.Sprintf(port, 30072)))
	operator := chartOf("2.0.0", class)
	operator.crds = crd("Cog", "", "v1 teeth: {type: integer}") + "\n---\n" + crd("Belt", "", "v1")
	fresh, faulty := s.step("fresh", second), s.step("faulty", chartOf("2.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: No_Name}}`))
	fresh.Name.Namespace, faulty.Name.Namespace = "brought-new", "brought-faulty"
	steps := []helm.Step{
		s.removal("leaving"), s.step("operator", operator), s.step("hook", chartOf("2.0.0", hook)), s.step("staying", chartOf("2.0.0", fmt.Sprintf(port, 30072))),
		s.step("user", chartOf("2.0.0", deployment("app: a", "priorityClassName: brought"),
			`{apiVersion: v1, kind: List, items: [{apiVersion: example.com/v1, kind: Cog, metadata: {name: a}, teeth: 3}, {apiVersion: example.com/v1, kind: Belt, metadata: {name: a}}]}`)),
		s.step("heir", chartOf("2.0.0", fmt.Sprintf(port, 30071))), s.step("stranger", chartOf("2.0.0", `{apiVersion: example.org/v1, kind: Nut, metadata: {name: a}}`)),
	}
	s.want(s.dryRuns(helm.Hop{Before: steps[:1], After: steps[1:]}),
		"NotTried Helm release brought/user: ...Belt...Cog...the update brings their API", "CheckUnknown Helm release brought/heir: ...already allocated",
		"ObjectRefused Helm release brought/stranger: ...does not serve Nut in example.org/v1; install its CRD")
	_, found := s.helm.Forecast(s.Context(), []helm.Hop{{After: []helm.Step{fresh, faulty}}})
	s.want(slices.DeleteFunc(lines(found), func(line string) bool { return !strings.HasPrefix(line, "ChartObjects") }),
		"NotTried Helm release brought-new/fresh: ...brings Namespace brought-new", "ObjectRefused Helm release brought-faulty/faulty: ...metadata.name: Invalid value")
	s.bearOut(append(steps, fresh, faulty), "stranger", "faulty")

	s.Log("What a hook or an operator does cannot be seen, and so does not block.")
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "{{ .Release.Name }}"},
  rules: [{apiGroups: [apiextensions.k8s.io, example.com], resources: [customresourcedefinitions, cogs], verbs: ["*"]}]}`
	newer := s.step("newer", chartOf("2.0.0", `{apiVersion: example.com/v1, kind: Cog, metadata: {name: b}, pitch: 3}`))
	away := `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: made-by-hook}}`
	maker := job("helm.sh/hook: pre-install", `image: "example.com/app:1", args: [create, namespace, made-by-hook]`)
	s.want(s.dryRuns(helm.Hop{After: []helm.Step{newer, s.step("away", chartOf("2.0.0", away))}}), "ObjectRefused...pitch", "ObjectRefused...made-by-hook...create it")
	s.want(s.dryRuns(helm.Hop{After: []helm.Step{s.step("definer", chartOf("2.0.0", role)), newer, s.step("away", chartOf("2.0.0", away, maker))}}),
		"CheckUnknown...pitch...may change its CRD first", "CheckUnknown...made-by-hook...a hook may create it first")

	future := []helm.Step{s.step("future", chartOf("2.0.0", deployment("app: a", "hostnameOverride: a")))}
	s.want(s.dryRuns(helm.Hop{Before: future, Kubernetes: "1.34.3"}), "ObjectRefused...hostnameOverride")
	s.want(s.dryRuns(helm.Hop{Kubernetes: "1.34.3", After: future}), "CheckUnknown...hostnameOverride...Kubernetes 1.34.3 may take it")
}

func testWebhooks(s *site) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "not today"}}
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	s.Cleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	webhook := func(name, where string) string {
		return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{name: %[1]s.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: %[2]s, %[3]s}, objectSelector: {matchLabels: {judge: %[1]s}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}`, name, ca, where)
	}
	judged := func(name, by string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {judge: %s}}}`, name, by)
	}
	here := fmt.Sprintf("url: %q", server.URL)
	s.install("own", chartOf("1.0.0", webhook("own", here)))
	s.run("kubectl", "apply", "-f", s.file(webhook("foreign", here)+"\n---\n"+webhook("dead", "service: {namespace: webhooks, name: gone}")))
	for _, name := range []string{"own", "foreign", "dead"} {
		s.await(name+".example.com", judged("a", name))
	}
	s.want(s.dryRuns(helm.Hop{After: []helm.Step{
		s.step("own", chartOf("2.0.0", webhook("own", here), judged("a", "own"))),
		s.step("denied", chartOf("2.0.0", judged("b", "foreign"), judged("c", "foreign"))), s.step("unheard", chartOf("2.0.0", judged("d", "dead"))),
	}}),
		"CheckUnknown Helm release webhooks/own: ...the update replaces that webhook",
		`ObjectRefused Helm release webhooks/denied: ...ConfigMap webhooks/b...ConfigMap webhooks/c: admission webhook "foreign.example.com" denied the request: not today`,
		"ObjectRefused Helm release webhooks/unheard: ...failed calling webhook...bring the webhook back")
}

func testFrozen(s *site) {
	s.addImage("app", "1")
	s.addImage("app", "2")
	frozen := []string{
		job("", `image: "example.com/app:1", env: [{name: IMAGE, value: "example.com/app:1"}]`),
		`{apiVersion: v1, kind: Pod, metadata: {name: "{{ .Release.Name }}"}, spec: {schedulerName: none, containers: [{name: a, image: "example.com/app:1", env: [{name: IMAGE, value: "example.com/app:1"}]}]}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, immutable: true, data: {image: "example.com/app:2"}}`,
		deployment("app: a", ""),
	}
	s.await("created", `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}`)
	s.install("adopted", chartOf("1.0.0", frozen...))
	s.install("ancient", chartOf("1.0.0", frozen...), helm3)
	s.install("newer", chartOf("1.0.0", job("", `image: "example.com/app:1"`)))
	s.install("other", chartOf("1.0.0", job("", `image: "example.com/app:1", args: [up]`)))
	s.bearOut([]helm.Step{s.step("ours", chartOf("1.0.0", frozen...))})
	s.platform.Images[0].Digest = s.platform.Images[1].Digest
	steps := []helm.Step{
		s.step("adopted", chartOf("2.0.0", frozen...)), s.step("ancient", chartOf("2.0.0", frozen...)), s.step("ours", chartOf("2.0.0", frozen...)),
		s.step("newer", chartOf("2.0.0", job("", `image: "example.com/app:2"`))), s.step("other", chartOf("2.0.0", job("", `image: "example.com/app:1", args: [opensesame]`))),
	}
	s.want(s.dryRuns(helm.Hop{After: steps}),
		"JobKept Job frozen/newer-job", "ImmutableField Helm release frozen/other: ...Job frozen/other-job: spec.template: Invalid value: field is immutable; ...delete job other-job")
	s.bearOut(steps, "other")
	s.want(strings.Fields(s.run("kubectl", "get", "deployment/adopted", "job/adopted-job", "-o", "jsonpath={..containers[0].image}")), s.box.Mirror+"/app:1@sha256:", "example.com/app:1")
}

func testCRDs(s *site) {
	const field = "v1 size: {type: integer}"
	withCRDs := func(version string, crds ...string) source {
		return source{version: version, template: note, crds: strings.Join(crds, "\n---\n")}
	}
	marked := func(version string) string { return "annotations: {example.com/version: " + version + "}" }
	s.install("app", withCRDs("1.0.0", crd("Axle", marked("1.0.0"), "v1")))
	s.install("ancient", withCRDs("1.0.0", crd("Bolt", "", "v1")), helm3)
	s.install("keeper", chartOf("1.0.0", crd("Claimed", "", "v1")))
	s.install("leaving", chartOf("1.0.0", crd("Orphan", "", "v1")))
	s.run("kubectl", "apply", "-f", s.file(strings.Join([]string{crd("Applied", "", "v1"), crd("Marked", marked("3.0.0"), "v1"), crd("Wider", "", "v1", "v2alpha1"), crd("Stored", "", "v1beta1")}, "\n---\n")))
	s.run("kubectl", "apply", "--server-side", "-f", s.file(crd("Served", "", "v1")))
	s.run("kubectl", "apply", "--server-side", "--field-manager=some-operator", "-f", s.file(crd("Tended", "", "v1")))
	all := []string{crd("Axle", marked("2.0.0"), field), crd("Marked", marked("2.0.0"), field)}
	for _, kind := range []string{"Bolt", "Claimed", "Orphan", "Applied", "Wider", "Served", "Tended"} {
		all = append(all, crd(kind, "", field))
	}
	steps := []helm.Step{s.removal("leaving"), s.step("app", withCRDs("2.0.0", all...)), s.step("ancient", withCRDs("2.0.0", crd("Stored", "", field)))}
	s.want(s.dryRuns(helm.Hop{Before: steps[:1], After: steps[1:]}),
		"DataKept CustomResourceDefinition orphans.example.com: stays, although its release is removed",
		"CRDLeftAlone CustomResourceDefinition markeds.example.com: is newer than the chart's (example.com/version 3.0.0, not 2.0.0)",
		"claimeds.example.com: belongs to Helm release crds/keeper", "widers.example.com: ...it serves v2alpha1", "tendeds.example.com: is managed by some-operator",
		"StoredVersionDropped Helm release crds/ancient: ...storeds.example.com...migrate its objects from v1beta1")
	s.bearOut(steps[:1])
	result, err := s.apply(steps[1])
	s.ok(err)
	s.want(result.Notes, "CRD markeds.example.com is left, as it is newer", "CRD claimeds", "CRD widers", "CRD tendeds")
	s.bearOut(steps[2:], "ancient")
	updated := s.run("kubectl", "get", "crds", "-o", `jsonpath={range .items[?(@.spec.versions[0].schema.openAPIV3Schema.properties.size)]}{.spec.names.kind} {end}`)
	s.want(strings.Fields(updated), "Applied", "Axle", "Bolt", "Orphan", "Served")
}

// testWrittenCRDs has CRDs that Helm has not written, and custom resources that get a new field.
func testWrittenCRDs(s *site) {
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: registrar},
  rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create, update]}]}`
	var steps []helm.Step
	for _, one := range []struct{ kind, manager, besides, flag, field string }{
		{"Own", "operator", role, helm3, "girth"}, {"Manual", "kubectl", note, helm3, "girth"},
		{"Lax", "stranger", note, helm3, "girth"}, {"Strict", "stranger", note, "--server-side=true", "girth"}, {"Typo", "stranger", note, helm3, "grith"},
	} {
		name := strings.ToLower(one.kind)
		s.run("kubectl", "apply", "--server-side", "--field-manager="+one.manager, "-f", s.file(crd(one.kind, "", "v1")))
		s.run("kubectl", "wait", "--for=condition=Established", "crd/"+name+"s.example.com")
		resource := "{apiVersion: example.com/v1, kind: " + one.kind + ", metadata: {name: a}, %s}"
		s.install(name, chartOf("1.0.0", one.besides, fmt.Sprintf(resource, "")), one.flag)
		next := chartOf("2.0.0", one.besides, fmt.Sprintf(resource, one.field+": 3"))
		next.crds = crd(one.kind, "", "v1 girth: {type: integer}")
		steps = append(steps, s.step(name, next))
	}
	s.want(s.dryRuns(helm.Hop{After: steps[2:]}),
		"CRDLeftAlone...laxs.example.com: is managed by stranger...it lacks fields of the chart's, such as .girth", "CRDLeftAlone...stricts", "CRDLeftAlone...typos",
		"ObjectRefused Helm release written-crds/lax: ...girth...apply the chart's CRD yourself", "ObjectRefused Helm release written-crds/strict: ...girth...apply the chart's CRD yourself")
	s.want(s.dryRuns(helm.Hop{After: steps[:2]}))
	s.bearOut(steps[:2])
	s.want(strings.Fields(s.run("kubectl", "get", "owns.example.com/a", "manuals.example.com/a", "-o", "jsonpath={.items[*].girth}")), "3", "3")
}

func testElsewhere(s *site) {
	named := func(name, version string) source { return source{name: name, version: version, template: note} }
	s.install("our-gateway", named("gateway", "1.0.0"))
	s.install("first-queue", named("queue", "1.0.0"))
	s.install("shop", named("shop", "1.0.0"))
	s.install("disks", source{name: "disks", version: "1.0.0", template: "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: disks}\nprovisioner: example.com/disks"})
	steps := []helm.Step{s.step("gateway", named("gateway", "2.0.0")), s.step("first-queue", named("queue", "2.0.0")), s.step("second-queue", named("queue", "2.0.0"))}
	for i := range steps {
		steps[i].Single = &helm.Single{Besides: []helm.Name{steps[0].Name, steps[1].Name, steps[2].Name}}
	}
	changes, found := s.forecast(helm.Hop{After: steps})
	s.want(changes, "gateway: Keep > is not installed, as its chart is there as Helm release elsewhere/our-gateway", "first-queue: Upgrade", "second-queue: Install")
	s.want(found, "InstalledElsewhere Helm release elsewhere/our-gateway: ...{name: gateway, releaseName: our-gateway, namespace: elsewhere}")
	s.want(s.uncovered(" elsewhere/", helm.Hop{After: steps}), "HelmReleases NotCovered Helm release elsewhere/disks: ...chart disks 1.0.0")
	s.bearOut(steps)
	s.want(strings.Fields(s.run("helm", "list", "-q")), "disks", "first-queue", "our-gateway", "second-queue", "shop")

	s.Log("An application in another namespace is no stand-in for what other services need, but an add-on is.")
	needed := []helm.Step{s.step("store", named("shop", "2.0.0")), s.step("volumes", named("disks", "2.0.0"))}
	for i := range needed {
		needed[i].Name.Namespace, needed[i].Single = "elsewhere-new", &helm.Single{Needed: true}
	}
	changes, _ = s.forecast(helm.Hop{After: needed})
	s.want(changes, "store: Install", "volumes: Keep...elsewhere/disks")

	steps[0].Single = nil
	if result, err := s.apply(steps[0]); err != nil || !result.Changed {
		s.Errorf("a second copy that was asked for gave %+v, %v", result, err)
	}
}

func testAddOns(s *site) {
	workload := func(kind, name, metadata, pod string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %[1]s, metadata: {name: %[2]s, %[3]s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {schedulerName: none, containers: [{name: a, image: "example.com/%[2]s:1"}], %[4]s}}}}`, kind, name, metadata, pod)
	}
	operator := chartOf("1.0.0", `{apiVersion: example.com/v1, kind: Network, metadata: {name: a}}`)
	operator.crds = crd("Network", "", "v1")
	s.install("operator", operator)
	owner := "ownerReferences: [{apiVersion: example.com/v1, kind: Network, name: a, uid: " + s.run("kubectl", "get", "networks.example.com/a", "-o", "jsonpath={.metadata.uid}") + "}]"
	s.run("kubectl", "create", "clusterrolebinding", "add-ons", "--clusterrole=view", "--serviceaccount=add-ons:watcher")
	s.run("kubectl", "apply", "-f", s.file(strings.Join([]string{
		workload("DaemonSet", "cni", "", "hostNetwork: true"), workload("DaemonSet", "operand", owner, "hostNetwork: true"), workload("DaemonSet", "cache", "", ""),
		workload("Deployment", "controller", "", "serviceAccountName: watcher"), workload("Deployment", "shop", "", ""),
	}, "\n---\n")))
	_, err := s.box.Run(s.Context(), "kubectl", "apply", "-f", s.file(workload("Deployment", "coredns", "namespace: kube-system", "")+"\n---\n"+
		`{apiVersion: v1, kind: Pod, metadata: {name: vip-control-plane-1, namespace: kube-system, annotations: {kubernetes.io/config.mirror: a}},
  spec: {nodeName: control-plane-1, containers: [{name: a, image: "example.com/vip:1"}]}}`))
	s.ok(err)
	hop := helm.Hop{After: []helm.Step{s.step("operator", second)}}
	s.want(s.uncovered(" add-ons/", hop), "DaemonSet add-ons/cni: no Helm release has installed it, so it stays on example.com/cni:1", "Deployment add-ons/controller")
	s.want(s.uncovered(" kube-system/", hop), "Pod kube-system/vip: it is a static pod")
}
