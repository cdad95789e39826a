package scenario

import (
	"fmt"
	"strings"
	"testing"

	release "helm.sh/helm/v4/pkg/release/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestANodeThatCannotPull(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 3, Mirror: testregistry.Options{Username: "ops", Password: "s3cret-pass"}})
	c.load("2.14.1")
	c.sh(`stm update refresh; kubectl label namespace shturval-update-system pod-security.kubernetes.io/enforce=restricted
` + ours + `patch serviceaccount default -p '{"imagePullSecrets":[{"name":"mirror"}]}'`)
	c.editHelmRelease("widgets", "widgets", func(r *release.Release) { delete(r.Config, "registry") })
	c.SetMirrorPassword("worker-1", false)
	c.SetMirrorPassword("worker-3", false)
	c.setReady("worker-3", false)

	t.Log("The plan of a hop that changes no node finds the Ready one whose runtime lacks the password.")
	c.equal("problems", c.problems(c.plan("2.14.1").Checks), "NodeCannotPull Node worker-1")
	c.equal("pods", c.sh(pullPods), "")
	c.equal("waived", checksThatAre(v1.CheckWaived, c.plan("2.14.1 --waive NodesPull").Checks), "NodesPull")

	t.Log("So does the updater, before the hop begins. It goes on once the node is fixed.")
	c.refused("stm update start 2.14.1 --yes", v1.ReasonNodeCannotPull, "worker-1", "UNAUTHORIZED", "stm install")
	c.equal("the request", c.sh("%s", requested), "")
	c.sh("stm update start 2.14.1 --yes --when-ready")
	c.equal("floor", c.awaitUpdate(v1.PhaseBlocked, v1.ReasonNodeCannotPull).Status.Floor, "2.14.0")
	c.SetMirrorPassword("worker-1", true)
	c.awaitOutput("2.14.1", floor)
	c.equal("pods", c.sh(pullPods), "")
	c.SetMirrorPassword("worker-3", true)
	c.setReady("worker-3", true)
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.14.1")
	c.equal("a hop with no new registry", c.sh(redirected), "")

	c.bringARegistry()
}

// withOperands has an operator that knows its images by heart and is not pinned itself, and a registry that no service pulls from.
const withOperands = `{apiVersion: update.shturval.dev/v1, kind: Release, version: '{{ .Version }}', versionMap: versions.yaml,
  services: [{name: widgets, namespace: widgets, chart: ./charts/widgets, pinImages: false, images: [{ref: "quay.io/shop/engine:2", from: "oci:./images/web:2.14.1"}]}],
  images: [{ref: "registry.example.com/samples/widgets:{{ .Version }}", from: "oci:./images/widgets:{{ .Version }}"},
    {ref: "ghcr.io/shop/tool:1", from: "oci:./images/web:2.14.2"}]}`

const (
	// floor has a blocked update look again at once.
	floor      = "stm update refresh >/dev/null; " + ours + "get shturvalupdate shturval-update -o 'jsonpath={.status.floor}'"
	pullPods   = ours + "get pods -l update.shturval.dev/pull-check -o name"
	redirected = `kubectl get nodes -o 'jsonpath={.items[*].metadata.annotations.update\.shturval\.dev/redirects}'`
)

// bringARegistry goes on from 2.14.1, with worker-3 down.
func (c cluster) bringARegistry() {
	c.must(c.SetUnreachable(c.t.Context(), "worker-3"))
	c.ManageByHand("worker-2")
	c.publish(samples.Release{Version: "2.14.2", ReleaseYAML: withOperands})
	c.sh("stm update refresh")

	c.t.Log("An update that may run no privileged pod cannot add a redirect.")
	c.refused("stm update plan 2.14.2 >&2", "Node worker-1", "quay.io/shop/engine:2", "the cluster refuses the pod that would add redirects")
	c.sh("kubectl label --overwrite namespace shturval-update-system pod-security.kubernetes.io/enforce=privileged")

	c.t.Log("The plan tells the nodes that will get the redirect from the one that is the administrator's, and changes none.")
	c.equal("problems", c.problems(c.plan("2.14.2").Checks), "NodeCannotPull Node worker-2")
	c.refused("stm update start 2.14.2 --yes --wait", "worker-2", "quay.io/shop/engine:2", "stm install has not set this node up")
	c.ask("2.14.2")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonNodeCannotPull)
	c.ManageByHand("worker-2", "quay.io", "registry.example.com")
	c.sh("stm update pause")
	c.contains(c.sh("stm update plan 2.14.2 || true"), "Registry quay.io", "Registry registry.example.com", "redirects it to the mirror")
	c.equal("redirects", fmt.Sprint(c.Redirects("worker-1")), "[]")

	c.t.Log("The update adds them without the node that is down, and the operand runs.")
	c.sh("stm update resume")
	c.awaitOutput("2.14.2", floor)
	stages := c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.14.2").Status.Stages
	c.contains(stages[len(stages)-1].Message, "Updated widgets", "given the redirects once they answer: worker-3")
	c.equal("redirects", fmt.Sprint(c.Redirects("worker-1"), c.Redirects("worker-2"), c.Redirects("worker-3")),
		"[ghcr.io quay.io registry.example.com] [quay.io registry.example.com] []")
	c.equal("the operator", c.sh("kubectl -n widgets get deployments -o jsonpath={..image}"), "registry.example.com/samples/widgets:2.14.2")
	c.sh(`kubectl run operand --image quay.io/shop/engine:2 --overrides '{"spec":{"nodeName":"worker-1"}}'; kubectl wait pod/operand --for condition=Ready --timeout 4m`)

	c.t.Log("A node that comes back gets them too, and so does one that joins.")
	c.setReady("worker-3", true)
	c.must(c.Join(c.t.Context(), kubelet.NodeSpec{Name: "worker-4", Version: samples.KubernetesVersion(samples.Baseline)}))
	const all = "ghcr.io,quay.io,registry.example.com"
	c.awaitOutput("ghcr.io,quay.io=proved,registry.example.com=proved "+all+" "+all, redirected+" worker-2 worker-3 worker-4")
	c.equal("redirects", strings.Join(c.Redirects("worker-3"), ",")+" "+strings.Join(c.Redirects("worker-4"), ","), all+" "+all)
	c.awaitOutput("", pullPods)
}
