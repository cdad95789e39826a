package mirror_test

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func wantWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", words)
	}
	wantWords(t, err.Error(), words...)
}

// site is the real registry, filled piece by piece as a load would, so that a test can shape any content.
type site struct {
	t        *testing.T
	dir      string
	location string
	registry *testregistry.Registry
	client   *registry.Client
	key      *ecdsa.PrivateKey

	mu sync.Mutex
	// fault may answer a request itself, and reports whether it did.
	fault func(http.ResponseWriter, *http.Request) bool
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

func newSite(t *testing.T) *site {
	s := &site{t: t, key: newKey(t), registry: testregistry.Start(t, testregistry.Options{})}
	s.dir = s.registry.Dir
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.played(w, r) {
			s.registry.Handler().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	s.location = front.Listener.Addr().String() + "/platform"
	s.client = must(registry.New(registry.Options{Location: s.location, PlainHTTP: true}))(t)
	t.Cleanup(s.client.Close)
	return s
}

// at is another prefix of the same registry. Its requests meet none of this site's faults.
func (s *site) at(prefix string) *site {
	other := &site{t: s.t, dir: s.dir, registry: s.registry, key: s.key, location: path.Join(s.registry.Host, prefix)}
	other.client = must(registry.New(registry.Options{Location: other.location, PlainHTTP: true}))(s.t)
	s.t.Cleanup(other.client.Close)
	return other
}

func (s *site) played(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault != nil && s.fault(w, r)
}

func (s *site) play(fault func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *site) keys() bundle.Keys { return bundle.Keys{s.key.Public()} }

func (s *site) repository() *bundle.Repository {
	repository := must(bundle.OpenRepository(bundle.Registry{Location: s.location, PlainHTTP: true}))(s.t)
	s.t.Cleanup(repository.Close)
	return repository
}

func (s *site) mirror() *mirror.Mirror {
	return mirror.New(s.repository(), s.client, func(bundle.Progress) {})
}

func (s *site) blob(path string, blob oci.Blob) ocispec.Descriptor {
	ok(s.t, s.client.PushBlob(s.t.Context(), path, blob.Descriptor, blob.Content))
	return blob.Descriptor
}

func (s *site) tag(path string, manifest oci.Blob, tags ...string) oci.Blob {
	s.t.Helper()
	for _, tag := range tags {
		ok(s.t, s.client.PushManifest(s.t.Context(), path, tag, manifest))
	}
	return manifest
}

func (s *site) manifest(path string, subject *ocispec.Descriptor, layers ...string) oci.Blob {
	m := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Subject: subject}
	m.Config = s.blob(path, oci.NewBlob(ocispec.MediaTypeImageConfig, []byte("{}")))
	for _, layer := range layers {
		m.Layers = append(m.Layers, s.blob(path, oci.NewBlob(ocispec.MediaTypeImageLayer, []byte(layer))))
	}
	return must(oci.NewJSON(m.MediaType, m))(s.t)
}

// image stores a manifest whose layers are the given texts.
func (s *site) image(path string, layers ...string) oci.Blob {
	manifest := s.manifest(path, nil, layers...)
	return s.tag(path, manifest, names.DigestTag(manifest.Digest))
}

func (s *site) list(children ...oci.Blob) oci.Blob {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
	for _, child := range children {
		index.Manifests = append(index.Manifests, child.Descriptor)
	}
	return must(oci.NewJSON(index.MediaType, index))(s.t)
}

func (s *site) index(path string, children ...oci.Blob) oci.Blob {
	index := s.list(children...)
	return s.tag(path, index, names.DigestTag(index.Digest))
}

func (s *site) referrer(path string, subject oci.Blob, layer string) oci.Blob {
	referrer := s.manifest(path, &subject.Descriptor, layer)
	s.tag(path, referrer, names.DigestTag(referrer.Digest))
	s.tag(path, s.list(referrer), names.ReferrersTag(subject.Digest))
	return referrer
}

// named gives a manifest its own tag, as an image that came from example.com.
func (s *site) named(path, tag string, manifest oci.Blob) bundle.Image {
	s.tag(path, manifest, tag)
	return bundle.Image{
		Ref:      "example.com/" + path + ":" + tag,
		Artifact: bundle.Artifact{Path: path, Tag: tag, MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size},
	}
}

func (s *site) document(path, tag, name string, content []byte) oci.Blob {
	var packed bytes.Buffer
	layer := must(oci.WriteLayer(&packed, oci.Header(name, 0o644, int64(len(content))), bytes.NewReader(content), 1))(s.t)
	manifest, config, err := oci.NewImage(oci.NoPlatform(), layer)
	ok(s.t, err)
	s.blob(path, oci.Blob{Descriptor: layer.Descriptor, Data: packed.Bytes()})
	s.blob(path, config)
	signed := must(signature.Sign(s.key, path, manifest.Digest))(s.t)
	signatures, config, err := signature.NewManifest(s.blob(path, signed))
	ok(s.t, err)
	s.blob(path, config)
	s.tag(path, signatures, names.SignatureTag(manifest.Digest))
	return s.tag(path, manifest, tag)
}

// release takes the images that lie at a bare name for kubeadm's.
func (s *site) release(version string, images ...bundle.Image) oci.Blob {
	r := bundle.Release{FormatVersion: 1, Version: version, Kubernetes: &bundle.Kubernetes{Version: "1.34.3"}}
	for _, image := range images {
		r.Artifacts = append(r.Artifacts, image.Artifact)
		if strings.Contains(image.Path, "/") {
			r.Images = append(r.Images, image)
		} else {
			r.Kubernetes.Images = append(r.Kubernetes.Images, image)
		}
	}
	return s.document(names.ReleasePath, version, "release.json", must(json.Marshal(r))(s.t))
}

func (s *site) versionMap(revision int64) oci.Blob {
	return s.channel("stable", revision, versionmap.Release{Version: "2.10.0", Kubernetes: "1.34.3"})
}

// channel lets each release without a From be reached from the one before it.
func (s *site) channel(name string, revision int64, releases ...versionmap.Release) oci.Blob {
	for i := 1; i < len(releases); i++ {
		releases[i].From = cmp.Or(releases[i].From, releases[i-1].Version)
	}
	m := versionmap.Map{Channel: name, Revision: revision, Releases: releases}
	return s.document(names.ChannelPath, names.MapTag(name, revision), "versions.json", must(json.Marshal(m))(s.t))
}

// stored returns the file in which the registry keeps a blob or a manifest.
func (s *site) stored(d digest.Digest) string {
	return s.registry.BlobFile(d)
}

func (s *site) has(path string, manifest oci.Blob) bool {
	_, err := s.client.Manifest(s.t.Context(), path, manifest.Digest.String())
	return err == nil
}

func (s *site) delete(path string, manifest oci.Blob) {
	ok(s.t, s.client.DeleteManifest(s.t.Context(), path, manifest.Digest))
}

// storedBytes adds up the blobs and manifests on disk.
func (s *site) storedBytes() (size int64) {
	ok(s.t, filepath.WalkDir(filepath.Join(s.dir, "docker/registry/v2/blobs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += must(os.Stat(path))(s.t).Size()
		}
		return err
	}))
	return size
}

func (s *site) verify(quick bool) *mirror.Audit {
	s.t.Helper()
	return must(s.mirror().Verify(s.t.Context(), s.keys(), quick))(s.t)
}

func (s *site) wantWhole() {
	s.t.Helper()
	if findings := s.verify(false).Findings; len(findings) > 0 {
		s.t.Errorf("the mirror is not whole: %+v", findings)
	}
}

// onlyDistribution is for a test that rests on its files, or on its leave to delete what an index lists.
func onlyDistribution(t *testing.T) {
	if testregistry.IsZot() {
		t.Skip("zot has another layout, and protects an index's children")
	}
}
