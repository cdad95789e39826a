package scenario

import (
	"context"
	"fmt"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// shelved is a release without an updater, which the released stm builds.
const shelved = `{apiVersion: update.shturval.dev/v1, kind: Release, version: '{{ .Version }}', versionMap: versions.yaml,
  kubernetes: {version: {{ .Kubernetes }}, programs: {"{{ .Platform }}": ./programs},
    images: [{{ range .KubernetesImages }}{ref: "{{ .Ref }}", from: "{{ .From }}"},{{ end }}]},
  services: [{name: shturval-node-config, namespace: kube-system, chart: ./charts/node-config}],
  images: [{ref: "registry.example.com/samples/node-agent:{{ .Version }}", from: "oci:./images/node-agent:2.15.0"},
    {ref: "quay.io/shop/engine:2", from: "oci:./images/node-agent:2.15.0"}]}`

func TestTheReleasedVersionUpdatesItselfToThisOne(t *testing.T) {
	t.Parallel()
	c := cluster{t: t, Sandbox: sandbox.Start(t, sandbox.Options{Ordinary: true, ControlPlanes: 1, Workers: 1})}
	released, err := c.Samples.Released(t.Context())
	c.must(err)
	const progress = ours + "get shturvalupdate shturval-update -o 'jsonpath={.status.phase} {.status.currentVersion}'"

	t.Log("This stm loads and installs a bundle that the released stm has built.")
	c.must(released.Add(t.Context(), "2.14.1"))
	c.must(c.LoadFile(t.Context(), released.Bundle("2.14.1")))
	c.sh("stm install --yes --from $MIRROR --plain-http --key %s --version 2.14.1 --set update.nodes.soak=1s", c.Samples.PublicKey)
	c.awaitOutput("Idle 2.14.1", progress)
	c.runs(released)
	c.refused("stm update retry", "too old", "delete shturvalnodeoperation")

	t.Log("The released stm and updater take a bundle of this stm, and this updater finishes the hop.")
	c.must(c.Samples.Add(t.Context(), "2.15.0"))
	c.sh("%s bundle load %s --to $MIRROR --plain-http", released.STM(), c.Samples.Bundle("2.15.0"))
	c.sh("stm update refresh; %s update start 2.15.0 --yes --wait", released.STM())
	c.equal("the update", c.sh(progress), "Idle 2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3")
	c.contains(c.releases(), "web=web-2.15.0/1/deployed")
	c.runs(c.Samples)
	c.equal("the nodes whose redirects were renewed", c.sh(redirected), "registry.example.com registry.example.com")
	c.awaitOutput("", ours+"get nodeoperation -o name; "+ours+"get pods -l update.shturval.dev/host-action -o name")
	c.awaitOutput("shturval.dev/redirects: registry.example.com", "kubectl get nodes -o yaml | grep -o 'shturval.dev.*' | uniq")

	t.Log("This updater installs a bundle of the released stm, and redirects its new registry.")
	file, err := released.BuildRelease(t.Context(), t.TempDir(), samples.Release{
		Version: "2.15.1", ReleaseYAML: shelved, VersionsYAML: versionMap(6, "{version: 2.15.1, kubernetes: 1.34.3, from: 2.15.0}"),
	})
	c.must(err)
	c.must(c.LoadFile(t.Context(), file))
	c.sh("stm update refresh; stm update start 2.15.1 --yes --wait")
	c.equal("the update", c.sh(progress), "Idle 2.15.1")
	c.contains(c.sh("kubectl -n kube-system get daemonsets -o jsonpath={..image}"), c.Mirror+"/samples/node-agent:2.15.1@sha256:")
	c.contains(fmt.Sprint(c.Redirects("worker-1")), "quay.io")
	c.awaitOutput("shturval.dev/redirects: quay.io,registry.example.com", "kubectl get nodes -o yaml | grep -o 'shturval.dev.*' | uniq")
	c.awaitOutput("", pullPods)
}

// runs waits until the one updater that runs is, byte for byte, the set's.
func (c cluster) runs(set *samples.Set) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		pids := c.UpdaterPIDs()
		if len(pids) != 1 {
			return fmt.Errorf("%d updaters run", len(pids))
		}
		_, err := c.Run(ctx, "cmp", fmt.Sprintf("/proc/%d/exe", pids[0]), set.Updater())
		return err
	})
}
