package ocimage_test

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// write builds an image for two platforms from files that were last changed at the given time.
func write(t *testing.T, changed time.Time, tags ...string) v1.ImageIndex {
	t.Helper()
	dir := t.TempDir()
	spec := ocimage.Spec{Name: "updater", Tags: tags, Binaries: map[string]string{}}
	for _, arch := range []string{"amd64", "arm64"} {
		file := filepath.Join(dir, arch)
		if err := os.WriteFile(file, []byte(arch), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(file, changed, changed); err != nil {
			t.Fatal(err)
		}
		spec.Binaries["linux/"+arch] = file
	}
	if err := ocimage.Write(filepath.Join(dir, "layout"), spec); err != nil {
		t.Fatal(err)
	}
	return must(layout.ImageIndexFromPath(filepath.Join(dir, "layout")))
}

func files(image v1.Image) (list []string) {
	archive := tar.NewReader(mutate.Extract(image))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		list = append(list, fmt.Sprintf("%s %o %s", filepath.Clean(header.Name), header.Mode, must(io.ReadAll(archive))))
	}
	return list
}

func TestEachPlatformRunsItsBinaryAsNonRoot(t *testing.T) {
	root := write(t, time.Now(), "1.0.0")
	if err := validate.Index(root); err != nil {
		t.Fatal(err)
	}
	tagged := must(root.IndexManifest()).Manifests[0]
	if got := tagged.Annotations["org.opencontainers.image.ref.name"]; got != "1.0.0" {
		t.Errorf("ref name = %q", got)
	}
	index := must(root.ImageIndex(tagged.Digest))
	for i, arch := range []string{"amd64", "arm64"} {
		image := must(index.Image(must(index.IndexManifest()).Manifests[i].Digest))
		file := must(image.ConfigFile())
		got := fmt.Sprintln(file.Platform(), file.Config.Entrypoint, file.Config.User, file.Config.Labels["org.opencontainers.image.version"])
		if want := "linux/" + arch + " [/updater] 65532:65532 1.0.0\n"; got != want {
			t.Errorf("config = %q, want %q", got, want)
		}
		if got, want := files(image), []string{"tmp 1777 ", "updater 755 " + arch}; !slices.Equal(got, want) {
			t.Errorf("files = %q, want %q", got, want)
		}
	}
}

func TestDigestDependsOnTheTagButNotOnFileTimes(t *testing.T) {
	first := must(write(t, time.Unix(1000, 0), "1.0.0", "2.0.0").IndexManifest()).Manifests
	again := must(write(t, time.Unix(2000, 0), "1.0.0").IndexManifest()).Manifests
	if first[0].Digest != again[0].Digest {
		t.Errorf("two builds gave %s and %s", first[0].Digest, again[0].Digest)
	}
	if first[0].Digest == first[1].Digest {
		t.Error("two versions have the same digest")
	}
}
