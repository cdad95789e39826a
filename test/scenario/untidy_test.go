package scenario

import (
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// tenant is a workload named x in a namespace of its own. before and after count its pods, as READY/ALL.
type tenant struct {
	namespace, kind, spec, pod, container string
	before, after                         string
}

func tenants() []tenant {
	const (
		onFirst = "nodeSelector: {kubernetes.io/hostname: worker-1}, "
		onThree = "nodeSelector: {size: fixed}, "
		crashes = `args: [exit, "1"], `
	)
	return []tenant{
		// No node has the processors for two of these. A drain waits for room until the Deployment's own deadline, which is otherwise ten minutes.
		{"full", "Deployment", "replicas: 3, progressDeadlineSeconds: 5, ", onThree, "resources: {requests: {cpu: 5}}, ", "3/3", "3/3"},
		{"pinned", "StatefulSet", "replicas: 2, ", onFirst, "", "2/2", "2/2"},
		{"short", "StatefulSet", "replicas: 4, podManagementPolicy: Parallel, ", onThree, "ports: [{containerPort: 80, hostPort: 80}], ", "3/4", "3/4"},
		{"agent", "DaemonSet", "", "", "", "4/4", "3/3"},
		{"crashing", "Deployment", "replicas: 2, ", "", crashes, "0/2", "0/2"},
		{"crashing-agent", "DaemonSet", "", onFirst, crashes, "0/1", "0/1"},
		{"autoscaled", "Deployment", "replicas: 3, ", onThree, "resources: {requests: {memory: 9Gi}}, ", "3/3", "1/1"},
		{"shrunk", "StatefulSet", "replicas: 2, ", onFirst, "", "2/2", "1/1"},
		{"deleted", "StatefulSet", "", onFirst, "", "1/1", "0/0"},
		{"dormant", "Deployment", "", onFirst, "", "1/1", "0/0"},
	}
}

// cronJobs leave pods that have succeeded and pods that have failed, and start more each minute.
const cronJobs = `kubectl create namespace cron
for code in 0 1; do
kubectl -n cron create -f - <<EOF
{apiVersion: batch/v1, kind: CronJob, metadata: {name: exit-$code}, spec: {schedule: "* * * * *", jobTemplate: {spec: {backoffLimit: 1,
  template: {spec: {restartPolicy: Never, containers: [{name: x, image: "$MIRROR/samples/web:2.14.0", args: [exit, "$code"]}]}}}}}}
EOF
kubectl -n cron create job first-$code --from cronjob/exit-$code
done`

func (c cluster) awaitTenant(namespace, want string) {
	c.t.Helper()
	c.awaitOutput(want, "kubectl -n "+namespace+` get pods --no-headers | awk '$2 == "1/1" {n++} END {print n+0 "/" NR}'`)
}

// The default timeouts are far longer than this test's patience, so it ends only if none of them has to run out.
func TestAnUntidyClusterFinishesUnaided(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 4})
	c.sh("kubectl label node worker-1 worker-2 worker-3 size=fixed")
	for _, w := range tenants() {
		c.sh(`kubectl create -f - <<EOF
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: %s}},
  {apiVersion: apps/v1, kind: %s, metadata: {namespace: %[1]s, name: x}, spec: {%[3]s selector: {matchLabels: {app: x}},
    template: {metadata: {labels: {app: x}}, spec: {%s containers: [{%s name: x, image: "$MIRROR/samples/web:2.14.0"}]}}}}]}
EOF`, w.namespace, w.kind, w.spec, w.pod, w.container)
	}
	c.sh(cronJobs)
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	for _, w := range tenants() {
		c.awaitTenant(w.namespace, w.before)
	}
	c.SetStartup("deleted", kubelet.Slow)
	c.SetStartup("dormant", kubelet.Slow)
	release := c.holdWorkers()
	release("worker-2", "worker-3", "worker-4")
	c.sh("stm update start 2.15.0 --yes")

	t.Log("An autoscaler scales a Deployment down while one of its pods is isolated, and waits for room.")
	c.awaitOutput("worker-1", "kubectl -n autoscaled get pods -l update.shturval.dev/isolated -o 'jsonpath={..nodeName}'")
	c.sh("kubectl -n autoscaled scale deployment x --replicas 1")

	t.Log("While the first worker is out, a StatefulSet is scaled down, and an autoscaler removes a node.")
	c.awaitHosts("worker-1")
	c.sh("kubectl -n shrunk scale statefulset x --replicas 1")
	c.sh("kubectl taint node worker-4 ToBeDeletedByClusterAutoscaler=1:NoSchedule; kubectl drain worker-4 --ignore-daemonsets --pod-selector app=x")
	c.SwitchOff("worker-4")
	c.sh("kubectl delete node worker-4; kubectl delete pods -A --field-selector spec.nodeName=worker-4 --force")
	release("worker-1")

	t.Log("Of the two workloads that do not come back, one is deleted and one is scaled to zero.")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "worker-1", "dormant/x")
	c.sh("kubectl -n dormant scale deployment x --replicas 0")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "worker-1", "deleted/x")
	c.sh("kubectl -n deleted delete statefulset x")

	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.34.3 worker-3=v1.34.3")
	for _, w := range tenants() {
		c.awaitTenant(w.namespace, w.after)
	}
	c.awaitNoLeftovers()
	c.contains(c.sh("kubectl -n full get events --field-selector reason=FailedScheduling"), "Insufficient cpu")
}
