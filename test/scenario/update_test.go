package scenario

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

const allCompleted = "Updater=Completed RemoveServices=Completed NodeConfig=Completed Kubernetes=Completed Services=Completed"

func TestUpdateOfThreeControlPlanesFromAPrivateMirror(t *testing.T) {
	c := start(t, sandbox.Options{ControlPlanes: 3, Workers: 3, Mirror: testregistry.Options{TLS: true, Username: "ops", Password: "s3cret-pass"}})
	c.sh("kubectl cordon worker-1")
	c.must(c.SetKubeletVersion(t.Context(), "worker-3", "1.34.9"))
	c.sh("kubectl -n widgets scale deployment widgets --replicas 2") // takes a field from Helm
	c.patchChannel(`{"interval":"3h"}`)
	// The updater is killed in the middle of the work on a control plane and on a kubelet.
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if node == "control-plane-2" && task.Action == hosttask.ControlPlane || node == "worker-2" && task.Action == hosttask.Kubelet {
			if c.KillUpdater() == 0 {
				t.Error("no updater was running")
			}
		}
		return sandbox.Outcome{}
	})

	c.load("2.15.0")
	c.label()
	c.awaitChannel(v1.ReasonUpdatesAvailable, "2.15.0")
	c.sh("%s", sandbox.StartCommand)
	c.contains(c.sh("stm update status --watch --color always"), "Version:   2.15.0", "\x1b[32mKubernetes      Completed")

	u := c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.equal("stages", stages(u), allCompleted)
	c.equal("work on hosts", c.work(), "control-plane:control-plane-1 control-plane:control-plane-2 control-plane:control-plane-3 "+
		"kubelet:control-plane-1 kubelet:control-plane-2 kubelet:control-plane-3 kubelet:worker-1 kubelet:worker-2")
	c.checkHostTasks()
	c.equal("snapshots", c.sh("kubectl -n shturval-update-system get shturvalupdate -o 'jsonpath={..etcdSnapshots[*].node}'"), "control-plane-3 control-plane-2 control-plane-1")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 control-plane-2=v1.34.3 control-plane-3=v1.34.3 worker-1=v1.34.3! worker-2=v1.34.3 worker-3=v1.34.9")
	c.contains(c.sh("kubectl version"), "Server Version: v1.34.3")
	c.awaitNoLeftovers()
	c.checkServices()

	ch := c.awaitChannel(v1.ReasonUpToDate, "2.15.0")
	c.equal("the edit of the channel after the self-update", ch.Spec.Interval.Duration.String(), "3h0m0s")
	var hops []v1.HistoryEntry
	c.must(json.Unmarshal([]byte(c.sh("stm update history -o json")), &hops))
	if len(hops) != 1 || hops[0].From != "2.14.0" || hops[0].Version != "2.15.0" || hops[0].Result != v1.HopCompleted {
		t.Errorf("history = %+v", hops)
	}
	c.contains(c.sh("kubectl -n shturval-update-system get events"), "HopStarted", "KubernetesCompleted")
	c.sh("kubectl -n shturval-update-system wait shturvalupdate/shturval-update --for condition=Ready")
	seen := c.UpdaterLogs(10000) + c.sh("kubectl -n shturval-update-system get shturval,events,pods -o yaml")
	if strings.Contains(seen, "s3cret-pass") || strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte("ops:s3cret-pass"))) {
		t.Error("the registry's password is in a log or an object")
	}
	c.checkNoWayBack()
}

func (c cluster) checkHostTasks() {
	tasks := c.HostTasks()
	firstChange := slices.IndexFunc(tasks, func(task sandbox.HostTask) bool { return task.Action != hosttask.Prepare })
	if firstChange != 5 {
		c.t.Errorf("%d nodes were prepared before the first change, want the 5 that are behind", firstChange)
	}
	for i, task := range tasks {
		if task.First != (i == firstChange+1) {
			c.t.Errorf("task %d on %s has First = %t", i, task.Node, task.First)
		}
		if task.Action == hosttask.ControlPlane && (tasks[i-1].Action != hosttask.Snapshot || tasks[i-1].Node != task.Node) {
			c.t.Errorf("the control plane of %s was changed without a snapshot just before", task.Node)
		}
		if task.Action != hosttask.Kubelet {
			continue
		}
		if !task.Cordoned || slices.ContainsFunc(task.Pods, func(pod string) bool { return strings.HasPrefix(pod, "web/") }) {
			c.t.Errorf("the kubelet of %s was replaced with cordoned = %t and the pods %v", task.Node, task.Cordoned, task.Pods)
		}
	}
}

func (c cluster) checkServices() {
	c.equal("Helm releases", c.releases(), "shturval-node-config=node-config-2.15.0/2/deployed shturval-update=shturval-update-2.15.0/2/deployed "+
		"web=web-2.15.0/2/deployed widgets=widgets-2.15.0/2/deployed")
	c.equal("the administrator's value and the new default", c.sh("kubectl -n web get deployment web -o 'jsonpath={..env[*].value}'"), samples.Greeting+" dark")
	c.equal("what is left of the outdated service", c.sh("kubectl -n logging get deployments,statefulsets,pvc -o name"), "persistentvolumeclaim/legacy-logs")
	c.equal("the CRD's fields", c.sh(`kubectl get crd widgets.samples.example.com -o go-template='{{range $k, $v := (index .spec.versions 0).schema.openAPIV3Schema.properties.spec.properties}}{{$k}} {{end}}'`), "color size")
	for image := range strings.FieldsSeq(c.sh("kubectl get deployments,daemonsets,jobs -A --field-selector metadata.namespace!=logging -o 'jsonpath={..image}'")) {
		if !strings.HasPrefix(image, c.Mirror+"/") || !strings.Contains(image, ":2.15.0@sha256:") {
			c.t.Errorf("image %s is not the mirror's 2.15.0, by digest", image)
		}
	}
	c.sh(`helm upgrade web "oci://$MIRROR/shturval/charts/web" --version 2.15.0 -n web --reuse-values --set greeting=again --ca-file "$HOME/mirror-ca.crt"`)
}

func (c cluster) checkNoWayBack() {
	before := c.releases()
	c.refused(versionCommand("2.14.0"), "downgrade refused: 2.14.0 is below 2.15.0")
	c.refused("stm update start 2.14.0 --yes", "downgrade refused")
	c.recreate("2.14.0")
	u := c.awaitUpdate(v1.PhaseBlocked, v1.ReasonDowngradeRefused, "2.14.0 is below 2.15.0")
	c.equal("history of the new object", history(u), "2.14.0>2.15.0:Completed")

	// The chart's values still say 2.14.0, and must not become the record again.
	c.sh("kubectl -n shturval-update-system delete configmap shturval-update-record")
	c.awaitOutput("2.15.0", "kubectl -n shturval-update-system get configmap shturval-update-record -o 'jsonpath={.data.currentVersion}'")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonDowngradeRefused)
	c.equal("Helm releases", c.releases(), before)
}

func TestRouteOfTwoHops(t *testing.T) {
	c := start(t, sandbox.Options{Version: "2.13.0"})
	before := c.releases()
	c.load("2.15.0")
	c.label()
	if ch := c.awaitChannel(v1.ReasonReleaseMissing, "from 2.13.0 to 2.15.0 goes through 2.14."); len(ch.Status.Available) > 0 {
		t.Errorf("available = %v", ch.Status.Available)
	}
	c.refused("stm update start 2.15.0 --yes", "goes through 2.14.")
	c.ask("2.15.0")
	u := c.awaitUpdate(v1.PhaseBlocked, v1.ReasonReleaseMissing, "goes through 2.14.0")
	c.equal("floor", u.Status.Floor, "2.13.0")
	c.equal("Helm releases", c.releases(), before)

	t.Log("Once the route is whole, both hops upgrade the DaemonSet, past a dead node that is waived.")
	c.must(c.Join(t.Context(), sandbox.NodeSpec{Name: "dead", Version: samples.KubernetesVersion(samples.Baseline)}))
	c.awaitOutput("Running", "kubectl -n kube-system get pods --field-selector spec.nodeName=dead -o 'jsonpath={..phase}'")
	c.must(c.SetUnreachable(t.Context(), "dead"))
	c.patchUpdate(`{"waive":[{"check":"NodesReady","version":"2.15.0"}]}`)
	c.load("2.14.0")
	u = c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.contains(u.Status.Stages[2].Message, "not waited for on nodes that are down: dead")
	c.equal("history", history(u), "2.13.0>2.14.0:Completed 2.14.0>2.15.0:Completed")
	c.equal("charts of web", c.sh("helm -n web history web | grep -o 'web-2[0-9.]*' | xargs"), "web-2.13.0 web-2.14.0 web-2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 dead=v1.33.4 worker-1=v1.34.3 worker-2=v1.34.3")
}

func TestUpdateOfASingleNode(t *testing.T) {
	c := start(t, sandbox.Options{ControlPlanes: 1})
	c.sh("kubectl -n web delete pdb web") // With nowhere to go, its pods could never leave.
	c.load("2.15.0")
	c.contains(c.sh("stm update start v2.15.0 --yes --wait"), "Version:   2.15.0", "Phase:     Idle")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3")
	c.awaitNoLeftovers()

	// A release that changes nothing skips every stage, and restarts nothing.
	before := c.releases()
	c.publish(samples.Release{Version: "2.15.1", ReleaseYAML: emptyRelease, VersionsYAML: versionMap(6, `{version: 2.15.1, kubernetes: 1.34.3, from: "2.15.0"}`)})
	c.sh("stm update start 2.15.1 --yes --wait")
	c.equal("stages", stages(c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.1")), strings.ReplaceAll(allCompleted, "Completed", "Skipped"))
	c.equal("Helm releases", c.releases(), before)

	// An uninstall leaves the record, and no lease for a new installation to wait for.
	c.sh("helm -n shturval-update-system uninstall shturval-update --wait")
	c.equal("leases", c.sh("kubectl -n shturval-update-system get leases -o name"), "")
	c.sh("kubectl -n shturval-update-system get configmap shturval-update-record")
}

func TestUpdaterThatNeverStartsAndTheWayForward(t *testing.T) {
	c := start(t, sandbox.Options{UpdaterArgs: []string{"--set", "update.helmTimeout=5s"}})
	c.publish(samples.Release{Version: "2.15.0", Files: map[string]string{
		"charts/shturval-update/values.yaml": "{platformVersion: '', channel: {repository: ''}, update: {}, image: '', releaseDigest: '', replicas: 1, nodeSelector: {no-such: node}}",
	}})
	c.refused("stm update start 2.15.0 --yes --wait", v1.ReasonUpdaterNotStarted, "The old one keeps running")
	u := c.awaitUpdate(v1.PhaseFailed, v1.ReasonUpdaterNotStarted, "didn't match Pod's node affinity")
	c.equal("stages", stages(u), "Updater=Failed RemoveServices=NotStarted NodeConfig=NotStarted Kubernetes=NotStarted Services=NotStarted")
	if tasks := c.HostTasks(); len(tasks) > 0 {
		t.Errorf("nodes were touched: %v", tasks)
	}

	c.publish(samples.Release{Version: "2.15.1", VersionsYAML: versionMap(6, `{version: 2.15.1, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.1"}`)})
	c.patchUpdate(`{"version":"2.15.1","helmTimeout":"10m"}`)
	u = c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.1")
	c.equal("history", history(u), "2.14.0>2.15.0:Superseded 2.14.0>2.15.1:Completed")
	c.equal("stages", stages(u), allCompleted)
	c.eventually(func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(v1.Namespace).List(ctx, metav1.ListOptions{})
		if err == nil && (len(pods.Items) != 1 || !strings.Contains(pods.Items[0].Spec.Containers[0].Image, "updater:2.15.1@")) {
			err = errors.New("the updater of 2.15.1 is not the only pod")
		}
		return err
	})
}
