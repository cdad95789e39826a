package helm_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/testr"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const note = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}}`

// site is one test's namespace in the shared sandbox.
type site struct {
	*testing.T
	box       *sandbox.Sandbox
	namespace string
	helm      helm.Client
	mirror    *bundle.Repository
	platform  *bundle.Release
}

func newSite(t *testing.T, box *sandbox.Sandbox, namespace string) *site {
	s := &site{T: t, box: box, namespace: namespace, platform: &bundle.Release{Version: "2.15.0"}}
	kinds, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme)
	s.ok(builder.AddToScheme(kinds))
	kube, err := client.New(box.Config, client.Options{Scheme: kinds, Log: testr.New(t)})
	s.ok(err)
	s.helm = helm.Client{Config: box.Config, Kube: kube, Log: slog.DiscardHandler}
	s.mirror, err = bundle.OpenRepository(bundle.Registry{Location: box.Mirror, PlainHTTP: true})
	s.ok(err)
	t.Cleanup(s.mirror.Close)
	s.ok(kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) run(binary string, args ...string) string {
	s.Helper()
	out, err := s.box.Run(s.Context(), binary, append(args, "--namespace", s.namespace)...)
	s.ok(err)
	return strings.TrimSpace(out)
}

// source describes a chart, by default named "app".
type source struct {
	name, version, kubeVersion, template, values, schema, crds string
}

func (s *site) load(c source) *chart.Chart {
	var files []*archive.BufferedFile
	for name, text := range map[string]string{
		"Chart.yaml":         fmt.Sprintf("{apiVersion: v2, name: %s, version: %s, kubeVersion: %q}", cmp.Or(c.name, "app"), c.version, c.kubeVersion),
		"templates/all.yaml": c.template, "values.yaml": c.values, "values.schema.json": c.schema, "crds/all.yaml": c.crds,
	} {
		if text != "" {
			files = append(files, &archive.BufferedFile{Name: name, Data: []byte(text)})
		}
	}
	loaded, err := loader.LoadFiles(files)
	s.ok(err)
	return loaded
}

func (s *site) pack(c source) []byte {
	packed, err := helmchart.Pack(s.load(c), nil)
	s.ok(err)
	return packed
}

// install is the administrator's, with the helm binary.
func (s *site) install(name string, c source, flags ...string) {
	s.Helper()
	file := filepath.Join(s.TempDir(), "app.tgz")
	s.ok(os.WriteFile(file, s.pack(c), 0o600))
	s.run("helm", append([]string{"install", name, file}, flags...)...)
}

// store adds a revision to Helm's storage and applies nothing. The chart's template is taken for its manifest.
func (s *site) store(name string, revision int, status common.Status, c source, labels map[string]string) {
	s.Helper()
	s.ok(storage.Init(driver.NewSecrets(s.box.Client.CoreV1().Secrets(s.namespace))).Create(&release.Release{
		Name: name, Namespace: s.namespace, Version: revision, Info: &release.Info{Status: status},
		Chart: s.load(c), Manifest: c.template, Labels: labels,
	}))
}

// step puts a chart into the mirror.
func (s *site) step(name string, c source) helm.Step {
	s.Helper()
	repository, err := remote.NewRepository(s.box.Mirror + "/charts/app")
	s.ok(err)
	repository.PlainHTTP = true
	layer, err := oras.PushBytes(s.Context(), repository, registry.ChartLayerMediaType, s.pack(c))
	s.ok(err)
	config, err := oras.PushBytes(s.Context(), repository, registry.ConfigMediaType, []byte("{}"))
	s.ok(err)
	manifest, err := oras.PackManifest(s.Context(), repository, oras.PackManifestVersion1_0, "", oras.PackManifestOptions{
		ConfigDescriptor: &config, Layers: []ocispec.Descriptor{layer},
		ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: "2026-01-01T00:00:00Z"},
	})
	s.ok(err)
	return helm.Step{Service: name, Wanted: helm.Wanted{
		Name: helm.Name{Namespace: s.namespace, Name: name}, Platform: s.platform, Mirror: s.mirror, NoWait: true, Timeout: time.Minute,
		Chart: bundle.Chart{Name: cmp.Or(c.name, "app"), Version: c.version, Artifact: bundle.Artifact{Path: "charts/app", Tag: c.version, Digest: manifest.Digest}},
	}}
}

func (s *site) removal(name string) helm.Step {
	return helm.Step{Service: name, Remove: true, Wanted: helm.Wanted{
		Name: helm.Name{Namespace: s.namespace, Name: name}, Chart: bundle.Chart{Name: "app"}, Platform: s.platform, Mirror: s.mirror, Timeout: time.Minute,
	}}
}

func (s *site) addImage(path, tag string) bundle.Image {
	image := bundle.Image{Ref: "example.com/" + path + ":" + tag, Artifact: bundle.Artifact{Path: path, Tag: tag, Digest: digest.FromString(path + tag)}}
	s.platform.Images = append(s.platform.Images, image)
	return image
}

// apply really takes a step.
func (s *site) apply(step helm.Step) (helm.Result, error) {
	if step.Remove {
		return s.helm.Remove(s.Context(), step.Name, time.Minute)
	}
	return s.helm.Ensure(s.Context(), step.Wanted)
}

// forecast returns a line for each change and each finding, less the findings about other tests' releases.
func (s *site) forecast(hops ...helm.Hop) (changes, findings []string) {
	route, found := s.helm.Forecast(s.Context(), hops)
	for _, c := range slices.Concat(route...) {
		changes = append(changes, fmt.Sprintf("%s: %s %s>%s %s", c.Service, c.Action, c.From, c.To, c.Note))
	}
	return changes, lines(slices.DeleteFunc(found, func(f report.Finding) bool {
		return f.Reason == v1.ReasonNotCovered || s.isOthers(f)
	}))
}

func (s *site) isOthers(f report.Finding) bool {
	return strings.HasPrefix(f.Object, "Helm release ") && !strings.HasPrefix(f.Object, "Helm release "+s.namespace+"/")
}

// uncovered returns the notes, which forecast leaves out, on what is not on the route and has a text in its name.
func (s *site) uncovered(text string, hops ...helm.Hop) []string {
	_, found := s.helm.Forecast(s.Context(), hops)
	return lines(slices.DeleteFunc(found, func(f report.Finding) bool {
		return f.Reason != v1.ReasonNotCovered || !strings.Contains(f.Object, text)
	}))
}

func lines(found report.Findings) []string {
	var lines []string
	for _, f := range found {
		reason := f.Reason
		if f.Unread {
			reason = "Unread"
		}
		lines = append(lines, fmt.Sprintf("%s %s %s: %s; %s", f.Check, reason, f.Object, f.Message, f.Remedy))
	}
	return lines
}

// want matches each line with a pattern, in which "..." stands for any text and the end is open.
func (s *site) want(got []string, patterns ...string) {
	s.Helper()
	matches := func(line, pattern string) bool {
		for part := range strings.SplitSeq(pattern, "...") {
			_, rest, found := strings.Cut(line, part)
			if line = rest; !found {
				return false
			}
		}
		return true
	}
	if !slices.EqualFunc(got, patterns, matches) {
		s.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(patterns, "\n\t"))
	}
}

// awaitPermission waits for the authorizer to see a new role binding.
func (s *site) awaitPermission(user, verb, resource string) {
	s.ok(wait.PollUntilContextTimeout(s.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := s.box.Run(ctx, "kubectl", "auth", "can-i", verb, resource, "--as", user, "--namespace", s.namespace)
		return err == nil, nil
	}))
}
