package bundle_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
)

func TestSeveralReleasesMakeOneBundle(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	p.write("old.yaml", strings.Replace(releaseYAML, "2.15.0", "2.14.0", 1))
	build := func(first, second string) (string, error) {
		b, err := build.Releases(t.Context(), []string{p.path(first), p.path(second)}, build.Options{Key: p.key})
		if err != nil {
			return "", err
		}
		defer func() { _ = b.Close() }()
		file := filepath.Join(t.TempDir(), "both.tar")
		_, err = b.WriteFile(t.Context(), file, bundle.WriteOptions{})
		return file, err
	}
	file := must(build("old.yaml", "release.yaml"))(t)
	if fileDigest(t, file) != fileDigest(t, must(build("release.yaml", "old.yaml"))(t)) {
		t.Error("the order of the files changes the bundle")
	}
	if got := contents(t, file); len(got.Releases) != 2 || len(got.Maps) != 1 || got.Releases[1].Digest != contents(t, p.build()).Releases[0].Digest {
		t.Errorf("want two releases, each as if built alone, and one map; got %+v", got)
	}
	m.load(file)
	ok(t, m.complete(p.keys()))

	_, err := build("release.yaml", "release.yaml")
	wantError(t, err, nil, "are both release 2.15.0")
	p.edit("old.yaml", "./web", "./gone")
	_, err = build("old.yaml", "release.yaml")
	wantError(t, err, nil, "old.yaml: service web")
	p.write("other.yaml", versionsYAML+"  - {version: 2.15.1, kubernetes: 1.34.3, from: \"2.15.0\"}\n")
	p.edit("old.yaml", "versions.yaml", "other.yaml")
	_, err = build("old.yaml", "release.yaml")
	wantError(t, err, nil, "both are revision 9")
}

func TestPlatformsLeaveOutTheOthers(t *testing.T) {
	t.Parallel()
	p, ctx := newPublisher(t), t.Context()
	all := map[string]string{}
	for _, architecture := range []string{"amd64", "arm64", "s390x"} {
		p.write(architecture, "a binary for "+architecture)
		all["linux/"+architecture] = p.path(architecture)
	}
	ok(t, ocimage.Write(p.path("images"), ocimage.Spec{Name: "app", Binaries: all, Tags: []string{"web", "migrate"}}))
	original := must(imagesource.FromLayout(ctx, p.path("images"), "web"))(t).Root
	children := must(oci.ParseLinks(original))(t).Manifests
	whole := contents(t, p.build())

	for _, tt := range []struct{ platforms, has, warning string }{
		{"linux/arm64", "linux/arm64", ""},
		{"linux/arm64 linux/amd64", "linux/amd64 linux/arm64", ""},
		{"linux/amd64 linux/ppc64le", "linux/amd64", "cannot run on linux/ppc64le nodes"},
		{"linux/ppc64le", "linux/amd64 linux/arm64 linux/s390x", "cannot run on linux/ppc64le nodes"},
	} {
		var warnings string
		p.options.Platforms, p.options.OnWarning = strings.Fields(tt.platforms), func(text string) { warnings += text }
		file, m := p.build(), newMirror(t)
		m.load(file)
		ok(t, m.complete(p.keys()))
		got := contents(t, file)
		web := got.Releases[0].Images[1]
		has := must(m.open().Platforms(ctx, web.Artifact))(t)
		if strings.Join(has, " ") != tt.has || (got.Blobs < whole.Blobs) != (len(has) < 3) {
			t.Errorf("%s: the mirror has %v, and the bundle %d of %d blobs", tt.platforms, has, got.Blobs, whole.Blobs)
		}
		if !strings.Contains(warnings, tt.warning) || tt.warning == "" && warnings != "" {
			t.Errorf("%s: warnings = %q", tt.platforms, warnings)
		}
		if tt.platforms == "linux/arm64" && web.Digest != children[1].Digest {
			t.Errorf("the image is %s, want its author's own manifest %s", web.Digest, children[1].Digest)
		}
	}

	p.options.Platforms = []string{"linux/amd64"}
	p.edit("web/values.yaml", "web:1.0", "web:1.0@"+original.Digest.String())
	p.edit("release.yaml", "web:1.0", "web:1.0@"+original.Digest.String())
	if web := contents(t, p.build()).Releases[0].Images[1]; web.Digest != original.Digest {
		t.Errorf("an image that the chart pins has become %s", web.Digest)
	}
	p.edit("release.yaml", "services:", "kubernetes: {version: 1.34.3, programs: {linux/arm64: ./bin}}\nservices:")
	_, err := p.tryBuild()
	wantError(t, err, nil, "is to serve linux/amd64, but the release has no Kubernetes binaries for it")
}

func TestLayersAreDownloadedOnce(t *testing.T) {
	t.Parallel()
	p, source := newPublisher(t), newMirror(t)
	source.load(p.build())
	p.edit("release.yaml", "oci:images:web", source.Location+"/team/web:1.0")
	p.edit("release.yaml", "oci:images:migrate", source.Location+"/team/migrate:1.0")
	var downloads atomic.Int64
	source.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") {
			downloads.Add(1)
		}
		return false
	})
	p.options.CacheDir, p.options.Source = t.TempDir(), func(context.Context, string) bundle.Registry { return bundle.Registry{PlainHTTP: true} }
	want := fileDigest(t, p.build())
	entries := must(filepath.Glob(p.options.CacheDir + "/*/*"))(t)
	if n := downloads.Swap(0); n == 0 || int(n) != len(entries) {
		t.Fatalf("%d downloads left %v", n, entries)
	}
	ok(t, os.WriteFile(slices.Min(entries), []byte("damaged"), 0o600))
	if got := fileDigest(t, p.build()); got != want || downloads.Load() != 1 {
		t.Errorf("the second build took %d downloads, want 1 for the damaged entry; its file is %s, want %s", downloads.Load(), got, want)
	}
}
