package scenario

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

const (
	exporter = `{{ if .Values.exporter }}{apiVersion: v1, kind: Pod, metadata: {name: exporter}, spec: {containers: [{name: a, image: "example.com/exporter:2"}]}}{{ end }}`
	stricter = `{{ if .Values.legacyMode }}{{ fail "legacyMode is gone" }}{{ end }}`
	// Kubernetes 1.34 removes this API.
	betaPolicy = `{apiVersion: admissionregistration.k8s.io/v1beta1, kind: ValidatingAdmissionPolicy, metadata: {name: guard}, spec: {validations: [{expression: "true"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates]}]}}}`
)

func (c cluster) plan(arguments string) preflight.Plan {
	c.t.Helper()
	out, err := c.Run(c.t.Context(), "sh", "-ec", "stm update plan -o json "+arguments)
	var plan preflight.Plan
	if decodeErr := json.Unmarshal([]byte(out), &plan); decodeErr != nil || (err != nil) != plan.Blocked {
		c.t.Fatalf("the plan ended with %v, and printed: %s", err, out)
	}
	return plan
}

func checksThatAre(result v1.CheckResult, checks []v1.Check) string {
	return strings.Join(report.ChecksThatAre(result, checks), " ")
}

// problems gives each problem as REASON OBJECT.
func (c cluster) problems(checks []v1.Check) string {
	var lines []string
	for _, check := range checks {
		for _, p := range check.Problems {
			if p.Reason == v1.ReasonCheckUnknown {
				continue
			}
			if lines = append(lines, p.Reason+" "+p.Object); p.Message == "" || p.Remedy == "" {
				c.t.Errorf("%+v lacks its cause or its remedy", p)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func TestOnePlanReportsEveryProblem(t *testing.T) {
	c := start(t, sandbox.Options{
		Workers: 3, Mirror: testregistry.Options{Username: "ops", Password: "s3cret-pass"},
		APIServerArgs: []string{"--runtime-config=admissionregistration.k8s.io/v1beta1=true"},
	})
	c.publish(samples.Release{
		Version: "2.15.0",
		Files:   map[string]string{"charts/web/templates/exporter.yaml": exporter, "charts/node-config/templates/strict.yaml": stricter},
		VersionsYAML: versionMap(6, `{version: 2.16.0, kubernetes: 1.35.0, from: "2.15.0"}`, `{version: 2.17.0, kubernetes: 1.36.0, from: "2.16.0"}`,
			`{version: 2.18.0, kubernetes: 1.37.0, from: "2.17.0"}`, `{version: 2.19.0, kubernetes: 1.38.0, from: "2.18.0", supportedUntil: 2999-06-30}`),
	})
	c.sh("stm update refresh")

	t.Log("A healthy cluster passes every check, and the plan changes nothing.")
	const objects = "kubectl get shturval,configmaps,secrets,deployments -A -o 'jsonpath={..resourceVersion}'"
	c.awaitStartUp()
	before, plan := c.sh("%s", objects), c.plan("2.15.0")
	if slices.ContainsFunc(plan.Checks, func(check v1.Check) bool { return check.Result != v1.CheckPassed }) {
		t.Fatalf("the checks are %+v", plan.Checks)
	}
	text := c.sh("stm update plan v2.15.0")
	c.contains(strings.Join(strings.Fields(text), " "), "2.14.0 -> 2.15.0", "Kubernetes moves to 1.34", "1.33.4 -> 1.34.3", "web/web Upgrade 2.14.0 -> 2.15.0",
		"logging/legacy-logs Remove 2.14.0", "then kubelets: control-plane-1, worker-1, worker-2, worker-3", "no rollback", "Nothing blocks")
	c.refused("stm update start 2.15.0", "Nothing blocks", "nothing was changed", "--yes")
	c.equal("the objects' versions", c.sh("%s", objects), before)

	t.Log("Somebody who may read no Secret, and so not the mirror, gets the route and the notes, and passes nothing unseen.")
	c.sh(`kubectl create clusterrole look --verb get,list --resource nodes,shturvalupdates,shturvalupdatechannels,shturvalupdateschedules,shturvalnodepools,shturvalnodeoperations
kubectl create clusterrolebinding look --clusterrole look --user guest; kubectl create clusterrolebinding view --clusterrole view --user guest`)
	c.awaitPermission("guest", "list nodes")
	c.awaitPermission("guest", "list pods -A")
	plan = c.plan("2.15.0 --as guest")
	c.contains(plan.Route[0].Notes, "Kubernetes moves to 1.34")
	c.equal("passed", checksThatAre(v1.CheckPassed, plan.Checks), "UpdaterVersion VersionSkew ControlPlaneReady Machines NodesReady ImageRepository EtcdSnapshot Drains ServiceNames StaticPods EtcdVersion KubeadmAddons Cgroups Runtime")
	c.equal("failed", checksThatAre(v1.CheckFailed, plan.Checks), "")

	c.plantProblems()
	plan = c.plan("2.19.0")
	c.equal("end of support", plan.Target.SupportedUntil, "2999-06-30")
	c.contains(c.problems(plan.Checks),
		"ReleaseMissing The route to 2.19.0", "ReleaseMissing Release 2.19.0", "PlatformMissing Node worker-2", "PlatformMissing Image kube-proxy:v1.34.3", "ImageRepositoryWrong ConfigMap",
		"VersionSkew Node worker-2", "NodeNotReady Node worker-3", "NodePodRefused Namespace", "ExternalEtcd ConfigMap", "UnknownService ShturvalUpdate",
		"BudgetExhausted PodDisruptionBudget default/database", "SeveralBudgets PodDisruptionBudgets web/second, web/web", "NoController Pod default/debug",
		"RemovedAPIInUse", "RemovedAPIInManifest Helm release default/guard", "KubernetesUnsupported Helm release default/guard",
		"ChartDoesNotRender Helm release kube-system/shturval-node-config", "ImageNotInRelease Helm release web/web", "HelmReleasePending Helm release widgets/widgets",
		"FeatureGateRemoved ConfigMap kube-system/kubeadm-config", "StaticPodEdited", "KubeletEdited Node worker-1", "DiskSpaceLow Node worker-1", "CgroupV1 Node worker-1")
	c.refused("stm update start 2.15.0", "would be blocked", "nothing was changed")

	t.Log("The updater finds the same. A waiver lifts one check, for one target.")
	c.patchUpdate(`{"waive":[{"check":"DiskSpace","version":"2.16.0"}]}`)
	c.contains(c.sh("stm update start 2.15.0 --yes --when-ready --waive drains,StaticPods"), v1.ReasonVersionSkew)
	u, plan := c.awaitUpdate(v1.PhaseBlocked, v1.ReasonVersionSkew), c.plan("2.15.0")
	c.equal("the updater's problems", c.problems(u.Status.Preflight.Checks), c.problems(plan.Checks))
	c.equal("waived", checksThatAre(v1.CheckWaived, u.Status.Preflight.Checks), "Drains StaticPods")
	c.equal("floor", u.Status.Floor, "2.14.0")
	if seen := c.sh("stm update status; stm update status -o json"); !strings.Contains(seen, "--oidc-issuer-url") || strings.Contains(seen, "s3cret") {
		t.Errorf("the status lacks a flag's name, or holds a secret: %s", seen)
	}
	c.contains(c.sh("stm update cancel"), "2.15.0 is cancelled", "nothing is half-updated")
}

func (c cluster) plantProblems() {
	ctx := c.t.Context()
	c.sh(pinnedDatabase, "worker-1")
	c.sh(`kubectl run debug --image "$MIRROR/samples/web:2.14.0" --overrides '{"spec":{"nodeName":"worker-1"}}'
kubectl -n web create pdb second --selector app=web --max-unavailable 1
kubectl -n web scale deployment web --replicas 3; kubectl -n web rollout status deployment web; kubectl rollout status deployment database
kubectl label namespace shturval-update-system pod-security.kubernetes.io/enforce=baseline
kubectl -n kube-system create configmap kubeadm-config --dry-run=client -o yaml --from-literal 'ClusterConfiguration={apiVersion: kubeadm.k8s.io/v1beta4,
  kubernetesVersion: v1.33.4, imageRepository: registry.k8s.io, etcd: {external: {}},
  apiServer: {extraArgs: [{name: feature-gates, value: PodDisruptionConditions=true}]}}' | kubectl replace -f -`)
	guard := c.smallChartDir("1.0.0", betaPolicy)
	c.sh(`echo '{apiVersion: v2, name: note, version: 1.0.0, kubeVersion: "<1.34.0-0"}' > %[1]s/Chart.yaml; helm install guard %[1]s`, guard)
	c.editHelmRelease("web", "web", func(r *release.Release) { r.Config["exporter"] = true })
	c.editHelmRelease("kube-system", "shturval-node-config", func(r *release.Release) { r.Config["legacyMode"] = true })
	c.editHelmRelease("widgets", "widgets", func(r *release.Release) { r.Info.Status = common.StatusPendingUpgrade })
	c.patchUpdate(`{"services":[{"name":"widgts","exclude":true}]}`)
	c.must(c.AddStaticPodFlag(ctx, "control-plane-1", "kube-apiserver", "--oidc-issuer-url=https://s3cret.example.com"))
	c.must(c.EditKubelet("worker-1", func(k *kubeletconfig.KubeletConfiguration) { k.MaxPods = 250 }))
	c.must(c.SetFreeDisk("worker-1", 1<<20))
	c.must(c.SetCgroupVersion("worker-1", 1))
	c.must(c.SetKubeletVersion(ctx, "worker-2", "1.30.9"))
	c.must(c.SetArchitecture(ctx, "worker-2", "s390x"))
	c.setReady("worker-3", false)
}

func (c cluster) editHelmRelease(namespace, name string, edit func(*release.Release)) {
	c.t.Helper()
	storage, key := driver.NewSecrets(c.Client.CoreV1().Secrets(namespace)), fmt.Sprintf("sh.helm.release.v1.%s.v1", name)
	stored, err := storage.Get(key)
	c.must(err)
	edit(stored.(*release.Release))
	c.must(storage.Update(key, stored))
}
