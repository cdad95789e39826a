package scenario

import (
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestServicesGiveWayToPeople(t *testing.T) {
	c := start(t, sandbox.Options{ControlPlanes: 1})
	// The Service is applied at once. The hook fails unless a ConfigMap lets it pass.
	const front = `{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: APP}, ports: [{port: 80}]}}`
	const smoke = `{apiVersion: batch/v1, kind: Job, metadata: {name: smoke, annotations: {helm.sh/hook: post-upgrade}}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
  containers: [{name: smoke, image: "{{ .Values.registry }}/samples/web:2.14.0", args: [exit, "{{ if lookup "v1" "ConfigMap" "default" "fixed" }}0{{ else }}1{{ end }}"]}]}}}}`
	const selector = "kubectl get service front -o 'jsonpath={.spec.selector.app}'"
	c.installSmallChart("front", "1.0.0", strings.Replace(front, "APP", "old", 1))
	for _, name := range []string{"cache", "logs", "renamed", "proxy"} {
		c.installSmallChart(name, "1.0.0", note)
	}
	// The installed release has legacy-logs, which tells the chart of that removal.
	c.sh("helm -n logging uninstall legacy-logs --no-hooks; helm -n logging install legacy-logs %s", c.smallChartDir("1.0.0", note))

	files := map[string]string{}
	smallChart(files, "note", "2.0.0", strings.Replace(front, "APP", "new", 1)+"\n---\n"+smoke)
	smallChart(files, "memcached", "2.0.0", note)
	smallChart(files, "gateway", "1.0.0", note)
	c.publish(samples.Release{Version: "2.14.1", Files: files, ReleaseYAML: `
apiVersion: update.shturval.dev/v1
kind: Release
version: 2.14.1
versionMap: versions.yaml
remove:
  - {name: logs, namespace: default}
  - {name: legacy-logs, namespace: logging}
  - {name: proxy, namespace: default, chart: note, successor: gateway}
services:
  - {name: front, namespace: default, chart: ./note}
  - {name: cache, namespace: default, chart: ./memcached, optional: true}
  - {name: renamed, namespace: default, chart: ./memcached, replaces: note}
  - {name: gateway, namespace: default, chart: ./gateway, dependsOn: [front], optional: true}
images: [{ref: "registry.example.com/samples/web:2.14.0", from: "oci:./images/web:2.14.0"}]
`})

	t.Log("Releases that only share a name block the plan, and each remedy works.")
	c.refused("stm update plan 2.14.1 >&2", "default/cache", "has the chart memcached", "{name: logs, chart: note}", "has the chart legacy-logs", "just before gateway comes")
	c.patchUpdate(`{"services":[{"name":"cache","exclude":true},{"name":"logs","chart":"note"}]}`)
	c.ask("2.14.1")
	c.label()
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonOtherChart, "logging/legacy-logs")

	t.Log("The stage refuses too.")
	c.patchUpdate(`{"waive":[{"check":"HelmReleases","version":"2.14.1"}]}`)
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed, "Cannot remove Helm release logging/legacy-logs", "has the chart legacy-logs")
	c.patchUpdate(`{"services":[{"name":"cache","exclude":true},{"name":"logs","chart":"note"},{"name":"legacy-logs","exclude":true}]}`)

	t.Log("A rollback stands, through a change of the spec and a restart.")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed, "default/front", "smoke")
	c.sh("stm update pause")
	c.awaitOutput("", "stm update status | sed -n '/is being finished/p'")
	c.sh("helm rollback front 1; kubectl create configmap fixed; stm update resume")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonChangedByHand, "rolled it back to chart 1.0.0", "stm update retry")
	c.sh("stm update pause")
	if c.KillUpdater() != 1 {
		t.Fatal("no updater was running")
	}
	c.patchUpdate(`{"paused":false}`)
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonChangedByHand, "rolled it back to chart 1.0.0")
	c.equal("selector", c.sh(selector), "old")
	c.equal("releases before the successor's turn", c.sh("helm list -q | xargs"), "cache front proxy renamed")

	c.sh("stm update retry")
	u := c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.14.1")
	c.contains(u.Status.Stages[4].Message, "its predecessor default/proxy is removed")
	c.equal("selector", c.sh(selector), "new")
	c.equal("charts", c.sh(`helm list -A -o json | grep -o '"chart":"\(note\|memcached\|gateway\)[^"]*' | cut -d'"' -f4 | xargs`), "note-1.0.0 note-2.0.0 gateway-1.0.0 note-1.0.0 memcached-2.0.0")
}
