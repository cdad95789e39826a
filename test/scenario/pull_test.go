package scenario

import (
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestANodeThatCannotPull(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 3, Mirror: testregistry.Options{Username: "ops", Password: "s3cret-pass"}})
	c.load("2.14.1")
	c.sh(`stm update refresh; kubectl label namespace shturval-update-system pod-security.kubernetes.io/enforce=restricted
` + ours + `patch serviceaccount default -p '{"imagePullSecrets":[{"name":"mirror"}]}'`)
	c.SetMirrorPassword("worker-1", false)
	c.SetMirrorPassword("worker-3", false)
	c.setReady("worker-3", false)
	const pullPods = ours + "get pods -l update.shturval.dev/pull-check -o name"

	t.Log("The plan of a hop that changes no node finds the Ready one whose runtime lacks the password.")
	c.equal("problems", c.problems(c.plan("2.14.1").Checks), "NodeCannotPull Node worker-1")
	c.equal("pods", c.sh(pullPods), "")
	c.equal("waived", checksThatAre(v1.CheckWaived, c.plan("2.14.1 --waive NodesPull").Checks), "NodesPull")

	t.Log("So does the updater, before the hop begins. It goes on once the node is mended.")
	c.refused("stm update start 2.14.1 --yes --wait", v1.ReasonNodeCannotPull, "worker-1", "UNAUTHORIZED", "stm install")
	c.equal("floor", c.awaitUpdate(v1.PhaseBlocked, v1.ReasonNodeCannotPull).Status.Floor, "2.14.0")
	c.SetMirrorPassword("worker-1", true)
	c.awaitOutput("2.14.1", "stm update refresh >/dev/null; "+ours+"get shturvalupdate shturval-update -o 'jsonpath={.status.floor}'")
	c.equal("pods", c.sh(pullPods), "")
}
