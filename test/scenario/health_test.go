package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const healthEvents = `kubectl -n shturval-update-system get events --field-selector involvedObject.kind=ShturvalUpdate \
  -o 'jsonpath={range .items[*]}{.type} {.reason} {.message}{"\n"}{end}'`

func (c cluster) awaitHealthEvents(lines ...string) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		events := c.sh("%s", healthEvents)
		for _, line := range lines {
			if !strings.Contains(events, line) {
				return fmt.Errorf("%q is missing from:\n%s", line, events)
			}
		}
		return nil
	})
}

func (c cluster) awaitLogged(text string, times int) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		if got := strings.Count(c.UpdaterLogs(10000), text); got != times {
			return fmt.Errorf("%q is logged %d times, want %d", text, got, times)
		}
		return nil
	})
}

// diagnose returns what stm prints, and its checks as NAME=RESULT.
func (c cluster) diagnose(exitCode int, flags string) (text, results string) {
	c.t.Helper()
	text = c.sh("code=0; stm diagnose %s || code=$?; test $code = %d", flags, exitCode)
	var r health.Report
	c.must(json.Unmarshal([]byte(c.sh("stm diagnose %s -o json || true", flags)), &r))
	for _, check := range r.Checks {
		if check.Name != health.Machines {
			results += fmt.Sprintf("%s=%s ", check.Name, check.Result)
		}
	}
	return text, strings.TrimSpace(results)
}

func TestHealthChecks(t *testing.T) {
	const on, off = `{"autoRepair":{"enabled":true}}`, `{"autoRepair":{"enabled":false}}`
	const ran, stopped = "The health checks have run", "The health checks are off"
	c := start(t, sandbox.Options{})
	c.awaitHealthEvents("Normal HealthChecksPassed")
	text, _ := c.diagnose(0, "")
	c.contains(text, "The cluster is healthy.")
	c.equal("warnings at start", c.sh("%s | grep Warning || true", healthEvents), "")

	t.Log("What a user may not read is unknown, and the other checks run.")
	c.sh("kubectl create clusterrole nodes --verb list --resource nodes,shturvalnodeoperations; kubectl create clusterrolebinding nodes --clusterrole nodes --user viewer")
	c.awaitPermission("viewer", "list nodes")
	text, results := c.diagnose(0, "--as viewer")
	c.equal("results", results, "Nodes=Passed ControlPlane=Unknown SystemPods=Unknown Services=Unknown VersionDrift=Unknown Channel=Unknown Certificates=Unknown")
	c.contains(text, `User "viewer" cannot list resource "pods"`)

	t.Log("Another change of the spec brings no run. With the checks off, stm still names each fault.")
	c.patchUpdate(`{"helmTimeout":"11m"}`)
	c.sh("kubectl -n kube-system run typo --image $MIRROR/absent:1 --overrides '{\"spec\":{\"nodeName\":\"worker-1\"}}'")
	c.awaitOutput("1", "kubectl -n kube-system get pod typo | grep -c ImagePull")
	c.sh(`owner=$(kubectl -n web get widgets -o 'jsonpath={range .items[0]}"apiVersion":"{.apiVersion}","kind":"{.kind}","name":"{.metadata.name}","uid":"{.metadata.uid}"{end}')
kubectl -n web run engine --image $MIRROR/absent:1 --overrides '{"metadata":{"ownerReferences":[{'"$owner"'}]},"spec":{"nodeName":"worker-1"}}'`)
	c.awaitOutput("1", "kubectl -n web get pod engine | grep -c ImagePull")
	c.patchUpdate(off)
	c.awaitLogged(stopped, 1)
	c.setReady("worker-2", false)
	c.must(c.SetKubeletVersion(t.Context(), "worker-1", "1.32.9"))
	c.sh("kubectl -n kube-system delete pod kube-scheduler-control-plane-1 --force; kubectl -n web delete deployment web")
	c.patchChannel(`{"pullSecret":"absent"}`)
	c.awaitChannel("InvalidChannel")
	text, results = c.diagnose(1, "")
	c.equal("results", results, "Nodes=Failed ControlPlane=Failed SystemPods=Failed Services=Failed VersionDrift=Failed Channel=Failed Certificates=Passed")
	c.contains(text, "Node worker-2 (NodeNotReady)", "it has no kube-scheduler", "Pod kube-system/typo (ImagePullFailed)",
		"Pod web/engine (ImagePullFailed)", "it runs for Helm release web/web",
		"Deployment web/web (WorkloadMissing)", "its kubelet is on 1.32.9, and release 2.14.0 has 1.33.4", "pull Secret")
	c.awaitLogged(ran, 1)

	t.Log("Turned on, they run at once.")
	c.patchUpdate(on)
	const failed = "Warning HealthCheckFailed "
	c.awaitHealthEvents(failed+"Nodes: Node worker-2", failed+"ControlPlane", failed+"SystemPods", failed+"Services", failed+"VersionDrift", failed+"Channel")

	t.Log("A recovery and a changed message each get an event.")
	c.patchUpdate(off)
	c.awaitLogged(stopped, 2)
	c.setReady("worker-2", true)
	c.must(c.SetKubeletVersion(t.Context(), "worker-1", "1.32.10"))
	c.patchUpdate(on)
	c.awaitHealthEvents("Normal HealthCheckRecovered Nodes", "its kubelet is on 1.32.10")
}
