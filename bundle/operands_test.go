package bundle_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
)

// operator is a publisher whose chart has more templates, and whose origin holds team/web:1.0, team/migrate:1.0 and the chart.
type operator struct {
	*publisher
	origin   *mirror
	warnings []string
}

func newOperator(t *testing.T) *operator {
	o := &operator{publisher: newPublisher(t), origin: newMirror(t)}
	o.origin.load(o.build())
	o.options.Source = plainSource
	o.options.OnWarning = func(text string) { o.warnings = append(o.warnings, o.short(text)) }
	return o
}

func (o *operator) short(text string) string {
	return strings.ReplaceAll(text, o.origin.Location, "ORIGIN")
}

func (o *operator) settings(data string) {
	o.write("web/templates/settings.yaml", "kind: ConfigMap\napiVersion: v1\nmetadata: {name: settings}\ndata:\n"+strings.ReplaceAll(data, "ORIGIN", o.origin.Location))
}

// release also returns a line for each image in the summary of the first service.
func (o *operator) release() (release *bundle.Release, summary []string) {
	o.t.Helper()
	o.warnings = nil
	b := must(build.Releases(o.t.Context(), []string{o.path("release.yaml")}, o.options))(o.t)
	defer func() { _ = b.Close() }()
	for _, image := range b.Found()[0].Images {
		summary = append(summary, o.short(fmt.Sprintf("%s %v %t", image.Ref, image.Where, image.LeftOut == "")))
	}
	return &b.Contents().Releases[0].Release, summary
}

func (o *operator) want(got []string, starts ...string) {
	o.t.Helper()
	if !slices.EqualFunc(got, starts, func(line, start string) bool { return strings.HasPrefix(o.short(line), start) }) {
		o.t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(starts, "\n\t"))
	}
}

func TestBuildLetsTheOriginDecideWhatIsAnImage(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.edit("release.yaml", "images:\n", "images:\n  - {ref: 'kept.example.com/elsewhere:1', from: 'oci:images:web'}\n")
	o.settings(`  agent: ORIGIN/team/web:1.0
  chart: ORIGIN/shturval/charts/web:1.2.3_build
  hook: ORIGIN/hooks/done:now
  goneImage: ORIGIN/team/gone:1
  private: ORIGIN/team/private:1
  other: kept.example.com/elsewhere:1
  baseImage: ORIGIN/team/base
  webImage: ORIGIN/team/web
  shortImage: migrate
  password: ORIGIN/hunter2:x
  report: http://ORIGIN/url:x
  cache: cache:6379`)
	var mu sync.Mutex
	var asked []string
	o.origin.play(func(w http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if asked = append(asked, r.URL.Path); strings.Contains(r.URL.Path, "private") {
			w.WriteHeader(http.StatusForbidden)
			return true
		}
		return false
	})
	release, summary := o.release()
	o.want(release.Services[0].Chart.Images, "ORIGIN/team/web:1.0", "example.com/team/migrate:1.0", "example.com/team/web:1.0", "kept.example.com/elsewhere:1")
	o.want(summary, "ORIGIN/team/base [ConfigMap settings: field baseImage] false", "ORIGIN/team/gone:1", "ORIGIN/team/private:1",
		"ORIGIN/team/web:1.0 [ConfigMap settings: field agent] true", "example.com/team/migrate:1.0 [Pod migrate: container migrate] true",
		"example.com/team/web:1.0", "kept.example.com/elsewhere:1")
	o.want(o.warnings,
		"service web may need the image ORIGIN/team/base (ConfigMap settings: field baseImage), which is left out: the chart gives it no tag",
		"service web may need the image ORIGIN/team/gone:1 (ConfigMap settings: field goneImage), which is left out: not found",
		"service web may need the image ORIGIN/team/private:1 (ConfigMap settings: field private), which is left out: registry")
	if all := strings.Join(asked, " "); strings.Contains(all, "hunter2") || strings.Contains(all, "url") || strings.Contains(all, "base") {
		t.Errorf("the origin was asked for %s", all)
	}
}

func TestAnOperandIsInTheBundleWhereverTheChartNamesIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: example.com/team/web:1.0, %s}]}}"
	for _, manifest := range []string{
		fmt.Sprintf(pod, `args: ["--solver-image=REF"]`),
		fmt.Sprintf(pod, `args: [--engine-image, "REF"]`),
		fmt.Sprintf(pod, `env: [{name: KAFKA_IMAGES, value: "3.9=REF\n4.0=REF\n"}]`),
		`{apiVersion: example.com/v1, kind: Database, metadata: {name: a}, spec: {exporterImage: "REF"}}`,
	} {
		o.write("web/templates/operand.yaml", strings.ReplaceAll(manifest, "REF", o.origin.Location+"/team/web:1.0"))
		release, _ := o.release()
		o.want(release.Services[0].Chart.Images, "ORIGIN/team/web:1.0", "example.com/team/migrate:1.0", "example.com/team/web:1.0")
	}
}

func TestBuildNamesWhatARegistryThatIsDownMayHold(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.settings("  agent: ORIGIN/team/web:1.0")
	o.origin.play(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	o.release()
	o.want(o.warnings, "service web may need the image ORIGIN/team/web:1.0 (ConfigMap settings: field agent), which is left out: registry")
}

func TestBuildTakesTheImagesThatAServiceLists(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.write("images.txt", "# Operands\r\n"+o.origin.Location+"/team/migrate:1.0\r\nexample.com/team/web:1.0\r\n")
	for _, list := range []string{"images.txt", o.serve() + "/images.txt"} {
		o.write("release.yaml", strings.Replace(releaseYAML, "./web", fmt.Sprintf(
			"./web, imageList: %q, images: ['%s/team/web:1.0', {ref: 'a.example.com/b:1', from: 'oci:images:web', as: c}]", list, o.origin.Location), 1))
		release, summary := o.release()
		o.want(release.Services[0].Images, "ORIGIN/team/migrate:1.0", "ORIGIN/team/web:1.0", "a.example.com/b:1", "example.com/team/web:1.0")
		o.want(summary, "ORIGIN/team/migrate:1.0 [imageList "+list, "ORIGIN/team/web:1.0 [the service's images]", "a.example.com/b:1",
			"example.com/team/migrate:1.0", "example.com/team/web:1.0 [Pod web: container web imageList")
		if len(release.Images) != 5 || release.Images[2].Path != "c" {
			t.Errorf("the release holds %+v", release.Images)
		}
	}
	o.write("images.txt", o.origin.Location+"/team/gone:1")
	_, err := o.tryBuild()
	wantError(t, err, bundle.ErrNotFound, "cannot get image", "team/gone:1")
}

func TestBuildMarksTheImagesOfStaticCRDs(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.write("web/crds/gears.yaml", "{kind: CustomResourceDefinition, spec: {properties: {image: {default: 'example.com/team/web:1.0'}}}}")
	release, _ := o.release()
	o.want(release.Services[0].Chart.Static, "example.com/team/web:1.0")
}

func TestBuildAsksForTheUpdaterThatAReleaseNeeds(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	for name, version := range map[string]string{"old": "0.1.0", "new": "0.2.0"} {
		o.write(name+"/Chart.yaml", "{apiVersion: v2, name: updater, version: 1.0.0, appVersion: "+version+"}")
		o.write(name+"/templates/pod.yaml", "kind: Pod\napiVersion: v1\nmetadata: {name: u}\n"+
			"spec: {containers: [{name: u, image: 'example.com/team/web:1.0', args: ['--helper-image=example.com/team/migrate:1.0']}]}")
	}
	const operand = "  agent: example.com/team/web:1.0"
	for _, tt := range []struct {
		service, updater, settings, want string
		warnings                         int
	}{
		{},
		{service: "pinImages: true"},
		{service: "pinImages: false", want: "0.2.0"},
		{service: "pinImages: false", updater: "chart: new, minVersion: 0.1.0", want: "0.2.0"},
		{service: "pinImages: false", updater: "minVersion: 0.3.0", want: "0.3.0"},
		{service: "images: ['example.com/team/web:1.0']", want: "0.2.0"},
		{settings: operand, want: "0.2.0"},
		{settings: operand, updater: "chart: old", warnings: 1},
	} {
		o.settings(tt.settings)
		o.write("release.yaml", strings.Replace(releaseYAML, "./web", "./web, "+tt.service, 1))
		if tt.updater != "" {
			o.edit("release.yaml", "services:", "updater: {"+tt.updater+"}\nservices:")
		}
		release, _ := o.release()
		got := ""
		if release.Updater != nil {
			got = release.Updater.MinVersion
		}
		if got != tt.want || len(o.warnings) != tt.warnings || release.Services[0].Unpinned != (tt.service == "pinImages: false") {
			t.Errorf("%+v gave minVersion %q, %q and %+v", tt, got, o.warnings, release.Services[0])
		}
	}
	o.edit("release.yaml", "./web, ", "./web, pinImages: false")
	_, err := o.tryBuild()
	wantError(t, err, nil, "needs updater 0.2.0, but the release installs 0.1.0")
}

func TestBuildNamesAnAPIThatChangesTheImages(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.settings(`{{ if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}  exporter: ORIGIN/team/web:1.0{{ end }}`)
	o.release()
	o.want(o.warnings, "service web: where a cluster serves monitoring.coreos.com/v1, its chart uses ORIGIN/team/web:1.0; if yours do, add that to apiVersions")
	o.edit("release.yaml", "services:", "apiVersions: [monitoring.coreos.com/v1/ServiceMonitor]\nservices:")
	release, _ := o.release()
	o.want(slices.Concat(o.warnings, release.Services[0].Chart.Images), "ORIGIN/team/web:1.0", "example.com", "example.com")
}

func TestARemovalWithAChartOrASuccessorNeedsAnUpdaterThatHeedsIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	for fields, want := range map[string]bundle.Removal{"": {}, "chart: loki": {Chart: "loki"}, "successor: web": {Successor: "web"}} {
		o.write("release.yaml", strings.Replace(releaseYAML, "./web", "./web, replaces: shop", 1))
		o.edit("release.yaml", "services:", "remove: [{name: old, namespace: ns, "+fields+"}]\nservices:")
		release, _ := o.release()
		want.Name, want.Namespace = "old", "ns"
		needs := release.Updater != nil && release.Updater.MinVersion == "0.2.0"
		if release.Remove[0] != want || needs != (fields != "") || !slices.Equal(release.Services[0].Replaces, []string{"shop"}) {
			t.Errorf("%q gave %+v, %+v and %q", fields, release.Remove, release.Updater, release.Services[0].Replaces)
		}
	}
}
