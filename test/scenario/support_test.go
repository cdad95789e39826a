package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// Every secret has "planted" in it. Where fields decide, it has no shape that a mask could know.
const plantedObjects = `
apiVersion: v1
kind: Secret
metadata: {name: extra, namespace: shturval-update-system}
stringData: {a: planted-in-secret}
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver-extra
  namespace: kube-system
  labels: {tier: control-plane, owner: planted-in-label}
  annotations: {note: planted-in-annotation}
spec:
  nodeName: absent
  initContainers: [{name: init, image: init, command: [sh, -c, echo planted-in-script]}]
  containers:
    - name: server
      image: server
      command: [kube-apiserver, --oidc-client-id=planted-in-flag, --other, planted-after-flag, "--etcd-servers=https://ann:planted-in-url@etcd:2379"]
      env: [{name: HTTPS_PROXY, value: planted-in-env}]
      livenessProbe: {httpGet: {port: 1, httpHeaders: [{name: X, value: planted-in-probe}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: node-pod
  namespace: shturval-update-system
  labels: {app.kubernetes.io/name: shturval-update} # With its action as a label, an idle updater would delete it.
spec:
  nodeName: worker-1
  containers: [{name: host, image: absent.invalid/host, args: [--component=runc=1.3.0], env: [{name: A, value: planted-in-node-pod}]}]
---
apiVersion: v1
kind: Event
metadata: {name: extra, namespace: default, annotations: {note: planted-in-event}}
involvedObject: {kind: Node, name: worker-1}
message: 'pull https://mirror/blob?sig=planted-in-query failed'
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeadm-config, namespace: kube-system}
data:
  ClusterConfiguration: |
    kubernetesVersion: v1.33.4 # planted-in-comment
    unknown: planted-in-unknown-field
    apiServer:
      extraArgs: [{name: oidc-client-id, value: planted-in-extra-arg}, {name: feature-gates, value: Gate=true}]
      extraEnvs: [{name: KMS, value: planted-in-extra-env}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubelet-config, namespace: kube-system}
data: {kubelet: "{cgroupDriver: systemd, staticPodURLHeader: {X: [planted-in-header]}}"}
`

func TestSupportArchiveHoldsNoSecrets(t *testing.T) {
	c, dir := start(t, sandbox.Options{Workers: 1, ControlPlanes: 1, Mirror: testregistry.Options{TLS: true, Username: "ann", Password: "planted-in-login"}}), t.TempDir()
	for name, text := range map[string]string{
		"objects.yaml":           plantedObjects,
		"db/Chart.yaml":          "{apiVersion: v2, name: db, version: 7.8.9, description: planted-in-chart}",
		"db/templates/NOTES.txt": "{{ .Values.word }}",
		"db/templates/a.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: {{ .Values.word }} }}",
	} {
		c.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		c.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	c.sh(`cd %s; kubectl apply -f objects.yaml; helm install db ./db --set word=planted-in-values --description planted-in-description
		kubectl annotate node worker-1 note=planted-on-node
		kubectl -n shturval-update-system annotate shturvalupdate,shturvalupdatechannel --all kubectl.kubernetes.io/last-applied-configuration=planted-in-applied`, dir)
	c.must(c.AppendLog("node-pod", strings.Repeat(strings.Repeat("old ", 200)+"\n", 2000)+"kubeadm join --token planted-in-log\nthe last line\n"))
	// unpack returns the archive's text, each line after its file's name.
	unpack := func(flags string) string {
		said := c.sh("cd %s; stm diagnose --file s.tar.gz %s 2>&1 >/dev/null || test $? = 1", dir, flags)
		c.contains(said, "Wrote s.tar.gz")
		text := c.sh("cd %s; rm -rf stm-support; tar -xzf s.tar.gz; cd stm-support; grep -r '' . | grep -v 'old old'", dir)
		checkNonePlanted(t, text)
		return text
	}

	text := unpack("")
	c.contains(text, "diagnosis.txt:Checks", "versions.yaml:kubernetes: v1.33.4", "versions.yaml:platform: 2.14.0", "record.yaml:currentVersion: 2.14.0",
		"update.yaml:    phase: Idle", "channel.yaml:    pullSecret: ", "nodes.yaml:    kubeletVersion: v1.33.4", "helm.yaml:  chartVersion: 7.8.9",
		"- --oidc-client-id=(omitted)", "- --etcd-servers=https://(omitted)@etcd:2379", "- HTTPS_PROXY", "feature-gates: Gate=true", "- name: KMS", "- --component=runc=1.3.0",
		"cgroupDriver: systemd", "pull https://mirror/blob?(omitted) failed", "Starting Controller", "node-pod.log:the last line")
	c.equal("gaps", c.sh("cat %s/stm-support/gaps.txt", dir), "logs/node-pod.log: only its last 1 MiB was kept")

	t.Log("What cannot be read is noted, and the rest is written.")
	c.sh("kubectl create clusterrole nodes --verb list --resource nodes; kubectl create clusterrolebinding nodes --clusterrole nodes --user viewer")
	c.awaitPermission("viewer", "list nodes")
	c.contains(unpack("--as viewer"), "nodes.yaml:    kubeletVersion", "gaps.txt:helm.yaml: ", `gaps.txt:updater/pods.yaml: pods is forbidden: User "viewer"`)
	c.contains(unpack("--server https://ann:planted-in-server@127.0.0.1:1"), "versions.yaml:stm: ", "gaps.txt:nodes.yaml: ", "connection refused")
	c.refused(fmt.Sprintf("stm diagnose --file %s/objects.yaml", dir), "is no support archive")
}

func TestFailuresShowTheirCauseAndNoSecret(t *testing.T) {
	c, files := start(t, sandbox.Options{}), map[string]string{}
	c.installSmallChart("note", "1.0.0", note, "--set 'word=planted value'")
	smallChart(files, "labelled", "2.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: note, labels: {word: "{{ .Values.word }}"}}}`)
	c.publish(samples.Release{
		Version: "2.15.0", Files: files, ReleaseYAML: strings.TrimSuffix(samples.KubernetesOnly, "}") + ", services: [{name: note, namespace: default, chart: ./labelled, replaces: note}]}",
	})
	archive := func() string {
		text := c.sh("cd %s; stm diagnose --file s.tar.gz >/dev/null 2>&1 || true; tar -xzf s.tar.gz; grep -r '' stm-support", t.TempDir())
		checkNonePlanted(t, text)
		return text
	}

	t.Log("The whole tail of kubeadm's output is in the status.")
	output := "kubeadm upgrade apply: exit status 1: the first line\n" + strings.Repeat("[upgrade] one more step\n", 80) + "error: etcd is full"
	current := c.faults()
	current.Store(&fault{"control-plane-1", hosttask.ControlPlane, sandbox.Outcome{Fail: output}})
	c.sh("stm update start 2.15.0 --yes --waive ChartObjects")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, output)
	c.contains(squeeze(c.sh("stm update status")), squeeze(output))
	c.contains(archive(), "error: etcd is full")

	t.Log("The API server quotes a value of the administrator's as it refuses a chart's object.")
	current.Store(nil)
	c.sh("kubectl -n shturval-update-system delete shturvalnodeoperation control-plane-1")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed, "metadata.labels: Invalid value")
	c.contains(archive(), "metadata.labels: Invalid value", "upgrade failed")
}

func checkNonePlanted(t *testing.T, archive string) {
	t.Helper()
	for line := range strings.Lines(archive) {
		if strings.Contains(line, "planted") || strings.Contains(line, "BEGIN") {
			t.Errorf("the archive holds %s", line)
		}
	}
}
