package scenario

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/crane"
	imagev1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const ownPlatform = "linux/" + runtime.GOARCH

// shopTemplate needs a password, and has a second image that is off by default.
const shopTemplate = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: {{ toJson .Values.labels }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers:
        - name: shop
          image: {{ .Values.registry }}/shop:{{ .Chart.AppVersion }}
          env: [{name: PASSWORD, value: {{ required "give a password" .Values.password | quote }}}]
        {{- if .Values.metrics.enabled }}
        - {name: metrics, image: "{{ .Values.registry }}/exporter:{{ .Chart.AppVersion }}"}
        {{- end }}
`

// shopCRD makes the chart an operator.
const shopCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.shop.example.com}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Till, plural: tills}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// TestOwnReleases goes from a cluster that has never seen the updater to its first update.
func TestOwnReleases(t *testing.T) {
	t.Parallel()
	c := cluster{Sandbox: sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1}), t: t}
	work, upstream := t.TempDir(), c.Registry.Host+"/upstream"
	in := fmt.Sprintf("cd %s; export COSIGN_PASSWORD=test; ", work)
	kubernetes := c.prepareOwnReleases(work, upstream)
	c.sh(in+`helm install web ./shop-1.0.0 -n web --create-namespace --set password=hunter2,metrics.enabled=true --wait
		helm install web ./shop-1.0.0 -n zoo --create-namespace --set password=hunter2
		helm install flux ./shop-1.0.0 --set password=hunter2 --set-json 'labels={"helm.toolkit.fluxcd.io/name":"flux"}'
		helm install gone ./shop-1.0.0 --set password=hunter2; helm uninstall gone --keep-history
		! helm install broken ./shop-1.0.0 --set password=hunter2 --set-json 'labels={"not a label":""}'
		kubectl run lost --image %[1]s/lost:1
		kubectl create cronjob backup --image %[1]s/backup:1 --schedule '0 0 29 2 *'`, upstream)
	till := c.sh(`echo '{"apiVersion": "shop.example.com/v1", "kind": "Till", "metadata": {"name": "a"}}' | kubectl create -f - -o jsonpath='{.metadata.uid}'`)
	c.sh(`kubectl run till --image %s/till:1.0.0 --overrides '{"metadata": {"ownerReferences": [{"apiVersion": "shop.example.com/v1", "kind": "Till", "name": "a", "uid": %q}]}}'`, upstream, till)
	c.awaitOutput("1", "kubectl get pod lost -o yaml | grep -cE 'reason: (ErrImagePull|ImagePullBackOff)'")
	const workloads = "kubectl get deployments,daemonsets,cronjobs -A --field-selector metadata.namespace!=shturval-update-system -o jsonpath='{..uid} {..generation}'"
	before := c.sh(workloads)

	t.Log("Without a terminal, the gaps are marked and stop a build.")
	said := c.sh("%s", in+"stm release init --dir gaps 2>&1")
	c.contains(said, "default/flux is left out, as Flux manages it", "default/broken is left out, as it is failed", "lost:1 is left out",
		"{name: web-zoo, releaseName: web}", "the chart of service web is still TODO", "updater:0.2.0 is still TODO")
	line := c.sh("%s", in+"grep -n -m1 'chart: TODO' gaps/release.yaml | cut -d: -f1")
	c.refused(in+"stm bundle build gaps/release.yaml --key gaps/cosign.key --file no.tar", "line "+line+": the chart of service web", "https://REPOSITORY/NAME:VERSION")
	c.refused(in+"stm release init --dir gaps", "already exists")

	t.Log("A terminal is asked, again after a wrong answer.")
	said = c.typeInto(fmt.Sprintf("cd %s; stm release init --dir platform --programs %s=%s", work, ownPlatform, kubernetes),
		"oci:image", "./shop-2.0.0", "./shop-1.0.0", "skip", "test", "test")
	c.contains(said, "chart shop 1.0.0 of Helm release web/web", "that is version 2.0.0, and web/web runs 1.0.0", "platform/cosign.key")
	c.equal("files with the password", c.sh("%s", in+"grep -rl hunter2 gaps platform || true"), "")

	in += "cd platform; "
	c.contains(c.sh("%s", in+"stm release next --service web=2.0.0"), "till:1.0.0 becomes "+upstream+"/till:2.0.0, as its tag holds the version of web")
	c.contains(c.sh("%s", in+"cat release.yaml"), "- shop.example.com/v1/Till")
	c.sh("%s", in+"stm bundle build release-1.0.0.yaml release.yaml --key cosign.key --to $MIRROR --plain-http")
	for _, image := range []string{"shop:1.0.0", "exporter:1.0.0", "backup:1", "exporter:2.0.0", "till:2.0.0"} {
		_, err := crane.Digest(c.Mirror + "/upstream/" + image)
		c.must(err)
	}

	t.Log("Adopting the baseline changes no workload.")
	c.sh("%s", in+"stm install --from $MIRROR --key cosign.pub --version 1.0.0 --plain-http --yes")
	c.equal("workloads", c.sh(workloads), before)

	t.Log("The update passes ChartImages, and keeps the administrator's values.")
	c.sh("stm update start 1.1.0 --wait --yes")
	c.contains(c.sh("kubectl -n web get deployment web -o yaml"), c.Mirror+"/upstream/exporter:2.0.0@sha256:", "hunter2")
	c.contains(c.releases(), "web=shop-2.0.0/2/deployed", "web=shop-1.0.0/1/deployed", "flux=shop-1.0.0/1/deployed")
}

// prepareOwnReleases writes two versions of a chart and the updater's image, pushes all other images,
// and returns the folder of the Kubernetes binaries.
func (c cluster) prepareOwnReleases(work, upstream string) string {
	stm, err := binaries.Build(c.t.Context(), "stm")
	c.must(err)
	c.must(os.Symlink(stm, filepath.Join(c.Bin(), "stm")))
	updater, err := binaries.Build(c.t.Context(), "updater")
	c.must(err)
	c.must(ocimage.Write(filepath.Join(work, "image"), ocimage.Spec{Name: "updater", Binaries: map[string]string{ownPlatform: updater}, Tags: []string{"0.2.0"}}))
	kubernetes, err := binaries.Kubernetes(c.t.Context(), "1.33.4")
	c.must(err)

	refs := []string{upstream + "/backup:1"}
	// The sandbox's imageRepository is not kubeadm's default, so a build must look there.
	for ref := range strings.FieldsSeq(c.sh("%s/kubeadm config images list --kubernetes-version v1.33.4", kubernetes)) {
		refs = append(refs, c.Mirror+"/"+path.Base(ref))
	}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		refs = append(refs, upstream+"/shop:"+version, upstream+"/exporter:"+version, upstream+"/till:"+version)
		dir := filepath.Join(work, "shop-"+version)
		for name, text := range map[string]string{
			"Chart.yaml":          fmt.Sprintf("{apiVersion: v2, name: shop, version: %s, appVersion: %[1]s}", version),
			"values.yaml":         fmt.Sprintf("{registry: %q, labels: {}, metrics: {enabled: false}}", upstream),
			"templates/shop.yaml": shopTemplate,
			"crds/till.yaml":      shopCRD,
		} {
			c.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
			c.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
	}
	for _, ref := range refs {
		image, err := mutate.ConfigFile(empty.Image, &imagev1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Author: ref})
		c.must(err)
		c.must(crane.Push(image, ref))
	}
	return kubernetes
}

// typeInto runs a command line on a terminal, and returns what that shows.
func (c cluster) typeInto(line string, answers ...string) string {
	c.t.Helper()
	cmd := c.Command(c.t.Context(), "sh", "-ec", line)
	terminal, err := pty.Start(cmd)
	c.must(err)
	defer func() { _ = terminal.Close() }()
	// Ctrl-D ends a question that was not expected.
	_, err = io.WriteString(terminal, strings.Join(answers, "\n")+"\n\x04")
	c.must(err)
	shown, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	if err := cmd.Wait(); err != nil {
		c.t.Fatalf("%s: %v\n%s", line, err, shown)
	}
	return string(shown)
}
