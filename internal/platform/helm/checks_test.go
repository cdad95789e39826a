package helm_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

func problems(findings []string) []string {
	return slices.DeleteFunc(slices.Clone(findings), func(line string) bool { return strings.Contains(line, " CheckUnknown ") })
}

func testValues(s *site) {
	s.install("typed", first, "--set", `replicas=two,password=it's "hunter2",b=1,a=1,c=1`)
	s.install("told", first, "--set", "token=opensesame")
	s.install("fine", source{version: "1.0.0", template: note, values: "theme: light"}, "--set", "mine=kept,stamp=old")
	typed := source{version: "2.0.0", template: note,
		schema: `{"additionalProperties": false, "properties": {"replicas": {"type": "integer"}, "password": {"pattern": "^[0-9]+$"}}}`}
	fine := s.step("fine", source{version: "2.0.0", values: "theme: dark",
		template: `{{ if ne (cat .Values.theme .Values.mine .Values.stamp .Release.Revision .Release.IsUpgrade) "dark kept new 2 true" }}{{ fail "wrong" }}{{ end }}`})
	fine.Values = map[string]string{"stamp": "new"}
	steps := []helm.Step{fine, s.step("typed", typed), s.step("told", source{version: "2.0.0", template: `{{ fail (cat "bad token" .Values.token) }}`})}
	typed.version = "3.0.0"

	_, found := s.forecast(helm.Hop{After: steps}, helm.Hop{After: []helm.Step{s.step("typed", typed)}})
	s.want(problems(found),
		"ChartValues ChartDoesNotRender Helm release values/typed: chart app 2.0.0 does not render for Kubernetes 1.33.4: "+
			"...properties 'a', 'b', 'c' not allowed - at '/password': '***' does not match pattern...'/replicas': got string, want integer; ...helm -n values get values typed",
		"values/told: ...bad token ***;")
	if !slices.ContainsFunc(found, func(line string) bool {
		return strings.HasPrefix(line, "ChartImages CheckUnknown Helm release values/told")
	}) {
		s.Errorf("the images of a chart that does not render passed: %q", found)
	}
	for i, step := range steps {
		if _, err := s.apply(step); (err == nil) != (i == 0) || strings.Contains(fmt.Sprint(err), "hunter2") || strings.Contains(fmt.Sprint(err), "opensesame") {
			s.Errorf("the real step on %s gave: %v", step.Service, err)
		}
	}

	// What the API server refuses, it quotes. Helm logs that too.
	var log strings.Builder
	s.helm.Log = slog.NewJSONHandler(&log, nil)
	_, err := s.apply(s.step("told", source{version: "2.1.0", template: `{apiVersion: v1, kind: ConfigMap, metadata: {name: told, labels: {a: "{{ .Values.token }}!"}}}`}))
	if said := fmt.Sprint(err, &log); !strings.Contains(said, `Invalid value: "***!"`) || strings.Contains(said, "opensesame") {
		s.Errorf("got the error and the log: %s", said)
	}

	log.Reset()
	s.install("leaving", source{version: "1.0.0", template: note + `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: farewell, annotations: {helm.sh/hook: pre-delete}, labels: {a: "{{ .Values.token }}!"}}}`}, "--set", "token=opensesame")
	if _, err := s.apply(s.removal("leaving")); err != nil || !strings.Contains(log.String(), "***!") || strings.Contains(log.String(), "opensesame") {
		s.Errorf("the removal gave %v, and the log: %s", err, &log)
	}

	// The YAML parser quotes a key that is no text.
	s.store("torn", 1, common.StatusDeployed, source{version: "1.0.0", template: `{kind: Secret, stringData: {[opensesame]: a}}`}, nil)
	for _, step := range []helm.Step{s.removal("torn"), s.step("torn", source{version: "2.0.0", template: note})} {
		if _, err := s.apply(step); fmt.Sprint(err) != "the manifest of revision 1 is damaged" {
			s.Errorf("a damaged manifest gave: %v", err)
		}
	}
}

func testLookups(s *site) {
	const keeper = `{{ $password := "generated" }}{{ if .Release.IsUpgrade }}
{{ $password = (lookup "v1" "Secret" .Release.Namespace .Release.Name).data.password | required "the password is lost" | b64dec }}
{{ if not (lookup "v1" "Secret" .Release.Namespace "").items }}{{ fail "no list" }}{{ end }}{{ end }}
{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}"}, stringData: {password: "{{ $password }}"}}`
	version := func(v string) source { return source{version: v, template: keeper} }
	s.install("kept", version("1.0.0"))
	s.install("lost", version("1.0.0"))
	s.run("kubectl", "delete", "secret", "lost")
	_, found := s.forecast(
		helm.Hop{After: []helm.Step{s.step("kept", version("2.0.0")), s.step("lost", version("2.0.0")), s.step("new", version("2.0.0"))}},
		helm.Hop{After: []helm.Step{s.step("kept", version("3.0.0")), s.step("new", version("3.0.0"))}})
	s.want(problems(found), "ChartDoesNotRender Helm release lookups/lost")
}

func testCapabilities(s *site) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gears.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Gear, plural: gears}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	needs := func(api string) source {
		return source{version: "2.0.0", template: fmt.Sprintf(`{{ if not (.Capabilities.APIVersions.Has %[1]q) }}{{ fail (cat .Capabilities.KubeVersion.Version "lacks" %[1]q) }}{{ end }}`, api)}
	}
	const gear, beta, stable = "example.com/v1/Gear", "admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy", "resource.k8s.io/v1"
	operator := needs(gear)
	operator.crds = crd
	s.platform.Services = []bundle.Service{{Name: "user", DependsOn: []string{"operator"}}}
	hop := helm.Hop{
		Before:     []helm.Step{s.step("early-gear", needs(gear)), s.step("early-beta", needs(beta)), s.step("early-stable", needs(stable))},
		Kubernetes: "1.34.3",
		After:      []helm.Step{s.step("user", needs(gear)), s.step("operator", operator), s.step("late-beta", needs(beta)), s.step("late-stable", needs(stable))},
	}
	_, found := s.forecast(hop)
	s.want(problems(found), "early-gear: ...v1.33.4 lacks", "early-stable: ...v1.33.4 lacks", "late-beta: ...v1.34.3 lacks")
	for _, step := range []helm.Step{hop.After[1], hop.After[0]} {
		_, err := s.apply(step)
		s.ok(err)
	}
}

func testImages(s *site) {
	pods := func(hook string, images ...string) string {
		var text string
		for _, image := range images {
			text += fmt.Sprintf("\n---\n{apiVersion: v1, kind: PodTemplate, metadata: {name: p%d%s, annotations: {%s}}, template: {spec: {containers: [{name: a, image: %q}]}}}",
				len(text), strings.TrimPrefix(hook, "helm.sh/hook: "), hook, image)
		}
		return text
	}
	held := s.addImage("app", "2")
	s.install("app", source{version: "1.0.0", template: pods("", "example.com/app:1", "example.com/sidecar:1")})
	template := pods("", held.Ref, s.box.Mirror+"/app:2", s.mirror.Reference(held.Artifact), "example.com/sidecar:1", "example.com/exporter:2") +
		pods("helm.sh/hook: pre-upgrade", "migrate:2") + pods("helm.sh/hook: test", "example.com/test:2") + pods("helm.sh/hook: pre-install", "example.com/setup:2")
	_, found := s.forecast(
		helm.Hop{After: []helm.Step{s.step("app", source{version: "2.0.0", template: template})}},
		helm.Hop{After: []helm.Step{s.step("app", source{version: "3.0.0", template: template})}})
	s.want(found,
		"ChartImages ImageNotInRelease Helm release images/app: ...docker.io/library/migrate:2, which release 2.15.0 lacks",
		"ImageNotInRelease...example.com/exporter:2")
}

func testKubeVersion(s *site) {
	within := func(version, kubernetes string) source { return source{version: version, kubeVersion: kubernetes} }
	for name, kubernetes := range map[string]string{"stays": "<1.35.0-0", "replaced": "<1.34.0-0", "removed": "<1.34.0-0", "long-out": "<1.30.0-0"} {
		s.store(name, 1, common.StatusDeployed, within("1.0.0", kubernetes), nil)
	}
	_, found := s.forecast(helm.Hop{
		Before:     []helm.Step{s.removal("removed"), s.step("too-early", within("2.0.0", ">=1.34.0-0")), s.step("overtaken", within("2.0.0", "<1.34.0-0"))},
		Kubernetes: "1.34.3",
		After:      []helm.Step{s.step("replaced", within("2.0.0", ">=1.34.0-0")), s.step("too-late", within("2.0.0", "~1.33.0"))},
	}, helm.Hop{Kubernetes: "1.35.0"})
	s.want(found,
		"ChartKubernetes KubernetesUnsupported Helm release kube-version/too-early: chart app 2.0.0 requires Kubernetes >=1.34.0-0, and will meet 1.33.4",
		"too-late: ...will meet 1.34.3", "overtaken: ...will meet 1.34.3; choose a platform version", "stays: ...will meet 1.35.0; upgrade it")
}

func testRemovedAPIs(s *site) {
	const policy = "{apiVersion: admissionregistration.k8s.io/v1beta1, kind: ValidatingAdmissionPolicy, metadata: {name: guard}}"
	for _, name := range []string{"bystander", "cleaned", "cleaned-late", "removed"} {
		s.store(name, 1, common.StatusDeployed, source{version: "1.0.0", template: policy}, nil)
	}
	for _, name := range []string{"ancient", "ancient-bystander"} {
		s.store(name, 1, common.StatusDeployed, source{version: "1.0.0", template: "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}"}, nil)
	}
	dirty := source{version: "2.0.0", template: policy + `{{ $_ := lookup "admissionregistration.k8s.io/v1beta1" "ValidatingAdmissionPolicy" "" "" }}`}
	hop := helm.Hop{
		Before:     []helm.Step{s.removal("removed"), s.step("cleaned", second), s.step("ancient", second), s.step("dirty", dirty)},
		Kubernetes: "1.34.3",
		After:      []helm.Step{s.step("cleaned-late", second), s.step("dirty-late", source{version: "2.0.0", template: policy})},
	}
	_, found := s.forecast(hop, helm.Hop{Kubernetes: "1.35.0"})
	s.want(found,
		"RemovedAPIs RemovedAPIInManifest Helm release removed-apis/ancient: its stored manifest has PodSecurityPolicy old in policy/v1beta1...1.25...mapkubeapis",
		"ChartObjects NotTried Helm release removed-apis/dirty: ...ValidatingAdmissionPolicy...due for removal",
		"/bystander: its stored manifest has ValidatingAdmissionPolicy guard in admissionregistration.k8s.io/v1beta1, which Kubernetes 1.34 no longer serves",
		"/cleaned-late: its stored manifest", "/dirty: chart app 2.0.0 renders ValidatingAdmissionPolicy guard", "/dirty-late: chart app 2.0.0 renders")
	if _, err := s.apply(hop.Before[2]); err == nil {
		s.Error("Helm upgraded a manifest that names a removed API")
	}

	s.Log("Neither Kubernetes' controllers, nor the forecast, nor the deletion of an old object counts as a client.")
	s.run("kubectl", "get", "endpoints")
	const stable = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: guard}, spec: {validations: [{expression: "true"}],
  matchConstraints: {resourceRules: [{apiGroups: [example.org], apiVersions: [v1], operations: [CREATE], resources: [things]}]}}}`
	for _, step := range []helm.Step{s.removal("to-remove"), s.step("to-upgrade", second)} {
		s.install(step.Service, source{version: "1.0.0", template: stable})
		s.store(step.Service, 2, common.StatusDeployed, source{version: "1.0.1", template: policy}, nil)
		_, err := s.apply(step)
		s.ok(err)
		if left := s.run("kubectl", "get", "validatingadmissionpolicy", "guard", "--ignore-not-found", "-o", "name"); left != "" {
			s.Errorf("the step on %s left %s", step.Service, left)
		}
	}
	s.want(lines(removedapi.InUse(s.Context(), s.box.Config, "1.100.0")))

	_, err := s.box.Client.AdmissionregistrationV1beta1().ValidatingAdmissionPolicies().List(s.Context(), metav1.ListOptions{})
	s.ok(err)
	s.want(lines(removedapi.InUse(s.Context(), s.box.Config, "1.33.9")))
	s.want(lines(removedapi.InUse(s.Context(), s.box.Config, "1.34.3")),
		"RemovedAPIs RemovedAPIInUse API admissionregistration.k8s.io/v1beta1 validatingadmissionpolicies: ...Kubernetes 1.34 removes it")
	visitor := rest.CopyConfig(s.box.Config)
	visitor.Impersonate.UserName = "visitor"
	s.want(lines(removedapi.InUse(s.Context(), visitor, "1.34.3")), "RemovedAPIs Unread The API server's metrics: ...forbidden")
}
