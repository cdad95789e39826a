package scenario

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// A hook that never ends, and objects that hold data.
const (
	gate = `{apiVersion: batch/v1, kind: Job, metadata: {name: gate, annotations: {helm.sh/hook: pre-upgrade}}, spec: {template: {spec: {
  restartPolicy: Never, nodeSelector: {gate: open}, containers: [{name: gate, image: "{{ .Values.registry }}/samples/web:{{ .Chart.AppVersion }}", args: [exit, "0"]}]}}}}`
	archive = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: archive}, spec: {selector: {matchLabels: {app: archive}},
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
  template: {metadata: {labels: {app: archive}}, spec: {containers: [{name: store, image: "{{ .Values.registry }}/samples/web:{{ .Chart.AppVersion }}"}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tapes.samples.example.com}, spec: {group: samples.example.com,
  scope: Namespaced, names: {kind: Tape, plural: tapes}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	note = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {version: "{{ .Chart.Version }}"}}`
)

func smallChart(files map[string]string, name, version, template string) {
	files[name+"/Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: %s, version: %s, appVersion: 2.14.0}", name, version)
	files[name+"/values.yaml"] = "registry: registry.example.com"
	files[name+"/templates/all.yaml"] = template
}

func (c cluster) smallChartDir(version, template string) string {
	c.t.Helper()
	files, dir := map[string]string{}, c.t.TempDir()
	smallChart(files, "note", version, template)
	for path, text := range files {
		c.sh("mkdir -p %[1]s/note/templates; cat > %[1]s/%[2]s <<'EOF'\n%[3]s\nEOF", dir, path, text)
	}
	return dir + "/note"
}

// installSmallChart installs a chart from a folder, as an administrator might have long ago.
func (c cluster) installSmallChart(release, version, template string, flags ...string) {
	c.t.Helper()
	c.sh(`helm install %s %s -n default --set "registry=$MIRROR" %s`, release, c.smallChartDir(version, template), strings.Join(flags, " "))
}

func TestServicesAsClustersHaveThem(t *testing.T) {
	c := start(t, sandbox.Options{ControlPlanes: 1})
	c.installSmallChart("ahead", "3.0.0", note)
	c.installSmallChart("half-ahead", "1.0.0", note)
	c.refused("helm upgrade half-ahead "+c.smallChartDir("3.0.0", note+"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: No_Name}}"), "UPGRADE FAILED")
	c.installSmallChart("excluded", "1.0.0", note)
	c.installSmallChart("our-own-name", "1.0.0", note, "--server-side=false") // as Helm 3 left it
	c.installSmallChart("flux", "1.0.0", note)
	c.sh("kubectl label configmap flux helm.toolkit.fluxcd.io/name=flux")
	c.sh("kubectl create configmap argo; kubectl annotate configmap argo argocd.argoproj.io/tracking-id=argo:/ConfigMap:default/argo")
	c.installSmallChart("archive", "1.0.0", archive)
	c.awaitOutput("StatefulSet", "kubectl get pvc data-archive-0 -o 'jsonpath={.metadata.ownerReferences[0].kind}'")
	c.sh("kubectl create configmap early") // as kubectl apply, or a tool that leaves no known mark, would

	files := map[string]string{"charts/web/templates/gate.yaml": gate}
	smallChart(files, "note", "2.0.0", note)
	c.publish(samples.Release{Version: "2.14.1", Files: files, ReleaseYAML: `
apiVersion: update.shturval.dev/v1
kind: Release
version: 2.14.1
versionMap: versions.yaml
remove: [{name: archive, namespace: default, chart: note}, {name: never-installed, namespace: default}]
services:
  - {name: after-web, namespace: fresh, chart: ./note, dependsOn: [web]}
  - {name: web, namespace: web, chart: ./charts/web}
  - {name: early, namespace: default, chart: ./note, beforeKubernetes: true}
  - {name: ahead, namespace: default, chart: ./note}
  - {name: half-ahead, namespace: default, chart: ./note}
  - {name: excluded, namespace: default, chart: ./note}
  - {name: renamed, namespace: elsewhere, chart: ./note}
  - {name: optional, namespace: default, chart: ./note, optional: true}
  - {name: flux, namespace: default, chart: ./note}
  - {name: argo, namespace: default, chart: ./note}
images:
  - {ref: "registry.example.com/samples/web:2.14.1", from: "oci:./images/web:2.14.1"}
  - {ref: "registry.example.com/samples/web-migrate:2.14.1", from: "oci:./images/web-migrate:2.14.1"}
`})

	t.Log("A misspelt override would leave its service unprotected.")
	c.patchUpdate(`{"services":[{"name":"exclded","exclude":true}]}`)
	c.contains(c.sh("stm update start 2.14.1 --yes --when-ready"), v1.ReasonUnknownService, `"exclded"`, `"excluded"`)
	c.patchUpdate(`{"services":[{"name":"excluded","exclude":true},{"name":"renamed","releaseName":"our-own-name","namespace":"default"},{"name":"long-gone","exclude":true}]}`)

	t.Log("Objects that Helm does not manage are not taken over.")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonObjectNotManaged, "ConfigMap default/early exists", "exclude")
	c.patchUpdate(`{"waive":[{"check":"HelmReleases","version":"2.14.1"}]}`)
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed, "ConfigMap default/early exists", "exclude")
	c.sh("kubectl delete configmap early")
	c.patchUpdate(`{"helmTimeout":"9m"}`)

	t.Log("The updater dies in the middle of an upgrade, which Helm leaves pending for good.")
	const webStatus = "kubectl -n web get secrets -l owner=helm -o 'jsonpath={..labels.status}'"
	c.awaitOutput("deployed pending-upgrade", webStatus)
	c.patchUpdate(`{"helmTimeout":"3s"}`) // The running upgrade keeps its 9m.
	if c.KillUpdater() != 1 {
		t.Fatal("no updater was running")
	}

	t.Log("A service that fails holds back those that depend on it.")
	u := c.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed, "web/web", "pre-upgrade hooks failed")
	c.equal("stages", stages(u), "Updater=Skipped RemoveServices=Completed NodeConfig=Completed Kubernetes=Skipped Services=Failed")
	c.equal("releases in namespace fresh", c.sh("helm -n fresh list -q"), "")

	c.sh("kubectl label node control-plane-1 gate=open")
	c.patchUpdate(`{"helmTimeout":"10m"}`)
	u = c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.14.1")
	c.contains(u.Status.Stages[4].Message, "Updated after-web, web, renamed", "ahead is on chart 3.0.0, ahead of 2.0.0", "half-ahead is on chart 3.0.0", "excluded is excluded",
		"optional is not installed", "flux is managed by Flux", "argo is managed by Argo CD")
	c.equal("versions", c.sh("kubectl get configmaps ahead excluded our-own-name flux early -o 'jsonpath={..data.version}'"), "3.0.0 1.0.0 2.0.0 1.0.0 2.0.0")
	c.equal("releases in namespace default", c.sh("helm -n default list -q | xargs"), "ahead early excluded flux half-ahead our-own-name")
	c.equal("releases in namespace fresh", c.sh("helm -n fresh list -q"), "after-web")
	c.awaitOutput("", "kubectl get statefulsets,pods -o name")
	c.equal("the removed service's volume", c.sh("kubectl get pvc data-archive-0 -o 'jsonpath={.metadata.ownerReferences[*].name}{.metadata.deletionTimestamp}'"), "kube-system")
	c.sh("kubectl get crd tapes.samples.example.com")
}
