package helm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/release/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

var (
	first  = source{version: "1.0.0", template: note}
	second = source{version: "2.0.0", template: note}
	third  = source{version: "3.0.0", template: note}
)

func TestForecast(t *testing.T) {
	t.Parallel()
	box := sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1, APIServerArgs: []string{"--runtime-config=admissionregistration.k8s.io/v1beta1=true"}})
	for namespace, test := range map[string]func(*site){
		"changes": testChanges, "blockers": testBlockers, "no-mirror": testNoMirror, "no-permissions": testNoPermissions, "damage": testDamage,
		"values": testValues, "lookups": testLookups, "capabilities": testCapabilities, "images": testImages,
		"kube-version": testKubeVersion, "removed-apis": testRemovedAPIs,
		"own-names": testOwnNames, "images-of-values": testImagesOfValues,
		"immutable": testImmutable, "admission": testAdmission, "brought": testBrought, "webhooks": testWebhooks, "frozen": testFrozen,
		"crds": testCRDs, "written-crds": testWrittenCRDs, "stand-ins": testStandIns, "elsewhere": testElsewhere, "add-ons": testAddOns,
	} {
		t.Run(namespace, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, box, namespace))
		})
	}
}

// wantAll expects the same finding from each check of the charts.
func wantAll(pattern string) []string {
	var patterns []string
	for _, check := range []string{"HelmReleases", "ChartValues", "ChartImages", "ChartObjects", "ChartKubernetes", "RemovedAPIs"} {
		patterns = append(patterns, check+" "+pattern)
	}
	return patterns
}

func testChanges(s *site) {
	for name, c := range map[string]source{"old": first, "ahead": third, "flux": first, "excluded": first, "outdated": first} {
		s.install(name, c)
	}
	s.run("kubectl", "label", "configmap", "flux", "helm.toolkit.fluxcd.io/name=flux")
	s.run("kubectl", "create", "configmap", "argo")
	s.run("kubectl", "annotate", "configmap", "argo", "argocd.argoproj.io/tracking-id=argo")
	optional, excluded := s.step("optional", second), s.step("excluded", second)
	optional.Optional, excluded.Excluded = true, true
	hop := helm.Hop{
		Before: []helm.Step{s.removal("outdated"), s.removal("never"), s.removal("flux")},
		After:  []helm.Step{s.step("old", second), s.step("new", second), s.step("ahead", second), s.step("flux", second), s.step("argo", second), optional, excluded},
	}
	changes, found := s.forecast(hop, helm.Hop{Before: []helm.Step{s.removal("outdated")}, After: []helm.Step{s.step("old", second), s.step("new", third)}})
	s.want(found)
	s.want(changes,
		"outdated: Remove 1.0.0> ", "never: Keep > is not installed", "flux: Keep 1.0.0> is managed by Flux",
		"old: Upgrade 1.0.0>2.0.0", "new: Install >2.0.0", "ahead: Keep 3.0.0> is on chart 3.0.0, ahead of 2.0.0", "flux: Keep 1.0.0> is managed by Flux",
		"argo: Keep > is managed by Argo CD", "optional: Keep > is not installed", "excluded: Keep 1.0.0> is excluded",
		"outdated: Keep > is not installed", "old: Keep 2.0.0> ", "new: Upgrade 2.0.0>3.0.0")

	s.Log("The real steps do what was forecast, and leave nothing to do.")
	for i, step := range slices.Concat(hop.Before, hop.After[:6]) {
		result, err := s.apply(step)
		if err != nil || result.Changed == strings.Contains(changes[i], "Keep") || !strings.HasSuffix(changes[i], result.Left) {
			s.Errorf("forecast %q, but got %+v, %v", changes[i], result, err)
		}
	}
	changes, _ = s.forecast(helm.Hop{After: hop.After[:2]})
	s.want(changes, "old: Keep 2.0.0> ", "new: Keep 2.0.0> ")
}

func testBlockers(s *site) {
	for name, labels := range map[string]map[string]string{"stuck": nil, "ours": {"update.shturval.dev/revision": "2"}, "leaving": nil, "bystander": nil} {
		s.store(name, 1, common.StatusDeployed, source{version: "1.0.0"}, nil)
		s.store(name, 2, common.StatusPendingUpgrade, source{version: "1.0.1"}, labels)
	}
	s.store("unborn", 1, common.StatusPendingInstall, source{version: "1.0.0"}, nil)
	named := func(name string) source {
		return source{version: "2.0.0", template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"}
	}
	for _, name := range []string{"grows", "owner", "predecessor"} {
		s.install(name, first)
	}
	s.run("kubectl", "create", "configmap", "by-hand")
	fine := []helm.Step{s.removal("leaving"), s.removal("predecessor"), s.step("ours", second), s.step("successor", named("predecessor"))}
	failing := []helm.Step{s.step("stuck", second), s.step("unborn", second), s.step("by-hand", second), s.step("grows", named("by-hand")), s.step("rival", named("owner"))}

	_, found := s.forecast(helm.Hop{Before: fine, After: failing}, helm.Hop{After: []helm.Step{s.step("stuck", third), s.step("by-hand", third)}})
	s.want(found,
		"HelmReleases HelmReleasePending Helm release blockers/stuck: revision 2 is pending-upgrade...helm -n blockers rollback stuck",
		"HelmReleasePending Helm release blockers/unborn...helm -n blockers uninstall unborn",
		"HelmReleases ObjectNotManaged Helm release blockers/by-hand: ConfigMap blockers/by-hand exists, and Helm does not manage it; delete it",
		"blockers/grows: ConfigMap blockers/by-hand exists",
		"blockers/rival: ConfigMap blockers/owner exists, and belongs to Helm release blockers/owner")
	for i, step := range slices.Concat(fine, failing) {
		if _, err := s.apply(step); (err == nil) != (i < len(fine)) {
			s.Errorf("the real step on %s gave: %v", step.Service, err)
		}
	}
}

func testNoMirror(s *site) {
	s.store("stuck", 1, common.StatusPendingInstall, source{version: "1.0.0"}, nil)
	done, maybe := s.step("done", second), s.step("maybe", second)
	for _, step := range []helm.Step{done, maybe} {
		_, err := s.apply(step)
		s.ok(err)
	}
	later := *s.platform
	later.Version, maybe.Platform = "2.15.1", &later
	steps := []helm.Step{done, maybe, s.step("new", second), s.step("stuck", second)}
	for i := range steps {
		steps[i].Mirror = nil
	}
	changes, found := s.forecast(helm.Hop{After: steps}, helm.Hop{After: steps[2:3]})
	s.want(changes, "done: Keep 2.0.0> ", "maybe: Unknown 2.0.0>2.0.0 is upgraded only if", "new: Install >2.0.0", "stuck: Upgrade 1.0.0>2.0.0", "new: Keep 2.0.0> ")
	s.want(found, append(wantAll("CheckUnknown The charts: the mirror is out of reach"), "HelmReleasePending")...)
}

func testNoPermissions(s *site) {
	s.install("app", first)
	s.helm.Config = rest.CopyConfig(s.box.Config)
	s.helm.Config.Impersonate.UserName = "visitor"
	elsewhere := s.step("elsewhere", second)
	elsewhere.Name.Namespace = "default"
	changes, found := s.forecast(helm.Hop{After: []helm.Step{s.step("app", second), elsewhere}})
	s.want(changes, "app: Unknown >2.0.0", "elsewhere: Unknown >2.0.0")
	s.want(found, wantAll("Unread Helm's Secrets: ...forbidden")...)

	s.Log("With permissions in the release's namespace, only what lies outside it is unknown.")
	s.run("kubectl", "create", "role", "reader", "--verb=get,list", "--resource=secrets,configmaps")
	s.run("kubectl", "create", "rolebinding", "reader", "--role=reader", "--user=visitor")
	s.awaitPermission("visitor", "list", "secrets")
	curious := source{version: "2.0.0", template: `{{ $_ := lookup "v1" "Node" "" "" }}`}
	changes, found = s.forecast(helm.Hop{Kubernetes: "1.34.3", After: []helm.Step{s.step("app", curious)}})
	s.want(changes, "app: Upgrade 1.0.0>2.0.0")
	s.want(found, "ChartKubernetes Unread Helm's Secrets", "RemovedAPIs Unread Helm's Secrets", "HelmReleases Unread", "ChartImages Unread", "ChartObjects Unread", "RemovedAPIs Unread",
		"ChartValues Unread Helm release no-permissions/app: ...its chart looks up Node...forbidden", "HelmReleases Unread Helm's Secrets")

	s.Log("The right to read is none to a dry run.")
	_, found = s.forecast(helm.Hop{After: []helm.Step{s.step("app", source{version: "2.0.0", template: note})}})
	s.want(found, `ChartObjects Unread Helm release no-permissions/app: ...a dry run of ConfigMap no-permissions/app...User "visitor" cannot patch`, "HelmReleases Unread Helm's Secrets")

	s.Log("The updater does not wait for what yields only notes.")
	s.run("kubectl", "create", "clusterrole", "visitor", "--verb=get,list", "--resource=secrets,nodes")
	s.run("kubectl", "create", "clusterrolebinding", "visitor", "--clusterrole=visitor", "--user=visitor")
	s.awaitPermission("visitor", "list", "nodes")
	_, found = s.forecast(helm.Hop{})
	s.want(slices.DeleteFunc(found, func(line string) bool { return !strings.Contains(line, "add-ons") }), "HelmReleases CheckUnknown The cluster's add-ons: ...forbidden")
}

func testDamage(s *site) {
	damage := func(name, status string) {
		s.ok(s.helm.Kube.Create(s.Context(), &corev1.Secret{StringData: map[string]string{"release": "?"}, ObjectMeta: metav1.ObjectMeta{
			Namespace: s.namespace, Name: "sh.helm.release.v1." + name + ".v1", Labels: map[string]string{"owner": "helm", "name": name, "version": "1", "status": status},
		}}))
	}
	damage("long-ago", "superseded")
	s.store("long-ago", 2, common.StatusDeployed, source{version: "1.0.0"}, nil)
	damage("broken", "deployed")
	missing := s.step("missing", third)
	missing.Chart.Digest = digest.FromString("not in the mirror")
	changes, found := s.forecast(helm.Hop{After: []helm.Step{s.step("long-ago", second), s.step("broken", second), missing}})
	s.want(changes, "long-ago: Upgrade 1.0.0>2.0.0", "broken: Unknown >2.0.0", "missing: Install >3.0.0")
	s.want(found, append(wantAll("CheckUnknown Helm release damage/broken: its Secret...is damaged"), wantAll("CheckUnknown Chart app 3.0.0: ...missing")...)...)
}
