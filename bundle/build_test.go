package bundle_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

func TestBuildIsReproducible(t *testing.T) {
	t.Parallel()
	first, second := newPublisher(t), newPublisher(t)
	second.key = first.key
	for _, p := range []*publisher{first, second} {
		for _, subchart := range []string{"a", "b", "c", "d"} {
			p.write("web/charts/"+subchart+"/Chart.yaml", "apiVersion: v2\nversion: 1.0.0\nname: "+subchart)
		}
		p.edit("release.yaml", "services:", "notes: notes.md\nservices:")
	}
	first.write("notes.md", "# Новое\n\nFaster.\n")
	second.write("notes.md", "\uFEFF# Новое\r\n\r\nFaster.\r\n")
	second.edit("release.yaml", "version: 2.15.0\n", "\uFEFFversion: v2.15.0\r\n")
	ok(t, os.Chtimes(second.path("web/Chart.yaml"), time.Time{}, time.Unix(1e9, 0)))
	ok(t, os.Chmod(second.path("web/values.yaml"), 0o400))
	if !bytes.Equal(must(os.ReadFile(first.build()))(t), must(os.ReadFile(second.build()))(t)) {
		t.Error("two builds of the same release differ")
	}
}

func TestBuildFindsImagesAndMergesValues(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	p.write("extra.yaml", "image: nginx")
	p.edit("release.yaml", "chart: ./web}\nimages:", `chart: ./web, imageValues: [extra.yaml], values: {limits: {cpu: 4, memory: null}}}
  - {name: second, namespace: web, chart: ./web}
images:
  - {ref: "docker.io/library/nginx", from: "oci:images:web", as: proxy}`)
	file := p.build()
	release := contents(t, file).Releases[0]
	chart := release.Services[0].Chart
	if want := []string{"docker.io/library/nginx:latest", "example.com/team/migrate:1.0", "example.com/team/web:1.0"}; !slices.Equal(chart.Images, want) {
		t.Errorf("images = %v, want %v", chart.Images, want)
	}
	if nginx := release.Images[0]; nginx.Path != "proxy" || nginx.Tag != "latest" || len(release.Artifacts) != 5 {
		t.Errorf("nginx = %+v among %d artifacts", nginx, len(release.Artifacts))
	}
	if other := release.Services[1].Chart; chart.Tag != "1.2.3_build" || other.Tag != "" || other.Digest == chart.Digest {
		t.Errorf("the two forms of the chart are %+v and %+v", chart.Artifact, other.Artifact)
	}
	m.load(file)
	values := must(loader.LoadArchive(bytes.NewReader(must(m.open().Chart(t.Context(), chart))(t))))(t).Values
	if want := map[string]any{"image": "example.com/team/web:1.0", "limits": map[string]any{"cpu": 4.0}}; !reflect.DeepEqual(values, want) {
		t.Errorf("values = %v, want %v", values, want)
	}
}

func plainSource(context.Context, string) bundle.Registry { return bundle.Registry{PlainHTTP: true} }

func TestBuildKeepsDigestsFromEverySource(t *testing.T) {
	t.Parallel()
	p, upstream := newPublisher(t), newMirror(t)
	file := p.build()
	upstream.load(file)
	original := contents(t, file).Releases[0]
	chart, web := original.Services[0].Chart, original.Images[1]
	archive := must(upstream.open().Chart(t.Context(), chart))(t)
	p.write("web.tgz", string(archive))
	site := p.serve()
	p.options.Source = plainSource

	for _, change := range [][2]string{
		{"./web", "web.tgz"},
		{"./web", site + "/web.tgz"},
		{"./web", "oci://" + upstream.Location + "/shturval/charts/web:1.2.3+build"},
		{"oci:images:web", upstream.Location + "/team/web"},
		{"oci:images:web", upstream.Location + "/team/web@" + web.Digest.String()},
	} {
		p.write("release.yaml", strings.Replace(releaseYAML, change[0], change[1], 1))
		if got := contents(t, p.build()).Releases[0].Digest; got != original.Digest {
			t.Errorf("with %s the release is %s, want %s", change[1], got, original.Digest)
		}
	}

	p.write("release.yaml", strings.Replace(releaseYAML, "./web", `"https://me:s3cret@`+strings.TrimPrefix(site, "https://")+`/gone.tgz?token=s3cret"`, 1))
	if _, err := p.tryBuild(); err == nil || !strings.Contains(err.Error(), "404") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want a 404 and no secret", err)
	}

	// An image in its own registry needs no entry, and a build can be loaded with no file between.
	p.write("release.yaml", releaseYAML)
	p.edit("web/values.yaml", "example.com", upstream.Location)
	p.options.Key = p.key
	b, m := must(build.Releases(t.Context(), []string{p.path("release.yaml")}, p.options))(t), newMirror(t)
	defer func() { _ = b.Close() }()
	must(bundle.Load(t.Context(), []*bundle.Bundle{b}, bundle.LoadOptions{To: []bundle.Registry{m.Registry}}))(t)
	ok(t, m.complete(p.keys()))
	if got := must(m.client.Manifest(t.Context(), "platform/team/web", "1.0"))(t).Digest; got != web.Digest {
		t.Errorf("the image became %s, want %s", got, web.Digest)
	}
}

func TestBuildTakesAnImageFromDockerSave(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	web := must(random.Image(1024, 2))(t)
	ok(t, tarball.MultiWriteToFile(p.path("saved.tar"), map[name.Tag]v1.Image{
		must(name.NewTag("example.com/team/web:1.0"))(t): web,
		must(name.NewTag("example.com/other:1.0"))(t):    must(random.Image(1024, 1))(t),
	}))
	p.edit("release.yaml", "oci:images:web", "docker-archive:saved.tar")
	m.load(p.build())
	ok(t, m.complete(p.keys()))
	links := must(oci.ParseLinks(must(m.client.Manifest(t.Context(), "team/web", "1.0"))(t)))(t)
	if want := must(web.ConfigName())(t).String(); links.Config.Digest.String() != want {
		t.Errorf("the image's ID is %s, want %s", links.Config.Digest, want)
	}
}

func TestBuildRefuses(t *testing.T) {
	t.Parallel()
	upstream := newMirror(t)
	zeros := "sha256:" + strings.Repeat("0", 64)
	for _, tt := range []struct{ file, old, replacement, want string }{
		{"release.yaml", "2.15.0", "2.16.0", "does not list release 2.16.0"},
		{"release.yaml", "services:", "kubernetes: {version: 1.33.4, programs: {linux/amd64: .}}\nservices:", `has kubernetes: "1.34.3"`},
		{"release.yaml", "services:", "updater: {chart: web}\nservices:", "exactly one image"},
		{"release.yaml", "services:", "notes: gone.md\nservices:", "gone.md"},
		{"release.yaml", "./web", "./gone", "service web: chart ./gone"},
		{"release.yaml", "./web", "binary", "not a packaged Helm chart"},
		{"release.yaml", "./web", "oci://" + upstream.Location + "/web", "with a version"},
		{"release.yaml", "images:web", "images:gone", "has no tag gone (its tags: web, migrate)"},
		{"release.yaml", "images:web", "images", "holds 2 images"},
		{"release.yaml", `images:migrate"`, `images:migrate", as: team/web`, "both would land at team/web:1.0"},
		{"release.yaml", `images:migrate"`, `images:migrate", as: shturval/release`, "kept for releases"},
		{"web/values.yaml", "example.com", upstream.Location, "cannot get image " + upstream.Location + "/team/web:1.0, which chart web uses"},
		{"web/values.yaml", "web:1.0", "web:1.0@" + zeros, "holds another image"},
		{"web/values.yaml", "web:1.0", "'web:'", "Pod web"},
		{"web/Chart.yaml", "name: web", "name: web\nkubeVersion: <1.34.0", "incompatible with Kubernetes"},
		{"web/Chart.yaml", "name: web", "name: web\ndependencies: [{name: db, version: 1.0.0}]", "helm dependency build"},
		{"versions.yaml", "revision", "revison", "versions.yaml: line 4"},
	} {
		p := newPublisher(t)
		p.options.Source = plainSource
		p.edit(tt.file, tt.old, tt.replacement)
		_, err := p.tryBuild()
		wantError(t, err, nil, tt.want)
	}
}

func TestAFailedBuildLeavesNoFile(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	for _, blob := range must(filepath.Glob(p.path("images/blobs/sha256/*")))(t) {
		if isLayer := !bytes.HasPrefix(must(os.ReadFile(blob))(t), []byte("{")); isLayer {
			ok(t, os.WriteFile(blob, []byte("damaged"), 0o600))
		}
	}
	file, err := p.tryBuild()
	wantError(t, err, oci.ErrCorrupt, "cannot get image example.com/team/")
	if left := must(os.ReadDir(filepath.Dir(file)))(t); len(left) > 0 {
		t.Errorf("the build left %v", left)
	}
}
