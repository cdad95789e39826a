// Package build makes signed bundles from release files. It is apart from package bundle, so that a binary that only reads releases does not link Helm.
package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// workshop is what the releases of one build share.
type workshop struct {
	Options
	*bundleformat.Collection
	// temporary lives as long as the bundle.
	temporary        string
	cache            *oci.Cache
	helmRepositories map[string]helmRepository
	found            []bundle.ServiceImages

	mu      sync.Mutex
	clients map[string]func() (*registry.Client, error)
	warned  map[string]bool
}

// Releases makes one signed bundle of the releases that the files describe, in any order, and of their maps. It pins every
// image, but their layers are fetched only when the bundle is written or loaded. The same inputs and key give the same bundle.
func Releases(ctx context.Context, releaseFiles []string, o Options) (*bundle.Bundle, error) {
	if o.Key == nil {
		return nil, errors.New("building a bundle needs a key to sign it")
	}
	if len(releaseFiles) == 0 {
		return nil, errors.New("building a bundle needs a release file")
	}
	w, err := newWorkshop(o)
	if err != nil {
		return nil, err
	}
	var built *bundle.Bundle
	if err = w.buildAll(ctx, releaseFiles); err == nil {
		built, err = bundle.Assemble(ctx, strings.Join(releaseFiles, ", "), w.Collection, w.found, w.close)
	}
	if err != nil {
		return nil, redact.Error(errors.Join(err, w.close()))
	}
	return built, nil
}

func newWorkshop(o Options) (w *workshop, err error) {
	o.Platforms = slices.Compact(slices.Sorted(slices.Values(o.Platforms)))
	if err := kubebinary.CheckPlatforms(o.Platforms); err != nil {
		return nil, err
	}
	w = &workshop{
		Options: o, Collection: bundleformat.NewCollection(),
		helmRepositories: map[string]helmRepository{}, clients: map[string]func() (*registry.Client, error){}, warned: map[string]bool{},
	}
	w.cache = oci.NewCache(o.CacheDir, func(err error) { w.warn("downloads are not being cached: %v", err) })
	w.temporary, err = os.MkdirTemp("", "stm-build-")
	return w, err
}

// buildAll reads every file before it fetches anything.
func (w *workshop) buildAll(ctx context.Context, releaseFiles []string) error {
	var builders []*builder
	for _, name := range releaseFiles {
		b, err := w.newBuilder(name)
		if err != nil {
			return err
		}
		for _, earlier := range builders {
			if err := b.checkBeside(earlier); err != nil {
				return err
			}
		}
		builders = append(builders, b)
	}
	// Where two releases use one tag differently, the older gets it.
	slices.SortFunc(builders, func(a, b *builder) int {
		if versionmap.Older(string(a.file.Version), string(b.file.Version)) {
			return -1
		}
		return 1
	})
	for _, b := range builders {
		if err := b.build(ctx); err != nil && len(builders) > 1 {
			return fmt.Errorf("%s: %w", b.source, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *workshop) newBuilder(releaseFile string) (*builder, error) {
	text, err := safetext.ReadFile(releaseFile, releasefile.MaxSize)
	if err != nil {
		return nil, err
	}
	b := &builder{workshop: w, source: releaseFile}
	if b.file, err = releasefile.Parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", releaseFile, err)
	}
	if b.entries, err = b.file.ImageEntries(); err != nil {
		return nil, fmt.Errorf("%s: %w", releaseFile, err)
	}
	if b.dir, err = filepath.Abs(filepath.Dir(releaseFile)); err != nil {
		return nil, err
	}
	if b.versions, err = b.versionMap(); err != nil {
		return nil, err
	}
	if err := b.checkBinaryPlatforms(); err != nil {
		return nil, fmt.Errorf("%s: %w", releaseFile, err)
	}
	b.scratch, err = os.MkdirTemp(w.temporary, "")
	return b, err
}

// checkBeside refuses two releases that would put different things under one tag.
func (b *builder) checkBeside(other *builder) error {
	if b.file.Version == other.file.Version {
		return fmt.Errorf("%s and %s are both release %s; name only one of them", other.source, b.source, b.file.Version)
	}
	if m, o := b.versions, other.versions; m.Channel == o.Channel && m.Revision == o.Revision && !reflect.DeepEqual(m, o) {
		return fmt.Errorf("the version maps of %s and %s differ, but both are revision %d of channel %s; use one map, or raise the newer one's revision",
			other.source, b.source, m.Revision, m.Channel)
	}
	return nil
}

// warn says each thing once, however many releases it holds for.
func (w *workshop) warn(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if text := redact.Text(fmt.Sprintf(format, args...)); w.OnWarning != nil && !w.warned[text] {
		w.warned[text] = true
		w.OnWarning(text)
	}
}

func (w *workshop) close() error {
	for _, connect := range w.clients {
		if client, err := connect(); err == nil {
			client.Close()
		}
	}
	w.cache.Trim()
	return os.RemoveAll(w.temporary)
}
