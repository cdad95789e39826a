package authoring

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	status "helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// enter makes a folder with the files the working one.
func enter(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		ok(t, os.MkdirAll(filepath.Dir(name), 0o750))
		ok(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

// folder reads all files below the working folder.
func folder(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	ok(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(name)
		files[filepath.ToSlash(name)] = string(text)
		return err
	}))
	return files
}

// golden compares a draft and the files in the working folder, but for the updater's chart.
func golden(t *testing.T, path string, d *Draft) {
	t.Helper()
	got := strings.Join(slices.Concat(d.Summary, d.ImageChanges, d.Warnings, d.Gaps), "\n") + "\n"
	files := folder(t)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(name, "shturval-update-") && !strings.HasPrefix(name, "release-") {
			got += "-- " + name + " --\n" + files[name]
		}
	}
	if *update {
		ok(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	ok(t, err)
	equal(t, got, string(want))
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	ok(t, err)
	return path
}

// installed renders a chart of one pod, whose spec is the template.
func installed(t *testing.T, name, chartName, template, given string) helm.Installed {
	t.Helper()
	r := helm.Installed{Status: status.StatusDeployed}
	r.Name.Namespace, r.Name.Name, _ = strings.Cut(name, "/")
	r.Chart = &chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: chartName, Version: "1.2.0", AppVersion: "7"},
		Templates: []*common.File{{Name: "templates/pod.yaml", Data: []byte("apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n" + template)}},
	}
	var err error
	r.Values, err = loader.LoadValues(strings.NewReader(given))
	ok(t, err)
	manifest, err := helmchart.Render(r.Chart, helmchart.RenderOptions{Name: r.Name.Name, Namespace: r.Name.Namespace, Values: r.Values, APIVersions: []string{"example.com/v1/Probe"}})
	ok(t, err)
	r.Manifest = string(manifest)
	return r
}

func cause(release string, link operands.Link) operands.Cause {
	namespace, name, _ := strings.Cut(release, "/")
	return operands.Cause{Release: types.NamespacedName{Namespace: namespace, Name: name}, Link: link}
}

func ordinary(t *testing.T) Inventory {
	t.Helper()
	runs := func(image string) string { return fmt.Sprintf("  containers: [{image: %s}]\n", image) }
	flux, pending := installed(t, "apps/shop", "shop", runs("shop:1"), ""), installed(t, "b/cache", "redis", runs("redis:7"), "")
	flux.Manager, pending.Status = "Flux", status.StatusPendingUpgrade
	s := Inventory{
		Kubeadm: &kubeadm.Cluster{Config: kubeadm.Config{KubernetesVersion: "v1.33.4", ImageRepository: "registry.k8s.io"}, Nodes: []kubeadm.Node{{Platform: "linux/amd64"}, {Platform: "windows/amd64"}}},
		Releases: []helm.Installed{
			installed(t, "a/cache", "redis", runs("redis:7"), ""), flux, pending,
			{Name: helm.Name{Namespace: "b", Name: "half"}, Status: status.StatusPendingInstall},
			installed(t, "kube-system/net", "net", runs("quay.io/net/agent:3")+"  volumes: [{hostPath: {path: /etc/cni/net.d}}]", ""),
			installed(t, "web/123", "web", "  containers: [{image: web:1}, {image: busybox}, {image: {{ .Values.sidecar }}}]", "{sidecar: 'envoy:2', password: hunter2}"),
		},
	}
	causes := map[string][]operands.Cause{
		"kube-system/net-x": {cause("kube-system/net", operands.Own)}, "net/node-x": {cause("kube-system/net", operands.Made)}, "web/123": {cause("web/123", operands.Own)},
	}
	for pod, ref := range map[string]string{
		"kube-system/kube-apiserver-a": "registry.k8s.io/kube-apiserver:v1.33.4", "kube-system/etcd-a": "registry.k8s.io/etcd:3.5.21-0",
		"kube-system/coredns-x": "registry.k8s.io/coredns/coredns:v1.12.0", "kube-system/net-x": "quay.io/net/agent:3", "net/node-x": "quay.io/net/node:v1.2.0",
		"apps/shop-x": "docker.io/library/shop:1", "web/123": "docker.io/library/web:1", "web/debug": "docker.io/library/busybox:latest",
	} {
		namespace, name, _ := strings.Cut(pod, "/")
		s.Uses = append(s.Uses, Use{Image: ref, Namespace: namespace, Name: name, Causes: causes[pod], Kubeadm: strings.HasPrefix(ref, "registry.k8s.io/")})
	}
	s.APIVersions = []string{"example.com/v1", "example.com/v1/Probe"}
	return s
}

func writeBaseline(t *testing.T, s Inventory, o BaselineOptions) (*Draft, error) {
	t.Helper()
	o.Dir, o.Version, o.UpdaterVersion = ".", "1.0.0", "0.3.0"
	d, err := Baseline(t.Context(), s, o)
	if err != nil {
		return nil, err
	}
	return d, d.Write()
}

func TestBaselineAndItsSuccessor(t *testing.T) {
	first, second := testdata(t, "baseline.txt"), testdata(t, "next.txt")
	enter(t, nil)
	d, err := writeBaseline(t, ordinary(t), BaselineOptions{UpdaterImage: "example.com/updater:0.3.0", Charts: map[string]string{
		"cache": "oci://example.com/charts", "b/cache": "https://b.example.com/", "net": "https://example.com/net", "123": "oci://example.com/web",
	}})
	ok(t, err)
	golden(t, first, d)
	before := folder(t)
	contains(t, before["shturval-update-0.3.0/Chart.yaml"], "\nversion: 0.3.0\nappVersion: 0.3.0\n")
	contains(t, before["shturval-update-0.3.0/templates/_chart.tpl"], "shturval.image")

	d, err = writeNext(t, NextOptions{Kubernetes: "1.34.3", Services: map[string]string{"123": "2.0.0", "net": "1.3.0"}, UpdaterImage: "example.com/updater:0.4.0", UpdaterVersion: "0.4.0"})
	ok(t, err)
	golden(t, second, d)
	after := folder(t)
	equal(t, after["release-1.0.0.yaml"], before["release.yaml"])
	equal(t, after["shturval-update-0.3.0/Chart.yaml"], before["shturval-update-0.3.0/Chart.yaml"])
	contains(t, after["shturval-update-0.4.0/Chart.yaml"], "\nversion: 0.4.0\n")
	file, err := releasefile.Parse([]byte(after["release.yaml"]))
	ok(t, err)
	equal(t, fmt.Sprint(file.Kubernetes.Programs), "map[linux/amd64:https://dl.k8s.io/release/v1.34.3/bin/linux/amd64]")
}

func TestBaselineHonoursImageRepositories(t *testing.T) {
	enter(t, nil)
	s := Inventory{Kubeadm: ordinary(t).Kubeadm, Uses: []Use{{Image: "example.com/k8s/kube-proxy:v1.33.4", Kubeadm: true}}}
	s.Kubeadm.Config.ImageRepository, s.Kubeadm.Config.DNS.ImageRepository = "example.com/k8s", "example.com/dns"
	_, err := writeBaseline(t, s, BaselineOptions{UpdaterImage: "example.com/updater:1"})
	ok(t, err)
	file, err := releasefile.Parse([]byte(folder(t)["release.yaml"]))
	ok(t, err)
	equal(t, fmt.Sprint(file.Kubernetes.Source("etcd"), " ", file.Kubernetes.Source("coredns"), " ", len(file.Images)), "example.com/k8s/etcd example.com/dns/coredns 1")
}

func TestBaselineKeepsAnOfficialImageBesideAMirror(t *testing.T) {
	enter(t, nil)
	s := Inventory{Kubeadm: ordinary(t).Kubeadm}
	config := &s.Kubeadm.Config
	config.ImageRepository, config.DNS.ImageRepository, config.Etcd.Local.ImageRepository = "example.com/k8s", "registry.k8s.io/coredns", "registry.k8s.io"
	_, err := writeBaseline(t, s, BaselineOptions{UpdaterImage: "example.com/updater:1"})
	ok(t, err)
	file, err := releasefile.Parse([]byte(folder(t)["release.yaml"]))
	ok(t, err)
	k := file.Kubernetes
	equal(t, fmt.Sprintf("%q %q %q", k.Source("pause"), k.Source("coredns"), k.Source("etcd")), `"example.com/k8s/pause" "registry.k8s.io/coredns/coredns" ""`)
}

func TestBaselineWarnsOfNodesWithoutPrograms(t *testing.T) {
	enter(t, nil)
	d, err := writeBaseline(t, Inventory{Kubeadm: ordinary(t).Kubeadm}, BaselineOptions{Programs: map[string]string{"linux/arm64": "https://example.com/arm64"}})
	ok(t, err)
	contains(t, strings.Join(d.Warnings, "\n"), "has linux/amd64 nodes, which --programs leaves out")
}

func TestBaselineNamesTheTagOfTheUpdatersImage(t *testing.T) {
	for tag, want := range map[string]string{"0.3.0": "from: oci:./image:0.3.0\n", "ours": "from: oci:./image\n"} {
		enter(t, map[string]string{"updater": "a binary"})
		ok(t, ocimage.Write("image", ocimage.Spec{Name: "updater", Binaries: map[string]string{"linux/amd64": "updater"}, Tags: []string{tag}}))
		_, err := writeBaseline(t, Inventory{}, BaselineOptions{UpdaterImage: "oci:image"})
		ok(t, err)
		contains(t, folder(t)["release.yaml"], want)
	}
}

func TestBaselineWithoutKubeadm(t *testing.T) {
	enter(t, nil)
	_, err := writeBaseline(t, Inventory{}, BaselineOptions{UpdaterImage: "example.com/updater:1"})
	ok(t, err)
	_, err = writeNext(t, NextOptions{Kubernetes: "1.34.3"})
	refused(t, err, "has no kubernetes section")
	_, err = writeNext(t, NextOptions{AllowEmpty: true})
	ok(t, err)
}

func TestBaselineRefusals(t *testing.T) {
	for want, o := range map[string]BaselineOptions{
		`no Helm release "nett"`:             {Charts: map[string]string{"nett": "https://example.com"}},
		`no Helm release "c/cache"`:          {Skip: []string{"c/cache"}},
		"is version 2.0.0, and kube-system/": {Charts: map[string]string{"net": "oci://example.com/net:2.0.0"}},
		"that is the chart other":            {Charts: map[string]string{"net": "other"}},
		"leave the login out":                {Charts: map[string]string{"net": "https://me:pw@example.com"}},
		"starts with https:// or oci://":     {Charts: map[string]string{"net": "http://example.com"}},
		"not an OCI layout":                  {UpdaterImage: "oci:dist/image"},
		"is not an image's source":           {UpdaterImage: "dist/image"},
		"write a platform":                   {Programs: map[string]string{"amd64": "."}},
		"nothing was written":                {},
	} {
		t.Run(want, func(t *testing.T) {
			files := map[string]string{"other/Chart.yaml": "{apiVersion: v2, name: other, version: 1.2.0}", "image-values/123.yaml": "mine"}
			enter(t, files)
			_, err := writeBaseline(t, ordinary(t), o)
			refused(t, err, want)
			equal(t, fmt.Sprint(folder(t)), fmt.Sprint(files))
		})
	}
}

func TestHelmRepositories(t *testing.T) {
	index := func(name, appVersion, url string) string {
		return fmt.Sprintf("{apiVersion: v1, entries: {%s: [{apiVersion: v2, name: %[1]s, version: 1.2.0, appVersion: %q, urls: [%q]}]}}", name, appVersion, url)
	}
	enter(t, map[string]string{
		"repositories.yaml": `repositories: [{name: a, url: "https://me:pw@a.example.com/?sig=secret"}, {name: b, url: "https://b.example.com"}, {name: c, url: "https://c.example.com"},
  {name: d, url: "https://d.example.com"}, {name: e, url: "https://e.example.com"}, {name: uncached, url: "https://u.example.com"}]`,
		"a-index.yaml": index("net", "7", "net.tgz"), "b-index.yaml": index("net", "another's", "net.tgz"),
		"c-index.yaml": index("redis", "7", "oci://c.example.com/charts/redis:1.2.0"),
		"d-index.yaml": index("web", "7", "web.tgz"), "e-index.yaml": index("web", "7", "web.tgz"),
	})
	repositories, err := ReadRepositories("repositories.yaml", ".")
	ok(t, err)
	var asked []string
	_, err = writeBaseline(t, ordinary(t), BaselineOptions{Repositories: repositories, UpdaterImage: "example.com/updater:1", Ask: func(question string, accept func(string) error) error {
		asked = append(asked, question)
		return accept("e/web")
	}})
	ok(t, err)
	equal(t, fmt.Sprint(len(asked)), "1")
	contains(t, asked[0], "https://d.example.com/web:1.2.0, https://e.example.com/web:1.2.0")
	contains(t, folder(t)["release.yaml"], "chart: https://a.example.com/net:1.2.0\n", "chart: oci://c.example.com/charts/redis:1.2.0\n", "chart: https://e.example.com/web:1.2.0\n")
}

func TestARepositoryURLKeepsItsQueryLast(t *testing.T) {
	equal(t, completed("https://example.com/stable/?ref=main", &chart.Metadata{Name: "web", Version: "1.2.0"}), "https://example.com/stable/web:1.2.0?ref=main")
}

func TestUpdaterVersion(t *testing.T) {
	own := UpdaterVersion("devel")
	equal(t, UpdaterVersion("1.2.3"), "1.2.3")
	equal(t, UpdaterVersion("0.0.0-20260101120000-c8957c9abcde"), own)
	c, err := readChart("../../../charts/shturval-update")
	ok(t, err)
	equal(t, own, c.AppVersion())
}
