package build

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Options configures Releases.
type Options struct {
	// Key signs the release and the map. It must be ECDSA P-256.
	Key crypto.Signer
	// Source says how to reach a registry that charts or images come from. It is asked once for each
	// host, and the Location of its answer is ignored. Nil means HTTPS with no credentials.
	Source func(ctx context.Context, host string) bundle.Registry
	// CA holds PEM certificates to trust, besides the system's, for charts and binaries at https:// URLs.
	CA []byte
	// HelmRepositories is the path of Helm's repositories.yaml, which has the logins of classic repositories. It may be empty.
	HelmRepositories string
	// CacheDir is a folder in which downloads are kept for later builds. Empty means none.
	CacheDir string
	// Platforms, such as "linux/amd64", are the only ones whose binaries and images are taken. Empty means all.
	// An image that loses a platform gets another digest, and one that is named by its digest stays whole.
	Platforms []string
	// OnProgress and OnWarning may be nil.
	OnProgress func(bundle.Progress)
	OnWarning  func(string)
}

// builder gathers the content of one release.
type builder struct {
	*workshop
	// source is the path of file.
	source   string
	file     *releasefile.File
	versions *versionmap.Map
	// dir is what the file's paths are relative to. scratch lives as long as the bundle.
	dir, scratch string
	// kubeVersion is what charts are rendered for.
	kubeVersion string
	// updaterVersion is that of the release's updater, if it has one.
	updaterVersion string
	// entries holds what the file says about images, and answers what origins say about the charts' candidates.
	entries  map[string]releasefile.Image
	answers  map[string]answer
	binaries []*binary
}

// Map makes a signed bundle of a version map alone, as for withdrawing a release.
func Map(ctx context.Context, mapFile string, key crypto.Signer) (*bundle.Bundle, error) {
	versions, err := readMapFile(mapFile, mapFile)
	if err != nil {
		return nil, err
	}
	c := bundleformat.NewCollection()
	if err := addMap(c, key, versions); err != nil {
		return nil, err
	}
	return bundle.Assemble(ctx, mapFile, c, nil, func() error { return nil })
}

// build does the quick checks first.
func (b *builder) build(ctx context.Context) error {
	release := &bundle.Release{FormatVersion: bundleformat.Version, Version: string(b.file.Version)}
	for _, removal := range b.file.Remove {
		release.Remove = append(release.Remove, bundle.Removal(removal))
	}
	for _, add := range []func(context.Context, *bundle.Release) error{b.addNotes, b.addCharts, b.gatherBinaries, b.addImages, b.addBinaries, b.addHost} {
		if err := add(ctx, release); err != nil {
			return err
		}
	}
	release.Artifacts = release.NamedArtifacts()
	release.NameArtifacts(b.Collection)
	return cmp.Or(addDocument(b.Collection, b.Key, names.ReleasePath, release.Version, names.ReleaseFile, release), addMap(b.Collection, b.Key, b.versions))
}

func readMapFile(path, shown string) (*versionmap.Map, error) {
	text, err := safetext.ReadFile(path, stored.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("read the version map: %w", err)
	}
	versions, err := versionmap.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return versions, nil
}

func (b *builder) versionMap() (*versionmap.Map, error) {
	versions, err := readMapFile(b.path(b.file.VersionMap), b.file.VersionMap)
	if err != nil {
		return nil, err
	}
	entry, listed := versions.Find(string(b.file.Version))
	if !listed {
		return nil, fmt.Errorf("%s does not list release %s; add it and raise the revision", b.file.VersionMap, b.file.Version)
	}
	if k := b.file.Kubernetes; k != nil && string(k.Version) != entry.Kubernetes {
		return nil, fmt.Errorf("release %s has Kubernetes %s, but its entry in %s has kubernetes: %q; make them agree", b.file.Version, k.Version, b.file.VersionMap, entry.Kubernetes)
	}
	b.kubeVersion = entry.Kubernetes
	return versions, nil
}

func (b *builder) addNotes(_ context.Context, release *bundle.Release) error {
	if b.file.Notes == "" {
		return nil
	}
	text, err := safetext.ReadFile(b.path(b.file.Notes), releasefile.MaxSize)
	if err == nil {
		release.Notes, err = plainText(text)
	}
	if err != nil {
		return fmt.Errorf("notes: %w", err)
	}
	return nil
}

// plainText makes notes the same whichever editor or checkout they went through.
func plainText(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", errors.New("the file is not UTF-8; save it as that")
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

func (b *builder) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.dir, name)
}

func newArtifact(path, tag string, manifest ocispec.Descriptor) bundle.Artifact {
	return bundle.Artifact{Path: path, Tag: tag, MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size}
}
